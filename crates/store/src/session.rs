//! The index of sessions.

use cairn_kernel::{Info, Seq, State};
use cairn_protocol::{Millis, SessionId};
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, Row, params_from_iter};

use crate::codec::{from_json, to_json};
use crate::error::{Fault, Outcome};
use crate::log::Log;
use crate::{Result, Store, StoreError, clamp, search};

/// Stands for a session's id in the other tables.
pub(crate) type Key = i64;

/// A session must meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub project: Option<String>,
    pub directory: Option<String>,
    pub parent: Option<SessionId>,
    pub forked_from: Option<SessionId>,
    /// Leave out the sessions of subagents.
    pub roots: bool,
    /// Updated at this time or later.
    pub since: Option<Millis>,
    /// Updated before this time.
    pub before: Option<Millis>,
    /// Text in the title, in any letter case.
    pub search: Option<String>,
    pub limit: Option<usize>,
}

impl Store {
    pub fn info(&self, id: &SessionId) -> Result<Option<Info>> {
        self.read(|db| Ok(infos(db, "id = ?", [id.as_str()])?.pop()))
    }

    /// The most recently updated first.
    pub fn sessions(&self, filter: &Filter) -> Result<Vec<Info>> {
        let (condition, mut values) = filter.to_sql();
        values.push(filter.limit.map_or(-1, |limit| clamp(limit as u64)).into());
        let query = format!("{condition} ORDER BY updated DESC, key DESC LIMIT ?");
        self.read(|db| infos(db, &query, params_from_iter(values)))
    }

    /// Those with work that is neither finished nor marked as interrupted.
    pub fn open_sessions(&self) -> Result<Vec<SessionId>> {
        self.read(|db| ids(db, "SELECT id FROM sessions WHERE open ORDER BY key", []))
    }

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

impl Filter {
    pub(crate) fn to_sql(&self) -> (String, Vec<Value>) {
        let text = |text: &str| Value::Text(text.to_owned());
        let conditions = [
            ("project = ?", self.project.as_deref().map(text)),
            ("directory = ?", self.directory.as_deref().map(text)),
            ("parent = ?", self.parent.as_ref().map(|id| text(id.as_str()))),
            ("forked_from = ?", self.forked_from.as_ref().map(|id| text(id.as_str()))),
            ("updated >= ?", self.since.map(|time| clamp(time).into())),
            ("updated < ?", self.before.map(|time| clamp(time).into())),
            ("instr(title, ?) > 0", self.search.as_ref().map(|search| search.to_lowercase().into())),
        ];
        let (mut sql, values): (Vec<_>, Vec<_>) =
            conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?))).unzip();
        sql.push(if self.roots { "parent IS NULL" } else { "TRUE" });
        (sql.join(" AND "), values)
    }
}

/// The session's key, and its last event.
pub(crate) fn find(db: &Connection, id: &SessionId) -> Outcome<Option<(Key, Seq)>> {
    let mut select = db.prepare_cached("SELECT key, seq FROM sessions WHERE id = ?")?;
    Ok(select.query_row([id.as_str()], |row| row.try_into()).optional()?)
}

pub(crate) fn create(db: &Connection, id: &SessionId) -> Outcome<Key> {
    Ok(db.prepare_cached("INSERT INTO sessions (id) VALUES (?)")?.insert([id.as_str()])?)
}

pub(crate) fn update(db: &Connection, key: Key, state: &State) -> Outcome<()> {
    let mut update = db.prepare_cached(&format!("UPDATE sessions SET {ROW} WHERE key = ?"))?;
    update.execute(row_values(key, state)?)?;
    Ok(())
}

/// Whether the session's row is as `update` would write it.
pub(crate) fn agrees(db: &Connection, key: Key, state: &State) -> Outcome<bool> {
    let mut select =
        db.prepare_cached(&format!("SELECT 1 FROM sessions WHERE {} AND key = ?", ROW.replace('=', "IS")))?;
    Ok(select.exists(row_values(key, state)?)?)
}

const ROW: &str =
    "(seq, open, updated, project, directory, parent, forked_from, title, info) = (?, ?, ?, ?, ?, ?, ?, ?, ?)";

fn row_values(key: Key, state: &State) -> Outcome<impl Params> {
    let info = &state.info;
    Ok((
        state.seq,
        state.is_open(),
        info.updated,
        &info.place.project,
        &info.place.directory,
        info.parent.as_ref().map(SessionId::as_str),
        info.forked_from.as_ref().map(|origin| origin.session.as_str()),
        info.title.to_lowercase(),
        to_json(info)?,
        key,
    ))
}

/// A session and its subagents' sessions at any depth, parents first.
pub(crate) fn family(db: &Connection, id: &SessionId) -> Outcome<Vec<SessionId>> {
    let query = "WITH RECURSIVE family (id) AS (
                     SELECT id FROM sessions WHERE id = ?
                     UNION SELECT sessions.id FROM sessions JOIN family ON parent = family.id
                 ) SELECT id FROM family";
    let family = ids(db, query, [id.as_str()])?;
    if family.is_empty() { Err(StoreError::NoSession(id.clone()).into()) } else { Ok(family) }
}

pub(crate) fn remove(Log { db, key, .. }: Log<'_>) -> Outcome<()> {
    search::forget(db, key)?;
    for table in ["events", "messages", "checkpoints", "scratch", "holds"] {
        db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [key])?;
    }
    db.execute("DELETE FROM sessions WHERE key = ?", [key])?;
    Ok(())
}

/// The first column of `query`.
pub(crate) fn ids(db: &Connection, query: &str, values: impl Params) -> Outcome<Vec<SessionId>> {
    db.prepare_cached(query)?.query_and_then(values, id_in)?.collect()
}

pub(crate) fn id_in(row: &Row<'_>) -> Outcome<SessionId> {
    let id: String = row.get(0)?;
    id.parse().map_err(|_| Fault::Damaged(format!("{id:?} is not a session's id")))
}

pub(crate) fn infos(db: &Connection, condition: &str, values: impl Params) -> Outcome<Vec<Info>> {
    let mut select = db.prepare_cached(&format!("SELECT id, key, info FROM sessions WHERE {condition}"))?;
    let info = |row: &Row<'_>| {
        // The row is only a copy. When another version wrote it in another shape, the log still tells.
        from_json(row.get::<_, String>(2)?.as_bytes())
            .or_else(|_| Ok(Log { db, key: row.get(1)?, id: &id_in(row)? }.state()?.info))
    };
    select.query_and_then(values, info)?.collect()
}
