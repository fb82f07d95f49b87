//! Works out the wanted reflogs of a reftable, by the rules in [`reflogs`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::super::formats::{HEAD, branch_named};
use super::super::reflogs::{self, DroppedCommit, Logs};
use super::super::refs::{Refs, object_id};
use super::super::stash;
use super::state::RefState;
use super::versions::Step;
use crate::changes::draft::UndoDraft;

pub(super) struct LogReversal<'a> {
    pub(super) folder: &'a Path,
    pub(super) steps: &'a [Step],
    pub(super) present: &'a RefState,
    pub(super) refs: &'a Refs<'a>,
    /// For a linked working tree, the reftable that has its branches: as it is now, and after the plan.
    pub(super) common: Option<(RefState, RefState)>,
    /// Whether the commit that is checked out is not restored. No entry of `HEAD`'s reflog is then reversed.
    pub(super) head_stays: bool,
    pub(super) dropped: Vec<DroppedCommit>,
}

impl LogReversal<'_> {
    /// The reflogs that change, other than the stash.
    pub(super) fn wanted(&self, draft: &UndoDraft<'_>) -> Logs {
        let changed = self.steps.iter().flat_map(|Step { before, after }| {
            before.logs.keys().chain(after.logs.keys()).filter(|name| before.logs.get(*name) != after.logs.get(*name))
        });
        let names = changed.map(PathBuf::as_path).chain(self.refs.moving().map(|it| it.0)).chain([Path::new(HEAD)]);
        let names: BTreeSet<_> = names.filter(|name| *name != Path::new(stash::REF)).collect();
        let logs = names.into_iter().map(|name| (name.to_owned(), self.reverse(draft, name)));
        logs.filter(|(name, log)| *log != self.present.log(name)).collect()
    }

    fn reverse(&self, draft: &UndoDraft<'_>, name: &Path) -> Vec<u8> {
        let (now, is_head) = (self.present.log(name), name == Path::new(HEAD));
        if self.present.value_after(self.refs, name).is_none() {
            return if self.refs.is_moving(name) { Vec::new() } else { now };
        }
        let is_forced = reflogs::is_forced(draft, self.folder, name);
        let is_kept = self.refs.keeps_reflog(draft, name) || (is_head && self.head_stays);
        let steps = self.steps.iter().rev().filter(|_| !is_kept).map(|it| (it.before.log(name), it.after.log(name)));
        let steps: Vec<_> = steps.filter(|(before, after)| before != after).collect();
        // The reflog as it was before the first step. `None` if someone else has written to it since.
        let original = steps.iter().try_fold(&now, |log, (before, after)| (log == after).then_some(before));
        if let Some(original) = original.filter(|_| !is_forced && !steps.is_empty()) {
            return original.clone();
        }
        let mut log =
            steps.iter().fold(now, |log, (before, after)| reflogs::with_entries_deleted_by(&log, before, after));
        if (is_head || name.starts_with("refs/heads")) && (is_forced || !log.is_empty()) {
            let (old, new) = self.commits(name);
            log.extend(reflogs::move_entries(
                old.as_deref(),
                new.as_deref(),
                if is_head { &self.dropped } else { &[] },
            ));
        }
        log
    }

    /// The commit that a ref leads to now, and the one that it leads to after the plan.
    fn commits(&self, name: &Path) -> (Option<String>, Option<String>) {
        let (old, new) = (self.present.value(name), self.present.value_after(self.refs, name));
        let old = branch_named(&old).map_or(old, |branch| match &self.common {
            Some((present, _)) => present.value(&branch),
            None => self.present.value(&branch),
        });
        let new = branch_named(&new).map_or(new, |branch| match &self.common {
            Some((_, eventual)) => eventual.value(&branch),
            None => self.present.value_after(self.refs, &branch),
        });
        (object_id(&old).map(ToString::to_string), object_id(&new).map(ToString::to_string))
    }
}
