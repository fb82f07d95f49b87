//! The wording of a race's board, and of a merge's report.

use cairn_protocol::{Attempt, AttemptState, ChangeSummary, MergeReport, Millis, Race, RaceState};

use crate::figures::{counted, dollars, duration};
use crate::text::one_line;

pub const COLUMNS: [&str; 7] = ["#", "Model", "State", "Changes", "Cost", "Time", "Note"];

/// An attempt's cells under [`COLUMNS`].
pub fn row(race: &Race, attempt: &Attempt, now: Millis) -> [String; 7] {
    [
        attempt.number.to_string(),
        one_line(&attempt.model),
        state(race, attempt).to_owned(),
        changes(&attempt.changes),
        dollars(attempt.cost),
        duration(attempt.ended.unwrap_or(now).saturating_sub(race.started)),
        note(race, attempt),
    ]
}

pub fn state(race: &Race, attempt: &Attempt) -> &'static str {
    match attempt.state {
        AttemptState::Working => "working",
        AttemptState::Waiting => "waiting for you",
        AttemptState::Checking => "checking",
        AttemptState::Passed if race.check.is_none() => "finished",
        AttemptState::Passed => "check passed",
        AttemptState::Failed => "check failed",
        AttemptState::Unchecked => "changed since check",
        AttemptState::Stopped => "stopped",
        AttemptState::Interrupted => "interrupted",
    }
}

pub fn changes(changes: &ChangeSummary) -> String {
    match changes.files {
        0 => "none".to_owned(),
        files => format!("+{} -{} in {}", changes.additions, changes.deletions, counted(files as usize, "file")),
    }
}

pub fn note(race: &Race, attempt: &Attempt) -> String {
    let rank = match attempt.rank {
        _ if race.winner.as_ref() == Some(&attempt.session_id) => Some("winner".to_owned()),
        rank => rank.map(|rank| format!("ranked {rank}")),
    };
    let tests = (!attempt.changed_tests.is_empty()).then(|| "changed tests".to_owned());
    one_line(&[rank, tests, attempt.error.clone()].into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The line under the board.
pub fn status(race: &Race) -> String {
    let winner = race.attempts.iter().find(|it| Some(&it.session_id) == race.winner.as_ref());
    let at_work = race.attempts.iter().filter(|it| it.state.is_at_work()).count();
    match (race.state, winner) {
        (RaceState::Running, _) if at_work == 0 => "Ranking the attempts.".to_owned(),
        (RaceState::Running, _) => format!("{at_work} of {} still at work.", counted(race.attempts.len(), "attempt")),
        (RaceState::Interrupted, _) => "Cairn stopped before the race was over.".to_owned(),
        (RaceState::Finished, None) => "No attempt passed.".to_owned(),
        (RaceState::Finished, Some(winner)) => {
            let judge = race.judge.as_ref().map(|judge| format!(", in the view of {judge}")).unwrap_or_default();
            let reason = race.reason.as_deref().unwrap_or_default();
            one_line(&format!("Attempt {} wins{judge}. {reason}", winner.number))
        }
    }
}

/// One sentence on the outcome of a merge.
pub fn merge_summary(report: &MergeReport) -> String {
    match report {
        MergeReport { conflicts, .. } if !conflicts.is_empty() => {
            format!("Nothing was merged, because of {}.", counted(conflicts.len(), "conflict"))
        }
        MergeReport { files, .. } if files.is_empty() => "There is nothing to merge.".to_owned(),
        MergeReport { files, session: Some(_), .. } => format!("Merged {}.", counted(files.len(), "file")),
        MergeReport { files, differs_from_preview: true, .. } => {
            format!(
                "The changes differ from those that were shown. Now {} would be merged.",
                counted(files.len(), "file")
            )
        }
        MergeReport { files, .. } => format!("{} would be merged.", counted(files.len(), "file")),
    }
}

/// For each file of a merge, a word and the file's name.
pub fn merge_rows(report: &MergeReport) -> Vec<(&'static str, String)> {
    let verb = if report.session.is_some() { "merged" } else { "would merge" };
    let files = report.files.iter().map(|file| (verb, one_line(file)));
    let left_out = report.left_out.iter().map(|file| ("left out", one_line(&format!("{file} (it is ignored)"))));
    let conflicts = report.conflicts.iter().map(|it| ("conflict", one_line(&format!("{} ({})", it.file, it.reason))));
    files.chain(left_out).chain(conflicts).collect()
}
