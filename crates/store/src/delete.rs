//! Takes a session out of every table.

use cairn_protocol::SessionId;

use crate::error::Outcome;
use crate::log::Log;
use crate::session::family;
use crate::{Result, Store, activity, search};

impl Store {
    /// Deletes a session with those of its subagents, and returns their ids, children first. Forks stay.
    /// The caller holds the session's lock. Blobs are left for a collection, since others may share them.
    pub fn delete(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        self.write(|db| {
            let mut family = family(db, id)?;
            family.reverse();
            family.iter().try_for_each(|member| remove(Log::of(db, member)?))?;
            Ok(family)
        })
    }
}

pub(crate) fn remove(Log { db, key, .. }: Log<'_>) -> Outcome<()> {
    activity::remember_highest(db)?;
    search::forget(db, key)?;
    for table in ["events", "messages", "checkpoints", "scratch", "holds"] {
        db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [key])?;
    }
    db.execute("DELETE FROM sessions WHERE key = ?", [key])?;
    Ok(())
}
