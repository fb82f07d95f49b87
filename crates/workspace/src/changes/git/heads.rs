//! Compares what each working tree had checked out when the changes were made with what it has checked out now.
//!
//! A call that changes a branch is recorded together with the `HEAD` of every working tree.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::formats::{HEAD_LOG, REFTABLE, branch_named, last_logged_commit};
use super::{History, PACKED_REFS, common_folder, operation_state};
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, Conflicts, Error, Reason, Version};

/// The `HEAD` files of the working trees that share the branches in `folder`.
pub(super) fn all(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let linked = root.join(folder).join("worktrees").read_dir().into_iter().flatten().flatten();
    let linked = linked.map(|entry| folder.join("worktrees").join(entry.file_name()).join("HEAD"));
    [folder.join("HEAD")].into_iter().chain(linked).collect()
}

/// The branch that a version of a `HEAD` file names, such as `refs/heads/main`.
pub(super) fn branch(draft: &UndoDraft<'_>, head: &Path, version: &Version) -> Result<Option<PathBuf>, Error> {
    Ok(branch_named(&Some(draft.content(head, version)?.trim().into())))
}

fn changes_to<'a>(record: &'a [Change], path: &'a Path) -> impl DoubleEndedIterator<Item = &'a Change> {
    record.iter().filter(move |change| change.path == path)
}

fn alters(record: &[Change], path: &Path) -> bool {
    changes_to(record, path).any(|change| change.before != change.after)
}

/// The branches that a working tree will be on after the plan, but was not on when the changes first touched them.
pub(super) fn checked_out_since(
    draft: &UndoDraft<'_>,
    folder: &Path,
    records: &[Vec<Change>],
) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for head in all(draft.root, folder).iter().filter(|head| !draft.changes.contains_key(*head)) {
        let Some(name) = branch(draft, head, &draft.present(head)?)? else { continue };
        let first_to_alter = |path: PathBuf| records.iter().find(|record| alters(record, &path));
        let record = first_to_alter(folder.join(&name)).or_else(|| first_to_alter(folder.join(PACKED_REFS)));
        // Older records hold no `HEAD` that did not change.
        let Some(record) = record.filter(|record| changes_to(record, &folder.join("HEAD")).next().is_some()) else {
            continue;
        };
        let then = changes_to(record, head).next().map_or(&Version::Absent, |change| &change.before);
        if branch(draft, head, then)?.as_ref() != Some(&name) && !has_returned(draft, head, records)? {
            found.push(name);
        }
    }
    Ok(found)
}

/// Whether only the changes have moved this `HEAD`, and have brought it back, as a rebase does over several commands.
fn has_returned(draft: &UndoDraft<'_>, head: &Path, records: &[Vec<Change>]) -> Result<bool, Error> {
    let changes: Vec<_> = records.iter().flat_map(|record| changes_to(record, head)).collect();
    let Some(first_move) = changes.iter().position(|change| change.before != change.after) else { return Ok(false) };
    let (moves, present) = (&changes[first_move..], draft.present(head)?);
    Ok(changes[0].before == present
        && moves[0].before == present
        && moves.is_sorted_by(|earlier, later| earlier.after == later.before)
        && moves.last().is_some_and(|last| last.after == present))
}

/// Whether someone has switched the working tree of `folder` since the changes last moved the commit that it was on.
/// `common` holds the branches.
fn has_switched(draft: &UndoDraft<'_>, folder: &Path, common: &Path, records: &[Vec<Change>]) -> Result<bool, Error> {
    let head = folder.join("HEAD");
    for record in records.iter().rev() {
        let Some(then) = changes_to(record, &head).next_back().map(|change| &change.after) else { continue };
        if alters(record, &head) || branch(draft, &head, then)?.is_some_and(|name| alters(record, &common.join(name))) {
            return Ok(!draft.changes.contains_key(&head) && draft.present(&head)? != *then);
        }
    }
    Ok(false)
}

/// Whether the plan leaves the commit that the working tree of `folder` has checked out.
pub(super) fn stays(draft: &UndoDraft<'_>, folder: &Path, records: &[Vec<Change>]) -> Result<bool, Error> {
    let (head, common) = (folder.join("HEAD"), common_folder(folder));
    let branch = branch(draft, &head, &draft.eventual(&head)?)?;
    let deciding = [Some(head), Some(common.join(REFTABLE)), branch.map(|name| common.join(name))];
    Ok(deciding.iter().flatten().any(|path| draft.left.contains_key(path))
        || operation_state::reason_to_keep_head(draft, folder).is_some()
        || has_switched(draft, folder, common, records)?)
}

/// Leaves `HEAD` unchanged if someone has moved it since.
pub(super) fn keep_moved(draft: &mut UndoDraft<'_>, folder: &Path, history: &History<'_>) -> Result<(), Error> {
    let (head, log) = (folder.join("HEAD"), folder.join(HEAD_LOG));
    let last_commit = |version: &Version| last_logged_commit(&draft.content(&log, version).ok()?);
    let last_change = history.get(&*log).and_then(|changes| changes.iter().rfind(|it| it.before != it.after));
    let then = last_change.and_then(|change| last_commit(&change.after));
    let has_moved = draft.conflicts == Conflicts::Leave
        && then.zip(last_commit(&draft.present(&log)?)).is_some_and(|(then, now)| then != now);
    if draft.left.contains_key(&head) || (has_moved && draft.changes.contains_key(&head)) {
        draft.leave(&head, Reason::RefMoved);
    }
    Ok(())
}
