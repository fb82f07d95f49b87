//! Files that are too large to hold in memory. The store keeps them as plain files, linked or cloned where possible.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::SeekFrom::{Data, Hole};
use rustix::io::Errno;

use super::Error;
use crate::blob::{BlobId, Blobs};

/// A file above 64 MB is never read into memory or compressed.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reading all of a larger file could hold up a command for minutes.
const MAX_HASHED_BYTES: u64 = 1 << 30;
const SAMPLES: u64 = 256;
const SAMPLE_BYTES: usize = 64 << 10;

/// A copy must leave this much room, so that the database can still be written.
const RESERVE_BYTES: u64 = 8 << 20;

/// The hash of the content. Above 1 GB it is the hash of the size, the modification time and 16 MB of samples, so
/// every copy of such a file must be given the original's time.
pub(crate) fn id(mut file: &File, metadata: &Metadata) -> io::Result<BlobId> {
    let (size, mut hasher) = (metadata.len(), blake3::Hasher::new());
    if size <= MAX_HASHED_BYTES {
        file.rewind()?;
        hasher.update_reader(file.take(size))?;
    } else {
        hasher.update([size as i64, metadata.mtime(), metadata.mtime_nsec()].map(i64::to_le_bytes).as_flattened());
        let (last, mut sample) = (size - SAMPLE_BYTES as u64, vec![0; SAMPLE_BYTES]);
        for offset in (0..SAMPLES - 1).map(|number| last / SAMPLES * number).chain([last]) {
            file.read_exact_at(&mut sample, offset)?;
            hasher.update(&sample);
        }
    }
    Ok(BlobId(*hasher.finalize().as_bytes()))
}

/// Fills the empty file `to` with the content of `from`, keeping its holes. A clone takes no room, and has no limit.
/// A real copy of more than `limit` bytes fails with `FileTooLarge`, and one that would not fit with `StorageFull`.
pub(crate) fn copy(mut from: &File, mut to: &File, limit: u64) -> io::Result<()> {
    let metadata = from.metadata()?;
    if !clone(from, to) {
        let used = metadata.len().min(metadata.blocks() * 512);
        if used > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let disk = rustix::fs::fstatvfs(to)?;
        if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < used + RESERVE_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut position = 0;
        while position < metadata.len() {
            let start = match rustix::fs::seek(from, Data(position)) {
                Err(Errno::NXIO) => break,
                start => start?,
            };
            position = rustix::fs::seek(from, Hole(start))?;
            from.seek(SeekFrom::Start(start))?;
            to.seek(SeekFrom::Start(start))?;
            io::copy(&mut from.take(position - start), &mut to)?;
        }
        to.set_len(metadata.len())?;
    }
    if metadata.len() > MAX_HASHED_BYTES { to.set_modified(metadata.modified()?) } else { Ok(()) }
}

#[cfg(target_os = "linux")]
fn clone(from: &File, to: &File) -> bool {
    rustix::fs::ioctl_ficlone(to, from).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn clone(_: &File, _: &File) -> bool {
    false
}

/// Puts the file at `path` into the store. It may be linked only if nothing will write to it again.
pub(crate) fn keep(blobs: &dyn Blobs, id: BlobId, path: &Path, may_link: bool) -> io::Result<()> {
    if blobs.contains(id)? || (may_link && blobs.put_file(id, path).is_ok()) {
        return Ok(());
    }
    let folder = blobs.staging_folder();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let staged = tempfile::NamedTempFile::new_in(folder)?;
    copy(&File::open(path)?, staged.as_file(), u64::MAX)?;
    staged.as_file().sync_data()?;
    blobs.put_file(id, staged.path())
}

/// Opens the stored content of a version of `path`, checked against its id.
pub(super) fn open(blobs: &dyn Blobs, path: &Path, wanted: BlobId) -> Result<File, Error> {
    let open = || {
        let file = File::open(blobs.file(wanted)?.ok_or(io::ErrorKind::NotFound)?)?;
        match id(&file, &file.metadata()?)? == wanted {
            true => Ok(file),
            false => Err(io::Error::new(io::ErrorKind::InvalidData, "its hash does not match")),
        }
    };
    open().map_err(|source| Error::Missing { path: path.to_owned(), source })
}
