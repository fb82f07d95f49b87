//! Reads versions from the disk without following links, and moves their contents into and out of the store.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Error, Inode, MAX_FILE_BYTES, Skip, Version, disk_space, large};
use crate::blob::{BlobId, Blobs};
use crate::locked;

/// Bounds one batch. For each batch, the store holds its write lock and rewrites much of its index of hashes.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_BLOBS: usize = 2048;
/// A smaller file is batched instead of stored as a revision, which takes a transaction of its own.
const SMALLEST_REVISION: usize = 4096;

/// Opens a folder only to name what is in it, which on Linux needs no permission to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

pub(crate) const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A hash of a file's size, times, inode and mode. While it stays the same, so does the content.
pub(crate) type Stamp = u64;

/// A stamp that matches no file, so that the file is read again.
pub(crate) const UNTRUSTED: Stamp = 0;

/// A number that changes with each write to the file. `None` if there is no file, or if it was written so recently that
/// another write could leave the number as it is.
pub fn stable_stamp(path: &Path) -> Option<u64> {
    rustix::fs::stat(path).ok().map(Stat).filter(Stat::has_stable_stamp).map(|stat| stat.stamp())
}

pub(crate) struct Stat(pub(crate) rustix::fs::Stat);

// The fields' types differ between systems; all of them fit in an i128.
impl Stat {
    /// `None` if the name does not exist.
    pub(crate) fn at(folder: impl AsFd, name: &OsStr) -> io::Result<Option<Self>> {
        match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(Self(stat))),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.0.st_mode)
    }

    pub(crate) fn mode(&self) -> u32 {
        (i128::from(self.0.st_mode) & 0o7777) as u32
    }

    pub(crate) fn size(&self) -> u64 {
        i128::from(self.0.st_size) as u64
    }

    /// The device and the inode's number.
    pub(crate) fn key(&self) -> (u64, u64) {
        (i128::from(self.0.st_dev) as u64, i128::from(self.0.st_ino) as u64)
    }

    pub(crate) fn is_storable(&self) -> bool {
        self.kind() == FileType::RegularFile && self.size() <= MAX_FILE_BYTES
    }

    pub(crate) fn is_own(&self) -> bool {
        self.0.st_uid == rustix::process::geteuid().as_raw()
    }

    /// Whether it is a file of the user's whose mode forbids them to read it.
    pub(crate) fn is_own_and_unreadable(&self) -> bool {
        self.kind() == FileType::RegularFile && self.mode() & 0o400 == 0 && self.is_own()
    }

    pub(crate) fn is_locked(&self) -> bool {
        let (device, inode) = self.key();
        locked::is_locked(device, inode, self.size())
    }

    pub(crate) fn stamp(&self) -> Stamp {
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
    pub(crate) fn has_stable_stamp(&self) -> bool {
        let (seconds, nanoseconds) = (i128::from(self.0.st_ctime), i128::from(self.0.st_ctime_nsec));
        let tick = Duration::from_millis(if nanoseconds == 0 { 2100 } else { 50 });
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        seconds * 1_000_000_000 + nanoseconds < now.saturating_sub(tick).as_nanos() as i128
    }
}

/// A version, with its content if it is a file of at most [`MAX_FILE_BYTES`].
pub(crate) type Loaded = (Version, Option<Vec<u8>>);

pub(crate) fn version(folder: impl AsFd, name: &OsStr, stat: &Stat) -> Loaded {
    version_by(&folder, name, stat, || open(&folder, name))
}

/// Like [`version`], but opens a file [as its owner](open_as_owner).
pub(crate) fn version_as_owner(folder: impl AsFd, name: &OsStr, stat: &Stat) -> Loaded {
    version_by(&folder, name, stat, || open_as_owner(&folder, name, stat))
}

fn version_by(folder: impl AsFd, name: &OsStr, stat: &Stat, open: impl FnOnce() -> io::Result<File>) -> Loaded {
    let read = match stat.kind() {
        FileType::Directory => Ok((Version::Directory { mode: stat.mode() }, None)),
        FileType::Symlink => rustix::fs::readlinkat(folder, name, Vec::new())
            .map(|target| (Version::Symlink { target: OsString::from_vec(target.into_bytes()).into() }, None))
            .map_err(io::Error::from),
        FileType::RegularFile if stat.is_locked() => Ok((Skip::Unreadable.into(), None)),
        FileType::RegularFile => open().and_then(|file| load(&file)),
        _ => Ok((Skip::Special.into(), None)),
    };
    read.unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => (Version::Absent, None),
        _ => (Skip::Unreadable.into(), None),
    })
}

/// Like [`version_as_owner`], for a caller that has no [`Stat`] yet.
pub(crate) fn current(folder: impl AsFd, name: &OsStr) -> Loaded {
    match Stat::at(&folder, name) {
        Ok(Some(stat)) => version_as_owner(folder, name, &stat),
        Ok(None) => (Version::Absent, None),
        Err(_) => (Skip::Unreadable.into(), None),
    }
}

/// Opens a file for reading. It does not block even if a pipe has taken the file's place.
pub(crate) fn open(folder: impl AsFd, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?))
}

/// Like [`open`], but briefly makes one of the user's own files readable if it is not. That changes its stamp and could
/// revert a concurrent `chmod`, so do not use it on a file that a command is working on.
pub(crate) fn open_as_owner(folder: impl AsFd, name: &OsStr, stat: &Stat) -> io::Result<File> {
    let mode = |bits: u32| Mode::from_raw_mode(bits as _);
    match open(&folder, name) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && stat.is_own_and_unreadable() => {
            let now = Stat::at(&folder, name)?.filter(|now| (now.key(), now.mode()) == (stat.key(), stat.mode()));
            now.ok_or(error)?;
            rustix::fs::chmodat(&folder, name, mode(stat.mode() | 0o400), AtFlags::empty())?;
            let opened = open(&folder, name);
            rustix::fs::chmodat(&folder, name, mode(stat.mode()), AtFlags::empty())?;
            opened
        }
        opened => opened,
    }
}

/// The version of a file that was just opened.
pub(crate) fn load(file: &File) -> io::Result<Loaded> {
    let metadata = file.metadata()?;
    let (mode, inode) = (metadata.mode() & 0o7777, Inode::of(&metadata));
    if metadata.len() > MAX_FILE_BYTES {
        return Ok((Version::File { blob: large::id(file, &metadata)?, mode, size: metadata.len(), inode }, None));
    }
    // What is appended while the file is being read belongs to a later version.
    let mut content = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut content)?;
    Ok((Version::File { blob: BlobId::of(&content), mode, size: content.len() as u64, inode }, Some(content)))
}

/// The version at `path`, without following links. It is `Absent` if a folder above it is missing or is a link.
pub(crate) fn at(root: &Path, path: &Path) -> io::Result<Loaded> {
    Ok(match locate(root, path)? {
        PathLookup::In(folder, name) => current(folder, name),
        PathLookup::Nowhere | PathLookup::BehindLink => (Version::Absent, None),
    })
}

/// Where a path leads when no link is followed.
pub(crate) enum PathLookup<'a> {
    In(OwnedFd, &'a OsStr),
    /// A parent is missing or is a file.
    Nowhere,
    BehindLink,
}

/// Opens the parent of `path` one folder at a time, from `root` unless the path is absolute.
pub(crate) fn locate<'a>(root: &Path, path: &'a Path) -> io::Result<PathLookup<'a>> {
    let plain = path.components().all(|part| matches!(part, Component::Normal(_) | Component::RootDir));
    let (true, Some(parent), Some(name)) = (plain, path.parent(), path.file_name()) else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is not in its plain form"));
    };
    let start = if path.is_absolute() { Path::new("/") } else { root };
    let mut folder = match rustix::fs::open(start, PASS_THROUGH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(PathLookup::Nowhere),
        folder => folder?,
    };
    for part in parent.iter().skip(usize::from(path.is_absolute())) {
        folder = match rustix::fs::openat(&folder, part, PASS_THROUGH | FOLDER, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {
                let link = Stat::at(&folder, part)?.is_some_and(|stat| stat.kind() == FileType::Symlink);
                return Ok(if link { PathLookup::BehindLink } else { PathLookup::Nowhere });
            }
            next => next?,
        };
    }
    Ok(PathLookup::In(folder, name))
}

/// Whether `path` has this version now.
pub(crate) fn is_at(root: &Path, path: &Path, version: &Version) -> bool {
    match version {
        Version::Unread { .. } => is_unread_at(&root.join(path), version),
        _ => at(root, path).is_ok_and(|(found, _)| found == *version),
    }
}

pub(super) fn is_unread_at(path: &Path, version: &Version) -> bool {
    matches!(version, Version::Unread { inode } if Inode::at(path).is_some_and(|found| found.id == *inode))
}

/// The stored content of a version of `path`, checked against its hash.
pub(crate) fn fetch(blobs: &dyn Blobs, path: &Path, id: BlobId) -> Result<Vec<u8>, Error> {
    let checked = |content: Vec<u8>| match BlobId::of(&content) == id {
        true => Ok(content),
        false => Err(io::Error::new(io::ErrorKind::InvalidData, "its hash does not match")),
    };
    // On a disk with little room, a content of any size may be kept as a file.
    let from_file = |error| {
        let mut content = Vec::new();
        File::open(blobs.file(id)?.ok_or(error)?)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
        Ok(content)
    };
    let content = blobs.get(id).or_else(from_file).and_then(checked);
    content.map_err(|source| Error::Missing { path: path.to_owned(), source })
}

/// Collects contents to write them to the store together. Threads may share a batch.
pub(crate) struct Batch<'a> {
    blobs: &'a dyn Blobs,
    /// How many bytes of the store's disk must stay free.
    reserve: u64,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    ids: HashSet<BlobId>,
    contents: Vec<(BlobId, Vec<u8>)>,
    bytes: usize,
    /// How many bytes the store had space for when the first of these contents was queued.
    room: Option<u64>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(blobs: &'a dyn Blobs, reserve: u64) -> Self {
        Self { blobs, reserve, waiting: Mutex::default() }
    }

    /// Whether a content of this size can be queued without using up the reserve.
    pub(crate) fn has_room(&self, size: u64) -> Result<bool, Error> {
        let mut waiting = self.waiting.lock();
        let room = waiting.room.map_or_else(|| disk_space::in_database(self.blobs, self.reserve), Ok);
        Ok(*waiting.room.insert(room.map_err(Error::Store)?) > waiting.bytes as u64 + size)
    }

    /// Queues the content, if there is any, and hands its version back. Fails with [`Error::NoRoom`] for a new content
    /// that does not fit.
    pub(crate) fn keep(&self, (version, content): Loaded) -> Result<Version, Error> {
        let Some((id, content)) = version.blob().zip(content) else { return Ok(version) };
        if !self.has_room(content.len() as u64)? {
            let is_waiting = self.waiting.lock().ids.contains(&id);
            let is_kept = is_waiting || self.blobs.contains(id).map_err(Error::Store)?;
            return if is_kept { Ok(version) } else { Err(Error::NoRoom) };
        }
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

    /// Like [`Self::keep`], but may store the content as a revision of the file's previous version, `before`.
    pub(crate) fn keep_after(&self, before: Option<&Version>, now: Loaded) -> Result<Version, Error> {
        match (before.and_then(Version::blob), now.0.blob(), &now.1) {
            (Some(earlier), Some(id), Some(content))
                if earlier != id && content.len() >= SMALLEST_REVISION && self.has_room(content.len() as u64)? =>
            {
                if self.waiting.lock().ids.contains(&earlier) {
                    self.flush()?;
                }
                self.blobs.put_revision(id, content, earlier).map_err(Error::Store)?;
                self.waiting.lock().room = None;
                Ok(now.0)
            }
            _ => self.keep(now),
        }
    }

    pub(crate) fn flush(&self) -> Result<(), Error> {
        let rest = mem::take(&mut *self.waiting.lock());
        if rest.contents.is_empty() { Ok(()) } else { self.put(&rest) }
    }

    fn put(&self, waiting: &Waiting) -> Result<(), Error> {
        let blobs: Vec<_> = waiting.contents.iter().map(|(id, content)| (*id, &content[..])).collect();
        self.blobs.put(&blobs).map_err(Error::Store)
    }
}

/// The clock that gives files their times, which lags behind the usual one by up to a tick.
pub(crate) fn file_system_time() -> SystemTime {
    #[cfg(target_os = "linux")]
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    #[cfg(not(target_os = "linux"))]
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
    UNIX_EPOCH + Duration::try_from(now).unwrap_or_default()
}
