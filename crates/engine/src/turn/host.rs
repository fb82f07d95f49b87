//! Implements `cairn_tools::Host`, the services that the engine provides to a running tool call.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cairn_kernel::fact::JobEnding;
use cairn_kernel::{Fact, Seq, context};
use cairn_protocol::{CallRef, Object, Question, QuestionId, QuestionRequest, SessionId, Todo};
use cairn_provider::ResolvedModel;
use cairn_tools::permission::{Need, Policy};
use cairn_tools::{
    Asker, Confinement, Context, Host, Instructions, SavedOutputs, SubagentTask, ToolFailure, ToolResult, Truncation,
    WebAnswer,
};
use cairn_workspace::process::ProcessId;
use cairn_workspace::record::Recording;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::RunningTurn;
use super::waiting::wait_for_user;
use crate::budget::BudgetCounter;
use crate::session::{Claim, SessionLog, UNSEEN_OUTPUT};
use crate::shared::blocking;
use crate::{Engine, Instance, InstanceSetup};

/// The key of a result's metadata that lists the instruction files which came with it.
const LOADED: &str = "loaded";
/// After this, the remaining files of a patch are not checked for errors.
const CHECKING_TIME: Duration = Duration::from_secs(20);

/// A context for running tools. The caller adds permission rules and sandbox settings.
pub(crate) fn tool_context(
    instance: &Instance,
    setup: &InstanceSetup,
    session: &SessionId,
    host: Arc<dyn Host>,
) -> Context {
    let shared = &instance.shared;
    Context {
        directory: instance.directory().to_owned(),
        worktree: instance.worktree().to_owned(),
        environment: match &instance.copy {
            Some(copy) => copy.environment_for_commands(&shared.environment),
            None => shared.environment.clone(),
        },
        shell: setup.shell.clone(),
        children: shared.children.clone(),
        limits: setup.output_limits(),
        truncation: Truncation::Immediate,
        saved_outputs: SavedOutputs::new(shared.environment.dirs().tool_output(), session),
        confinement: Confinement::default(),
        is_users_own: false,
        jobs: instance.jobs.of(session.clone()),
        policy: Arc::default(),
        cancel: instance.closed.clone(),
        host,
    }
}

pub(super) struct CallHost {
    pub(super) engine: Engine,
    pub(super) claim: Claim,
    pub(super) instance: Arc<Instance>,
    pub(super) setup: Arc<InstanceSetup>,
    pub(super) call: Seq,
    pub(super) reference: CallRef,
    pub(super) budget: Option<Arc<BudgetCounter>>,
    /// The model that made the call. The user's own command runs without one.
    pub(super) model: Option<Arc<ResolvedModel>>,
    /// Present while the call runs, if it can change files.
    pub(super) recording: Mutex<Option<Arc<Recording>>>,
    ending: CancellationToken,
    dismissed: AtomicBool,
    metadata: Mutex<Object>,
    first_check: OnceLock<Instant>,
}

impl CallHost {
    pub(super) fn new(turn: &RunningTurn<'_>, call: Seq, reference: CallRef, ending: CancellationToken) -> Self {
        Self {
            engine: turn.engine.clone(),
            claim: turn.claim.clone(),
            instance: turn.config.instance.clone(),
            setup: turn.config.setup.clone(),
            call,
            reference,
            budget: turn.budget.clone(),
            model: turn.config.model().ok(),
            recording: Mutex::default(),
            ending,
            dismissed: AtomicBool::new(false),
            metadata: Mutex::default(),
            first_check: OnceLock::new(),
        }
    }

    /// Whether the user dismissed the call's question.
    pub(super) fn was_dismissed(&self) -> bool {
        self.dismissed.load(Ordering::Relaxed)
    }

    /// What to add to the result's metadata.
    pub(super) fn take_metadata(&self) -> Object {
        std::mem::take(&mut self.metadata.lock())
    }

    /// Clients see the metadata at once, and it is kept on the result however the call ends.
    pub(super) fn add_metadata(&self, metadata: Object) {
        self.metadata.lock().extend(metadata.clone());
        self.claim.log().call_metadata(self.call, metadata);
    }

    async fn format_and_check(&self, path: &Path) -> Option<String> {
        let mut notes = self.instance.format(&self.setup, path, self.recording()).await;
        if self.first_check.get_or_init(Instant::now).elapsed() < CHECKING_TIME {
            for errors in self.instance.new_errors(&self.setup, path).await {
                notes.push(errors.describe());
                let mut metadata = self.metadata.lock();
                let by_file = metadata.entry("diagnostics").or_insert_with(|| json!({}));
                by_file[&*errors.file.to_string_lossy()] = json!(errors.listed);
            }
        }
        (!notes.is_empty()).then(|| notes.join("\n"))
    }

    async fn unseen_instructions(&self, path: &Path) -> Vec<Instructions> {
        let (setup, file, root) = (self.setup.clone(), path.to_owned(), self.instance.directory().to_owned());
        let Ok(found) = blocking(move || Ok(setup.loaded.nested_instructions(&file, &root))).await else {
            return vec![];
        };
        let log = self.claim.log();
        found.warnings.iter().for_each(|warning| log.notify(warning.to_string()));
        let mut unseen = found.items;
        unseen.retain(|file| file.path != path && !is_in_context(&log, &file.path.to_string_lossy()));
        if !unseen.is_empty() {
            self.metadata
                .lock()
                .insert(LOADED.to_owned(), unseen.iter().map(|file| file.path.to_string_lossy()).collect());
        }
        unseen.into_iter().map(|file| Instructions { path: file.path, text: file.text }).collect()
    }
}

/// Whether a result that the model still sees brought this instruction file.
fn is_in_context(log: &SessionLog, file: &str) -> bool {
    let entries = context::verbatim(log.state(), log.transcript());
    let unpruned = entries.into_iter().filter(|entry| log.state().pruned_at(entry.seq).is_none());
    let outcomes = unpruned.flat_map(|entry| entry.calls()).filter_map(|call| call.finished.as_ref());
    outcomes.filter_map(|(_, outcome)| outcome.metadata.get(LOADED)?.as_array()).flatten().any(|seen| seen == file)
}

impl Host for CallHost {
    fn recording(&self) -> Option<Arc<Recording>> {
        self.recording.lock().clone()
    }

    fn progress(&self, title: Option<&str>, new_output: &str) {
        self.claim.log().call_progress(self.call, title, new_output);
    }

    fn show_screen(&self, screen: String) {
        self.claim.log().call_screen(self.call, screen);
    }

    /// The claim makes this process the session's owner for as long as the job runs.
    fn job_started(&self, job: String) -> Box<dyn FnOnce(JobEnding) + Send> {
        let (claim, call) = (self.claim.clone(), self.call);
        let log = move |fact| {
            if let Err(error) = claim.log().push(Some(call), fact) {
                tracing::warn!(%error, "the start or the end of a job was not logged");
            }
        };
        log(Fact::JobStarted { job });
        // No hook runs when a job ends.
        let is_withheld = self.claim.log().is_output_withheld(call);
        Box::new(move |ending| {
            log(Fact::JobEnded(if is_withheld {
                JobEnding { output: UNSEEN_OUTPUT.to_owned(), ..ending }
            } else {
                ending
            }));
        })
    }

    fn steered(&self) -> BoxFuture<'static, ()> {
        let log = self.claim.log();
        match log.work.as_ref().filter(|_| !log.state().is_steered()) {
            Some(work) => work.steered.clone().cancelled_owned().boxed(),
            None => std::future::ready(()).boxed(),
        }
    }

    fn process_started(&self, pid: u32, started: u64) {
        if let Err(error) = self.claim.log().process_started(self.call, ProcessId { pid, started }) {
            tracing::warn!(%error, "a command is not recorded, and would outlive a crash");
        }
    }

    fn set_todos(&self, todos: Vec<Todo>) -> BoxFuture<'_, Result<(), ToolFailure>> {
        let todos = todos.into_iter().map(Into::into).collect();
        let stored = self.claim.log().push(Some(self.call), Fact::TodosSet { todos });
        std::future::ready(stored.map(drop).map_err(|error| ToolFailure::new(error.to_string()))).boxed()
    }

    fn ask(&self, questions: Vec<Question>) -> BoxFuture<'_, Result<Vec<Vec<String>>, ToolFailure>> {
        let request = QuestionRequest {
            id: QuestionId::new(self.engine.shared.ids.seed()),
            session_id: self.claim.id().clone(),
            questions,
            tool: Some(self.reference.clone()),
        };
        let origin = self.claim.log().origin.clone();
        let ask = async move {
            let asked = self.engine.pending.questions.ask(self.engine.bus(), origin, request);
            let asked = wait_for_user(&self.engine, &self.setup.hooks, self.claim.id(), "Cairn has a question", asked);
            let answers = self.ending.run_until_cancelled(asked).await.ok_or_else(ToolFailure::cancelled)?;
            self.dismissed.store(answers.is_none(), Ordering::Relaxed);
            answers.ok_or_else(|| ToolFailure::new("Not answered here. The user's next message may hold the answer."))
        };
        ask.boxed()
    }

    fn elicit(&self, questions: Vec<Question>) -> BoxFuture<'_, Option<Vec<Vec<String>>>> {
        self.ask(questions).map(Result::ok).inspect(|_| self.dismissed.store(false, Ordering::Relaxed)).boxed()
    }

    fn delegate<'a>(
        &'a self,
        task: SubagentTask,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<ToolResult, ToolFailure>> {
        self.run_subagent(task, cancel).boxed()
    }

    fn search_web<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<WebAnswer, ToolFailure>> {
        self.search_with_provider(query).boxed()
    }

    fn permit<'a>(&'a self, need: Need, policy: &'a Policy) -> BoxFuture<'a, Result<(), ToolFailure>> {
        async move { self.asker_with(policy).permit(need).await }.boxed()
    }

    fn asker(&self, policy: &Arc<Policy>) -> Option<Arc<dyn Asker>> {
        Some(Arc::new(self.asker_with(policy)))
    }

    fn notify(&self, message: &str) {
        self.claim.log().notify(message.to_owned());
    }

    fn identity(&self) -> Object {
        let agent = self.claim.log().state().turn.as_ref().map(|turn| turn.prompt.agent.clone());
        let CallRef { message_id, call_id } = &self.reference;
        let fields =
            [("sessionID", json!(self.claim.id())), ("messageID", json!(message_id)), ("callID", json!(call_id))];
        fields.into_iter().chain([("agent", json!(agent))]).map(|(key, value)| (key.to_owned(), value)).collect()
    }

    fn instructions_for<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Vec<Instructions>> {
        self.unseen_instructions(path).boxed()
    }

    fn after_write<'a>(&'a self, path: &'a Path) -> BoxFuture<'a, Option<String>> {
        self.format_and_check(path).boxed()
    }
}
