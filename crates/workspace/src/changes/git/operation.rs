//! Restores or leaves the state of a stopped rebase, merge, cherry-pick, revert, `git am` or bisection as one unit.
//!
//! That state is valid only whole, and only together with the commit that was checked out. So it is left if `HEAD` is
//! left. If someone else has continued or ended the operation, `HEAD`, its branch and the index are left with it, even
//! when the undo is forced. While it is still in progress, a normal undo also leaves the files that it wrote, since git
//! can neither continue nor abort if one of them is in its way.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::commits::Commits;
use super::formats::{HEAD_LOG, last_logged_commit};
use super::refs::Refs;
use super::{History, common_folder, heads, reftable};
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, Conflicts, Error, Reason, Version};

/// The entries of a git folder that exist only during an operation. A report names the first one that is left.
const STATE: [&str; 14] = [
    "rebase-merge",
    "rebase-apply",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "sequencer",
    "BISECT_LOG",
    "BISECT_START",
    "BISECT_NAMES",
    "BISECT_TERMS",
    "BISECT_FIRST_PARENT",
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
];
/// The other files and refs of an operation. Git may leave them behind, so a change to one does not show that someone
/// has continued it.
const AUXILIARY: [&str; 10] = [
    "AUTO_MERGE",
    "BISECT_ANCESTORS_OK",
    "BISECT_EXPECTED_REV",
    "BISECT_HEAD",
    "BISECT_RUN",
    "MERGE_RR",
    "REBASE_HEAD",
    "SQUASH_MSG",
    "refs/bisect",
    "refs/rewritten",
];
/// The files that name the branch which is being rebased.
const REBASED_BRANCH: [&str; 2] = ["rebase-merge/head-name", "rebase-apply/head-name"];
/// The files that name a commit with the uncommitted changes which the operation has put aside.
const AUTOSTASH: [&str; 3] = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

/// `name` is relative to a git folder.
pub(super) fn is_state(name: &Path) -> bool {
    STATE.iter().any(|entry| name.starts_with(entry))
}

fn planned_state(draft: &UndoDraft<'_>, folder: &Path) -> Vec<PathBuf> {
    STATE.iter().flat_map(|entry| draft.paths_in(&folder.join(entry))).collect()
}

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

/// Takes the operation's files out of the plan, and reports them as one path.
pub(super) fn leave(draft: &mut UndoDraft<'_>, folder: &Path, reason: Reason) {
    let reason = reason_to_keep_head(draft, folder).filter(|it| *it != Reason::RebasedBranchStays).unwrap_or(reason);
    let reported = STATE.iter().map(|entry| folder.join(entry)).find(|path| !draft.paths_in(path).is_empty());
    for entry in STATE.iter().chain(&AUXILIARY).filter(|entry| !entry.starts_with("refs/")) {
        draft.paths_in(&folder.join(entry)).iter().for_each(|path| draft.forget(path));
    }
    draft.left.extend(reported.map(|path| (path, reason)));
}

/// Whether `reason` is one with which [`leave`] reports an operation.
pub(super) fn is_reported(reason: &Reason) -> bool {
    matches!(reason, Reason::HeadStays | Reason::OperationChanged | Reason::HoldsEarlierContent(_))
}

fn reason_left(draft: &UndoDraft<'_>, folder: &Path) -> Option<Reason> {
    STATE.iter().filter_map(|entry| draft.left.get(&folder.join(entry))).find(|reason| is_reported(reason)).cloned()
}

/// Keeps the operation's refs if its files are left.
pub(super) fn keep_refs(draft: &UndoDraft<'_>, folder: &Path, refs: &mut Refs<'_>) {
    if reason_left(draft, folder).is_some() {
        let is_own = |name: &&PathBuf| STATE.iter().chain(&AUXILIARY).any(|entry| name.starts_with(entry));
        refs.values.keys().filter(is_own).cloned().collect::<Vec<_>>().iter().for_each(|name| refs.keep(name));
    }
}

/// Why `HEAD` of `folder` and its branch must stay, if the operation requires that. A rebase does not come back for a
/// branch that is left, since aborting it would reset that branch.
pub(super) fn reason_to_keep_head(draft: &UndoDraft<'_>, folder: &Path) -> Option<Reason> {
    let is_for_left_branch = |name: &&str| {
        let path = folder.join(name);
        let branch = draft.changes.get(&path).and_then(|(_, wanted)| draft.content(&path, wanted).ok());
        let branch = branch.as_ref().and_then(|name| name.trim().to_path().ok()).filter(|it| it.starts_with("refs"));
        branch.is_some_and(|branch| draft.left.contains_key(&common_folder(folder).join(branch)))
    };
    let reason = reason_left(draft, folder).filter(|reason| *reason != Reason::HeadStays);
    reason.or_else(|| REBASED_BRANCH.iter().any(is_for_left_branch).then_some(Reason::RebasedBranchStays))
}

/// The branches on which a rebase has stopped in any working tree, unless the plan takes that rebase back.
pub(super) fn being_rebased(draft: &UndoDraft<'_>, folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for head in heads::all(draft.root, folder) {
        for path in REBASED_BRANCH.map(|name| head.with_file_name(name)) {
            if !draft.changes.contains_key(&path) && draft.root.join(&path).is_file() {
                found.extend(draft.content(&path, &draft.present(&path)?)?.trim().to_path().ok().map(Into::into));
            }
        }
    }
    Ok(found)
}
