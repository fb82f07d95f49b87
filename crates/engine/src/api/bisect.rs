//! Finds the step that broke a check, by a binary search in a temporary worktree.

use std::path::Path;
use std::sync::Arc;

use cairn_kernel::{Seq, State};
use cairn_protocol::{Bisect, BisectOutcome, Bisection, SessionId};
use cairn_store::Store;
use cairn_workspace::changes::{Change, Reason};
use cairn_workspace::worktree::Worktree;
use tokio_util::sync::CancellationToken;

use crate::changes::copies;
use crate::changes::steps::{self, ChangingStep};
use crate::shared::blocking;
use crate::turn::{CheckResult, run_check};
use crate::{Engine, EngineError, Instance, Result};

struct Bisector<'a> {
    engine: &'a Engine,
    state: Arc<State>,
    /// Notices go to the clients of the session's own folder.
    home: &'a Instance,
    copy: &'a Instance,
    root: &'a Path,
    command: &'a str,
    cancel: &'a CancellationToken,
    /// The changes that led from the present files to those in the copy.
    rewound: Vec<Change>,
    runs: usize,
}

impl Engine {
    /// If the caller stops waiting, the check is stopped and the worktree is still removed.
    pub async fn bisect(&self, id: &SessionId, request: Bisect) -> Result<Bisection> {
        if request.command.trim().is_empty() {
            return Err(EngineError::invalid("There is no command to check with."));
        }
        self.require_own_folder(id).await?;
        self.log_pending_changes(id).await;
        let state = Arc::new(self.sessions.state(id).await?);
        if state.is_open() {
            return Err(EngineError::busy(id));
        }
        let (engine, cancel) = (self.clone(), self.shared.shutdown.child_token());
        let _stops = cancel.clone().drop_guard();
        let task =
            self.shared.tasks.spawn(async move { engine.bisect_in_copy(state, &request.command, &cancel).await });
        task.await.map_err(|error| EngineError::internal(format!("A task stopped unexpectedly: {error}.")))?
    }

    async fn bisect_in_copy(&self, state: Arc<State>, command: &str, cancel: &CancellationToken) -> Result<Bisection> {
        let (home, history) = (self.instance(Path::new(&state.info.place.directory))?, state.clone());
        let steps = self.shared.with_store(move |store| steps::in_effect(store, &history)).await?;
        let (worktree, directory) = self.copy_project(&home, self.worktree_name("bisect"), |_| Ok(Vec::new())).await?;
        let search = async {
            worktree.mark_temporary()?;
            let (copy, root) = (self.instance(&directory)?, &worktree.root);
            let bisector = Bisector {
                engine: self,
                state,
                home: &home,
                copy: &copy,
                root,
                command,
                cancel,
                rewound: Vec::new(),
                runs: 0,
            };
            let found = bisector.search(steps).await;
            self.dispose(&copy).await;
            found
        };
        let (found, environment) = (search.await, self.environment().clone());
        blocking(move || Ok(Worktree::remove(&worktree, &environment)?)).await.and(found)
    }
}

impl Bisector<'_> {
    async fn search(mut self, mut steps: Vec<ChangingStep>) -> Result<Bisection> {
        let count = steps.len();
        let mut failure = self.check(&steps, count).await?;
        let mut outcome = if failure.has_passed { BisectOutcome::PassesNow } else { BisectOutcome::FailedFromStart };
        if outcome == BisectOutcome::FailedFromStart && count > 0 && self.check(&steps, 0).await?.has_passed {
            outcome = BisectOutcome::Found;
        }
        let (mut step, mut diff) = (None, Vec::new());
        if outcome == BisectOutcome::Found {
            // The check passes after `good` steps, and fails after `bad` steps.
            let (mut good, mut bad) = (0, count);
            while bad - good > 1 {
                let middle = good.midpoint(bad);
                match self.check(&steps, middle).await? {
                    CheckResult { has_passed: true, .. } => good = middle,
                    failed => (bad, failure) = (middle, failed),
                }
            }
            let found = steps.swap_remove(good);
            let describe = move |store: &Store| {
                Ok((steps::describe(store, &found.cause, &mut steps::KnownTurns::new())?, found.diff(store)?))
            };
            (step, diff) = self.engine.shared.with_store(describe).await?;
        }
        Ok(Bisection { outcome, step, diff, output: failure.output, steps: count, runs: self.runs })
    }

    /// Runs the check on the files as they were after the first `taken` steps.
    async fn check(&mut self, steps: &[ChangingStep], taken: usize) -> Result<CheckResult> {
        self.move_to(steps.get(taken).map_or(Seq::MAX, |next| next.from)).await?;
        let result = run_check(self.copy, &self.state.info.id, self.command, self.cancel).await?;
        let when = match taken {
            _ if taken == steps.len() => "now".to_owned(),
            0 => "at the start".to_owned(),
            _ => format!("after {taken} of {} steps", steps.len()),
        };
        let message = format!("The check {} {when}.", if result.has_passed { "passes" } else { "fails" });
        self.home
            .publish(cairn_protocol::EventKind::Notice { session_id: Some(self.state.info.id.clone()), message })
            .await;
        self.runs += 1;
        Ok(result)
    }

    async fn move_to(&mut self, seq: Seq) -> Result<()> {
        let (state, environment, root) = (self.state.clone(), self.engine.environment().clone(), self.root.to_owned());
        let earlier = std::mem::take(&mut self.rewound);
        let rewind = move |store: &Store| {
            let mut left = copies::reverse(store, &environment, &[earlier], &root)?.left;
            let rewound = copies::rewind(store, &state, &environment, seq, &root)?;
            left.extend(rewound.left);
            let Some(file) = left.iter().find(|file| file.reason != Reason::Conflict) else {
                return Ok(rewound.applied);
            };
            Err(EngineError::invalid(format!(
                "An earlier version of {} cannot be made: {}.",
                file.path.display(),
                file.reason
            )))
        };
        self.rewound = self.engine.shared.with_store(rewind).await?;
        Ok(())
    }
}
