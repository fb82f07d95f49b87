//! The payloads of events, called facts. These types are the stored format: a released name or field keeps its meaning
//! for ever, and a new field needs a default.

mod files;
mod history;
mod hook;
mod prompt;
mod session;
mod step;

use cairn_protocol::{BudgetLimit, MessageId, Millis, Object, SessionId, ToolState};
use serde::{Deserialize, Serialize};

pub use files::*;
pub use history::*;
pub use hook::*;
pub use prompt::*;
pub use session::*;
pub use step::*;

use crate::model::{Text, ToolDefinition};
use crate::{Failure, Model, Seq, Todo};

/// "Under X" means that the event's parent is X. Large content is kept in facts that hold no id, so that a fork can
/// share it with its origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum Fact {
    SessionCreated(Box<Creation>),
    SessionChanged(Box<Change>),
    /// The session's folder was renamed, or became a repository.
    SessionMoved(SessionPlace),
    /// The worktree is now another folder, as after `git init` in a parent folder. The paths in earlier events are
    /// relative to `former`, which is itself relative to the new worktree.
    WorktreeChanged {
        former: String,
    },
    /// Logged in the session that was forked.
    Forked {
        session: SessionId,
        #[serde(skip_serializing_if = "Option::is_none")]
        before: Option<MessageId>,
    },

    /// Opens a user message, which waits until it is delivered.
    PromptQueued(Box<Prompt>),
    /// Under its prompt.
    PromptPart(Box<Input>),
    /// Under its prompt, which now enters the model's context and, if it asks for anything, starts a turn.
    PromptDelivered(Limits),
    /// A note for the model, such as the date. Under the prompt that it precedes or the step that it follows.
    Noted(Note),
    /// The system prompt and tools from here on. Signatures made before it are no longer sent.
    EpochStarted {
        hash: String,
        system: Text,
        tools: Vec<ToolDefinition>,
    },

    /// Opens an assistant message, under the prompt or compaction that it answers.
    StepStarted(Box<StepStart>),
    /// Under its step. With `fallback`, that model makes the next attempt.
    Retried {
        failure: Failure,
        #[serde(skip_serializing_if = "Option::is_none")]
        fallback: Option<Model>,
    },
    /// A block of text, under its step.
    Said(TextBlock),
    /// A block of reasoning, under its step.
    Thought(TextBlock),
    /// Under its step.
    ToolCalled(ToolCall),
    /// Under its step: the model's answer is complete.
    Answered(StepAnswer),
    /// Under its step.
    StepFailed(Failure),

    /// Under its call, before that asks for permission or starts: a hook has put these arguments in the place of the
    /// model's. A resumed call runs its hooks again, so the last one counts. `None` brings back the model's.
    ArgumentsChanged {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        arguments: Option<Text>,
    },
    /// Under its call.
    PermissionAsked {
        permission: String,
        patterns: Vec<String>,
    },
    /// Under its call.
    PermissionAnswered {
        reply: PermissionReply,
    },
    /// Under its call. From here on the call may have had effects, so it is never run again.
    ToolStarted {},
    /// Under the call that changed them. If they are logged after the call's result, as a job's are or after a crash,
    /// the event has no parent, and `began` is the place in the log at which the call began.
    FilesChanged {
        certainty: Certainty,
        changes: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        began: Option<Seq>,
    },
    /// Under a call whose changes to files, if it made any, are not known. `began` is as for `FilesChanged`.
    FilesUntracked {
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        began: Option<Seq>,
    },
    /// Under a call that wrote to folders which are not recorded, because a tool can rebuild them. `began` is as for
    /// `FilesChanged`.
    RebuildableChanged {
        folders: Vec<Name>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        began: Option<Seq>,
    },
    /// Under its call, if a tool did it.
    TodosSet {
        todos: Vec<Todo>,
    },
    /// Under the call that gave the answer in the requested JSON format. It ends the turn.
    Structured {
        value: serde_json::Value,
    },
    /// Under its call.
    ToolFinished(Box<ToolOutcome>),
    /// Under its call, whose command goes on in the background.
    JobStarted {
        job: String,
    },
    /// Under the call that started the job, usually long after that call's result.
    JobEnded(JobEnding),
    /// Under its call, if the hook was about one. What the hook changed is in the events that follow.
    HookRan(Box<HookRun>),
    /// What a subagent or a web search has cost, in US dollars. A subagent's details are in its own session.
    SubagentSpent {
        cost: f64,
    },
    /// A request that is not a step: a side question, a web search or the judging of a race. It is logged only for
    /// statistics, and does not add to the session's cost.
    SideRequestAnswered {
        model: Model,
        answer: StepAnswer,
    },

    /// Under the prompt of a turn that changed files.
    TurnCounted {
        files: Vec<FileCount>,
    },
    /// After a turn, an undo or a redo that changed files.
    SessionCounted(Totals),
    /// Under the prompt or compaction that began the turn.
    TurnEnded(TurnOutcome),
    /// The turn that has just ended made a plan, which the user can approve.
    PlanFinished {},
    /// The process that ran the turn died, or the turn reached a limit. Under the open step, whose unstarted calls are
    /// kept for a resume.
    Interrupted {},
    /// Says why the turn was just interrupted.
    LimitReached {
        limit: BudgetLimit,
    },
    /// Under the step that was interrupted.
    Resumed {},

    /// Opens a user message that stands for a compaction. With no turn running, it starts one.
    CompactionStarted(Box<CompactionStart>),
    /// Under its compaction: the summary now replaces the earlier history.
    Compacted(Compaction),
    /// Tool output of steps before the position `before` is no longer sent. `tokens` estimates what is left.
    Pruned {
        before: Seq,
        tokens: u64,
    },
    /// The attachments of the messages from the position `from` up to here are no longer sent.
    AttachmentsRefused {
        from: Seq,
    },

    /// Opens a message that came from an export.
    MessageImported(Box<Imported>),
    /// Under its message: the part's JSON without its ids.
    PartImported(Object),
    /// Under its message.
    PartReplaced {
        index: u32,
        part: Object,
    },
    /// Under its message.
    PartRemoved {
        index: u32,
    },
    /// Under its message.
    MessageRemoved {},

    /// An undo, logged before any file is written.
    Reverted(Box<Revert>),
    /// A redo, logged before any file is written.
    Unreverted {
        plan: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left: Vec<LeftAlone>,
    },
    /// Under an undo or redo, whose plan has now been applied, except to the files in `left`.
    FilesRestored {
        left: Vec<LeftAlone>,
        /// Crash recovery applied the plan, so whoever asked for it got no report. A retry that gets the report logs
        /// this fact once more, without the flag and without files.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unreported: bool,
    },
    /// The messages from the position `from` on leave the conversation. The log keeps them as a branch.
    Dropped {
        from: Seq,
    },
    /// The next `events` events are copies, which bring back the branch whose last event is `branch`.
    BranchRestored {
        branch: Seq,
        events: u64,
    },
    /// The earlier events were copied from a session in the project, and the work goes on in a worktree.
    WorktreeEntered {},
    /// The earlier events were copied from a session in a worktree, and the next turn merges that worktree.
    WorktreeMerged {},
    /// The user has reviewed these hunks, and keeps them.
    HunksKept {
        hunks: Vec<String>,
    },

    /// Takes the place of an event that was lost to damage in storage.
    Lost {},
}

/// Whether a fact is about the whole session, opens a message, or belongs to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope<'a> {
    Session,
    Opens(&'a MessageId),
    /// The message that its parent event opens or belongs to.
    Message,
}

impl Fact {
    pub fn scope(&self) -> Scope<'_> {
        match self {
            _ if self.began().is_some() => Scope::Session,
            Self::PromptQueued(prompt) => Scope::Opens(&prompt.message),
            Self::StepStarted(step) => Scope::Opens(&step.message),
            Self::CompactionStarted(compaction) => Scope::Opens(&compaction.message),
            Self::MessageImported(imported) => Scope::Opens(&imported.message),

            Self::PromptPart(_)
            | Self::PromptDelivered(_)
            | Self::Noted(_)
            | Self::Retried { .. }
            | Self::Said(_)
            | Self::Thought(_)
            | Self::ToolCalled(_)
            | Self::Answered(_)
            | Self::StepFailed(_)
            | Self::ArgumentsChanged { .. }
            | Self::PermissionAsked { .. }
            | Self::PermissionAnswered { .. }
            | Self::ToolStarted {}
            | Self::FilesChanged { .. }
            | Self::FilesUntracked { .. }
            | Self::RebuildableChanged { .. }
            | Self::TurnCounted { .. }
            | Self::Structured { .. }
            | Self::ToolFinished(_)
            | Self::JobStarted { .. }
            | Self::JobEnded(_)
            | Self::Interrupted {}
            | Self::Resumed {}
            | Self::Compacted(_)
            | Self::PartImported(_)
            | Self::PartReplaced { .. }
            | Self::PartRemoved { .. }
            | Self::MessageRemoved {} => Scope::Message,

            Self::SessionCreated(_)
            | Self::SessionChanged(_)
            | Self::SessionMoved(_)
            | Self::WorktreeChanged { .. }
            | Self::Forked { .. }
            | Self::EpochStarted { .. }
            | Self::TodosSet { .. }
            | Self::SessionCounted(_)
            | Self::HookRan(_)
            | Self::SubagentSpent { .. }
            | Self::SideRequestAnswered { .. }
            | Self::TurnEnded(_)
            | Self::PlanFinished {}
            | Self::LimitReached { .. }
            | Self::Pruned { .. }
            | Self::AttachmentsRefused { .. }
            | Self::Reverted(_)
            | Self::Unreverted { .. }
            | Self::FilesRestored { .. }
            | Self::Dropped { .. }
            | Self::BranchRestored { .. }
            | Self::WorktreeEntered {}
            | Self::WorktreeMerged {}
            | Self::Lost {}
            | Self::HunksKept { .. } => Scope::Session,
        }
    }

    /// The text of a prompt or an answer, for the search index.
    pub fn searchable_text(&self) -> Option<&str> {
        match self {
            Self::PromptPart(input) => match &**input {
                Input::Text { text, synthetic: false, .. } => Some(text),
                _ => None,
            },
            Self::Said(passage) => Some(&passage.text),
            Self::PartImported(part) | Self::PartReplaced { part, .. } => {
                let is_spoken = part.get("type")? == "text" && part.get("synthetic").is_none_or(|flag| flag != true);
                part.get("text")?.as_str().filter(|_| is_spoken)
            }
            _ => None,
        }
    }

    /// For a fact under a call: brings `changed`, the arguments that a hook gave that call, up to date.
    pub fn update_changed_arguments(&self, changed: &mut Option<Text>) {
        match self {
            Self::ArgumentsChanged { arguments } => changed.clone_from(arguments),
            // Logs from earlier versions have them only in the result.
            Self::ToolFinished(outcome) if changed.is_none() => {
                let arguments = outcome.metadata.get(ToolState::CHANGED_INPUT).filter(|it| it.is_object());
                *changed = arguments.map(|it| it.to_string().into());
            }
            _ => {}
        }
    }

    pub(crate) fn is_about_files(&self) -> bool {
        match self {
            Self::FilesUntracked { .. } | Self::RebuildableChanged { .. } | Self::WorktreeChanged { .. } => true,
            Self::Lost {} => true,
            Self::FilesRestored { left, .. } => !left.is_empty(),
            Self::Reverted(revert) if !revert.found_back.is_empty() => true,
            _ => !self.file_changes().is_empty(),
        }
    }

    /// For a fact about a call's changes that was logged after the call's result: where in the log the call began.
    pub fn began(&self) -> Option<Seq> {
        match self {
            Self::FilesChanged { began, .. }
            | Self::FilesUntracked { began, .. }
            | Self::RebuildableChanged { began, .. } => *began,
            _ => None,
        }
    }

    /// Does nothing unless it is a fact about a call's changes.
    pub fn set_began(&mut self, seq: Seq) {
        if let Self::FilesChanged { began, .. }
        | Self::FilesUntracked { began, .. }
        | Self::RebuildableChanged { began, .. } = self
        {
            *began = Some(seq);
        }
    }

    /// Every list of file changes in it.
    pub fn file_changes_mut(&mut self) -> Vec<&mut Vec<FileChange>> {
        match self {
            Self::FilesChanged { changes: plan, .. } | Self::Unreverted { plan, .. } => vec![plan],
            Self::Reverted(revert) => vec![&mut revert.plan, &mut revert.found_back],
            _ => Vec::new(),
        }
    }

    /// The file changes that it records or plans, whose content must be kept.
    pub fn file_changes(&self) -> &[FileChange] {
        match self {
            Self::FilesChanged { changes: plan, .. } | Self::Unreverted { plan, .. } => plan,
            Self::Reverted(revert) => &revert.plan,
            _ => &[],
        }
    }
}

/// Milliseconds from the start of a step to the start and the end of a block.
pub type Offsets = [Millis; 2];
