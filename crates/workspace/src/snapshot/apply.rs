//! Carries a plan out. Every operation names its file from an open parent, so that none passes through a link.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::read::{self, Place, Stat};
use super::{Change, Left, Reason, Version};
use crate::blob::Blobs;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The plan's changes that are now in effect, whether this call made them or an earlier one.
    pub applied: Vec<Change>,
    /// Those that could not be made.
    pub left: Vec<Left>,
}

/// Makes the changes of a [`Plan`](super::Plan). Each file is replaced in one step, and only if it is still as the plan found it. After a crash,
/// applying the same plan again finishes the work.
pub fn apply(blobs: &dyn Blobs, root: &Path, plan: &[Change]) -> Report {
    let mut work: Vec<(&Change, Result<(), Reason>)> = plan.iter().map(|change| (change, Ok(()))).collect();
    work.sort_by_key(|(change, _)| &change.path);
    for (change, outcome) in &mut work {
        *outcome = unlock(root, change);
    }
    for (change, outcome) in work.iter_mut().rev().filter(|(_, outcome)| outcome.is_ok()) {
        *outcome = remove(root, change);
    }
    for (change, outcome) in work.iter_mut().filter(|(_, outcome)| outcome.is_ok()) {
        *outcome = create(blobs, root, change);
    }
    // Folders get their modes last and from the inside out, since a mode may forbid the work above.
    for (change, outcome) in work.iter_mut().rev() {
        if let Version::Directory { mode } = if outcome.is_ok() { &change.after } else { &change.before } {
            let set = set_folder_mode(root, &change.path, |_| *mode);
            *outcome = outcome.clone().and(set);
        }
    }
    let mut report = Report::default();
    for (change, outcome) in work {
        match outcome {
            Ok(()) => report.applied.push(change.clone()),
            Err(reason) => report.left.push(Left { path: change.path.clone(), reason }),
        }
    }
    report
}

fn unlock(root: &Path, change: &Change) -> Result<(), Reason> {
    if let Some(skip) = change.before.skip().or(change.after.skip()) {
        return Err(Reason::Skipped(skip));
    }
    match change.before.is_directory() || change.after.is_directory() {
        true => set_folder_mode(root, &change.path, |mode| mode | 0o700),
        false => Ok(()),
    }
}

/// Does nothing unless `path` is a folder.
fn set_folder_mode(root: &Path, path: &Path, wanted: impl Fn(u32) -> u32) -> Result<(), Reason> {
    if let Place::In(folder, name) = read::locate(root, path)?
        && let Some(stat) = Stat::at(&folder, name)?.filter(|stat| stat.kind().is_dir())
        && wanted(stat.mode()) != stat.mode()
    {
        let mode = Mode::from_raw_mode(wanted(stat.mode()) as _);
        rustix::fs::chmodat(&folder, name, mode, AtFlags::empty()).map_err(io::Error::from)?;
    }
    Ok(())
}

/// Whether the old version must go first, because no rename can put the new one in its place.
fn needs_removal(change: &Change) -> bool {
    change.after == Version::Absent || change.before.is_directory() != change.after.is_directory()
}

/// Folders match whatever their modes, which are in flux while a plan is applied.
fn matches(found: &Version, expected: &Version) -> bool {
    found == expected || (found.is_directory() && expected.is_directory())
}

fn remove(root: &Path, change: &Change) -> Result<(), Reason> {
    if !needs_removal(change) {
        return Ok(());
    }
    // Behind a link there is nothing of this tree. The link may be one that an earlier attempt restored.
    let Place::In(folder, name) = read::locate(root, &change.path)? else { return Ok(()) };
    let found = read::current(&folder, name).0;
    if found == Version::Absent || matches(&found, &change.after) {
        return Ok(());
    }
    if !matches(&found, &change.before) {
        return Err(Reason::Conflict);
    }
    let flags = if found.is_directory() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    rustix::fs::unlinkat(&folder, name, flags).map_err(|error| match error {
        Errno::NOTEMPTY | Errno::EXIST => Reason::NotEmpty,
        error => io::Error::from(error).into(),
    })
}

fn create(blobs: &dyn Blobs, root: &Path, change: &Change) -> Result<(), Reason> {
    if change.after == Version::Absent {
        return Ok(());
    }
    if change.path.is_relative() && !root.exists() {
        fs::create_dir_all(root)?;
    }
    let (folder, name) = match read::locate(root, &change.path)? {
        Place::In(folder, name) => (folder, name),
        Place::Nowhere => return Err(Reason::Blocked),
        Place::BehindLink => return Err(Reason::SymlinkedParent),
    };
    let expected = if needs_removal(change) { &Version::Absent } else { &change.before };
    // The name is fixed so that a second attempt clears away what a crash left.
    let staged = format!(".cairn-{}", &blake3::hash(name.as_encoded_bytes()).to_hex()[..16]);
    let discard = || rustix::fs::unlinkat(&folder, &staged, AtFlags::empty()).ok();
    discard();
    if matches(&read::current(&folder, name).0, &change.after) {
        return Ok(());
    }
    let replace = || {
        match &change.after {
            Version::File { blob, mode, .. } => {
                let content = read::fetch(blobs, &change.path, *blob).map_err(io::Error::other)?;
                stage(&folder, &staged, name, &content, *mode)?;
            }
            Version::Symlink { target } => rustix::fs::symlinkat(target, &folder, &staged).map_err(io::Error::from)?,
            _ => {}
        }
        if read::current(&folder, name).0 != *expected {
            return Err(Reason::Conflict);
        }
        let done = match change.after {
            Version::Directory { .. } => rustix::fs::mkdirat(&folder, name, Mode::RWXU),
            _ => rustix::fs::renameat(&folder, &staged, &folder, name),
        };
        Ok(done.map_err(io::Error::from)?)
    };
    replace().inspect_err(|_| {
        discard();
    })
}

/// Writes the content under the name `staged`, ready to replace `name`.
fn stage(folder: &OwnedFd, staged: &str, name: &OsStr, content: &[u8], mode: u32) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(folder, staged, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(content)?;
    if let Some(Stat(old)) = Stat::at(folder, name)?
        && let Err(error) = std::os::unix::fs::fchown(&file, Some(old.st_uid), Some(old.st_gid))
    {
        tracing::debug!(%error, "a restored file changes its owner");
    }
    file.set_permissions(Permissions::from_mode(mode))?;
    // Otherwise a power cut could leave the name on an empty file.
    file.sync_data()
}
