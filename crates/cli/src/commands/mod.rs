//! The subcommands, each in a file of its own.

mod auth;
mod completion;
mod debug;
mod models;
mod run;
mod serve;
mod session;
mod stats;

use clap::{Subcommand, ValueEnum};

use crate::context::Context;
use crate::failure::Outcome;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Do one task and print the answer
    Run(Box<run::Run>),
    /// Serve the HTTP API
    Serve(serve::Serve),
    /// List and delete sessions
    #[command(subcommand)]
    Session(session::Session),
    /// List the models that can be used
    Models(models::Models),
    /// Save, list and remove providers' keys
    #[command(subcommand, visible_alias = "providers")]
    Auth(auth::Auth),
    /// Show tokens, cost and tool use
    Stats(stats::Stats),
    /// Show how Cairn is set up
    #[command(subcommand)]
    Debug(debug::Debug),
    /// Print a script that completes Cairn's commands in a shell
    Completion(completion::Completion),
}

impl Command {
    pub(crate) async fn run(self, context: Context) -> Outcome {
        match self {
            Self::Run(command) => command.run(context).await,
            Self::Serve(command) => command.run(context).await,
            Self::Session(command) => command.run(context).await,
            Self::Models(command) => command.run(context).await,
            Self::Auth(command) => command.run(context).await,
            Self::Stats(command) => command.run(context).await,
            Self::Debug(command) => command.run(context),
            Self::Completion(command) => command.run(context),
        }
    }
}

/// The form of a listing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
}
