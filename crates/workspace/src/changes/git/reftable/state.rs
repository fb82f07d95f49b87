//! The refs and reflogs that the tables of a reftable add up to.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use bstr::BString;

use super::super::formats::{HEAD, ReflogEntry, Value, branch_named};
use super::super::reflogs::{AUTHOR_EMAIL, AUTHOR_NAME, MESSAGE};
use super::super::stash;

#[derive(Default)]
pub(super) struct RefState {
    /// By name, including `HEAD` and refs such as `CHERRY_PICK_HEAD`.
    pub(super) values: BTreeMap<PathBuf, BString>,
    /// By the id of an annotated tag, the id of the object that it tags.
    pub(super) peeled: HashMap<BString, BString>,
    /// By the ref's name and then by update index, each entry as a line of a reflog's file.
    pub(super) logs: BTreeMap<PathBuf, BTreeMap<u64, BString>>,
    /// Git numbers the updates to a reftable. This is the highest number in use.
    pub(super) last_update_index: u64,
    /// The size of an object's id in bytes.
    pub(super) id_size: usize,
}

impl RefState {
    pub(super) fn value(&self, name: &Path) -> Value {
        self.values.get(name).cloned()
    }

    pub(super) fn branch(&self) -> Option<PathBuf> {
        branch_named(&self.value(HEAD.as_ref()))
    }

    /// The commit that is checked out.
    pub(super) fn commit(&self) -> Option<&BString> {
        self.values.get(&self.branch().unwrap_or_else(|| HEAD.into()))
    }

    /// The content that the ref's reflog would have as a file.
    pub(super) fn log(&self, name: &Path) -> Vec<u8> {
        self.logs.get(name).map(|entries| bstr::concat(entries.values())).unwrap_or_default()
    }

    /// Oldest first.
    pub(super) fn stashes(&self) -> Vec<ReflogEntry> {
        let Some(newest) = self.value(stash::REF.as_ref()) else { return Vec::new() };
        let mut stashes = stash::parse(&self.log(stash::REF.as_ref()));
        // The ref remains when its reflog has expired.
        if stashes.last().is_none_or(|last| last.commit != newest) {
            let details = format!("{AUTHOR_NAME} <{AUTHOR_EMAIL}> 0 +0000\t{MESSAGE}").into();
            stashes.push(ReflogEntry { commit: newest, details });
        }
        stashes
    }
}
