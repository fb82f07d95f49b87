//! One job, as the model and the user read it, type into it and stop it.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use cairn_kernel::fact::JobEnding;
use cairn_protocol::{Job, JobInput, JobStatus, JobTime, JobView, Millis, SessionId, fingerprint};
use cairn_workspace::process::{CommandOutcome, ProcessError};
use cairn_workspace::record::Recording;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::output::LiveOutput;
use super::running::{Reporter, RunningCommand};
use crate::output::tail;
use crate::{ToolFailure, ToolResult, Truncation};

/// Shorter than the time for which a client waits for an answer.
const LONGEST_WATCH: Duration = Duration::from_secs(25);
/// Limits how often a watcher gets the output of a fast program.
const WATCH_PAUSE: Duration = Duration::from_millis(20);
/// The most bytes of a job's output that are logged with its end.
const LOGGED_BYTES: usize = 16 << 10;
/// The most characters of a command in a notice.
const LONGEST_NAME: usize = 80;

pub struct JobHandle {
    pub(crate) launch: Box<dyn Reporter>,
    pub(crate) output: Arc<LiveOutput>,
    pub(crate) recording: Weak<Recording>,
    pub(crate) ended: CancellationToken,
    stop: CancellationToken,
    state: Mutex<JobState>,
}

struct JobState {
    job: Job,
    /// How it ended, as in "exited with code 2".
    ending: Option<String>,
    /// Remarks for the model's next read.
    notes: Vec<String>,
}

impl JobHandle {
    pub(super) fn new(
        session_id: SessionId,
        launch: Box<dyn Reporter>,
        command: &RunningCommand,
        recording: Weak<Recording>,
    ) -> Self {
        let job = Job {
            // Not a counter: the session's history survives a restart, and an old id must not name a new job.
            id: format!("job_{:08x}", fingerprint([format!("{:?}", command.process).as_str()]) as u32),
            session_id,
            command: launch.spec().line.clone(),
            pid: command.process.pid,
            tty: launch.spec().has_terminal,
            status: JobStatus::Running,
            exit: None,
            failure: None,
            time: JobTime { start: now(), end: None },
        };
        let state = Mutex::new(JobState { job, ending: None, notes: Vec::new() });
        Self {
            launch,
            recording,
            output: command.output.clone(),
            ended: CancellationToken::new(),
            stop: command.stop.clone(),
            state,
        }
    }

    pub(crate) fn job(&self) -> Job {
        self.state.lock().job.clone()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Calls `log` before anyone can read that the job has ended, so that the model is told of that only once.
    pub(super) fn end(
        &self,
        outcome: Result<CommandOutcome, ProcessError>,
        limit: Duration,
        notes: Vec<String>,
        log: impl FnOnce(JobEnding),
    ) {
        let (exit, failure) = match outcome {
            Ok(CommandOutcome::Exited(exit)) => (Some(exit.code()), None),
            Ok(CommandOutcome::Cancelled) => (None, None),
            Ok(CommandOutcome::TimedOut) => {
                (None, Some(format!("it reached its time limit of {} ms", limit.as_millis())))
            }
            Err(error) => (None, Some(error.to_string())),
        };
        let ending = match (exit, &failure) {
            (Some(code), _) => format!("exited with code {code}"),
            (None, Some(cause)) => format!("was ended: {cause}"),
            (None, None) => "was stopped".to_owned(),
        };
        let id = self.job().id;
        let text = format!("Job {id} {ending}. The job tool gives the rest of its output.").into();
        let stopped = exit.is_none() && failure.is_none();
        log(JobEnding { job: id, exit, text, stopped, output: self.end_of_output() });

        let state = &mut *self.state.lock();
        state.job.status = if exit.is_some() { JobStatus::Exited } else { JobStatus::Stopped };
        (state.job.exit, state.job.time.end, state.ending, state.notes) = (exit, Some(now()), Some(ending), notes);
        state.job.failure = failure;
        self.output.announce_change();
    }

    fn end_of_output(&self) -> String {
        let mut text = self.output.recent_text();
        // Before the cut, which could otherwise leave a part of a key.
        self.launch.mask(&mut text);
        let end = tail(&text, usize::MAX, LOGGED_BYTES);
        if end.len() < text.len() { format!("[...]\n{end}") } else { text }
    }

    /// Tells the user each time that the program begins to ask for a password.
    pub(super) async fn announce_password_prompts(&self, notify: impl Fn(&str)) -> Infallible {
        let line = self.launch.spec().line.trim();
        let name: String = line.chars().take_while(|it| !it.is_control()).take(LONGEST_NAME).collect();
        let cut = if name.len() < line.len() { "…" } else { "" };
        loop {
            self.output.until_asking_for_password_is(true).await;
            notify(&format!("The job `{name}{cut}` asks for a password. To type it, open the job with /jobs."));
            self.output.until_asking_for_password_is(false).await;
        }
    }

    /// Ends the job with all that it started, within 2 s.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }

    pub async fn type_input(&self, input: &JobInput) -> Result<(), ToolFailure> {
        self.output.type_input(input).await
    }

    /// With `after`, first waits a limited time for a version other than that.
    pub async fn view(&self, after: Option<u64>) -> JobView {
        if let Some(seen) = after {
            let changed = self.ended.run_until_cancelled(self.output.changed_from(seen));
            tokio::time::timeout(LONGEST_WATCH, changed).await.ok();
            tokio::time::sleep(WATCH_PAUSE).await;
        }
        // The version is read first, so that no change after it is missed.
        let version = self.output.version();
        let mut view = self.output.view(version, self.job());
        self.launch.mask(&mut view.text);
        view
    }

    /// The output since the last read, and the job's status. `is_waiting` says that it waits for input.
    pub(crate) fn read(&self, is_waiting: bool, truncation: Truncation) -> ToolResult {
        let mut state = self.state.lock();
        let JobState { job, ending, notes } = &mut *state;
        let mut result = self.launch.report(self.output.read(ending.is_none()), truncation);
        notes.drain(..).for_each(|note| result.add_note(&note));
        let status = match ending {
            Some(ending) => ending,
            None if self.output.asks_for_password() => {
                "asks for a password. The user is told to type it in /jobs. Use `wait` to give them some minutes"
            }
            None if is_waiting => "is waiting for input",
            None => "is running",
        };
        result.add_note(&format!("Job {} {status}", job.id));
        let result = result.with("job", job.id.as_str());
        match job.status {
            // Clients read a null `exit` as an interrupted command, so a running job has none at all.
            JobStatus::Running => result,
            JobStatus::Stopped if job.failure.is_none() => result.with("exit", ()).with("stopped", true),
            JobStatus::Stopped | JobStatus::Exited => result.with("exit", job.exit),
        }
    }
}

fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| Millis::try_from(elapsed.as_millis()).unwrap_or(Millis::MAX))
}
