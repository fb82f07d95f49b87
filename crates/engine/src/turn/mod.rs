//! The driver asks the kernel what is next, does it, and logs the result, until the session is idle.

mod asker;
mod call;
mod changed_files;
mod check;
mod compact;
mod config;
mod continuation;
mod gate;
mod git_status;
mod hooks;
mod host;
mod notes;
mod plan;
mod quoting;
mod request;
mod scheduled;
mod side_question;
mod sightings;
mod stale_write;
mod step;
mod subagent;
mod summary;
mod system;
mod title;
mod tools;
mod unread_lines;
mod waiting;
mod web_search;

pub(crate) mod structured;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::context::HistoryCache;
use cairn_kernel::fact::{Note, Purpose, TurnOutcome};
use cairn_kernel::{Fact, Failure, Next, Seq, UnloggedOutput, conversation, next};
use cairn_protocol::{BudgetLimit, EventKind, MessageWithParts, SessionStatus};
use cairn_provider::Transport;
use futures_util::FutureExt;
use futures_util::future::{OptionFuture, join};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(crate) use check::{CheckResult, run_check};
use config::TurnConfig;
pub(crate) use git_status::prepare as prepare_git_status;
pub(crate) use host::tool_context;
pub(crate) use plan::{PLAN_AGENT, ends_with_plan};
pub(crate) use quoting::QuotableFiles;
pub(crate) use request::ModelReply;
pub(crate) use side_question::answer_side_question;

use crate::budget::BudgetCounter;
use crate::session::{ActiveDriver, Claim, SessionLog, Waiter};
use crate::{Engine, EngineError, Result, undo};

/// With the flush that follows, a crash loses less than a second of what has streamed.
const SAVE_AFTER: Duration = Duration::from_millis(500);

/// Starts a driver for the session, unless one is running. The driver keeps `claim`.
pub(crate) fn start<'a>(engine: &Engine, log: &'a mut SessionLog, claim: Claim) -> &'a mut ActiveDriver {
    let is_running = log.work.is_some();
    let driver = Driver { engine: engine.clone(), claim };
    // Even an unneeded claim is moved to a task, because it cannot be dropped while the log is locked.
    engine.shared.tasks.spawn(async move {
        if !is_running {
            Box::pin(driver.run()).await;
        }
    });
    if !is_running {
        log.work = Some(ActiveDriver::new(engine.shared.shutdown.child_token()));
        log.set_status(SessionStatus::Busy);
    }
    log.work.get_or_insert_with(|| ActiveDriver::new(engine.shared.shutdown.child_token()))
}

struct Driver {
    engine: Engine,
    claim: Claim,
}

struct RunningTurn<'a> {
    engine: &'a Engine,
    claim: &'a Claim,
    config: TurnConfig,
    abort: CancellationToken,
    budget: Option<Arc<BudgetCounter>>,
    history_cache: Mutex<HistoryCache>,
    transport: Transport,
}

type Answered = Vec<(Waiter, Result<MessageWithParts>)>;

impl Driver {
    async fn run(self) {
        let mut answered = tokio::select! {
            biased;
            answered = self.work() => answered,
            never = self.save_what_arrives() => never,
        };
        // The claim is released first, because a woken caller may use the session at once, even from another process.
        drop(self);
        deliver_answers(&mut answered.0);
        answered.1.cancel();
        cairn_workspace::memory::release_soon();
    }

    /// Runs turns until the session is idle. Returns the last waiters, and the token to cancel once the work has ended.
    async fn work(&self) -> (Answered, CancellationToken) {
        let mut error = None;
        loop {
            let abort = {
                let mut log = self.claim.log();
                let mut answered = take_answered(&mut log);
                match self.next_turn(&mut log, error.take()) {
                    Ok(abort) => {
                        deliver_answers(&mut answered);
                        abort
                    }
                    Err(reason) => return become_idle(&mut log, answered, reason),
                }
            };
            error = self.turn(abort).await.err();
            if error.is_none() {
                error = self.engine.shared.flush().await.err();
            }
            if let Some(work) = &mut self.claim.log().work {
                work.end_turn();
            }
        }
    }

    /// The abort token for the next turn. `Err` means that the driver stops, and holds the failure if there is one.
    fn next_turn(
        &self,
        log: &mut SessionLog,
        error: Option<EngineError>,
    ) -> Result<CancellationToken, Option<EngineError>> {
        let work = log.work.as_ref().ok_or(None)?;
        if error.is_some() || next(log.state()) == Next::Idle {
            return Err(error);
        }
        if work.stop.is_cancelled() && log.state().turn.is_none() {
            return Err(log.commit(|batch| batch.interrupt(UnloggedOutput::default())).err());
        }
        Ok(work.abort.clone())
    }

    /// Runs a turn to its end. An error means that not even the end could be stored.
    async fn turn(&self, abort: CancellationToken) -> Result<()> {
        // Without limits, the counter still bounds how often a check may fail.
        let budget = self.claim.log().budget().unwrap_or_else(|| BudgetCounter::start(Default::default()));
        let stopped = abort.clone();
        let stop_in_time = async {
            budget.time_is_up().await;
            stopped.cancel();
            std::future::pending().await
        };
        let ended = tokio::select! {
            biased;
            never = stop_in_time => never,
            ended = AssertUnwindSafe(self.steps(abort, Some(budget.clone()))).catch_unwind() => ended,
        };
        let outcome = match ended {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) if stopped.is_cancelled() => TurnOutcome::Failed(Failure::aborted()),
            Ok(Err(error)) => TurnOutcome::Failed(error.to_failure()),
            Err(_) => TurnOutcome::Failed(bug("the turn panicked").to_failure()),
        };
        if let TurnOutcome::Failed(failure) = &outcome {
            tracing::info!(session = %self.claim.id(), kind = ?failure.kind, "{}", failure.cause);
        }
        undo::end_turn(&self.engine, &self.claim).await;
        self.log_end(outcome, budget.reached())
    }

    /// A turn that was stopped by the limit `reached` stays open, so that it can be resumed.
    fn log_end(&self, outcome: TurnOutcome, reached: Option<BudgetLimit>) -> Result<()> {
        let mut log = self.claim.log();
        let unlogged = log.take_unlogged();
        let could_go_on = log.state().turn.as_ref().is_some_and(|turn| turn.stop.is_none());
        if let Some(limit) = reached.filter(|_| could_go_on && outcome == TurnOutcome::Failed(Failure::aborted())) {
            return log.commit(|batch| {
                batch.interrupt(unlogged);
                batch.push(None, Fact::LimitReached { limit });
            });
        }
        let steered = log.state().turn.as_ref().filter(|_| outcome == TurnOutcome::Steered);
        let steered = steered.map(|turn| turn.prompt.message.clone());
        // The prompt that steers may have been withdrawn just now. The driver then goes on with the open turn.
        if steered.is_some() && !log.state().is_steered() {
            return Ok(());
        }
        let budget = log.budget();
        let has_plan = outcome == TurnOutcome::Finished && plan::is_last_answer(&log);
        log.commit(|batch| {
            batch.end_turn(outcome, unlogged, self.engine.shared.message_id());
            batch.push_all(None, has_plan.then_some(Fact::PlanFinished {}));
        })?;
        let next = log.state().next_prompt().filter(|next| next.steers()).map(|next| next.prompt.message.clone());
        let (Some(next), Some(work)) = (next, &mut log.work) else { return Ok(()) };
        for waiter in &mut work.waiters {
            if waiter.prompt == next {
                waiter.budget = waiter.budget.take().or_else(|| budget.clone());
            } else if Some(&waiter.prompt) == steered.as_ref() {
                // Whoever waits for the steered turn gets the answer in which its work ends.
                waiter.prompt = next.clone();
            }
        }
        Ok(())
    }

    async fn steps(&self, abort: CancellationToken, budget: Option<Arc<BudgetCounter>>) -> Result<TurnOutcome> {
        undo::recover(&self.engine).await;
        let Some(config) = self.begin(&abort).await? else { return Ok(TurnOutcome::Finished) };
        let mut turn = RunningTurn::new(&self.engine, &self.claim, config, abort, budget);
        let title = turn.begin_title()?;
        let outcome = turn.run().await?;
        if let Some(title) = title.filter(|_| !matches!(outcome, TurnOutcome::Failed(_))) {
            title.start();
        }
        Ok(outcome)
    }

    /// Delivers the next prompt, unless a turn is open already. `None` if that starts no turn.
    async fn begin(&self, abort: &CancellationToken) -> Result<Option<TurnConfig>> {
        let (queued, prompt) = {
            let mut log = self.claim.log();
            let state = log.state();
            match (&state.turn, state.next_prompt()) {
                (Some(turn), _) => (None, turn.prompt.clone()),
                (None, Some(queued)) if queued.prompt.starts_turn() => (Some(queued.seq), queued.prompt.clone()),
                (None, queued) => {
                    let queued = queued.map(|queued| queued.seq);
                    return queued.map_or(Ok(()), |seq| deliver(&mut log, seq, None, None)).map(|()| None);
                }
            }
        };
        let wants_status = queued.is_some() && prompt.reply;
        let status = OptionFuture::from(wants_status.then(|| git_status::note(&self.engine, &self.claim)));
        let both = Box::pin(join(status, TurnConfig::new(&self.engine, &self.claim, &prompt)));
        let stopped = || (None, Err(EngineError::internal("The turn was stopped.")));
        let (status, config) = abort.run_until_cancelled(both).await.unwrap_or_else(stopped);
        let mut log = self.claim.log();
        // Even a prompt that cannot be answered is delivered, so that its turn carries the error.
        if let Some(seq) = queued {
            deliver(&mut log, seq, config.as_ref().ok(), status.flatten())?;
        }
        if log.state().turn.is_some() { config.map(Some) } else { Ok(None) }
    }

    async fn save_what_arrives(&self) -> (Answered, CancellationToken) {
        let unsaved = self.claim.log().live.unsaved.clone();
        loop {
            unsaved.notified().await;
            tokio::time::sleep(SAVE_AFTER).await;
            let saved = self.claim.log().save_live();
            let flushed = if matches!(saved, Ok(true)) { self.engine.shared.flush().await } else { saved.map(drop) };
            // A warning is enough: the end of the step stores the same text, and fails the turn if the error persists.
            if let Err(error) = flushed {
                tracing::warn!(%error, "streamed text was not saved");
            }
        }
    }
}

impl<'a> RunningTurn<'a> {
    fn new(
        engine: &'a Engine,
        claim: &'a Claim,
        config: TurnConfig,
        abort: CancellationToken,
        budget: Option<Arc<BudgetCounter>>,
    ) -> Self {
        Self {
            engine,
            claim,
            config,
            abort,
            budget,
            history_cache: Mutex::default(),
            transport: engine.shared.transport.with_request_cache(),
        }
    }

    async fn run(&mut self) -> Result<TurnOutcome> {
        let mut continuations = 0;
        loop {
            let next = next(self.claim.log().state());
            match next {
                _ if self.config.ended_by_hook.is_cancelled() && !self.abort.is_cancelled() => {
                    return Ok(TurnOutcome::Refused);
                }
                Next::End(TurnOutcome::Finished) => {
                    let Some(outcome) = structured::finish(&mut self.claim.log())? else { continue };
                    if outcome != TurnOutcome::Finished
                        || !Box::pin(self.is_continued_by_hooks(&mut continuations)).await?
                    {
                        return Ok(outcome);
                    }
                }
                Next::End(outcome) if outcome != TurnOutcome::Steered => return Ok(outcome),
                _ if self.abort.is_cancelled() || !self.is_within_budget(&next) => {
                    return Ok(TurnOutcome::Failed(Failure::aborted()));
                }
                Next::End(outcome) => return Ok(outcome),
                Next::CallDirect => self.call_without_model(Purpose::Direct, &self.config.prompt.direct)?,
                Next::Check => self.start_check()?,
                Next::CallModel { last } => Box::pin(self.call_model(last)).await?,
                Next::RunTools(calls) => Box::pin(self.run_tools(calls)).await?,
                Next::Compact { overflow } => self.make_room(overflow)?,
                Next::Summarise => {
                    if let Some(outcome) = Box::pin(self.summarise_and_ask_hooks()).await? {
                        return Ok(outcome);
                    }
                }
                // These cannot occur: a turn is open, and each action above is awaited until it has finished.
                Next::Idle | Next::Deliver(_) | Next::Wait | Next::WaitForUser => {
                    return Err(bug(&format!("a running turn came to {next:?}")));
                }
            }
        }
    }

    /// Counts the action against the budget, if it is a request to the model.
    fn is_within_budget(&self, action: &Next) -> bool {
        let steps = match action {
            Next::CallModel { .. } => 1,
            Next::Compact { .. } => 0,
            _ => return true,
        };
        self.budget.as_ref().is_none_or(|budget| budget.allows_request(steps))
    }

    fn is_out_of_time(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.reached() == Some(BudgetLimit::Time))
    }
}

/// Does nothing if the prompt was withdrawn in the meantime.
fn deliver(log: &mut SessionLog, prompt: Seq, config: Option<&TurnConfig>, git_status: Option<Note>) -> Result<()> {
    undo::make_final(log)?;
    let Some(queued) = log.state().queue.iter().find(|queued| queued.seq == prompt) else { return Ok(()) };
    let notes =
        config.filter(|_| queued.prompt.reply).map(|config| notes::due(log, config).into_iter().chain(git_status));
    log.commit(|batch| {
        for note in notes.into_iter().flatten() {
            batch.push(Some(prompt), Fact::Noted(note));
        }
        batch.push(Some(prompt), Fact::PromptDelivered(config.map(TurnConfig::limits).unwrap_or_default()));
    })
}

fn become_idle(
    log: &mut SessionLog,
    mut answered: Answered,
    error: Option<EngineError>,
) -> (Answered, CancellationToken) {
    let session_id = log.id().clone();
    if let Some(error) = &error {
        tracing::error!(session = %session_id, %error, "the turn's end was not stored");
        let error = conversation::error(&error.to_failure(), &Default::default());
        log.publish([EventKind::SessionError { session_id: session_id.clone(), error }]);
    }
    log.set_status(SessionStatus::Idle);
    log.publish([EventKind::SessionIdle { session_id }]);
    let work = log.work.take().unwrap_or_else(|| ActiveDriver::new(CancellationToken::new()));
    let reason = error.unwrap_or_else(|| {
        EngineError::new(crate::ErrorKind::Unavailable, "Cairn stopped before it answered this prompt.")
            .with_hint("The prompt is stored: resume the session to have it answered.".to_owned())
    });
    answered.extend(work.waiters.into_iter().map(|waiter| (waiter, Err(reason.clone()))));
    (answered, work.ended)
}

/// The waiters whose prompts are neither queued nor being answered.
fn take_answered(log: &mut SessionLog) -> Answered {
    let state = log.state();
    let running = state.turn.as_ref().filter(|_| state.info.limit_reached.is_none());
    let open = state.queue.iter().map(|queued| &queued.prompt).chain(running.map(|turn| &turn.prompt));
    let open: Vec<_> = open.map(|prompt| prompt.message.clone()).collect();
    let Some(work) = &mut log.work else { return Vec::new() };
    let done: Vec<_> = work.waiters.extract_if(.., |waiter| !open.contains(&waiter.prompt)).collect();
    let answer = |waiter: Waiter| {
        let serves = |entry: &&cairn_kernel::MessageRecord| match entry.step() {
            Some(step) => {
                step.start.prompt == waiter.prompt && (step.start.purpose != Purpose::Check || step.failure.is_some())
            }
            None => entry.id == waiter.prompt,
        };
        let entries = log.transcript().ordered();
        // A turn that fails while it compacts has its error on the summary.
        let failed_summary = |entry: &&cairn_kernel::MessageRecord| {
            entry.step().is_some_and(|step| step.start.purpose == Purpose::Summary && step.failure.is_some())
        };
        let last = entries.last().copied().filter(failed_summary).or_else(|| entries.iter().copied().rfind(serves));
        let message = last.and_then(|entry| conversation::message(log.state(), entry));
        let message = message.ok_or_else(|| EngineError::no_message(&waiter.prompt));
        (waiter, message)
    };
    done.into_iter().map(answer).collect()
}

fn deliver_answers(answered: &mut Answered) {
    for (waiter, answer) in answered.drain(..) {
        // Nobody waits for a prompt that was sent asynchronously.
        drop(waiter.answer.send(answer));
    }
}

fn bug(what: &str) -> EngineError {
    EngineError::internal(format!("Cairn has a bug: {what}."))
        .with_hint("The session is intact and can go on. Please report this, with the log file.".to_owned())
}
