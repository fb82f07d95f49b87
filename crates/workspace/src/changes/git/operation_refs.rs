//! Keeps the refs that a stopped rebase or merge still needs.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::heads;
use super::operation_state::{AUXILIARY, REBASED_BRANCH, STATE, reason_left, reason_to_keep_head};
use super::refs::Refs;
use crate::changes::Error;
use crate::changes::draft::UndoDraft;

/// Leaves `HEAD` and its branch in each working tree whose rebase or merge requires that.
pub(super) fn keep_heads(draft: &mut UndoDraft<'_>, folder: &Path, refs: &mut Refs<'_>) -> Result<(), Error> {
    for head in heads::all(draft.root, folder) {
        let Some(reason) = head.parent().and_then(|own| reason_to_keep_head(draft, own)) else { continue };
        if draft.changes.contains_key(&head) {
            draft.leave(&head, reason.clone());
        }
        if let Some(name) = heads::branch(draft, &head, &draft.present(&head)?)?.filter(|name| refs.is_moving(name)) {
            refs.leave(draft, &name, reason);
        }
    }
    Ok(())
}

/// Keeps the operation's refs if its files are left.
pub(super) fn keep_refs(draft: &UndoDraft<'_>, folder: &Path, refs: &mut Refs<'_>) {
    if reason_left(draft, folder).is_some() {
        let is_own = |name: &&PathBuf| STATE.iter().chain(&AUXILIARY).any(|entry| name.starts_with(entry));
        refs.values.keys().filter(is_own).cloned().collect::<Vec<_>>().iter().for_each(|name| refs.keep(name));
    }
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
