//! What a session's log says about files.
//!
//! An undo is one more change. So reversing all that was logged since a point leads back to that point, whatever was
//! undone, redone or dropped in between.

use std::collections::HashSet;
use std::ops::RangeBounds;

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Fact, Seq, State};
use cairn_protocol::Millis;
use cairn_store::{Result, Store};
use cairn_workspace::snapshot::Change;

use super::stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Call(Certainty),
    /// An undo or a redo.
    Restore,
}

pub(super) struct Record {
    seq: Seq,
    pub(super) time: Millis,
    pub(super) source: Source,
    pub(super) changes: Vec<Change>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) records: Vec<Record>,
    /// Why some calls have no record, each reason once.
    pub(super) gaps: Vec<String>,
}

impl Source {
    pub(super) fn is_the_agents(self) -> bool {
        matches!(self, Self::Call(Certainty::Certain | Certainty::Inferred))
    }

    pub(super) fn is_attributed(self) -> bool {
        self != Self::Call(Certainty::Unattributed)
    }
}

impl Ledger {
    pub(super) fn read(store: &Store, state: &State, range: impl RangeBounds<Seq>) -> Result<Self> {
        let mut ledger = Self::default();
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
                        for plan in ledger.records.iter_mut().filter(|record| Some(record.seq) == event.parent) {
                            plan.changes.retain(|change| !failed.contains(&change.path));
                        }
                        continue;
                    }
                    _ => Source::Restore,
                };
                let changes = stored::read(event.fact.file_changes());
                ledger.records.push(Record { seq, time: event.time, source, changes });
            }
        }
        Ok(ledger)
    }

    /// In the order in which they happened.
    pub(super) fn changes(&self, wanted: impl Fn(Source) -> bool) -> Vec<Change> {
        self.records.iter().filter(|record| wanted(record.source)).flat_map(|record| record.changes.clone()).collect()
    }
}
