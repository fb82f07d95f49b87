//! Stores a session's inherited values: secrets that its log repeats, and that a deleted or archived session read in a
//! credential file. A share must go on masking them, though the log that shows where they came from is gone.

use std::collections::BTreeSet;

use cairn_protocol::SessionId;
use rusqlite::Connection;

use crate::codec::{from_json, to_json};
use crate::error::DbResult;
use crate::{Result, Store, records, session};

const INHERITED: &str = "inherited_values";

impl Store {
    pub fn inherited_values(&self, id: &SessionId) -> Result<BTreeSet<String>> {
        self.read(|db| get(db, id))
    }

    /// This prepares a deletion, so on a full disk it uses the reserve too.
    pub fn add_inherited_values(&self, id: &SessionId, values: &BTreeSet<String>) -> Result<()> {
        self.with_reserve(|_| self.write(|db| add(db, id, values)))
    }
}

pub(crate) fn get(db: &Connection, id: &SessionId) -> DbResult<BTreeSet<String>> {
    records::get(db, INHERITED, id.as_str())?.map_or_else(|| Ok(BTreeSet::new()), |json| from_json(json.as_bytes()))
}

/// Does nothing if the session is not in the database.
pub(crate) fn add(db: &Connection, id: &SessionId, values: &BTreeSet<String>) -> DbResult<()> {
    if values.is_empty() || session::find(db, id)?.is_none() {
        return Ok(());
    }
    records::set(db, INHERITED, id.as_str(), &to_json(&(&get(db, id)? | values))?)
}

pub(crate) fn remove(db: &Connection, id: &SessionId) -> DbResult<()> {
    records::remove(db, INHERITED, id.as_str())
}
