//! A journal's folder on disk: an append-only file named `log`, and the saved copies, which are named by number.
//!
//! The process that writes a journal locks the folder, so an unlocked folder was left by a crash. Nothing is synced:
//! writes survive the death of the process at once, but survive a power cut only after the system has flushed them.
//! The log's header and each of its records end with a checksum.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::changes::codec::{ByteReader, write_checked, write_name};
use crate::file::{create_private_folder, if_found};

/// The format of the records. A journal can outlast an upgrade, so a new format needs a new value here.
const LAYOUT: &str = "cairn journal 2";
const LOG_FILE: &str = "log";
const PREFIX: &str = "call-";

/// What recovery needs to know of a journal's call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header {
    /// Text by which the caller identifies the call. It is empty if the header is damaged.
    pub(crate) owner: String,
    pub(crate) method: u8,
}

#[derive(Default)]
pub(crate) struct JournalLog {
    staging: PathBuf,
    pub(crate) header: Header,
    made: Option<JournalFolder>,
    /// A write has failed, perhaps halfway, so the file must be written anew before anything is appended.
    pub(super) is_torn: bool,
    /// The machine has restarted since it was written. After a power cut, the end of the log may be missing.
    pub(super) is_from_earlier_boot: bool,
}

struct JournalFolder {
    path: PathBuf,
    lock: File,
    log: File,
}

/// Files that are no longer needed. Deleting them can take long, so it is done without holding up the command.
#[derive(Default)]
#[must_use]
pub(super) struct ObsoleteFiles {
    copies: Vec<PathBuf>,
    folder: Option<JournalFolder>,
}

impl JournalLog {
    pub(super) fn new(staging: PathBuf, header: Header) -> Self {
        Self { staging, header, made: None, is_torn: false, is_from_earlier_boot: false }
    }

    /// Takes over the journals under `staging` whose processes are gone.
    pub(crate) fn abandoned(staging: &Path) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        let Some(entries) = if_found(fs::read_dir(staging))? else { return Ok(found) };
        for path in entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
            let age = path.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            // The system's time since it started may leave out the time for which it was asleep.
            let is_from_earlier_boot = age > Duration::try_from(clock_gettime(ClockId::Monotonic)).ok();
            // Unless a power cut lost the log, a folder without one is being made or deleted, or was when its process
            // died.
            let Ok(log) = File::options().append(true).create(is_from_earlier_boot).open(path.join(LOG_FILE)) else {
                if age > Some(Duration::from_hours(1))
                    && let Err(error) = fs::remove_dir_all(&path)
                {
                    tracing::warn!(%error, path = %path.display(), "a spent journal stays");
                }
                continue;
            };
            let Ok(lock) = File::open(&path) else { continue };
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            let folder = JournalFolder { path, lock, log };
            let Ok(content) = fs::read(folder.path.join(LOG_FILE)) else { continue };
            match read_header(&mut ByteReader(&content)) {
                Some((layout, _)) if layout != LAYOUT => {
                    tracing::warn!(path = %folder.path.display(), "a journal of another version is left alone");
                }
                read => {
                    let header = read.map(|(_, header)| header).unwrap_or_default();
                    found.push(Self {
                        made: Some(folder),
                        is_from_earlier_boot,
                        ..Self::new(staging.to_owned(), header)
                    });
                }
            }
        }
        Ok(found)
    }

    /// The header and the records of each journal under `staging`, read without taking it over.
    pub(super) fn peek(staging: &Path) -> io::Result<Vec<(Header, Vec<u8>)>> {
        let Some(entries) = if_found(fs::read_dir(staging))? else { return Ok(Vec::new()) };
        // A folder without a log is being made or deleted just now.
        let logs = entries.flatten().filter_map(|entry| fs::read(entry.path().join(LOG_FILE)).ok());
        let split = |content: Vec<u8>| {
            let mut input = ByteReader(&content);
            let (layout, header) = read_header(&mut input)?;
            (layout == LAYOUT).then(|| (header, input.0.to_vec()))
        };
        Ok(logs.filter_map(split).collect())
    }

    /// Makes the folder on first use.
    pub(super) fn folder(&mut self) -> io::Result<&Path> {
        Ok(&self.open()?.path)
    }

    fn open(&mut self) -> io::Result<&mut JournalFolder> {
        let folder = match self.made.take() {
            Some(folder) => folder,
            None => {
                create_private_folder(&self.staging)?;
                let made = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&self.staging)?;
                let lock = File::open(made.path())?;
                lock.try_lock()?;
                let mut log = File::options().append(true).create_new(true).open(made.path().join(LOG_FILE))?;
                log.write_all(&self.header_bytes())?;
                JournalFolder { path: made.keep(), lock, log }
            }
        };
        Ok(self.made.insert(folder))
    }

    fn header_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        write_checked(&mut out, |out| {
            write_name(out, LAYOUT);
            write_name(out, &self.header.owner);
            out.push(self.header.method);
        });
        out
    }

    pub(super) fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let written = self.open().and_then(|folder| folder.log.write_all(records));
        self.is_torn |= written.is_err();
        written
    }

    /// Replaces all records by those that `write` gives. On a full disk it fails without calling that.
    pub(super) fn rewrite_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let header = self.header_bytes();
        let folder = self.open()?;
        let mut new = tempfile::Builder::new().append(true).tempfile_in(&folder.path)?;
        new.write_all(&header)?;
        let mut records = Vec::new();
        write(&mut records);
        new.write_all(&records)?;
        folder.log = new.persist(folder.path.join(LOG_FILE))?;
        self.is_torn = false;
        Ok(())
    }

    /// The records, and the numbers of the kept files.
    pub(super) fn read(&mut self) -> io::Result<(Vec<u8>, Vec<u64>)> {
        let folder = self.folder()?;
        let content = fs::read(folder.join(LOG_FILE))?;
        let mut input = ByteReader(&content);
        read_header(&mut input);
        let copies = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok((input.0.to_vec(), copies.collect()))
    }

    pub(super) fn copy_path(&mut self, number: u64) -> io::Result<PathBuf> {
        Ok(self.folder()?.join(number.to_string()))
    }

    /// Links these copies into a folder that nothing deletes, and returns it. `None` if there are no copies.
    pub(super) fn set_aside(&mut self, copies: &[u64]) -> io::Result<Option<PathBuf>> {
        if copies.is_empty() {
            return Ok(None);
        }
        let folder = self.folder()?.to_owned();
        let kept = self.staging.with_extension("damaged").join(folder.file_name().unwrap_or_default());
        create_private_folder(&kept)?;
        for name in copies.iter().map(u64::to_string).filter(|name| !kept.join(name).exists()) {
            let (from, to) = (folder.join(&name), kept.join(&name));
            fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        }
        Ok(Some(kept))
    }

    pub(super) fn retire(&self, copies: impl IntoIterator<Item = u64>) -> ObsoleteFiles {
        let Some(folder) = &self.made else { return ObsoleteFiles::default() };
        let copies = copies.into_iter().map(|number| folder.path.join(number.to_string())).collect();
        ObsoleteFiles { copies, folder: None }
    }

    /// Gives up the whole folder for deletion. A later record creates a new one.
    pub(super) fn retire_all(&mut self) -> ObsoleteFiles {
        self.is_torn = false;
        ObsoleteFiles { copies: Vec::new(), folder: self.made.take() }
    }

    /// Unlocks the folder, and leaves it for recovery.
    pub(super) fn release(&mut self) {
        self.made = None;
    }

    /// Deletes a journal that cannot be recovered, but keeps its copies. Returns their folder, if there are any.
    pub(crate) fn keep_only_copies(mut self) -> io::Result<Option<PathBuf>> {
        let (_, copies) = self.read()?;
        let kept = self.set_aside(&copies)?;
        self.discard().map(|()| kept)
    }

    /// Deletes an abandoned journal without recovering it.
    pub(crate) fn discard(mut self) -> io::Result<()> {
        self.retire_all().delete()
    }
}

impl ObsoleteFiles {
    pub(super) fn delete(self) -> io::Result<()> {
        self.copies.iter().try_for_each(fs::remove_file)?;
        let Some(folder) = self.folder else { return Ok(()) };
        // The log is deleted first, so that after a crash it cannot name missing copies.
        fs::remove_file(folder.path.join(LOG_FILE))?;
        fs::remove_dir_all(&folder.path)
    }
}

impl Drop for JournalFolder {
    fn drop(&mut self) {
        // Closing would not unlock it while a child, between fork and exec, shares the descriptor.
        if let Err(error) = self.lock.unlock() {
            tracing::warn!(%error, path = %self.path.display(), "a journal stays locked");
        }
    }
}

/// Also returns the name of the records' format.
fn read_header<'a>(input: &mut ByteReader<'a>) -> Option<(&'a OsStr, Header)> {
    input.checked(|input| {
        Some((input.name()?, Header { owner: input.name()?.to_str()?.to_owned(), method: input.byte()? }))
    })
}
