//! The `cairn` program. Of all the crates, only this one reads the process's variables, home and working directory.

mod backend;
mod commands;
mod context;
mod failure;
mod logging;
mod network;
mod output;
mod prompt;
mod signals;
mod table;
mod text;

use clap::{ArgAction, CommandFactory, Parser};

use crate::commands::Command;
use crate::context::{Context, GlobalFlags};
use crate::failure::{Exit, Failure, Outcome};

/// An AI coding agent for the terminal that never loses work.
#[derive(Parser)]
#[command(name = "cairn", version, disable_version_flag = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::SetTrue)]
    version: bool,
    #[command(flatten)]
    flags: GlobalFlags,
}

fn main() {
    let cli = Cli::parse();
    // Clients only wait and print. The worker has threads of its own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(start(cli)),
        Err(error) => Err(Failure::cannot_start(error)),
    };
    let exit = outcome.unwrap_or_else(|failure| failure.report());
    // Dropping the runtime would wait for a write to a pipe that nobody reads.
    std::process::exit(exit as i32)
}

async fn start(cli: Cli) -> Outcome {
    if cli.version {
        // Bare, since scripts compare it.
        output::print(&format!("{}\n", cairn_protocol::VERSION))?;
        return Ok(Exit::Finished);
    }
    let Some(command) = cli.command else { return help() };
    let context = Context::capture(cli.flags)?;
    logging::start(&context);
    command.run(context).await
}

fn help() -> Outcome {
    output::print(&Cli::command().render_help().to_string())?;
    Ok(Exit::Usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
