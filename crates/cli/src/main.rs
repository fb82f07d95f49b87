//! The `cairn` program. Of all the crates, only this one reads the process's variables, home and working directory.

mod automatic_gc;
mod backend;
mod commands;
mod context;
mod desktop;
mod detach;
mod failure;
mod history;
mod logging;
mod missing;
mod network;
mod output;
mod prompt;
mod signals;
mod table;
mod text;
mod trust;

use clap::{ArgAction, Parser};

use crate::commands::{Command, Tui};
use crate::context::{Context, GlobalFlags};
use crate::failure::{Exit, ExitResult, Failure};

/// An AI coding agent for the terminal that never loses work.
#[derive(Parser)]
#[command(name = "cairn", version, disable_version_flag = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tui: Tui,
    /// Print the version
    #[arg(help_heading = None, short = 'v', short_alias = 'V', long, action = ArgAction::SetTrue)]
    version: bool,
    #[command(flatten)]
    flags: GlobalFlags,
}

fn main() {
    cairn_workspace::memory::share_heap();
    let cli = parse();
    let may_detach = cli.command.as_ref().map_or(!cli.version, Command::detaches);
    let prepared = if may_detach { detach::prepare() } else { Ok(()) };
    // Clients only wait and print. The worker has threads of its own.
    let runtime = prepared.and_then(|()| tokio::runtime::Builder::new_current_thread().enable_all().build());
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(start(cli)),
        Err(error) => Err(Failure::cannot_start(error)),
    };
    let exit = outcome.unwrap_or_else(|failure| output::report(&failure));
    runtime.iter().for_each(|runtime| runtime.block_on(signals::finish_renewals()));
    // Dropping the runtime would wait for a write to a pipe that nobody reads.
    std::process::exit(exit as i32)
}

fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let first = std::env::args_os().nth(1).unwrap_or_default();
        match missing::explain(&error, &first.to_string_lossy()) {
            Some(failure) => std::process::exit(output::report(&failure) as i32),
            None => error.exit(),
        }
    })
}

async fn start(cli: Cli) -> ExitResult {
    if cli.version {
        // Print only the number, since scripts compare it.
        output::print(&format!("{}\n", cairn_protocol::VERSION))?;
        return Ok(Exit::Finished);
    }
    if cli.command.is_some() && cli.tui.is_used() {
        return Err(Failure::usage("A flag of the terminal interface was given before the subcommand.")
            .hint("Put a subcommand's flags after its name."));
    }
    let context = Context::capture(cli.flags)?;
    match cli.command {
        Some(Command::Hub(_)) => logging::start_json(&context),
        _ => logging::start(&context),
    }
    match cli.command {
        Some(command) => command.run(context).await,
        None => commands::on_heap(|| cli.tui.run(context)).await,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
