//! Facts about changed files, and those that reshape the history: compaction, import and undo.

use cairn_protocol::{MessageId, Object, PartId};
use serde::{Deserialize, Serialize};

use crate::model::Text;
use crate::{Model, Seq, Todo};

/// How sure it is that the agent made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// A file tool recorded it.
    Certain,
    /// It happened while a command ran, when the user may have saved a file too.
    Inferred,
    /// It happened under a background job, or in a call that a crash left open.
    Unattributed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the worktree, or absolute outside it.
    pub path: Name,
    pub before: FileVersion,
    pub after: FileVersion,
}

/// A file's name, which need not be text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }

    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&String::from_utf8_lossy(self.as_bytes()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileVersion {
    Absent,
    /// `blob` is the hash of the content, in hex.
    File {
        blob: String,
        mode: u32,
        size: u64,
    },
    Symlink {
        target: Name,
    },
    Directory {
        mode: u32,
    },
    /// Something was there, and was not saved.
    Skipped {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompactionStart {
    pub message: MessageId,
    pub agent: String,
    pub model: Model,
    /// The user did not ask for it.
    pub auto: bool,
    /// The provider refused the history as too long.
    pub overflow: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compaction {
    /// Where the messages begin that are still sent verbatim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<Tail>,
    /// Sent after the summary, so as not to depend on it: the latest instruction and the open todos.
    pub carried: Text,
    /// An estimate of the context's new size.
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tail {
    pub position: Seq,
    pub message: MessageId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub message: MessageId,
    /// The message's JSON, less `id` and `sessionID`. Unknown fields stay, so that it exports as it came.
    pub info: Object,
    pub part_ids: Vec<Option<PartId>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revert {
    pub message: MessageId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<PartId>,
    /// The position of `message`.
    pub from: Seq,
    /// The messages are hidden. Otherwise only files go back.
    pub conversation: bool,
    /// From what each file is now, to what it will be.
    pub plan: Vec<FileChange>,
    /// The todo list as it stood at that point.
    pub todos: Vec<Todo>,
    /// What the undone turns had changed, for clients to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// A file that an undo or redo did not restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftAlone {
    pub path: Name,
    pub reason: String,
}
