//! The context that a tool call runs in, and the services that the engine provides to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_kernel::fact::JobEnding;
use cairn_protocol::{Object, Question, Todo};
use cairn_workspace::process::{Children, Shell};
use cairn_workspace::record::Recording;
use cairn_workspace::{Environment, path};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::permission::{Need, Policy};
use crate::{Confinement, OutputLimits, SavedOutputs, SessionJobs, ToolFailure, ToolResult, Truncation};

#[derive(Clone)]
pub struct Context {
    /// The real path of the folder that relative paths start from.
    pub directory: PathBuf,
    /// The real path of the project's root. Permission patterns are relative to it.
    pub worktree: PathBuf,
    pub environment: Environment,
    pub shell: Shell,
    pub children: Children,
    pub confinement: Confinement,
    /// The user made the call. A command then runs as it would in their own shell.
    pub is_users_own: bool,
    /// From [`Jobs::of`](crate::Jobs::of), on the one `Jobs` of the directory.
    pub jobs: SessionJobs,
    pub limits: OutputLimits,
    pub truncation: Truncation,
    pub saved_outputs: SavedOutputs,
    pub policy: Arc<Policy>,
    pub cancel: CancellationToken,
    pub host: Arc<dyn Host>,
}

/// What only the engine can do for a call.
pub trait Host: Send + Sync {
    /// Where the running call's changes to files are recorded, if they are.
    fn recording(&self) -> Option<Arc<Recording>> {
        None
    }

    /// Reports a running call's title, or the output that is new since the last report.
    fn progress(&self, title: Option<&str>, new_output: &str);

    /// Reports what a running command's terminal shows. A call of [`Host::progress`] follows.
    fn show_screen(&self, _screen: String) {}

    /// The call's command has become a job. Returns the function to call when the job has ended.
    fn job_started(&self, _job: String) -> Box<dyn FnOnce(JobEnding) + Send> {
        Box::new(drop)
    }

    /// Resolves when a message from the user is waiting for the model's next step.
    fn steered(&self) -> BoxFuture<'static, ()> {
        Box::pin(std::future::pending())
    }

    /// The call started a process, which must be ended if Cairn dies before the call does.
    fn process_started(&self, pid: u32, start_time: u64);

    fn set_todos(&self, todos: Vec<Todo>) -> BoxFuture<'_, Result<(), ToolFailure>>;

    /// For each question, the chosen labels or the user's own text. The future is dropped on cancellation.
    fn ask(&self, questions: Vec<Question>) -> BoxFuture<'_, Result<Vec<Vec<String>>, ToolFailure>>;

    /// Like [`Host::ask`], for another program's questions. `None` if the user dismisses them, and the turn goes on.
    fn elicit(&self, questions: Vec<Question>) -> BoxFuture<'_, Option<Vec<Vec<String>>>> {
        Box::pin(async { self.ask(questions).await.ok() })
    }

    /// Runs a subagent to its end, or until `cancel`.
    fn delegate<'a>(
        &'a self,
        _task: SubagentTask,
        _cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<ToolResult, ToolFailure>> {
        Box::pin(std::future::ready(Err(ToolFailure::new("No subagent can be started here."))))
    }

    /// Searches the web through the provider of the session's model. The future is dropped on cancellation.
    fn search_web<'a>(&'a self, _query: &'a str) -> BoxFuture<'a, Result<WebAnswer, ToolFailure>> {
        Box::pin(std::future::ready(Err(ToolFailure::new("The web cannot be searched here."))))
    }

    /// Gets one more permission while the call runs, from `policy` or by asking the user.
    fn permit<'a>(&'a self, _need: Need, _policy: &'a Policy) -> BoxFuture<'a, Result<(), ToolFailure>> {
        Box::pin(std::future::ready(Err(ToolFailure::new("There is nobody to ask here."))))
    }

    fn asker(&self, _policy: &Arc<Policy>) -> Option<Arc<dyn Asker>> {
        None
    }

    /// Shows the user a notice that the model gets in the result.
    fn notify(&self, _message: &str) {}

    /// The call's `sessionID`, `messageID`, `callID` and `agent`, for a tool that runs in another program.
    fn identity(&self) -> Object {
        Object::new()
    }

    /// The instruction files that apply to `path` and that the model has not yet seen.
    fn instructions_for<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Vec<Instructions>>;

    /// Called after `path` was written. Returns text for the result, such as diagnostics. No other call in any Cairn
    /// process writes the file meanwhile, so a formatter can do so safely.
    fn after_write<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Option<String>>;
}

/// For a call outside any turn, such as reading an attached file.
pub struct Unattended;

impl Host for Unattended {
    fn progress(&self, _: Option<&str>, _: &str) {}

    fn process_started(&self, _: u32, _: u64) {}

    fn set_todos(&self, _: Vec<Todo>) -> BoxFuture<'_, Result<(), ToolFailure>> {
        Box::pin(std::future::ready(Err(ToolFailure::new("There is no todo list outside a turn."))))
    }

    fn ask(&self, _: Vec<Question>) -> BoxFuture<'_, Result<Vec<Vec<String>>, ToolFailure>> {
        Box::pin(std::future::ready(Err(ToolFailure::new("There is nobody to ask outside a turn."))))
    }

    fn instructions_for<'a>(&'a self, _: &'a Path) -> BoxFuture<'a, Vec<Instructions>> {
        Box::pin(std::future::ready(Vec::new()))
    }

    fn after_write<'a>(&'a self, _: &'a Path) -> BoxFuture<'a, Option<String>> {
        Box::pin(std::future::ready(None))
    }
}

/// Asks for permissions while a command's system call is stopped, even after its tool call has returned.
pub trait Asker: Send + Sync {
    /// Whether the rules or the user grant it. It blocks until they answer or `waiting` is cancelled.
    fn allows(&self, need: Need, waiting: &CancellationToken) -> bool;
}

/// What a subagent is to do.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SubagentTask {
    /// A title of a few words.
    pub description: String,
    pub prompt: String,
    pub subagent_type: String,
    /// From an earlier report, to go on in that session.
    pub task_id: Option<String>,
}

/// What a web search has found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WebAnswer {
    pub text: String,
    /// The title, which may be empty, and the address of each page.
    pub sources: Vec<(String, String)>,
    /// Whether the text stops before its end.
    pub is_cut: bool,
}

/// An instruction file, such as the `AGENTS.md` of a sub-folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}

impl Context {
    /// A path that the model gave, made absolute and spelled as it is stored, but with its links in place.
    pub fn absolute(&self, given: &str) -> PathBuf {
        path::as_stored(path::absolute(given, &self.directory, self.environment.home()))
    }

    /// Where a path that the model gave really leads.
    pub fn resolve(&self, given: &str) -> Result<PathBuf, ToolFailure> {
        let absolute = self.absolute(given);
        path::real(&absolute).map_err(|error| ToolFailure::io("resolve", &absolute, &error))
    }

    /// Whether a real path belongs to the project. A worktree of `/` stands for a project without a root.
    pub fn contains(&self, real: &Path) -> bool {
        path::is_inside(real, &self.directory)
            || (self.worktree.parent().is_some() && path::is_inside(real, &self.worktree))
    }

    /// The root of the project that this one is a copy of. No call may change that project.
    pub(crate) fn original(&self) -> Option<PathBuf> {
        cairn_workspace::worktree::Worktree::containing(&self.environment, &self.directory).map(|copy| copy.project)
    }

    /// A real path as permission rules see it.
    pub fn relative(&self, real: &Path) -> String {
        path::relative(real, &self.worktree).to_string_lossy().into_owned()
    }

    /// A copy without references to the session or its processes, for work that may outlive the call.
    pub(crate) fn detached(&self) -> Self {
        Self { host: Arc::new(Unattended), children: Children::default(), ..self.clone() }
    }

    /// Does `work` off the async threads, and waits for it: long work must watch `cancel` itself.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context) -> Result<T, ToolFailure> + Send + 'static,
    ) -> Result<T, ToolFailure> {
        self.check_cancelled()?;
        let context = self.clone();
        cairn_workspace::blocking::run(move || work(&context))
            .await
            .map_err(|error| ToolFailure::new(format!("The tool stopped unexpectedly: {error}")))?
    }

    /// Waits for `future`, or drops it when the call is cancelled.
    pub async fn cancellable<T>(&self, future: impl Future<Output = T>) -> Result<T, ToolFailure> {
        self.cancel.run_until_cancelled(future).await.ok_or_else(ToolFailure::cancelled)
    }

    pub fn check_cancelled(&self) -> Result<(), ToolFailure> {
        if self.cancel.is_cancelled() { Err(ToolFailure::cancelled()) } else { Ok(()) }
    }
}
