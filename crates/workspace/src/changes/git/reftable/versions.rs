//! Reads the refs that a reftable held before and after the recorded changes.

use std::path::{Path, PathBuf};

use super::super::History;
use super::super::formats::{REFTABLE, TABLE_LIST, listed_tables};
use super::Error;
use super::copy::{RefState, TableCopy, Tables};
use crate::changes::Version;
use crate::changes::draft::UndoDraft;

/// A run of changes to a reftable that nobody else interrupted.
pub(super) struct Step {
    pub(super) before: RefState,
    pub(super) after: RefState,
    /// The version of the list of tables before it.
    pub(super) first_list: Version,
}

/// The recorded versions of one git folder's reftable. Each method replaces the tables of `copy`.
pub(super) struct Versions<'a> {
    history: &'a History<'a>,
    copy: &'a TableCopy<'a>,
    list: PathBuf,
}

impl<'a> Versions<'a> {
    pub(super) fn new(history: &'a History<'a>, copy: &'a TableCopy<'a>, folder: &Path) -> Self {
        Self { history, copy, list: folder.join(REFTABLE).join(TABLE_LIST) }
    }

    /// Oldest first.
    pub(super) fn steps(&self, draft: &UndoDraft<'_>) -> Result<Vec<Step>, Error> {
        let changes = self.history.get(&*self.list).map_or(&[][..], Vec::as_slice);
        let runs = changes.chunk_by(|earlier, later| earlier.after == later.before);
        let ends = runs.filter_map(|run| Some((&run.first()?.before, &run.last()?.after)));
        let step = |(first, last): (&Version, &Version)| {
            Ok(Step { before: self.read(draft, first)?, after: self.read(draft, last)?, first_list: first.clone() })
        };
        ends.filter(|(first, _)| first.is_file()).map(step).collect()
    }

    pub(super) fn present(&self, draft: &UndoDraft<'_>) -> Result<RefState, Error> {
        self.read(draft, &draft.present(&self.list)?)
    }

    pub(super) fn load_present(&self, draft: &UndoDraft<'_>) -> Result<(), Error> {
        self.load(draft, &draft.present(&self.list)?)
    }

    fn read(&self, draft: &UndoDraft<'_>, list: &Version) -> Result<RefState, Error> {
        self.load(draft, list)?;
        Ok(self.copy.read()?)
    }

    /// Gives the copy the tables that this version of their list names.
    pub(super) fn load(&self, draft: &UndoDraft<'_>, list: &Version) -> Result<(), Error> {
        let (content, mut tables) = (draft.content(&self.list, list)?, Tables::new());
        for table in listed_tables(&self.list, &content) {
            // A table is never changed once it is listed, so any stored version of it will do.
            let mut recorded = self.history.get(&*table).into_iter().flatten().flat_map(|it| [&it.before, &it.after]);
            let version = recorded.find(|it| it.is_file()).cloned();
            let version = version.map_or_else(|| draft.present(&table), Ok)?;
            tables.extend(table.file_name().map(ToOwned::to_owned).zip(Some(draft.content(&table, &version)?)));
        }
        tables.insert(TABLE_LIST.into(), content);
        Ok(self.copy.replace_tables(&tables)?)
    }
}
