//! Keeps Cairn from filling the disk that its own database is on.
//!
//! Each kind of write must leave a reserve free. More important writes have a smaller one, so they fail last.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::StatVfs;

use crate::blob::Blobs;

/// For the journal's optional writes: storing a command's results, and moving copies into the database.
pub(crate) const OPTIONAL_RESERVE: u64 = 16 << 20;
/// For copies and snapshots.
pub(crate) const COPY_RESERVE: u64 = 8 << 20;
/// For an undo. The space that remains is for the session log.
pub(crate) const LAST_RESERVE: u64 = 2 << 20;

/// How many bytes can be written before only `reserve` is free. Some file systems report no size.
fn spare(disk: &StatVfs, reserve: u64) -> u64 {
    if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize).saturating_sub(reserve) }
}

/// How many more bytes the disk of this path can take.
pub fn free_space(path: &Path) -> io::Result<u64> {
    Ok(spare(&rustix::fs::statvfs(path)?, 0))
}

fn store_folder(blobs: &dyn Blobs) -> Option<PathBuf> {
    blobs.staging_folder().ancestors().find(|folder| folder.exists()).map(Into::into)
}

/// How much content the database can take. It is written twice, first to the database's own log.
pub(crate) fn in_database(blobs: &dyn Blobs, reserve: u64) -> io::Result<u64> {
    store_folder(blobs).map_or(Ok(u64::MAX), |folder| Ok(spare(&rustix::fs::statvfs(folder)?, reserve) / 2))
}

/// Fails with `StorageFull` if writing `bytes` to `file` would leave less than `reserve` free.
pub(crate) fn require(file: &File, bytes: u64, reserve: u64) -> io::Result<()> {
    match spare(&rustix::fs::fstatvfs(file)?, reserve) {
        spare if spare == 0 || spare < bytes => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    }
}

pub(crate) fn is_on_disk_of_store(blobs: &dyn Blobs, file: &File) -> io::Result<bool> {
    store_folder(blobs).map_or(Ok(false), |folder| Ok(folder.metadata()?.dev() == file.metadata()?.dev()))
}
