//! What a path held, and how that changed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::MAX_FILE_BYTES;
use crate::blob::BlobId;

/// What is at a path. A `mode` is the permission bits, `0o7777` at most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Absent,
    File {
        blob: BlobId,
        mode: u32,
        size: u64,
    },
    Symlink {
        target: PathBuf,
    },
    Directory {
        mode: u32,
    },
    /// Something is there, or may be, but its content is not stored.
    Skipped {
        reason: Skip,
    },
}

impl Version {
    /// The blob that must be kept for this version to be restored.
    pub fn blob(&self) -> Option<BlobId> {
        match self {
            Self::File { blob, .. } => Some(*blob),
            _ => None,
        }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    pub(super) fn skip(&self) -> Option<Skip> {
        match self {
            Self::Skipped { reason } => Some(*reason),
            _ => None,
        }
    }

    pub(super) fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Above [`MAX_FILE_BYTES`].
    TooLarge,
    Unreadable,
    /// A pipe, socket or device.
    Special,
    /// The file was somewhere that scans do not cover. Only a change's `before` says this.
    MovedIn,
}

impl From<Skip> for Version {
    fn from(reason: Skip) -> Self {
        Self::Skipped { reason }
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "it is larger than {} MB", MAX_FILE_BYTES >> 20),
            Self::Unreadable => f.write_str("it could not be read"),
            Self::Special => f.write_str("it is a pipe, socket or device"),
            Self::MovedIn => f.write_str("it was moved here from an ignored place or from outside the project"),
        }
    }
}

/// A path before and after. The two are equal only when both are skipped: the file changed, but how is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the root, so that it survives a rename of the project; absolute for a file outside the root.
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

/// Folds a sequence into one change per path, from its first `before` to its last `after`, ordered by path. Paths that
/// end as they began are left out.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<Change> {
    let mut ends: BTreeMap<&Path, (&Version, &Version)> = BTreeMap::new();
    for change in changes {
        ends.entry(&change.path).or_insert((&change.before, &change.after)).1 = &change.after;
    }
    ends.into_iter()
        .filter(|(_, (before, after))| before != after || before.skip().is_some())
        .map(|(path, (before, after))| Change { path: path.into(), before: before.clone(), after: after.clone() })
        .collect()
}
