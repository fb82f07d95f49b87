//! Undo for moved files. A move is recorded as two changes: the old path loses a file, and the new path gets one with
//! the same inode. Renaming it back needs no stored copy, and keeps the file's times, owner and other hard links.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::draft::UndoDraft;
use super::merge::MAX_TEXT_BYTES;
use super::{Change, Reason, Version};
use crate::blob::BlobId;

/// For each path that a plan fills by a rename, the path that the file is taken from. The items are a path, what is
/// there now, and what is wanted.
pub(super) fn sources<'a>(
    plan: impl Iterator<Item = (&'a Path, &'a Version, &'a Version)> + Clone,
) -> HashMap<&'a Path, &'a Path> {
    let mut leaving: HashMap<_, Vec<&Path>> = HashMap::new();
    let key = |version: &Version| Some((version.inode_id()?, version.blob()));
    for (path, present, wanted) in plan.clone() {
        if let Some(key) = key(present).filter(|key| Some(key.0) != wanted.inode_id()) {
            leaving.entry(key).or_default().push(path);
        }
    }
    let arriving = plan.filter(|(_, present, _)| **present == Version::Absent);
    arriving.filter_map(|(path, _, wanted)| Some((path, leaving.get_mut(&key(wanted)?)?.pop()?))).collect()
}

/// The files that a call created while it deleted a file with one of these `contents`. The content may live on in them,
/// as after `gzip a` or `mv a b; sed -i … b`. Git's own files are not considered.
fn made_from<'a>(records: &'a [Vec<Change>], contents: &HashSet<BlobId>) -> HashSet<&'a Path> {
    let is_outside_git = |change: &&Change| change.path.iter().all(|name| name != ".git");
    let deletes =
        |change: &Change| !change.after.is_file() && change.before.blob().is_some_and(|blob| contents.contains(&blob));
    let creates = |change: &&Change| !change.before.is_file() || change.before.inode_id() != change.after.inode_id();
    let deleting = records.iter().filter(|record| record.iter().filter(is_outside_git).any(deletes));
    deleting.flatten().filter(is_outside_git).filter(creates).map(|change| change.path.as_path()).collect()
}

impl UndoDraft<'_> {
    pub(super) fn move_sources(&self) -> HashMap<&Path, &Path> {
        sources(self.changes.iter().map(|(path, (present, wanted))| (&**path, present, wanted)))
    }

    /// Leaves a moved file at its new path if its old path cannot be restored, since it is then the only copy. A file
    /// whose content is in `from_store` was neither moved nor copied there, even if it equals the lost one.
    pub(super) fn keep_only_copies(
        &mut self,
        records: &[Vec<Change>],
        history: &HashMap<&Path, Vec<&Change>>,
        from_store: &HashSet<(&Path, BlobId)>,
    ) {
        let left_files = self.left.iter().filter(|(_, reason)| !reason.is_about_git());
        let not_restored = left_files.filter_map(|(path, _)| history.get(path.as_path())).flatten();
        let restored: HashSet<_> = self.changes.values().filter_map(|(_, wanted)| wanted.blob()).collect();
        let unrestored: HashSet<_> = not_restored
            .filter(|change| change.before.size() > 0 && change.before.blob() != change.after.blob())
            .filter_map(|change| change.before.blob().filter(|blob| !restored.contains(blob)))
            .collect();
        // If the store lacks the content too, the file is kept even after someone has edited it at its new path.
        let unstored = self
            .left
            .iter()
            .filter(|(_, reason)| matches!(reason, Reason::MovedAway | Reason::CopyLost(_) | Reason::CopyExpired));
        let unstored = unstored.filter_map(|(path, _)| history.get(path.as_path())).flatten();
        let unstored: HashSet<_> =
            unstored.filter_map(|change| change.before.blob()).filter(|blob| unrestored.contains(blob)).collect();
        let has_received = |path: &Path| {
            let mut arrived = history.get(path).into_iter().flatten().filter_map(|change| change.after.blob());
            arrived.any(|blob| unstored.contains(&blob))
        };
        let sources: HashSet<_> = self.move_sources().into_values().collect();
        let made_from_lost = made_from(records, &unstored);
        let is_only_copy = |path: &Path, present: &Version| match present {
            Version::Unread { .. } => !sources.contains(path),
            Version::File { .. } if made_from_lost.contains(path) && !sources.contains(path) => true,
            _ => present.blob().is_some_and(|blob| {
                (unrestored.contains(&blob) && !from_store.contains(&(path, blob))) || has_received(path)
            }),
        };
        let copies = self.changes.iter().filter(|(path, (present, _))| is_only_copy(path, present));
        for path in copies.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.leave(&path, Reason::OnlyCopy);
        }
    }

    /// Leaves the paths that only a rename could restore, if that rename is not possible. Unread folders and large
    /// files are not copied when they are moved. `moved` has the inodes that got a new path.
    pub(super) fn leave_lost_moves(&mut self, moved: &HashSet<u64>) {
        let sources = self.move_sources();
        let is_lost = |present: &Version, wanted: &Version| match *wanted {
            Version::Unread { .. } => true,
            Version::File { blob, size, inode, .. } => {
                size > MAX_TEXT_BYTES
                    && moved.contains(&inode.id)
                    && present.blob() != Some(blob)
                    && self.blobs.contains(blob).is_ok_and(|is_stored| !is_stored)
            }
            _ => false,
        };
        let lost =
            self.changes.iter().filter(|(path, (now, wanted))| !sources.contains_key(&***path) && is_lost(now, wanted));
        for path in lost.map(|(path, _)| path.clone()).collect::<Vec<PathBuf>>() {
            self.leave(&path, Reason::MovedAway);
        }
    }
}
