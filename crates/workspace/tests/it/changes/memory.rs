//! Blobs in memory, but for those that are kept as files.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use cairn_workspace::blob::{BlobId, Blobs};
use parking_lot::Mutex;

pub(crate) struct Memory {
    pub(crate) blobs: Mutex<HashMap<BlobId, Vec<u8>>>,
    pub(crate) caches: Mutex<HashMap<String, Vec<u8>>>,
    pub(crate) pins: Mutex<HashMap<String, HashSet<BlobId>>>,
    pub(crate) full: Mutex<bool>,
    folder: tempfile::TempDir,
}

impl Default for Memory {
    fn default() -> Self {
        let (blobs, caches, pins, full) = Default::default();
        Self { blobs, caches, pins, full, folder: tempfile::tempdir().unwrap() }
    }
}

impl Blobs for Memory {
    fn put(&self, blobs: &[(BlobId, &[u8])]) -> io::Result<()> {
        if *self.full.lock() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.blobs.lock().extend(blobs.iter().map(|(id, content)| (*id, content.to_vec())));
        Ok(())
    }

    fn get(&self, id: BlobId) -> io::Result<Vec<u8>> {
        self.blobs.lock().get(&id).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn staging_folder(&self) -> PathBuf {
        self.folder.path().join("journal")
    }

    fn put_file(&self, id: BlobId, source: &Path) -> io::Result<()> {
        self.file(id)?.map_or(Ok(()), std::fs::remove_file)?;
        std::fs::hard_link(source, self.folder.path().join(id.to_string()))
    }

    fn file(&self, id: BlobId) -> io::Result<Option<PathBuf>> {
        Ok(Some(self.folder.path().join(id.to_string())).filter(|file| file.exists()))
    }

    fn contains(&self, id: BlobId) -> io::Result<bool> {
        Ok(self.blobs.lock().contains_key(&id) || self.file(id)?.is_some())
    }

    fn load_cache(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.caches.lock().get(key).cloned())
    }

    fn save_cache(&self, key: &str, content: &[u8], pinned: &[BlobId]) -> io::Result<()> {
        self.caches.lock().insert(key.into(), content.into());
        self.pins.lock().insert(key.into(), pinned.iter().copied().collect());
        Ok(())
    }
}
