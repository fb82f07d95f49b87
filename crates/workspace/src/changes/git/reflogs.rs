//! Keeps the reflogs of branches and of `HEAD` true to where an undo moves them.
//!
//! A reflog that only the changes wrote to goes back to its earlier content, as any file does. If someone else has
//! written to it, or the undo overrides a ref, the reflog keeps all its entries and gains one for the move. The commits
//! that the ref loses can then still be found there. Entries that the changes deleted come back in either case, unless
//! git has pruned their commits.
//!
//! A tag or a deleted branch has no reflog. So when the undo overrides a tag, or overrides a branch by deleting it,
//! `HEAD`'s reflog gains an entry with the commit that the ref was at.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::{BStr, BString, ByteSlice};

use super::commits::Commits;
use super::formats::{HEAD, is_null};
use super::refs::{self, FILE_MODE, Refs, object_id};
use super::{History, common_folder, stash};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Inode, Reason, Version};

pub(super) const AUTHOR_NAME: &str = "Cairn";
pub(super) const AUTHOR_EMAIL: &str = "cairn@localhost";
pub(super) const MESSAGE: &str = "cairn: undo or redo";
/// The most of a ref's name that a message holds. Git cannot merge tables if an entry exceeds `reftable.blockSize`.
const MAX_NAME_BYTES: usize = 60;

/// The contents of reflogs, by the name of the ref or the path of the file.
pub(super) type Logs = BTreeMap<PathBuf, Vec<u8>>;

/// By name, the values and the reflogs of a repository's refs.
pub(super) type NamedRefs = (BTreeMap<PathBuf, BString>, Logs);

/// A commit that a forced undo takes from a ref which has no reflog afterwards.
pub(super) struct DroppedCommit {
    id: String,
    /// For its entry in `HEAD`'s reflog.
    message: String,
}

pub(super) fn dropped_commits(draft: &UndoDraft<'_>, commits: &Commits<'_>, refs: &Refs<'_>) -> Vec<DroppedCommit> {
    let forced = refs.moving().filter(|(name, ..)| draft.overwritten.contains(&commits.folder.join(name)));
    let dropped = forced.filter_map(|(name, present, wanted)| {
        let message = match (name.strip_prefix("refs/heads"), name.strip_prefix("refs/tags")) {
            (Ok(branch), _) if wanted.is_none() => {
                format!("cairn: last commit of deleted branch {}", shortened(branch))
            }
            (_, Ok(tag)) => format!("cairn: earlier commit of tag {}", shortened(tag)),
            _ => return None,
        };
        Some((object_id(present)?, message))
    });
    let (ids, messages): (Vec<_>, Vec<_>) = dropped.unzip();
    if ids.is_empty() {
        return Vec::new();
    }
    let peeled = commits.peel(ids.into_iter()).into_iter().zip(messages);
    peeled.filter_map(|(id, message)| Some(DroppedCommit { id: id?, message })).collect()
}

fn shortened(name: &Path) -> String {
    let name = name.to_string_lossy();
    let end = name.floor_char_boundary(MAX_NAME_BYTES);
    format!("{}{}", &name[..end], if end < name.len() { "..." } else { "" })
}

/// Whether the undo overrides the ref `name` of the git folder `folder`. For `HEAD`, any branch or tag counts too.
pub(super) fn is_forced(draft: &UndoDraft<'_>, folder: &Path, name: &Path) -> bool {
    let (branches, tags) = (common_folder(folder).join("refs/heads"), folder.join("refs/tags"));
    let is_branch_or_tag = |path: &PathBuf| path.starts_with(&branches) || path.starts_with(&tags);
    draft.overwritten.contains(&folder.join(name))
        || (name == Path::new(HEAD) && draft.overwritten.iter().any(is_branch_or_tag))
}

/// Corrects the planned reflog files. `moved` are the refs that get another value, and whether each exists afterwards.
pub(super) fn follow_refs(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'_>,
    history: &History<'_>,
    moved: &BTreeMap<PathBuf, bool>,
    dropped: &[DroppedCommit],
) -> Result<(), Error> {
    let folder = commits.folder;
    restore_deleted_entries(draft, folder, history)?;
    let moved = moved.iter().filter(|(_, exists)| **exists).filter_map(|(path, _)| path.strip_prefix(folder).ok());
    for name in moved.filter(|name| name.starts_with("refs/heads")) {
        follow(draft, folder, name, &[])?;
    }
    follow(draft, folder, HEAD.as_ref(), dropped)?;
    remove_pruned_from_files(draft, commits)
}

/// Plans to bring back the entries that the changes deleted from reflogs which someone else has written to since.
fn restore_deleted_entries(draft: &mut UndoDraft<'_>, folder: &Path, history: &History<'_>) -> Result<(), Error> {
    for log in draft.paths_in(&folder.join("logs")).into_iter().filter(|path| !path.ends_with(stash::LOG)) {
        let Some(changes) = history.get(&*log).filter(|_| draft.left.get(&log) == Some(&Reason::Conflict)) else {
            continue;
        };
        let present @ Version::File { mode, inode, .. } = draft.present(&log)? else { continue };
        let now = draft.content(&log, &present)?;
        let runs = changes.chunk_by(|earlier, later| earlier.after == later.before).rev();
        let mut content = now.clone();
        for (before, after) in runs.filter_map(|run| Some((&run.first()?.before, &run.last()?.after))) {
            content = with_entries_deleted_by(&content, &draft.content(&log, before)?, &draft.content(&log, after)?);
        }
        if content != now {
            draft.left.remove(&log);
            draft.want(&log, draft.new_file(content, mode, inode)?)?;
            draft.merged.insert(log);
        }
    }
    Ok(())
}

fn follow(draft: &mut UndoDraft<'_>, folder: &Path, name: &Path, dropped: &[DroppedCommit]) -> Result<(), Error> {
    let (common, is_forced) = (common_folder(folder), is_forced(draft, folder, name));
    let log = folder.join("logs").join(name);
    let has_other_entries = match draft.left.get(&log) {
        Some(Reason::Conflict) => true,
        Some(_) => return Ok(()),
        None => draft.merged.contains(&log) || draft.overwritten.contains(&log),
    };
    if draft.changes.contains_key(&log) && !has_other_entries && !is_forced {
        return Ok(());
    }
    let old = refs::commit(draft, folder, common, name, UndoDraft::present)?;
    let new = refs::commit(draft, folder, common, name, UndoDraft::eventual)?;
    if old == new && dropped.is_empty() && !draft.changes.contains_key(&log) {
        return Ok(());
    }
    let present = draft.present(&log)?;
    let (mode, inode) = match present {
        Version::File { mode, inode, .. } => (mode, inode),
        // The commits that a forced undo drops are entered even where git is set to keep no reflogs.
        Version::Absent if is_forced => (FILE_MODE, Inode::default()),
        _ => return Ok(()),
    };
    let now = draft.content(&log, &present)?;
    let mut content = with_deleted_entries(&now, &draft.content(&log, &draft.eventual(&log)?)?);
    content.extend(move_entries(old.as_deref(), new.as_deref(), dropped));
    draft.forget(&log);
    if content == now { Ok(()) } else { draft.want(&log, draft.new_file(content, mode, inode)?) }
}

/// The entries for a move from the commit `old` to `new`. Before them, each dropped commit gets an entry that goes to
/// it and one that goes back.
pub(super) fn move_entries(old: Option<&str>, new: Option<&str>, dropped: &[DroppedCommit]) -> Vec<u8> {
    let mut entries = String::new();
    for DroppedCommit { id, message } in dropped.iter().filter(|commit| old != Some(&commit.id)) {
        entries += &entry(old, id, message);
        entries.extend(old.map(|old| entry(Some(id), old, MESSAGE)));
    }
    entries.extend(new.filter(|new| old != Some(new)).map(|new| entry(old, new, MESSAGE)));
    entries.into_bytes()
}

fn entry(old: Option<&str>, new: &str, message: &str) -> String {
    let old = old.map_or_else(|| "0".repeat(new.len()), str::to_owned);
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{old} {new} {AUTHOR_NAME} <{AUTHOR_EMAIL}> {seconds} +0000\t{message}\n")
}

/// `log` with the entries that one step deleted. Those that someone else has deleted since do not come back.
pub(super) fn with_entries_deleted_by(log: &[u8], before: &[u8], after: &[u8]) -> Vec<u8> {
    let [in_log, in_after] = [log, after].map(|it| it.lines_with_terminator().collect::<HashSet<_>>());
    let earlier = before.lines_with_terminator().filter(|entry| in_log.contains(entry) || !in_after.contains(entry));
    with_deleted_entries(log, &bstr::concat(earlier))
}

/// Returns the reflog `present` with the entries of its version `earlier` that it lacks. The result starts with
/// `earlier` up to the last of those entries, and continues with the remaining entries of `present`.
fn with_deleted_entries(present: &[u8], earlier: &[u8]) -> Vec<u8> {
    let remaining: HashSet<_> = present.lines_with_terminator().collect();
    let mut entries: Vec<_> = earlier.lines_with_terminator().collect();
    while entries.pop_if(|entry| remaining.contains(*entry)).is_some() {}
    let listed: HashSet<_> = entries.iter().copied().collect();
    entries.extend(present.lines_with_terminator().filter(|entry| !listed.contains(entry)));
    entries.concat()
}

fn remove_pruned_from_files(draft: &mut UndoDraft<'_>, commits: &Commits<'_>) -> Result<(), Error> {
    let (mut present, mut wanted) = (Logs::new(), Logs::new());
    for path in draft.paths_in(&commits.folder.join("logs")).into_iter().filter(|path| !path.ends_with(stash::LOG)) {
        if let Some((now, planned @ Version::File { .. })) = draft.changes.get(&path) {
            present.insert(path.clone(), draft.content(&path, now)?);
            wanted.insert(path.clone(), draft.content(&path, planned)?);
        }
    }
    if remove_pruned(draft, commits, &mut wanted, |path| present.get(path).cloned().unwrap_or_default()) {
        for (path, content) in wanted {
            if let Version::File { mode, inode, .. } = draft.eventual(&path)? {
                draft.want(&path, draft.new_file(content, mode, inode)?)?;
            }
        }
    }
    Ok(())
}

/// Takes out of `logs` the entries that would come back although git has pruned one of their commits, which `git fsck`
/// reports as an error. Returns whether there were any. `present` gives a reflog's present content.
pub(super) fn remove_pruned(
    draft: &UndoDraft<'_>,
    commits: &Commits<'_>,
    logs: &mut Logs,
    present: impl Fn(&Path) -> Vec<u8>,
) -> bool {
    let mut returning = HashSet::new();
    for (name, log) in logs.iter() {
        let present = present(name);
        let remaining: HashSet<_> = present.lines().collect();
        returning.extend(log.lines().filter(|entry| !remaining.contains(entry)).flat_map(entry_ids));
    }
    let pruned = commits.missing(draft, returning.into_iter());
    if pruned.is_empty() {
        return false;
    }
    for log in logs.values_mut() {
        *log =
            bstr::concat(log.lines_with_terminator().filter(|entry| !entry_ids(entry).any(|id| pruned.contains(id))));
    }
    true
}

/// The commits that an entry moved its ref from and to.
fn entry_ids(entry: &[u8]) -> impl Iterator<Item = &BStr> {
    entry.fields().take(2).filter(|id| !is_null(id)).map(ByteSlice::as_bstr)
}
