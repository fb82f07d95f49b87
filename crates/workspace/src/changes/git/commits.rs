//! Finds the refs that an undo must not restore, because their commits were pushed or their old commit was pruned.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::refs::{Refs, object_id};
use super::reftable;
use crate::Environment;
use crate::changes::draft::UndoDraft;
use crate::changes::{Conflicts, Reason, Version};
use crate::git::{self, GitCall};

const MAX_REFLOG_BYTES: u64 = 16 << 20;
/// The prefixes of the reflog messages that git writes when a remote-tracking ref receives someone else's commits.
const RECEIVED: [&str; 4] = ["fetch", "pull", "clone", "remote"];

/// The commit that a reflog's line moved its ref to, and the line's message.
pub(super) fn reflog_entry(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
    Some((fields.fields().nth(1)?, message))
}

/// The commits that the reflog of a remote-tracking ref shows as pushed.
fn sent(log: &[u8]) -> impl Iterator<Item = BString> {
    let entries = log.lines().filter_map(reflog_entry);
    entries.filter(|(_, message)| !RECEIVED.iter().any(|start| message.starts_with_str(start))).map(|it| it.0.into())
}

pub(super) struct Commits<'a> {
    pub(super) environment: &'a Environment,
    /// The git folder's path as the changes record it.
    pub(super) folder: &'a Path,
    pub(super) absolute: PathBuf,
}

impl Commits<'_> {
    /// Removes from the plan the refs that must not be restored. If git cannot be run, refs are restored unchecked.
    pub(super) fn check(&self, draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>) {
        if refs.moving().next().is_none() || !self.absolute.join("HEAD").exists() {
            return;
        }
        let pushed = self.pushed_tips();
        // A remote-tracking ref says what the remote has, and an undo does not take a push back.
        let is_pushed = |present| object_id(present).is_some_and(|id| pushed.contains(id));
        let tracking = refs.moving().filter(|(name, now, _)| name.starts_with("refs/remotes") && is_pushed(now));
        for name in tracking.map(|(name, ..)| name.to_owned()).collect::<Vec<_>>() {
            refs.keep(&name);
        }
        let found = self.pruned(draft, refs).and_then(|mut found| {
            let dropping = if pushed.is_empty() { Vec::new() } else { self.dropping(refs, &pushed)? };
            if draft.conflicts == Conflicts::Leave {
                found.extend(dropping);
            } else {
                draft.overwritten.extend(dropping.into_iter().map(|(name, _)| self.folder.join(name)));
            }
            Ok(found)
        });
        let found = found.inspect_err(|error| tracing::warn!(%error, "refs are restored unchecked"));
        for (name, reason) in found.unwrap_or_default() {
            refs.leave(draft, &name, reason);
        }
    }

    fn git(&self, command: &'static str, arguments: &[&str], lines: &[BString]) -> Result<Vec<u8>, git::Error> {
        let input: Vec<u8> = lines.iter().flat_map(|line| line.iter().copied().chain([b'\n'])).collect();
        let call = GitCall::new(self.environment, &self.absolute, command).in_git_folder();
        call.args(arguments).input(&input).output_blocking()
    }

    /// The commits that were pushed from this repository, by the reflogs of its remote-tracking refs.
    fn pushed_tips(&self) -> BTreeSet<BString> {
        if self.absolute.join(reftable::FOLDER).exists() {
            let options = ["--walk-reflogs", "--no-show-signature", "--format=- %H%x09%gs", "--remotes"];
            let logs = self.git("log", &options, &[]).inspect_err(|error| tracing::warn!(%error, "no push is known"));
            return sent(&logs.unwrap_or_default()).collect();
        }
        let logs = ignore::WalkBuilder::new(self.absolute.join("logs/refs/remotes")).standard_filters(false).build();
        let logs = logs.flatten().filter_map(|log| crate::file::read(log.path(), MAX_REFLOG_BYTES).ok().flatten());
        logs.flat_map(|log| sent(&log).collect::<Vec<_>>()).collect()
    }

    /// The refs whose wanted object is missing. If the plan restores any object, none is assumed to be missing.
    fn pruned(&self, draft: &UndoDraft<'_>, refs: &Refs<'_>) -> Result<Vec<(PathBuf, Reason)>, git::Error> {
        let objects = draft.paths_in(&self.folder.join("objects"));
        let wanted: Vec<BString> =
            refs.moving().filter_map(|(_, _, wanted)| object_id(wanted)).map(Into::into).collect();
        let returns =
            |path| draft.changes.get(path).is_some_and(|(now, wanted)| *now == Version::Absent && wanted.is_file());
        if wanted.is_empty() || objects.iter().any(returns) {
            return Ok(Vec::new());
        }
        let answers = self.git("cat-file", &["--batch-check"], &wanted)?;
        let missing: HashSet<_> = answers.lines().filter_map(|line| line.strip_suffix(b" missing")).collect();
        let lost = refs.moving().filter(|(_, _, wanted)| object_id(wanted).is_some_and(|id| missing.contains(&**id)));
        Ok(lost.map(|(name, ..)| (name.to_owned(), Reason::CommitPruned)).collect())
    }

    /// The branches and tags that, if restored, would lose a pushed commit which no local ref had before. Git keeps no
    /// record of pushing a tag, so every tag on a pushed commit is included.
    fn dropping(&self, refs: &Refs<'_>, pushed: &BTreeSet<BString>) -> Result<Vec<(PathBuf, Reason)>, git::Error> {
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
            let count = |also: &[BString]| {
                let revisions = [&[present.into()], &staying[..], also].concat();
                self.git("rev-list", &["--count", "--ignore-missing", "--stdin"], &revisions)
            };
            if count(&[])? != count(&unpushed)? {
                found.push((name.to_owned(), Reason::Pushed));
            } else if name.starts_with("refs/tags") {
                let revisions = [&[present.into()], &unpushed[..]].concat();
                if self.git("rev-list", &["--count", "--ignore-missing", "--stdin"], &revisions)?.trim() == b"0" {
                    found.push((name.to_owned(), Reason::MayBePushed));
                }
            }
        }
        Ok(found)
    }
}
