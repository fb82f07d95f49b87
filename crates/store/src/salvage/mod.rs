//! Saves all that can be read from a damaged database into a new one, which takes its place.
//!
//! The damaged file is kept under another name. The new one is put in place with one rename, so after a crash the
//! database is either the damaged one or the complete new one.

mod pages;
mod rebuild;
mod rows;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;

use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_workspace::file::{if_found, private_options};
use rusqlite::Connection;

use self::pages::Pages;
use crate::error::{DbError, DbResult};
use crate::folder_lock::FolderLock;
use crate::{Result, Store, StoreError, files, now, records, schema};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Salvage {
    /// Where the damaged file is now.
    pub kept: PathBuf,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Session(SessionLoss),
    /// The table of settings, saved permissions, races and shares was damaged.
    Records,
    /// The session's inherited values are gone, so its shares can no longer mask them.
    InheritedValues(SessionId),
    /// The record of a session's share is gone, and with it the secret that revokes the share.
    Share {
        session: SessionId,
        url: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionLoss {
    pub session: SessionId,
    pub title: String,
    pub events: Vec<Seq>,
    /// The files of which a saved version was lost.
    pub files: BTreeSet<String>,
}

impl Store {
    /// Fails while any other connection to the database is open.
    pub(crate) fn salvage(&self) -> Result<Salvage> {
        self.close();
        let in_use = || StoreError::OpenElsewhere { path: self.path().to_owned() };
        let _lock = FolderLock::exclusive(self.folder()).ok_or_else(in_use)?;
        let are_records_whole = self.merge_wal().map_err(|error| error.at(self.path()))?;
        if self.beside("-wal").metadata().is_ok_and(|wal| wal.len() > 0) {
            return Err(in_use());
        }
        let new = self.beside("-new");
        let salvaged = self.copy_to(&new).and_then(|mut losses| {
            losses.extend((!are_records_whole && !losses.contains(&Loss::Records)).then_some(Loss::Records));
            // An imported session can have a link and no record of a share.
            if !losses.contains(&Loss::Records) {
                losses.retain(|loss| !matches!(loss, Loss::Share { .. }));
            }
            Ok(Salvage { kept: self.replace_with(&new)?, losses })
        });
        if_found(fs::remove_file(&new)).map_err(|error| StoreError::io(&new, &error))?;
        salvaged.map_err(|error| error.at(self.path()))
    }

    /// SQLite merges the WAL into the file when its last connection closes, even if it can read nothing else. Returns
    /// false if the records are known to be damaged.
    fn merge_wal(&self) -> DbResult<bool> {
        let db = Connection::open(self.path())?;
        let Ok(mut check) = db.prepare("PRAGMA integrity_check(records)") else { return Ok(true) };
        let is_sound = check.query_row([], |row| row.get::<_, String>(0)).is_ok_and(|result| result == "ok");
        // Looking for damaged records fails in a file of an earlier format, which has no checksums. That is not damage.
        Ok(is_sound && !records::damaged(&db).is_ok_and(|damaged| !damaged.is_empty()))
    }

    fn copy_to(&self, new: &std::path::Path) -> DbResult<Vec<Loss>> {
        private_options().create(true).truncate(true).open(new)?;
        let mut db = Connection::open(new)?;
        schema::prepare(&mut db, new, "memory")?;
        let transaction = db.transaction()?;
        let former = rows::copy(&transaction, Pages::open(self.path())?.rows())?;
        let losses = rebuild::rebuild(&transaction, &former, &self.files_folder())?;
        transaction.commit()?;
        db.close().map_err(|(_, error)| DbError::from(error))?;
        File::open(new)?.sync_all()?;
        Ok(losses)
    }

    fn replace_with(&self, new: &std::path::Path) -> DbResult<PathBuf> {
        let kept = self.beside(&format!(".damaged-{}", now()));
        fs::hard_link(self.path(), &kept).or_else(|_| fs::copy(self.path(), &kept).map(drop))?;
        fs::rename(new, self.path())?;
        files::sync_with_parent(self.folder())?;
        Ok(kept)
    }
}
