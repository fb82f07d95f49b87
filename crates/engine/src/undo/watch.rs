//! Records what one tool call does to files, and logs it.

use std::path::Path;
use std::sync::Arc;

use cairn_kernel::Seq;
use cairn_tools::permission::Need;
use cairn_tools::{Asker, Footprint, Prepared};
use cairn_workspace::changes::Error;
use cairn_workspace::record::{CallKind, NotKept, Recording};
use tokio_util::sync::CancellationToken;

use super::attribution::{Moment, SUBAGENT_TOOL};
use super::tracked::Tracked;
use super::{catch_up, lingering, recover};
use crate::changes::author::Author;
use crate::changes::others::LogEnds;
use crate::changes::stored::untracked;
use crate::session::{Claim, SessionLog};
use crate::shared::blocking;
use crate::{Engine, EngineError, Instance, InstanceSetup, Result};

const TURNED_OFF: &str = "files were not recorded, because `snapshot` was false in the config";

/// How a call can change files. `None` if it changes none.
pub(crate) fn work_of(tool: &str, footprint: &Footprint, prepared: &Prepared) -> Option<CallKind> {
    match footprint {
        _ if !prepared.writes.is_empty() => Some(CallKind::FileTool),
        _ if prepared.is_read_only || tool == SUBAGENT_TOOL => None,
        Footprint::Anything => Some(prepared.work),
        _ => None,
    }
}

/// A call that is about to start.
pub(crate) struct WatchedCall<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) claim: &'a Claim,
    pub(crate) instance: &'a Arc<Instance>,
    pub(crate) setup: &'a InstanceSetup,
    pub(crate) seq: Seq,
    pub(crate) arguments: &'a str,
    pub(crate) asker: Arc<dyn Asker>,
    /// The user made the call.
    pub(crate) is_direct: bool,
    pub(crate) abort: &'a CancellationToken,
}

impl WatchedCall<'_> {
    /// For a call that types into a job: what the job changes from now on is undone with this call's turn.
    pub(crate) async fn take_over(&self, recording: &Arc<Recording>) -> Result<()> {
        let job = self.engine.shared.lingering.lock().iter().find(|it| it.records_into(recording)).cloned();
        let Some(job) = job else { return Ok(()) };
        job.clone().catch_up(true).await?;
        job.set_author(Author::of(self.engine, self.claim, self.seq, self.arguments, self.is_direct).await?);
        Ok(())
    }
}

/// If this is dropped, as when a call does not stop in time after an abort, it still logs its changes.
pub(crate) struct Watch(Option<(Arc<Tracked>, Claim)>);

impl Watch {
    pub(crate) async fn begin(call: WatchedCall<'_>, work: Option<CallKind>) -> Result<Self> {
        let WatchedCall { engine, claim, instance, .. } = call;
        follow_worktree(&mut claim.log(), instance)?;
        let Some(work) = work else { return Ok(Self(None)) };
        // A job's earlier changes must come before this call's in the log.
        catch_up(engine, claim.id(), false).await;
        let author = Author::of(engine, claim, call.seq, call.arguments, call.is_direct).await?;
        if !call.setup.takes_snapshots() {
            return author
                .log(engine, claim, vec![untracked(TURNED_OFF)], Moment::EndOfCall)
                .await
                .map(|()| Self(None));
        }
        let recorder = instance.recorder()?;
        if recorder.infers(work) {
            // This call's snapshot replaces the saved one, which an interrupted call may still need.
            recover(engine).await;
        }
        let asker = call.asker;
        let (shared, place, abort) =
            (engine.shared.clone(), claim.log().state().info.place.clone(), call.abort.clone());
        let (owner, is_direct, is_inferred) =
            (serde_json::json!(author).to_string(), call.is_direct, recorder.infers(work));
        let worktree = instance.worktree().to_owned();
        let ask = move |not_kept: &NotKept, waiting: &CancellationToken| {
            is_direct || asker.allows(need_to_lose(not_kept, &worktree), waiting)
        };
        let begin = move || {
            let log_ends = if is_inferred { Some(LogEnds::read(shared.store()?, &place)?) } else { None };
            match recorder.begin(work, owner, ask, &abort) {
                Err(Error::Cancelled) => Ok(None),
                recording => Ok(Some((recording?, log_ends))),
            }
        };
        let begun = if is_inferred { blocking(begin).await? } else { begin()? };
        Ok(Self(begun.map(|(recording, log_ends)| {
            let (engine, instance, recording) = (engine.clone(), instance.clone(), Arc::new(recording));
            let (author, log_ends) = (author.into(), tokio::sync::Mutex::new(log_ends));
            (Arc::new(Tracked { engine, instance, author, recording, log_ends }), claim.clone())
        })))
    }

    pub(crate) fn recording(&self) -> Option<Arc<Recording>> {
        self.0.as_ref().map(|(tracked, _)| tracked.recording.clone())
    }

    pub(crate) async fn end(mut self) -> Result<()> {
        let Some(ending) = self.spawn_end() else { return Ok(()) };
        ending.await.map_err(|error| EngineError::internal(format!("A task stopped unexpectedly: {error}.")))?
    }

    fn spawn_end(&mut self) -> Option<tokio::task::JoinHandle<Result<()>>> {
        let ((tracked, claim), runtime) = self.0.take().zip(tokio::runtime::Handle::try_current().ok())?;
        let tasks = tracked.engine.shared.tasks.clone();
        let end = async move {
            // If the process ends right after this check, it is followed needlessly, which does no harm.
            let is_running = tracked.recording.is_running();
            let logged = tracked.log(&claim, Moment::EndOfCall, true).await;
            if is_running {
                lingering::follow(tracked);
            }
            logged
        };
        Some(tasks.spawn_on(end, &runtime))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.spawn_end();
    }
}

/// The permission that a command needs to change a file of which no copy can be kept.
fn need_to_lose(not_kept: &NotKept, worktree: &Path) -> Need {
    let path = not_kept.path.strip_prefix(worktree).unwrap_or(&not_kept.path).to_string_lossy();
    let reason =
        format!("The command is about to change {path}. Undo could not bring it back, because {}.", not_kept.cause);
    Need::named("irreversible", path).with("filepath", not_kept.path.to_string_lossy()).with("reason", reason)
}

/// Moves the session to the instance's worktree. The two differ if a repository has been created or removed.
fn follow_worktree(log: &mut SessionLog, instance: &Instance) -> Result<()> {
    let place = instance.place_in(&log.state().info.place.project);
    if place.worktree == log.state().info.place.worktree { Ok(()) } else { log.commit(|batch| batch.move_to(place)) }
}
