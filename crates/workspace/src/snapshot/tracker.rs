//! Turns what happens to the files under one root into changes.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use super::read::{self, Batch, Place};
use super::tree::{Tree, is_recent};
use super::visit::Findings;
use super::walk::{Scope, Stop};
use super::{Change, Error, Options, Skip, Version, Warning, net};
use crate::blob::Blobs;
use crate::path;

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    /// What changed since the previous scan or the path's last capture, by path. A first snapshot has none.
    pub changes: Vec<Change>,
    /// Twenty at most.
    pub warnings: Vec<Warning>,
    /// False when the tree is past a limit, which a warning names: changes are then not known.
    pub tracked: bool,
}

/// What a file tool is about to write over; see [`Tracker::before_write`].
#[derive(Debug)]
#[must_use]
pub struct PendingWrite(pub Vec<(PathBuf, Version)>);

/// Follows the files under one root. It costs nothing until its first call, and has no thread of its own.
///
/// Scans honour `.gitignore` and `.ignore` files from the root down, with or without git, and enter nested repositories.
pub struct Tracker {
    root: PathBuf,
    options: Options,
    broad: bool,
    blobs: Arc<dyn Blobs>,
    state: Mutex<State>,
    /// Apart from `state`, so that a capture never waits for a walk.
    baselines: Mutex<Baselines>,
}

enum State {
    Unloaded,
    Ready(Box<Tree>),
    PastLimit { warning: Warning, since: SystemTime },
}

/// The versions that callers last heard of, where these may differ from the index.
#[derive(Default)]
struct Baselines {
    /// Each with the `clock` of its capture.
    versions: HashMap<PathBuf, (Version, u64)>,
    clock: u64,
    unsaved: bool,
}

impl Tracker {
    pub fn new(root: &Path, blobs: Arc<dyn Blobs>, mut options: Options) -> Self {
        // A path that cannot be resolved cannot be walked either, and the scan says so.
        let real = |given: &Path| path::real(given).unwrap_or_else(|_| given.to_owned());
        let root = real(root);
        let broad = root.parent().is_none() || options.home.as_ref().is_some_and(|home| real(home).starts_with(&root));
        let inside = |excluded: &PathBuf| Some(real(excluded).strip_prefix(&root).ok()?.to_owned());
        options.excluded = options.excluded.iter().filter_map(inside).collect();
        Self { root, options, broad, blobs, state: Mutex::new(State::Unloaded), baselines: Mutex::default() }
    }

    /// The root with its links resolved. The paths of changes are relative to it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether an earlier run saved a snapshot of this root, so that a scan has something to compare with.
    pub fn has_cache(&self) -> bool {
        self.cache().has_root()
    }

    /// Finds what changed. The first call loads the saved cache, or takes the first snapshot and saves it, as far as it
    /// got if cancelled.
    ///
    /// What a failed or cancelled scan would have found is in the next one, and after a failure older changes may be
    /// too. So the changes of a scan belong to a command only if the scan before that command succeeded.
    pub fn scan(&self, cancel: &CancellationToken) -> Result<Scan, Error> {
        let untracked = |warning| Ok(Scan { changes: Vec::new(), warnings: vec![warning], tracked: false });
        if self.broad {
            return untracked(Warning::BroadRoot);
        }
        let mut state = loop {
            if cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if let Some(state) = self.state.try_lock_for(Duration::from_millis(5)) {
                break state;
            }
        };
        if let State::PastLimit { warning, since } = &*state
            && is_recent(*since)
        {
            return untracked(warning.clone());
        }
        let mut found = Findings::default();
        let (mut tree, first) = match std::mem::replace(&mut *state, State::Unloaded) {
            State::Ready(tree) => (tree, false),
            _ => (self.load(&mut found.warnings), true),
        };
        let started = self.baselines.lock().clock;
        let scope = Scope { root: &self.root, options: &self.options, blobs: &*self.blobs, cancel };
        let finished = match tree.refresh(scope, &mut found) {
            Ok(()) => true,
            Err(Stop::Cancelled) => false,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::PastLimit(warning)) => {
                *state = State::PastLimit { warning: warning.clone(), since: SystemTime::now() };
                *self.baselines.lock() = Baselines::default();
                self.cache().clear()?;
                return untracked(warning);
            }
        };
        let mut changes = net(&found.changes);
        if finished {
            changes = self.measure_from_baselines(changes, &tree, started);
        } else {
            self.baselines.lock().add_older(changes.drain(..).map(|change| (change.path, change.before)));
        }
        // Saving unpins the versions that changes replaced, so with changes it waits until the caller has logged them.
        if first && changes.is_empty() {
            self.save(&mut tree)?;
        }
        *state = State::Ready(tree);
        found.warnings.truncate(MAX_WARNINGS);
        finished.then_some(Scan { changes, warnings: found.warnings, tracked: true }).ok_or(Error::Cancelled)
    }

    /// Stores what is at an absolute path now, even if it is ignored or outside the root. Later scans measure from this
    /// version. Links among its parents are followed, but not the path itself.
    pub fn capture(&self, path: &Path) -> Result<Version, Error> {
        self.capture_resolved(&self.resolve(path)?, None)
    }

    /// Captures all that writing to or deleting an absolute path can change: the path, the file that it links to, and
    /// the parents that are still missing.
    pub fn before_write(&self, path: &Path) -> Result<PendingWrite, Error> {
        let target = path::real(path).map_err(Error::at(path))?;
        let missing = target.ancestors().skip(1).take_while(|parent| matches!(parent.try_exists(), Ok(false)));
        let mut paths: Vec<_> = missing.chain([&*target]).map(|path| self.shorten(path)).collect();
        paths.push(self.resolve(path)?);
        paths.sort();
        paths.dedup();
        let captured = paths.into_iter().map(|path| self.capture_resolved(&path, None).map(|version| (path, version)));
        captured.collect::<Result<_, _>>().map(PendingWrite)
    }

    /// Captures the same paths again and gives those that changed, or whose content is not stored.
    pub fn after_write(&self, pending: PendingWrite) -> Result<Vec<Change>, Error> {
        let change = |(path, before): (PathBuf, _)| {
            Ok(Change { after: self.capture_resolved(&path, Some(&before))?, path, before })
        };
        Ok(net(&pending.0.into_iter().map(change).collect::<Result<Vec<_>, Error>>()?))
    }

    /// Saves the parts of the cache that changed, which pins the present files' blobs and unpins those they replaced.
    /// Call it when a turn's changes are logged. It waits for a scan that is under way, so at exit cancel that first.
    pub fn persist(&self) -> Result<(), Error> {
        match &mut *self.state.lock() {
            // An old index may name blobs that have been collected, and would unpin those of a busier process.
            State::Ready(tree) if is_recent(tree.refreshed) => self.save(tree),
            _ => Ok(()),
        }
    }

    fn cache(&self) -> Cache<'_> {
        Cache::new(&*self.blobs, &self.root)
    }

    fn load(&self, warnings: &mut Vec<Warning>) -> Box<Tree> {
        let cache = self.cache();
        let (index, damaged) = cache.load();
        warnings.extend(damaged.then_some(Warning::CacheRebuilt));
        let saved = cache.load_baselines();
        self.baselines.lock().add_older(saved);
        Box::new(Tree::new(index))
    }

    fn save(&self, tree: &mut Tree) -> Result<(), Error> {
        let mut baselines = self.baselines.lock();
        if std::mem::take(&mut baselines.unsaved) {
            let copy = baselines.versions.iter().map(|(path, (version, _))| (path.clone(), version.clone())).collect();
            drop(baselines);
            self.cache().save_baselines(copy).inspect_err(|_| self.baselines.lock().unsaved = true)?;
        } else {
            drop(baselines);
        }
        self.cache().save(&mut tree.index)
    }

    /// Makes each change start from what the caller last heard of its path.
    fn measure_from_baselines(&self, changes: Vec<Change>, tree: &Tree, started: u64) -> Vec<Change> {
        let mut baselines = self.baselines.lock();
        if baselines.versions.is_empty() {
            return changes;
        }
        let mut changes: BTreeMap<_, _> = changes.into_iter().map(|change| (change.path.clone(), change)).collect();
        baselines.unsaved = true;
        baselines.versions.retain(|path, (before, captured)| {
            let seen = changes.remove(path).map(|change| change.after);
            // The pass may have looked before this capture, so the next one judges.
            if *captured > started {
                return true;
            }
            // Where letter case is not told apart, the index may have the file under another spelling.
            let exists = || self.root.join(path).symlink_metadata().is_ok();
            let indexed = || tree.index.version(path).filter(|now| **now != Version::Absent || !exists()).cloned();
            if let Some(after) = seen.or_else(indexed).filter(|after| after != before) {
                changes.insert(path.clone(), Change { path: path.clone(), before: before.clone(), after });
            }
            false
        });
        changes.into_values().collect()
    }

    /// The form in which changes name a path.
    fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        let resolved = match (path.is_absolute(), path.parent().zip(path.file_name())) {
            (true, Some((parent, name))) => path::real(parent).map(|parent| parent.join(name)),
            (true, None) => path::real(path),
            (false, _) => Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is not absolute")),
        };
        Ok(self.shorten(&resolved.map_err(Error::at(path))?))
    }

    fn shorten(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root).ok().filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(path).to_owned()
    }

    fn capture_resolved(&self, path: &Path, before: Option<&Version>) -> Result<Version, Error> {
        let batch = Batch::new(&*self.blobs);
        let version = match read::locate(&self.root, path) {
            Ok(Place::In(folder, name)) => batch.keep_after(before, read::current(&folder, name))?,
            Ok(Place::Nowhere) => Version::Absent,
            Ok(Place::BehindLink) | Err(_) => Skip::Unreadable.into(),
        };
        batch.flush()?;
        if path.is_relative() && !self.broad {
            let mut baselines = self.baselines.lock();
            baselines.clock += 1;
            let entry = (version.clone(), baselines.clock);
            baselines.versions.insert(path.to_owned(), entry);
            baselines.unsaved = true;
        }
        Ok(version)
    }
}

impl Baselines {
    /// Adds versions that predate every capture.
    fn add_older(&mut self, versions: impl Iterator<Item = (PathBuf, Version)>) {
        for (path, version) in versions {
            self.versions.entry(path).or_insert((version, 0));
            self.unsaved = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blob::BlobId;

    /// Holds blobs and loses every cache, as if another process had replaced the pins.
    #[derive(Default)]
    struct Unpinned(Mutex<Vec<BlobId>>);

    impl Blobs for Unpinned {
        fn put(&self, blobs: &[(BlobId, &[u8])]) -> io::Result<()> {
            self.0.lock().extend(blobs.iter().map(|(id, _)| id));
            Ok(())
        }

        fn get(&self, _: BlobId) -> io::Result<Vec<u8>> {
            Err(io::ErrorKind::NotFound.into())
        }

        fn staging_folder(&self) -> PathBuf {
            PathBuf::new()
        }

        fn put_file(&self, _: BlobId, _: &Path) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn file(&self, _: BlobId) -> io::Result<Option<PathBuf>> {
            Ok(None)
        }

        fn contains(&self, id: BlobId) -> io::Result<bool> {
            Ok(self.0.lock().contains(&id))
        }

        fn load_cache(&self, _: &str) -> io::Result<Option<Vec<u8>>> {
            Ok(None)
        }

        fn save_cache(&self, _: &str, _: &[u8], _: &[BlobId]) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_long_lived_tracker_stores_unpinned_files_again() {
        let (folder, blobs) = (tempfile::tempdir().unwrap(), Arc::new(Unpinned::default()));
        std::fs::write(folder.path().join("a"), "a").unwrap();
        let tracker = Tracker::new(folder.path(), blobs.clone(), Options { watch_from: 0, ..Options::default() });
        tracker.scan(&CancellationToken::new()).unwrap();
        blobs.0.lock().clear();
        if let State::Ready(tree) = &mut *tracker.state.lock() {
            tree.pins_checked -= Duration::from_secs(3600);
        }
        assert_eq!(tracker.scan(&CancellationToken::new()).unwrap().changes, []);
        assert_eq!(*blobs.0.lock(), [BlobId::of(b"a")]);
    }
}
