//! Unified diffs for people to look at.

use bstr::ByteSlice;
use cairn_workspace::changes::LineDiff;

use super::change::FileWrite;
use crate::{Context, text};

/// The most that the diffs of one call hold together.
const LARGEST: usize = 48 << 10;

pub(crate) struct Diff {
    /// A valid diff even when it is cut.
    pub patch: String,
    pub additions: usize,
    pub deletions: usize,
    pub is_cut: bool,
}

/// One diff for each change. A move is shown at its new path, and the diff of its old path is empty.
pub(super) fn of(changes: &[FileWrite], context: &Context) -> Vec<Diff> {
    let mut room = LARGEST;
    let diffs = changes.iter().enumerate().map(|(index, change)| {
        let (name, share) = (context.relative(&change.path), room / (changes.len() - index).min(4));
        let diff = match change.origin(changes) {
            Some(origin) => {
                let old = context.relative(&origin.path);
                let header = format!("rename from {old}\nrename to {name}\n--- {old}\n+++ {name}\n");
                one(header, &origin.before, &change.after, share)
            }
            None if change.is_moved_away(changes) => one(String::new(), &None, &None, share),
            None => {
                let label = |side: &Option<Vec<u8>>| if side.is_some() { &name[..] } else { "/dev/null" };
                let header = format!("--- {}\n+++ {}\n", label(&change.before), label(&change.after));
                one(header, &change.before, &change.after, share)
            }
        };
        room = room.saturating_sub(diff.patch.len());
        diff
    });
    diffs.collect()
}

pub(crate) fn joined(diffs: &[Diff]) -> String {
    diffs.iter().map(|diff| diff.patch.as_str()).collect()
}

fn one(header: String, before: &Option<Vec<u8>>, after: &Option<Vec<u8>>, room: usize) -> Diff {
    let mut diff = Diff { patch: header, additions: 0, deletions: 0, is_cut: false };
    let [before, after] = [before, after].map(|side| side.as_deref().unwrap_or_default());
    if text::require_text(before).is_err() {
        return Diff { is_cut: true, ..diff };
    }
    let LineDiff { additions, deletions, hunks } = LineDiff::new(before, after, 3);
    (diff.additions, diff.deletions, diff.is_cut) = (additions, deletions, hunks.is_none());
    for mut hunk in hunks.into_iter().flatten() {
        let (mut body, mut shown) = (String::new(), 0);
        for (tag, line) in &hunk.lines {
            diff.is_cut |= diff.patch.len() + body.len() + line.len() > room;
            if diff.is_cut {
                break;
            }
            let note = if line.ends_with(b"\n") { "" } else { "\\ No newline at end of file\n" };
            body += &format!("{tag}{}\n{note}", line.to_str_lossy().trim_end_matches(['\r', '\n']));
            shown += 1;
        }
        hunk.lines.truncate(shown);
        if shown > 0 {
            diff.patch.extend([hunk.header(), body]);
        }
    }
    diff
}
