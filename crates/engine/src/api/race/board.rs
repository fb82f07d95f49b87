//! Computes a race's board from the logs of its attempts.

use std::path::Path;

use cairn_kernel::fact::TurnOutcome;
use cairn_kernel::{Fact, FailureKind, Seq, State};
use cairn_protocol::{Attempt, AttemptState, ChangeSummary, Millis, Race, RaceState};
use cairn_store::{Store, StoredRace};

use crate::changes::{copies, count};
use crate::{Engine, EngineError, ErrorKind, Result};

const EVENTS_PER_READ: Seq = 32;
const TEST_FOLDERS: [&str; 9] =
    ["test", "tests", "__tests__", "spec", "specs", "e2e", "testdata", "__snapshots__", "fixtures"];
const TEST_WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "pytest"];

impl Engine {
    /// An attempt whose session has been deleted is left out.
    pub(super) async fn board(&self, race: &StoredRace, is_running: bool) -> Result<Race> {
        let mut waiting = Vec::new();
        for asking in self.pending.permissions.sessions() {
            waiting.extend(self.sessions.lineage(&asking).await?.pop().map(|root| root.id));
        }
        let mut states = Vec::new();
        for (index, attempt) in race.attempts.iter().enumerate() {
            match self.sessions.state(&attempt.session).await {
                Err(error) if *error.kind() == ErrorKind::NotFound => {}
                state => states.push((index, state?, waiting.contains(&attempt.session))),
            }
        }
        let race = race.clone();
        let state = match race.outcome {
            Some(_) => RaceState::Finished,
            None if is_running => RaceState::Running,
            None => RaceState::Interrupted,
        };
        let describe = move |store: &Store| {
            let attempts =
                states.iter().map(|(index, log, is_waiting)| attempt(store, &race, state, *index, log, *is_waiting));
            let (attempts, outcome) = (attempts.collect::<Result<Vec<_>>>()?, race.outcome.unwrap_or_default());
            Ok(Race {
                id: attempts.first().map_or(race.key, |first| first.session_id.clone()),
                directory: race.directory,
                prompt: race.prompt,
                check: race.check,
                state,
                started: race.started,
                winner: outcome.ranking.first().cloned(),
                judge: outcome.judge,
                reason: outcome.reason,
                cost: attempts.iter().map(|attempt| attempt.cost).sum::<f64>() + outcome.judge_cost,
                merge: outcome.merge,
                merge_error: outcome.merge_error,
                attempts,
            })
        };
        self.shared.with_store(describe).await
    }
}

fn attempt(
    store: &Store,
    race: &StoredRace,
    race_state: RaceState,
    index: usize,
    log: &State,
    is_waiting: bool,
) -> Result<Attempt> {
    let (stored, is_at_work) = (&race.attempts[index], log.is_open());
    let ending = if is_at_work { None } else { last_ending(store, log, stored.from)? };
    let stopped = |why: &str| (AttemptState::Stopped, Some(why.to_owned()));
    let cut_short = || match race_state {
        RaceState::Interrupted => (AttemptState::Interrupted, None),
        _ => (AttemptState::Stopped, None),
    };
    let check = LastCheck::read(store, log, stored.from)?;
    let (state, error) = match (&check, ending.as_ref().map(|it| &it.0)) {
        _ if is_at_work && is_waiting => (AttemptState::Waiting, None),
        _ if is_at_work && log.turn.as_ref().is_some_and(|turn| turn.is_checking()) => (AttemptState::Checking, None),
        _ if is_at_work => (AttemptState::Working, None),
        (Some(check), _) if check.is_outdated => (AttemptState::Unchecked, None),
        (Some(check), _) => (if check.has_passed { AttemptState::Passed } else { AttemptState::Failed }, None),
        _ if log.info.limit_reached.is_some() => stopped("the race's budget ran out"),
        (None, None) if race_state == RaceState::Running => (AttemptState::Working, None),
        _ if log.info.interrupted => cut_short(),
        (None, Some(TurnOutcome::Finished)) if race.check.is_none() => (AttemptState::Passed, None),
        (None, Some(TurnOutcome::Finished)) => (AttemptState::Unchecked, None),
        (None, Some(TurnOutcome::Refused)) => stopped("a permission was refused"),
        (None, Some(TurnOutcome::Failed(failure))) if failure.kind != FailureKind::Aborted => stopped(&failure.cause),
        (None, _) => cut_short(),
    };
    let work = stored.from..=end_of_work(store, log, check)?;
    let totals = count::of_range(store, log, work.clone()).map(|count| count.totals);
    let totals =
        totals.inspect_err(|error| tracing::warn!(%error, "an attempt's changes were not counted")).unwrap_or_default();
    let changed = copies::shown_paths(store, log, work)?.into_iter();
    let tests = changed.filter(|path| is_test(path, race.check.as_deref().unwrap_or_default()));
    let mut changed_tests: Vec<_> = tests.map(|path| path.to_string_lossy().into_owned()).collect();
    changed_tests.sort();
    let rank = race.outcome.as_ref().and_then(|outcome| outcome.ranking.iter().position(|id| *id == stored.session));
    Ok(Attempt {
        number: index + 1,
        session_id: stored.session.clone(),
        directory: log.info.place.directory.clone(),
        worktree: stored.worktree.clone(),
        model: stored.model.to_string(),
        state,
        passed: state == AttemptState::Passed,
        rank: rank.map(|index| index + 1),
        error,
        changes: ChangeSummary { additions: totals.additions, deletions: totals.deletions, files: totals.files },
        changed_tests,
        from: stored.from,
        cost: log.info.cost - stored.cost_before,
        ended: (!state.is_at_work()).then(|| ending.map_or(log.info.updated, |ending| ending.1)),
    })
}

/// An attempt's latest check.
pub(super) struct LastCheck {
    result: Seq,
    has_passed: bool,
    /// Files have changed since.
    is_outdated: bool,
}

impl LastCheck {
    /// `from` is the attempt's first event.
    pub(super) fn read(store: &Store, log: &State, from: Seq) -> Result<Option<Self>> {
        let Some((result, has_passed)) = log.last_check.filter(|check| check.0 >= from) else { return Ok(None) };
        Ok(Some(Self { result, has_passed, is_outdated: copies::has_changes_since(store, log, result)? }))
    }
}

/// The last event of an attempt's own work. What its closing check wrote, such as a report, is not part of that.
pub(super) fn end_of_work(store: &Store, log: &State, check: Option<LastCheck>) -> Result<Seq> {
    let Some(LastCheck { result, is_outdated: false, .. }) = check else { return Ok(log.seq) };
    let call = store.events(&log.info.id, result..=result)?.pop().and_then(|event| event.parent);
    Ok(call.unwrap_or(log.seq))
}

/// How and when the last turn ended, if that was from event `from` on.
fn last_ending(store: &Store, log: &State, from: Seq) -> Result<Option<(TurnOutcome, Millis)>> {
    for last in (from..=log.seq).rev().step_by(EVENTS_PER_READ as usize) {
        let events = store.events(&log.info.id, from.max(last.saturating_sub(EVENTS_PER_READ - 1))..=last)?;
        for event in events.into_iter().rev() {
            if let Fact::TurnEnded(outcome) = event.fact {
                return Ok(Some((outcome, event.time)));
            }
        }
    }
    Ok::<_, EngineError>(None)
}

/// Whether the file is a test by the usual names, or is named in the check's command.
fn is_test(path: &Path, check: &str) -> bool {
    let mut folders = path.parent().into_iter().flatten().map(|name| name.to_string_lossy().to_lowercase());
    let (name, stem) = (
        path.file_name().unwrap_or_default().to_string_lossy(),
        path.file_stem().unwrap_or_default().to_string_lossy(),
    );
    folders.any(|folder| TEST_FOLDERS.contains(&folder.as_str()))
        || name.to_lowercase().split(['.', '_', '-']).any(|word| TEST_WORDS.contains(&word))
        || ["Test", "Tests", "Spec"].iter().any(|end| stem.ends_with(end))
        || (name.contains("check") && check.contains(&*name))
        || check.split_whitespace().next().is_some_and(|program| path.ends_with(program.trim_start_matches("./")))
}
