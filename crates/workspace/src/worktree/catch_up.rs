//! Moves a worktree's base forward when git has brought it and its project to a newer common commit.
//!
//! After a `git merge main` in the worktree, the changes that came from the project are not the worktree's own. So they
//! are made in the base too, which may also hold lines that no commit has.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::base::{Versions, without_inode};
use super::{COMMITS_FILE, Worktree, WorktreeError, git};
use crate::blob::{BlobId, Blobs};
use crate::changes::{self, Inode, Version, read};
use crate::file::if_found;
use crate::git::{Error, GitCall};
use crate::{Environment, path};

/// Each file takes two git processes. The others keep their earlier base.
const MOST_FILES_READ: usize = 1000;
const LINK_MODE: u32 = 0o120_000;
const SUBMODULE_MODE: u32 = 0o160_000;

#[derive(Default)]
pub(super) struct CatchUp {
    /// The latest commit that the worktree shares with the project, if it is newer than at the last merge.
    pub(super) commit: Option<String>,
    /// The new base of each file that has changed on the way to that commit.
    pub(super) versions: Versions,
}

/// A path that differs between two commits, with git's mode for it in each. Zero stands for no file.
struct CommittedChange {
    path: PathBuf,
    modes: [u32; 2],
}

impl Worktree {
    /// Lines of a commit and a label: the commit at which the copy was made, with no label, and then the common commit
    /// at each merge that found a newer one.
    pub(super) fn common_commits(&self) -> Result<String, WorktreeError> {
        let file = self.folder.join(COMMITS_FILE);
        Ok(if_found(std::fs::read_to_string(&file)).map_err(WorktreeError::at(&file))?.unwrap_or_default())
    }

    pub(super) fn add_common_commit(&self, commit: &str, label: &str) -> Result<(), WorktreeError> {
        self.write(COMMITS_FILE, format!("{}{commit} {label}\n", self.common_commits()?).as_bytes())
    }

    /// The common commit at the last merge that is in effect.
    pub(super) fn last_common_commit(
        &self,
        is_in_effect: &dyn Fn(&str) -> bool,
    ) -> Result<Option<String>, WorktreeError> {
        let commits = self.common_commits()?;
        let mut lines = commits.lines().filter_map(|line| line.split_once(' '));
        Ok(lines.rfind(|(_, label)| label.is_empty() || is_in_effect(label)).map(|(commit, _)| commit.to_owned()))
    }

    /// `base` has the versions as of the common commit `since`.
    pub(super) fn catch_up(
        &self,
        environment: &Environment,
        blobs: &dyn Blobs,
        since: &str,
        base: &Versions,
        present: &Versions,
    ) -> Result<CatchUp, WorktreeError> {
        let (commit, changes) = match self.changes_in_common(environment, since) {
            Ok(Some(found)) => found,
            // The project's HEAD does not descend from `since`, or the repository is gone.
            Ok(None) | Err(Error::Failed { .. } | Error::NotInstalled) => return Ok(CatchUp::default()),
            Err(error) => return Err(error.into()),
        };
        let (mut versions, mut reads) = (Versions::new(), 0..MOST_FILES_READ);
        for change in changes {
            let own = present.get(&change.path).cloned().unwrap_or(Version::Absent);
            let content_at = |commit: &str| git::content_at(environment, self, commit, &change.path);
            let version = if change.modes[1] == 0 {
                Version::Absent
            } else if read::at(&self.project, &change.path).is_ok_and(|(there, _)| there == own) {
                without_inode(own)
            } else if change.modes[1] != SUBMODULE_MODE
                && reads.next().is_some()
                && let Some(new) = content_at(&commit)
            {
                let contents = self.as_on_disk(&change.path, [content_at(since).unwrap_or_default(), new]);
                changed(blobs, base.get(&change.path), &own, change.modes, contents)?
            } else {
                continue;
            };
            versions.insert(change.path, version);
        }
        Ok(CatchUp { commit: Some(commit), versions })
    }

    /// Git may be set to store a file with LF that has CRLF on the disk. The file then has CRLF wherever it exists.
    fn as_on_disk(&self, path: &Path, stored: [Vec<u8>; 2]) -> [Vec<u8>; 2] {
        let has_crlf = |root: &Path| Some(read::at(root, path).ok()?.1?.contains_str("\r\n"));
        let is_converted = has_crlf(&self.root) == Some(true) && has_crlf(&self.project) != Some(false);
        stored.map(|it| if is_converted && !it.contains(&b'\r') { it.replace("\n", "\r\n") } else { it })
    }

    /// The latest common commit, and the changes that lead to it from `since`.
    fn changes_in_common(
        &self,
        environment: &Environment,
        since: &str,
    ) -> Result<Option<(String, Vec<CommittedChange>)>, Error> {
        let git = |folder: &Path, name, arguments: &[&str]| {
            GitCall::new(environment, folder, name).args(arguments).output_blocking()
        };
        let line = |output: Vec<u8>| output.trim().to_str_lossy().into_owned();
        let head = line(git(&self.project, "rev-parse", &["--verify", "HEAD"])?);
        if head == since {
            return Ok(None);
        }
        let common = line(git(&self.root, "merge-base", &["HEAD", &head])?);
        git(&self.root, "merge-base", &["--is-ancestor", since, &common])?;
        let listed = git(&self.root, "diff-tree", &["-r", "-z", "--no-renames", since, &common])?;
        let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
        let change = |[header, name]: &[&[u8]; 2]| {
            let mut modes = str::from_utf8(header).ok()?.trim_start_matches(':').split(' ');
            let mut mode = || u32::from_str_radix(modes.next()?, 8).ok();
            Some(CommittedChange { path: path::from_bytes(*name), modes: [mode()?, mode()?] })
        };
        Ok((common != since).then(|| (common, fields.as_chunks().0.iter().filter_map(change).collect())))
    }
}

/// The version `base` with git's change from `old` to `new` made in it, stored in `blobs`. It is just `new` if the two
/// conflict, if git's change already has an edit of `base`, or if the store lacks `base` because only the user had
/// changed the file. `own` is the file's version in the worktree.
fn changed(
    blobs: &dyn Blobs,
    base: Option<&Version>,
    own: &Version,
    [old_mode, new_mode]: [u32; 2],
    [old, new]: [Vec<u8>; 2],
) -> Result<Version, WorktreeError> {
    if new_mode == LINK_MODE {
        return Ok(Version::Symlink { target: path::from_bytes(new) });
    }
    let stored = base.and_then(Version::blob).and_then(|blob| blobs.get(blob).ok());
    let content =
        stored.and_then(|base| changes::merge::merge_without_repeated_edits(&old, &base, &new)).unwrap_or(new);
    // Of a mode, git has only whether the file is a program.
    let mode = match (base, own) {
        (Some(Version::File { mode, .. }), _) if old_mode == new_mode => *mode,
        (_, Version::File { mode, .. }) if (mode ^ new_mode) & 0o100 == 0 => *mode,
        _ => new_mode & 0o777,
    };
    let blob = BlobId::of(&content);
    blobs.put(&[(blob, &content)]).map_err(changes::Error::Store)?;
    Ok(Version::File { blob, mode, size: content.len() as u64, inode: Inode::default() })
}
