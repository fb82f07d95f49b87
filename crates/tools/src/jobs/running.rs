//! A command that has been started. Its tool call waits for it, or else it becomes a job.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cairn_workspace::process::{Command, CommandOutcome, ProcessError, ProcessId};
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::output::LiveOutput;
use crate::capture::Capture;
use crate::{Confinement, ToolResult, Truncation};

/// What was started, and with which rights.
pub(crate) struct CommandSpec {
    pub line: String,
    pub directory: PathBuf,
    pub has_terminal: bool,
    /// The settings that its sandbox was made from. `None` if it has got more rights than those give.
    pub confinement: Option<Confinement>,
}

/// Presents a command's output.
pub(crate) trait Reporter: Send + Sync {
    fn spec(&self) -> &CommandSpec;

    fn report(&self, output: Capture, truncation: Truncation) -> ToolResult;

    /// Hides the keys that the command was not given.
    fn mask(&self, output: &mut String);
}

/// Runs when the command has ended, and gives notes for its output.
pub(crate) type CleanUp = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, Vec<String>> + Send>;

/// Dropping it kills the command.
pub(crate) struct RunningCommand {
    pub process: ProcessId,
    pub output: Arc<LiveOutput>,
    /// Collects the output, and so must be polled, until the command has ended.
    pub outcome: BoxFuture<'static, Result<CommandOutcome, ProcessError>>,
    pub stop: CancellationToken,
    pub limit: Duration,
    pub clean_up: CleanUp,
}

impl RunningCommand {
    pub(crate) fn new(command: Command, limit: Duration, clean_up: CleanUp, unread: Capture) -> Self {
        let (process, stop) = (command.id(), CancellationToken::new());
        let output = Arc::new(LiveOutput::new(process, command.terminal(), unread));
        let (sink, stopped) = (output.clone(), stop.clone());
        let outcome = Box::pin(async move { command.finish(limit, &stopped, |bytes| sink.write(bytes)).await });
        Self { process, output, outcome, stop, limit, clean_up }
    }
}
