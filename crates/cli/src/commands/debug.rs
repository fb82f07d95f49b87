//! `cairn debug`

use clap::Subcommand;

use crate::context::Context;
use crate::failure::{Exit, Outcome};
use crate::table::table;
use crate::{backend, output};

#[derive(Subcommand)]
pub(crate) enum Debug {
    /// Print the merged config, without its secrets
    Config,
    /// Print where Cairn keeps its files
    Paths,
    /// List where each command is defined, and which are shadowed
    Commands,
}

impl Debug {
    pub(crate) async fn run(self, context: Context) -> Outcome {
        match self {
            Self::Config => {
                let loaded = context.checked_config()?;
                loaded.agents().warnings.iter().for_each(output::warn);
                output::print_json(&loaded.redacted_with_own_keys())?;
            }
            Self::Commands => {
                context
                    .checked_config()
                    .map(|loaded| [loaded.commands().warnings, loaded.skills().warnings])?
                    .iter()
                    .flatten()
                    .for_each(output::warn);
                let origins =
                    backend::with_worker(&context, async |client| Ok(client.command_origins().await?)).await?;
                let rows = origins
                    .into_iter()
                    .map(|it| vec![it.name, if it.shadowed { "shadowed" } else { "in force" }.to_owned(), it.location]);
                output::print(&table(&["Command", "State", "Defined in"], 3, rows))?;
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
