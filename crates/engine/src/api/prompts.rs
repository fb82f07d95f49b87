//! Starts work in a session: prompts, the user's shell commands, compaction and resume.

use std::path::Path;
use std::sync::Arc;

use cairn_kernel::fact::{self, CompactionStart, DirectCall, Format, Input};
use cairn_kernel::{Batch, Fact, Model, context};
use cairn_protocol::{
    Delivery, MessageId, MessageWithParts, ModelRef, OutputFormat, Prompt, ResumeSession, Session, SessionId,
    ShellCommand,
};
use cairn_workspace::sandbox::Sandbox;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::oneshot;

use super::claimed::ClaimedSession;
use super::input::Inputs;
use crate::access::disables_sharing;
use crate::budget::BudgetCounter;
use crate::session::{Claim, SessionLog, Waiter};
use crate::turn::{self, structured};
use crate::{Engine, EngineError, ErrorKind, Result};

const LONGEST_QUEUE: usize = 100;
const USUAL_FORMAT_RETRIES: u32 = 2;
const MOST_FORMAT_RETRIES: u32 = 10;
const CHECK_NOTE: &str = "When you stop, the user's check is run, and it has to pass. Its command is:";
const CARRY_ON: &str = "Go on with the work that the summary leaves open. If there is none, say so.";

/// Work that has been stored. It continues whether or not the caller waits for it.
pub(crate) struct Accepted {
    pub(crate) prompt: MessageId,
    /// Other work was under way.
    pub(crate) is_queued: bool,
    /// Resolves to the last message of the turn.
    pub(crate) answer: BoxFuture<'static, Result<MessageWithParts>>,
}

impl Engine {
    /// Returns the last message of the prompt's turn. A failed turn is a message with an error.
    pub async fn prompt(&self, id: &SessionId, prompt: Prompt) -> Result<MessageWithParts> {
        let only_stores = prompt.no_reply;
        match self.accept(id, prompt).await? {
            // The request may come from a tool or hook of the running turn, which would deadlock by waiting.
            accepted if only_stores && accepted.is_queued => self.message(id, &accepted.prompt).await,
            accepted => accepted.answer.await,
        }
    }

    /// For a caller that has a prompt, and has yet to find or create its session. Returns at once, and starts the slow work
    /// that the prompt will need. `is_new_session` means that the session will be a new one in the working directory.
    pub fn expect_prompt(&self, is_new_session: bool) {
        // Each of these is slow the first time, and keeps its result. The prompt reports any failure.
        let shared = self.shared.clone();
        self.shared.tasks.spawn(cairn_workspace::blocking::run(move || {
            _ = shared.open_store(true);
            _ = Sandbox::check();
            _ = shared.transport.client();
            cairn_provider::Catalog::load_built_in();
            cairn_tools::Toolbox::builtin().definitions(&Default::default(), false);
            // This makes the log read its level from the config.
            _ = tracing::enabled!(tracing::Level::DEBUG);
        }));
        // The prompt reports a directory that cannot be opened.
        if is_new_session && let Ok(instance) = self.instance(self.environment().cwd()) {
            turn::prepare_git_status(self, instance);
        }
    }

    /// For a caller that is about to send a prompt to this session. Returns at once, and starts loading its history
    /// and the setup of its directory side by side.
    pub fn expect_session(&self, session: &Session) {
        let (sessions, id) = (self.sessions.clone(), session.id.clone());
        // After a failure of either, the prompt tries again and reports it.
        self.spawn_until_shutdown(async move { _ = sessions.preload(&id).await });
        if let Ok(instance) = self.instance(Path::new(&session.directory)) {
            self.spawn_until_shutdown(async move { _ = instance.setup().await });
        }
    }

    /// Returns once the prompt is on the disk.
    pub async fn prompt_async(&self, id: &SessionId, prompt: Prompt) -> Result<()> {
        self.accept(id, prompt).await.map(drop)
    }

    /// Runs the user's shell command without a model or a permission request. The model sees it at the next prompt.
    pub async fn shell(&self, id: &SessionId, request: ShellCommand) -> Result<MessageWithParts> {
        self.accept_shell(id, request).await?.answer.await
    }

    pub(super) async fn accept_shell(&self, id: &SessionId, request: ShellCommand) -> Result<Accepted> {
        let claimed = self.claim_session(id).await?;
        let agent = claimed.agent(request.agent.as_deref())?;
        // The command must run even where no model is set up.
        let model = claimed.choose_model(&agent, request.model).await.map(Model::from).unwrap_or_default();
        let message = request.message_id.unwrap_or_else(|| self.shared.message_id());
        let arguments = json!({ "command": request.command }).to_string().into();
        let direct = vec![DirectCall { tool: "bash".into(), arguments }];
        let prompt = fact::Prompt { reply: false, direct, ..fact::Prompt::new(message, agent, model) };
        let inputs = vec![Input::synthetic("The user ran the following command themselves.")];
        drop(claimed.claim.idle_log()?);
        self.enqueue(claimed, prompt, inputs).await
    }

    /// Replaces the history that the model is sent with a summary.
    pub async fn summarize(&self, id: &SessionId, model: Option<ModelRef>) -> Result<MessageWithParts> {
        self.accept_summary(id, model).await?.answer.await
    }

    pub(super) async fn accept_summary(&self, id: &SessionId, model: Option<ModelRef>) -> Result<Accepted> {
        let claimed = self.claim_session(id).await?;
        let agent = claimed.last_agent()?;
        let model = claimed.usable_model(&agent, model, None).await?;
        let message = self.shared.message_id();
        let start = CompactionStart { message: message.clone(), agent, model, auto: false, overflow: false };
        let compact = |log: &mut SessionLog| {
            if log.work.is_some() {
                return Err(EngineError::busy(id));
            }
            if context::verbatim(log.state(), log.transcript()).is_empty() {
                return Err(EngineError::invalid("There is nothing new to summarise."));
            }
            self.commit_new_work(log, |batch| batch.push_all(None, [Fact::CompactionStarted(Box::new(start))]))
        };
        self.start(claimed.claim, message, None, compact).await
    }

    /// Tells the session's agent to continue its work after a summary, and returns the last message of that turn.
    pub async fn carry_on(&self, id: &SessionId) -> Result<MessageWithParts> {
        let claimed = self.claim_session(id).await?;
        let agent = claimed.last_agent()?;
        let model = claimed.usable_model(&agent, None, None).await?;
        let prompt = fact::Prompt::new(self.shared.message_id(), agent, model);
        self.enqueue(claimed, prompt, vec![Input::synthetic(CARRY_ON)]).await?.answer.await
    }

    /// Continues the work that a crash or a limit interrupted. Returns its last message, if the request waits for it.
    pub async fn resume(&self, id: &SessionId, request: ResumeSession) -> Result<Option<MessageWithParts>> {
        let accepted = self.accept_resume(id, request.budget.map(BudgetCounter::start)).await?;
        if request.wait == Some(false) { Ok(None) } else { accepted.answer.await.map(Some) }
    }

    pub(super) async fn accept_resume(&self, id: &SessionId, budget: Option<Arc<BudgetCounter>>) -> Result<Accepted> {
        let claim = self.claim_for_work(id).await?;
        let last = {
            let log = claim.idle_log()?;
            let state = log.state();
            let last = state.queue.last().map(|it| &it.prompt).or(state.turn.as_ref().map(|turn| &turn.prompt));
            last.map(|prompt| prompt.message.clone()).ok_or_else(|| {
                EngineError::invalid("The session has no interrupted turn to resume.")
                    .with_hint("Give it a message to go on.".to_owned())
            })?
        };
        let resume = |log: &mut SessionLog| log.commit(Batch::resume);
        self.start(claim, last, budget, resume).await
    }

    pub(crate) async fn accept(&self, id: &SessionId, request: Prompt) -> Result<Accepted> {
        self.accept_prompt(self.claim_session(id).await?, request, None).await
    }

    /// `command` is the slash command that the prompt was made from.
    pub(crate) async fn accept_prompt(
        &self,
        mut claimed: ClaimedSession,
        request: Prompt,
        command: Option<String>,
    ) -> Result<Accepted> {
        claimed.budget = claimed.budget.or(request.budget.map(BudgetCounter::start));
        let request = self.run_prompt_hooks(&claimed, request).await?;
        self.accept_without_hooks(claimed, request, command).await
    }

    /// Returns the prompt as the hooks left it, and fails if one refuses it. Nothing of the prompt is stored.
    pub(super) async fn run_prompt_hooks(&self, claimed: &ClaimedSession, request: Prompt) -> Result<Prompt> {
        claimed.instance.warn_if_untrusted(&claimed.setup, &claimed.info.id).await;
        Box::pin(self.raise_session_start(claimed, &request)).await?;
        Box::pin(claimed.with_prompt_hooks(request)).await
    }

    /// Stores a prompt that has already passed [`run_prompt_hooks`](Self::run_prompt_hooks).
    pub(super) async fn accept_without_hooks(
        &self,
        claimed: ClaimedSession,
        request: Prompt,
        command: Option<String>,
    ) -> Result<Accepted> {
        let agent = claimed.agent(request.agent.as_deref())?;
        let model = match request.no_reply {
            true => claimed.choose_model(&agent, request.model).await.map(Model::from).unwrap_or_default(),
            false => claimed.usable_model(&agent, request.model, request.variant).await?,
        };
        let format = match request.format {
            Some(OutputFormat::JsonSchema { schema, retry_count }) => {
                structured::check_schema(&schema)?;
                Some(Format { schema, retries: retry_count.unwrap_or(USUAL_FORMAT_RETRIES).min(MOST_FORMAT_RETRIES) })
            }
            Some(OutputFormat::Text) | None => None,
        };
        let Inputs { mut inputs, part_ids, direct } = Inputs::read(&claimed, request.parts).await?;
        let message = request.message_id.unwrap_or_else(|| self.shared.message_id());
        let (reply, system, tools) = (!request.no_reply, request.system, request.tools);
        let steers = reply && request.delivery.unwrap_or_default() == Delivery::Steer;
        let until = request.until.filter(|command| reply && !command.trim().is_empty());
        inputs.extend(until.iter().map(|check| Input::synthetic(format!("{CHECK_NOTE}\n{check}"))));
        if reply {
            inputs.extend(self.started.take_context(&claimed.info.id).into_iter().map(Input::synthetic));
        }
        let plain =
            fact::Prompt { until, checks_once: claimed.checks_once, ..fact::Prompt::new(message, agent, model) };
        let prompt = fact::Prompt { reply, direct, system, tools, format, part_ids, command, steers, ..plain };
        self.enqueue(claimed, prompt, inputs).await
    }

    async fn enqueue(&self, claimed: ClaimedSession, mut prompt: fact::Prompt, inputs: Vec<Input>) -> Result<Accepted> {
        let ClaimedSession { claim, instance, stopped, budget, .. } = claimed;
        prompt.private = disables_sharing(self.read_folder_config(&instance).await);
        let message = prompt.message.clone();
        let queue = |log: &mut SessionLog| {
            if stopped.is_cancelled() {
                return Err(EngineError::stopped_before_sending());
            }
            if log.state().queue.len() >= LONGEST_QUEUE {
                let cause = format!("The session already has {LONGEST_QUEUE} prompts waiting.");
                return Err(EngineError::new(ErrorKind::Busy(log.id().clone()), cause));
            }
            if self.shared.store()?.has_message(log.id(), &prompt.message)? {
                return Err(EngineError::invalid(format!("The session already has a message {}.", prompt.message)));
            }
            prompt.steers &= log.work.is_some();
            if let Some(work) = log.work.as_mut().filter(|_| prompt.steers) {
                std::mem::take(&mut work.steered).cancel();
            }
            self.commit_new_work(log, |batch| {
                let seq = batch.push(None, Fact::PromptQueued(Box::new(prompt)));
                for input in inputs {
                    batch.push(Some(seq), Fact::PromptPart(Box::new(input)));
                }
            })
        };
        self.start(claim, message, budget, queue).await
    }

    /// New work replaces an interrupted turn, and makes an undo final. Prompts that were queued behind that turn keep
    /// waiting for a resume.
    fn commit_new_work(&self, log: &mut SessionLog, write: impl FnOnce(&mut Batch)) -> Result<()> {
        crate::undo::make_final(log)?;
        let is_interrupted = log.state().info.interrupted;
        log.commit(|batch| {
            if is_interrupted {
                batch.abandon(self.shared.message_id());
            }
            write(batch);
        })
    }

    /// Logs new work with `store`, and starts a driver for it. Only the caller waits for the flush, not the driver.
    async fn start(
        &self,
        claim: Claim,
        prompt: MessageId,
        budget: Option<Arc<BudgetCounter>>,
        store: impl FnOnce(&mut SessionLog) -> Result<()>,
    ) -> Result<Accepted> {
        let (answer, answered) = oneshot::channel();
        let (id, limits) = (claim.id().clone(), budget.clone());
        claim.announce_owner();
        let is_queued = {
            let driver = claim.clone();
            let mut log = claim.log();
            self.shared.check_running()?;
            store(&mut log)?;
            let is_queued = log.work.is_some();
            let is_resume = !is_queued && log.state().turn.is_some();
            let work = turn::start(self, &mut log, driver);
            if is_resume {
                work.budget.clone_from(&budget);
            }
            work.waiters.push(Waiter { prompt: prompt.clone(), budget, answer });
            is_queued
        };
        drop(claim);
        self.shared.flush().await?;
        let withdrawn = |_| Err(EngineError::not_found("The prompt was withdrawn before it was answered."));
        let answer = answered.map(move |answer| answer.unwrap_or_else(withdrawn)).boxed();
        let answer = match limits.filter(|_| is_queued) {
            Some(limits) => self.clone().answer_in_time(id, prompt.clone(), limits, answer).boxed(),
            None => answer,
        };
        Ok(Accepted { prompt, is_queued, answer })
    }

    /// Withdraws a prompt whose time runs out while it waits. Delivered later, it would stop the other work at once.
    async fn answer_in_time(
        self,
        id: SessionId,
        prompt: MessageId,
        limits: Arc<BudgetCounter>,
        mut answer: BoxFuture<'static, Result<MessageWithParts>>,
    ) -> Result<MessageWithParts> {
        tokio::select! {
            answer = &mut answer => return answer,
            () = limits.time_is_up() => {}
        }
        let withdrawn = self.sessions.held(&id).map(|claim| claim.log().withdraw(|queued| queued.message == prompt));
        if withdrawn.transpose()?.is_none_or(|withdrawn| withdrawn.is_empty()) {
            return answer.await;
        }
        let cause = "The time ran out while the prompt was waiting for the running turn, so it was withdrawn.";
        Err(EngineError::invalid(cause).with_hint(format!("The turn goes on. `cairn -s {id}` opens it.")))
    }
}
