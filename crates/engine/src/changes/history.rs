//! Reads the history of file changes from a session's log.
//!
//! An undo is logged as one more change. So reversing everything since a point restores that point, whatever was
//! undone, redone or dropped in between. A job's changes count from where its call began, whenever they were logged.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};

use cairn_kernel::fact::{Certainty, FileChange};
use cairn_kernel::{Event, Fact, Seq, State};
use cairn_protocol::Millis;
use cairn_store::{Result, Store};
use cairn_workspace::changes::Change;
use cairn_workspace::path;

use super::stored;

const LOST: &str =
    "Part of the session's log was lost to damage. If it recorded changes to files, those are not reversed.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChangeSource {
    Call(Certainty),
    /// An undo or a redo.
    Restore,
    /// An undo found that someone else had restored an earlier version. No undo ever reverses that.
    FoundBack,
}

pub(super) struct ChangeRecord {
    pub(super) seq: Seq,
    /// The event at which the record's call began, or else `seq`.
    pub(super) position: Seq,
    pub(super) time: Millis,
    pub(super) source: ChangeSource,
    pub(super) changes: Vec<Change>,
    /// The paths that diffs leave out.
    ignored: HashSet<PathBuf>,
    /// It came with an imported log.
    pub(super) is_imported: bool,
}

#[derive(Default)]
pub(crate) struct FileHistory {
    pub(super) records: Vec<ChangeRecord>,
    /// Why some calls have no record, each reason once.
    pub(super) gaps: Vec<String>,
    /// The folders that were changed and are not recorded.
    pub(super) rebuildable: BTreeSet<PathBuf>,
}

impl ChangeSource {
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

impl ChangeRecord {
    fn new(event: &Event, source: ChangeSource, changes: &[FileChange]) -> Self {
        Self {
            seq: event.seq,
            position: event.fact.began().unwrap_or(event.seq),
            time: event.time,
            source,
            changes: stored::read(changes),
            ignored: changes.iter().filter(|change| change.ignored).map(|change| stored::path(&change.path)).collect(),
            is_imported: changes.iter().any(|change| change.imported),
        }
    }

    fn is_plan_at(&self, seq: Option<Seq>) -> bool {
        self.source == ChangeSource::Restore && Some(self.seq) == seq
    }
}

impl FileHistory {
    pub(crate) fn read(store: &Store, state: &State, range: impl RangeBounds<Seq>) -> Result<Self> {
        Ok(Self::read_events(store, state, range, 0)?.0)
    }

    /// The records that the events after `seq` add to the whole history. `None` if one of those events alters what
    /// earlier ones mean, as a merge or a moved folder does.
    pub(super) fn after(store: &Store, state: &State, seq: Seq) -> Result<Option<Self>> {
        if state.merged.iter().any(|span| span.end > seq) {
            return Ok(None);
        }
        let (history, alters_earlier) = Self::read_events(store, state, .., seq)?;
        Ok((!alters_earlier).then_some(history))
    }

    /// Reads the part of `range` that follows the event `after`. Also returns whether it alters the records before it.
    fn read_events(store: &Store, state: &State, range: impl RangeBounds<Seq>, after: Seq) -> Result<(Self, bool)> {
        use ChangeSource::{Call, FoundBack, Restore};
        let (mut history, mut has_moved, mut alters_plan) = (Self::default(), false, false);
        // A range that includes a merge has that merge's changes, in place of those that were made in its worktree.
        let is_merged = |seq: &Seq| state.merged.iter().any(|span| span.contains(seq) && range.contains(&span.end));
        for &seq in state.file_events.iter().filter(|seq| **seq > after && range.contains(seq) && !is_merged(seq)) {
            for event in store.events(&state.info.id, seq..=seq)? {
                if event.fact.began().is_some_and(|began| !range.contains(&began)) {
                    continue;
                }
                let record = |source| ChangeRecord::new(&event, source, event.fact.file_changes());
                match &event.fact {
                    Fact::FilesChanged { certainty, .. } => history.records.push(record(Call(*certainty))),
                    Fact::RebuildableChanged { folders, .. } => {
                        history.rebuildable.extend(folders.iter().map(stored::path));
                    }
                    Fact::FilesUntracked { reason, .. } if history.gaps.contains(reason) => {}
                    Fact::FilesUntracked { reason, .. } => history.gaps.push(reason.clone()),
                    Fact::Lost {} if history.gaps.iter().any(|gap| gap == LOST) => {}
                    Fact::Lost {} => history.gaps.push(LOST.to_owned()),
                    Fact::FilesRestored { left, .. } => {
                        alters_plan |= event.parent.is_some_and(|plan| plan <= after);
                        let failed: HashSet<_> = left.iter().map(|left| stored::path(&left.path)).collect();
                        for plan in history.records.iter_mut().filter(|record| record.is_plan_at(event.parent)) {
                            plan.changes.retain(|change| !failed.contains(&change.path));
                        }
                    }
                    Fact::WorktreeChanged { former } => {
                        history.rename(|path| Path::new(former).join(path));
                        has_moved = true;
                    }
                    Fact::Reverted(revert) if state.found_back.contains(&seq) => {
                        history.records.push(ChangeRecord::new(&event, FoundBack, &revert.found_back));
                        history.records.push(record(Restore));
                    }
                    _ => history.records.push(record(Restore)),
                }
            }
        }
        if has_moved {
            let root = root(state);
            history.rename(|path| tidied(path, &root));
        }
        Ok((history, has_moved || alters_plan))
    }

    fn rename(&mut self, new_path: impl Fn(&Path) -> PathBuf) {
        for record in &mut self.records {
            record.changes.iter_mut().for_each(|change| change.path = new_path(&change.path));
            record.ignored = record.ignored.iter().map(|path| new_path(path)).collect();
        }
    }

    /// Drops the records of the calls that began after `seq`.
    pub(super) fn begun_by(mut self, seq: Seq) -> Self {
        self.records.retain(|record| record.position <= seq);
        self
    }

    /// Drops the records that came with an imported log, and returns whether there were any.
    pub(super) fn drop_imported(&mut self) -> bool {
        self.records.extract_if(.., |record| record.is_imported).count() > 0
    }

    /// [`changes`](Self::changes) without those that diffs leave out.
    pub(super) fn shown(&self, wanted: impl Fn(ChangeSource) -> bool) -> Vec<Change> {
        self.shown_by_record(wanted).into_iter().flatten().collect()
    }

    pub(super) fn shown_by_record(&self, wanted: impl Fn(ChangeSource) -> bool) -> Vec<Vec<Change>> {
        let shown =
            |it: &ChangeRecord| it.changes.iter().filter(|one| !it.ignored.contains(&one.path)).cloned().collect();
        self.records.iter().filter(|record| wanted(record.source)).map(shown).collect()
    }

    /// The changes of each record, oldest first.
    pub(super) fn by_record(&self, wanted: impl Fn(ChangeSource) -> bool) -> Vec<Vec<Change>> {
        self.records.iter().filter(|record| wanted(record.source)).map(|record| record.changes.clone()).collect()
    }

    /// What the undo or redo at `seq` is to write.
    pub(super) fn plan_at(&self, seq: Seq) -> &[Change] {
        self.records.iter().find(|record| record.is_plan_at(Some(seq))).map_or(&[], |record| &record.changes)
    }

    /// In the order in which they happened.
    pub(super) fn changes(&self, wanted: impl Fn(ChangeSource) -> bool) -> Vec<Change> {
        self.records.iter().filter(|record| wanted(record.source)).flat_map(|record| record.changes.clone()).collect()
    }
}

/// The real path of the worktree, which is the base of relative paths.
pub(crate) fn root(state: &State) -> PathBuf {
    let worktree = Path::new(&state.info.place.worktree);
    path::real(worktree).unwrap_or_else(|_| worktree.to_owned())
}

/// Normalises a path to the form that a new change would have: without `..`, and relative only inside `root`.
fn tidied(path: &Path, root: &Path) -> PathBuf {
    let whole = path::without_dots(&root.join(path));
    whole.strip_prefix(root).ok().filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(&whole).to_owned()
}
