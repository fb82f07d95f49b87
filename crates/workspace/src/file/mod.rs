//! Reading files without hanging, and replacing them whole or not at all.

mod aside;
mod checked;
mod fcntl;
mod lock;
mod private;
mod retry;
mod sqlite;
mod staged;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

pub use aside::SetAside;
pub(crate) use fcntl::has_writers;
pub use lock::{EditLocks, LockKey};
pub use private::{create_private_folder, is_open_to_others, make_folder_private, private_options, replace_private};
pub use retry::{retry_while_busy, retry_while_busy_async};
pub use sqlite::idle_database_uri;
pub use staged::Staged;

use crate::locked;

const LONGEST_LEASE_WAIT: Duration = Duration::from_secs(1);

/// Opens a regular file for reading. Anything else is refused, since a pipe or a device may never end.
pub fn open(path: &Path) -> io::Result<File> {
    open_for(path, OFlags::RDONLY)
}

fn open_for(path: &Path, access: OFlags) -> io::Result<File> {
    // Opening a device can have side effects, so check the type first. Check again afterwards, in case it was swapped.
    let found = path.metadata()?;
    require_regular(&found)?;
    if locked::is_locked(found.dev(), found.ino(), found.len()) {
        return Err(io::Error::other("it is Cairn's own database"));
    }
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    // Opening fails in this way while another process holds a lease on the file, as Cairn does for a moment.
    let opened = retry_while_busy(LONGEST_LEASE_WAIT, || rustix::fs::open(path, flags, Mode::empty()));
    let file = File::from(opened?);
    require_regular(&file.metadata()?)?;
    Ok(file)
}

/// The content of a regular file of at most `limit` bytes, or `None` if there is no file.
pub fn read(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_found(open(path))? else { return Ok(None) };
    let too_large =
        || io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {}", crate::size::describe(limit)));
    let size = file.metadata()?.len();
    if size > limit {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
    let length = file.take(limit.saturating_add(1)).read_to_end(&mut content)?;
    if length as u64 > limit { Err(too_large()) } else { Ok(Some(content)) }
}

/// Gives the file at the absolute `path` this content, durably. See [`Staged`].
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    Staged::new(path, content, None)?.commit()
}

/// The numbers of a file's device and inode, which stay the same when the file is renamed.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Whether the file has more than one hard link.
pub fn has_other_links(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

pub fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// The temporary name, beside `target`, that is used while `target` is replaced or deleted. It is always the same.
///
/// After a crash it holds the content that was about to be written, or the previous content of `target`. The next
/// write of `target` removes it.
pub fn temporary_name(target: &Path) -> PathBuf {
    let hash = blake3::hash(target.file_name().unwrap_or_default().as_encoded_bytes()).to_hex();
    target.with_file_name(format!(".cairn-{}", &hash[..16]))
}

/// Returns false, and does nothing, if `to` exists.
fn rename_if_free(from: &Path, to: &Path) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        Err(error) if !is_unsupported(error) => Err(error.into()),
        Err(_) if if_found(to.symlink_metadata())?.is_some() => Ok(false),
        Err(_) => fs::rename(from, to).map(|()| true),
    }
}

/// Whether a rename failed because the system or the file system lacks the flag that it was given.
pub(crate) fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP].contains(&error)
}

/// A failure is only logged, since the change is already made and some file systems cannot sync a folder.
fn sync_parent(path: &Path) {
    if let Err(error) = parent(path).and_then(File::open).and_then(|folder| folder.sync_all()) {
        tracing::debug!(%error, path = %path.display(), "the folder was not synced");
    }
}

fn parent(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| ErrorKind::IsADirectory.into())
}

/// Turns the error for a missing file or folder into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    let (kind, what) = match metadata.file_type() {
        found if found.is_file() => return Ok(()),
        found if found.is_dir() => (ErrorKind::IsADirectory, "a folder"),
        found if found.is_fifo() => (ErrorKind::InvalidInput, "a named pipe"),
        found if found.is_socket() => (ErrorKind::InvalidInput, "a socket"),
        _ => (ErrorKind::InvalidInput, "a device"),
    };
    Err(io::Error::new(kind, format!("it is {what}, not a regular file")))
}
