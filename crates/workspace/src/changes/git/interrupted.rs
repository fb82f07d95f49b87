//! Finds the repositories that git has changed since a crash interrupted the application of a plan.
//!
//! Their files no longer show how far the plan got: a new `tables.list` or `packed-refs` may build on the plan's
//! version or on the one before it. The values of the refs do show it, so the rest of such a plan is planned again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::formats::{HEAD, REFTABLE, TABLE_LIST};
use super::layout::{GitFolders, Role};
use super::{PACKED_REFS, common_folder, transaction};
use crate::changes::{Change, Version, read};

/// The part of a plan that concerns one repository which git has changed since.
pub(in crate::changes) struct Outdated<'a> {
    pub(in crate::changes) changes: Vec<&'a Change>,
    /// The changes whose reversal finishes that part.
    pub(in crate::changes) record: Vec<Change>,
    /// The deletions of the locks that the plan takes, which the crash may have left behind.
    pub(in crate::changes) unlocking: Vec<Change>,
}

pub(in crate::changes) fn outdated<'a>(root: &Path, plan: &'a [Change]) -> BTreeMap<PathBuf, Outdated<'a>> {
    let (folders, mut repositories) = (GitFolders::find(root, plan), BTreeMap::<_, Vec<_>>::new());
    for change in plan {
        if let Some((folder, _, role)) = folders.role(&change.path) {
            repositories.entry(common_folder(folder)).or_default().push((change, role));
        }
    }
    repositories.retain(|folder, changes| !is_replaced(folder, changes) && has_changed(root, folder, changes));
    let outdated = |changes: Vec<(&'a Change, Role)>| Outdated {
        record: changes.iter().map(|&(change, role)| to_reverse(root, change, role)).collect(),
        unlocking: changes.iter().filter_map(|&(change, role)| transaction::unlocking(change, role)).collect(),
        changes: changes.into_iter().map(|(change, _)| change).collect(),
    };
    repositories.into_iter().map(|(folder, changes)| (folder.to_owned(), outdated(changes))).collect()
}

/// Whether the plan creates or removes the repository, or changes its ref format. Git cannot read it halfway through.
fn is_replaced(folder: &Path, changes: &[(&Change, Role)]) -> bool {
    let marks = [folder.join(HEAD), folder.join(REFTABLE).join(TABLE_LIST)];
    changes.iter().any(|(change, _)| marks.contains(&change.path) && change.before.is_file() != change.after.is_file())
}

fn has_changed(root: &Path, folder: &Path, changes: &[(&Change, Role)]) -> bool {
    let is_as_planned = |it: &Change| read::is_at(root, &it.path, &it.before) || read::is_at(root, &it.path, &it.after);
    // A plan that deletes a ref's file includes `packed-refs` if there is one.
    let has_new_packed_refs =
        changes.iter().any(|(change, role)| *role == Role::Ref && change.after == Version::Absent)
            && changes.iter().all(|(_, role)| *role != Role::PackedRefs)
            && root.join(folder).join(PACKED_REFS).exists();
    let mut files = changes.iter().filter(|(change, role)| *role != Role::Object && change.is_of_file());
    has_new_packed_refs || !files.all(|(change, _)| is_as_planned(change))
}

/// A `HEAD` or a reflog that the plan has already written must not look as if someone else had changed it.
fn to_reverse(root: &Path, change: &Change, role: Role) -> Change {
    let is_done = matches!(role, Role::Head | Role::Reflog) && read::is_at(root, &change.path, &change.after);
    if is_done { Change { before: change.after.clone(), ..change.clone() } } else { change.opposite() }
}
