//! Compares what each working tree had checked out when the changes were made with what it has checked out now.
//!
//! A call that changes a branch is recorded together with the `HEAD` of every working tree.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::PACKED_REFS;
use super::refs::branch_named;
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, Error, Version};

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
        if branch(draft, head, then)?.as_ref() != Some(&name) {
            found.push(name);
        }
    }
    Ok(found)
}

/// Whether someone has switched the working tree of `folder` since the changes last moved the commit that it was on.
/// `common` holds the branches.
pub(super) fn has_switched(
    draft: &UndoDraft<'_>,
    folder: &Path,
    common: &Path,
    records: &[Vec<Change>],
) -> Result<bool, Error> {
    let head = folder.join("HEAD");
    for record in records.iter().rev() {
        let Some(then) = changes_to(record, &head).next_back().map(|change| &change.after) else { continue };
        if alters(record, &head) || branch(draft, &head, then)?.is_some_and(|name| alters(record, &common.join(name))) {
            return Ok(!draft.changes.contains_key(&head) && draft.present(&head)? != *then);
        }
    }
    Ok(false)
}
