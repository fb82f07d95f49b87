//! Worktrees: copies of a project in which work can be tried without changing the project.
//!
//! Each has a folder of its own under [`Dirs::worktrees`](crate::Dirs::worktrees). That holds the copy, the path of the
//! project, and the *base*: the version of every file when the copy was made. All functions block.

mod base;
mod catch_up;
mod copy;
mod error;
mod git;
mod merge;

use std::fs;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

pub use error::WorktreeError;
pub use merge::MergePlan;

use crate::file::{create_private_folder, if_found};
use crate::folder_identity::FolderIdentity;
use crate::git::Repository;
use crate::{Environment, path};

/// The project's path when the copy was made.
const PROJECT_FILE: &str = ".project";
/// The project's [`FolderIdentity`].
const IDENTITY_FILE: &str = ".project-id";
/// The project's present path, if it has been moved.
const MOVED_FILE: &str = ".project-moved";
const BASE_FILE: &str = ".base";
/// Holds a file for each merge, with the versions that it brought into the project.
const MERGES_FOLDER: &str = ".merges";
/// Marks a copy that holds nobody's work, because it is unfinished or only serves a search.
const TEMPORARY_FILE: &str = ".temporary";
/// See [`Worktree::common_commits`].
const COMMITS_FILE: &str = ".commits";
const OWN_FILES: [&str; 7] =
    [PROJECT_FILE, COMMITS_FILE, IDENTITY_FILE, MOVED_FILE, BASE_FILE, MERGES_FOLDER, TEMPORARY_FILE];
const LONGEST_NAME: usize = 64;
/// These may name folders of the project, such as an activated virtual environment.
const PATH_VARIABLES: [&str; 6] =
    ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "CARGO_TARGET_DIR"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub name: String,
    /// The copy.
    pub root: PathBuf,
    /// The root of the project that it is merged into.
    pub project: PathBuf,
    folder: PathBuf,
}

impl Worktree {
    /// Copies `source`, which is the root of a project or of another worktree. `prepare` may change the copy's first files, and
    /// returns the paths that it has changed. If anything fails, nothing is left behind.
    pub fn create<E: From<WorktreeError>>(
        environment: &Environment,
        source: &Path,
        name: &str,
        cancel: &CancellationToken,
        prepare: impl FnOnce(&Path) -> Result<Vec<PathBuf>, E>,
    ) -> Result<Self, E> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || it == '-' || it == '_';
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_allowed) || name.starts_with('-') {
            return Err(WorktreeError::BadName(name.to_owned()).into());
        }
        let all = all_worktrees(environment);
        if all.starts_with(source) || source.parent().is_none() {
            return Err(WorktreeError::HoldsWorktrees(source.to_owned()).into());
        }
        let parent = Self::containing(environment, source).filter(|parent| parent.root == source);
        let made = Self::in_folder(all.join(name), parent.as_ref().map_or(source, |it| &it.project).to_owned());
        create_private_folder(&all).map_err(WorktreeError::at(&all))?;
        fs::create_dir(&made.folder).map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => match Self::open(made.folder.clone()) {
                Some(Self { name, project, .. }) if project != made.project => {
                    WorktreeError::OfOtherProject { name, project }
                }
                _ => WorktreeError::Exists(name.to_owned()),
            },
            _ => WorktreeError::at(&made.folder)(error),
        })?;
        let fill = || {
            made.mark_temporary()?;
            made.write(PROJECT_FILE, made.project.as_os_str().as_encoded_bytes())?;
            made.identify_project()?;
            let is_linked = git::add(environment, source, &made)?;
            let versions = copy::tree(environment, source, &made.root, is_linked, cancel)?;
            let changed = prepare(&made.root)?;
            // A copy of a worktree has that one's changes too, and a merge is to bring them along.
            match parent {
                Some(parent) => made.take_base_of(&parent)?,
                None => made.write(BASE_FILE, &base::of_copy(&made.root, versions, changed)?)?,
            }
            let marker = made.folder.join(TEMPORARY_FILE);
            Ok::<_, E>(fs::remove_file(&marker).map_err(WorktreeError::at(&marker))?)
        };
        let filled = fill();
        if let Some(Err(error)) = filled.is_err().then(|| made.remove(environment)) {
            tracing::warn!(%error, "an unfinished worktree is left");
        }
        filled.map(|()| made)
    }

    /// The worktrees of all projects, by name.
    pub fn all(environment: &Environment) -> Result<Vec<Self>, WorktreeError> {
        let mut found: Vec<_> = entries_of(&all_worktrees(environment))?.into_iter().filter_map(Self::open).collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// The worktree that the real path `inside` belongs to.
    pub fn containing(environment: &Environment, inside: &Path) -> Option<Self> {
        let all = environment.dirs().worktrees();
        // Most paths are in no worktree, and for those no file is read.
        inside.iter().find(|name| Some(*name) == all.file_name())?;
        let all = all_worktrees(environment);
        Self::open(all.join(inside.strip_prefix(&all).ok()?.iter().next()?)).filter(|it| inside.starts_with(&it.root))
    }

    /// If the project has been moved, and is now at `near`, at a parent of that or beside its old path, records where
    /// it is and has git link the two again.
    pub fn follow_project(&mut self, environment: &Environment, near: &Path) -> Result<(), WorktreeError> {
        let file = self.folder.join(IDENTITY_FILE);
        let stored = if_found(fs::read_to_string(&file)).map_err(WorktreeError::at(&file))?;
        let identity = stored.and_then(|text| FolderIdentity::parse(&text)).filter(|it| !it.is_still_at(&self.project));
        let Some(moved) = identity.and_then(|it| it.find_moved(&self.project, near, [])) else { return Ok(()) };
        self.project = moved;
        git::repair(environment, self)?;
        self.write(MOVED_FILE, self.project.as_os_str().as_encoded_bytes())
    }

    pub fn mark_temporary(&self) -> Result<(), WorktreeError> {
        self.write(TEMPORARY_FILE, &[])
    }

    /// Whether it holds nobody's work.
    pub fn is_temporary(&self) -> bool {
        self.folder.join(TEMPORARY_FILE).exists()
    }

    /// The git branch that it has checked out.
    pub fn branch(&self) -> Option<String> {
        Repository::discover(&self.root).filter(|repository| repository.root() == self.root)?.branch()
    }

    /// The path in the copy that corresponds to a path in the project.
    pub fn in_copy(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.join(path.strip_prefix(&self.project).ok()?).components().collect())
    }

    /// The path in the project that corresponds to a path in the copy.
    pub fn in_project(&self, path: &Path) -> Option<PathBuf> {
        Some(self.project.join(path.strip_prefix(&self.root).ok()?).components().collect())
    }

    /// `environment`, with the project's folders in its search paths replaced by the copy's.
    pub fn environment_for_commands(&self, environment: &Environment) -> Environment {
        let moved = |name: &'static str| {
            let paths = std::env::split_paths(environment.var(name)?);
            let paths = paths.map(|it| self.in_copy(&it).unwrap_or(it));
            Some((name, std::env::join_paths(paths).ok()?))
        };
        PATH_VARIABLES
            .into_iter()
            .filter_map(moved)
            .fold(environment.clone(), |all, (name, value)| all.with_var(name, value))
    }

    /// Deletes the copy, whatever it holds. Returns the name of its branch if that stays, because it has commits of its own.
    pub fn remove(&self, environment: &Environment) -> Result<Option<String>, WorktreeError> {
        let is_linked = self.root.join(".git").is_file();
        if_found(fs::remove_dir_all(&self.root)).map_err(WorktreeError::at(&self.root))?;
        let branch = if is_linked { git::remove(environment, self)? } else { None };
        fs::remove_dir_all(&self.folder).map_err(WorktreeError::at(&self.folder))?;
        Ok(branch)
    }

    fn identify_project(&self) -> Result<(), WorktreeError> {
        let identity = FolderIdentity::of(&self.project).map_err(WorktreeError::at(&self.project))?;
        self.write(IDENTITY_FILE, identity.to_string().as_bytes())
    }

    fn open(folder: PathBuf) -> Option<Self> {
        let [first, moved] = [PROJECT_FILE, MOVED_FILE].map(|file| fs::read(folder.join(file)).map(path::from_bytes));
        let made = Self::in_folder(folder, first.ok()?);
        Some(Self { project: moved.unwrap_or(made.project), ..made })
    }

    /// The copy's folder has the project's name, since tools take a name from it.
    fn in_folder(folder: PathBuf, project: PathBuf) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let own_name = project.file_name().filter(|name| !OWN_FILES.iter().any(|own| name == own));
        Self { name, root: folder.join(own_name.unwrap_or("project".as_ref())), project, folder }
    }

    fn read(&self, file: &str) -> Result<Vec<u8>, WorktreeError> {
        fs::read(self.folder.join(file)).map_err(WorktreeError::at(&self.folder.join(file)))
    }

    fn write(&self, file: &str, content: &[u8]) -> Result<(), WorktreeError> {
        crate::file::replace_private(&self.folder.join(file), content)
            .map_err(WorktreeError::at(&self.folder.join(file)))
    }
}

fn entries_of(folder: &Path) -> Result<Vec<PathBuf>, WorktreeError> {
    let list = || if_found(folder.read_dir())?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect();
    let listed: std::io::Result<_> = list();
    listed.map_err(WorktreeError::at(folder))
}

fn all_worktrees(environment: &Environment) -> PathBuf {
    let folder = environment.dirs().worktrees();
    path::real(&folder).unwrap_or(folder)
}
