//! Reverses changes to git's index entry by entry. Its bytes cannot be compared, since any `git status` changes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::commits::Commits;
use crate::Environment;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Inode, Reason, Version};
use crate::git::{self, GitCall};

/// By file name, the mode, object and stage of each of its entries.
type Entries = BTreeMap<BString, Vec<BString>>;

/// The mode of a submodule's entry, whose commit is in another repository.
const SUBMODULE: &[u8] = b"160000 ";

/// Takes the index out of the plan if that would only refresh it, or if it must not be restored. It is restored only
/// together with the commit that is checked out.
pub(super) fn check(draft: &mut UndoDraft<'_>, commits: &Commits<'_>, head_stays: bool) {
    let path = commits.folder.join("index");
    let Some((present, wanted)) = draft.changes.get(&path) else { return };
    let index = GitIndex { draft, environment: commits.environment, folder: &commits.absolute, path: &path };
    let entries = index.entries(present).and_then(|present| Ok((present, index.entries(wanted)?))).ok();
    if present.is_file() && entries.as_ref().is_some_and(|(present, wanted)| present == wanted) {
        draft.changes.remove(&path);
        return;
    }
    let changed =
        entries.iter().flat_map(|(now, wanted)| wanted.iter().filter(|(name, it)| now.get(*name) != Some(it)));
    let staged = changed.flat_map(|(_, entries)| entries).filter(|entry| !entry.starts_with(SUBMODULE));
    if head_stays {
        draft.leave(&path, Reason::HeadStays);
    } else if !commits.missing(draft, staged.filter_map(|entry| Some(entry.fields().nth(1)?.as_bstr()))).is_empty() {
        draft.leave(&path, Reason::StagedPruned);
    }
}

pub(super) struct GitIndex<'a> {
    pub(super) draft: &'a UndoDraft<'a>,
    pub(super) environment: &'a Environment,
    /// The git folder in which git runs.
    pub(super) folder: &'a Path,
    /// The index file's path as the changes record it.
    pub(super) path: &'a Path,
}

enum MergeError {
    Git(git::Error),
    Content(Error),
}

impl<E: Into<git::Error>> From<E> for MergeError {
    fn from(error: E) -> Self {
        Self::Git(error.into())
    }
}

impl GitIndex<'_> {
    /// Returns `now` with the entries that `step` changed restored, except those that have changed again since.
    pub(super) fn merge(&self, now: &Version, step: (&Version, &Version)) -> Result<Result<Version, Reason>, Error> {
        match self.try_merge(now, step) {
            Ok(merged) => Ok(Ok(merged)),
            Err(MergeError::Git(error)) => Ok(Err(Reason::Failed(error.to_string()))),
            Err(MergeError::Content(error)) => Err(error),
        }
    }

    fn try_merge(&self, now: &Version, (before, after): (&Version, &Version)) -> Result<Version, MergeError> {
        let (present, new) = (self.entries(now)?, self.entries(after)?);
        if present == new {
            return Ok(before.clone());
        }
        // Git cannot read this version if the repository had another hash then, so it is read only when needed.
        let old = self.entries(before)?;
        let mut input = Vec::new();
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            if old.get(name) == new.get(name) || present.get(name) != new.get(name) {
                continue;
            }
            // Mode 0 removes all stages of a name.
            let object = present.get(name).and_then(|entries| entries.first()?.fields().nth(1));
            let removal = object.map(|object| BString::from([b"0 ", object, b" 0"].concat()));
            for entry in removal.iter().chain(old.get(name).into_iter().flatten()) {
                input.extend([entry.as_slice(), b"\t", name, b"\0"].concat());
            }
        }
        if input.is_empty() {
            return Ok(now.clone());
        }
        let (_folder, file) = self.checked_out(now)?;
        self.git("update-index", &["-z", "--index-info"], &file, &input)?;
        self.draft.new_file(std::fs::read(file)?, 0o644, Inode::default()).map_err(MergeError::Content)
    }

    fn entries(&self, version: &Version) -> Result<Entries, MergeError> {
        let mut entries = Entries::new();
        let (_folder, file) = self.checked_out(version)?;
        let listed = self.git("ls-files", &["--stage", "-z"], &file, &[])?;
        for (entry, name) in listed.split_str("\0").filter_map(|line| line.split_once_str("\t")) {
            entries.entry(name.into()).or_default().push(entry.into());
        }
        Ok(entries)
    }

    /// Writes `version` to a temporary file. Git treats a missing file as an empty index.
    fn checked_out(&self, version: &Version) -> Result<(tempfile::TempDir, PathBuf), MergeError> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("index");
        if version.is_file() {
            std::fs::write(&file, self.draft.content(self.path, version).map_err(MergeError::Content)?)?;
        }
        Ok((folder, file))
    }

    fn git(&self, command: &'static str, arguments: &[&str], file: &Path, input: &[u8]) -> Result<Vec<u8>, git::Error> {
        let call = GitCall::new(self.environment, self.folder, command).in_git_folder().index(file);
        call.args(arguments).input(input).output_blocking()
    }
}
