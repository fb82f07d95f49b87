//! Keeps each file as it was just before one call changed it, and as that call left it.
//!
//! The life of an entry:
//!
//! 1. `keep`: the [listener](crate::listener) stops a command's system call, or a file tool announces a write. What is at the path is
//!    linked or copied into the journal's folder and noted in its `log`. Then the call goes on.
//! 2. `settle`: once the system call has returned and the command has closed the file, the result is read, and
//!    both contents go to the store. Whatever happens to the file from then on is someone else's doing.
//! 3. [`Journal::take`] gives the settled entries as changes. When the caller has logged them, [`Journal::confirm`]
//!    deletes their copies. Until then the folder is enough to [recover](Journal::recover) them after a crash.
//!
//! A journal that nothing was kept in has no folder, and the thread that settles starts with the first entry.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only file tools use the journal there"))]

mod aliases;
mod entries;
mod keep;
mod log;
mod progress;
mod rename;
mod settle;
mod writers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use aliases::Aliases;
use entries::{Before, Entries, Latest};
pub(crate) use entries::{Caller, Notes};
pub(crate) use keep::{Blocked, Request};
pub use keep::{MAX_COPY_BYTES, NotKept, NotKeptCause};
pub(crate) use log::{Header, Log};
use settle::Patience;
use writers::Writers;

use crate::blob::Blobs;
use crate::changes::read::file_system_time;
use crate::changes::{Change, Error, git};
use crate::coverage::{Coverage, Exclusions, Verdict};

const MAX_THREADS_KNOWN: usize = 4096;

pub(crate) struct Journal {
    blobs: Arc<dyn Blobs>,
    /// Real. Entries name their paths from here, if they lie inside.
    root: PathBuf,
    coverage: Coverage,
    /// For each folder that was met. It stays the same for the whole command, which may delete a folder's marker.
    verdicts: Mutex<HashMap<PathBuf, Verdict>>,
    aliases: Mutex<Aliases>,
    started: SystemTime,
    writers: Writers,
    entries: Mutex<Entries>,
    /// Wakes the thread that settles.
    touched: Condvar,
    /// Held while entries are being settled or taken.
    settling: Mutex<()>,
    /// Notified when there is something new to take.
    pub(crate) settled: Notify,
}

/// What [`Journal::take`] gives.
#[derive(Default)]
pub(crate) struct Taken {
    /// In the order in which they began.
    pub(crate) changes: Vec<Change>,
    /// Those whose result was read only after a crash, when someone else may have changed the file too.
    pub(crate) unsure: Vec<Change>,
    pub(crate) notes: Notes,
}

impl Journal {
    pub(crate) fn new(blobs: Arc<dyn Blobs>, exclusions: Arc<Exclusions>, header: Header) -> Arc<Self> {
        let entries = Entries::new(Log::new(blobs.staging_folder(), header));
        Self::with(blobs, exclusions, entries)
    }

    /// The journal that a process left behind.
    pub(crate) fn recover(blobs: Arc<dyn Blobs>, exclusions: Arc<Exclusions>, log: Log) -> Result<Arc<Self>, Error> {
        Ok(Self::with(blobs, exclusions, Entries::read(log).map_err(Error::Store)?))
    }

    /// Of each journal in any process: its owner, and the paths whose changes have not been confirmed.
    pub(crate) fn unconfirmed(blobs: &dyn Blobs) -> Result<Vec<(String, Vec<PathBuf>)>, Error> {
        let logs = Log::peek(&blobs.staging_folder()).map_err(Error::Store)?;
        Ok(logs.into_iter().map(|(header, records)| (header.owner, entries::changed_paths(&records))).collect())
    }

    fn with(blobs: Arc<dyn Blobs>, exclusions: Arc<Exclusions>, entries: Entries) -> Arc<Self> {
        Arc::new(Self {
            blobs,
            root: exclusions.root.clone(),
            coverage: Coverage::new(exclusions),
            verdicts: Mutex::default(),
            aliases: Mutex::default(),
            started: file_system_time(),
            writers: Writers::new(),
            entries: Mutex::new(entries),
            touched: Condvar::new(),
            settling: Mutex::new(()),
            settled: Notify::new(),
        })
    }

    /// Makes the folder now, so that a crash is noticed even though nothing has been kept.
    pub(crate) fn create_folder(&self) -> Result<(), Error> {
        self.entries.lock().log.folder().map(drop).map_err(Error::Store)
    }

    /// The changes so far, with their contents in the store. Without a [`confirm`](Self::confirm) in between, the next
    /// call gives them again. If the command `is_running`, a file that it still has open is included as it is now, but
    /// only `with_open_files`.
    pub(crate) fn take(&self, is_running: bool, with_open_files: bool) -> Result<Taken, Error> {
        let _nobody_else_settles = self.settling.lock();
        let patience = match (is_running, with_open_files) {
            (false, _) => Patience::None,
            (true, true) => Patience::UntilReturned,
            (true, false) => Patience::UntilClosed,
        };
        let unsettled = self.entries.lock().unsettled();
        self.settle(&unsettled, patience)?;
        self.store_rescued()?;

        let mut entries = self.entries.lock();
        let mut taken = Taken { notes: entries.take_notes(), ..Taken::default() };
        for entry in entries.take_settled() {
            let after = entry.after.as_ref().and_then(|after| after.version.as_ref());
            if let (Before::Known(before), Some(after)) = (&entry.before, after)
                && (before != after || before.skip().is_some() || entry.path.ends_with(git::PACKED_REFS))
            {
                let change = Change { path: entry.path.clone(), before: before.clone(), after: after.clone() };
                if entry.is_unsure { &mut taken.unsure } else { &mut taken.changes }.push(change);
            }
        }
        git::leave_out_pushes(&mut taken.changes, &taken.notes.pushed_to);
        Ok(taken)
    }

    /// Forgets what the last [`take`](Self::take) gave. If nothing else is left, the folder goes.
    pub(crate) fn confirm(&self) -> Result<(), Error> {
        let spent = self.entries.lock().forget_taken().map_err(Error::Store)?;
        spent.delete().map_err(Error::Store)
    }

    /// Ends the thread that settles, and frees what is left of the folder for recovery.
    pub(crate) fn close(&self) {
        self.entries.lock().close();
        self.touched.notify_all();
    }

    /// A thread is stopped in a system call.
    pub(crate) fn note_call(&self, caller: Caller) {
        let latest = &mut self.entries.lock().latest;
        if latest.len() >= MAX_THREADS_KNOWN {
            latest.retain(|_, call| !call.is_answered);
        }
        latest.insert(caller.thread, Latest { is_answered: false, ..Latest::answered(caller) });
    }

    /// The thread has been told to go on.
    pub(crate) fn note_answer(&self, caller: Caller) {
        let mut entries = self.entries.lock();
        if let Some(latest) = entries.latest.get_mut(&caller.thread).filter(|latest| latest.number == caller.number) {
            latest.is_answered = true;
        }
    }

    pub(crate) fn note_gap(&self, reason: String) {
        self.entries.lock().note_gap(reason);
    }

    /// The paths that have entries.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.entries.lock().paths().map(|path| self.root.join(path)).collect()
    }

    /// An absolute path as changes name it.
    fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).ok().filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(path)
    }
}
