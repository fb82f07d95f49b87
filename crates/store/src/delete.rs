//! Deletes sessions from every table.

use cairn_protocol::SessionId;
use rusqlite::Connection;

use crate::error::DbResult;
use crate::log::StoredLog;
use crate::session::{DELETED, Key, family};
use crate::{Result, Store, StoreError, activity, inherited, race, records, search, writes};

/// The tables that have a session's key in the column `session`.
const TABLES: [&str; 6] = ["events", "messages", "checkpoints", "scratch", "holds", "writes"];

impl Store {
    /// Deletes a session and its subagents' sessions, and returns their ids, children first. Forks are kept. The caller
    /// must hold the session's lock. Blobs are left to garbage collection, since other sessions may share them.
    pub fn delete(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        self.with_reserve(|_| {
            let family = match self.for_family(id, remove) {
                Err(StoreError::Damaged { .. }) => self.delete_despite_damage(id),
                deleted => deleted,
            }?;
            self.delete_caches(&family);
            Ok(family)
        })
    }

    /// A session's caches have keys of the form `NAME:ID`. They must not apply to a later import with the same id. This
    /// has its own transaction, so that a damaged cache does not keep a session from being removed.
    pub(crate) fn delete_caches(&self, removed: &[SessionId]) {
        let delete = |db: &Connection| {
            let mut delete = db.prepare("DELETE FROM caches WHERE substr(key, -length(?1)) = ?1")?;
            removed.iter().try_for_each(|id| Ok(delete.execute([format!(":{id}")]).map(drop)?))
        };
        if let Err(error) = self.write(delete) {
            tracing::warn!(%error, "the caches of a removed session were not deleted");
        }
    }

    /// Runs `work` in one transaction on the session and its subagents' sessions, children first, and returns their ids.
    fn for_family(
        &self,
        id: &SessionId,
        mut work: impl FnMut(StoredLog<'_>) -> DbResult<()>,
    ) -> Result<Vec<SessionId>> {
        self.write(|db| {
            let mut family = family(db, id)?;
            family.reverse();
            family.iter().try_for_each(|member| work(StoredLog::of(db, member)?))?;
            Ok(family)
        })
    }

    /// SQLite cannot delete rows from a damaged page. So the rows of a damaged table stay until [`finish_deletions`].
    fn delete_despite_damage(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        let mut keys = Vec::new();
        let family = self.for_family(id, |log| {
            keys.push(log.key);
            records::set(log.db, DELETED, &log.key.to_string(), "")?;
            unlist(log)
        })?;
        for table in TABLES {
            match self.write(|db| keys.iter().try_for_each(|key| delete_rows(db, table, *key))) {
                Err(StoreError::Damaged { .. }) => self.warn_of_damage(format!(
                    "Session {id} is deleted, but some of its data stays in a damaged part of the database. To remove \
                     that, run `cairn session verify --repair`, and then delete the damaged file that it keeps."
                )),
                deleted => deleted?,
            }
        }
        Ok(family)
    }
}

pub(crate) fn remove(log: StoredLog<'_>) -> DbResult<()> {
    TABLES.iter().try_for_each(|table| delete_rows(log.db, table, log.key))?;
    unlist(log)
}

/// Deletes the rows that damage had kept from being deleted with their sessions.
pub(crate) fn finish_deletions(db: &Connection) -> DbResult<()> {
    for (name, _) in records::all(db, DELETED)? {
        // An earlier release ignores these records, and may have given the key to a new session.
        if let Ok(key) = name.parse()
            && !db.prepare("SELECT 1 FROM sessions WHERE key = ?")?.exists([key])?
        {
            TABLES.iter().try_for_each(|table| delete_rows(db, table, key))?;
        }
        records::remove(db, DELETED, &name)?;
    }
    Ok(())
}

fn delete_rows(db: &Connection, table: &str, key: Key) -> DbResult<()> {
    Ok(db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [key]).map(drop)?)
}

/// Deletes all of a session except its rows in [`TABLES`].
fn unlist(StoredLog { db, key, id }: StoredLog<'_>) -> DbResult<()> {
    activity::remember_highest(db, key)?;
    search::forget(db, key)?;
    db.execute("DELETE FROM sessions WHERE key = ?", [key])?;
    writes::mark_indexed(db, id)?;
    inherited::remove(db, id)?;
    race::forget_if_empty(db, id)
}
