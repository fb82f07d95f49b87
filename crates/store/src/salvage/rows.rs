//! Copies the rows of a damaged file into a new database.
//!
//! The schema may be lost, so a row's table is recognised by the types of its values. A row has fewer values if it was
//! written before a column was added. Most rows that can be computed from others are not copied.

use std::collections::HashMap;

use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;
use rusqlite::types::Value::{self, Blob, Integer, Null, Text};
use rusqlite::{Connection, params_from_iter};

use super::pages::RawRow;
use crate::codec::ZSTD_MAGIC;
use crate::error::DbResult;
use crate::session::Key;

/// What the damaged file's indexes say.
#[derive(Default)]
pub(super) struct FormerIndexes {
    pub session_ids: HashMap<Key, SessionId>,
    /// Each stored content, with its size if it was kept as a file.
    pub blobs: HashMap<BlobId, Option<u64>>,
}

pub(super) fn copy(db: &Connection, rows: impl Iterator<Item = RawRow>) -> DbResult<FormerIndexes> {
    let mut former = FormerIndexes::default();
    for RawRow { id, mut values } in rows {
        let (table, columns) = match (id, &values[..]) {
            (None, [Integer(_), Integer(_), Integer(_), _, _, _, Text(_) | Blob(_) | Null, ..]) => ("events", 8),
            (None, [Integer(_), Integer(_), Integer(_), Integer(_) | Null, Text(_)]) => ("messages", 5),
            (None, [Text(_), Text(_), Text(_)] | [Text(_), Text(_), Text(_), Integer(_) | Null]) => ("records", 4),
            (None, [Text(id), Integer(key)]) => {
                former.session_ids.extend(id.parse().ok().map(|id| (*key, id)));
                continue;
            }
            (None, [Blob(hash), Integer(_), Integer(_), rest @ ..]) if rest.len() <= 1 => {
                let size = if let [Integer(size)] = rest { Some(size.cast_unsigned()) } else { None };
                former.blobs.extend(hash[..].try_into().ok().map(|hash| (BlobId(hash), size)));
                continue;
            }
            (Some(_), [Null, Text(id), Integer(_), _, Integer(_), Integer(updated), ..]) if is_session(id) => {
                if values.len() == 12 {
                    values.push(Integer(*updated));
                }
                ("sessions", 14)
            }
            (Some(_), [Null, Integer(_) | Null, Blob(data)]) if !data.is_empty() => ("contents", 3),
            (Some(_), [Null, Blob(data)]) if data.starts_with(&ZSTD_MAGIC) => ("spares", 2),
            (Some(_), [Integer(_), Integer(_), Integer(_), Integer(0..=3), Text(_)]) => ("scratch", 5),
            _ => continue,
        };
        insert(db, table, columns, id, values)?;
    }
    Ok(former)
}

fn is_session(id: &str) -> bool {
    id.parse::<SessionId>().is_ok()
}

fn insert(db: &Connection, table: &str, columns: usize, id: Option<i64>, mut values: Vec<Value>) -> DbResult<()> {
    values.resize(columns, Null);
    // A column that holds the row id is stored as NULL.
    if let (Some(id), first @ Null) = (id, &mut values[0]) {
        *first = Integer(id);
    }
    let insert = format!("INSERT OR IGNORE INTO {table} VALUES ({})", vec!["?"; columns].join(", "));
    db.prepare_cached(&insert)?.execute(params_from_iter(values))?;
    Ok(())
}
