//! Resolves a name that another process passes to a system call into a real path.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use libc::{AT_FDCWD, c_int};
use rustix::fs::{Mode, OFlags};

use crate::operation::Operation;

/// The kernel's own limit on symbolic links in a path.
const MAX_LINKS: usize = 40;
/// How long a folder's path is cached. Someone other than the command may rename the folder.
const TRUST: Duration = Duration::from_millis(20);

/// The paths that refer to the calling process, and their equivalents under `/proc/THREAD`.
const OWN: [(&str, &str); 6] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

#[derive(Default)]
pub(super) struct Resolver {
    /// The real paths of recent folders, by device and inode.
    folders: HashMap<(u64, u64), PathBuf>,
    since: Option<Instant>,
    /// Set once a process of the command has tried to change its root. It cannot mount anything, since Landlock forbids that.
    pub(super) may_have_other_root: bool,
}

impl Resolver {
    /// [`Self::resolve`] for a file that a sandboxed command opens for reading. Most are absolute paths without links,
    /// which need no look at the process.
    pub(super) fn resolve_read(&mut self, thread: u32, folder: c_int, name: PathBuf) -> io::Result<Option<PathBuf>> {
        if name.is_absolute() && !self.may_have_other_root && crate::path::has_no_links(&name) {
            return Ok(Some(name.components().collect()));
        }
        self.resolve(thread, folder, &name, true)
    }

    /// Resolves `name` as `thread` sees it from its descriptor `folder`. An empty name means the descriptor itself.
    /// `None` if no file can be there, as with a pipe or a missing folder.
    pub(super) fn resolve(
        &mut self,
        thread: u32,
        folder: c_int,
        name: &Path,
        follows_links: bool,
    ) -> io::Result<Option<PathBuf>> {
        if ["/dev/null", "/dev/tty"].iter().any(|device| name == Path::new(device)) {
            return Ok(None);
        }
        let base =
            if folder == AT_FDCWD { format!("/proc/{thread}/cwd") } else { format!("/proc/{thread}/fd/{folder}") };
        let found = match name.as_os_str().is_empty() {
            true => std::fs::read_link(base).map(|path| Some(path).filter(|path| path.is_absolute())),
            false => self.follow(thread, seen_by(thread, Path::new(&base), name), follows_links),
        };
        // The call will fail for the same reason, unless the process hides its own descriptors.
        found.or_else(|error| match error.kind() {
            ErrorKind::Unsupported => Err(error),
            _ => Ok(None),
        })
    }

    fn follow(&mut self, thread: u32, mut path: PathBuf, follows_links: bool) -> io::Result<Option<PathBuf>> {
        for _ in 0..MAX_LINKS {
            // This drops a trailing slash or dot.
            let mut parts = path.components();
            let (Some(Component::Normal(name)), parent) = (parts.next_back(), parts.as_path()) else {
                return self.real_folder(&path).map(Some);
            };
            let plain = parent.join(name);
            match follows_links.then(|| plain.read_link().ok()).flatten() {
                Some(target) => path = seen_by(thread, parent, &target),
                None => return Ok(Some(self.real_folder(parent)?.join(name))),
            }
        }
        Ok(None)
    }

    fn real_folder(&mut self, folder: &Path) -> io::Result<PathBuf> {
        if self.since.is_none_or(|since| since.elapsed() > TRUST) {
            self.folders.clear();
            self.since = Some(Instant::now());
        }
        let found = rustix::fs::stat(folder)?;
        let key = (found.st_dev, found.st_ino);
        if let Some(known) = self.folders.get(&key) {
            return Ok(known.clone());
        }
        let opened = rustix::fs::open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let real = std::fs::read_link(format!("/proc/self/fd/{}", opened.as_raw_fd()))?;
        if !real.metadata().is_ok_and(|here| (here.dev(), here.ino()) == key) {
            let is_gone = rustix::fs::fstat(&opened)?.st_nlink == 0 || real.starts_with("/proc");
            let hidden = || io::Error::new(ErrorKind::Unsupported, "it sees other folders than Cairn does");
            return Err(if is_gone { ErrorKind::NotFound.into() } else { hidden() });
        }
        self.folders.insert(key, real.clone());
        Ok(real)
    }

    /// Drops the cached folders whose paths a rename or a removal is about to invalidate.
    pub(super) fn forget(&mut self, operation: &Operation) {
        let is_affected = |folder: &Path| match operation {
            Operation::Remove(path) => folder == path,
            Operation::Rename { from, to, .. } => folder.starts_with(from) || folder.starts_with(to),
            _ => false,
        };
        self.folders.retain(|_, folder| !is_affected(folder));
    }
}

/// A path by which this process reaches what `name` means to `thread`. A relative `name` starts from `base`.
fn seen_by(thread: u32, base: &Path, name: &Path) -> PathBuf {
    let Ok(from_root) = name.strip_prefix("/") else { return base.join(name) };
    let own = OWN.iter().find_map(|(prefix, place)| Some((*place, name.strip_prefix(prefix).ok()?)));
    let (place, rest) = own.unwrap_or(("root", from_root));
    Path::new(&format!("/proc/{thread}")).join(place).join(rest)
}
