//! The points at which the engine lets the user's code watch or change its work.
//!
//! The engine raises a point with typed data. An adapter converts that data to the form that one kind of hook expects,
//! and converts the answers back. To cancel a hook, drop its future.

mod points;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use cairn_kernel::context::JsonMessage;
use cairn_kernel::model::ToolDefinition;
use cairn_protocol::{MessageId, Model, PermissionAction};
use cairn_tools::ToolResult;

pub use points::*;

/// Each names a method of [`HookAdapter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookPoint {
    SessionStart,
    Command,
    Prompt,
    SystemPrompt,
    ToolDefinition,
    History,
    AfterCompaction,
    Request,
    AnswerText,
    BeforeCall,
    ShellVariables,
    Permission,
    Waiting,
    AfterCall,
    Compaction,
    Stop,
    SessionEnd,
}

/// Why a hook stopped an action, as the end of a sentence such as "This call was not run: ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Blocked(pub String);

/// One kind of hook. A method is called only if [`handles`](Self::handles) is true for its point.
#[async_trait]
pub trait HookAdapter: Send + Sync {
    fn handles(&self, point: HookPoint) -> bool;

    /// Returns texts for the model. It is not raised for subagents.
    async fn session_start(&self, _: &HookSession<'_>, _: StartCause) -> Vec<String> {
        Vec::new()
    }

    /// A slash command has been expanded to `draft`, which goes to [`prompt`](Self::prompt) next.
    async fn command(&self, _: &HookSession<'_>, _: &SlashCommand<'_>, _: &mut PromptDraft) -> Result<(), Blocked> {
        Ok(())
    }

    /// A prompt is about to be stored.
    async fn prompt(&self, _: &HookSession<'_>, _: &mut PromptDraft) -> Result<(), Blocked> {
        Ok(())
    }

    /// Raised once for each turn, after the first [`history`](Self::history).
    async fn system_prompt(&self, _: &HookSession<'_>, _: &Model, _system: &mut String) {}

    /// A tool is about to be offered to the model.
    async fn tool_definition(&self, _: &mut ToolDefinition) {}

    /// The history is about to be sent, in a turn that answers `prompt`. Changes are not logged.
    async fn history(&self, _prompt: &MessageId, _: &mut Vec<JsonMessage>) -> Result<(), Blocked> {
        Ok(())
    }

    /// A compaction has interrupted the model's work. Returns whether that work goes on. `overflow` says that the
    /// provider had refused the history as too long.
    async fn after_compaction(&self, _: &HookSession<'_>, _: &RequestInfo<'_>, _overflow: bool) -> bool {
        true
    }

    /// A request is about to be sent to the model.
    async fn request(&self, _: &HookSession<'_>, _: &RequestInfo<'_>, _: &mut RequestSettings) {}

    /// A block of the model's text is complete, and is about to be logged.
    async fn answer_text(&self, _: &HookSession<'_>, _: &mut AnswerText) {}

    /// Raised before the permission rules judge the call, so that they judge any changed arguments.
    async fn before_call(&self, _: &HookSession<'_>, _: &mut HookCall) -> Result<(), Blocked> {
        Ok(())
    }

    /// The variables to add for a shell command that runs in `directory`.
    async fn shell_variables(&self, _: &HookSession<'_>, _: &HookCall, _directory: &Path) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// The user is about to be asked for a permission. `Ask` leaves the decision to the user.
    async fn permission(&self, _: &HookSession<'_>, _: &PermissionQuery<'_>) -> Result<PermissionAction, Blocked> {
        Ok(PermissionAction::Ask)
    }

    /// The session is waiting for the user to answer a question or a permission request. This must return at once.
    async fn waiting(&self, _: &HookSession<'_>, _message: &str) {}

    /// Whether a hook of [`after_call`](Self::after_call) could change this call's result. If so, output that the hook
    /// has not seen is withheld from the model.
    fn may_change_result(&self, _: &HookSession<'_>, _: &HookCall) -> bool {
        true
    }

    /// A call has run, with or without success. Returns the remarks that the model gets after the result. An error
    /// withholds the result from the model.
    async fn after_call(&self, _: &HookSession<'_>, _: &HookCall, _: &mut ToolResult) -> Result<Vec<String>, Blocked> {
        Ok(Vec::new())
    }

    /// The history is about to be summarised.
    async fn compaction(&self, _: &HookSession<'_>, _: &mut Compaction) {}

    /// The model has finished its work. Returns the reasons for which it must go on, if there are any.
    async fn stop(&self, _: &HookSession<'_>, _: &Finish) -> Vec<String> {
        Vec::new()
    }

    /// This must return within two seconds, since Cairn may be exiting.
    async fn session_end(&self, _: &HookSession<'_>, _: EndCause) {}
}

/// The adapters of a directory, in the order in which they are called.
#[derive(Clone, Default)]
pub struct Hooks(Vec<Arc<dyn HookAdapter>>);

impl Hooks {
    /// Adds an adapter that is called before the others.
    pub fn with_first(mut self, adapter: Arc<dyn HookAdapter>) -> Self {
        self.0.insert(0, adapter);
        self
    }

    pub fn handles(&self, point: HookPoint) -> bool {
        self.0.iter().any(|adapter| adapter.handles(point))
    }

    /// Leaves out the adapters without a hook for `point`, so that keeping the rest does not keep plugins running.
    pub fn only(&self, point: HookPoint) -> Self {
        Self(self.0.iter().filter(|adapter| adapter.handles(point)).cloned().collect())
    }

    /// The adapters that have a hook for `point`.
    pub fn at(&self, point: HookPoint) -> Vec<&dyn HookAdapter> {
        self.0.iter().map(Arc::as_ref).filter(|adapter| adapter.handles(point)).collect()
    }
}
