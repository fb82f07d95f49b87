//! The wording of an undo or redo: its target, what it did to each file, and its confirmation question.

mod git;
mod rows;

use cairn_protocol::{RestoreOutcome, RestoreReport, RestoredFile, RestoredSession, RevertScope, UndoTarget};

pub use rows::{Row, rows};

use crate::figures::counted;
use crate::text::visible;

/// The question before an undo reverses changes that were only inferred, its explanation, and its three answers.
pub const QUESTION: &str = "Undo these changes too?";
pub const EXPLANATION: &str = "These files changed while a command of the agent ran. \
    Cairn could not see who changed them, so some of the changes may be yours.";
pub const UNDO_ALL: &str = "Undo all";
pub const KEEP_THESE: &str = "Keep these, undo the rest";
pub const CANCEL: &str = "Cancel";

/// A summary names up to this many files. For more it gives only a count.
const MOST_NAMES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

/// The whole report as a short notice: the headline, then the files.
pub fn notice(direction: Direction, done: &RestoredSession) -> String {
    [vec![headline(direction, done, false)], summary(&done.restored)].concat().join("\n")
}

/// Says which point an undo or redo reached, and says so if no file could be restored.
pub fn headline(direction: Direction, done: &RestoredSession, is_dry_run: bool) -> String {
    let is_dry_run = is_dry_run && !done.restored.resumed;
    match (direction, &done.target) {
        (Direction::Undo, Some(target)) => undo_headline(target, &done.restored, is_dry_run),
        (_, target) => redo_headline(target.as_ref(), &done.restored, is_dry_run),
    }
}

fn undo_headline(target: &UndoTarget, report: &RestoreReport, is_dry_run: bool) -> String {
    let (went, was, could) = if is_dry_run { ("would go", "is", "can") } else { ("went", "was", "could") };
    let step = if target.part_id.is_some() { "a step of " } else { "" };
    let point = format!("{step}turn {} of {}", target.turn, target.turns);
    match target.scope {
        RevertScope::Files if report.files.is_empty() => format!("There {was} no file to restore in {point}."),
        RevertScope::Files if report.left_everything() => format!("No file {could} be restored."),
        RevertScope::Files => format!("The files {went} back to before {point}."),
        RevertScope::Both if report.left_everything() => {
            format!("No file {could} be restored. Only the conversation {went} back to before {point}.")
        }
        RevertScope::Both => format!("The session {went} back to before {point}."),
        RevertScope::Conversation => format!("Only the conversation {went} back to before {point}."),
    }
}

/// `rest` is the first turn that stays undone.
fn redo_headline(rest: Option<&UndoTarget>, report: &RestoreReport, is_dry_run: bool) -> String {
    let what = rest
        .map_or("what was undone".to_owned(), |rest| format!("turn {} of {}", rest.turn.saturating_sub(1), rest.turns));
    match (report.left_everything(), is_dry_run) {
        (false, false) => format!("Brought back {what}."),
        (false, true) => format!("A redo would bring back {what}."),
        (true, false) => "No file could be brought back.".to_owned(),
        (true, true) => "No file can be brought back.".to_owned(),
    }
}

/// The files that the question is about. They carry no notes, since the explanation holds for all of them.
pub fn question_rows(inferred: &[RestoredFile]) -> Vec<Row> {
    rows(inferred).into_iter().map(|row| Row { note: String::new(), ..row }).collect()
}

/// What a forced undo does to git's refs, if there are any among `left`, the files that it would overwrite.
pub fn force_warning<'a>(left: impl IntoIterator<Item = &'a RestoredFile>) -> Option<String> {
    let refs = left.into_iter().filter(|file| git::holds_commits(&file.file));
    let names: Vec<_> = refs.map(|file| rows::subject(&file.file)).collect();
    let loss = "That drops the commits that were added since, even your own and pushed ones.";
    (!names.is_empty()).then(|| format!("Forcing also resets {}. {loss}", names.join(", ")))
}

/// Whether anything happened besides files being restored and removed.
pub fn needs_reading(report: &RestoreReport) -> bool {
    !report.warnings.is_empty() || !report.files.iter().all(|file| is_routine(file.outcome))
}

/// Whether the file was simply restored or removed, with nobody else's edit involved.
pub fn is_routine(outcome: RestoreOutcome) -> bool {
    matches!(outcome, RestoreOutcome::Restored | RestoreOutcome::Removed)
}

/// One line for the restored files and one for the removed, then a line for each other file and each warning.
fn summary(report: &RestoreReport) -> Vec<String> {
    let mut lines = Vec::new();
    for (outcome, verb) in [(RestoreOutcome::Restored, "Restored"), (RestoreOutcome::Removed, "Removed")] {
        let paths = || report.files.iter().filter(|file| file.outcome == outcome).map(|file| &file.file[..]);
        let mut names: Vec<String> = paths().filter(|path| git::name(path).is_none()).map(rows::subject).collect();
        if names.len() > MOST_NAMES {
            names = vec![counted(names.len(), "file")];
        }
        names.extend(paths().filter(|path| git::name(path).is_some()).map(rows::subject));
        lines.extend((!names.is_empty()).then(|| format!("{verb} {}", names.join(", "))));
    }
    let notable = rows(&report.files).into_iter().filter(|row| !is_routine(row.outcome));
    lines.extend(notable.map(|row| format!("{}: {}", row.verb(), row.text())));
    lines.extend(report.warnings.iter().map(|warning| visible(warning).into_owned()));
    lines
}
