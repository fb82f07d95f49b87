//! Reads and writes the `sessions` table, which has one row of summary for each session.

use cairn_kernel::{Seq, State};
use cairn_protocol::SessionId;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use crate::StoreError;
use crate::codec::to_json;
use crate::error::{DbError, DbResult};

/// The number by which other tables refer to a session.
pub(crate) type Key = i64;

/// The session's key and last sequence number.
pub(crate) fn find(db: &Connection, id: &SessionId) -> DbResult<Option<(Key, Seq)>> {
    let mut select = db.prepare_cached("SELECT key, seq FROM sessions WHERE id = ?")?;
    Ok(select.query_row([id.as_str()], |row| row.try_into()).optional()?)
}

/// The kind of record that names the key of a deleted session, if damage has kept its rows from being deleted.
pub(crate) const DELETED: &str = "deleted";

/// The new key is above those that such rows may still have.
pub(crate) fn create(db: &Connection, id: &SessionId) -> DbResult<Key> {
    let mut insert = db.prepare_cached(
        "INSERT INTO sessions (key, id) VALUES (1 + max(
             coalesce((SELECT max(key) FROM sessions), 0),
             coalesce((SELECT max(CAST(key AS INTEGER)) FROM records WHERE kind = ?), 0)
         ), ?)",
    )?;
    Ok(insert.insert([DELETED, id.as_str()])?)
}

pub(crate) fn update(db: &Connection, key: Key, state: &State) -> DbResult<()> {
    db.prepare_cached(&format!("UPDATE sessions SET {PLAIN} = (?, ?, ?) WHERE key = ?"))?
        .execute(plain_values(key, state)?)?;
    // Setting a column rewrites its indexes even if the value stays the same.
    let values = INDEXED_VALUES;
    db.prepare_cached(&format!(
        "UPDATE sessions SET {INDEXED} = {values} WHERE key = ?7 AND {INDEXED} IS NOT {values}"
    ))?
    .execute(indexed_values(key, state))?;
    Ok(())
}

/// Whether the session's row is as `update` would write it.
pub(crate) fn agrees(db: &Connection, key: Key, state: &State) -> DbResult<bool> {
    let select = |condition| db.prepare_cached(&format!("SELECT 1 FROM sessions WHERE {condition} AND key = ?"));
    Ok(select(format!("{PLAIN} IS (?, ?, ?)"))?.exists(plain_values(key, state)?)?
        && select(format!("{INDEXED} IS {INDEXED_VALUES}"))?.exists(indexed_values(key, state))?)
}

/// The columns that change with most events.
const PLAIN: &str = "(seq, updated, info)";
/// The columns by which sessions are looked up, which seldom change.
const INDEXED: &str = "(open, project, directory, parent, forked_from, title)";
const INDEXED_VALUES: &str = "(?1, ?2, ?3, ?4, ?5, ?6)";

fn plain_values(key: Key, state: &State) -> DbResult<impl Params> {
    Ok((state.seq, state.info.updated, to_json(&state.info)?, key))
}

fn indexed_values(key: Key, state: &State) -> impl Params {
    let info = &state.info;
    (
        state.is_open(),
        &info.place.project,
        &info.place.directory,
        info.parent.as_ref().map(SessionId::as_str),
        info.forked_from.as_ref().map(|origin| origin.session.as_str()),
        info.title.to_lowercase(),
        key,
    )
}

/// A session and its subagents' sessions at any depth, parents first.
pub(crate) fn family(db: &Connection, id: &SessionId) -> DbResult<Vec<SessionId>> {
    let query = "WITH RECURSIVE family (id) AS (
                     SELECT id FROM sessions WHERE id = ?
                     UNION SELECT sessions.id FROM sessions JOIN family ON parent = family.id
                 ) SELECT id FROM family";
    let family = ids(db, query, [id.as_str()])?;
    if family.is_empty() { Err(StoreError::NoSession(id.clone()).into()) } else { Ok(family) }
}

/// Runs `query`, and returns the session ids in its first column.
pub(crate) fn ids(db: &Connection, query: &str, values: impl Params) -> DbResult<Vec<SessionId>> {
    db.prepare_cached(query)?.query_and_then(values, id_in)?.collect()
}

pub(crate) fn id_in(row: &Row<'_>) -> DbResult<SessionId> {
    let id: String = row.get(0)?;
    id.parse().map_err(|_| DbError::Damaged(format!("{id:?} is not a session's id")))
}
