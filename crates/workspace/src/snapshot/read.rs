//! Reading versions from the disk without following links, and moving their contents in and out of the store.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Error, MAX_FILE_BYTES, Skip, Version};
use crate::blob::{BlobId, Blobs};
use crate::locked;

/// The store holds its write lock for each batch, and rewrites much of its index of hashes.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_BLOBS: usize = 2048;
/// A smaller file is not worth a transaction of its own.
const SMALLEST_REVISION: usize = 4096;

/// Opens a folder only to name what is in it, which on Linux needs no permission to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

pub(super) const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A hash of a file's size, times, inode and mode. While it stays the same, so does the content.
pub(super) type Stamp = u64;

/// Matches no file, so that it is read again.
pub(super) const UNTRUSTED: Stamp = 0;

pub(super) struct Stat(pub(super) rustix::fs::Stat);

// The fields' types differ between systems; all of them fit in an i128.
impl Stat {
    /// Nothing if the name does not exist.
    pub(super) fn at(folder: &OwnedFd, name: &OsStr) -> io::Result<Option<Self>> {
        match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(Self(stat))),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.0.st_mode)
    }

    pub(super) fn mode(&self) -> u32 {
        (i128::from(self.0.st_mode) & 0o7777) as u32
    }

    pub(super) fn size(&self) -> u64 {
        i128::from(self.0.st_size) as u64
    }

    pub(super) fn is_storable(&self) -> bool {
        self.kind() == FileType::RegularFile && self.size() <= MAX_FILE_BYTES
    }

    fn is_locked(&self) -> bool {
        locked::is_locked(i128::from(self.0.st_dev) as u64, i128::from(self.0.st_ino) as u64, self.size())
    }

    pub(super) fn stamp(&self) -> Stamp {
        let stat = &self.0;
        let fields: [i128; 7] = [
            stat.st_size.into(),
            stat.st_mtime.into(),
            stat.st_mtime_nsec.into(),
            stat.st_ctime.into(),
            stat.st_ctime_nsec.into(),
            stat.st_ino.into(),
            stat.st_mode.into(),
        ];
        let hash = blake3::hash(fields.map(|field| (field as u64).to_le_bytes()).as_flattened());
        u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index])) | 1
    }

    /// Whether the file system's clock has moved on since the last write. Until it has, another write could leave the
    /// stamp as it is.
    pub(super) fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = (i128::from(self.0.st_ctime), i128::from(self.0.st_ctime_nsec));
        let tick = Duration::from_millis(if nanoseconds == 0 { 2100 } else { 50 });
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        seconds * 1_000_000_000 + nanoseconds < now.saturating_sub(tick).as_nanos() as i128
    }
}

/// The version of `name`, with its content if it is a file.
pub(super) fn version(folder: &OwnedFd, name: &OsStr, stat: &Stat) -> (Version, Option<Vec<u8>>) {
    let read = match stat.kind() {
        FileType::Directory => Ok((Version::Directory { mode: stat.mode() }, None)),
        FileType::Symlink => rustix::fs::readlinkat(folder, name, Vec::new())
            .map(|target| (Version::Symlink { target: OsString::from_vec(target.into_bytes()).into() }, None))
            .map_err(io::Error::from),
        FileType::RegularFile if !stat.is_storable() => Ok((Skip::TooLarge.into(), None)),
        FileType::RegularFile if stat.is_locked() => Ok((Skip::Unreadable.into(), None)),
        FileType::RegularFile => {
            content(folder, name, stat.size(), MAX_FILE_BYTES + 1).map(|content| match content.len() as u64 {
                size if size > MAX_FILE_BYTES => (Skip::TooLarge.into(), None),
                size => (Version::File { blob: BlobId::of(&content), mode: stat.mode(), size }, Some(content)),
            })
        }
        _ => Ok((Skip::Special.into(), None)),
    };
    read.unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => (Version::Absent, None),
        _ => (Skip::Unreadable.into(), None),
    })
}

/// Like [`version`], for a name that has not been looked at yet.
pub(super) fn current(folder: &OwnedFd, name: &OsStr) -> (Version, Option<Vec<u8>>) {
    match Stat::at(folder, name) {
        Ok(Some(stat)) => version(folder, name, &stat),
        Ok(None) => (Version::Absent, None),
        Err(_) => (Skip::Unreadable.into(), None),
    }
}

/// At most `cap` bytes of a file. It does not block even if a pipe has taken the file's place.
pub(super) fn content(folder: &OwnedFd, name: &OsStr, size: u64, cap: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
    let mut content = Vec::with_capacity(size.min(cap) as usize + 1);
    file.take(cap).read_to_end(&mut content)?;
    Ok(content)
}

/// Where a path leads when no link is followed.
pub(super) enum Place<'a> {
    In(OwnedFd, &'a OsStr),
    /// A parent is missing or is a file.
    Nowhere,
    BehindLink,
}

/// Opens the parent of `path` one folder at a time, from `root` unless the path is absolute.
pub(super) fn locate<'a>(root: &Path, path: &'a Path) -> io::Result<Place<'a>> {
    let plain = path.components().all(|part| matches!(part, Component::Normal(_) | Component::RootDir));
    let (true, Some(parent), Some(name)) = (plain, path.parent(), path.file_name()) else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is not in its plain form"));
    };
    let start = if path.is_absolute() { Path::new("/") } else { root };
    let mut folder = match rustix::fs::open(start, PASS_THROUGH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(Place::Nowhere),
        folder => folder?,
    };
    for part in parent.iter().skip(usize::from(path.is_absolute())) {
        folder = match rustix::fs::openat(&folder, part, PASS_THROUGH | FOLDER, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {
                let link = Stat::at(&folder, part)?.is_some_and(|stat| stat.kind() == FileType::Symlink);
                return Ok(if link { Place::BehindLink } else { Place::Nowhere });
            }
            next => next?,
        };
    }
    Ok(Place::In(folder, name))
}

/// The stored content of a version of `path`, checked against its hash.
pub(super) fn fetch(blobs: &dyn Blobs, path: &Path, id: BlobId) -> Result<Vec<u8>, Error> {
    let checked = |content: Vec<u8>| match BlobId::of(&content) == id {
        true => Ok(content),
        false => Err(io::Error::new(io::ErrorKind::InvalidData, "its hash does not match")),
    };
    blobs.get(id).and_then(checked).map_err(|source| Error::Missing { path: path.to_owned(), source })
}

/// Contents on their way to the store. Threads may share one.
pub(super) struct Batch<'a> {
    blobs: &'a dyn Blobs,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    ids: HashSet<BlobId>,
    contents: Vec<(BlobId, Vec<u8>)>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub(super) fn new(blobs: &'a dyn Blobs) -> Self {
        Self { blobs, waiting: Mutex::default() }
    }

    /// Queues the content, if there is any, and hands its version back.
    pub(super) fn keep(&self, (version, content): (Version, Option<Vec<u8>>)) -> Result<Version, Error> {
        let Some((id, content)) = version.blob().zip(content) else { return Ok(version) };
        let mut waiting = self.waiting.lock();
        if waiting.ids.insert(id) {
            waiting.bytes += content.len();
            waiting.contents.push((id, content));
        }
        if waiting.bytes >= BATCH_BYTES || waiting.contents.len() >= BATCH_BLOBS {
            let full = mem::take(&mut *waiting);
            drop(waiting);
            self.put(&full)?;
        }
        Ok(version)
    }

    /// Like [`Self::keep`], for a file that was `before` until now.
    pub(super) fn keep_after(
        &self,
        before: Option<&Version>,
        now: (Version, Option<Vec<u8>>),
    ) -> Result<Version, Error> {
        match (before.and_then(Version::blob), now.0.blob(), &now.1) {
            (Some(earlier), Some(id), Some(content)) if earlier != id && content.len() >= SMALLEST_REVISION => {
                self.blobs.put_revision(id, content, earlier).map_err(Error::Store).map(|()| now.0)
            }
            _ => self.keep(now),
        }
    }

    pub(super) fn flush(&self) -> Result<(), Error> {
        let rest = mem::take(&mut *self.waiting.lock());
        if rest.contents.is_empty() { Ok(()) } else { self.put(&rest) }
    }

    fn put(&self, waiting: &Waiting) -> Result<(), Error> {
        let blobs: Vec<_> = waiting.contents.iter().map(|(id, content)| (*id, &content[..])).collect();
        self.blobs.put(&blobs).map_err(Error::Store)
    }
}
