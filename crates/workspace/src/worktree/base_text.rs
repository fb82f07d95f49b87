//! Computes the base of a text file after a worktree has caught up through git.
//!
//! The base is the file in the new common commit, plus the uncommitted edits of the earlier base that the worktree
//! still shows. It differs from the commit only where the worktree does. So a merge cannot delete a committed line that
//! the worktree has, nor an uncommitted edit that the worktree dropped in order to catch up.

use std::collections::HashSet;

use bstr::ByteSlice;

use crate::changes::merge::{hunks, is_binary};

/// The contents of one file.
pub(super) struct Contents<'a> {
    pub(super) old_commit: &'a [u8],
    /// The base so far: `old_commit` with the edits that were uncommitted at that time.
    pub(super) old_base: &'a [u8],
    pub(super) new_commit: &'a [u8],
    pub(super) worktree: &'a [u8],
    pub(super) project: &'a [u8],
}

/// `None` if the base is just the new commit's content.
pub(super) fn new_base(contents: &Contents<'_>) -> Option<Vec<u8>> {
    let all = [contents.old_commit, contents.old_base, contents.new_commit, contents.worktree, contents.project];
    if contents.old_base == contents.old_commit || all.into_iter().any(is_binary) {
        return None;
    }
    let [old, base, new, own, project] = all.map(|it| it.lines_with_terminator().collect::<Vec<_>>());
    let (base_in_own, base_in_new, base_in_project) =
        (indexes(&base, &own), indexes(&base, &new), indexes(&base, &project));
    let (new_in_old, new_in_project) = (indexes(&new, &old), indexes(&new, &project));

    // For each line of the worktree, the uncommitted lines that it stands for. An edit counts as shown if the worktree
    // has at least half of its text. The rest is then what the worktree has changed, and stays in the base too.
    let (mut uncommitted, mut is_deleted) = (vec![Vec::new(); own.len()], vec![false; old.len()]);
    for (deleted, added) in hunks(&old, &base) {
        let size = |line: usize| base[line].len();
        let shown: usize = added.clone().filter(|line| base_in_own[*line].is_some()).map(size).sum();
        if 2 * shown < added.clone().map(size).sum() {
            continue;
        }
        is_deleted[deleted].fill(true);
        let Some(mut at) = added.clone().find_map(|line| base_in_own[line]) else { continue };
        for line in added.filter(|line| base_in_own[*line].is_some() || base_in_new[*line].is_none()) {
            at = base_in_own[line].unwrap_or(at);
            uncommitted[at].push(line);
        }
    }

    let (mut lines, mut position) = (Vec::new(), 0);
    for (deleted, added) in hunks(&new, &own) {
        lines.extend(&new[position..deleted.start]);
        position = deleted.end;
        // Lines that the worktree chose over newly committed ones are its own change, unless the project has them too.
        let replaces_commit = deleted.clone().any(|line| new_in_old[line].is_none());
        let kept = uncommitted[added].iter().flatten().copied();
        let mut kept = kept.filter(|line| !replaces_commit || base_in_project[*line].is_some()).peekable();
        // The committed lines that the worktree deleted stay in the base, in the order that the project has.
        for line in deleted.filter(|line| !new_in_old[*line].is_some_and(|old| is_deleted[old])) {
            while let Some(earlier) = kept.next_if(|kept| base_in_project[*kept] < new_in_project[line]) {
                lines.push(base[earlier]);
            }
            lines.push(new[line]);
        }
        lines.extend(kept.map(|line| base[line]));
    }
    lines.extend(&new[position..]);
    // Only the last line may lack its ending.
    lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| lines.concat())
}

/// Whether a merge from `base` might bring part of an uncommitted edit as the worktree's own. Among equal lines, such
/// as blank ones, two diffs can disagree on which one was added or deleted. That leaves the worktree with an edit that
/// only adds lines of the uncommitted edits, and only deletes repeated ones.
pub(super) fn is_unclear(contents: &Contents<'_>, base: &[u8]) -> bool {
    let all = [contents.old_commit, contents.old_base, base, contents.worktree, contents.project];
    if contents.old_base == contents.old_commit || all.into_iter().any(is_binary) {
        return false;
    }
    let [old, old_base, base, own, project] = all.map(|it| it.lines_with_terminator().collect::<Vec<_>>());
    let (mut uncommitted, mut repeated) = (HashSet::<&[u8]>::new(), HashSet::<&[u8]>::new());
    for (deleted, added) in hunks(&old, &old_base) {
        uncommitted.extend(old[deleted].iter().chain(&old_base[added]));
    }
    for version in [&old, &old_base, &base, &own] {
        let mut seen = HashSet::new();
        repeated.extend(version.iter().filter(|line| !seen.insert(**line)));
    }
    let in_project: HashSet<_> = hunks(&base, &project).into_iter().map(|(at, added)| (at, &project[added])).collect();
    let edits = hunks(&base, &own).into_iter().map(|(at, added)| (at, &own[added]));
    edits.filter(|edit| !in_project.contains(edit)).any(|(deleted, added)| {
        added.iter().all(|line| uncommitted.contains(line))
            && base[deleted].iter().all(|line| uncommitted.contains(line) && repeated.contains(line))
    })
}

/// For each of `lines`, its index in `other` if a diff finds it there.
fn indexes(lines: &[&[u8]], other: &[&[u8]]) -> Vec<Option<usize>> {
    let (mut found, mut position) = (Vec::new(), 0);
    for (deleted, added) in hunks(lines, other) {
        found.extend((position..added.start).map(Some).chain(deleted.map(|_| None)));
        position = added.end;
    }
    found.extend((position..other.len()).map(Some));
    found
}
