//! `cairn debug`

use clap::Subcommand;

use crate::context::Context;
use crate::failure::{Exit, Outcome};
use crate::output;

#[derive(Subcommand)]
pub(crate) enum Debug {
    /// Print the merged config, without its secrets
    Config,
    /// Print where Cairn keeps its files
    Paths,
}

impl Debug {
    pub(crate) fn run(self, context: Context) -> Outcome {
        match self {
            Self::Config => {
                let loaded = context.checked_config()?;
                loaded.agents().warnings.iter().for_each(output::warn);
                output::print_json(&loaded.redacted_with_own_keys())?;
            }
            Self::Paths => output::print(&paths(&context))?,
        }
        Ok(Exit::Finished)
    }
}

fn paths(context: &Context) -> String {
    let dirs = context.environment.dirs();
    let rows = [
        ("home", context.environment.home()),
        ("data", &dirs.data),
        ("database", &dirs.database()),
        ("log", &dirs.log()),
        ("cache", &dirs.cache),
        ("config", &dirs.config),
        ("state", &dirs.state),
        ("tmp", &dirs.tmp),
    ];
    rows.map(|(name, path)| format!("{name:<10} {}\n", path.display())).concat()
}
