//! Names the files that hold the state of a stopped rebase or merge, and takes them out of a plan.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::common_folder;
use crate::changes::Reason;
use crate::changes::draft::UndoDraft;

/// The entries of a git folder that exist only during an operation. A report names the first one that is left.
pub(super) const STATE: [&str; 14] = [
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
pub(super) const AUXILIARY: [&str; 10] = [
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
pub(super) const REBASED_BRANCH: [&str; 2] = ["rebase-merge/head-name", "rebase-apply/head-name"];

/// `name` is relative to a git folder.
pub(super) fn is_state(name: &Path) -> bool {
    STATE.iter().any(|entry| name.starts_with(entry))
}

pub(super) fn planned_state(draft: &UndoDraft<'_>, folder: &Path) -> Vec<PathBuf> {
    STATE.iter().flat_map(|entry| draft.paths_in(&folder.join(entry))).collect()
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

pub(super) fn reason_left(draft: &UndoDraft<'_>, folder: &Path) -> Option<Reason> {
    STATE.iter().filter_map(|entry| draft.left.get(&folder.join(entry))).find(|reason| is_reported(reason)).cloned()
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
