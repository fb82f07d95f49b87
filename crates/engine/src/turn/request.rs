//! Gets one answer from a model. It streams the answer to clients, and handles retries and fallback models.

use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::fact::StepAnswer;
use cairn_kernel::model::{Message, ToolDefinition};
use cairn_kernel::{Fact, Failure, FailureKind, Seq, context};
use cairn_protocol::{Millis, ModelRef, SessionStatus};
use cairn_provider::{Chunk, ErrorKind, ProviderError, ProviderRequest, ResolvedModel, StreamedAnswer, retry_delay};

use super::RunningTurn;
use crate::Result;
use crate::clock::now;
use crate::session::SessionLog;

/// If a fallback model is configured, a provider gets this many attempts, and no long wait.
const ATTEMPTS_BEFORE_FALLBACK: u32 = 3;
const LONGEST_WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(10);
const SHORTEST_OUTPUT: u64 = 1024;
const OUT_OF_TIME: &str = "The answer was cut off at the time limit.";

pub(super) struct ModelRequest<'a> {
    pub(super) step: Seq,
    pub(super) system: &'a str,
    pub(super) tools: &'a [ToolDefinition],
    /// Called again for each attempt.
    pub(super) messages: &'a (dyn Fn(&SessionLog) -> Vec<Arc<Message>> + Sync),
    /// An estimate of the whole request.
    pub(super) tokens: u64,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    /// Whether clients see the answer arrive.
    pub(super) is_shown: bool,
}

pub(crate) struct ModelReply {
    pub(crate) answer: StreamedAnswer,
    pub(crate) model: Arc<ResolvedModel>,
}

impl ModelReply {
    pub(crate) fn fact(&self) -> StepAnswer {
        let StreamedAnswer { finish, usage, reported_cost, .. } = self.answer;
        StepAnswer { finish, usage, cost: reported_cost.unwrap_or_else(|| self.model.cost(&usage)) }
    }

    /// Logs the usage of a request that is not a step. The answer has been paid for, so a failure is only a notice.
    pub(crate) fn log_side_request(&self, log: &mut SessionLog) {
        let fact = Fact::SideRequestAnswered { model: self.model.target.model.clone(), answer: self.fact() };
        if let Err(error) = log.push(None, fact) {
            log.notify(format!("A request is missing from the statistics. {error}"));
        }
    }
}

impl RunningTurn<'_> {
    /// After a failure, the streamed output of the last attempt is still in the log's drafts.
    pub(super) async fn ask(
        &self,
        mut model: Arc<ResolvedModel>,
        request: ModelRequest<'_>,
    ) -> Result<Result<ModelReply, Failure>> {
        let mut fallbacks = self.fallbacks(&model).into_iter().peekable();
        let (mut attempt, mut has_dropped_reasoning) = (0, false);
        loop {
            attempt += 1;
            let error = match self.abort.run_until_cancelled(self.attempt(&model, &request)).await {
                None if self.is_out_of_time() => return Ok(Err(Failure::new(FailureKind::Interrupted, OUT_OF_TIME))),
                None => return Ok(Err(Failure::aborted())),
                Some(Ok(answer)) => {
                    let reply = ModelReply { answer, model };
                    if self.budget.as_ref().is_some_and(|budget| budget.add_cost(reply.fact().cost)) {
                        let model = &reply.model.target.model;
                        self.claim
                            .log()
                            .notify(format!("{model} has no price, so the limit on cost does not stop it."));
                    }
                    return Ok(Ok(reply));
                }
                Some(Err(error)) => error,
            };
            tracing::warn!(model = %model.target.model, attempt, kind = ?error.kind, "{error}");
            let failure = failure_of(&error, &model);

            if error.kind == ErrorKind::ReasoningRefused && !std::mem::replace(&mut has_dropped_reasoning, true) {
                self.retry_in_new_epoch(&request, None, failure)?;
                continue;
            }
            // Each retry leaves out more attachments, until none is left.
            if let Some(from) = error.blames_attachment().then(|| self.suspect_attachments()).flatten() {
                self.claim.log().notify(format!("Trying again without attachments: {}", failure.cause));
                self.retry_in_new_epoch(&request, Some(Fact::AttachmentsRefused { from }), failure)?;
                continue;
            }
            let delay = retry_delay(&error, attempt, fastrand::f64());
            let is_worth_waiting =
                attempt < ATTEMPTS_BEFORE_FALLBACK && delay.is_some_and(|it| it <= LONGEST_WAIT_BEFORE_FALLBACK);
            if error.calls_for_fallback()
                && !is_worth_waiting
                && let Some(fallback) = self.first_usable(&mut fallbacks).await
            {
                let (from, to) = (&model.target.model, fallback.target.model.clone());
                self.claim.log().notify(format!("{from} failed, so {to} takes over: {}", failure.cause));
                self.retried(request.step, Fact::Retried { failure, fallback: Some(to) })?;
                (model, attempt) = (fallback, 0);
                continue;
            }
            let Some(delay) = delay else { return Ok(Err(failure)) };
            let next = now().saturating_add(Millis::try_from(delay.as_millis()).unwrap_or(Millis::MAX));
            let status = SessionStatus::Retry { attempt, message: failure.cause.clone(), next };
            self.retried(request.step, Fact::Retried { failure, fallback: None })?;
            self.claim.log().set_status(status);
            self.abort.run_until_cancelled(tokio::time::sleep(delay)).await;
            self.claim.log().set_status(SessionStatus::Busy);
        }
    }

    pub(super) async fn attempt(
        &self,
        model: &ResolvedModel,
        request: &ModelRequest<'_>,
    ) -> Result<StreamedAnswer, ProviderError> {
        let mut outgoing = ProviderRequest {
            system: request.system,
            tools: request.tools,
            messages: (request.messages)(&self.claim.log()),
            session_id: self.claim.id().as_str(),
            max_output: model.target.room_for_answer(request.tokens).map(|room| room.max(SHORTEST_OUTPUT)),
            temperature: request.temperature,
            top_p: request.top_p,
        };
        let tuned = self.tune(model, &mut outgoing).await;
        let mut stream = self.transport.stream(tuned.as_deref().unwrap_or(&model.target), outgoing).await?;
        while let Some(chunks) = stream.next().await? {
            let mut log = self.claim.log();
            for chunk in chunks {
                match chunk {
                    Chunk::Done(answer) => return Ok(answer),
                    _ if !request.is_shown => {}
                    Chunk::Text { index, delta } => log.stream_text(index as u32, delta),
                    Chunk::Reasoning { index, delta } => log.stream_reasoning(index as u32, delta),
                    Chunk::CallStarted { index, id, name } => {
                        self.config.instance.prepare_recording(&self.config.setup, &name);
                        log.stream_call(index as u32, id, name);
                    }
                }
            }
        }
        Err(ProviderError::new(ErrorKind::Cut, "The answer ended before it was complete."))
    }

    /// Logs a retry. The next attempt starts over, so the output that this one streamed is removed.
    fn retried(&self, step: Seq, retried: Fact) -> Result<()> {
        let mut log = self.claim.log();
        log.end_drafts(0);
        log.push(Some(step), retried).map(drop)
    }

    /// A new epoch leaves out the signatures of all earlier answers, in later turns too.
    fn retry_in_new_epoch(&self, request: &ModelRequest<'_>, change: Option<Fact>, failure: Failure) -> Result<()> {
        self.claim.log().commit(|batch| {
            let hash = batch.state().epoch.as_ref().map(|epoch| epoch.hash.clone()).unwrap_or_default();
            let epoch = Fact::EpochStarted { hash, system: request.system.into(), tools: request.tools.to_vec() };
            batch.push_all(None, change.into_iter().chain([epoch]));
        })?;
        self.retried(request.step, Fact::Retried { failure, fallback: None })
    }

    fn suspect_attachments(&self) -> Option<Seq> {
        let log = self.claim.log();
        context::suspect_attachments(log.state(), log.transcript())
    }

    /// The fallbacks that come after `model` in the config's list, or all of them if `model` is not in the list.
    fn fallbacks(&self, model: &ResolvedModel) -> Vec<&String> {
        let (listed, name) = (&self.config.setup.config().fallback, model.target.model.to_string());
        listed.iter().skip(listed.iter().position(|it| *it == name).map_or(0, |at| at + 1)).collect()
    }

    async fn first_usable(&self, names: &mut (impl Iterator<Item = &String> + Send)) -> Option<Arc<ResolvedModel>> {
        let (registry, options) = (&self.config.setup.registry, &self.config.agent.agent.options);
        for name in names {
            let cause = match ModelRef::parse(name) {
                None => "it is not of the form provider/model".to_owned(),
                Some(model) => match self.abort.run_until_cancelled(registry.resolve_for_agent(&model, options)).await?
                {
                    Ok(model) => return Some(Arc::new(model)),
                    Err(error) => error.to_string(),
                },
            };
            self.claim.log().notify(format!("The fallback {name} is passed over: {cause}."));
        }
        None
    }
}

fn failure_of(error: &ProviderError, model: &ResolvedModel) -> Failure {
    match &model.near {
        Some(near) if matches!(error.status, Some(400 | 404)) && error.kind == ErrorKind::Refused => {
            error.to_failure().with_hint(format!("Did you mean {near}?"))
        }
        _ => error.to_failure(),
    }
}
