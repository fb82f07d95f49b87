//! Runs git to ask about the commits of a repository, and remembers the first failure.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use tempfile::TempDir;

use super::{History, PACKED_REFS, common_folder};
use crate::Environment;
use crate::changes::Reason;
use crate::changes::draft::UndoDraft;
use crate::git::{self, GitCall};

/// How to recognise the earlier contents of files among git's objects.
#[derive(Default)]
pub(super) struct EarlierContents {
    /// Maps the git blob id of a file's earlier content to that file's path.
    pub(super) ids: HashMap<BString, PathBuf>,
    /// For each earlier content, its file's path and the blob ids that git may have given to it.
    pub(super) versions: Vec<(PathBuf, Vec<BString>)>,
    /// The paths of the files that git converts, so that it may have used yet another id. The key is the name in a
    /// commit.
    pub(super) converted: HashMap<BString, PathBuf>,
}

pub(super) struct Commits<'a> {
    pub(super) environment: &'a Environment,
    /// The git folder's path as the changes record it.
    pub(super) folder: &'a Path,
    /// The git folder in which git runs.
    pub(super) absolute: PathBuf,
    pub(super) history: &'a History<'a>,
    pub(super) earlier_contents: OnceCell<EarlierContents>,
    /// The temporary object folder that [`missing`](Self::missing) makes when it first needs one.
    pub(super) eventual_objects: OnceCell<Option<TempDir>>,
    /// The error of the first check that git could not make.
    error: OnceCell<git::Error>,
}

impl<'a> Commits<'a> {
    pub(super) fn new(environment: &'a Environment, root: &Path, folder: &'a Path, history: &'a History<'a>) -> Self {
        let (earlier_contents, eventual_objects, error) = Default::default();
        Self { environment, folder, absolute: root.join(folder), history, earlier_contents, eventual_objects, error }
    }

    /// For checking the same plan with git running in the git folder `other`.
    pub(super) fn run_in(&self, other: &Path) -> Self {
        Self { absolute: other.to_owned(), ..Self::new(self.environment, other, self.folder, self.history) }
    }

    /// The result of a check, or an empty one if git failed. [`failure`](Self::failure) then reports the error.
    pub(super) fn or_note_failure<T: Default>(&self, found: Result<T, git::Error>) -> T {
        found.map_err(|error| self.error.get_or_init(|| error)).unwrap_or_default()
    }

    /// Why the repository must be left, if a check failed. It is restored unchecked if git is not installed, or failed
    /// because of damage that the plan repairs.
    pub(super) fn failure(&self, draft: &UndoDraft<'_>) -> Option<Reason> {
        let error = self.error.get()?;
        let (message, common) = (error.to_string(), common_folder(self.folder));
        let is_planned =
            |name: &&str| [self.folder, common].iter().any(|it| draft.changes.contains_key(&it.join(name)));
        let is_named = |name: &&str| message.contains(&*draft.root.join(common).join(name).to_string_lossy());
        let is_repaired = if message.contains("not a git repository") {
            ["HEAD", "commondir", "objects", "refs"].iter().any(is_planned)
        } else {
            ["config", PACKED_REFS].iter().any(|name| is_named(name) && is_planned(name))
        };
        if is_repaired || matches!(error, git::Error::NotInstalled) {
            tracing::warn!(%error, "refs are restored unchecked");
            return None;
        }
        Some(Reason::Unchecked(message))
    }

    pub(super) fn git(
        &self,
        command: &'static str,
        arguments: &[&str],
        lines: &[BString],
    ) -> Result<Vec<u8>, git::Error> {
        self.git_with_objects(None, command, arguments, lines)
    }

    /// Runs git with `lines` as its input. `objects` takes the place of the repository's own object folder.
    pub(super) fn git_with_objects(
        &self,
        objects: Option<&Path>,
        command: &'static str,
        arguments: &[&str],
        lines: &[BString],
    ) -> Result<Vec<u8>, git::Error> {
        let input: Vec<u8> = lines.iter().flat_map(|line| line.iter().copied().chain([b'\n'])).collect();
        let call = GitCall::new(self.environment, &self.absolute, command).in_git_folder().objects(objects);
        call.args(arguments).input(&input).output_blocking()
    }

    /// Git cannot walk the history if the changes deleted part of it, unless it also gets the restored objects.
    pub(super) fn rev_list(
        &self,
        draft: &UndoDraft<'_>,
        options: &[&str],
        revisions: &[BString],
    ) -> Result<Vec<u8>, git::Error> {
        let options = [options, &["--ignore-missing", "--stdin"]].concat();
        self.git("rev-list", &options, revisions).or_else(|error| match self.eventual_objects(draft)? {
            Some(objects) => self.git_with_objects(Some(objects), "rev-list", &options, revisions),
            None => Err(error),
        })
    }

    /// The parents that each commit names, whether or not the repository has them. Missing commits are left out.
    pub(super) fn parents(&self, ids: &[BString]) -> HashMap<BString, Vec<BString>> {
        let (output, mut parents) = (self.or_note_failure(self.git("cat-file", &["--batch"], ids)), HashMap::new());
        let mut rest = &output[..];
        while let Some((header, after)) = rest.split_once_str("\n") {
            rest = after;
            let [id, _, size] = header.fields().collect::<Vec<_>>()[..] else { continue };
            let size = size.to_str().ok().and_then(|size| size.parse::<usize>().ok());
            let Some((commit, after)) = size.and_then(|size| rest.split_at_checked(size.checked_add(1)?)) else {
                break;
            };
            let named = commit.lines().skip(1).map_while(|line| line.strip_prefix(b"parent "));
            parents.insert(id.into(), named.map(Into::into).collect());
            rest = after;
        }
        parents
    }

    /// The commit that each id leads to, if any. An id may be that of a tag.
    pub(super) fn peel<'i>(&self, ids: impl Iterator<Item = &'i BStr>) -> Vec<Option<String>> {
        let revisions: Vec<BString> = ids.map(|id| format!("{id}^{{commit}}").into()).collect();
        let answers = self.or_note_failure(self.git("cat-file", &["--batch-check=%(objectname)"], &revisions));
        answers.lines().map(|line| (!line.ends_with(b" missing")).then(|| line.as_bstr().to_string())).collect()
    }
}
