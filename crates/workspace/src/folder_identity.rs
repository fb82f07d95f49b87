//! Identifies a folder by inode and creation time, so that it can be recognised after a move.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

/// How many entries of each folder are tried in the search for a renamed one.
const MOST_SIBLINGS: usize = 10_000;

/// A deleted folder's inode is soon used again, so the creation time is part of the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{device}:{inode}:{created}")]
pub struct FolderIdentity {
    device: u64,
    inode: u64,
    /// In nanoseconds. Zero where the file system does not record it.
    created: u128,
}

impl FolderIdentity {
    pub fn of(folder: impl AsRef<Path>) -> io::Result<Self> {
        let metadata = fs::metadata(folder)?;
        let created = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let (device, inode) = crate::file::identity(&metadata);
        Ok(Self { device, inode, created: created.as_nanos() })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (device, rest) = text.split_once(':')?;
        let (inode, created) = rest.split_once(':')?;
        Some(Self { device: device.parse().ok()?, inode: inode.parse().ok()?, created: created.parse().ok()? })
    }

    /// Device numbers change when a machine or a container restarts, so they count only without a creation time.
    pub fn is(self, other: Self) -> bool {
        (self.inode, self.created) == (other.inode, other.created) && (self.created != 0 || self.device == other.device)
    }

    /// Whether this folder has been moved to `path`.
    pub fn is_at(self, path: impl AsRef<Path>) -> bool {
        Self::of(path).is_ok_and(|there| self.is(there))
    }

    /// Whether this folder is still at `path`, where it was last seen. The test is less strict than that of `is_at`.
    pub fn is_still_at(self, path: impl AsRef<Path>) -> bool {
        Self::of(path).is_ok_and(|there| match (self.created, there.created) {
            (0, _) | (_, 0) => self.inode == there.inode,
            // Some file systems renumber inodes at each mount. On macOS, though, a copy keeps the creation time.
            (own, other) => own == other && (cfg!(target_os = "linux") || self.inode == there.inode),
        })
    }

    /// The real path of this folder, which has left `old`. It is looked for at each of `candidates`, at `near` and its
    /// parents, and then under another name beside `old`.
    pub fn find_moved(self, old: &Path, near: &Path, candidates: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        let found = candidates.into_iter().chain(near.ancestors().map(Path::to_owned)).find(|path| self.is_at(path));
        found.or_else(|| self.find_renamed(old))?.canonicalize().ok()
    }

    /// Finds this folder if it, or one folder above it, was renamed without leaving its parent.
    pub fn find_renamed(self, old: &Path) -> Option<PathBuf> {
        // Without a creation time, a new folder that was given a deleted one's inode would match.
        old.ancestors().filter(|_| self.created != 0).find_map(|renamed| {
            let rest = old.strip_prefix(renamed).ok()?;
            let siblings = renamed.parent()?.read_dir().ok()?.take(MOST_SIBLINGS).flatten();
            let folders = siblings.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.map(|entry| entry.path().iter().chain(rest).collect::<PathBuf>()).find(|path| self.is_at(path))
        })
    }
}
