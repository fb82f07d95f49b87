//! Reverses changes to the stash entry by entry, so that the stashes which someone else has made since are kept.
//!
//! The stash is the reflog of `refs/stash`, and the ref itself names the newest entry.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::commits::Commits;
use super::formats::{ReflogEntry, is_null};
use super::refs::Refs;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Reason, Version};

pub(super) const REF: &str = "refs/stash";
pub(super) const LOG: &str = "logs/refs/stash";

/// Returns `present` without the entries that a step added, and with those that it removed. Lists are oldest first.
pub(super) fn reverse(present: &[ReflogEntry], before: &[ReflogEntry], after: &[ReflogEntry]) -> Vec<ReflogEntry> {
    let lists = [present, before, after].map(numbered);
    let [in_present, in_before, in_after] = lists.each_ref().map(|list| list.iter().collect::<HashSet<_>>());
    let [present, before, _] = &lists;
    // A removed entry goes back after the nearest older entry that is still there.
    let (mut removed, mut older) = (HashMap::<_, Vec<_>>::new(), None);
    for stash in before {
        if in_present.contains(stash) {
            older = Some(stash);
        } else if !in_after.contains(stash) {
            removed.entry(older).or_default().push(stash.0.clone());
        }
    }
    let mut stashes = removed.remove(&None).unwrap_or_default();
    for stash in present.iter().filter(|it| in_before.contains(it) || !in_after.contains(it)) {
        stashes.push(stash.0.clone());
        stashes.extend(removed.remove(&Some(stash)).unwrap_or_default());
    }
    stashes
}

/// Tells equal entries apart by counting them.
fn numbered(entries: &[ReflogEntry]) -> Vec<(&ReflogEntry, usize)> {
    let mut counts = HashMap::new();
    entries.iter().map(|entry| (entry, *counts.entry(entry).and_modify(|count| *count += 1).or_insert(0))).collect()
}

/// Reverses one step of the file [`LOG`], which someone else has changed since.
pub(super) fn merge_log(
    draft: &UndoDraft<'_>,
    path: &Path,
    now: &Version,
    (before, after): (&Version, &Version),
) -> Result<Version, Error> {
    let stashes = reverse(&read(draft, path, now)?, &read(draft, path, before)?, &read(draft, path, after)?);
    write(draft, &stashes, if now.is_file() { now } else { before })
}

/// Corrects the planned [`LOG`] with [`check`], and makes [`REF`] name its newest entry. Returns the reason for any
/// correction.
pub(super) fn follow_log(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'_>,
    refs: &mut Refs<'_>,
) -> Result<Option<Reason>, Error> {
    let (name, log) = (Path::new(REF), commits.folder.join(LOG));
    if let Some(reason) = draft.left.get(&log).cloned() {
        refs.leave(draft, name, reason);
        return Ok(None);
    }
    if !draft.changes.contains_key(&log) && !refs.values.contains_key(name) {
        return Ok(None);
    }
    let (present, planned) = (read(draft, &log, &draft.present(&log)?)?, draft.eventual(&log)?);
    // The ref remains when its reflog has expired. It then holds the only stash, which must not be overwritten.
    if present.last().map(|stash| &stash.commit) != refs.present(draft, name)?.as_ref() {
        if draft.overwritten.remove(&commits.folder.join(name)) {
            refs.leave(draft, name, Reason::RefMoved);
        }
        return Ok(None);
    }
    let mut stashes = read(draft, &log, &planned)?;
    let reason = check(draft, commits, &present, &mut stashes);
    if reason.is_some() {
        let now = draft.present(&log)?;
        let like = if planned.is_file() { &planned } else { &now };
        draft.want(&log, if stashes == present { now.clone() } else { write(draft, &stashes, like)? })?;
    }
    if !stashes.is_empty() || !draft.eventual(&log)?.is_file() {
        refs.set(draft, name, stashes.pop().map(|stash| stash.commit))?;
    }
    if draft.merged.contains(&log) {
        draft.merged.insert(commits.folder.join(name));
    }
    Ok(reason)
}

/// Takes the entries whose commits git has pruned out of `wanted`, and puts back those of `present` that hold the
/// earlier content of a file which is left. Returns the reason if it did either.
pub(super) fn check(
    draft: &UndoDraft<'_>,
    commits: &Commits<'_>,
    present: &[ReflogEntry],
    wanted: &mut Vec<ReflogEntry>,
) -> Option<Reason> {
    let pruned = commits.missing(draft, wanted.iter().map(|stash| stash.commit.as_bstr()));
    wanted.retain(|stash| !pruned.contains(&stash.commit));
    let (staying, mut reason): (HashSet<_>, _) = (wanted.iter().map(|stash| stash.commit.clone()).collect(), None);
    let mut others = present.to_vec();
    others.retain(|stash| {
        let needed =
            (!staying.contains(&stash.commit)).then(|| commits.why_stash_is_needed(draft, stash.commit.as_bstr()));
        let Some(found) = needed.flatten() else { return true };
        reason = Some(found);
        false
    });
    *wanted = reverse(wanted, present, &others);
    reason.or((!pruned.is_empty()).then_some(Reason::CommitPruned))
}

pub(super) fn parse(log: &[u8]) -> Vec<ReflogEntry> {
    let entry = |line: &[u8]| {
        let (commit, details) = line.split_once_str(" ")?.1.split_once_str(" ")?;
        (!is_null(commit)).then(|| ReflogEntry { commit: commit.into(), details: details.into() })
    };
    log.lines().filter_map(entry).collect()
}

/// The content of a reflog with these entries.
pub(super) fn log_content(stashes: &[ReflogEntry]) -> Vec<u8> {
    let none = stashes.first().map(|first| BString::from("0".repeat(first.commit.len())));
    let previous = none.iter().chain(stashes.iter().map(|stash| &stash.commit));
    let lines = previous.zip(stashes).map(|(old, new)| bstr::join(" ", [old, &new.commit, &new.details]));
    lines.flat_map(|line| line.into_iter().chain(*b"\n")).collect()
}

fn read(draft: &UndoDraft<'_>, path: &Path, version: &Version) -> Result<Vec<ReflogEntry>, Error> {
    Ok(parse(&draft.content(path, version)?))
}

/// A reflog with these entries, and with the mode of the file `like`.
fn write(draft: &UndoDraft<'_>, stashes: &[ReflogEntry], like: &Version) -> Result<Version, Error> {
    match *like {
        Version::File { mode, inode, .. } if !stashes.is_empty() => draft.new_file(log_content(stashes), mode, inode),
        _ => Ok(Version::Absent),
    }
}
