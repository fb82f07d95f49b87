//! Moves refs in a copy of a reftable, and puts the copy's files into the plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::super::formats::{HEAD, ReflogEntry, TABLE_LIST};
use super::super::reflogs::{MESSAGE, deleted_branch_message};
use super::super::refs::Refs;
use super::super::stash;
use super::Error;
use super::copy::{RefState, TableCopy};
use crate::changes::draft::UndoDraft;
use crate::changes::{Inode, Version};
use crate::git;

/// `reflogs` are the earlier reflogs of the branches that are created again.
pub(super) fn move_refs(
    copy: &TableCopy<'_>,
    refs: &Refs<'_>,
    present: &RefState,
    reflogs: &BTreeMap<PathBuf, Vec<ReflogEntry>>,
    is_forced: impl Fn(&Path) -> bool,
) -> Result<(), git::Error> {
    let head = Path::new(HEAD);
    let (deleted, moved): (Vec<_>, Vec<_>) = refs.moving().partition(|(_, _, wanted)| wanted.is_none());
    for (name, tip, _) in deleted.iter().filter(|(name, ..)| name.starts_with("refs/heads") && is_forced(name)) {
        if tip.as_ref() != present.commit() {
            copy.set(head, tip, &deleted_branch_message(name))?;
            copy.set(head, &present.value(head), MESSAGE)?;
        }
    }
    // `HEAD` goes first, since deleting its branch would be logged as a move to no commit. Then the deleted refs free
    // their names for the others.
    let (heads, others): (Vec<_>, Vec<_>) = moved.into_iter().partition(|(name, ..)| *name == head);
    for (name, _, wanted) in [heads, deleted, others].concat() {
        copy.add_entries(name, reflogs.get(name).map_or(&[], Vec::as_slice))?;
        copy.set(name, wanted, MESSAGE)?;
    }
    Ok(())
}

pub(super) fn replace_stashes(copy: &TableCopy<'_>, stashes: &[ReflogEntry]) -> Result<(), git::Error> {
    copy.set(stash::REF.as_ref(), &None, MESSAGE)?;
    copy.add_entries(stash::REF.as_ref(), stashes)
}

/// `folder` is the original reftable's. The tables that are no longer listed stay, so that the old list still works if
/// someone changes a ref before the plan is applied. `git gc` deletes them.
pub(super) fn plan_files(draft: &mut UndoDraft<'_>, folder: &Path, copy: &TableCopy<'_>) -> Result<(), Error> {
    let Version::File { mode, .. } = draft.present(&folder.join(TABLE_LIST))? else { return Ok(()) };
    draft.paths_in(folder).iter().for_each(|path| draft.forget(path));
    for (name, content) in copy.tables()? {
        let (path, wanted) = (folder.join(name), draft.new_file(content, mode, Inode::default())?);
        if draft.present(&path)?.blob() != wanted.blob() {
            draft.want(&path, wanted)?;
        }
    }
    Ok(())
}
