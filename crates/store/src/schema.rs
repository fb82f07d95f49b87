//! Checks that a database is Cairn's, and migrates its schema to the current version.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::StoreError;
use crate::error::DbResult;

/// "Crn1".
const APPLICATION_ID: i64 = 0x4372_6e31;

/// The schema's version is the number of migrations that have run. Never change one that has been released.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("schema-2.sql"),
    include_str!("schema-3.sql"),
    include_str!("schema-4.sql"),
    include_str!("schema-5.sql"),
];

/// Can be called again after it failed because the database was busy.
pub(crate) fn prepare(db: &mut Connection, path: &Path, journal: &str) -> DbResult<()> {
    // If the database is refused below, closing it must not checkpoint its WAL and so modify it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let found = version(db, path)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    if found == 0 {
        // This lets the file shrink while others use it. It can only be set before the first write.
        db.pragma_update(None, "auto_vacuum", "incremental")?;
    }
    if !db.is_readonly(rusqlite::MAIN_DB)? {
        db.pragma_update(None, "journal_mode", journal)?;
    }
    if found < MIGRATIONS.len() {
        migrate(db, path)?;
    }
    Ok(())
}

pub(crate) fn is_current(db: &Connection, path: &Path) -> bool {
    version(db, path).is_ok_and(|found| found == MIGRATIONS.len())
}

fn migrate(db: &mut Connection, path: &Path) -> DbResult<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read the version again, since another process may have migrated the database meanwhile.
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version(&transaction, path)?) {
        transaction.execute_batch(migration)?;
        write_application_id(&transaction)?;
        transaction.pragma_update(None, "user_version", done + 1)?;
    }
    Ok(transaction.commit()?)
}

pub(crate) fn write_application_id(db: &Connection) -> DbResult<()> {
    Ok(db.pragma_update(None, "application_id", APPLICATION_ID)?)
}

fn version(db: &Connection, path: &Path) -> DbResult<usize> {
    let (application, found, is_empty): (i64, i64, bool) = db.query_row(
        "SELECT application_id, user_version, NOT EXISTS (SELECT 1 FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    let (path, known) = (path.to_owned(), MIGRATIONS.len());
    match (application, usize::try_from(found)) {
        (0, Ok(0)) if is_empty => Ok(0),
        (APPLICATION_ID, Ok(found)) if found <= known => Ok(found),
        (APPLICATION_ID, Ok(found)) => Err(StoreError::Newer { path, found, known }.into()),
        _ => Err(StoreError::Foreign { path }.into()),
    }
}
