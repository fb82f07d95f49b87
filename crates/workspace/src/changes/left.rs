//! The paths that an undo leaves unchanged, and the reasons.

use std::io;
use std::path::PathBuf;

use super::{Error, Skip};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftPath {
    pub path: PathBuf,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Reason {
    /// Someone else changed the file too, and the two changes cannot be merged.
    #[display("it has other changes that conflict")]
    Conflict,
    /// The content of the current version, or of one that the undo needs, was not stored.
    #[display("{}{_0}", if *_0 == Skip::MovedIn { "" } else { "no copy was kept, because " })]
    Skipped(Skip),
    /// A stored version that is needed cannot be read, with this message.
    #[display("its saved content cannot be read: {}", _0.trim_end_matches('.'))]
    CopyLost(String),
    #[display("its saved content has expired or is no longer stored")]
    CopyExpired,
    #[display("the disk with Cairn's data folder has no room to save what it holds now")]
    NoRoom,
    /// The file was moved here or may have been made from another, which cannot be restored.
    #[display("it may be the only copy of a file that could not be put back")]
    OnlyCopy,
    /// The file was moved away without a copy being stored, and has since been changed or deleted at its new path.
    #[display("it was moved, and what it was moved to has since changed or gone")]
    MovedAway,
    #[display("a folder above it is now a symbolic link")]
    SymlinkedParent,
    #[display("a folder above it is missing or is now a file")]
    Blocked,
    /// The folder contains something that the undo does not delete.
    #[display("the folder holds other files")]
    NotEmpty,
    #[display("someone else has moved it since")]
    RefMoved,
    /// A branch that a working tree will be on or be rebasing, although the changes did not move it there.
    #[display("it is checked out or is being rebased")]
    CheckedOut,
    /// A ref such as `a` cannot exist beside `a/b`.
    #[display("its name clashes with that of a ref which someone has made since")]
    NameTaken,
    #[display("its commits have been pushed")]
    Pushed,
    /// A tag on a pushed commit. Git does not record whether the tag was pushed too.
    #[display("it is a tag on a pushed commit, and may have been pushed too")]
    MayBePushed,
    #[display("git has since pruned the commit that it named")]
    CommitPruned,
    #[display("git has since pruned content that was staged in it")]
    StagedPruned,
    /// Git's index or a stopped rebase or merge, when the commit that is checked out is not restored.
    #[display("the commit that is checked out stays as it is")]
    HeadStays,
    /// The state of a rebase or merge, and the `HEAD`, branch and files that belong to it.
    #[display("someone else has since started, continued or ended a rebase, merge or similar operation")]
    OperationChanged,
    /// A `HEAD` that would go back into a rebase.
    #[display("the branch that was rebased stays as it is")]
    RebasedBranchStays,
    /// A stash, branch or tag with a commit that has, or may have, what this file held before the changes.
    #[display("it may hold the earlier content of {}, which was not restored", _0.display())]
    HoldsEarlierContent(PathBuf),
    /// A repository that the reversal would remove, and in which someone else has worked since.
    #[display("someone else has worked in this repository since")]
    RepositoryInUse,
    /// A repository whose refs cannot be compared with the recorded ones, and which cannot be restored whole.
    #[display("its ref format or hash has changed, and someone else has worked in it since")]
    FormatChanged,
    /// A repository that can only be restored whole, with the name of a part that must not be restored.
    #[display("its ref format or hash has changed, so it cannot be restored without {_0}: {_1}")]
    PartStays(String, Box<Reason>),
    /// Git failed, with this message.
    #[display("git could not check it for pushed or pruned commits: {}", _0.trim_end_matches('.'))]
    Unchecked(String),
    #[display("git changed the repository's refs while they were being restored")]
    RefsChanged,
    /// With the path of the lock file.
    #[display("git has locked it; if no git is running, delete {}", _0.display())]
    Locked(PathBuf),
    /// The system refused, with this message.
    Failed(String),
}

impl Reason {
    /// Whether the path is a ref or other state of git. Two such files with equal content are not copies of each other.
    pub(super) fn is_about_git(&self) -> bool {
        use Reason::*;
        let is_ref = matches!(self, RefMoved | CheckedOut | NameTaken | Pushed | MayBePushed | CommitPruned);
        is_ref || matches!(self, HeadStays | RebasedBranchStays | HoldsEarlierContent(_))
    }

    /// Converts an error that concerns only one path. Any other error is returned as it is.
    pub(super) fn of(error: Error) -> Result<Self, Error> {
        match error {
            Error::Missing { source, .. } if source.kind() == io::ErrorKind::NotFound => Ok(Self::CopyExpired),
            Error::Missing { source, .. } => Ok(Self::CopyLost(source.to_string())),
            Error::NoRoom => Ok(Self::NoRoom),
            other => Err(other),
        }
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
