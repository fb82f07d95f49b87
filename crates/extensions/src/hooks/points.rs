//! The data of each hook point.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use cairn_kernel::Seq;
use cairn_kernel::fact::HookRun;
use cairn_protocol::{Message, MessageId, Millis, Model, ModelRef, Object, PartId, Prompt, Provider, SessionId};
use cairn_tools::McpName;
use cairn_tools::permission::Need;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// The session in which a point is raised.
pub struct HookSession<'a> {
    pub id: SessionId,
    /// Set for a subagent's session.
    pub parent: Option<SessionId>,
    pub directory: PathBuf,
    pub worktree: PathBuf,
    pub agent: String,
    /// When the point was raised.
    pub time: Millis,
    /// The event of the call that the point is about.
    pub call: Option<Seq>,
    /// Cancelling it ends the turn, once the calls that are running have finished.
    pub end_turn: CancellationToken,
    pub log: &'a dyn HookLog,
}

/// Where an adapter reports what happened in a session.
pub trait HookLog: Send + Sync {
    /// Shows a message to the user.
    fn warn(&self, message: String);

    /// Adds a run to the session's log, under its call if it has one.
    fn record(&self, call: Option<Seq>, run: HookRun);

    /// The same log, for a hook that may outlive the turn.
    fn detached(&self) -> Arc<dyn HookLog>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartCause {
    New,
    /// The session has messages already, and gets its first prompt in this process.
    Resumed,
    Compacted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndCause {
    Deleted,
    /// The process exits, or the session's directory is disposed of.
    Closed,
}

pub struct SlashCommand<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
}

pub struct PromptDraft {
    pub message: MessageId,
    /// The model that answers, unless a hook changes the prompt's agent or model.
    pub model: Option<ModelRef>,
    pub prompt: Prompt,
}

pub struct RequestInfo<'a> {
    pub model: &'a Model,
    pub provider: &'a Provider,
    /// The prompt that the turn answers.
    pub prompt: Message,
    /// The request asks for a summary, with a system prompt of its own.
    pub is_summary: bool,
}

#[derive(Default)]
pub struct RequestSettings {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u64>,
    pub max_output: Option<u64>,
    /// Provider options, as in the config.
    pub options: Object,
    /// Each replaces any header of the same name.
    pub headers: BTreeMap<String, String>,
}

pub struct AnswerText {
    pub message: MessageId,
    pub part: PartId,
    pub text: String,
}

/// A tool call, as hooks see it.
#[derive(Clone)]
pub struct HookCall {
    pub id: String,
    /// The tool's own name. The model may have written it in another letter case, which a hook's check would miss.
    pub tool: String,
    pub arguments: Value,
    pub mcp: Option<McpName>,
    /// For a call of the `job` tool, the command that started the job.
    pub job_command: Option<String>,
    /// What the hooks before the call have decided about asking the user.
    pub permission: Option<CallPermission>,
    /// Texts from the hooks before the call, which the model gets with its result.
    pub context: Vec<String>,
}

impl HookCall {
    /// For a call of the `job` tool, a `bash` call of the job's command. Hooks after the call get that form too, so
    /// that one which redacts the output of a command also does so when the command runs as a job.
    pub(crate) fn as_command(&self) -> Option<Self> {
        let arguments = serde_json::json!({ "command": self.job_command.as_ref()? });
        Some(Self { tool: "bash".to_owned(), arguments, job_command: None, ..self.clone() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallPermission {
    /// Skips the ordinary questions that only a rule for `*` causes.
    Allow,
    /// The user is asked, even if the rules allow the call.
    Ask { reason: String },
}

pub struct PermissionQuery<'a> {
    /// The message that holds the call.
    pub message: &'a MessageId,
    pub call: &'a HookCall,
    pub need: &'a Need,
    /// See [`cairn_tools::permission::is_ordinary`].
    pub is_ordinary: bool,
}

pub struct Compaction {
    /// The instructions for the summary.
    pub prompt: String,
    /// The user did not ask for it.
    pub is_automatic: bool,
}

pub struct Finish {
    /// What the model said last.
    pub last_message: String,
    /// A hook has made this turn go on before.
    pub was_continued: bool,
}
