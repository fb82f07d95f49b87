//! Surrounds one call, and logs what it did to files.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Fact, Phase, Seq};
use cairn_protocol::Millis;
use cairn_tools::{Footprint, Prepared};
use cairn_workspace::git::{Head, Repository};
use cairn_workspace::snapshot::{Change, PendingWrite, mark_moved_in, net};
use tokio_util::sync::CancellationToken;

use crate::changes::snapshots::{Blind, Reservation, Snapshots};
use crate::changes::stored::{self, untracked};
use crate::changes::{Window, others};
use crate::clock::now;
use crate::commons::blocking;
use crate::session::{Claim, Log, note_pending_writes};
use crate::{Engine, EngineError, Instance, Result, Setup};

/// The tool that runs a subagent, whose own calls are watched.
const SUBAGENT_TOOL: &str = "task";
const TURNED_OFF: &str = "files were not recorded, because `snapshot` was false in the config";

/// Which files a call can change.
pub(crate) enum Reach {
    Nothing,
    Files(Vec<PathBuf>),
    Anywhere(Certainty),
}

impl Reach {
    pub(crate) fn of(tool: &str, footprint: &Footprint, prepared: &Prepared, is_the_users: bool) -> Self {
        match footprint {
            _ if !prepared.writes.is_empty() => Self::Files(prepared.writes.clone()),
            _ if prepared.is_read_only || tool == SUBAGENT_TOOL => Self::Nothing,
            Footprint::Anything if is_the_users => Self::Anywhere(Certainty::Unattributed),
            Footprint::Anything => Self::Anywhere(Certainty::Inferred),
            _ => Self::Nothing,
        }
    }
}

/// One that is dropped, as with a call that outlasts an abort, still logs its changes.
pub(crate) struct Watch(Option<Running>);

struct Running {
    engine: Engine,
    claim: Claim,
    call: Seq,
    snapshots: Arc<Snapshots>,
    /// What the session's background jobs changed before the call.
    from_jobs: Vec<Change>,
    before: Result<Before, Blind>,
}

enum Before {
    Files { pending: Vec<PendingWrite>, _reservation: Reservation },
    Tree { window: Window, since: Millis, certainty: Certainty, git: Option<(Repository, Head)> },
}

impl Watch {
    /// A snapshot that fails does not stop the call: the log and the user are told that it cannot be undone.
    pub(crate) async fn begin(
        engine: &Engine,
        claim: &Claim,
        call: Seq,
        instance: &Instance,
        setup: &Setup,
        reach: Reach,
        abort: &CancellationToken,
    ) -> Result<Self> {
        type Look = Box<dyn FnOnce(&Snapshots) -> Result<Before, Blind> + Send>;
        follow_worktree(&mut claim.log(), instance)?;
        let look: Look = match reach {
            Reach::Nothing => return Ok(Self(None)),
            _ if !setup.takes_snapshots() => {
                return record(engine, claim, Some(call), vec![untracked(TURNED_OFF)]).await.map(|()| Self(None));
            }
            Reach::Files(paths) => {
                let snapshots = instance.snapshots()?;
                let Some(reservation) = abort.run_until_cancelled(snapshots.reserve(paths)).await else {
                    return Ok(Self(None));
                };
                Box::new(|snapshots| before_writing(snapshots, reservation))
            }
            Reach::Anywhere(certainty) => {
                let (abort, repository) = (abort.clone(), instance.repository().cloned());
                Box::new(move |snapshots| {
                    let git = repository.map(|repository| (repository.clone(), repository.head()));
                    Ok(Before::Tree { since: now(), window: snapshots.open(&abort)?, certainty, git })
                })
            }
        };
        let (engine, claim, snapshots) = (engine.clone(), claim.clone(), instance.snapshots()?);
        blocking(move || {
            let before = look(&snapshots);
            if let Ok(Before::Files { pending, .. }) = &before {
                note_pending_writes(engine.commons.store()?, claim.id(), call, pending)?;
            }
            let from_jobs = snapshots.take_from_jobs(claim.id());
            Ok(Self(Some(Running { engine, claim, call, snapshots, from_jobs, before })))
        })
        .await
    }

    pub(crate) async fn end(mut self) -> Result<()> {
        let Some(ending) = self.spawn_end() else { return Ok(()) };
        ending.await.map_err(|error| EngineError::internal(format!("A task stopped unexpectedly: {error}.")))?
    }

    fn spawn_end(&mut self) -> Option<tokio::task::JoinHandle<Result<()>>> {
        let (running, runtime) = self.0.take().zip(tokio::runtime::Handle::try_current().ok())?;
        Some(running.engine.commons.tasks.clone().spawn_on(running.end(), &runtime))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.spawn_end();
    }
}

/// Changes are named from the instance's worktree, which is not the session's if a repository has come or gone since.
fn follow_worktree(log: &mut Log, instance: &Instance) -> Result<()> {
    let place = instance.place_in(&log.state().info.place.project);
    if place.worktree == log.state().info.place.worktree { Ok(()) } else { log.commit(|batch| batch.move_to(place)) }
}

fn before_writing(snapshots: &Snapshots, reservation: Reservation) -> Result<Before, Blind> {
    snapshots.catch_up(&reservation.paths);
    let pending =
        reservation.paths.iter().map(|path| snapshots.tracker.before_write(path)).collect::<Result<_, _>>()?;
    Ok(Before::Files { pending, _reservation: reservation })
}

impl Running {
    async fn end(self) -> Result<()> {
        let (engine, claim, call) = (self.engine.clone(), self.claim.clone(), self.call);
        let facts = blocking(move || self.facts()).await?;
        record(&engine, &claim, Some(call), facts).await
    }

    fn facts(self) -> Result<Vec<Fact>> {
        let mut facts = Vec::from_iter(stored::changed(Certainty::Unattributed, &self.from_jobs));
        let blind = match self.before {
            Ok(Before::Files { pending, _reservation }) => {
                let after = pending.into_iter().map(|pending| self.snapshots.tracker.after_write(pending));
                let changes = after.collect::<Result<Vec<_>, _>>();
                changes
                    .map(|changes| facts.extend(stored::changed(Certainty::Certain, &net(&changes.concat()))))
                    .err()
                    .map(Blind::from)
            }
            Ok(Before::Tree { window, since, certainty, git }) => {
                let (changes, blind) = self.snapshots.close(window);
                let worktree = self.claim.log().state().info.place.worktree.clone();
                let store = self.engine.commons.store()?;
                let mut changes = others::subtract(store, &worktree, Some(self.claim.id()), since, changes)?;
                mark_moved_in(self.snapshots.tracker.root(), &mut changes, UNIX_EPOCH + Duration::from_millis(since));
                facts.extend(stored::changed(certainty, &changes));
                facts.extend(git.and_then(|(repository, before)| head_moved(before, repository.head())));
                blind
            }
            Err(blind) => Some(blind),
        };
        if let Some(Blind::Because(reason)) = blind {
            if !self.snapshots.has_warned.swap(true, Relaxed) {
                self.claim.log().notify(format!("Undo is limited here: {}.", reason.trim_end_matches('.')));
            }
            facts.push(untracked(&reason));
        }
        Ok(facts)
    }
}

/// Undo never touches git, so the files that it restores may then differ from `HEAD`.
fn head_moved(before: Head, after: Head) -> Option<Fact> {
    let moved = match (&before.branch, &after.branch) {
        (Some(from), Some(to)) if from != to => format!("switched git from {from} to {to}"),
        _ if after.commit.is_none() || after.commit == before.commit => return None,
        _ => "moved git's HEAD, as a commit or a reset does".to_owned(),
    };
    Some(untracked(&format!("a command {moved}, and undo leaves git as it is, so look at `git status`")))
}

/// Logs facts about files, and for a subagent in each session above it too. So a session's own log is all that its
/// undo needs, also in a fork, or once the subagent's session is deleted.
pub(super) async fn record(engine: &Engine, claim: &Claim, call: Option<Seq>, facts: Vec<Fact>) -> Result<()> {
    if facts.is_empty() {
        return Ok(());
    }
    let append = |log: &mut Log, call| {
        log.commit(|batch| batch.push_all(call, facts.clone())).map(|()| log.state().info.parent.clone())
    };
    let mut above = append(&mut claim.log(), call)?;
    let mut visited = vec![claim.id().clone()];
    // Imported sessions can name each other as parents.
    while let Some(parent) = above.take().filter(|parent| !visited.contains(parent)) {
        match engine.sessions.claim(&parent).await {
            Ok(claim) => {
                let mut log = claim.log();
                let call = delegating_call(&log);
                above = append(&mut log, call)?;
            }
            Err(error) => claim.log().notify(format!("An undo of {parent} will not cover this change. {error}")),
        }
        visited.push(parent);
    }
    Ok(())
}

/// Subagents that run side by side share a step, which is all that the `patch` part needs.
fn delegating_call(log: &Log) -> Option<Seq> {
    let calls = &log.state().turn.as_ref()?.step.as_ref()?.calls;
    let is_task = |seq: &Seq| log.transcript().call(*seq).is_some_and(|call| *call.made.tool == *SUBAGENT_TOOL);
    calls.iter().filter(|call| call.phase == Phase::Running).map(|call| call.seq).find(is_task)
}
