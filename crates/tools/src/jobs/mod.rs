//! Background jobs: commands that keep running after the tool call that started them.

mod handle;
mod output;
mod running;
mod screen;

use std::sync::Arc;

use cairn_protocol::{Job, SessionId};
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use handle::JobHandle;
pub(crate) use running::{CleanUp, CommandSpec, Reporter, RunningCommand};
pub(crate) use screen::TERMINAL_SIZE;

use crate::ToolFailure;

const MOST_RUNNING: usize = 16;
/// Ended jobs beyond this number are forgotten, oldest first, with their unread output.
const MOST_ENDED: usize = 32;

/// The jobs of one directory. Clones share them.
#[derive(Clone)]
pub struct Jobs {
    entries: Arc<Mutex<Vec<Arc<JobHandle>>>>,
    foreground: Arc<Mutex<Vec<ForegroundCommand>>>,
    on_change: Arc<dyn Fn(Job) + Send + Sync>,
}

/// A command for which its tool call is waiting.
struct ForegroundCommand {
    session: SessionId,
    to_background: oneshot::Sender<()>,
}

/// The jobs that one session can start and reach.
#[derive(Clone)]
pub struct SessionJobs {
    all: Jobs,
    session: SessionId,
}

impl Jobs {
    /// `on_change` is called when a job starts and when it ends.
    pub fn new(on_change: impl Fn(Job) + Send + Sync + 'static) -> Self {
        Self { entries: Arc::default(), foreground: Arc::default(), on_change: Arc::new(on_change) }
    }

    pub fn of(&self, session: SessionId) -> SessionJobs {
        SessionJobs { all: self.clone(), session }
    }

    /// The oldest first.
    pub fn list(&self) -> Vec<Job> {
        self.entries.lock().iter().map(|entry| entry.job()).collect()
    }

    pub fn get(&self, id: &str) -> Option<Arc<JobHandle>> {
        self.matching(|job| job.id == id).pop()
    }

    /// The session of each job that is asking for a password.
    pub fn asking_for_password(&self) -> Vec<SessionId> {
        let entries = self.entries.lock();
        entries.iter().filter(|entry| entry.output.asks_for_password()).map(|entry| entry.job().session_id).collect()
    }

    /// Ends each job that `matches`, within 2 s in all. Returns their number.
    pub async fn stop_where(&self, matches: impl Fn(&Job) -> bool) -> usize {
        let entries = self.matching(matches);
        futures_util::future::join_all(entries.iter().map(|entry| entry.stop())).await.len()
    }

    /// Turns the commands that the session's calls are waiting for into jobs. Returns their number.
    pub fn send_to_background(&self, session: &SessionId) -> usize {
        let mut foreground = self.foreground.lock();
        foreground.extract_if(.., |it| it.session == *session).filter_map(|it| it.to_background.send(()).ok()).count()
    }

    fn matching(&self, matches: impl Fn(&Job) -> bool) -> Vec<Arc<JobHandle>> {
        self.entries.lock().iter().filter(|entry| matches(&entry.job())).cloned().collect()
    }
}

impl SessionJobs {
    /// Fails if no more jobs may be started.
    pub(crate) fn check_room(&self) -> Result<(), ToolFailure> {
        if self.all.entries.lock().iter().filter(|entry| !entry.has_ended()).count() < MOST_RUNNING {
            return Ok(());
        }
        Err(ToolFailure::new(format!("{MOST_RUNNING} jobs are running, which is the limit."))
            .with_hint("Stop one with the job tool."))
    }

    /// Resolves if the user sends the command that is starting now to the background.
    pub(crate) fn sent_to_background(&self) -> oneshot::Receiver<()> {
        let (to_background, sent) = oneshot::channel();
        let mut foreground = self.all.foreground.lock();
        foreground.retain(|command| !command.to_background.is_closed());
        foreground.push(ForegroundCommand { session: self.session.clone(), to_background });
        sent
    }

    /// Lets a command go on as a job. `host` is the call which started it.
    pub(crate) fn add(&self, launch: Box<dyn Reporter>, command: RunningCommand, host: impl JobHost) -> Arc<JobHandle> {
        let recording = host.recording();
        let weak = recording.as_ref().map(Arc::downgrade).unwrap_or_default();
        let entry = Arc::new(JobHandle::new(self.session.clone(), launch, &command, weak));
        {
            let mut entries = self.all.entries.lock();
            let is_full = entries.iter().filter(|entry| entry.has_ended()).count() >= MOST_ENDED;
            if let Some(oldest) = entries.iter().position(|entry| entry.has_ended()).filter(|_| is_full) {
                entries.remove(oldest);
            }
            entries.push(entry.clone());
        }
        (self.all.on_change)(entry.job());
        let (job, on_change) = (entry.clone(), self.all.on_change.clone());
        let (recorded, log_end) = (recording.map(|recording| recording.start_job()), host.job_started(entry.job().id));
        tokio::spawn(async move {
            let _ended = job.ended.drop_guard_ref();
            let RunningCommand { outcome, clean_up, stop, limit, .. } = command;
            let outcome = tokio::select! {
                outcome = outcome => outcome,
                never = job.announce_password_prompts(|message| host.notify(message)) => match never {},
            };
            let notes = clean_up(stop).await;
            drop(recorded);
            job.end(outcome, limit, notes, log_end);
            on_change(job.job());
        });
        entry
    }

    /// The command that started a job of this session.
    pub fn command_of(&self, id: &str) -> Option<String> {
        self.find(id).ok().map(|entry| entry.job().command)
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<JobHandle>, ToolFailure> {
        let own = self.all.matching(|job| job.session_id == self.session);
        if let Some(entry) = own.iter().find(|entry| entry.job().id == id.trim()) {
            return Ok(entry.clone());
        }
        let running: Vec<_> = own.iter().filter(|entry| !entry.has_ended()).map(|entry| entry.job().id).collect();
        let hint = if running.is_empty() {
            "None is running.".to_owned()
        } else {
            format!("Running: {}.", running.join(", "))
        };
        Err(ToolFailure::new("This session has no such job. Jobs end when Cairn exits.").with_hint(hint))
    }
}

/// What a job needs of the call that started it.
pub(crate) trait JobHost: Send + Sync + 'static {
    fn recording(&self) -> Option<Arc<cairn_workspace::record::Recording>>;

    /// Returns the function to call when the job has ended.
    fn job_started(&self, job: String) -> Box<dyn FnOnce(cairn_kernel::fact::JobEnding) + Send>;

    fn notify(&self, message: &str);
}
