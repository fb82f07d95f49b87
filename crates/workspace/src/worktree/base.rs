//! A worktree's base: the version of each file when the copy was made, or when that file was last merged.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::{BASE_FILE, COMMITS_FILE, MERGES_FOLDER, Worktree, WorktreeError, all_worktrees, entries_of};
use crate::Environment;
use crate::blob::BlobId;
use crate::changes::codec::{ByteReader, write_checked, write_name, write_version};
use crate::changes::{Inode, Version, read};
use crate::coverage::{Coverage, Exclusions, PathVerdict};
use crate::file::create_private_folder;

/// The first byte of a list of versions. The list is followed by its CRC-32, which format 1 lacks.
const FORMAT: u8 = 2;

pub(super) type Versions = BTreeMap<PathBuf, Version>;

impl Worktree {
    pub(super) fn base(&self, is_in_effect: &dyn Fn(&str) -> bool) -> Result<Versions, WorktreeError> {
        let mut base = self.versions_in(BASE_FILE)?;
        for file in self.merges()?.iter().filter(|file| label_of(file).is_some_and(is_in_effect)) {
            base.extend(self.versions_in(file)?);
        }
        Ok(base)
    }

    /// Makes the merges whose labels are chosen count as undone for good.
    pub fn forget_merges(&self, is_chosen: impl Fn(&str) -> bool) -> Result<(), WorktreeError> {
        // The file stays, since the next merge's number is the count of those before it.
        for file in self.merges()?.iter().filter(|file| label_of(file).is_some_and(&is_chosen)) {
            let (commits, label) = (self.common_commits()?, label_of(file));
            let others = commits.split_inclusive('\n').filter(|line| line.split_whitespace().nth(1) != label);
            self.write(COMMITS_FILE, others.collect::<String>().as_bytes())?;
            self.write(file, &encode(&Versions::new()))?;
        }
        Ok(())
    }

    /// Each content that a merge of any worktree may need as the base of a file.
    pub fn contents_for_merges(environment: &Environment) -> Result<Vec<BlobId>, WorktreeError> {
        let mut contents = Vec::new();
        for folder in entries_of(&all_worktrees(environment))?.into_iter().filter(|entry| !entry.is_file()) {
            let worktree = Self::in_folder(folder, PathBuf::new());
            for file in worktree.merges()?.iter().map(String::as_str).chain([BASE_FILE]) {
                match worktree.versions_in(file) {
                    Ok(versions) => contents.extend(versions.values().filter_map(Version::blob)),
                    // No merge can use a list that is damaged, or missing because the worktree is unfinished.
                    Err(WorktreeError::DamagedBase) => {}
                    Err(WorktreeError::File { source, .. }) if source.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(contents)
    }

    fn versions_in(&self, file: &str) -> Result<Versions, WorktreeError> {
        decode(&self.read(file)?).ok_or(WorktreeError::DamagedBase)
    }

    pub(super) fn add_to_base(&self, versions: &Versions, label: &str) -> Result<(), WorktreeError> {
        self.write_merge(&format!("{MERGES_FOLDER}/{:06}-{label}", self.merges()?.len()), &encode(versions))
    }

    pub(super) fn take_base_of(&self, other: &Self) -> Result<(), WorktreeError> {
        other.merges()?.iter().try_for_each(|file| self.write_merge(file, &other.read(file)?))?;
        self.write(COMMITS_FILE, other.common_commits()?.as_bytes())?;
        self.write(BASE_FILE, &other.read(BASE_FILE)?)
    }

    fn write_merge(&self, file: &str, content: &[u8]) -> Result<(), WorktreeError> {
        let folder = self.folder.join(MERGES_FOLDER);
        create_private_folder(&folder).map_err(WorktreeError::at(&folder))?;
        self.write(file, content)
    }

    /// The file of each merge, oldest first. Its name is a number, a hyphen and the merge's label.
    fn merges(&self) -> Result<Vec<String>, WorktreeError> {
        let entries = entries_of(&self.folder.join(MERGES_FOLDER))?;
        let names =
            entries.iter().filter_map(|entry| entry.file_name()?.to_str()).filter(|name| !name.starts_with('.'));
        let mut files: Vec<_> = names.map(|name| format!("{MERGES_FOLDER}/{name}")).collect();
        files.sort();
        Ok(files)
    }
}

fn label_of(merge_file: &str) -> Option<&str> {
    Some(merge_file.split_once('-')?.1)
}

/// The base of the copy at `root`, whose files had `versions` until those in `changed` were changed.
pub(super) fn of_copy(
    root: &Path,
    versions: Vec<(PathBuf, Version)>,
    changed: Vec<PathBuf>,
) -> Result<Vec<u8>, WorktreeError> {
    let mut base: Versions = versions.into_iter().map(|(path, version)| (path, without_inode(version))).collect();
    for path in changed {
        let version = read::at(root, &path).map_err(WorktreeError::at(&path))?.0;
        base.insert(path, without_inode(version));
    }
    Ok(encode(&base))
}

fn encode(versions: &Versions) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    write_checked(&mut bytes, |list| {
        for (path, version) in versions {
            write_name(list, path);
            write_version(list, version);
        }
    });
    bytes
}

fn decode(bytes: &[u8]) -> Option<Versions> {
    let list = match bytes.split_first()? {
        (1, list) => list,
        (&FORMAT, rest) => {
            rest.split_last_chunk().filter(|(list, sum)| crc32fast::hash(list).to_le_bytes() == **sum)?.0
        }
        _ => return None,
    };
    let (mut reader, mut versions) = (ByteReader(list), Versions::new());
    while !reader.0.is_empty() {
        versions.insert(reader.name()?.into(), reader.version()?);
    }
    Some(versions)
}

/// What a worktree holds now.
#[derive(Default)]
pub(super) struct Scan {
    /// Without git's folders, the folders that a tool rebuilds, sockets and pipes.
    pub(super) versions: Versions,
    /// The `.git` of each repository.
    pub(super) repositories: Vec<PathBuf>,
}

impl Scan {
    pub(super) fn of(environment: &Environment, root: &Path) -> Result<Self, WorktreeError> {
        let coverage = Coverage::new(Arc::new(Exclusions::new(root, environment)));
        let (found, failure) = (Mutex::new(Self::default()), Mutex::new(None));
        let visit = |entry: Result<ignore::DirEntry, ignore::Error>| {
            let entry = entry.map_err(io::Error::other)?;
            let (inside, kind) = (entry.path().strip_prefix(root).map_err(io::Error::other)?, entry.file_type());
            if entry.file_name() == ".git" {
                found.lock().repositories.push(inside.to_owned());
                return Ok(WalkState::Skip);
            }
            if kind.is_some_and(|it| it.is_dir()) && coverage.of_folder(entry.path()) != PathVerdict::Covered {
                return Ok(WalkState::Skip);
            }
            if entry.depth() > 0 && kind.is_some_and(|it| it.is_dir() || it.is_file() || it.is_symlink()) {
                let version = without_inode(read::at(root, inside)?.0);
                found.lock().versions.insert(inside.to_owned(), version);
            }
            Ok(WalkState::Continue)
        };
        WalkBuilder::new(root).standard_filters(false).build_parallel().run(|| {
            Box::new(|entry| {
                visit(entry).unwrap_or_else(|error: io::Error| {
                    *failure.lock() = Some(error);
                    WalkState::Quit
                })
            })
        });
        failure.into_inner().map_or(Ok(found.into_inner()), |error| Err(WorktreeError::at(root)(error)))
    }
}

/// A file in the copy is never the same file as one in the project.
pub(super) fn without_inode(mut version: Version) -> Version {
    if let Version::File { inode, .. } = &mut version {
        *inode = Inode::default();
    }
    version
}
