//! Undo, redo, diffs and saved copies.

use cairn_kernel::{Fact, conversation};
use cairn_protocol::{
    FileDiff, RestoreReport, RestoredSession, RevertSession, SavedFile, SessionDiffQuery, SessionId, UndoTarget,
    UnrevertSession,
};
use cairn_store::Store;
use cairn_workspace::blob::Blobs;
use cairn_workspace::changes::MAX_FILE_BYTES;

use crate::changes::ledger::Ledger;
use crate::changes::restore::{self, Intent, Planner};
use crate::changes::{diff, keep, report, target};
use crate::commons::blocking;
use crate::session::Claim;
use crate::{Engine, EngineError, Result, undo};

/// An undo or redo that has been worked out, and not yet logged.
struct Planned {
    fact: Fact,
    intent: Intent,
    target: Option<UndoTarget>,
}

impl Planned {
    fn to(planner: Planner<'_>, target: UndoTarget, request: &RevertSession) -> Result<Self> {
        let (fact, intent) = restore::plan_undo(planner, &target, request)?;
        Ok(Self { fact, intent, target: Some(target) })
    }
}

impl Engine {
    /// Goes back to before a turn or a part. Until the next prompt, it can be moved either way or taken back.
    pub async fn revert(&self, id: &SessionId, request: RevertSession) -> Result<RestoredSession> {
        self.rewind(id, request.dry_run, move |planner| {
            let Planner { store, state, .. } = planner;
            if let Some(target) = target::of_forced_retry(store, state, &request)? {
                let retry = Planned::to(planner, target, &request)?;
                if retry.intent.report(&[]).has_writes() {
                    return Ok(Some(retry));
                }
            }
            Planned::to(planner, target::of_undo(store, state, &request)?, &request).map(Some)
        })
        .await
    }

    /// Takes back every undo since the last prompt, or brings back one turn. With no undo, it changes nothing.
    pub async fn unrevert(&self, id: &SessionId, request: UnrevertSession) -> Result<RestoredSession> {
        self.rewind(id, request.dry_run, move |planner| {
            let Planner { store, state, .. } = planner;
            if request.one_turn
                && let Some(target) = target::of_one_turn_redo(store, state)?
            {
                let request = RevertSession { keep: keep::kept_so_far(store, state)?, ..RevertSession::default() };
                return Planned::to(planner, target, &request).map(Some);
            }
            Ok(restore::plan_redo(planner)?.map(|(fact, intent)| Planned { fact, intent, target: None }))
        })
        .await
    }

    pub async fn diff(&self, id: &SessionId, query: SessionDiffQuery) -> Result<Vec<FileDiff>> {
        self.log_pending_changes(id).await;
        let state = self.sessions.state(id).await?;
        self.commons.with_store(move |store| diff::query(store, &state, &query)).await
    }

    /// What undo and redo have replaced, oldest first.
    pub async fn saved_files(&self, id: &SessionId) -> Result<Vec<SavedFile>> {
        let state = self.sessions.state(id).await?;
        let list = move |store: &Store| Ok(report::saved(&Ledger::read(store, &state, ..)?).map(|it| it.0).collect());
        self.commons.with_store(list).await
    }

    pub async fn saved_file(&self, id: &SessionId, saved: String) -> Result<Vec<u8>> {
        let state = self.sessions.state(id).await?;
        let read = move |store: &Store| {
            let ledger = Ledger::read(store, &state, ..)?;
            let (file, blob) = report::saved(&ledger).find(|(file, _)| file.id == saved).ok_or_else(|| {
                EngineError::not_found(format!("The session has no saved copy {saved:?}."))
                    .with_hint("`cairn session saved` lists them.".to_owned())
            })?;
            let unreadable = |error| EngineError::internal(format!("The copy cannot be read: {error}."));
            let Some(path) = store.file(blob).map_err(unreadable)? else { return store.get(blob).map_err(unreadable) };
            if file.size > MAX_FILE_BYTES {
                let hint = format!("Copy it from {}.", path.display());
                return Err(EngineError::invalid("The copy is too large to print.").with_hint(hint));
            }
            std::fs::read(path).map_err(unreadable)
        };
        self.commons.with_store(read).await
    }

    async fn rewind(
        &self,
        id: &SessionId,
        dry_run: bool,
        plan: impl FnOnce(Planner<'_>) -> Result<Option<Planned>> + Send + 'static,
    ) -> Result<RestoredSession> {
        self.commons.check_running()?;
        self.require_own_folder(id).await?;
        let restoring = Restoring::begin(self.sessions.claim(id).await?)?;
        self.log_pending_changes(id).await;
        let (engine, shutdown_waits) = (self.clone(), self.commons.tasks.token());
        // The thread goes on to the end even if the client leaves.
        blocking(move || {
            let (store, claim, _waits) = (engine.commons.store()?, &restoring.0, shutdown_waits);
            let state = claim.log().state().clone();
            let (restored, target) =
                match plan(Planner { store, state: &state, environment: &engine.commons.environment })? {
                    Some(Planned { intent, target, .. }) if dry_run => (preview(&intent), target),
                    Some(Planned { fact, intent, target }) => (engine.carry_out(store, claim, fact, &intent)?, target),
                    None => Default::default(),
                };
            let session = conversation::session(&claim.log().state().info);
            Ok(RestoredSession { session, restored, target })
        })
        .await
    }

    /// Brings a session's log up to date with what its jobs have changed, and with what a crash left unlogged.
    pub(crate) async fn log_pending_changes(&self, id: &SessionId) {
        undo::recover(self).await;
        undo::catch_up(self, id, true).await;
    }

    fn carry_out(&self, store: &Store, claim: &Claim, fact: Fact, intent: &Intent) -> Result<RestoreReport> {
        let state = claim.log().state().clone();
        intent.save_large_files(store, &state)?;
        let plan = claim.log().commit(|batch| {
            batch.abandon(self.commons.message_id());
            batch.push(None, fact)
        })?;
        // The plan names the copies of all that is about to be overwritten.
        store.flush()?;
        let state = claim.log().state().clone();
        let left = restore::carry_out(store, &state, plan)?;
        let report = intent.report(&left);
        claim.log().push(Some(plan), Fact::FilesRestored { left })?;
        let state = claim.log().state().clone();
        let count = diff::count_session(store, &state);
        claim.log().announce_count(count)?;
        store.flush()?;
        Ok(report)
    }
}

/// A dry run replaces nothing, so its report names no saved copies.
fn preview(intent: &Intent) -> RestoreReport {
    let mut report = intent.report(&[]);
    report.files.iter_mut().for_each(|file| file.saved = None);
    report
}

/// Keeps prompts and edits of the history away while files are restored.
struct Restoring(Claim);

impl Restoring {
    fn begin(claim: Claim) -> Result<Self> {
        claim.idle_log()?.is_restoring = true;
        Ok(Self(claim))
    }
}

impl Drop for Restoring {
    fn drop(&mut self) {
        self.0.log().is_restoring = false;
    }
}
