//! Works out the wanted reflogs of a reftable, by the rules in [`reflogs`].

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::super::formats::{HEAD, Value, branch_named};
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
        if self.wanted_value(name).is_none() {
            return if self.refs.is_moving(name) { Vec::new() } else { now };
        }
        let is_forced = reflogs::is_forced(draft, self.folder, name);
        let stays = self.refs.keeps_reflog(draft, name) || (is_head && self.head_stays);
        let steps = self.steps.iter().rev().filter(|_| !stays).map(|it| (it.before.log(name), it.after.log(name)));
        let steps: Vec<_> = steps.filter(|(before, after)| before != after).collect();
        // This is `None` if someone else has written to the reflog too.
        let earlier = steps.iter().try_fold(&now, |log, (before, after)| (log == after).then_some(before));
        if let Some(earlier) = earlier.filter(|_| !is_forced && !steps.is_empty()) {
            return earlier.clone();
        }
        let mut log = steps.iter().fold(now, |log, (before, after)| with_entries_deleted_by(&log, before, after));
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

    fn wanted_value(&self, name: &Path) -> Value {
        self.refs.values.get(name).map_or_else(|| self.present.value(name), |(_, wanted)| wanted.clone())
    }

    /// The commit that a ref leads to now, and the one that it leads to after the plan.
    fn commits(&self, name: &Path) -> (Option<String>, Option<String>) {
        let (old, new) = (self.present.value(name), self.wanted_value(name));
        let old = branch_named(&old).map_or(old, |branch| match &self.common {
            Some((present, _)) => present.value(&branch),
            None => self.present.value(&branch),
        });
        let new = branch_named(&new).map_or(new, |branch| match &self.common {
            Some((_, eventual)) => eventual.value(&branch),
            None => self.wanted_value(&branch),
        });
        (object_id(&old).map(ToString::to_string), object_id(&new).map(ToString::to_string))
    }
}

/// `log` with the entries that one step deleted. Those that someone else has deleted since do not come back.
fn with_entries_deleted_by(log: &[u8], before: &[u8], after: &[u8]) -> Vec<u8> {
    let [in_log, in_after] = [log, after].map(|it| it.lines_with_terminator().collect::<HashSet<_>>());
    let earlier = before.lines_with_terminator().filter(|entry| in_log.contains(entry) || !in_after.contains(entry));
    reflogs::with_deleted_entries(log, &bstr::concat(earlier))
}
