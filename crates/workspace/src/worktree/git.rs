//! Makes a copy a working tree of the project's repository, on a branch of its own.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use super::{Worktree, WorktreeError};
use crate::Environment;
use crate::git::{Error, GitCall, Repository};

/// How many of a nested repository's latest own commits are looked for in the original.
const MOST_TIPS: usize = 20;

/// Returns whether `source` is a repository with a commit. Git then knows of the copy, which is still empty.
pub(super) fn add(environment: &Environment, source: &Path, worktree: &Worktree) -> Result<bool, WorktreeError> {
    let Some(original) = Repository::discover(source).filter(|repository| repository.root() == source) else {
        return Ok(false);
    };
    let head = GitCall::new(environment, source, "rev-parse").args(["--quiet", "--verify", "HEAD"]).output_blocking();
    match head {
        Err(Error::Failed { code: Some(1), .. } | Error::NotInstalled) => return Ok(false),
        head => worktree.add_common_commit(String::from_utf8_lossy(&head?).trim(), "")?,
    }
    let call = GitCall::new(environment, source, "worktree").args([
        "add",
        "--quiet",
        "--no-checkout",
        "-b",
        &branch(worktree),
    ]);
    call.args([worktree.root.as_os_str(), OsStr::new("HEAD")]).output_blocking()?;

    // With the project's index, what is staged there is staged in the copy too.
    let Some(linked) = Repository::discover(&worktree.root) else { return Ok(true) };
    for entry in original.git_dir().read_dir().map_err(WorktreeError::at(original.git_dir()))?.flatten() {
        if entry.file_name().to_str().is_some_and(|name| name == "index" || name.starts_with("sharedindex.")) {
            fs::copy(entry.path(), linked.git_dir().join(entry.file_name()))
                .map_err(WorktreeError::at(&entry.path()))?;
        }
    }
    Ok(true)
}

/// Has git forget a copy that has been deleted. Returns the branch if it stays, because it has commits of its own.
pub(super) fn remove(environment: &Environment, worktree: &Worktree) -> Result<Option<String>, WorktreeError> {
    if Repository::discover(&worktree.project).is_none() {
        return Ok(None);
    }
    let git = |name| GitCall::new(environment, &worktree.project, name);
    // Git fails if the user has had it forget the copy already, or has deleted the branch.
    let attempt = |call: GitCall<'_>| match call.output_blocking() {
        Err(Error::Failed { .. }) => Ok(None),
        other => other.map(Some),
    };
    attempt(git("worktree").args(["remove", "--force"]).args([&worktree.root]))?;
    let name = branch(worktree);
    let own_commits =
        ["-1", &format!("refs/heads/{name}"), "--not", &format!("--exclude={name}"), "--branches", "--remotes"];
    match attempt(git("rev-list").args(own_commits))? {
        Some(commits) if commits.is_empty() => {
            Ok(attempt(git("branch").args(["-D", &name]))?.is_none().then_some(name))
        }
        commits => Ok(commits.map(|_| name)),
    }
}

/// Links a copy to its project's repository again, after that has been moved.
pub(super) fn repair(environment: &Environment, worktree: &Worktree) -> Result<(), WorktreeError> {
    if !worktree.root.join(".git").is_file() {
        return Ok(());
    }
    let call = GitCall::new(environment, &worktree.project, "worktree").args(["repair"]).args([&worktree.root]);
    match call.output_blocking() {
        // Git also fails because of another working tree. The files can be merged without the link.
        Err(error @ Error::Failed { .. }) => tracing::warn!(%error, worktree.name, "git's links may be out of date"),
        other => drop(other?),
    }
    Ok(())
}

/// The copy of a submodule gets a repository of its own, since the submodule's lies in the project's git folder.
pub(super) fn detach_submodule(environment: &Environment, git_folder: &Path) -> Result<(), WorktreeError> {
    let call = GitCall::new(environment, Path::new("/"), "config").args(["--file"]).args([git_folder.join("config")]);
    match call.args(["--unset-all", "core.worktree"]).output_blocking() {
        // The key was not set.
        Ok(_) | Err(Error::Failed { code: Some(5), .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether the repository at `inside` has commits that would be lost with the worktree.
pub(super) fn has_own_commits(environment: &Environment, worktree: &Worktree, inside: &Path) -> bool {
    let (copy, original) = (worktree.root.join(inside), worktree.project.join(inside));
    let list = |folder: &Path, arguments: &[&str]| {
        GitCall::new(environment, folder, "rev-list").args(arguments).output_blocking()
    };
    if copy.join(".git").is_file() {
        // Its branches and tags are the project's, and stay.
        return list(&copy, &["-1", "HEAD", "--not", "--branches", "--tags", "--remotes"])
            .is_ok_and(|own| !own.is_empty());
    }
    // This fails if there is no commit yet.
    let Ok(tips) = list(&copy, &["--no-walk", "HEAD", "--branches", "--glob=refs/stas[h]", "--not", "--remotes"])
    else {
        return false;
    };
    let tips = String::from_utf8_lossy(&tips).into_owned();
    let is_known = |tip: &str| original.join(".git").exists() && list(&original, &["--no-walk", tip]).is_ok();
    !tips.lines().take(MOST_TIPS).all(is_known)
}

/// An empty `commit` stands for the index.
pub(super) fn content_at(environment: &Environment, worktree: &Worktree, commit: &str, file: &Path) -> Option<Vec<u8>> {
    let mut name = std::ffi::OsString::from(format!("{commit}:./"));
    name.push(file);
    GitCall::new(environment, &worktree.root, "cat-file").args([OsStr::new("blob"), &name]).output_blocking().ok()
}

fn branch(worktree: &Worktree) -> String {
    format!("cairn/{}", worktree.name)
}
