//! A three-way merge by lines. Unlike the merges of the diff crates, it works on bytes and has a deadline.

use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

/// A file above 8 MB is neither merged nor shown as a patch.
pub const MAX_TEXT_BYTES: u64 = 8 << 20;

/// After this long, a diff is finished quickly. It is still correct, but may be longer, and makes a conflict more likely.
pub(super) const DIFF_TIME: Duration = Duration::from_secs(1);

pub(super) fn is_binary(content: &[u8]) -> bool {
    content.contains(&0)
}

/// A range of lines in the base, and the text that replaces them.
#[derive(PartialEq)]
struct LineEdit {
    lines: Range<usize>,
    text: Vec<u8>,
}

/// Applies both sides' edits to `base`. `None` if they conflict, or any of the three is binary.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].into_iter().any(is_binary) {
        return None;
    }
    let base: Vec<_> = base.lines_with_terminator().collect();
    let mut all = edits(&base, ours);
    all.extend(edits(&base, theirs));
    all.sort_by_key(|edit| (edit.lines.start, edit.lines.end));
    all.dedup();
    // Two insertions at one place have no order.
    if all.windows(2).any(|pair| pair[1].lines.start < pair[0].lines.end || pair[0].lines == pair[1].lines) {
        return None;
    }
    with_edits(&base, &all)
}

/// Like [`merge`], but also `None` if the sides seem to share an edit, which the merge would then make twice.
///
/// That happens when `theirs` has our edit together with another one next to it, so that the two diffs show it in
/// different places. A right result differs from the two sides together by no more lines than they differ from each
/// other. An edit that was made twice adds a difference from both.
pub(crate) fn merge_without_repeated_edits(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let distance = |one: &[u8], other: &[u8]| -> usize {
        let changed = |edit: &LineEdit| edit.lines.len() + edit.text.lines_with_terminator().count();
        edits(&Vec::from_iter(one.lines_with_terminator()), other).iter().map(changed).sum()
    };
    merge(base, ours, theirs).filter(|it| distance(ours, it) + distance(it, theirs) <= distance(ours, theirs))
}

/// Like [`merge`], but an edit of ours that overlaps one of theirs is dropped.
pub(super) fn merge_preferring_theirs(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].into_iter().any(is_binary) {
        return None;
    }
    let base: Vec<_> = base.lines_with_terminator().collect();
    let (mut all, preferred) = (edits(&base, ours), edits(&base, theirs));
    all.retain(|own| {
        let next = preferred.partition_point(|other| other.lines.end <= own.lines.start);
        preferred.get(next).is_none_or(|other| other.lines.start >= own.lines.end)
    });
    all.extend(preferred);
    all.sort_by_key(|edit| (edit.lines.start, edit.lines.end));
    all.dedup();
    with_edits(&base, &all)
}

/// `edits` are in order, and do not overlap.
fn with_edits(base: &[&[u8]], edits: &[LineEdit]) -> Option<Vec<u8>> {
    let (mut merged, mut position) = (Vec::new(), 0);
    for edit in edits {
        append(&mut merged, &base[position..edit.lines.start].concat())?;
        append(&mut merged, &edit.text)?;
        position = edit.lines.end;
    }
    append(&mut merged, &base[position..].concat())?;
    Some(merged)
}

/// Returns `None` rather than join `text` to a line without an ending, which one side meant to be the last.
fn append(merged: &mut Vec<u8>, text: &[u8]) -> Option<()> {
    (text.is_empty() || merged.last().is_none_or(|last| *last == b'\n')).then(|| merged.extend_from_slice(text))
}

fn edits(base: &[&[u8]], side: &[u8]) -> Vec<LineEdit> {
    let side: Vec<_> = side.lines_with_terminator().collect();
    similar::capture_diff_slices_deadline(Algorithm::Myers, base, &side, Some(Instant::now() + DIFF_TIME))
        .chunk_by(|a, b| a.tag() != DiffTag::Equal && b.tag() != DiffTag::Equal)
        .scan((0, 0), |(old, new), run| {
            let (old_start, new_start) = (*old, *new);
            *old += run.iter().map(|step| step.old_range().len()).sum::<usize>();
            *new += run.iter().map(|step| step.new_range().len()).sum::<usize>();
            let changed = run[0].tag() != DiffTag::Equal;
            Some(changed.then(|| LineEdit { lines: old_start..*old, text: side[new_start..*new].concat() }))
        })
        .flatten()
        .collect()
}
