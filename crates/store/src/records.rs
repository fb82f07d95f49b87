//! Stores the small records that are not part of any log, such as projects and settings.

use cairn_protocol::Project;
use rusqlite::{Connection, Row, params};

use crate::codec::{from_json, to_json};
use crate::error::{DbError, DbResult};
use crate::{Result, Store, checksum};

pub(crate) const PROJECT: &str = "project";
pub(crate) const FOLDER: &str = "folder";
const SETTING: &str = "setting";
const SELECT: &str = "SELECT kind, key, value, checksum FROM records";

impl Store {
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.read(|db| all(db, PROJECT)?.iter().map(|(_, json)| from_json(json.as_bytes())).collect())
    }

    pub fn project(&self, id: &str) -> Result<Option<Project>> {
        self.read(|db| get_if_intact(db, PROJECT, id)?.map(|json| from_json(json.as_bytes())).transpose())
    }

    pub fn put_project(&self, project: &Project) -> Result<()> {
        self.write(|db| set(db, PROJECT, &project.id, &to_json(project)?))
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.read(|db| get(db, SETTING, key))
    }

    /// Reads and replaces a setting in one transaction, and returns the new value.
    pub fn update_setting(&self, key: &str, change: impl FnOnce(Option<String>) -> String) -> Result<String> {
        self.write(|db| {
            let value = change(get(db, SETTING, key)?);
            set(db, SETTING, key, &value).map(|()| value)
        })
    }

    pub fn set_setting(&self, key: &str, value: &str) -> Result<()> {
        self.write(|db| set(db, SETTING, key, value))
    }
}

/// The key and the value of each record of this kind. Damaged ones are left out, so that the others stay usable.
pub(crate) fn all(db: &Connection, kind: &str) -> DbResult<Vec<(String, String)>> {
    all_containing(db, kind, "")
}

/// As [`all`], for the records whose value contains `text`.
pub(crate) fn all_containing(db: &Connection, kind: &str, text: &str) -> DbResult<Vec<(String, String)>> {
    let mut select = db.prepare_cached(&format!("{SELECT} WHERE kind = ? AND instr(value, ?) ORDER BY key"))?;
    let rows = select.query_map([kind, text], |row| {
        Ok(decode(row).inspect_err(|error| tracing::warn!(%error, kind, "a record is left out")).ok())
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

pub(crate) fn get(db: &Connection, kind: &str, key: &str) -> DbResult<Option<String>> {
    let mut select = db.prepare_cached(&format!("{SELECT} WHERE kind = ? AND key = ?"))?;
    Ok(select.query([kind, key])?.next()?.map(decode).transpose()?.map(|(_, value)| value))
}

/// As [`get`], for a record that can be made again or done without. A damaged one counts as absent.
pub(crate) fn get_if_intact(db: &Connection, kind: &str, key: &str) -> DbResult<Option<String>> {
    match get(db, kind, key) {
        Err(error) if error.is_damage() => {
            tracing::warn!(%error, kind, "a record is left out");
            Ok(None)
        }
        found => found,
    }
}

pub(crate) fn set(db: &Connection, kind: &str, key: &str, value: &str) -> DbResult<()> {
    db.prepare_cached("INSERT OR REPLACE INTO records (kind, key, value, checksum) VALUES (?, ?, ?, ?)")?
        .execute(params![kind, key, value, checksum::of_record(kind, key, value)])?;
    Ok(())
}

pub(crate) fn remove(db: &Connection, kind: &str, key: &str) -> DbResult<()> {
    db.prepare_cached("DELETE FROM records WHERE kind = ? AND key = ?")?.execute([kind, key])?;
    Ok(())
}

/// The kind and the key of each record that fails its check.
pub(crate) fn damaged(db: &Connection) -> DbResult<Vec<[String; 2]>> {
    let mut select = db.prepare(SELECT)?;
    let (mut rows, mut damaged) = (select.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        let text = |at| String::from_utf8_lossy(row.get_ref_unwrap(at).as_bytes().unwrap_or_default()).into_owned();
        damaged.extend(decode(row).is_err().then(|| [text(0), text(1)]));
    }
    Ok(damaged)
}

/// Returns whether there were any.
pub(crate) fn drop_damaged(db: &Connection) -> DbResult<bool> {
    let damaged = damaged(db)?;
    damaged.iter().try_for_each(|[kind, key]| remove(db, kind, key))?;
    Ok(!damaged.is_empty())
}

/// Gives a checksum to the records that were stored before there were any. SQL changes the counters, so they have none.
pub(crate) fn add_missing_checksums(db: &Connection) -> DbResult<()> {
    let mut select = db.prepare(&format!("{SELECT} WHERE checksum IS NULL AND kind <> 'counter'"))?;
    let rows = select.query_map([], |row| Ok(row.get::<_, String>(0).ok().zip(decode(row).ok())))?;
    let rows: Vec<_> = rows.filter_map(Result::transpose).collect::<Result<_, _>>()?;
    rows.iter().try_for_each(|(kind, (key, value))| set(db, kind, key, value))
}

/// Reads and checks a row that [`SELECT`] has selected, and gives its key and value.
fn decode(row: &Row<'_>) -> DbResult<(String, String)> {
    let (kind, key, value, stored): (String, String, String, Option<i32>) = row.try_into()?;
    if stored.is_some_and(|stored| stored != checksum::of_record(&kind, &key, &value)) {
        return Err(DbError::Damaged(format!("the {kind} record {key} fails its check")));
    }
    Ok((key, value))
}
