//! Makes paths absolute or relative, and resolves their links whether or not the file exists yet.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// How many entries of a folder are compared with a name that is not found as it is written.
const MOST_NAMES_COMPARED: usize = 200_000;
/// The limit that Linux sets on symbolic links in a path.
const MOST_LINKS: usize = 40;

/// Makes `given` absolute, starting from `base`. A leading `~` means `home`. This does not access the disk.
pub fn absolute(given: impl AsRef<Path>, base: &Path, home: &Path) -> PathBuf {
    let given = given.as_ref();
    given.strip_prefix("~").map_or_else(|_| base.join(given), |rest| home.join(rest)).components().collect()
}

/// Resolves each `..` in the absolute `path` by dropping the name before it. This does not access the disk.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
    }
    resolved
}

/// Spells the names in the absolute `path` as they are stored. Unicode can write `é` as one character or as two, and
/// most Linux file systems treat those as different names. A name that exists as it is written, or in no form, is kept.
pub fn as_stored(path: PathBuf) -> PathBuf {
    if path.as_os_str().is_ascii() {
        return path;
    }
    let mut reached = PathBuf::new();
    for name in &path {
        let is_missing = !name.is_ascii() && reached.join(name).symlink_metadata().is_err();
        let stored = name.to_str().filter(|_| is_missing).and_then(|wanted| {
            let names = reached.read_dir().ok()?.flatten().take(MOST_NAMES_COMPARED).map(|entry| entry.file_name());
            names.filter(|other| other.to_str().is_some_and(|other| other.nfc().eq(wanted.nfc()))).min()
        });
        reached.push(stored.as_deref().unwrap_or(name));
    }
    reached
}

/// Converts bytes to a path. They need not be UTF-8.
pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> PathBuf {
    OsString::from_vec(bytes.into()).into()
}

/// A fast check with one system call. Resolving each component takes one or two for every folder.
#[cfg(target_os = "linux")]
pub(crate) fn has_no_links(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let open = || openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    path.iter().all(|name| name != "..") && matches!(open(), Ok(_) | Err(rustix::io::Errno::NOENT))
}

#[cfg(not(target_os = "linux"))]
fn has_no_links(_: &Path) -> bool {
    false
}

/// The place that writing to the absolute `path` would reach: every link is followed, dangling ones too, and what
/// does not exist is kept as it is written.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    if !path.is_absolute() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the path is not absolute"));
    }
    if has_no_links(path) {
        return Ok(path.components().collect());
    }
    if let Ok(existing) = path.canonicalize() {
        return Ok(existing);
    }
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut reached, mut ahead, mut links) = (PathBuf::new(), reversed(path), 0);
    while let Some(name) = ahead.pop() {
        if name == ".." {
            reached.pop();
        } else if name != "." {
            reached.push(name);
            match reached.symlink_metadata() {
                Ok(found) if found.is_symlink() => {
                    links += 1;
                    if links > MOST_LINKS {
                        return Err(rustix::io::Errno::LOOP.into());
                    }
                    ahead.extend(reversed(&reached.read_link()?));
                    reached.pop();
                }
                Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Err(error);
                }
                _ => {}
            }
        }
    }
    Ok(reached)
}

/// Whether `path` is `root` or lies beneath it. Both must be [real].
pub fn is_inside(path: &Path, root: &Path) -> bool {
    path.starts_with(root)
}

/// `path` relative to `root`, with `..` if it is outside. Both must be [real].
pub fn relative(path: &Path, root: &Path) -> PathBuf {
    let shared = path.components().zip(root.components()).take_while(|(a, b)| a == b).count();
    let up = root.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
