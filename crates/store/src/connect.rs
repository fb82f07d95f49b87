//! Opens one connection to the database.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::StoreError;
use crate::error::DbResult;
use crate::folder_lock::FolderLock;

/// How long a write waits for another one.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(30);
pub(crate) const RETRY_AFTER: Duration = Duration::from_millis(1);

/// Commits are not synced to disk; `flush` does that, and on macOS a WAL checkpoint must sync as fully as `flush` does.
/// The operating system caches the file, so SQLite's own cache is kept small.
const PRAGMAS: &str = "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON; PRAGMA cache_size = -256;
    PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = FAST;";

/// The connection is closed before the lock is released, since fields are dropped in order.
#[derive(Debug)]
pub(crate) struct Connected {
    pub db: Connection,
    _lock: FolderLock,
}

pub(crate) fn read_write(path: &Path) -> DbResult<Connected> {
    let lock = lock(path)?;
    let mut db =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_handler(Some(wait_for_lock))?;
    db.set_prepared_statement_cache_capacity(48);
    // By default, SQLite compiles some statements again each time that they get new parameters.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.execute_batch(PRAGMAS)?;
    Ok(Connected { db, _lock: lock })
}

/// For a full or read-only disk, on which SQLite cannot create the files of its WAL. This connection takes none of
/// SQLite's locks. No other process can be writing, or those files would exist.
pub(crate) fn read_only(path: &Path, wal: &Path) -> DbResult<Connected> {
    let lock = lock(path)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
    let escaped =
        percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
    let has_wal = wal.metadata().is_ok_and(|wal| wal.len() > 0);
    let db = Connection::open_with_flags(
        format!("file:{escaped}?{}", if has_wal { "vfs=unix-none" } else { "immutable=1" }),
        flags,
    )?;
    // In this mode, the index of the WAL is kept in memory.
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; SELECT 1 FROM sqlite_schema LIMIT 0")?;
    Ok(Connected { db, _lock: lock })
}

fn lock(path: &Path) -> Result<FolderLock, StoreError> {
    FolderLock::shared(path.parent().unwrap_or(path)).ok_or_else(|| StoreError::Busy { path: path.to_owned() })
}

/// SQLite's own handler backs off to 100 ms, and so misses the gaps between a busy process's short writes.
pub(crate) fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(RETRY_AFTER);
    RETRY_AFTER * attempts.unsigned_abs() < LONGEST_WAIT
}
