//! Finds the refs that an undo must not restore, because their commits were pushed, their old commit was pruned or
//! their name is taken.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use tempfile::TempDir;

use super::formats::reflog_entry;
use super::refs::{Refs, object_id};
use super::{PACKED_REFS, common_folder};
use crate::Environment;
use crate::changes::draft::UndoDraft;
use crate::changes::{Conflicts, Reason};
use crate::git::{self, GitCall};

const MAX_REFLOG_BYTES: u64 = 16 << 20;
/// The prefixes of the reflog messages that git writes when a remote-tracking ref receives someone else's commits.
const RECEIVED: [&str; 4] = ["fetch", "pull", "clone", "remote"];

/// The commits that the reflog of a remote-tracking ref shows as pushed.
fn sent(log: &[u8]) -> impl Iterator<Item = BString> {
    let entries = log.lines().filter_map(reflog_entry);
    entries.filter(|(_, message)| !RECEIVED.iter().any(|start| message.starts_with_str(start))).map(|it| it.0.into())
}

/// A remote-tracking ref says what the remote has, and an undo does not take a push back. So one that holds a pushed
/// commit stays, unless its remote was only renamed: the ref then comes back under its old name with the same commit.
fn keep_pushed_tracking_refs(draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>, pushed: &BTreeSet<BString>) {
    let tracking = || refs.moving().filter(|(name, ..)| name.starts_with("refs/remotes"));
    let mut returning = HashMap::<_, Vec<_>>::new();
    for (name, _, wanted) in tracking().filter(|(_, now, _)| now.is_none()) {
        returning.entry(name.file_name()).or_default().push(wanted);
    }
    let (mut kept, mut under_both_names) = (Vec::new(), Vec::new());
    for (name, now, wanted) in tracking().filter(|(_, now, _)| object_id(now).is_some_and(|id| pushed.contains(id))) {
        match returning.get(&name.file_name()).filter(|_| wanted.is_none()) {
            Some(values) if values.contains(&now) => {}
            Some(_) => under_both_names.push(name.to_owned()),
            None => kept.push(name.to_owned()),
        }
    }
    kept.iter().for_each(|name| refs.keep(name));
    under_both_names.iter().for_each(|name| refs.leave(draft, name, Reason::Pushed));
}

pub(super) struct Commits<'a> {
    pub(super) environment: &'a Environment,
    /// The git folder's path as the changes record it.
    pub(super) folder: &'a Path,
    pub(super) absolute: PathBuf,
    /// The temporary object folder that [`missing`](Self::missing) makes when it first needs one.
    pub(super) eventual_objects: OnceCell<Option<TempDir>>,
    /// The error of the first check that git could not make.
    error: OnceCell<git::Error>,
}

impl<'a> Commits<'a> {
    pub(super) fn new(environment: &'a Environment, root: &Path, folder: &'a Path) -> Self {
        Self {
            environment,
            folder,
            absolute: root.join(folder),
            eventual_objects: OnceCell::new(),
            error: OnceCell::new(),
        }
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

    /// Removes from the plan the refs that must not be restored. `tracking_logs` are the reflogs of the
    /// remote-tracking refs.
    pub(super) fn check(
        &self,
        draft: &mut UndoDraft<'_>,
        refs: &mut Refs<'_>,
        tracking_logs: impl Iterator<Item = Vec<u8>>,
    ) {
        if refs.moving().next().is_none() || !self.absolute.join("HEAD").exists() {
            return;
        }
        let pushed: BTreeSet<_> = tracking_logs.flat_map(|log| sent(&log).collect::<Vec<_>>()).collect();
        keep_pushed_tracking_refs(draft, refs, &pushed);
        let missing = self.missing(draft, refs.moving().filter_map(|(_, _, wanted)| object_id(wanted)));
        let pruned = refs.moving().filter(|(_, _, wanted)| wanted.as_ref().is_some_and(|id| missing.contains(id)));
        let mut found: Vec<_> = pruned.map(|(name, ..)| (name.to_owned(), Reason::CommitPruned)).collect();
        // Git cannot walk the history if the changes deleted part of it, unless it also gets the restored objects.
        let dropping = self.dropping(None, refs, &pushed).or_else(|error| match self.eventual_objects(draft)? {
            Some(objects) => self.dropping(Some(objects), refs, &pushed),
            None => Err(error),
        });
        let dropping = self.or_note_failure(dropping);
        if draft.conflicts == Conflicts::Leave {
            found.extend(dropping);
        } else {
            draft.overwritten.extend(dropping.into_iter().map(|(name, _)| self.folder.join(name)));
        }
        found.into_iter().for_each(|(name, reason)| refs.leave(draft, &name, reason));
    }

    /// Leaves each deleted ref whose name clashes with that of another ref, as `a` and `a/b` do. Call it once it is
    /// settled which refs are deleted.
    pub(super) fn keep_taken_names(&self, draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>) {
        let created: Vec<_> = refs.moving().filter(|(_, now, _)| now.is_none()).map(|it| it.0.to_owned()).collect();
        if created.is_empty() || !self.absolute.join("HEAD").exists() {
            return;
        }
        let listed = self.or_note_failure(self.git("for-each-ref", &["--format=%(refname)"], &[]));
        let is_deleted = |name: &&Path| refs.values.get(*name).is_some_and(|(_, wanted)| wanted.is_none());
        let staying: BTreeSet<_> =
            listed.lines().filter_map(|it| it.to_path().ok()).filter(|it| !is_deleted(it)).collect();
        let is_taken = |name: &&PathBuf| {
            name.ancestors().skip(1).any(|above| staying.contains(above))
                || staying
                    .range::<&Path, _>((Excluded(name.as_path()), Unbounded))
                    .next()
                    .is_some_and(|below| below.starts_with(name))
        };
        created.iter().filter(is_taken).for_each(|name| refs.leave(draft, name, Reason::NameTaken));
    }

    fn git(&self, command: &'static str, arguments: &[&str], lines: &[BString]) -> Result<Vec<u8>, git::Error> {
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

    /// The reflogs of the remote-tracking refs, where those are files.
    pub(super) fn tracking_logs(&self) -> impl Iterator<Item = Vec<u8>> {
        let logs = ignore::WalkBuilder::new(self.absolute.join("logs/refs/remotes")).standard_filters(false).build();
        logs.flatten().filter_map(|log| crate::file::read(log.path(), MAX_REFLOG_BYTES).ok().flatten())
    }

    /// The commit that each id leads to, if any. An id may be that of a tag.
    pub(super) fn peel<'i>(&self, ids: impl Iterator<Item = &'i BStr>) -> Vec<Option<String>> {
        let revisions: Vec<BString> = ids.map(|id| format!("{id}^{{commit}}").into()).collect();
        let answers = self.or_note_failure(self.git("cat-file", &["--batch-check=%(objectname)"], &revisions));
        answers.lines().map(|line| (!line.ends_with(b" missing")).then(|| line.as_bstr().to_string())).collect()
    }

    /// The branches and tags that, if restored, would lose a pushed commit which no local ref had before. Git keeps no
    /// record of pushing a tag, so every tag on a pushed commit is included.
    fn dropping(
        &self,
        objects: Option<&Path>,
        refs: &Refs<'_>,
        pushed: &BTreeSet<BString>,
    ) -> Result<Vec<(PathBuf, Reason)>, git::Error> {
        if pushed.is_empty() {
            return Ok(Vec::new());
        }
        let is_local = |name: &Path| name.starts_with("refs/heads") || name.starts_with("refs/tags");
        let excluding = |id: &[u8]| BString::from([b"^", id].concat());
        let listed =
            self.git("for-each-ref", &["--format=%(objectname) %(refname)", "refs/heads", "refs/tags"], &[])?;
        let untouched = listed.lines().filter_map(|line| line.split_once_str(" "));
        let untouched = untouched.filter(|(_, name)| name.to_path().is_ok_and(|name| !refs.values.contains_key(name)));
        let earlier = refs.values.iter().filter(|(name, _)| is_local(name)).filter_map(|(_, it)| object_id(&it.1));
        let staying: Vec<_> = untouched.map(|(id, _)| excluding(id)).chain(earlier.map(|id| excluding(id))).collect();
        let unpushed: Vec<_> = pushed.iter().map(|id| excluding(id)).collect();

        let mut found = Vec::new();
        for (name, present, _) in refs.moving().filter(|(name, ..)| is_local(name)) {
            let Some(present) = object_id(present) else { continue };
            let count = |excluded: &[&[BString]]| {
                let revisions = [vec![present.into()], excluded.concat()].concat();
                self.git_with_objects(objects, "rev-list", &["--count", "--ignore-missing", "--stdin"], &revisions)
            };
            if count(&[&staying])? != count(&[&staying, &unpushed])? {
                found.push((name.to_owned(), Reason::Pushed));
            } else if name.starts_with("refs/tags") && count(&[&unpushed])?.trim() == b"0" {
                found.push((name.to_owned(), Reason::MayBePushed));
            }
        }
        Ok(found)
    }
}
