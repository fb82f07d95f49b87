//! Stores the small records that are not part of any log, such as projects and settings.

use cairn_protocol::Project;
use rusqlite::{Connection, OptionalExtension};

use crate::codec::{from_json, to_json};
use crate::error::DbResult;
use crate::{Result, Store};

pub(crate) const PROJECT: &str = "project";
pub(crate) const FOLDER: &str = "folder";
const SETTING: &str = "setting";

impl Store {
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.read(|db| all(db, PROJECT)?.iter().map(|(_, json)| from_json(json.as_bytes())).collect())
    }

    pub fn project(&self, id: &str) -> Result<Option<Project>> {
        self.read(|db| get(db, PROJECT, id)?.map(|json| from_json(json.as_bytes())).transpose())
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

pub(crate) fn all(db: &Connection, kind: &str) -> DbResult<Vec<(String, String)>> {
    let mut select = db.prepare_cached("SELECT key, value FROM records WHERE kind = ? ORDER BY key")?;
    Ok(select.query_map([kind], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

pub(crate) fn get(db: &Connection, kind: &str, key: &str) -> DbResult<Option<String>> {
    let mut select = db.prepare_cached("SELECT value FROM records WHERE kind = ? AND key = ?")?;
    Ok(select.query_row([kind, key], |row| row.get(0)).optional()?)
}

pub(crate) fn set(db: &Connection, kind: &str, key: &str, value: &str) -> DbResult<()> {
    db.prepare_cached("INSERT OR REPLACE INTO records (kind, key, value) VALUES (?, ?, ?)")?
        .execute([kind, key, value])?;
    Ok(())
}
