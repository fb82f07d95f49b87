//! Undo, redo and diffs.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{MessageId, Millis, PartId, Session};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RevertSession {
    /// Without `partID`, any message of a turn stands for the whole turn.
    #[serde(rename = "messageID")]
    pub message_id: MessageId,
    #[serde(rename = "partID", skip_serializing_if = "Option::is_none")]
    pub part_id: Option<PartId>,
    #[serde(default)]
    pub scope: RevertScope,
    /// Also overwrite edits that conflict, and reverse changes that may not be the agent's.
    #[serde(default)]
    pub force: bool,
}

impl RevertSession {
    /// Conversation and files, back to before the turn of this message.
    pub fn to(message_id: MessageId) -> Self {
        Self { message_id, part_id: None, scope: RevertScope::Both, force: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RevertScope {
    Conversation,
    Files,
    #[default]
    Both,
}

/// The answer to an undo or redo: the session, with one more field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RestoredSession {
    #[serde(flatten)]
    pub session: Session,
    #[serde(default)]
    pub restored: RestoreReport,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RestoreReport {
    /// By path. A file is listed twice if only its later changes were reversed.
    pub files: Vec<RestoredFile>,
    /// Why other files may have changed and stayed so.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RestoredFile {
    /// Relative to the worktree, or absolute outside it.
    pub file: String,
    pub outcome: RestoreOutcome,
    /// It changed while a command ran, so the change may have been the user's.
    pub inferred: bool,
    /// Why it was left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The id of the [`SavedFile`] that holds what was there before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<String>,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionDiffQuery {
    /// The turn of this message.
    #[serde(rename = "messageID", skip_serializing_if = "Option::is_none")]
    pub message_id: Option<MessageId>,
    /// The whole session, less what has been undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all: Option<bool>,
    /// Without `messageID`, only from this event of the log on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<u64>,
    /// Only up to this event of the log. Alone, it gives all from the session's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<u64>,
}

impl SessionDiffQuery {
    pub fn turn(message_id: MessageId) -> Self {
        Self { message_id: Some(message_id), ..Self::default() }
    }

    pub fn all() -> Self {
        Self { all: Some(true), ..Self::default() }
    }
}
