//! Runs git to query history and branches, to apply a patch, and to create a repository.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repository;
use super::command::{Error, GitCall};
use crate::Environment;

/// Runs git with fixed options and without the caller's `GIT_*` variables. Cheap to clone.
///
/// Dropping a call's future ends its process.
#[derive(Clone, Debug)]
pub struct Git {
    pub(super) environment: Environment,
    /// Config keys that are overridden with the empty string.
    emptied: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefaultBranch {
    /// Such as `main`.
    pub name: String,
    /// Such as `refs/remotes/origin/main`.
    pub reference: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: Option<String>,
}

impl Git {
    pub fn new(environment: Environment) -> Self {
        Self { environment, emptied: Vec::new() }
    }

    /// Switches off the filters that the repository's own config defines. A diff or a patch would run their programs.
    pub async fn without_filters_of(mut self, repository: &Repository) -> Result<Self, Error> {
        let listing = self.call(repository, "config").args(["--list", "--show-scope", "--name-only", "-z"]);
        let listing = listing.output().await?;
        let mut fields = listing.split(|byte| *byte == 0);
        while let Some((scope, key)) = fields.next().zip(fields.next()) {
            if !matches!(scope, b"system" | b"global") && key.starts_with(b"filter.") {
                self.emptied.push(OsStr::from_bytes(key).to_owned());
            }
        }
        Ok(self)
    }

    pub(super) fn call<'a>(&self, repository: &'a Repository, name: &'static str) -> GitCall<'a> {
        GitCall::new(&self.environment, repository.root(), name).emptying(&self.emptied)
    }

    /// The commit that is checked out; none before the first commit.
    pub(super) async fn head(&self, repository: &Repository) -> Result<Option<String>, Error> {
        self.call(repository, "rev-parse").args(["--quiet", "--verify", "HEAD"]).answer().await
    }

    /// The hash of the first commit, the lowest if history has several; none before the first commit.
    pub async fn root_commit(&self, repository: &Repository) -> Result<Option<String>, Error> {
        let arguments = ["--max-parents=0", "--ignore-missing", "HEAD", "--"];
        let roots = self.call(repository, "rev-list").args(arguments).output().await?;
        Ok(String::from_utf8_lossy(&roots).lines().min().map(str::to_owned))
    }

    /// The branch that a remote's `HEAD` names, `origin` first; else the first local one of `init.defaultBranch`,
    /// `main` and `master`.
    pub async fn default_branch(&self, repository: &Repository) -> Result<Option<DefaultBranch>, Error> {
        let arguments = ["--format=%(refname) %(symref)", "refs/remotes/*/HEAD", "refs/heads"];
        let listing = self.call(repository, "for-each-ref").args(arguments).output().await?;
        let listing = String::from_utf8_lossy(&listing);
        let references: Vec<_> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
        let remote = references
            .iter()
            .filter_map(|(head, target)| Some((*head, *target, target.strip_prefix(head.strip_suffix("HEAD")?)?)))
            .min_by_key(|(head, ..)| *head != "refs/remotes/origin/HEAD");
        if let Some((_, reference, name)) = remote {
            return Ok(Some(DefaultBranch { name: name.into(), reference: reference.into() }));
        }
        let configured = self.call(repository, "config").args(["--get", "init.defaultBranch"]).answer().await?;
        Ok([configured.as_deref(), Some("main"), Some("master")]
            .into_iter()
            .flatten()
            .map(|name| DefaultBranch { name: name.into(), reference: format!("refs/heads/{name}") })
            .find(|branch| references.iter().any(|(reference, _)| *reference == branch.reference)))
    }

    /// What `git status --short --branch` prints: a line for the branch and its upstream, then one for each changed file.
    pub async fn short_status(&self, repository: &Repository) -> Result<String, Error> {
        // Looking into a submodule would run the filters of its own config.
        let arguments = ["--porcelain", "--branch", "--untracked-files=normal", "--ignore-submodules=dirty"];
        let status = self.call(repository, "status").args(arguments).output().await?;
        Ok(String::from_utf8_lossy(&status).into_owned())
    }

    /// Applies a patch to the working tree, whole or not at all. The index stays as it is.
    pub async fn apply(&self, repository: &Repository, patch: &[u8]) -> Result<(), Error> {
        self.call(repository, "apply").args(["--whitespace=nowarn", "-"]).input(patch).output().await.map(drop)
    }

    /// Makes `directory` a repository; one that is there already is kept.
    pub async fn init(&self, directory: &Path) -> Result<Repository, Error> {
        GitCall::new(&self.environment, directory, "init").args(["--quiet"]).output().await?;
        Repository::discover(directory).ok_or_else(|| io::Error::other("git init made no repository").into())
    }

    /// The repository's working trees, the main one first, without those whose folder is gone.
    pub async fn worktrees(&self, repository: &Repository) -> Result<Vec<Worktree>, Error> {
        let call = || self.call(repository, "worktree").args(["list", "--porcelain"]);
        let (listing, separator) = match call().args(["-z"]).output().await {
            // Git before 2.36 has no -z here.
            Err(Error::Failed { code: Some(129), .. }) => (call().output().await?, b'\n'),
            listing => (listing?, 0),
        };
        let mut worktrees: Vec<Worktree> = Vec::new();
        for line in listing.split(|byte| *byte == separator) {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                let path = Path::new(OsStr::from_bytes(path));
                // For a submodule, git names its data folder in place of the working tree.
                let path = if path == repository.git_dir() { repository.root() } else { path };
                worktrees.push(Worktree { path: path.into(), branch: None });
            } else if let (Some(name), Some(last)) = (line.strip_prefix(b"branch refs/heads/"), worktrees.last_mut()) {
                last.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        worktrees.retain(|worktree| worktree.path.join(".git").exists());
        Ok(worktrees)
    }
}
