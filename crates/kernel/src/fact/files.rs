//! Facts about changed files, and about undoing them.

use cairn_protocol::{MessageId, PartId};
use serde::{Deserialize, Serialize};

use crate::{Seq, Todo};

/// How certain it is that the agent made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// A file tool or the journal recorded it.
    Certain,
    /// A snapshot found it after the call. The user may have saved the file during the call.
    Inferred,
    /// The user's own command made it, or it was found after a period in which anyone could have made it.
    Unattributed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the worktree, or absolute outside it.
    pub path: Name,
    pub before: FileVersion,
    pub after: FileVersion,
    /// A command made it outside the project's source: in an ignored file, in a git folder or outside the worktree.
    /// Undo covers it, but diffs and shares leave it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    /// It came with an imported log and was made to someone else's files, so undo leaves it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
}

impl FileChange {
    pub fn new(path: Name, before: FileVersion, after: FileVersion) -> Self {
        Self { path, before, after, ignored: false, imported: false }
    }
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
    /// `blob` is the hash of the content, in hex. `inode` identifies the file, and is zero if it is not known. `linked`
    /// is set if the file has several hard links.
    File {
        blob: String,
        mode: u32,
        size: u64,
        #[serde(default, skip_serializing_if = "is_zero")]
        inode: u64,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        linked: bool,
    },
    Symlink {
        target: Name,
    },
    Directory {
        mode: u32,
    },
    /// Something that was moved as a whole without being read, such as a `node_modules` in a renamed folder.
    Unread {
        inode: u64,
    },
    /// The path existed, but its content was not saved.
    Skipped {
        reason: String,
    },
}

impl FileVersion {
    /// Whether a list of changed files counts it: it is neither missing nor a folder.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Directory { .. } | Self::Unread { .. })
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revert {
    pub message: MessageId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<PartId>,
    /// The position of `message`.
    pub from: Seq,
    /// Whether the messages are hidden too. If not, only the files are restored.
    pub conversation: bool,
    /// The changes to files are undone from this event on. `None` if that is `from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_from: Option<Seq>,
    /// The changes that the undo makes, from each file's current version to its restored one.
    pub plan: Vec<FileChange>,
    /// What the plan does not reverse.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<LeftAlone>,
    /// The files that someone else had already restored, as changes from the last logged version to the one found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found_back: Vec<FileChange>,
    /// The todo list as it was at the point that the undo returns to.
    pub todos: Vec<Todo>,
    /// It came with an imported export, and was carried out where that was made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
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

/// How much a turn changed one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCount {
    pub path: Name,
    pub effect: Effect,
    pub additions: u64,
    pub deletions: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Added,
    Deleted,
    Modified,
}

/// How much a session changed in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
}
