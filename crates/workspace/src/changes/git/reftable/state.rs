//! The refs and reflogs that the tables of a reftable add up to.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use bstr::BString;

use super::super::formats::{HEAD, ReflogEntry, Value, branch_named, reflog_entry};
use super::super::reflogs::{AUTHOR_EMAIL, AUTHOR_NAME, Logs, MESSAGE};
use super::super::refs::Refs;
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

    /// The value that a ref has once `refs` have got their wanted values.
    pub(super) fn value_after(&self, refs: &Refs<'_>, name: &Path) -> Value {
        refs.values.get(name).map_or_else(|| self.value(name), |(_, wanted)| wanted.clone())
    }

    pub(super) fn branch(&self) -> Option<PathBuf> {
        branch_named(&self.value(HEAD.as_ref()))
    }

    /// The commit that is checked out.
    pub(super) fn commit(&self) -> Option<&BString> {
        self.values.get(&self.branch().unwrap_or_else(|| HEAD.into()))
    }

    /// Whether another commit is checked out than in `earlier`. A linked working tree's reftable has no branches, so
    /// the newest entries in the reflog of `HEAD` are compared if neither state has the commit.
    pub(super) fn has_other_commit_than(&self, earlier: &Self) -> bool {
        match (self.commit(), earlier.commit()) {
            (None, None) => self.logged_commit().zip(earlier.logged_commit()).is_some_and(|(now, then)| now != then),
            (now, then) => now != then,
        }
    }

    pub(super) fn logged_commit(&self) -> Option<&[u8]> {
        Some(reflog_entry(self.logs.get(Path::new(HEAD))?.values().next_back()?)?.0)
    }

    /// The content that the ref's reflog would have as a file.
    pub(super) fn log(&self, name: &Path) -> Vec<u8> {
        self.logs.get(name).map(|entries| bstr::concat(entries.values())).unwrap_or_default()
    }

    /// The reflogs of the refs whose names start with `prefix`.
    pub(super) fn logs_below(&self, prefix: &str) -> Logs {
        self.logs.keys().filter(|name| name.starts_with(prefix)).map(|name| (name.clone(), self.log(name))).collect()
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
