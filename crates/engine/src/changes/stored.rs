//! Between the changes of snapshots and those of the log.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cairn_kernel::Fact;
use cairn_kernel::fact::{Certainty, FileChange, FileVersion, LeftAlone, Name};
use cairn_workspace::snapshot::{Change, Left, Skip, Version};

const SKIPS: [(Skip, &str); 4] = [
    (Skip::TooLarge, "too_large"),
    (Skip::Unreadable, "unreadable"),
    (Skip::Special, "special"),
    (Skip::MovedIn, "moved_in"),
];

pub(crate) fn name(path: &Path) -> Name {
    Name::from_bytes(path.as_os_str().as_bytes().to_vec())
}

pub(crate) fn path(name: &Name) -> PathBuf {
    OsStr::from_bytes(name.as_bytes()).into()
}

/// Nothing if there are no changes.
pub(crate) fn changed(certainty: Certainty, changes: &[Change]) -> Option<Fact> {
    (!changes.is_empty()).then(|| Fact::FilesChanged { certainty, changes: write(changes) })
}

pub(crate) fn untracked(reason: &str) -> Fact {
    Fact::FilesUntracked { reason: reason.to_owned() }
}

pub(super) fn write(changes: &[Change]) -> Vec<FileChange> {
    let change =
        |it: &Change| FileChange { path: name(&it.path), before: write_one(&it.before), after: write_one(&it.after) };
    changes.iter().map(change).collect()
}

pub(super) fn read(changes: &[FileChange]) -> Vec<Change> {
    let change =
        |it: &FileChange| Change { path: path(&it.path), before: read_one(&it.before), after: read_one(&it.after) };
    changes.iter().map(change).collect()
}

pub(super) fn left(left: &[Left]) -> Vec<LeftAlone> {
    left.iter().map(|it| LeftAlone { path: name(&it.path), reason: it.reason.to_string() }).collect()
}

pub(crate) fn write_one(version: &Version) -> FileVersion {
    match *version {
        Version::Absent => FileVersion::Absent,
        Version::File { blob, mode, size } => FileVersion::File { blob: blob.to_string(), mode, size },
        Version::Symlink { ref target } => FileVersion::Symlink { target: name(target) },
        Version::Directory { mode } => FileVersion::Directory { mode },
        Version::Skipped { reason } => {
            let word = SKIPS.iter().find(|(skip, _)| *skip == reason).map_or("", |(_, word)| word);
            FileVersion::Skipped { reason: word.to_owned() }
        }
    }
}

/// What cannot be understood counts as not stored, and so is never written or deleted.
pub(crate) fn read_one(version: &FileVersion) -> Version {
    match *version {
        FileVersion::Absent => Version::Absent,
        FileVersion::File { ref blob, mode, size } => {
            blob.parse().map_or(Skip::Unreadable.into(), |blob| Version::File { blob, mode, size })
        }
        FileVersion::Symlink { ref target } => Version::Symlink { target: path(target) },
        FileVersion::Directory { mode } => Version::Directory { mode },
        FileVersion::Skipped { ref reason } => {
            SKIPS.iter().find(|(_, word)| word == reason).map_or(Skip::Unreadable, |(skip, _)| *skip).into()
        }
    }
}
