//! Races: several attempts at one task, each an ordinary session in a worktree of its own.
//!
//! The store has what the race was asked and its outcome, and the rest is computed from the attempts' logs. The process
//! that runs a race holds the locks of all its attempts, so requests about any of them are relayed to it. If that process
//! ends first, any other can resume the race.

mod board;
mod command;
mod judge;
mod run;
mod start;
mod unstarted;

use cairn_protocol::{Race, RaceSummary, SessionId};
use cairn_store::{Store, StoredRace};

use self::run::FirstPrompts;
use crate::{Engine, EngineError, Instance, Result};

impl Engine {
    /// The latest races of the instance's project, the latest first.
    pub async fn races(&self, instance: &Instance) -> Result<Vec<RaceSummary>> {
        let root = instance.project_root().to_string_lossy().into_owned();
        let list = move |store: &Store| {
            let mut summaries = Vec::new();
            for StoredRace { prompt, started, outcome, attempts, .. } in store.races(&root)? {
                let existing = attempts.iter().filter_map(|attempt| store.info(&attempt.session).transpose());
                let sessions = existing.map(|info| Ok(info?.id)).collect::<Result<Vec<_>>>()?;
                let Some(id) = sessions.first().cloned() else { continue };
                summaries.push(RaceSummary { id, prompt, started, is_finished: outcome.is_some(), sessions });
            }
            Ok(summaries)
        };
        self.shared.with_store(list).await
    }

    /// The race in which this session is an attempt.
    pub async fn race(&self, attempt: &SessionId) -> Result<Race> {
        // The outcome is stored before the race stops running, so in this order it never looks interrupted in between.
        let running: Vec<_> = self.shared.races.lock().keys().cloned().collect();
        let race = self.stored_race(attempt).await?;
        self.board(&race, running.contains(&race.key)).await
    }

    /// Does nothing unless the race is interrupted.
    pub async fn resume_race(&self, attempt: &SessionId) -> Result<Race> {
        let race = self.stored_race(attempt).await?;
        self.require_started(&race).await?;
        if race.outcome.is_none() {
            self.run_race(race, FirstPrompts::new(), false).await?;
        }
        self.race(attempt).await
    }

    /// Stops the attempts that are at work, and returns once the others are ranked.
    pub async fn stop_race(&self, attempt: &SessionId) -> Result<Race> {
        let race = self.stored_race(attempt).await?;
        self.require_started(&race).await?;
        if race.outcome.is_none() {
            let running = self.run_race(race, FirstPrompts::new(), true).await?;
            running.stopped.cancel();
            running.ended.cancelled().await;
        }
        self.race(attempt).await
    }

    async fn stored_race(&self, attempt: &SessionId) -> Result<StoredRace> {
        let id = attempt.clone();
        self.shared.with_store(move |store| Ok(store.race_of(&id)?)).await?.ok_or_else(|| {
            EngineError::not_found(format!("The session {attempt} is not an attempt in a race."))
                .with_hint("`cairn race --list` shows this project's races.".to_owned())
        })
    }
}
