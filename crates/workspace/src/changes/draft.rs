//! An undo plan that is still being built.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::read::{self, Batch};
use super::{Change, Error, Inode, Reason, Skip, Version, disk_space};
use crate::blob::{BlobId, Blobs};

/// What to do with a file whose later edits cannot be merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflicts {
    Leave,
    Overwrite,
    /// Like `Overwrite`, but in a text file only the edits that conflict are lost.
    OverwriteLines,
}

pub(super) struct UndoDraft<'a> {
    pub(super) blobs: &'a dyn Blobs,
    pub(super) root: &'a Path,
    pub(super) conflicts: Conflicts,
    /// The changes that the caller has chosen not to reverse.
    pub(super) kept: &'a [Change],
    pub(super) batch: Batch<'a>,
    /// By path, the current version and the wanted one. A folder sorts directly before everything inside it.
    pub(super) changes: BTreeMap<PathBuf, (Version, Version)>,
    pub(super) left: BTreeMap<PathBuf, Reason>,
    pub(super) merged: BTreeSet<PathBuf>,
    pub(super) overwritten: BTreeSet<PathBuf>,
}

impl<'a> UndoDraft<'a> {
    pub(super) fn new(blobs: &'a dyn Blobs, root: &'a Path, conflicts: Conflicts) -> Self {
        let (changes, left, merged, overwritten) = Default::default();
        let batch = Batch::new(blobs, disk_space::LAST_RESERVE);
        Self { blobs, root, conflicts, kept: &[], batch, changes, left, merged, overwritten }
    }

    /// Removes `path` from the plan, and records the reason for the user.
    pub(super) fn leave(&mut self, path: &Path, reason: Reason) {
        self.changes.remove(path);
        self.left.insert(path.to_owned(), reason);
    }

    /// Removes `path` from the plan without reporting it to the user.
    pub(super) fn forget(&mut self, path: &Path) {
        self.changes.remove(path);
        self.left.remove(path);
    }

    /// The paths at or below `folder` that will be changed, or are reported as left unchanged.
    pub(super) fn paths_in(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let range = (Bound::Included(folder), Bound::Unbounded);
        let is_inside = |path: &&PathBuf| path.starts_with(folder);
        let changed = self.changes.range::<Path, _>(range).map(|(path, _)| path).take_while(is_inside);
        changed.chain(self.left.range::<Path, _>(range).map(|(path, _)| path).take_while(is_inside)).cloned().collect()
    }

    /// The current version of `path`. This also stores its content.
    pub(super) fn present(&self, path: &Path) -> Result<Version, Error> {
        match self.changes.get(path) {
            Some((present, _)) => Ok(present.clone()),
            None => self.batch.keep(read::at(self.root, path).unwrap_or((Skip::Unreadable.into(), None))),
        }
    }

    /// What will be at `path` once the plan has been applied.
    pub(super) fn eventual(&self, path: &Path) -> Result<Version, Error> {
        self.changes.get(path).map_or_else(|| self.present(path), |(_, wanted)| Ok(wanted.clone()))
    }

    pub(super) fn want(&mut self, path: &Path, wanted: Version) -> Result<(), Error> {
        match self.present(path)? {
            present if present == wanted => drop(self.changes.remove(path)),
            present => drop(self.changes.insert(path.to_owned(), (present, wanted))),
        }
        Ok(())
    }

    /// The content of `version`, which is empty unless it is a file.
    pub(super) fn content(&self, path: &Path, version: &Version) -> Result<Vec<u8>, Error> {
        self.batch.flush()?;
        version.blob().map_or(Ok(Vec::new()), |blob| read::fetch(self.blobs, path, blob))
    }

    /// Stores content that planning has produced, such as the result of a merge.
    pub(super) fn new_file(&self, content: Vec<u8>, mode: u32, inode: Inode) -> Result<Version, Error> {
        let version = Version::File { blob: BlobId::of(&content), mode, size: content.len() as u64, inode };
        self.batch.keep((version, Some(content)))
    }
}
