//! Reverses changes to the stash entry by entry, so that the stashes which someone else has made since are kept.
//!
//! The stash is the reflog of `refs/stash`, and the ref itself names the newest entry.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::refs::Refs;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Reason, Version};

pub(super) const REF: &str = "refs/stash";
pub(super) const LOG: &str = "logs/refs/stash";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Stash {
    pub(super) commit: BString,
    /// The rest of the entry, which includes its message.
    pub(super) details: BString,
}

/// Returns `present` without the entries that a step added, and with those that it removed. Lists are oldest first.
pub(super) fn reverse(present: &[Stash], before: &[Stash], after: &[Stash]) -> Vec<Stash> {
    let [in_present, in_before, in_after] =
        [present, before, after].map(|list| list.iter().map(|stash| &stash.commit).collect::<HashSet<_>>());
    // A removed entry goes back after the nearest older entry that is still there.
    let (mut removed, mut older) = (HashMap::<_, Vec<_>>::new(), None);
    for stash in before {
        if in_present.contains(&stash.commit) {
            older = Some(&stash.commit);
        } else if !in_after.contains(&stash.commit) {
            removed.entry(older).or_default().push(stash.clone());
        }
    }
    let mut stashes = removed.remove(&None).unwrap_or_default();
    for stash in present.iter().filter(|it| in_before.contains(&it.commit) || !in_after.contains(&it.commit)) {
        stashes.push(stash.clone());
        stashes.extend(removed.remove(&Some(&stash.commit)).unwrap_or_default());
    }
    stashes
}

/// Reverses one step of the file [`LOG`], which someone else has changed since.
pub(super) fn merge_log(
    draft: &UndoDraft<'_>,
    path: &Path,
    now: &Version,
    (before, after): (&Version, &Version),
) -> Result<Result<Version, Reason>, Error> {
    let stashes = reverse(&read(draft, path, now)?, &read(draft, path, before)?, &read(draft, path, after)?);
    let Some(first) = stashes.first() else { return Ok(Ok(Version::Absent)) };
    let &Version::File { mode, inode, .. } = (if now.is_file() { now } else { before }) else {
        return Ok(Err(Reason::Conflict));
    };
    let none = BString::from("0".repeat(first.commit.len()));
    let previous = std::iter::once(&none).chain(stashes.iter().map(|stash| &stash.commit));
    let lines = previous.zip(&stashes).map(|(old, new)| bstr::join(" ", [old, &new.commit, &new.details]));
    draft.new_file(lines.flatten().collect(), mode, inode).map(Ok)
}

/// Makes [`REF`] name the newest entry of the planned [`LOG`].
pub(super) fn follow_log(draft: &mut UndoDraft<'_>, folder: &Path, refs: &mut Refs<'_>) -> Result<(), Error> {
    let (name, log) = (Path::new(REF), folder.join(LOG));
    if let Some(reason) = draft.left.get(&log).cloned() {
        refs.leave(draft, name, reason);
        return Ok(());
    }
    let planned = draft.eventual(&log)?;
    let newest = read(draft, &log, &planned)?.pop().map(|stash| stash.commit);
    // An expired reflog is empty, and its ref remains.
    let is_removed = draft.changes.contains_key(&log) && !planned.is_file();
    if is_removed || (newest.is_some() && (draft.changes.contains_key(&log) || refs.values.contains_key(name))) {
        refs.set(draft, name, newest)?;
    }
    if draft.merged.contains(&log) {
        draft.merged.insert(folder.join(name));
    }
    Ok(())
}

fn read(draft: &UndoDraft<'_>, path: &Path, version: &Version) -> Result<Vec<Stash>, Error> {
    let parse = |line: &[u8]| {
        let (commit, details) = line.split_once_str(" ")?.1.split_once_str(" ")?;
        Some(Stash { commit: commit.into(), details: [details, b"\n"].concat().into() })
    };
    Ok(draft.content(path, version)?.lines().filter_map(parse).collect())
}
