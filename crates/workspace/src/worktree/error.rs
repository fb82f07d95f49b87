//! Why a worktree could not be made, compared or removed.

use std::io;
use std::path::{Path, PathBuf};

use crate::{changes, git};

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("{0:?} cannot be the name of a worktree")]
    BadName(String),
    #[error("there is already a worktree named {0}")]
    Exists(String),
    #[error("the name {name} belongs to a worktree of another project, at {}", project.display())]
    OfOtherProject { name: String, project: PathBuf },
    #[error("{} holds Cairn's worktrees, so it cannot be copied into one", .0.display())]
    HoldsWorktrees(PathBuf),
    #[error("the list of the worktree's first files is damaged")]
    DamagedBase,
    #[error("the copying was stopped")]
    Cancelled,
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Changes(#[from] changes::Error),
}

impl WorktreeError {
    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }

    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::BadName(_) => "Use up to 64 letters, digits, hyphens and underscores.",
            Self::Exists(_) => "Choose another name. `cairn worktree list` shows where that one is.",
            Self::OfOtherProject { name, project } if !project.exists() => {
                return Some(format!(
                    "That project is gone. Choose another name, or run `cairn worktree remove {name}`."
                ));
            }
            Self::OfOtherProject { .. } => {
                "All projects share one set of names. Choose another, or work in that project."
            }
            Self::HoldsWorktrees(_) => "Start Cairn in the folder of one project.",
            Self::DamagedBase => "Copy what you need from the worktree by hand.",
            Self::Git(error) => return error.hint(),
            Self::Changes(error) => return error.hint(),
            Self::Cancelled | Self::File { .. } => return None,
        };
        Some(hint.to_owned())
    }
}
