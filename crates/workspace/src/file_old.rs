//! Reading files without hanging, and replacing them whole or not at all.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags, XattrFlags};
use tempfile::TempPath;

use crate::{locked, path};

const TEMPORARY_PREFIX: &str = ".cairn-";

/// Opens a regular file for reading. Anything else is refused, since a pipe or a device may never end.
pub fn open(path: &Path) -> io::Result<File> {
    // Merely opening a device can have effects, so look first; and look again, in case it was swapped.
    let found = path.metadata()?;
    require_regular(&found)?;
    if locked::is_locked(found.dev(), found.ino(), found.len()) {
        return Err(io::Error::other("it is Cairn's own database"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    require_regular(&file.metadata()?)?;
    Ok(file)
}

/// The content of a regular file of at most `limit` bytes, or `None` if there is no file.
pub fn read(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_found(open(path))? else { return Ok(None) };
    let too_large = || io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {limit} bytes"));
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

/// New content that is on the disk but not yet in its place. Dropping it leaves no trace.
///
/// Symbolic links are followed, missing folders are made, and a read-only file is refused. The file keeps its mode,
/// owner, extended attributes and hard links. Where a rename would lose the owner or a link, or is not allowed, the
/// file is overwritten in place, and restored if that fails.
pub struct Staged<'a> {
    target: PathBuf,
    content: &'a [u8],
    /// With `in_place` it is the copy that survives a crash halfway, if the folder takes one.
    copy: Option<TempPath>,
    in_place: bool,
    /// Comes after `copy`, so that the folders are empty when it is dropped.
    folders: NewFolders,
}

impl<'a> Staged<'a> {
    /// `mode` is for a file that does not exist yet.
    pub fn new(path: &Path, content: &'a [u8], mode: Option<Permissions>) -> io::Result<Self> {
        let target = path::real(path)?;
        let existing = if_found(target.metadata())?;
        if let Some(existing) = &existing {
            require_regular(existing)?;
            rustix::fs::access(&target, Access::WRITE_OK)?;
        }
        let folders = NewFolders::create(parent(&target)?)?;
        let mode = existing.as_ref().map(Metadata::permissions).or(mode);
        let at_first = Permissions::from_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let made =
            tempfile::Builder::new().prefix(TEMPORARY_PREFIX).permissions(at_first).tempfile_in(parent(&target)?);
        let (mut file, copy) = match made {
            Ok(made) => made.into_parts(),
            Err(error) if existing.is_some() && is_refusal(&error) => {
                return Ok(Self { target, content, copy: None, in_place: true, folders });
            }
            Err(error) => return Err(error),
        };
        file.write_all(content)?;
        let in_place = existing.is_some_and(|old| old.nlink() > 1 || inherit(&file, &target, &old).is_err());
        // After the owner, since changing that clears the set-id bits.
        if let Some(mode) = mode.filter(|_| !in_place)
            && file.metadata()?.permissions() != mode
        {
            file.set_permissions(mode)?;
        }
        file.sync_all()?;
        Ok(Self { target, content, copy: Some(copy), in_place, folders })
    }

    /// After an error the file is as it was, unless the error says otherwise.
    pub fn commit(mut self) -> io::Result<()> {
        match self.copy.take() {
            Some(copy) if !self.in_place => match copy.persist(&self.target) {
                Ok(()) => {}
                // A file that is mounted on its own, as in containers, cannot be renamed over.
                Err(failed) if failed.error.kind() == ErrorKind::ResourceBusy => overwrite(&self.target, self.content)?,
                Err(failed) => return Err(failed.error),
            },
            _kept_meanwhile => overwrite(&self.target, self.content)?,
        }
        sync_parent(&self.target);
        self.folders.0.drain(..).for_each(|folder| sync_parent(&folder));
        Ok(())
    }
}

/// A file or link that was moved out of the way, to be either deleted or put back.
#[must_use]
pub struct SetAside {
    original: PathBuf,
    aside: PathBuf,
}

impl SetAside {
    pub fn new(path: &Path) -> io::Result<Self> {
        let aside = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(parent(path)?)?.into_temp_path();
        fs::rename(path, &aside)?;
        Ok(Self { original: path.to_owned(), aside: aside.keep()? })
    }

    pub fn delete(self) -> io::Result<()> {
        fs::remove_file(&self.aside).inspect(|()| sync_parent(&self.original))
    }

    pub fn restore(self) -> io::Result<()> {
        fs::rename(&self.aside, &self.original).inspect(|()| sync_parent(&self.original))
    }
}

/// Folders that were made for a file, outermost first. They go again if the file never arrives.
struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    fn create(folder: &Path) -> io::Result<Self> {
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        let mut made = Self(Vec::new());
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Ok(()) => made.0.push(folder.to_owned()),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Ok(made)
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in self.0.iter().rev() {
            if let Err(error) = fs::remove_dir(folder) {
                tracing::debug!(%error, folder = %folder.display(), "a new folder stays");
            }
        }
    }
}

/// Gives `new` the owner and the extended attributes, access lists among them, of the file at `path`.
fn inherit(new: &File, path: &Path, old: &Metadata) -> io::Result<()> {
    let ours = new.metadata()?;
    if (ours.uid(), ours.gid()) != (old.uid(), old.gid()) {
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    let (mut names, mut value) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    // Many file systems have no attributes at all.
    let length = rustix::fs::listxattr(path, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let copied = rustix::fs::getxattr(path, name, &mut value[..])
            .and_then(|length| rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty()));
        if let Err(error) = copied {
            tracing::debug!(%error, path = %path.display(), "an extended attribute was not kept");
        }
    }
    Ok(())
}

fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let put = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    put(content).map_err(|error| match put(&old) {
        Ok(()) => error,
        Err(second) => io::Error::new(error.kind(), format!("{error}, and it could not be restored: {second}")),
    })
}

/// The change has been made by now and some file systems cannot sync a folder, so a failure is only logged.
fn sync_parent(path: &Path) {
    if let Err(error) = parent(path).and_then(File::open).and_then(|folder| folder.sync_all()) {
        tracing::debug!(%error, path = %path.display(), "the folder was not synced");
    }
}

fn parent(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| ErrorKind::IsADirectory.into())
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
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
