//! What a tracker covers.

use std::path::PathBuf;

/// A file above 64 MB is not stored: its changes are noticed, but cannot be undone.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A tree of more than 300,000 files and folders is not scanned. An ignored folder counts as one.
pub const MAX_TREE_FILES: usize = 300_000;

/// A tree whose stored files add up to more than 2 GB is not scanned. Ignored and oversized files do not count.
pub const MAX_TREE_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug)]
pub struct Options {
    /// The user's home. A root that is this folder or holds it is not scanned.
    pub home: Option<PathBuf>,
    /// Absolute paths that are never scanned, such as Cairn's data folder.
    pub excluded: Vec<PathBuf>,
    pub max_tree_files: usize,
    pub max_tree_bytes: u64,
    /// A tree with fewer files and folders is walked each time: that takes about a millisecond, while closing a
    /// watcher delays the program's exit by several, and a user may have only so many.
    pub watch_from: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            home: None,
            excluded: Vec::new(),
            max_tree_files: MAX_TREE_FILES,
            max_tree_bytes: MAX_TREE_BYTES,
            watch_from: 500,
        }
    }
}
