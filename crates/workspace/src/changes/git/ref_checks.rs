//! Finds the refs that an undo must not restore, because their commits were pushed or hold the earlier content of a
//! file that is left, their old commit was pruned or their name is taken.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::commits::Commits;
use super::formats::reflog_entry;
use super::reflogs::Logs;
use super::refs::{Refs, object_id};
use crate::changes::draft::UndoDraft;
use crate::changes::{Conflicts, Error, Reason};
use crate::git;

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
/// A ref may also get a newer value back, as when a fetch is redone.
fn keep_pushed_tracking_refs(
    draft: &mut UndoDraft<'_>,
    refs: &mut Refs<'_>,
    pushed: &BTreeSet<BString>,
    gets_newer_value: impl Fn(&Path) -> bool,
) {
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
            None if gets_newer_value(name) => {}
            None => kept.push(name.to_owned()),
        }
    }
    kept.iter().for_each(|name| refs.keep(name));
    under_both_names.iter().for_each(|name| refs.leave(draft, name, Reason::Pushed));
}

impl Commits<'_> {
    /// Removes from the plan the refs that must not be restored. `logs` and `earlier_logs` include the reflogs of the
    /// remote-tracking refs, as they are now and as they were before the changes.
    pub(super) fn check(&self, draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>, logs: &Logs, earlier_logs: &Logs) {
        self.keep_if_needed(draft, refs, logs, earlier_logs);
        self.keep_if_pruned(draft, refs);
    }

    pub(super) fn keep_if_pruned(&self, draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>) {
        let missing = self.missing(draft, refs.moving().filter_map(|(_, _, wanted)| object_id(wanted)));
        let pruned = refs.moving().filter(|(_, _, wanted)| wanted.as_ref().is_some_and(|id| missing.contains(id)));
        for name in pruned.map(|(name, ..)| name.to_owned()).collect::<Vec<_>>() {
            refs.leave(draft, &name, Reason::CommitPruned);
        }
    }

    /// Leaves the refs whose present commits must stay reachable.
    pub(super) fn keep_if_needed(&self, draft: &mut UndoDraft<'_>, refs: &mut Refs<'_>, logs: &Logs, earlier: &Logs) {
        if refs.moving().next().is_none() || !self.absolute.join("HEAD").exists() {
            return;
        }
        let tracking = logs.iter().filter(|(name, _)| name.starts_with("refs/remotes"));
        let pushed: BTreeSet<_> = tracking.flat_map(|(_, log)| sent(log)).collect();
        keep_pushed_tracking_refs(draft, refs, &pushed, |name| {
            logs.get(name).zip(earlier.get(name)).is_some_and(|(now, then)| then != now && then.starts_with(now))
        });
        if pushed.is_empty() && self.earlier_contents(draft).ids.is_empty() {
            return;
        }
        let staying = self.or_note_failure(self.staying(refs));
        for (name, reason) in self.or_note_failure(self.dropping(draft, refs, &staying, &pushed)) {
            match draft.conflicts {
                Conflicts::Leave => refs.leave(draft, &name, reason),
                _ => _ = draft.overwritten.insert(self.folder.join(name)),
            }
        }
        let needed = refs.moving().filter(|(name, ..)| is_local(name)).filter_map(|(name, present, _)| {
            Some((name.to_owned(), self.why_needed(draft, object_id(present)?, &staying)?))
        });
        needed.collect::<Vec<_>>().into_iter().for_each(|(name, reason)| refs.leave(draft, &name, reason));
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

    /// The reflogs of the remote-tracking refs, where those are files: as they are now, and as the plan has them.
    pub(super) fn tracking_logs(&self, draft: &UndoDraft<'_>) -> Result<(Logs, Logs), Error> {
        let (folder, mut present, mut planned) = (self.absolute.join("logs"), Logs::new(), Logs::new());
        for log in ignore::WalkBuilder::new(folder.join("refs/remotes")).standard_filters(false).build().flatten() {
            let content = crate::file::read(log.path(), MAX_REFLOG_BYTES).ok().flatten();
            let Some((name, content)) = log.path().strip_prefix(&folder).ok().zip(content) else { continue };
            present.insert(name.to_owned(), content);
            let path = self.folder.join("logs").join(name);
            if let Some((_, wanted)) = draft.changes.get(&path) {
                planned.insert(name.to_owned(), draft.content(&path, wanted)?);
            }
        }
        Ok((present, planned))
    }

    /// Revisions that exclude the commits which the branches and tags have after the plan.
    fn staying(&self, refs: &Refs<'_>) -> Result<Vec<BString>, git::Error> {
        let listed =
            self.git("for-each-ref", &["--format=%(objectname) %(refname)", "refs/heads", "refs/tags"], &[])?;
        let untouched = listed.lines().filter_map(|line| line.split_once_str(" "));
        let untouched = untouched.filter(|(_, name)| name.to_path().is_ok_and(|name| !refs.values.contains_key(name)));
        let earlier = refs.values.iter().filter(|(name, _)| is_local(name)).filter_map(|(_, it)| object_id(&it.1));
        Ok(untouched.map(|(id, _)| excluding(id)).chain(earlier.map(|id| excluding(id))).collect())
    }

    /// The branches and tags that, if restored, would lose a pushed commit which no local ref had before. Git keeps no
    /// record of pushing a tag, so every tag on a pushed commit is included.
    fn dropping(
        &self,
        draft: &UndoDraft<'_>,
        refs: &Refs<'_>,
        staying: &[BString],
        pushed: &BTreeSet<BString>,
    ) -> Result<Vec<(PathBuf, Reason)>, git::Error> {
        if pushed.is_empty() {
            return Ok(Vec::new());
        }
        let unpushed: Vec<_> = pushed.iter().map(|id| excluding(id)).collect();
        let mut found = Vec::new();
        for (name, present, _) in refs.moving().filter(|(name, ..)| is_local(name)) {
            let Some(present) = object_id(present) else { continue };
            let count = |excluded: &[&[BString]]| {
                let revisions = [vec![present.into()], excluded.concat()].concat();
                self.rev_list(draft, &["--count"], &revisions)
            };
            if count(&[staying])? != count(&[staying, &unpushed])? {
                found.push((name.to_owned(), Reason::Pushed));
            } else if name.starts_with("refs/tags") && count(&[&unpushed])?.trim() == b"0" {
                found.push((name.to_owned(), Reason::MayBePushed));
            }
        }
        Ok(found)
    }
}

fn is_local(name: &Path) -> bool {
    name.starts_with("refs/heads") || name.starts_with("refs/tags")
}

fn excluding(id: &[u8]) -> BString {
    [b"^", id].concat().into()
}
