//! Undo for files with several hard links. A write in place changed the file under all of its names, so its reversal
//! must too. A name that was deleted or replaced is restored as a link to the same file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::draft::UndoDraft;
use super::{Change, Inode, Version};

/// The search for a file's other names looks at no more entries than this.
const MAX_SEARCHED: usize = 500_000;

/// Finds a current path for each of `inodes`, first among `known` and then under `root`.
pub(super) fn find_names<'a>(
    root: &Path,
    known: impl Iterator<Item = &'a Path>,
    inodes: &HashSet<u64>,
    is_usable: impl Fn(&Path) -> bool,
) -> HashMap<u64, PathBuf> {
    let mut names = HashMap::new();
    let walk = std::iter::once_with(|| ignore::WalkBuilder::new(root).standard_filters(false).build());
    let walked = walk.flatten().flatten().take(MAX_SEARCHED).filter(|it| it.file_type().is_some_and(|it| it.is_file()));
    let mut paths = known.map(|path| root.join(path)).chain(walked.map(ignore::DirEntry::into_path));
    while names.len() < inodes.len()
        && let Some(path) = paths.next()
    {
        let name = path.strip_prefix(root).unwrap_or(&path);
        if let Some(inode) = Inode::at(&path).filter(|inode| inodes.contains(&inode.id) && is_usable(name)) {
            names.entry(inode.id).or_insert_with(|| name.to_owned());
        }
    }
    names
}

fn written_in_place(change: &Change) -> Option<u64> {
    change.before.inode_id().filter(|id| Some(*id) == change.after.inode_id() && change.before != change.after)
}

/// A file that one call both wrote and renamed is recorded only as leaving one name and arriving at another, with other
/// content. For a file with several links, this adds the write as a change of its own.
fn with_writes_before_renames(record: &[Change]) -> Vec<Change> {
    let renames = || record.iter().filter(|it| it.before.inode_id() != it.after.inode_id());
    let arrived: HashMap<_, _> =
        renames().filter(|it| it.after.is_shared()).filter_map(|it| Some((it.after.inode_id()?, &it.after))).collect();
    let recorded: HashSet<_> = record.iter().filter_map(written_in_place).collect();
    let split = |change: &Change| {
        let id = change.before.inode_id().filter(|id| Some(*id) != change.after.inode_id() && !recorded.contains(id));
        match id.and_then(|id| arrived.get(&id)).filter(|written| ***written != change.before) {
            Some(&written) => vec![
                Change { after: written.clone(), ..change.clone() },
                Change { before: written.clone(), ..change.clone() },
            ],
            None => vec![change.clone()],
        }
    };
    record.iter().flat_map(split).collect()
}

/// Repeats each write in place under the other names that the file had at the time: those that `records` mention, and,
/// if none of those still names the file, one more that does.
pub(super) fn repeat_shared_writes(root: &Path, records: &[Vec<Change>]) -> Vec<Change> {
    let records: Vec<_> = records.iter().map(|record| with_writes_before_renames(record)).collect();
    let changes = || records.iter().flatten();
    let shared = changes().flat_map(|it| [&it.before, &it.after]).filter(|version| version.is_shared());
    let shared: HashSet<_> = shared.filter_map(Version::inode_id).collect();
    let written: HashSet<_> = changes().filter_map(written_in_place).filter(|id| shared.contains(id)).collect();
    if written.is_empty() {
        return records.into_iter().flatten().collect();
    }
    // By inode, its names, each with the last version that was recorded for it, if there is one.
    let (mut names, mut mentioned) = (HashMap::<u64, BTreeMap<PathBuf, Version>>::new(), HashSet::new());
    for change in changes().filter(|change| mentioned.insert(change.path.clone())) {
        if let Some(id) = change.before.inode_id().filter(|id| written.contains(id)) {
            names.entry(id).or_default().insert(change.path.clone(), Version::Absent);
        }
    }
    let leads_to = |id: u64, path: &PathBuf| Inode::at(&root.join(path)).is_some_and(|inode| inode.id == id);
    let is_nameless = |id: &u64| names.get(id).is_none_or(|names| !names.keys().any(|path| leads_to(*id, path)));
    let nameless = written.iter().copied().filter(is_nameless).collect();
    for (id, name) in find_names(root, std::iter::empty(), &nameless, |path| !mentioned.contains(path)) {
        names.entry(id).or_default().insert(name, Version::Absent);
    }

    let mut repeated = Vec::new();
    for record in records {
        // A record may have a name's version from before a write that is repeated for it here. By name, that write.
        let mut added = HashMap::<PathBuf, Change>::new();
        for mut change in record {
            if let Some(write) = added.remove(&change.path).filter(|write| write.before == change.before) {
                change.before = write.after;
            }
            if let Some(names) = written_in_place(&change).and_then(|id| names.get_mut(&id)) {
                let others = names.iter_mut().filter(|(path, held)| **path != change.path && **held != change.after);
                for (path, held) in others {
                    held.clone_from(&change.after);
                    let write = Change { path: path.clone(), ..change.clone() };
                    added.insert(path.clone(), write.clone());
                    repeated.push(write);
                }
            }
            if let Some(names) = change.before.inode_id().and_then(|id| names.get_mut(&id)) {
                names.remove(&change.path);
            }
            if let Some(id) = change.after.inode_id().filter(|id| written.contains(id)) {
                names.entry(id).or_default().insert(change.path.clone(), change.after.clone());
            }
            repeated.push(change);
        }
    }
    repeated
}

/// The inodes that had several hard links before or after any of these changes.
pub(super) fn shared_inodes<'a>(changes: impl IntoIterator<Item = &'a Change>) -> HashSet<u64> {
    let versions = changes.into_iter().flat_map(|it| [&it.before, &it.after]);
    versions.filter(|it| it.is_shared()).filter_map(Version::inode_id).collect()
}

/// Marks each wanted file that had several hard links at any time in `all`, so that it is linked to another name if it
/// has one. When its last name was replaced, it was recorded as having no other.
pub(super) fn mark_shared(draft: &mut UndoDraft<'_>, all: &[Change]) {
    let shared = shared_inodes(all);
    for (present, wanted) in draft.changes.values_mut() {
        if let Version::File { inode, .. } = wanted
            && present.inode_id() != Some(inode.id)
        {
            inode.is_shared |= shared.contains(&inode.id);
        }
    }
}

/// If the path had one inode throughout `history`, makes the reversal a write to the file that is there now, even if an
/// earlier undo had to recreate that file.
pub(super) fn keep_inode(history: &[&Change], present: &Version, wanted: &mut Version) {
    let mut ids = history.iter().flat_map(|change| [&change.before, &change.after]).filter_map(Version::inode_id);
    if let (Version::File { inode, .. }, Some(now), Some(first)) = (wanted, present.inode(), ids.next())
        && ids.all(|id| id == first)
    {
        *inode = now;
    }
}
