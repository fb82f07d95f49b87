//! Stores large contents as plain files beside the database.
//!
//! Such a content has rows in `blobs` and `contents` like any other, so references to it and garbage collection work in
//! the same way. Files are added and removed only inside a write transaction. A file without a row was therefore
//! collected or left by a crash, and can be removed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use cairn_workspace::blob::BlobId;
use cairn_workspace::file::{create_private_folder, has_other_links, if_found};
use rusqlite::{Connection, OptionalExtension, params};

use crate::error::DbResult;
use crate::{Result, Store, StoreError, blob, now};

const FILES_PER_STEP: usize = 100;

impl Store {
    pub(crate) fn keep_file(&self, id: BlobId, source: &Path) -> io::Result<()> {
        // The outer error comes from the database. The inner one comes from linking, and the caller may check its kind.
        self.write(|db| {
            let size = match link(source, &self.files_folder(), id) {
                Ok(size) => size,
                Err(error) => return Ok(Err(error)),
            };
            self.has_unsynced_files.store(true, Ordering::SeqCst);
            list(db, id, size).map(Ok)
        })?
    }

    /// Where the content is, if it is kept as a file and the file is there.
    pub(crate) fn kept_file(&self, db: &Connection, id: BlobId) -> DbResult<Option<PathBuf>> {
        let path = self.file_path(id);
        Ok((is_listed(db, id)? && path.try_exists()?).then_some(path))
    }

    /// The contents whose file is missing, or no longer has the size that it was stored with.
    pub(crate) fn damaged_files(&self, db: &Connection) -> DbResult<Vec<BlobId>> {
        let mut select = db.prepare("SELECT hash, file_size FROM blobs WHERE file_size IS NOT NULL")?;
        let mut damaged = Vec::new();
        for row in select.query_map([], |row| row.try_into())? {
            let (hash, size): ([u8; 32], u64) = row?;
            let file = if_found(self.file_path(BlobId(hash)).symlink_metadata())?;
            if !file.is_some_and(|file| file.is_file() && file.len() == size) {
                damaged.push(BlobId(hash));
            }
        }
        Ok(damaged)
    }

    /// Removes the files that no row refers to.
    pub(crate) fn sweep_files(&self) -> Result<()> {
        let folder = self.files_folder();
        let paths = paths_in(&folder).map_err(|error| StoreError::io(&folder, &error))?;
        paths.chunks(FILES_PER_STEP).try_for_each(|paths| {
            self.write(|db| {
                for path in paths {
                    if !id_of(path).map_or(Ok(false), |id| is_listed(db, id))? && !path.is_dir() {
                        if_found(fs::remove_file(path)).map_err(|error| StoreError::io(path, &error))?;
                    }
                }
                Ok(())
            })
        })
    }

    /// The space that removing all files would free. A file with another hard link, as in an archive, frees none.
    pub(crate) fn size_of_files(&self) -> Result<u64> {
        let folder = self.files_folder();
        let paths = paths_in(&folder).map_err(|error| StoreError::io(&folder, &error))?;
        // Another process may have just removed a file.
        let files = paths.iter().filter_map(|path| path.symlink_metadata().ok());
        Ok(files.filter(|file| !has_other_links(file)).map(|file| file.len()).sum())
    }

    /// The size of the content's file if that has another hard link, and otherwise 0.
    pub(crate) fn linked_size(&self, id: BlobId) -> u64 {
        self.file_path(id).symlink_metadata().ok().filter(has_other_links).map_or(0, |file| file.len())
    }

    /// Makes the links that were added since the last call survive a power cut.
    pub(crate) fn sync_files(&self) -> Result<()> {
        if !self.has_unsynced_files.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let folder = self.files_folder();
        sync_with_parent(&folder).map_err(|error| {
            self.has_unsynced_files.store(true, Ordering::SeqCst);
            StoreError::io(&folder, &error)
        })
    }

    pub(crate) fn files_folder(&self) -> PathBuf {
        self.folder().join("files")
    }

    fn file_path(&self, id: BlobId) -> PathBuf {
        self.files_folder().join(id.to_string())
    }
}

/// Records that the content is kept as a file of this size.
pub(crate) fn list(db: &Connection, id: BlobId, size: u64) -> DbResult<()> {
    if blob::find(db, id)?.is_none() {
        blob::insert(db, id, None, &[], 0)?;
    }
    db.prepare_cached("UPDATE blobs SET file_size = ?, used = ? WHERE hash = ?")?.execute(params![
        size,
        now(),
        id.0
    ])?;
    Ok(())
}

fn is_listed(db: &Connection, id: BlobId) -> DbResult<bool> {
    let mut select = db.prepare_cached("SELECT file_size IS NOT NULL FROM blobs WHERE hash = ?")?;
    Ok(select.query_row([id.0], |row| row.get(0)).optional()?.unwrap_or(false))
}

/// Links `source` into `folder` under the name `id`, replacing what has that name, and returns the file's size.
pub(crate) fn link(source: &Path, folder: &Path, id: BlobId) -> io::Result<u64> {
    let file = source.symlink_metadata()?;
    if !file.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{} is not a regular file", source.display())));
    }
    create_private_folder(folder)?;
    let temporary = folder.join(format!("{id}.new"));
    if_found(fs::remove_file(&temporary))?;
    fs::hard_link(source, &temporary)?;
    fs::rename(&temporary, folder.join(id.to_string()))?;
    // A rename does nothing when both names are links to one file.
    if_found(fs::remove_file(&temporary))?;
    Ok(file.len())
}

/// A missing folder counts as empty.
pub(crate) fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if_found(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// The id that [`link`] named this file after.
pub(crate) fn id_of(path: &Path) -> Option<BlobId> {
    path.file_name()?.to_str()?.parse().ok()
}

/// Syncs a folder, and also the one above it, since the folder itself may be new.
pub(crate) fn sync_with_parent(folder: &Path) -> io::Result<()> {
    folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
}
