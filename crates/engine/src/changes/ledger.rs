//! What a session's log says about files.
//!
//! An undo is one more change. So reversing all that was logged since a point leads back to that point, whatever was
//! undone, redone or dropped in between.

use std::collections::HashSet;
use std::ops::RangeBounds;
use std::path::{Component, Path, PathBuf};

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Fact, Seq, State};
use cairn_protocol::Millis;
use cairn_store::{Result, Store};
use cairn_workspace::path;
use cairn_workspace::snapshot::Change;

use super::stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Call(Certainty),
    /// An undo or a redo.
    Restore,
    /// Someone else put an earlier version back, as an undo found. No undo ever reverses that.
    FoundBack,
}

pub(super) struct Record {
    seq: Seq,
    pub(super) time: Millis,
    pub(super) source: Source,
    pub(super) changes: Vec<Change>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(super) records: Vec<Record>,
    /// Why some calls have no record, each reason once.
    pub(super) gaps: Vec<String>,
}

impl Source {
    pub(super) fn is_the_agents(self) -> bool {
        matches!(self, Self::Call(Certainty::Certain | Certainty::Inferred))
    }

    /// What an undo reverses unless it is forced.
    pub(super) fn is_attributed(self) -> bool {
        self.is_the_agents() || self == Self::Restore
    }

    pub(super) fn is_in_diffs(self) -> bool {
        self.is_attributed() || self == Self::FoundBack
    }
}

impl Record {
    fn is_plan_at(&self, seq: Option<Seq>) -> bool {
        self.source == Source::Restore && Some(self.seq) == seq
    }
}

impl Ledger {
    pub(crate) fn read(store: &Store, state: &State, range: impl RangeBounds<Seq>) -> Result<Self> {
        let (mut ledger, mut has_moved) = (Self::default(), false);
        for &seq in state.file_events.iter().filter(|seq| range.contains(seq)) {
            for event in store.events(&state.info.id, seq..=seq)? {
                let source = match &event.fact {
                    Fact::FilesChanged { certainty, .. } => Source::Call(*certainty),
                    Fact::FilesUntracked { reason } => {
                        if !ledger.gaps.contains(reason) {
                            ledger.gaps.push(reason.clone());
                        }
                        continue;
                    }
                    Fact::FilesRestored { left } => {
                        let failed: HashSet<_> = left.iter().map(|left| stored::path(&left.path)).collect();
                        for plan in ledger.records.iter_mut().filter(|record| record.is_plan_at(event.parent)) {
                            plan.changes.retain(|change| !failed.contains(&change.path));
                        }
                        continue;
                    }
                    Fact::WorktreeChanged { former } => {
                        ledger.rename(|path| Path::new(former).join(path));
                        has_moved = true;
                        continue;
                    }
                    Fact::Reverted(revert) if state.found_back.contains(&seq) => {
                        let changes = stored::read(&revert.found_back);
                        ledger.records.push(Record { seq, time: event.time, source: Source::FoundBack, changes });
                        Source::Restore
                    }
                    _ => Source::Restore,
                };
                let changes = stored::read(event.fact.file_changes());
                ledger.records.push(Record { seq, time: event.time, source, changes });
            }
        }
        if has_moved {
            let root = root(state);
            ledger.rename(|path| tidied(path, &root));
        }
        Ok(ledger)
    }

    fn rename(&mut self, new_path: impl Fn(&Path) -> PathBuf) {
        for change in self.records.iter_mut().flat_map(|record| &mut record.changes) {
            change.path = new_path(&change.path);
        }
    }

    /// What the undo or redo at `seq` is to write.
    pub(super) fn plan_at(&self, seq: Seq) -> &[Change] {
        self.records.iter().find(|record| record.is_plan_at(Some(seq))).map_or(&[], |record| &record.changes)
    }

    /// In the order in which they happened.
    pub(super) fn changes(&self, wanted: impl Fn(Source) -> bool) -> Vec<Change> {
        self.records.iter().filter(|record| wanted(record.source)).flat_map(|record| record.changes.clone()).collect()
    }
}

/// Where relative paths start.
pub(super) fn root(state: &State) -> PathBuf {
    let worktree = Path::new(&state.info.place.worktree);
    path::real(worktree).unwrap_or_else(|_| worktree.to_owned())
}

/// As a change would name the file now: without `..`, and relative only inside `root`.
fn tidied(path: &Path, root: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for component in root.join(path).components() {
        match component {
            Component::ParentDir => _ = whole.pop(),
            name => whole.push(name),
        }
    }
    whole.strip_prefix(root).ok().filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(&whole).to_owned()
}
