//! Why a path was not restored.

use std::path::PathBuf;
use std::{fmt, io};

use super::Skip;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Left {
    pub path: PathBuf,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Someone else changed it too, and the two changes cannot be told apart.
    Conflict,
    /// A version that is needed, or the present one, is not stored.
    Skipped(Skip),
    /// It was moved here from a place that it cannot go back to.
    OnlyCopy,
    SymlinkedParent,
    /// A parent is no longer a folder.
    Blocked,
    /// The folder holds something that stays.
    NotEmpty,
    /// The system refused, with this message.
    Failed(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict => f.write_str("it has other changes that conflict"),
            Self::Skipped(Skip::MovedIn) => Skip::MovedIn.fmt(f),
            Self::Skipped(skip) => write!(f, "no copy was kept, because {skip}"),
            Self::OnlyCopy => f.write_str("it is the only copy of a file that could not be put back"),
            Self::SymlinkedParent => f.write_str("a folder above it is now a symbolic link"),
            Self::Blocked => f.write_str("a folder above it is missing or is now a file"),
            Self::NotEmpty => f.write_str("the folder holds other files"),
            Self::Failed(message) => f.write_str(message),
        }
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
