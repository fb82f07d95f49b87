//! Undo, redo and diffs.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{MessageId, MessageWithParts, Millis, PartId, Session};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RevertSession {
    /// Without `partID`, any message of a turn stands for the whole turn. Without a message, the undo takes the
    /// newest turn of which something in `scope` has not been undone yet.
    #[serde(rename = "messageID", skip_serializing_if = "Option::is_none")]
    pub message_id: Option<MessageId>,
    #[serde(rename = "partID", skip_serializing_if = "Option::is_none")]
    pub part_id: Option<PartId>,
    #[serde(default)]
    pub scope: RevertScope,
    /// Also overwrite edits that conflict, and reverse changes that may not be the agent's.
    #[serde(default)]
    pub force: bool,
    /// Files to leave as they are, named as the report names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    /// Only report what would happen: write no file and log nothing.
    #[serde(default, rename = "dryRun")]
    pub dry_run: bool,
    /// A user is there to be asked. A running turn is stopped first and queued prompts are withdrawn. If the undo would
    /// reverse changes that were only inferred, it is not carried out, and the answer has a `question`.
    #[serde(default)]
    pub interactive: bool,
    /// Only in the requests that such a question offers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<UndoAnswer>,
}

impl RevertSession {
    /// Undoes both the conversation and the files, back to before the turn of this message.
    pub fn to(message_id: MessageId) -> Self {
        Self { message_id: Some(message_id), ..Self::default() }
    }
}

/// Asked before an undo reverses changes that were only inferred. The client sends one of the two requests, or cancels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoQuestion {
    pub files: Vec<RestoredFile>,
    pub undo_all: RevertSession,
    pub keep_these: RevertSession,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UndoAnswer {
    /// A hash of the names that the question listed. If the undo now finds other files, it asks again.
    pub listed: String,
    /// Leave those files, and undo the rest.
    pub keep: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnrevertSession {
    /// Bring back only the oldest turn that is undone, and not all of them. It is refused if nothing is undone.
    #[serde(default)]
    pub one_turn: bool,
    /// Only report what would happen: write no file and log nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl UnrevertSession {
    /// What "redo" means in every client.
    pub const ONE_TURN: Self = Self { one_turn: true, dry_run: false };
}

/// The point that an undo goes back to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UndoTarget {
    #[serde(rename = "messageID")]
    pub message_id: MessageId,
    #[serde(rename = "partID", skip_serializing_if = "Option::is_none")]
    pub part_id: Option<PartId>,
    /// What moves there. It is less than was asked for if an earlier undo took back the rest of the turn.
    pub scope: RevertScope,
    /// The number of the message's turn, from 1.
    pub turn: usize,
    /// How many turns the session has, counting those that are undone.
    pub turns: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RevertScope {
    Conversation,
    Files,
    #[default]
    Both,
}

/// The answer to an undo or redo: the session, with more fields.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RestoredSession {
    #[serde(flatten)]
    pub session: Session,
    #[serde(default)]
    pub restored: RestoreReport,
    /// Absent after a redo that leaves nothing undone.
    pub target: Option<UndoTarget>,
    /// The first prompt that is undone now, for the user to edit and send again.
    pub prompt: Option<MessageWithParts>,
    /// The prompts that an interactive undo took out of the queue, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<MessageWithParts>,
    /// If this is set, nothing has been undone.
    pub question: Option<UndoQuestion>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RestoreReport {
    /// By path, each once.
    pub files: Vec<RestoredFile>,
    /// Why other files may have changed and stayed so, and whether an interrupted undo or redo was finished first.
    pub warnings: Vec<String>,
    /// The lock files of git because of which a repository was left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<String>,
    /// The request repeated an undo or redo that a crash had interrupted. That one was finished, even in a dry run, and
    /// this is its report. Nothing else was done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
}

impl RestoreReport {
    /// At least one file is written or removed.
    pub fn has_writes(&self) -> bool {
        self.files.iter().any(|file| file.outcome != RestoreOutcome::Left)
    }

    /// There were files to restore, and none of them was written.
    pub fn left_everything(&self) -> bool {
        !self.files.is_empty() && !self.has_writes()
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RestoredFile {
    /// Relative to the worktree, or absolute outside it.
    pub file: String,
    pub outcome: RestoreOutcome,
    /// Its change was not seen as it happened, but found afterwards, so the change may have been the user's.
    pub inferred: bool,
    /// Why it was left, or why only some of its changes were taken back.
    pub reason: Option<String>,
    /// The id of the [`SavedFile`] that holds what was there before.
    pub saved: Option<String>,
    /// For a branch, a tag or another ref of git, the id that it held before.
    #[serde(rename = "wasAt")]
    pub was_at: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestoreOutcome {
    Restored,
    Removed,
    /// Someone else's edits were kept.
    Merged,
    /// Someone else's edits were not kept, because of `force`.
    Overwritten,
    Left,
}

/// What a file held before an undo or redo replaced it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SavedFile {
    pub id: String,
    pub file: String,
    pub size: u64,
    pub time: Millis,
}

/// With no field set, the diff is empty.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionDiffQuery {
    /// The turn of this message.
    #[serde(rename = "messageID")]
    pub message_id: Option<MessageId>,
    /// The whole session, less what has been undone.
    pub all: Option<bool>,
    /// Without `messageID`, only from this event of the log on.
    pub from: Option<u64>,
    /// Only up to this event of the log. Alone, it gives all from the session's start.
    pub to: Option<u64>,
    /// Also what commands did to ignored files and outside the worktree.
    pub ignored: Option<bool>,
}

impl SessionDiffQuery {
    pub fn turn(message_id: MessageId) -> Self {
        Self { message_id: Some(message_id), ..Self::default() }
    }

    pub fn all() -> Self {
        Self { all: Some(true), ..Self::default() }
    }
}
