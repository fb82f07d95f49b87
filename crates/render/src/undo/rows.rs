//! A report's files as rows. Many files that were simply restored or removed become a count.

use cairn_protocol::{RestoreOutcome, RestoredFile};

use super::{git, is_routine};
use crate::figures::counted;
use crate::text::exact;

/// A folder that would take more rows than this gets one row with a count.
const MOST_ROWS_IN_A_FOLDER: usize = 20;
/// The most rows for one outcome, after large folders are collapsed. The remaining files share one last row.
const MOST_ROWS: usize = 50;
/// Folders below this depth are collapsed only as part of a parent.
const DEEPEST_FOLDER: usize = 64;
/// How much of a commit's id is shown.
const ID_LENGTH: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub outcome: RestoreOutcome,
    /// A path, a part of a git repository, or a count of files.
    pub subject: String,
    /// Why the file was left unchanged, or what else the user should know. It may be empty.
    pub note: String,
    /// Where a copy of the file's previous content was saved.
    pub saved: Option<String>,
}

impl Row {
    pub fn verb(&self) -> &'static str {
        match self.outcome {
            RestoreOutcome::Restored => "restored",
            RestoreOutcome::Removed => "removed",
            RestoreOutcome::Merged => "merged",
            RestoreOutcome::Overwritten => "overwritten",
            RestoreOutcome::Left => "left",
        }
    }

    /// The verb for an undo that is not confirmed yet.
    pub fn planned_verb(&self) -> &'static str {
        match self.outcome {
            RestoreOutcome::Restored => "restore",
            RestoreOutcome::Removed => "remove",
            RestoreOutcome::Merged => "merge",
            RestoreOutcome::Overwritten => "overwrite",
            RestoreOutcome::Left => "leave",
        }
    }

    /// The subject, with the note and the saved copy in brackets.
    pub fn text(&self) -> String {
        let saved = self.saved.as_ref().map(|copy| format!("saved as {copy}"));
        let notes: Vec<_> = [self.note.clone()].into_iter().chain(saved).filter(|note| !note.is_empty()).collect();
        if notes.is_empty() { self.subject.clone() } else { format!("{} ({})", self.subject, notes.join("; ")) }
    }
}

/// Sorted by path. Each file that was left, merged or overwritten, and each part of git, always has its own row.
pub fn rows(files: &[RestoredFile]) -> Vec<Row> {
    let (mut routine, notable): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| is_routine(file.outcome) && git::name(&file.file).is_none());
    let kind = |file: &RestoredFile| (file.outcome == RestoreOutcome::Removed, file.inferred);
    routine.sort_by(|a, b| (kind(a), &a.file).cmp(&(kind(b), &b.file)));

    let mut listed: Vec<(&str, Row)> = notable.into_iter().map(|file| (&file.file[..], row(file))).collect();
    let mut remainders = Vec::new();
    for alike in routine.chunk_by(|a, b| kind(a) == kind(b)) {
        let count = |subject| Row { subject, saved: None, ..row(alike[0]) };
        let groups = groups(alike, "", 0);
        let (shown, rest) = groups.split_at(groups.len().min(MOST_ROWS));
        listed.extend(shown.iter().map(|group| match *group {
            Group::File(file) => (&file.file[..], row(file)),
            Group::Folder(path, files) => (path, count(format!("{} in {}", counted(files, "file"), subject(path)))),
        }));
        let size = |group: &Group| if let Group::Folder(_, files) = group { *files } else { 1 };
        let more: usize = rest.iter().map(size).sum();
        remainders.extend((more > 0).then(|| count(counted(more, "more file"))));
    }
    listed.sort_by_key(|(path, _)| *path);
    listed.into_iter().map(|(_, row)| row).chain(remainders).collect()
}

fn row(file: &RestoredFile) -> Row {
    let was_at = file.was_at.as_ref().map(|id| format!("it was at {id:.ID_LENGTH$}"));
    let about_outcome = match file.outcome {
        _ if was_at.is_some() => was_at.as_deref(),
        RestoreOutcome::Left => file.reason.as_deref(),
        RestoreOutcome::Merged => Some("your own edits are kept"),
        RestoreOutcome::Overwritten => Some("it had edits that conflict"),
        RestoreOutcome::Restored | RestoreOutcome::Removed => None,
    };
    let inferred =
        (file.inferred && file.outcome != RestoreOutcome::Left).then_some("changed while a command or a tool ran");
    let notes: Vec<_> = about_outcome.into_iter().chain(inferred).collect();
    let saved = file.saved.as_deref().map(single_line);
    Row { outcome: file.outcome, subject: subject(&file.file), note: single_line(&notes.join("; ")), saved }
}

pub(super) fn subject(path: &str) -> String {
    single_line(git::name(path).as_deref().unwrap_or(path))
}

fn single_line(text: &str) -> String {
    exact(text).replace('\n', "␊")
}

enum Group<'a> {
    File(&'a RestoredFile),
    /// The folder's path, which ends with a slash, and the number of files below it.
    Folder(&'a str, usize),
}

/// `files` must be sorted and inside `folder`. The deepest folders are collapsed first, so that a large folder does not
/// hide the few files beside it.
fn groups<'a>(files: &[&'a RestoredFile], folder: &'a str, depth: usize) -> Vec<Group<'a>> {
    let subfolder = |file: &'a RestoredFile| {
        let slash = file.file[folder.len()..].find('/').filter(|_| depth < DEEPEST_FOLDER)?;
        Some(&file.file[..=folder.len() + slash])
    };
    let mut found = Vec::new();
    for run in files.chunk_by(|a, b| subfolder(a) == subfolder(b)) {
        match subfolder(run[0]) {
            Some(subfolder) => found.extend(groups(run, subfolder, depth + 1)),
            None => found.extend(run.iter().map(|file| Group::File(file))),
        }
    }
    if depth > 0 && found.len() > MOST_ROWS_IN_A_FOLDER { vec![Group::Folder(folder, files.len())] } else { found }
}
