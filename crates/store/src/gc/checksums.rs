//! Adds checksums to the events and records that were stored before there were any.

use rusqlite::params;

use crate::{Result, Store, log, records, session};

/// The kind of record that names a session with such events.
const UNCHECKED: &str = "unchecked";

impl Store {
    /// Gives a checksum to each readable event that has none, one session at a time, and then to the records.
    pub(super) fn add_missing_checksums(&self) -> Result<()> {
        self.write_in_steps(|db| {
            let next = "SELECT key FROM records WHERE kind = ? LIMIT 1";
            let Some(id) = session::ids(db, next, [UNCHECKED])?.pop() else { return Ok(false) };
            records::remove(db, UNCHECKED, id.as_str())?;
            let Some((key, _)) = session::find(db, &id)? else { return Ok(true) };

            let mut select = db.prepare_cached(&format!("{} AND checksum IS NULL", log::SELECT_EVENTS))?;
            let checksums = select.query_map([key], |row| Ok(log::decode(db, key, row).ok()))?;
            let checksums = checksums.map(|row| row.map(|it| it.map(|it| (it.header.seq, it.checksum))));
            for (seq, checksum) in checksums.collect::<Result<Vec<_>, _>>()?.into_iter().flatten() {
                db.prepare_cached("UPDATE events SET checksum = ? WHERE session = ? AND seq = ?")?
                    .execute(params![checksum, key, seq])?;
            }
            Ok(true)
        })?;
        self.write(records::add_missing_checksums)
    }
}
