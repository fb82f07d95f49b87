//! Deletes sessions from every table.

use cairn_protocol::SessionId;

use crate::error::DbResult;
use crate::log::StoredLog;
use crate::session::family;
use crate::{Result, Store, activity, inherited, race, search, writes};

impl Store {
    /// Deletes a session and its subagents' sessions, and returns their ids, children first. Forks are kept. The caller
    /// must hold the session's lock. Blobs are left to garbage collection, since other sessions may share them.
    pub fn delete(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        let delete = |db: &rusqlite::Connection| {
            let mut family = family(db, id)?;
            family.reverse();
            family.iter().try_for_each(|member| remove(StoredLog::of(db, member)?))?;
            Ok(family)
        };
        self.with_reserve(|_| self.write(delete))
    }
}

pub(crate) fn remove(StoredLog { db, key, id }: StoredLog<'_>) -> DbResult<()> {
    activity::remember_highest(db, key)?;
    search::forget(db, key)?;
    for table in ["events", "messages", "checkpoints", "scratch", "holds", "writes"] {
        db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [key])?;
    }
    db.execute("DELETE FROM sessions WHERE key = ?", [key])?;
    writes::mark_indexed(db, id)?;
    inherited::remove(db, id)?;
    race::forget_if_empty(db, id)
}
