//! A session's newest saved state, from which a replay starts.

use cairn_kernel::State;
use rusqlite::{Connection, OptionalExtension, params};

use crate::codec::{compress, decompress, from_json, to_json};
use crate::error::Outcome;
use crate::session::Key;

/// A state's shape is not a stored format, so a checkpoint serves only the version that wrote it.
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn save(db: &Connection, key: Key, state: &State) -> Outcome<()> {
    let frame = compress(to_json(state)?.as_bytes())?;
    db.prepare_cached("INSERT OR REPLACE INTO checkpoints (session, version, state) VALUES (?, ?, ?)")?
        .execute(params![key, VERSION, frame])?;
    Ok(())
}

pub(crate) fn load(db: &Connection, key: Key) -> Outcome<Option<State>> {
    let mut select = db.prepare_cached("SELECT state FROM checkpoints WHERE session = ? AND version = ?")?;
    let frame: Option<Vec<u8>> = select.query_row(params![key, VERSION], |row| row.get(0)).optional()?;
    frame.map(|frame| from_json(&decompress(&frame)?)).transpose()
}
