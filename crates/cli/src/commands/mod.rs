//! The subcommands, each in a file of its own.

mod acp;
mod agent;
mod attach;
mod auth;
mod bisect;
mod branch;
mod completion;
mod debug;
mod doctor;
mod export;
mod find;
mod fork;
mod gc;
mod hub;
mod import;
mod limits;
mod log;
mod maintenance;
mod mcp;
mod merge;
mod models;
mod permission;
mod ps;
mod race;
mod replay;
mod review;
mod run;
mod serve;
mod session;
mod share;
mod stats;
mod trust;
mod tui;
mod undo;
mod verify;
mod why;
mod worktree;

use clap::{Subcommand, ValueEnum};
use futures_util::future::LocalBoxFuture;

pub(crate) use self::tui::Tui;
use crate::context::Context;
use crate::failure::ExitResult;
use crate::network::Network;

// With `defer`, only the subcommand in use has its flags set up. The doc comment of a flattened struct would then replace
// the subcommand's description, so such structs have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Do one task and print the answer
    Run(Box<run::Run>),
    /// Make several attempts at one task side by side, and keep the best
    Race(Box<race::RaceArgs>),
    /// Show which sessions are working, waiting for an answer, or done
    Ps(ps::PsArgs),
    /// Open the terminal interface on a running server
    Attach(attach::AttachArgs),
    /// Serve the HTTP API
    Serve(Network),
    /// Work in the browser
    Web(Network),
    /// Host shared sessions for a team
    Hub(Box<hub::HubArgs>),
    /// Work for an editor, over the Agent Client Protocol on standard input and output
    Acp(acp::AcpArgs),
    #[command(flatten)]
    Changes(undo::ChangesCommand),
    /// Keep or take back a session's changes hunk by hunk, and comment on lines
    Review(review::ReviewArgs),
    /// Show the prompt and the step that wrote a line
    Why(why::WhyArgs),
    /// Find the step that broke a check
    Bisect(bisect::BisectArgs),
    /// List and remove the copies of this project that attempts work in
    #[command(subcommand)]
    Worktree(worktree::WorktreeCommand),
    /// Bring a worktree's changes into the project
    Merge(merge::MergeArgs),
    /// List, search, undo, check and archive sessions
    #[command(subcommand)]
    Session(session::SessionCommand),
    /// Print a session as JSON, Markdown, HTML or ATIF
    Export(export::ExportArgs),
    /// Take in an export, a log, or the sessions of opencode, Claude Code or Codex
    Import(import::ImportArgs),
    /// Draw a session's execution tree, or print its log
    Log(log::LogArgs),
    /// Show a session as it stood at any event, without running anything
    Replay(replay::ReplayArgs),
    /// Drop what nothing refers to, and shrink the database
    Gc(gc::GcArgs),
    /// List and create agents
    #[command(subcommand)]
    Agent(agent::AgentCommand),
    /// List the models that can be used
    Models(models::ModelsArgs),
    /// Save, list and remove providers' keys
    #[command(subcommand, visible_alias = "providers")]
    Auth(auth::AuthCommand),
    /// Add, try and sign in to MCP servers
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Let a project's own files start programs, name addresses and loosen permissions
    Trust(trust::TrustArgs),
    /// List and revoke what you have allowed with "always" in this project
    #[command(subcommand)]
    Permission(permission::PermissionCommand),
    /// Show tokens, cost and tool use
    Stats(stats::StatsArgs),
    /// Check the config, keys, model, servers and store, and say how to mend each fault
    Doctor(doctor::DoctorArgs),
    /// Show how Cairn is set up
    #[command(subcommand)]
    Debug(debug::Debug),
    /// Print a script that completes Cairn's commands in a shell
    Completion(completion::CompletionArgs),
}

impl Command {
    pub(crate) fn detaches(&self) -> bool {
        match self {
            Self::Run(run) => run.detach,
            Self::Race(race) => race.detach,
            Self::Review(review) => !review.comment.is_empty(),
            _ => false,
        }
    }

    /// Whether to ask about trust before running, because the result depends on the project's settings. `run` and the
    /// interactive clients ask later, themselves. No command uses untrusted settings, whether or not it asks.
    fn asks_for_trust_first(&self) -> bool {
        use debug::Debug;
        match self {
            Self::Mcp(command) => !matches!(command, mcp::McpCommand::Add(_)),
            Self::Auth(command) => matches!(command, auth::AuthCommand::Login(_)),
            Self::Agent(command) => matches!(command, agent::AgentCommand::List { .. }),
            Self::Debug(command) => matches!(command, Debug::Config | Debug::Commands | Debug::Skill),
            _ => matches!(self, Self::Serve(_) | Self::Bisect(_) | Self::Doctor(_) | Self::Models(_)),
        }
    }

    pub(crate) async fn run(self, context: Context) -> ExitResult {
        if self.asks_for_trust_first() {
            crate::trust::ask_or_warn(&context).await?;
        }
        match self {
            Self::Run(command) => on_heap(|| command.run(context)).await,
            Self::Race(command) => on_heap(|| command.run(context)).await,
            Self::Review(command) => on_heap(|| command.run(context)).await,
            Self::Why(command) => on_heap(|| command.run(context)).await,
            Self::Bisect(command) => on_heap(|| command.run(context)).await,
            Self::Ps(command) => on_heap(|| command.run(context)).await,
            Self::Attach(command) => on_heap(|| command.run(context)).await,
            Self::Serve(network) => on_heap(|| serve::api(network, context)).await,
            Self::Web(network) => on_heap(|| serve::web(network, context)).await,
            Self::Hub(command) => on_heap(|| command.run(context)).await,
            Self::Acp(command) => on_heap(|| command.run(context)).await,
            Self::Changes(command) => on_heap(|| command.run(context)).await,
            Self::Worktree(command) => on_heap(|| command.run(context)).await,
            Self::Merge(command) => on_heap(|| command.run(context)).await,
            Self::Session(command) => on_heap(|| command.run(context)).await,
            Self::Export(command) => on_heap(|| command.run(context)).await,
            Self::Import(command) => on_heap(|| command.run(context)).await,
            Self::Log(command) => on_heap(|| command.run(context)).await,
            Self::Replay(command) => on_heap(|| command.run(context)).await,
            Self::Gc(command) => on_heap(|| command.run(context)).await,
            Self::Agent(command) => on_heap(|| command.run(context)).await,
            Self::Models(command) => on_heap(|| command.run(context)).await,
            Self::Auth(command) => on_heap(|| command.run(context)).await,
            Self::Mcp(command) => on_heap(|| command.run(context)).await,
            Self::Trust(command) => on_heap(|| command.run(context)).await,
            Self::Permission(command) => on_heap(|| command.run(context)).await,
            Self::Stats(command) => on_heap(|| command.run(context)).await,
            Self::Doctor(command) => on_heap(|| command.run(context)).await,
            Self::Debug(command) => on_heap(|| command.run(context)).await,
            Self::Completion(command) => command.run(context),
        }
    }
}

/// Builds a command's future in a stack frame of its own, and moves it to the heap. Otherwise every start would use a
/// frame that is large enough for all commands.
#[inline(never)]
pub(crate) fn on_heap<'a, F: Future<Output = ExitResult> + 'a>(
    start: impl FnOnce() -> F,
) -> LocalBoxFuture<'a, ExitResult> {
    Box::pin(start())
}

/// The form of a listing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
}
