//! Moves a worktree's base forward when git has brought it and its project to a newer common commit.
//!
//! After a `git merge main` in the worktree, the files that came from the project are not the worktree's own changes.

use std::path::{Path, PathBuf};

use super::base::{Versions, without_inode};
use super::{Worktree, WorktreeError, git};
use crate::blob::{BlobId, Blobs};
use crate::changes::{self, Inode, Version, read};
use crate::git::{Error, GitCall};
use crate::{Environment, path};

/// Each file takes up to two git processes. The others keep the base from when the copy was made.
const MOST_FILES: usize = 1000;

/// A path that differs between the worktree's first commit and the common one, with git's mode for it in each.
struct CommittedChange {
    path: PathBuf,
    modes: [u32; 2],
}

impl Worktree {
    /// Gives each file in `base` its version in the latest commit that the worktree shares with the project.
    pub(super) fn catch_up(
        &self,
        environment: &Environment,
        blobs: &dyn Blobs,
        base: &mut Versions,
        present: &Versions,
    ) -> Result<(), WorktreeError> {
        let (common, changes) = match self.changes_in_common(environment) {
            Ok(Some(found)) => found,
            // The branch or its reflog is gone, or the project's HEAD does not descend from the first commit.
            Ok(None) | Err(Error::Failed { .. } | Error::NotInstalled) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let own = |path: &Path| present.get(path).cloned().unwrap_or(Version::Absent);
        let differs = |it: &CommittedChange| {
            !read::at(&self.project, &it.path).is_ok_and(|(there, _)| without_inode(there) == own(&it.path))
        };
        for CommittedChange { path, modes: [first_mode, mode] } in changes.into_iter().filter(differs).take(MOST_FILES)
        {
            if mode == 0 {
                base.remove(&path);
                continue;
            }
            let content_at = |commit: &str| git::content_at(environment, self, commit, &path);
            let Some(content) = (mode >> 12 == 0o10).then(|| content_at(&common)).flatten() else { continue };
            let (blob, first, own) = (BlobId::of(&content), base.get(&path), own(&path));
            // Git's bytes are not those of the file if it converts them, as it may do with line ends.
            let is_unconverted =
                |first| content_at(&git::first_commit(self)).is_some_and(|it| BlobId::of(&it) == first);
            if own.blob() != Some(blob) && !first.and_then(Version::blob).is_none_or(is_unconverted) {
                continue;
            }
            let mode = match (first, &own) {
                (Some(Version::File { mode: kept, .. }), _) if first_mode == mode => *kept,
                (_, Version::File { mode, .. }) => *mode,
                _ => mode & 0o777,
            };
            blobs.put(&[(blob, &content)]).map_err(changes::Error::Store)?;
            base.insert(path, Version::File { blob, mode, size: content.len() as u64, inode: Inode::default() });
        }
        Ok(())
    }

    /// The latest common commit, and the changes that lead to it from the worktree's first commit.
    fn changes_in_common(&self, environment: &Environment) -> Result<Option<(String, Vec<CommittedChange>)>, Error> {
        if !self.root.join(".git").is_file() {
            return Ok(None);
        }
        let git = |folder, name, arguments: &[&str]| {
            GitCall::new(environment, folder, name).args(arguments).output_blocking()
        };
        let line = |output: Vec<u8>| String::from_utf8_lossy(&output).trim().to_owned();
        let (first, head) = (git::first_commit(self), line(git(&self.project, "rev-parse", &["--verify", "HEAD"])?));
        let common = line(git(&self.root, "merge-base", &["HEAD", &head])?);
        let listed = git(&self.root, "diff-tree", &["-r", "-z", "--no-renames", &first, &common])?;
        if listed.is_empty() {
            return Ok(None);
        }
        git(&self.root, "merge-base", &["--is-ancestor", &first, &common])?;
        let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
        let change = |[header, name]: &[&[u8]; 2]| {
            let mut modes = str::from_utf8(header).ok()?.trim_start_matches(':').split(' ');
            let mut mode = || u32::from_str_radix(modes.next()?, 8).ok();
            Some(CommittedChange { path: path::from_bytes(*name), modes: [mode()?, mode()?] })
        };
        Ok(Some((common, fields.as_chunks().0.iter().filter_map(change).collect())))
    }
}
