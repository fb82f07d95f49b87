//! What can go wrong, and what a scan could not cover.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::Skip;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the snapshot was cancelled")]
    Cancelled,
    #[error("could not store a snapshot: {0}")]
    Store(#[source] io::Error),
    #[error("the saved content of {} is missing or damaged: {source}", path.display())]
    Missing { path: PathBuf, source: io::Error },
    #[error("could not look at {}: {source}", path.display())]
    Path { path: PathBuf, source: io::Error },
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Store(_) => Some("Check that the disk with Cairn's data folder has room and can be written.".into()),
            Self::Missing { .. } => Some("No file was changed. An imported session has no such copies; otherwise use version control or a backup.".into()),
            Self::Cancelled | Self::Path { .. } => None,
        }
    }

    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Path { path: path.to_owned(), source }
    }
}

/// A gap in what a scan covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// The root is the home folder or holds it.
    BroadRoot,
    TooManyFiles {
        limit: usize,
    },
    TooManyBytes {
        limit: u64,
    },
    /// A file or folder whose content is not stored.
    Skipped {
        path: PathBuf,
        reason: Skip,
    },
    /// Part of the cache was unreadable, so changes since the last run may be missing from this scan.
    CacheRebuilt,
}

impl Warning {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::BroadRoot => Some("Start Cairn in a project's folder.".into()),
            Self::TooManyFiles { .. } | Self::TooManyBytes { .. } => {
                Some("List generated and downloaded folders in .gitignore or .ignore.".into())
            }
            Self::Skipped { .. } | Self::CacheRebuilt => None,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OFF: &str = "changes made by commands cannot be undone";
        match self {
            Self::BroadRoot => write!(f, "{OFF} in the home folder or above it"),
            Self::TooManyFiles { limit } => write!(f, "{OFF}: the project has more than {limit} files"),
            Self::TooManyBytes { limit } => write!(f, "{OFF}: the project holds more than {} MB", limit >> 20),
            Self::Skipped { path, reason } => write!(f, "changes to {} cannot be undone: {reason}", path.display()),
            Self::CacheRebuilt => f.write_str("the snapshot cache was damaged and has been rebuilt"),
        }
    }
}
