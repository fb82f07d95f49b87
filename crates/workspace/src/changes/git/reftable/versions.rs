//! Reads the refs that a reftable held before and after the recorded changes.

use std::path::{Path, PathBuf};

use super::super::History;
use super::super::formats::{HEAD, REFTABLE, TABLE_LIST, listed_tables};
use super::state::RefState;
use super::{Error, decode};
use crate::changes::Version;
use crate::changes::draft::UndoDraft;

/// A run of changes to a reftable that nobody else interrupted.
pub(super) struct Step {
    pub(super) before: RefState,
    pub(super) after: RefState,
}

impl Step {
    pub(super) fn changes(&self, name: &Path) -> bool {
        self.before.value(name) != self.after.value(name)
    }

    /// Whether the step changed what is checked out. A linked working tree's reftable has no branches, so a commit that
    /// is made there shows only in the reflog of `HEAD`.
    pub(super) fn moves_head(&self) -> bool {
        let (Self { before, after }, head) = (self, Path::new(HEAD));
        self.changes(head) || before.commit() != after.commit() || before.logs.get(head) != after.logs.get(head)
    }
}

/// The recorded versions of one git folder's reftable.
pub(super) struct Versions<'a> {
    history: &'a History<'a>,
    list: PathBuf,
}

impl<'a> Versions<'a> {
    pub(super) fn new(history: &'a History<'a>, folder: &Path) -> Self {
        Self { history, list: folder.join(REFTABLE).join(TABLE_LIST) }
    }

    /// Oldest first.
    pub(super) fn steps(&self, draft: &UndoDraft<'_>) -> Result<Vec<Step>, Error> {
        let changes = self.history.get(&*self.list).map_or(&[][..], Vec::as_slice);
        let runs = changes.chunk_by(|earlier, later| earlier.after == later.before);
        let ends = runs.filter_map(|run| Some((&run.first()?.before, &run.last()?.after)));
        let step = |(first, last)| Ok(Step { before: self.read(draft, first)?, after: self.read(draft, last)? });
        ends.filter(|(first, _)| first.is_file()).map(step).collect()
    }

    pub(super) fn present(&self, draft: &UndoDraft<'_>) -> Result<RefState, Error> {
        self.read(draft, &draft.present(&self.list)?)
    }

    /// What the reftable will hold once the plan has been applied.
    pub(super) fn eventual(&self, draft: &UndoDraft<'_>) -> Result<RefState, Error> {
        self.read(draft, &draft.eventual(&self.list)?)
    }

    /// Reads the tables that this version of their list names.
    pub(super) fn read(&self, draft: &UndoDraft<'_>, list: &Version) -> Result<RefState, Error> {
        let mut state = RefState::default();
        for table in listed_tables(&self.list, &draft.content(&self.list, list)?) {
            // A table is never changed once it is listed, so any stored version of it will do.
            let mut recorded = self.history.get(&*table).into_iter().flatten().flat_map(|it| [&it.before, &it.after]);
            let version = recorded.find(|it| it.is_file()).cloned();
            let version = version.map_or_else(|| draft.eventual(&table), Ok)?;
            decode::apply(&draft.content(&table, &version)?, &mut state).ok_or(Error::Unreadable(table))?;
        }
        Ok(state)
    }
}
