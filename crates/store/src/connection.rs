//! Opens the database, and runs read and write transactions.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cairn_protocol::SessionId;
use cairn_workspace::file::{create_private_folder, private_options};
use cairn_workspace::{locked, mount};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::Connection;

use crate::connect::{self, Connected, LONGEST_WAIT, RETRY_AFTER};
use crate::damage::DamageSeen;
use crate::error::DbResult;
use crate::{Result, StoreError, schema};

/// One for writing and one for reading. Each takes about half a MB.
const MOST_IDLE_CONNECTIONS: usize = 2;
/// Most transactions are over sooner than another connection could be opened, and each connection takes memory.
const WAIT_FOR_CONNECTION: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    uses_wal: bool,
    idle: Mutex<Vec<Connected>>,
    /// Notified when a connection becomes idle. Until the first one has, it is unset and nobody waits.
    returned: OnceLock<Condvar>,
    /// Threads queue here, which is quicker and fairer than polling SQLite's lock.
    writing: Mutex<()>,
    /// True if a large content was linked into the store since the last flush.
    pub(crate) has_unsynced_files: AtomicBool,
    /// False from the opening of a connection until the next flush. The WAL may be a new file, whose name a power cut
    /// could still remove.
    is_folder_synced: AtomicBool,
    /// While this is true, the WAL is merged into the database after each write, so that it stays small.
    pub(crate) is_short_of_room: AtomicBool,
    pub(crate) damage: DamageSeen,
}

impl Store {
    /// Opens the database file at `path`, creating it and its folder if need be.
    pub fn open(path: &Path) -> Result<Self> {
        Self::unopened(path)?.prepare()
    }

    /// A store whose file has not been read yet, and may not be a usable database.
    pub(crate) fn unopened(path: &Path) -> Result<Self> {
        let path = create(path).map_err(|error| StoreError::io(path, &error))?;
        // WAL mode needs shared memory, which processes on different machines cannot have.
        let uses_wal = !mount::is_on_network(&path);
        let (idle, returned, writing, has_unsynced_files, is_folder_synced, is_short_of_room, damage) =
            Default::default();
        Ok(Self {
            path,
            uses_wal,
            idle,
            returned,
            writing,
            has_unsynced_files,
            is_folder_synced,
            is_short_of_room,
            damage,
        })
    }

    fn prepare(self) -> Result<Self> {
        let store = self;
        locked::register([store.path.clone(), store.beside("-shm")]);
        let journal = if store.uses_wal { "wal" } else { "delete" };
        let deadline = Instant::now() + LONGEST_WAIT;
        // SQLite does not wait by itself when two processes change the journal mode at once.
        loop {
            match store.with_any_connection(|db| schema::prepare(db, &store.path, journal)) {
                Err(StoreError::Busy { .. }) if Instant::now() < deadline => std::thread::sleep(RETRY_AFTER),
                result => return result.map(|()| store),
            }
        }
    }

    /// Writes the header of an empty WAL without waiting for the disk. Otherwise SQLite would sync the header and the
    /// folder in the first write transaction. That protects the old frames of a WAL that is reused, but an empty one has
    /// none, and [`Self::flush`] syncs both. It fails at once if another process is writing.
    pub fn start_wal(&self) -> Result<()> {
        let is_empty = || self.beside("-wal").metadata().is_ok_and(|wal| wal.len() == 0);
        if !self.uses_wal || !is_empty() {
            return Ok(());
        }
        // If the settings cannot be restored, the connection is closed.
        let mut connected = self.connection()?;
        let db = &mut connected.db;
        let write_if_empty = |db: &Connection| if is_empty() { schema::write_application_id(db) } else { Ok(()) };
        let mut write = || -> DbResult<_> {
            db.busy_timeout(Duration::ZERO)?;
            db.execute_batch("PRAGMA synchronous = OFF")?;
            let written = transaction(db, ["BEGIN IMMEDIATE", "COMMIT"], write_if_empty);
            db.execute_batch("PRAGMA synchronous = NORMAL")?;
            db.busy_handler(Some(connect::wait_for_lock))?;
            Ok(written)
        };
        let written = write().map_err(|error| error.at(&self.path))?;
        self.run(connected, |_| written)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Warnings for the user about the database's location.
    pub fn warnings(&self) -> Vec<String> {
        let on_network = format!(
            "{} is on a network or FUSE file system, where it is slower and only as safe as that system's locks. \
             Set CAIRN_DATA_DIR to a local folder.",
            self.path.display()
        );
        if self.uses_wal { Vec::new() } else { vec![on_network] }
    }

    /// Has `listener` called once with each warning about damage, and with the session that it concerns, if that is
    /// known.
    pub fn on_damage(&self, listener: impl Fn(Option<&SessionId>, String) + Send + Sync + 'static) {
        self.damage.set_listener(Box::new(listener));
    }

    /// Adds a warning about damage that was found outside the database.
    pub fn warn_of_damage(&self, warning: String) {
        self.damage.warn(None, warning);
    }

    /// The warnings about damage so far.
    pub fn damage_warnings(&self) -> Vec<String> {
        self.damage.warnings()
    }

    /// Syncs everything stored so far to disk, so that it survives a power cut. It does not block appends.
    pub fn flush(&self) -> Result<()> {
        self.sync_files()?;
        // A commit is in the WAL until SQLite has synced it into the database, so syncing the WAL is enough.
        // Closing a file drops the process's POSIX locks on it, but SQLite holds none on this one.
        match File::open(self.beside("-wal")).and_then(|wal| wal.sync_data()) {
            // If the WAL was removed while a connection is open, that connection's writes are lost.
            Err(error)
                if error.kind() != io::ErrorKind::NotFound || (self.uses_wal && !self.idle.lock().is_empty()) =>
            {
                Err(StoreError::io(&self.beside("-wal"), &error))
            }
            Err(_) => Ok(()),
            Ok(()) => self.sync_folder_once(),
        }
    }

    fn sync_folder_once(&self) -> Result<()> {
        if !self.is_folder_synced.load(Ordering::SeqCst) {
            let synced = File::open(self.folder()).and_then(|folder| folder.sync_all());
            // Some file systems cannot sync a folder, which SQLite accepts too.
            let is_unsupported =
                |error: &io::Error| matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported);
            if let Some(error) = synced.err().filter(|error| !is_unsupported(error)) {
                return Err(StoreError::io(self.folder(), &error));
            }
            self.is_folder_synced.store(true, Ordering::SeqCst);
        }
        Ok(())
    }

    /// Closes idle connections, for a process that exits without dropping the store. The last process to close merges
    /// the WAL into the database and removes it. Any later use of the store opens the database again.
    pub fn close(&self) {
        self.idle.lock().clear();
        if let Err(error) = self.renew_reserve() {
            tracing::info!(%error, "no disk space is kept in reserve");
        }
    }

    /// Runs `work` on one consistent view, without holding up writers.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> DbResult<T>) -> Result<T> {
        // SQLite refuses to commit a transaction in which it has met damage, even one that has only read.
        self.with_any_connection(|db| transaction(db, ["BEGIN DEFERRED", "ROLLBACK"], work))
    }

    /// Runs `work` in a write transaction.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> DbResult<T>) -> Result<T> {
        let turn =
            self.writing.try_lock_for(LONGEST_WAIT).ok_or_else(|| StoreError::Busy { path: self.path.clone() })?;
        let result = self.with_connection(|db| {
            if self.is_short_of_room.load(Ordering::Relaxed) {
                db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
            }
            transaction(db, ["BEGIN IMMEDIATE", "COMMIT"], work)
        });
        MutexGuard::unlock_fair(turn);
        result
    }

    /// Runs `work` in one transaction after another while it returns true, letting other processes write in between.
    pub(crate) fn write_in_steps(&self, mut work: impl FnMut(&Connection) -> DbResult<bool>) -> Result<()> {
        while self.write(&mut work)? {
            std::thread::sleep(RETRY_AFTER * 2);
        }
        Ok(())
    }

    pub(crate) fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        self.run(self.connection()?, work)
    }

    /// Like [`Self::with_connection`], but on a full or read-only disk the connection is one that can only read.
    fn with_any_connection<T>(&self, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        match self.connection() {
            Err(error @ (StoreError::DiskFull { .. } | StoreError::Io { .. })) => {
                let is_usable = |it: &Connected| schema::is_current(&it.db, &self.path);
                let mut reader =
                    connect::read_only(&self.path, &self.beside("-wal")).ok().filter(is_usable).ok_or(error)?;
                work(&mut reader.db).map_err(|error| error.at(&self.path))
            }
            connected => self.run(connected?, work),
        }
    }

    fn connection(&self) -> Result<Connected> {
        let idle = {
            let mut idle = self.idle.lock();
            if let Some(returned) = self.returned.get() {
                returned.wait_while_for(&mut idle, |idle| idle.is_empty(), WAIT_FOR_CONNECTION);
            }
            idle.pop()
        };
        let open = || connect::read_write(&self.path).inspect(|_| self.is_folder_synced.store(false, Ordering::SeqCst));
        idle.map_or_else(open, Ok).map_err(|error| error.at(&self.path))
    }

    fn run<T>(&self, mut connected: Connected, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        let result = work(&mut connected.db).map_err(|error| error.at(&self.path));
        let mut idle = self.idle.lock();
        if idle.len() < MOST_IDLE_CONNECTIONS && connected.db.is_autocommit() {
            idle.push(connected);
            self.returned.get_or_init(Condvar::new).notify_one();
        }
        result
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(crate) fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(suffix);
        path.into()
    }
}

/// Unlike rusqlite's transactions, this does not compile its statements each time. After a panic, the connection is
/// closed, which rolls the transaction back.
fn transaction<T>(
    db: &Connection,
    [begin, end]: [&str; 2],
    work: impl FnOnce(&Connection) -> DbResult<T>,
) -> DbResult<T> {
    db.prepare_cached(begin)?.execute([])?;
    let outcome = work(db).and_then(|value| Ok(db.prepare_cached(end)?.execute([]).map(|_| value)?));
    // Some errors end the transaction by themselves.
    if outcome.is_err()
        && !db.is_autocommit()
        && let Err(error) = db.execute_batch("ROLLBACK")
    {
        tracing::debug!(%error, "a transaction is rolled back by closing its connection");
    }
    outcome
}

/// Makes the file private before SQLite sees it, since its WAL takes the same mode. Returns its real path.
fn create(path: &Path) -> io::Result<PathBuf> {
    // Closing the new file would release the POSIX locks that another thread's connection had just taken on it.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    if let Some(folder) = path.parent() {
        create_private_folder(folder)?;
    }
    match private_options().create_new(true).open(path).map(drop) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => path.canonicalize(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starting_the_wal_leaves_later_writes_synced_and_waiting_for_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cairn.db");
        drop(Store::open(&path).unwrap());
        let (store, other) = (Store::open(&path).unwrap(), Connection::open(&path).unwrap());
        let synchronous = || store.read(|db| Ok(db.query_row("PRAGMA synchronous", [], |row| row.get::<_, u8>(0))?));
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        assert!(matches!(store.start_wal(), Err(StoreError::Busy { .. })));
        assert_eq!(synchronous().unwrap(), 1);
        other.execute_batch("ROLLBACK").unwrap();
        store.start_wal().unwrap();
        assert!(store.beside("-wal").metadata().unwrap().len() > 0);
        assert_eq!(synchronous().unwrap(), 1);

        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| store.write(schema::write_application_id));
            std::thread::sleep(Duration::from_millis(20));
            other.execute_batch("ROLLBACK").unwrap();
            writer.join().unwrap().unwrap();
        });
    }

    #[test]
    fn a_flush_fails_if_the_wal_was_removed() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("cairn.db")).unwrap();
        store.flush().unwrap();
        std::fs::remove_file(store.beside("-wal")).unwrap();
        store.flush().unwrap_err();
    }

    #[test]
    fn a_database_that_moves_to_a_network_keeps_its_content_without_wal_and_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let local = Store::open(&folder.path().join("cairn.db")).unwrap();
        let run = |store: &Store, sql| store.write(|db| Ok(db.execute_batch(sql)?)).unwrap();
        run(&local, "CREATE TABLE note (n); INSERT INTO note VALUES (1)");
        assert!(local.warnings().is_empty() && local.beside("-wal").exists());
        local.close();

        let remote = Store { uses_wal: false, ..Store::unopened(&local.path).unwrap() }.prepare().unwrap();
        run(&remote, "INSERT INTO note VALUES (2)");
        remote.flush().unwrap();
        assert!(!remote.beside("-wal").exists() && !remote.beside("-shm").exists());
        let sum = remote.read(|db| Ok(db.query_row("SELECT sum(n) FROM note", [], |row| row.get::<_, i64>(0))?));
        assert_eq!(sum.unwrap(), 3);
        assert!(remote.warnings()[0].contains("CAIRN_DATA_DIR"));
    }
}
