//! Restores or leaves the state of a stopped rebase, merge, cherry-pick, revert, `git am` or bisection as one unit.
//!
//! That state is valid only whole, and only together with the commit that was checked out. So it is left if `HEAD` is
//! left. If someone else has continued or ended the operation, `HEAD`, its branch and the index are left with it, even
//! when the undo is forced. While it is still in progress, a normal undo also leaves the files that it wrote, since git
//! can neither continue nor abort if one of them is in its way.

use std::path::Path;

use bstr::ByteSlice;

use super::commits::Commits;
use super::formats::{HEAD_LOG, last_logged_commit};
use super::operation_state::{STATE, is_state, leave, planned_state};
use super::{History, reftable};
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, Conflicts, Error, Reason, Version};

/// The files that name a commit with the uncommitted changes which the operation has put aside.
const AUTOSTASH: [&str; 3] = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

/// Leaves the state if it cannot be restored whole, or if `HEAD` is already left.
pub(super) fn check(draft: &mut UndoDraft<'_>, commits: &Commits<'_>, records: &[Vec<Change>]) -> Result<(), Error> {
    let (folder, paths) = (commits.folder, planned_state(draft, commits.folder));
    let comes_back = paths.iter().filter_map(|path| draft.changes.get(path)).any(|(_, wanted)| wanted.is_file());
    if paths.iter().any(|path| is_changed_by_others(draft, path))
        || (comes_back && is_for_another_commit(draft, folder, records)?)
    {
        leave(draft, folder, Reason::OperationChanged);
        if draft.conflicts == Conflicts::Leave && STATE.iter().any(|entry| commits.absolute.join(entry).exists()) {
            leave_working_files(draft, folder, records);
        }
    } else if draft.left.contains_key(&folder.join("HEAD")) {
        leave(draft, folder, Reason::HeadStays);
    }
    for path in AUTOSTASH.map(|name| folder.join(name)) {
        if let Some((present, _)) = draft.changes.get(&path)
            && let Some(reason) = commits.why_stash_is_needed(draft, draft.content(&path, present)?.trim().as_bstr())
        {
            leave(draft, folder, reason);
        }
    }
    Ok(())
}

fn alters_state(record: &[Change], folder: &Path) -> bool {
    record.iter().any(|change| change.before != change.after && change.path.strip_prefix(folder).is_ok_and(is_state))
}

fn leave_working_files(draft: &mut UndoDraft<'_>, folder: &Path, records: &[Vec<Change>]) {
    let written = records.iter().filter(|record| alters_state(record, folder)).flatten();
    for change in written.filter(|it| !it.path.starts_with(folder) && it.path.iter().all(|name| name != ".git")) {
        if draft.changes.remove(&change.path).is_some() && change.is_of_file() {
            draft.leave(&change.path, Reason::OperationChanged);
        }
    }
}

fn is_changed_by_others(draft: &UndoDraft<'_>, path: &Path) -> bool {
    let is_removed = matches!(draft.changes.get(path), Some((Version::Directory { .. }, Version::Absent)));
    let is_planned = |entry: std::fs::DirEntry| draft.changes.contains_key(&path.join(entry.file_name()));
    let is_emptied = || draft.root.join(path).read_dir().is_ok_and(|mut all| all.all(|it| it.is_ok_and(is_planned)));
    draft.left.contains_key(path)
        || draft.merged.contains(path)
        || draft.overwritten.contains(path)
        || (is_removed && !is_emptied())
}

/// Whether reversing `records` leads to another commit than the one that was checked out when they first changed the
/// state. That is so if someone has committed after a `git merge --abort`, which moves no ref.
fn is_for_another_commit(draft: &UndoDraft<'_>, folder: &Path, records: &[Vec<Change>]) -> Result<bool, Error> {
    let mut history = History::new();
    for change in records.iter().skip_while(|record| !alters_state(record, folder)).flatten() {
        history.entry(&change.path).or_default().push(change);
    }
    let log = folder.join(HEAD_LOG);
    let (steps, present) = match history.get(&*log) {
        Some(changes) => {
            let read = |version| Ok::<_, Error>(last_logged_commit(&draft.content(&log, version)?));
            let steps = changes.iter().map(|change| Ok((read(&change.before)?, read(&change.after)?)));
            (steps.collect::<Result<_, Error>>()?, read(&draft.present(&log)?)?)
        }
        None => reftable::logged_commits(draft, &history, folder)?,
    };
    let eventual = steps.iter().find(|(before, after)| before != after).map_or(&present, |(before, _)| before);
    Ok(steps.first().is_some_and(|(then, _)| then != eventual))
}
