//! The one tracker of a worktree, which all sessions of the process share.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use cairn_protocol::{Job, JobStatus, SessionId};
use cairn_store::Store;
use cairn_workspace::Environment;
use cairn_workspace::snapshot::{self, Change, Options, Tracker};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::books::{Books, Window};

const CANCEL_POLL: Duration = Duration::from_millis(5);

/// By worktree, since the instances of its subfolders see the same files.
#[derive(Default)]
pub(crate) struct Registry(Mutex<HashMap<PathBuf, Weak<Snapshots>>>);

pub(crate) struct Snapshots {
    pub(crate) tracker: Tracker,
    /// Held from a scan until its changes are in the books.
    scanning: Mutex<()>,
    books: Mutex<Books>,
    /// The real paths that file tools are writing, and will record themselves.
    writing: watch::Sender<BTreeSet<PathBuf>>,
    is_started: AtomicBool,
    /// The user has been told that changes are not recorded.
    pub(crate) has_warned: AtomicBool,
}

/// Why a scan cannot tell what changed.
pub(crate) enum Blind {
    Cancelled,
    Because(String),
}

impl From<snapshot::Error> for Blind {
    fn from(error: snapshot::Error) -> Self {
        match error {
            snapshot::Error::Cancelled => Self::Cancelled,
            error => Self::Because(format!("the changes of a call cannot be undone: {error}")),
        }
    }
}

pub(crate) fn tracker(environment: &Environment, store: &Arc<Store>, worktree: &Path, options: Options) -> Tracker {
    let dirs = environment.dirs();
    let database = ["", "-wal", "-shm"].map(|suffix| {
        let mut path = store.path().as_os_str().to_owned();
        path.push(suffix);
        PathBuf::from(path)
    });
    let excluded = [&dirs.data, &dirs.state, &dirs.cache].into_iter().cloned().chain(database).collect();
    Tracker::new(worktree, store.clone(), Options { home: Some(environment.home().to_owned()), excluded, ..options })
}

pub(crate) fn job_changed(snapshots: Option<&Arc<Snapshots>>, job: &Job) {
    let Some(snapshots) = snapshots.cloned() else { return };
    let (session, id) = (job.session_id.clone(), job.id.clone());
    if job.status == JobStatus::Running {
        return snapshots.books.lock().job_started(&session, &id);
    }
    tokio::task::spawn_blocking(move || {
        snapshots.catch_up(&[]);
        snapshots.books.lock().job_ended(&session, &id);
    });
}

impl Registry {
    pub(crate) fn get(&self, worktree: &Path) -> Option<Arc<Snapshots>> {
        self.0.lock().get(worktree)?.upgrade()
    }

    pub(crate) fn get_or_make(&self, environment: &Environment, store: &Arc<Store>, worktree: &Path) -> Arc<Snapshots> {
        let mut known = self.0.lock();
        known.retain(|_, snapshots| snapshots.strong_count() > 0);
        let snapshots = known.get(worktree).and_then(Weak::upgrade).unwrap_or_else(|| {
            Arc::new(Snapshots {
                tracker: tracker(environment, store, worktree, Options::default()),
                scanning: Mutex::new(()),
                books: Mutex::default(),
                writing: watch::Sender::default(),
                is_started: AtomicBool::new(false),
                has_warned: AtomicBool::new(false),
            })
        });
        known.insert(worktree.to_owned(), Arc::downgrade(&snapshots));
        snapshots
    }
}

impl Snapshots {
    /// Takes the first snapshot in the background, once.
    pub(crate) fn start(self: Arc<Self>, tasks: &TaskTracker, cancel: CancellationToken) {
        if !self.is_started.swap(true, Relaxed) {
            tasks.spawn_blocking(move || {
                // The first command meets the same fault, and reports it.
                if self.sweep(&cancel, &[]).is_ok() {
                    self.persist();
                }
            });
        }
    }

    /// Before a command. It waits for the first snapshot.
    pub(crate) fn open(&self, cancel: &CancellationToken) -> Result<Window, Blind> {
        let scanning = self.sweep(cancel, &[])?;
        // After a crash, the saved cache is what tells the command's changes.
        self.persist();
        let window = self.books.lock().open();
        drop(scanning);
        Ok(window)
    }

    /// After a command, even an aborted one.
    pub(crate) fn close(&self, window: Window) -> (Vec<Change>, Option<Blind>) {
        let swept = self.sweep(&CancellationToken::new(), &[]);
        let changes = self.books.lock().close(window);
        (changes, swept.err())
    }

    /// Books what running commands and jobs have changed so far, in the reserved but `unwritten` files too.
    pub(crate) fn catch_up(&self, unwritten: &[PathBuf]) {
        if self.books.lock().is_watching() {
            // The end of a command reports a fault that lasts.
            drop(self.sweep(&CancellationToken::new(), unwritten));
        }
    }

    /// Lets an undo write `paths`, without a running command or job being taken for the writer.
    pub(super) fn off_the_books<T>(&self, paths: impl Iterator<Item = PathBuf>, write: impl FnOnce() -> T) -> T {
        if !self.books.lock().is_watching() {
            return write();
        }
        let _no_scan_meanwhile = self.scanning.lock();
        let written = write();
        for error in paths.filter_map(|path| self.tracker.capture(&path).err()) {
            tracing::warn!(%error, "an undo's change may be listed as a command's");
        }
        written
    }

    pub(crate) fn has_jobs(&self, session: &SessionId) -> bool {
        self.books.lock().has_jobs(session)
    }

    pub(crate) fn take_from_jobs(&self, session: &SessionId) -> Vec<Change> {
        self.books.lock().take_from_jobs(session)
    }

    /// Waits until no other call writes these files, so that each call's before and after are its own.
    pub(crate) async fn reserve(self: &Arc<Self>, paths: Vec<PathBuf>) -> Reservation {
        let mut freed = self.writing.subscribe();
        let take = |writing: &mut BTreeSet<PathBuf>| {
            let is_free = paths.iter().all(|path| !writing.contains(path));
            writing.extend(paths.iter().filter(|_| is_free).cloned());
            is_free
        };
        while !self.writing.send_if_modified(take) && freed.changed().await.is_ok() {}
        Reservation { snapshots: self.clone(), paths }
    }

    fn sweep(&self, cancel: &CancellationToken, unwritten: &[PathBuf]) -> Result<MutexGuard<'_, ()>, Blind> {
        let scanning = loop {
            match self.scanning.try_lock_for(CANCEL_POLL) {
                Some(scanning) => break scanning,
                None if cancel.is_cancelled() => return Err(Blind::Cancelled),
                None => {}
            }
        };
        let mut scan = self.tracker.scan(cancel)?;
        if let Some(warning) = scan.warnings.first().filter(|_| !scan.tracked) {
            return Err(Blind::Because(warning.to_string()));
        }
        scan.warnings.iter().for_each(|warning| tracing::info!("{warning}"));
        let mut writing = self.writing.borrow().clone();
        writing.retain(|path| !unwritten.contains(path));
        scan.changes.retain(|change| !writing.contains(&self.tracker.root().join(&change.path)));
        self.books.lock().enter(scan.changes);
        Ok(scanning)
    }

    fn persist(&self) {
        if let Err(error) = self.tracker.persist() {
            tracing::warn!(%error, "the snapshot cache was not saved");
        }
    }
}

pub(crate) struct Reservation {
    snapshots: Arc<Snapshots>,
    pub(crate) paths: Vec<PathBuf>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.snapshots.writing.send_modify(|writing| writing.retain(|path| !self.paths.contains(path)));
    }
}
