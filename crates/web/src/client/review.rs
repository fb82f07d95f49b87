//! Renders a session's changes for review. The page's script adds the comments, which only the browser has.

use cairn_protocol::{FileDiff, FileStatus, Review, ReviewDecision, ReviewedFile, ReviewedHunk};
use cairn_render::diff::{FilePatch, RowKind, parse};
use cairn_render::figures::counted;
use cairn_render::text::one_line;
use maud::{Markup, html};

use super::action::Action;
use crate::html::blocks::{Block, hash};
use crate::html::changes::{self, MOST_FILES, MOST_OPEN_LINES};
use crate::html::diff::{MOST_ROWS, counts, diff};

const UNCHECKED: &str = "changed since the check passed";

/// What stays at the bottom of the panel: the form for the chosen line, and the comments that wait to be sent.
pub(super) fn frame() -> Markup {
    html! {
        div #review {
            form #line.ask aria-label="Line" hidden {
                p.path {}
                textarea rows="2" aria-label="Comment" placeholder="Comment on this line" {}
                div.buttons {
                    button.primary { "Done" }
                    button #why.outlined type="button" { "Go to its step" }
                    button #remove-comment.outlined type="button" { "Remove" }
                }
            }
            div #stray-comments {}
            p #comments.banner hidden { span {} button.primary type="button" { "Send to the agent" } }
        }
    }
}

/// The changes in `others` can only be read.
pub(super) fn blocks<'a>(review: &'a Review, others: &'a [FileDiff]) -> Vec<Block<'a>> {
    let hunks = || review.files.iter().flat_map(|file| &file.hunks);
    let progress = (!review.files.is_empty()).then(|| {
        html! {
            p.scope.progress {
                (hunks().filter(|hunk| hunk.kept).count()) " of " (counted(hunks().count(), "hunk")) " kept. "
                "Choose a line to comment on it, or to go to the step that wrote it."
            }
        }
    });
    let files = review.files.iter().map(|it| {
        let hunks: Vec<_> = it.hunks.iter().map(|hunk| (&hunk.id, &hunk.patch, hunk.kept, hunk.unchecked)).collect();
        Block::lazy((&it.file, it.status as u8, hunks), u64::MAX, move || file(it))
    });
    let files = files.chain(others.iter().map(|file| changes::file((), file))).take(MOST_FILES);
    let note = changes::note(review.files.len() + others.len(), MOST_FILES);
    let left = review.left.iter().take(MOST_FILES).map(|left| {
        Block::from(
            html! { p.scope { (one_line(&left.file)) " has changes that cannot be shown: " (left.reason) "." } },
        )
    });
    progress.map(Block::from).into_iter().chain(left).chain(files).chain(note.map(Block::from)).collect()
}

fn file(file: &ReviewedFile) -> Markup {
    let patch =
        |hunk: &ReviewedHunk| FilePatch { path: file.file.clone(), ..parse(&hunk.patch).pop().unwrap_or_default() };
    let patches: Vec<_> = file.hunks.iter().map(patch).collect();
    let count = |kind| patches.iter().map(|patch| patch.count(kind) as u64).sum::<u64>();
    let (additions, deletions) = (count(RowKind::Added), count(RowKind::Removed));
    let (mut room, mut shown) = (MOST_ROWS, Vec::new());
    for (hunk, patch) in file.hunks.iter().zip(&patches) {
        if room > 0 {
            shown.push((hunk, patch, room));
        }
        room = room.saturating_sub(patch.rows().count());
    }
    let hidden = file.hunks.len() - shown.len();
    html! {
        details.call.file data-file=(file.file) data-fold=(hash(&file.file))
            open[additions + deletions <= MOST_OPEN_LINES] {
            summary.line {
                span.subject { (crate::html::path(&one_line(&file.file))) }
                @match file.status {
                    FileStatus::Added => span.outcome { "new" },
                    FileStatus::Deleted => span.outcome { "deleted" },
                    FileStatus::Modified => {},
                }
                @if file.hunks.iter().any(|hunk| hunk.unchecked) {
                    span.mark role="img" aria-label=(UNCHECKED) title=(UNCHECKED) {}
                }
                @if file.hunks.iter().all(|hunk| hunk.kept) { span.outcome.plus { "kept" } }
                (counts(additions, deletions))
            }
            div.inside {
                @if file.hunks.len() > 1 {
                    div.decision {
                        span.label { (counted(file.hunks.len(), "hunk")) } (buttons(&file.hunks, " the file"))
                    }
                }
                @for (hunk, patch, room) in shown {
                    div.reviewed {
                        div.decision {
                            span.label {
                                @if hunk.kept { span.badge.good { "kept" } " " }
                                @if hunk.unchecked { span.badge.warning { (UNCHECKED) } }
                            }
                            (buttons(std::slice::from_ref(hunk), ""))
                        }
                        @if patch.hunks.is_empty() { p.cut { "There are no lines to show." } }
                        @else {
                            div.lines tabindex="0" role="group" aria-label="Lines. The arrow keys choose one" {
                                (diff(patch, room))
                            }
                        }
                    }
                }
                @if hidden > 0 { p.cut { (counted(hidden, "more hunk")) " not shown" } }
            }
        }
    }
}

fn buttons(hunks: &[ReviewedHunk], object: &str) -> Markup {
    let ids = || hunks.iter().map(|hunk| hunk.id.clone()).collect();
    let keep = Action::Decide(ReviewDecision { keep: ids(), take_back: Vec::new() });
    let take_back = Action::Decide(ReviewDecision { keep: Vec::new(), take_back: ids() });
    html! {
        button.outlined type="button" data-action=(keep) disabled[hunks.iter().all(|hunk| hunk.kept)] {
            "Keep" (object)
        }
        button.outlined type="button" data-action=(take_back) { "Take back" (object) }
    }
}
