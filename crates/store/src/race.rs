//! Stores what a race was asked to do, and its outcome. All else about a race is in the logs of its attempts.

use std::cmp::Reverse;

use cairn_kernel::Seq;
use cairn_protocol::{Budget, MergeReport, Millis, ModelRef, SessionId};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::codec::{from_json, to_json};
use crate::error::DbResult;
use crate::{Result, Store, records, session};

const RACE: &str = "race";
const MOST_LISTED: usize = 50;

/// A stored format: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRace {
    /// The session of its first attempt.
    pub key: SessionId,
    pub directory: String,
    /// The root of the project.
    pub root: String,
    pub started: Millis,
    pub prompt: String,
    pub agent: Option<String>,
    pub check: Option<String>,
    pub judge: Option<ModelRef>,
    pub budget: Budget,
    pub merges: bool,
    pub attempts: Vec<StoredAttempt>,
    pub outcome: Option<RaceOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAttempt {
    pub session: SessionId,
    pub worktree: String,
    pub model: ModelRef,
    /// Its first event after the conversation that it was forked from.
    pub from: Seq,
    /// What that conversation had cost.
    pub cost_before: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RaceOutcome {
    /// The attempts that passed, the best first.
    pub ranking: Vec<SessionId>,
    /// The model that ranked them.
    pub judge: Option<String>,
    pub judge_cost: f64,
    pub reason: Option<String>,
    pub merge: Option<MergeReport>,
    pub merge_error: Option<String>,
}

impl Store {
    pub fn put_race(&self, race: &StoredRace) -> Result<()> {
        self.write(|db| put(db, race))
    }

    pub fn race_of(&self, attempt: &SessionId) -> Result<Option<StoredRace>> {
        self.read(|db| of_attempt(db, attempt))
    }

    /// The latest races of the project at `root`, the latest first.
    pub fn races(&self, root: &str) -> Result<Vec<StoredRace>> {
        let mut races = self.read(|db| containing(db, &to_json(&root)?))?;
        races.retain(|race| race.root == root);
        races.sort_by_key(|race| Reverse(race.started));
        races.truncate(MOST_LISTED);
        Ok(races)
    }
}

pub(crate) fn put(db: &Connection, race: &StoredRace) -> DbResult<()> {
    records::set(db, RACE, race.key.as_str(), &to_json(race)?)
}

/// The readable races whose JSON contains `text`.
pub(crate) fn containing(db: &Connection, text: &str) -> DbResult<Vec<StoredRace>> {
    let read = |(key, json): (String, String)| {
        from_json(json.as_bytes()).inspect_err(|error| tracing::warn!(%error, key, "a race is left out")).ok()
    };
    Ok(records::all_containing(db, RACE, text)?.into_iter().filter_map(read).collect())
}

pub(crate) fn of_attempt(db: &Connection, attempt: &SessionId) -> DbResult<Option<StoredRace>> {
    let has_attempt = |race: &StoredRace| race.attempts.iter().any(|it| it.session == *attempt);
    Ok(containing(db, attempt.as_str())?.into_iter().find(has_attempt))
}

/// Stores an archive's race, unless the race is still there.
pub(crate) fn restore(db: &Connection, race: &StoredRace) -> DbResult<()> {
    match of_attempt(db, &race.key)? {
        Some(_) => Ok(()),
        None => put(db, race),
    }
}

/// Deletes the race of a session that has just been deleted, if that was its last attempt.
pub(crate) fn forget_if_empty(db: &Connection, deleted: &SessionId) -> DbResult<()> {
    let Some(race) = of_attempt(db, deleted)? else { return Ok(()) };
    for attempt in &race.attempts {
        if session::find(db, &attempt.session)?.is_some() {
            return Ok(());
        }
    }
    records::remove(db, RACE, race.key.as_str())
}
