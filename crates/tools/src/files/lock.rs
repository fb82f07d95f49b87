//! Lets one call at a time change a file, across all sessions of this process.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Path(PathBuf),
    /// A file with several names. It is written in place, so its inode lasts.
    Inode(u64, u64),
}

impl Key {
    pub(super) fn of(real: &Path) -> Self {
        match real.symlink_metadata() {
            Ok(file) if file.is_file() && file.nlink() > 1 => Self::Inode(file.dev(), file.ino()),
            _ => Self::Path(real.to_owned()),
        }
    }
}

static LOCKS: parking_lot::Mutex<BTreeMap<Key, Weak<Mutex<()>>>> = parking_lot::Mutex::new(BTreeMap::new());

/// Locks are taken in order, so that two calls never wait for each other.
pub(super) async fn acquire(keys: BTreeSet<Key>) -> Vec<OwnedMutexGuard<()>> {
    let mut guards = Vec::new();
    for key in keys {
        guards.push(lock_for(key).lock_owned().await);
    }
    guards
}

fn lock_for(key: Key) -> Arc<Mutex<()>> {
    let mut locks = LOCKS.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(&key).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(key, Arc::downgrade(&lock));
    lock
}
