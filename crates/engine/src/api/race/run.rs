//! Runs a race from wherever it stands to its outcome, and keeps its clients up to date.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::Fact;
use cairn_kernel::fact::Purpose;
use cairn_protocol::{AttemptState, Budget, EventKind, MergeSession, PartInput, Prompt, Race, SessionId};
use cairn_store::{Store, StoredAttempt, StoredRace};
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::budget::BudgetCounter;
use crate::session::Claim;
use crate::shared::RunningRace;
use crate::{Engine, EngineError, Result};

/// The least time between two updates of the board.
const UPDATE_GAP: Duration = Duration::from_millis(200);
const GO_ON: &str = "You were interrupted. Go on with the task.";

/// The first prompt of each attempt, as its hooks left it.
pub(super) type FirstPrompts = HashMap<SessionId, Prompt>;

impl Engine {
    /// Does nothing if the race is running here already. With `is_stopped`, its attempts do no more work.
    pub(super) async fn run_race(
        &self,
        race: StoredRace,
        first_prompts: FirstPrompts,
        is_stopped: bool,
    ) -> Result<RunningRace> {
        let before = self.board(&race, false).await?;
        let mut claims = Vec::new();
        for attempt in &before.attempts {
            claims.push(self.sessions.claim(&attempt.session_id).await?);
        }
        claims.iter().for_each(Claim::announce_owner);
        let running = RunningRace::default();
        match self.shared.races.lock().entry(race.key.clone()) {
            std::collections::hash_map::Entry::Occupied(known) => return Ok(known.get().clone()),
            new => drop(new.or_insert(running.clone())),
        }
        if is_stopped {
            running.stopped.cancel();
        }
        let (engine, own) = (self.clone(), running.clone());
        self.shared.tasks.spawn(async move {
            let _ends = own.ended.clone().drop_guard();
            let finished = tokio::select! {
                biased;
                // The shutdown aborts the attempts, which must not count as their outcome.
                () = engine.shared.shutdown.cancelled() => Ok(()),
                finished = engine.finish_race(race.clone(), first_prompts, &before, &claims, &own) => finished,
                never = engine.publish_changes(&race, &before) => never,
            };
            drop(claims);
            engine.shared.races.lock().remove(&race.key);
            let last = async { engine.publish_board(engine.race(&before.id).await?).await };
            if let Err(error) = finished.and(last.await) {
                tracing::warn!(%error, "a race has stopped");
                let message = format!("The race has stopped, and can be resumed. {error}");
                engine.bus().publish(None, [EventKind::Notice { session_id: None, message }]);
            }
        });
        Ok(running)
    }

    async fn finish_race(
        &self,
        mut race: StoredRace,
        mut first_prompts: FirstPrompts,
        before: &Race,
        claims: &[Claim],
        running: &RunningRace,
    ) -> Result<()> {
        // Another request may have finished it since it was read.
        if self.stored_race(&before.id).await?.outcome.is_some() {
            return Ok(());
        }
        let budget = BudgetCounter::start(self.budget_left(&race, before).await?);
        let unfinished = before.attempts.iter().filter(|attempt| attempt.state == AttemptState::Interrupted);
        let attempts = unfinished.map(|attempt| {
            self.run_attempt(
                &race,
                &race.attempts[attempt.number - 1],
                first_prompts.remove(&attempt.session_id),
                &budget,
            )
        });
        let all_idle = async {
            join_all(attempts).await;
            // The user may have given an attempt more to do.
            while let Some(ended) = claims.iter().find_map(|it| it.log().work.as_ref().map(|work| work.ended.clone())) {
                ended.cancelled().await;
            }
        };
        if running.stopped.run_until_cancelled(all_idle).await.is_none() {
            join_all(claims.iter().map(Claim::stop)).await;
        }
        let mut outcome = self.rank(&race, &self.board(&race, true).await?, &budget).await?;
        if let Some(winner) = outcome.ranking.first().filter(|_| race.merges) {
            match self.merge(winner, MergeSession::default()).await {
                Ok(report) => outcome.merge = Some(report),
                Err(error) => outcome.merge_error = Some(cairn_protocol::with_hint(&error.to_string(), error.hint())),
            }
        }
        race.outcome = Some(outcome);
        self.shared.with_store(move |store| Ok(store.put_race(&race).and_then(|()| store.flush())?)).await
    }

    /// An attempt that cannot be started says why in a notice, and does not hold up the others.
    async fn run_attempt(
        &self,
        race: &StoredRace,
        attempt: &StoredAttempt,
        first_prompt: Option<Prompt>,
        budget: &Arc<BudgetCounter>,
    ) {
        let id = &attempt.session;
        let run = async {
            let state = self.sessions.state(id).await?;
            if state.info.interrupted && state.turn.is_some() || state.next_prompt().is_some() {
                return self.accept_resume(id, Some(budget.clone())).await?.answer.await;
            }
            let (session, from) = (id.clone(), attempt.from);
            let has_prompt =
                move |store: &Store| Ok(store.user_messages(&session)?.ordered().iter().any(|it| it.seq >= from));
            let text = if self.shared.with_store(has_prompt).await? { GO_ON } else { &race.prompt };
            let mut claimed = self.claim_session(id).await?;
            (claimed.budget, claimed.checks_once) = (Some(budget.clone()), true);
            let prompt = match first_prompt {
                Some(prompt) => prompt,
                None => self.run_prompt_hooks(&claimed, prompt_for(race, attempt, text)).await?,
            };
            self.accept_without_hooks(claimed, prompt, None).await?.answer.await
        };
        if let (Err(error), Some(claim)) = (run.await, self.sessions.held(id)) {
            claim.log().notify(format!("The attempt in {} has stopped. {error}", attempt.worktree));
        }
    }

    /// The steps and the cost from before an interruption count. The time begins anew.
    async fn budget_left(&self, race: &StoredRace, board: &Race) -> Result<Budget> {
        let attempts: Vec<_> = board.attempts.iter().map(|it| (it.session_id.clone(), it.from)).collect();
        let count = move |store: &Store| {
            let mut steps = 0;
            for (id, from) in attempts {
                store.for_each_event(&id, from.., |event| {
                    steps +=
                        u32::from(matches!(event.fact, Fact::StepStarted(step) if step.purpose == Purpose::Answer));
                    Ok::<_, EngineError>(())
                })?;
            }
            Ok(steps)
        };
        let (steps, Budget { steps: most, cost, time }) = (self.shared.with_store(count).await?, race.budget);
        Ok(Budget {
            steps: most.map(|most| most.saturating_sub(steps)),
            cost: cost.map(|most| most - board.cost),
            time,
        })
    }

    /// Never returns. It looks at the board after events in the attempts' folders, and not in between.
    async fn publish_changes(&self, race: &StoredRace, first: &Race) -> Result<()> {
        let (mut events, mut shown) = (self.bus().subscribe(), None);
        let is_attempts = |folder: &str| first.attempts.iter().any(|attempt| attempt.directory == folder);
        loop {
            let began = Instant::now();
            match self.board(race, true).await {
                Ok(board) if shown.as_ref() == Some(&board) => {}
                Ok(board) => self.publish_board(shown.insert(board).clone()).await?,
                Err(error) => tracing::warn!(%error, "a race's board is not up to date"),
            }
            // Counting the lines of a large diff must leave most of the time to the attempts.
            tokio::time::sleep(UPDATE_GAP.max(began.elapsed() * 10)).await;
            loop {
                match events.next().await {
                    Ok(batch) if batch.is_empty() => std::future::pending().await,
                    Ok(batch)
                        if !batch.iter().filter_map(|it| it.origin.as_ref()).any(|it| is_attempts(&it.directory)) => {}
                    Ok(_) => break,
                    Err(_) => {
                        events = self.bus().subscribe();
                        break;
                    }
                }
            }
        }
    }

    async fn publish_board(&self, board: Race) -> Result<()> {
        self.instance(Path::new(&board.directory))?.publish(EventKind::RaceUpdated { info: Box::new(board) }).await;
        Ok(())
    }
}

pub(super) fn prompt_for(race: &StoredRace, attempt: &StoredAttempt, text: &str) -> Prompt {
    Prompt {
        agent: race.agent.clone(),
        model: Some(attempt.model.clone()),
        parts: vec![PartInput::text(text)],
        tools: BTreeMap::from([("question".to_owned(), false)]),
        until: race.check.clone(),
        ..Prompt::default()
    }
}
