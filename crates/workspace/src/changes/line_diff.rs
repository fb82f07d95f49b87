//! Compares two texts line by line. Only the part between their common start and their common end is split into lines,
//! so a small change in a large file takes little time and memory.

use std::time::Instant;

use bstr::ByteSlice;
use similar::{Algorithm, ChangeTag, DiffOp, DiffTag};

use super::merge::DIFF_TIME;

/// Comparing takes about 100 bytes of memory for each line.
const MOST_COMPARED_LINES: usize = 1_000_000;

pub struct LineDiff<'a> {
    pub additions: usize,
    pub deletions: usize,
    /// `None` if too many lines differ to compare them. They then all count as deleted or added.
    pub hunks: Option<Vec<LineHunk<'a>>>,
}

pub struct LineHunk<'a> {
    /// How many lines come before it in the old text and in the new one.
    pub starts: [usize; 2],
    /// With their endings.
    pub lines: Vec<(ChangeTag, &'a [u8])>,
}

impl<'a> LineDiff<'a> {
    /// Each hunk has up to `context` unchanged lines around its changes. If the comparison takes long, the diff is still
    /// correct, but may be longer than necessary.
    pub fn new(old: &'a [u8], new: &'a [u8], context: usize) -> Self {
        let (start, end) = common_ends(old, new);
        let middles = [old, new].map(|text| &text[start..text.len() - end]);
        let [deletions, additions] = middles.map(|text| text.lines_with_terminator().count());
        if deletions.max(additions) > MOST_COMPARED_LINES {
            return Self { additions, deletions, hunks: None };
        }
        let mut above: Vec<_> = old[..start].lines_with_terminator().rev().take(context).collect();
        above.reverse();
        let below: Vec<_> = old[old.len() - end..].lines_with_terminator().take(context).collect();
        let skipped = old[..start].find_iter("\n").count() - above.len();
        let [old, new] = middles.map(|text| Vec::from_iter(text.lines_with_terminator()));

        let mut lines: Vec<_> = above.into_iter().map(|line| (ChangeTag::Equal, line)).collect();
        let deadline = Some(Instant::now() + DIFF_TIME);
        for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
            lines.extend(lines_of(op, &old, &new));
        }
        lines.extend(below.into_iter().map(|line| (ChangeTag::Equal, line)));
        let count = |tag| lines.iter().filter(|line| line.0 == tag).count();
        let hunks = Some(hunks(&lines, skipped, context));
        Self { additions: count(ChangeTag::Insert), deletions: count(ChangeTag::Delete), hunks }
    }
}

impl LineHunk<'_> {
    /// How many lines it has in the old text and in the new one.
    pub fn lengths(&self) -> [usize; 2] {
        lengths(&self.lines)
    }

    /// Its first line in a unified diff, with both lengths written out.
    pub fn header(&self) -> String {
        let range = |start: usize, length: usize| format!("{},{length}", start + usize::from(length > 0));
        let [old_length, new_length] = self.lengths();
        format!("@@ -{} +{} @@\n", range(self.starts[0], old_length), range(self.starts[1], new_length))
    }

    /// Its lines as in a unified diff.
    pub(super) fn rows(&self) -> String {
        let row = |(tag, line): &(ChangeTag, &[u8])| {
            let note = if line.ends_with(b"\n") { "" } else { "\n\\ No newline at end of file\n" };
            format!("{tag}{}{note}", line.to_str_lossy())
        };
        self.lines.iter().map(row).collect()
    }
}

/// The lengths in bytes of the whole lines with which both texts begin, and of those with which both end.
fn common_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let start = old[..same].rfind_byte(b'\n').map_or(0, |at| at + 1);
    let (old, new) = (&old[start..], &new[start..]);
    let same = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let begins_line = |text: &[u8]| text[..text.len() - same].last().is_none_or(|byte| *byte == b'\n');
    if begins_line(old) && begins_line(new) {
        return (start, same);
    }
    (start, old[old.len() - same..].find_byte(b'\n').map_or(0, |at| same - at - 1))
}

fn lines_of<'a>(op: DiffOp, old: &[&'a [u8]], new: &[&'a [u8]]) -> impl Iterator<Item = (ChangeTag, &'a [u8])> {
    let (tag, added) =
        if op.tag() == DiffTag::Equal { (ChangeTag::Equal, 0..0) } else { (ChangeTag::Delete, op.new_range()) };
    let kept_or_deleted = old[op.old_range()].iter().map(move |line| (tag, *line));
    kept_or_deleted.chain(new[added].iter().map(|line| (ChangeTag::Insert, *line)))
}

/// `skipped` unchanged lines come before `lines`.
fn hunks<'a>(lines: &[(ChangeTag, &'a [u8])], skipped: usize, context: usize) -> Vec<LineHunk<'a>> {
    let changed: Vec<_> = (0..lines.len()).filter(|at| lines[*at].0 != ChangeTag::Equal).collect();
    let (mut hunks, mut starts, mut counted) = (Vec::new(), [skipped; 2], 0);
    for group in changed.chunk_by(|one, next| next - one - 1 <= context.saturating_mul(2)) {
        let first = group[0].saturating_sub(context);
        let last = group[group.len() - 1].saturating_add(context).min(lines.len() - 1);
        let [old, new] = lengths(&lines[counted..first]);
        (starts, counted) = ([starts[0] + old, starts[1] + new], first);
        hunks.push(LineHunk { starts, lines: lines[first..=last].to_vec() });
    }
    hunks
}

fn lengths(lines: &[(ChangeTag, &[u8])]) -> [usize; 2] {
    [ChangeTag::Insert, ChangeTag::Delete].map(|other| lines.iter().filter(|line| line.0 != other).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hunks_turn_the_old_text_into_the_new_one_and_have_their_context() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let old: Vec<_> = (0..random.usize(..40)).map(|_| b"ab\n\n"[random.usize(..4)]).collect();
            let (mut new, context) = (old.clone(), random.usize(..4));
            for _ in 0..random.usize(..4) {
                let at = random.usize(..=new.len());
                let range = at..new.len().min(at + random.usize(..3));
                new.splice(range, (0..random.usize(..3)).map(|_| b"ac\n"[random.usize(..3)]).collect::<Vec<_>>());
            }
            let (before, mut made, mut taken) = (Vec::from_iter(old.lines_with_terminator()), Vec::new(), 0);
            for hunk in LineDiff::new(&old, &new, context).hunks.unwrap() {
                let side = |other| hunk.lines.iter().filter(move |line| line.0 != other).map(|line| line.1);
                made.extend(&before[taken..hunk.starts[0]]);
                taken = hunk.starts[0] + hunk.lengths()[0];
                assert_eq!(before[hunk.starts[0]..taken], Vec::from_iter(side(ChangeTag::Insert)));
                assert_eq!(made.len(), hunk.starts[1]);
                made.extend(side(ChangeTag::Delete));

                let is_equal = |line: &&(ChangeTag, &[u8])| line.0 == ChangeTag::Equal;
                assert!(hunk.starts[0] == 0 || hunk.lines.iter().take_while(is_equal).count() == context);
                assert!(taken == before.len() || hunk.lines.iter().rev().take_while(is_equal).count() == context);
            }
            made.extend(&before[taken..]);
            assert_eq!(made.concat().as_bstr(), new.as_bstr());
        }
    }

    #[test]
    fn only_the_lines_between_the_first_change_and_the_last_count_toward_the_limit() {
        let old = "a\n".repeat(MOST_COMPARED_LINES + 1);
        let (at_top, at_both_ends) = (format!("top\n{old}"), format!("top\n{old}end\n"));
        let diff = LineDiff::new(old.as_bytes(), at_top.as_bytes(), 3);
        assert_eq!((diff.additions, diff.deletions, diff.hunks.unwrap()[0].lengths()), (1, 0, [3, 4]));
        assert!(LineDiff::new(old.as_bytes(), at_both_ends.as_bytes(), 3).hunks.is_none());
    }
}
