//! Makes the single changes of an undo plan. Each file is named relative to its open parent folder, so no symbolic link
//! is followed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::read::{self, PathLookup, Stat};
use super::{Change, Error, MAX_FILE_BYTES, Reason, Skip, Version, disk_space, large, links, moves};
use crate::blob::{BlobId, Blobs};

/// A plan with more changes than this syncs the file systems once at its end, and not each new file.
const MOST_SYNCED_SINGLY: usize = 200;

pub(super) type StepResult = Result<(), Reason>;

/// Whether the old version must be deleted first, because no rename can put the new one in its place.
fn needs_removal(change: &Change) -> bool {
    change.after == Version::Absent || change.before.is_directory() != change.after.is_directory()
}

pub(super) fn keeps_inode(change: &Change) -> bool {
    change.before.inode_id().is_some_and(|id| Some(id) == change.after.inode_id())
}

/// Any two folders match, since their modes are changed temporarily while a plan is applied.
fn matches(found: &Version, expected: &Version) -> bool {
    found == expected || (found.is_directory() && expected.is_directory())
}

pub(super) struct Writer<'a> {
    blobs: &'a dyn Blobs,
    pub(super) root: &'a Path,
    /// The inodes that will have several hard links, each with one of its current paths if any is known.
    links: HashMap<u64, Option<PathBuf>>,
    /// The paths whose files have been renamed to another path of the plan.
    vacated: HashSet<&'a Path>,
    /// If files are not synced singly: an open folder on each file system that was written to.
    unsynced: Option<HashMap<u64, OwnedFd>>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(blobs: &'a dyn Blobs, root: &'a Path, plan: &'a [Change]) -> Self {
        let linked = plan.iter().filter(|it| it.after.is_shared() && it.before != it.after && !keeps_inode(it));
        let inodes: HashSet<_> = linked.filter_map(|change| change.after.inode_id()).collect();
        let known = plan.iter().filter(|it| it.before.inode_id().is_some_and(|id| inodes.contains(&id)));
        // A name that the plan removes or replaces may be gone before the link is made, so any other is preferred.
        let sources = moves::sources(plan.iter().map(|it| (&*it.path, &it.before, &it.after)));
        let moved: HashSet<_> = sources.into_values().collect();
        let leaving = known.clone().filter(|it| !keeps_inode(it) && !moved.contains(&*it.path));
        let leaving: HashMap<_, _> = leaving.filter_map(|it| Some((&*it.path, it.before.inode_id()?))).collect();
        let mut names = links::find_names(root, known.map(|it| &*it.path), &inodes, |it| !leaving.contains_key(it));
        for (path, id) in leaving {
            names.entry(id).or_insert_with(|| path.to_owned());
        }
        let links = inodes.into_iter().map(|id| (id, names.remove(&id))).collect();
        let unsynced = (plan.len() > MOST_SYNCED_SINGLY).then(HashMap::new);
        Self { blobs, root, links, vacated: HashSet::new(), unsynced }
    }

    fn parent<'p>(&self, path: &'p Path) -> Result<(OwnedFd, &'p OsStr), Reason> {
        if path.is_relative() && !self.root.exists() {
            fs::create_dir_all(self.root)?;
        }
        match read::locate(self.root, path)? {
            PathLookup::In(folder, name) => Ok((folder, name)),
            PathLookup::Nowhere => Err(Reason::Blocked),
            PathLookup::BehindLink => Err(Reason::SymlinkedParent),
        }
    }

    pub(super) fn unlock(&self, change: &Change) -> StepResult {
        if let Some(skip) = change.before.skip().filter(|skip| *skip != Skip::Special).or(change.after.skip()) {
            return Err(Reason::Skipped(skip));
        }
        let is_folder = change.before.is_directory() || change.after.is_directory();
        if is_folder { self.set_folder_mode(&change.path, |mode| mode | 0o700) } else { Ok(()) }
    }

    /// Does nothing unless `path` is a folder.
    pub(super) fn set_folder_mode(&self, path: &Path, wanted: impl Fn(u32) -> u32) -> StepResult {
        if let PathLookup::In(folder, name) = read::locate(self.root, path)?
            && let Some(stat) = Stat::at(&folder, name)?.filter(|stat| stat.kind().is_dir())
            && wanted(stat.mode()) != stat.mode()
        {
            set_mode(&folder, name, wanted(stat.mode()))?;
        }
        Ok(())
    }

    /// Reverses moves by renaming. Where that fails, a file is written from the store, if the store has it.
    pub(super) fn move_back(&mut self, work: &mut [(&'a Change, StepResult)]) {
        let plan: Vec<&Change> = work.iter().map(|(change, _)| *change).collect();
        let sources = moves::sources(plan.iter().map(|it| (&*it.path, &it.before, &it.after)));
        if sources.is_empty() {
            return;
        }
        for (at, change) in plan.iter().enumerate() {
            if change.before == Version::Absent && change.after.is_directory() {
                // A folder that cannot be made yet is made later, and its files are then written from the store.
                self.create(change).ok();
            }
            let source =
                sources.get(&*change.path).and_then(|path| plan.binary_search_by_key(path, |it| &it.path).ok());
            let Some(source) = source else { continue };
            match self.rename(plan[source], change) {
                Ok(()) => _ = self.vacated.insert(&plan[source].path),
                // An earlier attempt has already moved the file.
                Err(_) if self.is_there(&change.path, &change.after) => _ = self.vacated.insert(&plan[source].path),
                Err(_) if change.after.blob().is_some_and(|blob| self.blobs.contains(blob).unwrap_or(false)) => {}
                Err(reason) => (work[at].1, work[source].1) = (Err(reason), Err(Reason::OnlyCopy)),
            }
        }
    }

    /// Whether the path is as the plan found it, or its file has been moved back to another path.
    pub(super) fn is_as_planned(&self, change: &Change) -> bool {
        let expected = if self.vacated.contains(&*change.path) { &Version::Absent } else { &change.before };
        self.is_there(&change.path, expected)
    }

    /// Renames `new` onto `path`.
    pub(super) fn replace(&self, path: &Path, new: &Path) -> StepResult {
        let ((folder, name), (new_folder, new_name)) = (self.parent(path)?, self.parent(new)?);
        Ok(rustix::fs::renameat(new_folder, new_name, folder, name).map_err(io::Error::from)?)
    }

    pub(super) fn is_there(&self, path: &Path, version: &Version) -> bool {
        read::is_at(self.root, path, version)
    }

    /// The content that `change` writes, which must be small.
    pub(super) fn new_content(&self, change: &Change) -> Result<Vec<u8>, Error> {
        change.after.blob().map_or(Ok(Vec::new()), |blob| read::fetch(self.blobs, &change.path, blob))
    }

    fn rename(&mut self, from: &Change, to: &Change) -> StepResult {
        let ((old_folder, old), (new_folder, new)) = (self.parent(&from.path)?, self.parent(&to.path)?);
        if !self.is_there(&from.path, &from.before) {
            return Err(Reason::Conflict);
        }
        rustix::fs::renameat_with(old_folder, old, &new_folder, new, RenameFlags::NOREPLACE)
            .map_err(io::Error::from)?;
        self.note_name(to);
        match to.after {
            Version::File { mode, .. } if to.after != from.before => Ok(set_mode(&new_folder, new, mode)?),
            _ => Ok(()),
        }
    }

    fn note_name(&mut self, change: &Change) {
        if let Some(name) = change.after.inode_id().and_then(|id| self.links.get_mut(&id)) {
            *name = Some(change.path.clone());
        }
    }

    pub(super) fn remove(&self, change: &Change) -> StepResult {
        if !needs_removal(change) || change.before == Version::Absent {
            return Ok(());
        }
        // A path behind a symbolic link is not part of this tree. An earlier attempt may have restored the link.
        let PathLookup::In(folder, name) = read::locate(self.root, &change.path)? else { return Ok(()) };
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

    pub(super) fn create(&mut self, change: &Change) -> StepResult {
        if matches!(change.after, Version::Absent | Version::Unread { .. }) {
            return Ok(());
        }
        let (folder, name) = self.parent(&change.path)?;
        // The temporary name is always the same, so that a second attempt deletes what a crash left.
        let staged = crate::file::temporary_name(Path::new(name));
        let discard = || rustix::fs::unlinkat(&folder, &staged, AtFlags::empty()).ok();
        discard();
        let (stat, found) = (Stat::at(&folder, name)?, read::current(&folder, name).0);
        let stamp = match stat {
            // Reading the file needed a temporary `chmod`, which changed its stamp.
            Some(stat) if stat.is_own_and_unreadable() => stamp_of(&folder, name)?,
            stat => stat.map(|stat| stat.stamp()),
        };
        if !matches(&found, &change.after) {
            let may_be_vacant = needs_removal(change) || self.vacated.contains(&*change.path);
            if found != change.before && !(may_be_vacant && found == Version::Absent) {
                return Err(Reason::Conflict);
            }
            let is_unchanged = || if stamp_of(&folder, name)? == stamp { Ok(()) } else { Err(Reason::Conflict) };
            let written = self.write(change, &folder, name, staged.as_os_str(), is_unchanged);
            discard();
            written?;
        }
        self.note_name(change);
        Ok(())
    }

    /// `is_unchanged` is called just before the file is replaced, to check that nobody has changed it.
    fn write(
        &mut self,
        change: &Change,
        folder: &OwnedFd,
        name: &OsStr,
        staged: &OsStr,
        is_unchanged: impl Fn() -> StepResult,
    ) -> StepResult {
        let is_same_file = keeps_inode(change);
        match change.after {
            Version::Directory { .. } => {
                rustix::fs::mkdirat(folder, name, Mode::RWXU).map_err(io::Error::from)?;
                inherit_owner(folder, name, name);
                return Ok(());
            }
            Version::File { blob, mode, .. } if is_same_file && change.before.blob() == Some(blob) => {
                return Ok(set_mode(folder, name, mode)?);
            }
            Version::File { blob, mode, .. } if is_same_file && change.before.is_shared() => {
                return self.write_in_place(change, folder, name, blob, mode);
            }
            Version::File { .. } if self.link(change, folder, staged) => {}
            Version::File { blob, mode, .. } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let opened = rustix::fs::openat(folder, staged, flags, Mode::RUSR | Mode::WUSR);
                // A file can be writable in a folder that is not.
                if matches!(opened, Err(Errno::ACCESS | Errno::PERM | Errno::ROFS)) && is_same_file {
                    is_unchanged()?;
                    return self.write_in_place(change, folder, name, blob, mode);
                }
                let file = File::from(opened.map_err(io::Error::from)?);
                if disk_space::is_on_disk_of_store(self.blobs, &file)? && change.after.size() <= MAX_FILE_BYTES {
                    disk_space::require(&file, change.after.size(), disk_space::LAST_RESERVE)?;
                }
                self.fill(&file, change, blob)?;
                inherit_owner(folder, staged, name);
                file.set_permissions(Permissions::from_mode(mode))?;
                self.make_durable(file, change.before != Version::Absent)?;
            }
            Version::Symlink { ref target } => {
                rustix::fs::symlinkat(target, folder, staged).map_err(io::Error::from)?
            }
            Version::Absent | Version::Unread { .. } | Version::Skipped { .. } => return Ok(()),
        }
        is_unchanged()?;
        if change.before == Version::Absent {
            match rustix::fs::renameat_with(folder, staged, folder, name, RenameFlags::NOREPLACE) {
                Err(Errno::EXIST) => return Err(Reason::Conflict),
                Err(error) if crate::file::is_unsupported(error) => {}
                renamed => return Ok(renamed.map_err(io::Error::from)?),
            }
        }
        Ok(rustix::fs::renameat(folder, staged, folder, name).map_err(io::Error::from)?)
    }

    /// Overwrites the existing file. The mode is set only if it differs, since only the file's owner may set it.
    fn write_in_place(&self, change: &Change, folder: &OwnedFd, name: &OsStr, blob: BlobId, mode: u32) -> StepResult {
        let flags = OFlags::WRONLY | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let open = || rustix::fs::openat(folder, name, flags, Mode::empty());
        let opened = match open() {
            Err(Errno::ACCESS) => set_mode(folder, name, mode | 0o200).map(|()| open())?,
            opened => opened,
        };
        let file = File::from(opened.map_err(io::Error::from)?);
        self.fill(&file, change, blob)?;
        if file.metadata()?.permissions().mode() & 0o7777 != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(file.sync_data()?)
    }

    /// Makes `staged` a hard link to the file's other name, if it has one with the right content.
    fn link(&self, change: &Change, folder: &OwnedFd, staged: &OsStr) -> bool {
        let other = change.after.inode_id().and_then(|id| self.links.get(&id)?.as_ref());
        other.filter(|other| self.is_there(other, &change.after)).is_some_and(|other| {
            rustix::fs::linkat(rustix::fs::CWD, self.root.join(other), folder, staged, AtFlags::empty()).is_ok()
        })
    }

    fn fill(&self, mut file: &File, change: &Change, blob: BlobId) -> io::Result<()> {
        if change.after.size() > MAX_FILE_BYTES {
            large::copy(&large::open(self.blobs, &change.path, blob).map_err(io::Error::other)?, file, u64::MAX)
        } else {
            file.write_all(&read::fetch(self.blobs, &change.path, blob).map_err(io::Error::other)?)
        }
    }

    /// Without a sync, a power cut could leave the name on an empty file.
    fn make_durable(&mut self, file: File, replaces_another: bool) -> io::Result<()> {
        match &mut self.unsynced {
            Some(disks) if !replaces_another => {
                disks.entry(Stat(rustix::fs::fstat(&file)?).key().0).or_insert(file.into());
                Ok(())
            }
            _ => file.sync_data(),
        }
    }

    pub(super) fn sync(&mut self) {
        for (_, _file) in self.unsynced.iter_mut().flat_map(HashMap::drain) {
            #[cfg(target_os = "linux")]
            if let Err(error) = rustix::fs::syncfs(_file) {
                tracing::warn!(%error, "restored files were not synced");
            }
            #[cfg(not(target_os = "linux"))]
            rustix::fs::sync();
        }
    }
}

fn stamp_of(folder: &OwnedFd, name: &OsStr) -> io::Result<Option<read::Stamp>> {
    Ok(Stat::at(folder, name)?.map(|stat| stat.stamp()))
}

fn set_mode(folder: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<()> {
    Ok(rustix::fs::chmodat(folder, name, Mode::from_raw_mode(mode as _), AtFlags::empty())?)
}

/// Gives `new` the owner of the file that it replaces, or else of its folder. That matters when root undoes changes in
/// another user's project.
fn inherit_owner(folder: &OwnedFd, new: &OsStr, replaced: &OsStr) {
    let replaced = Stat::at(folder, replaced).ok().flatten().filter(|_| new != replaced);
    let from_folder = || rustix::fs::fstat(folder).ok().filter(|_| rustix::process::geteuid().is_root()).map(Stat);
    let Some(Stat(model)) = replaced.or_else(from_folder) else { return };
    let (user, group) = (rustix::fs::Uid::from_raw(model.st_uid), rustix::fs::Gid::from_raw(model.st_gid));
    if let Err(error) = rustix::fs::chownat(folder, new, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW) {
        tracing::debug!(%error, "a restored file changes its owner");
    }
}
