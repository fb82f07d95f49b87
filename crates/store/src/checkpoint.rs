//! Saves a session's state now and then, so that a replay need not start at the first event.

use cairn_kernel::State;
use rusqlite::{Connection, OptionalExtension, params};

use crate::codec::{compress, decompress, from_json, to_json};
use crate::error::DbResult;
use crate::session::Key;

/// The shape of `State` is not a stable format, so a checkpoint is used only by the version that wrote it. The suffix
/// tells apart the shapes that one version has had.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+2");

pub(crate) fn save(db: &Connection, key: Key, state: &State) -> DbResult<()> {
    let frame = compress(to_json(state)?.as_bytes())?;
    db.prepare_cached("INSERT OR REPLACE INTO checkpoints (session, version, state) VALUES (?, ?, ?)")?
        .execute(params![key, VERSION, frame])?;
    Ok(())
}

pub(crate) fn load(db: &Connection, key: Key) -> DbResult<Option<State>> {
    let mut select = db.prepare_cached("SELECT state FROM checkpoints WHERE session = ? AND version = ?")?;
    let frame: Option<Vec<u8>> = select.query_row(params![key, VERSION], |row| row.get(0)).optional()?;
    frame.map(|frame| from_json(&decompress(&frame)?)).transpose()
}
