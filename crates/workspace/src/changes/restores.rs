//! Corrects for the records of earlier undos and redos, which are called restores here.
//!
//! A restore is logged before it is applied, so its record has the inode that a file had when it was first recorded. If
//! the file had to be written from the store, it really has a new one, and its content was not copied from another
//! file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::{Change, Inode, Version, links, read};
use crate::blob::BlobId;

/// The contents that a path got only because a restore wrote them from the store. `restores` has indexes of `records`.
pub(super) fn written_from_store<'a>(
    records: &'a [Vec<Change>],
    restores: &HashSet<usize>,
) -> HashSet<(&'a Path, BlobId)> {
    let (mut written, mut others) = (HashSet::new(), HashSet::new());
    for (index, record) in records.iter().enumerate() {
        let replaced = record.iter().filter(|it| it.before.inode_id() != it.after.inode_id());
        let leaving: HashSet<_> = replaced.filter_map(|it| it.before.inode_id()).collect();
        for Change { path, after, .. } in record {
            let is_moved = after.inode_id().is_some_and(|id| leaving.contains(&id));
            let set = if restores.contains(&index) && !is_moved { &mut written } else { &mut others };
            set.extend(after.blob().map(|blob| (&**path, blob)));
        }
    }
    &written - &others
}

/// Gives each file with several hard links the inode that it has now, in all records, if a restore wrote it anew.
/// Otherwise its names would look like different files.
pub(super) fn with_present_inodes<'a>(
    root: &Path,
    records: &'a [Vec<Change>],
    restores: &HashSet<usize>,
) -> Cow<'a, [Vec<Change>]> {
    let shared = links::shared_inodes(records.iter().flatten());
    if shared.is_empty() {
        return records.into();
    }
    let replacements = replacements(root, records, restores);
    let all = Successors::of(&replacements);
    let linked: HashSet<_> = shared.iter().map(|id| all.latest(*id)).collect();
    let mut relevant: Vec<_> = replacements.into_iter().filter(|(old, _)| linked.contains(&all.latest(*old))).collect();
    // If the old inode still has a name, the restore has made a second file.
    let old = relevant.iter().map(|(old, _)| *old).collect();
    let alive = links::find_names(root, records.iter().flatten().map(|it| &*it.path), &old, |_| true);
    relevant.retain(|(old, _)| !alive.contains_key(old));

    let (successors, mut records) = (Successors::of(&relevant), records.to_vec());
    for version in records.iter_mut().flatten().flat_map(|it| [&mut it.before, &mut it.after]) {
        if let Version::File { inode, .. } = version {
            inode.id = successors.latest(inode.id);
        }
    }
    records.into()
}

/// Finds the files that a restore wrote anew, oldest first. Returns two inodes for each: the one that the restore
/// logged, and the one that the file really got, as the next record of its path or else the disk shows.
fn replacements(root: &Path, records: &[Vec<Change>], restores: &HashSet<usize>) -> Vec<(u64, u64)> {
    let (mut restored, mut pairs) = (BTreeMap::<&Path, &Version>::new(), Vec::new());
    for (index, record) in records.iter().enumerate() {
        for Change { path, before, after } in record {
            if let Some(logged) = restored.remove(&**path).filter(|logged| *logged == before) {
                pairs.extend(logged.inode_id().zip(before.inode_id()).filter(|(old, new)| old != new));
            }
            if restores.contains(&index) && after.blob().is_some() {
                restored.insert(path, after);
            }
        }
    }
    for (path, logged) in restored {
        let pair = logged.inode_id().zip(Inode::at(&root.join(path)).map(|now| now.id));
        pairs.extend(pair.filter(|(old, new)| old != new && read::is_at(root, path, logged)));
    }
    pairs
}

/// For an inode, the one that took its place. It has no cycles.
struct Successors(HashMap<u64, u64>);

impl Successors {
    fn of(replacements: &[(u64, u64)]) -> Self {
        let mut successors = Self(HashMap::new());
        for &(old, new) in replacements {
            let (old, new) = (successors.latest(old), successors.latest(new));
            if old != new {
                successors.0.insert(old, new);
            }
        }
        successors
    }

    fn latest(&self, mut id: u64) -> u64 {
        while let Some(next) = self.0.get(&id) {
            id = *next;
        }
        id
    }
}
