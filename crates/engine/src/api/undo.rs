//! Undo, redo, diffs and saved copies.

use cairn_kernel::{Fact, State, conversation};
use cairn_protocol::{FileDiff, RestoreReport, RestoredSession, RevertSession, SavedFile, SessionDiffQuery, SessionId};
use cairn_store::Store;
use cairn_workspace::blob::Blobs;

use crate::changes::ledger::Ledger;
use crate::changes::restore::{self, Intent};
use crate::changes::{diff, report};
use crate::commons::blocking;
use crate::session::Claim;
use crate::{Engine, EngineError, Result, undo};

impl Engine {
    /// Goes back to before a turn or a part. Until the next prompt, it can be moved either way or taken back.
    pub async fn revert(&self, id: &SessionId, request: RevertSession) -> Result<RestoredSession> {
        self.rewind(id, move |store, state| restore::plan_undo(store, state, &request).map(Some)).await
    }

    /// Takes back every undo since the last prompt. With none, it changes nothing.
    pub async fn unrevert(&self, id: &SessionId) -> Result<RestoredSession> {
        self.rewind(id, restore::plan_redo).await
    }

    pub async fn diff(&self, id: &SessionId, query: SessionDiffQuery) -> Result<Vec<FileDiff>> {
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
            let (_, blob) = report::saved(&ledger).find(|(file, _)| file.id == saved).ok_or_else(|| {
                EngineError::not_found(format!("The session has no saved copy {saved:?}."))
                    .with_hint("`cairn session saved` lists them.".to_owned())
            })?;
            store.get(blob).map_err(|error| EngineError::internal(format!("The copy cannot be read: {error}.")))
        };
        self.commons.with_store(read).await
    }

    async fn rewind(
        &self,
        id: &SessionId,
        plan: impl FnOnce(&Store, &State) -> Result<Option<(Fact, Intent)>> + Send + 'static,
    ) -> Result<RestoredSession> {
        self.commons.check_running()?;
        let restoring = Restoring::begin(self.sessions.claim(id).await?)?;
        undo::log_jobs(self, &restoring.0).await?;
        let (engine, shutdown_waits) = (self.clone(), self.commons.tasks.token());
        // The thread goes on to the end even if the client leaves.
        blocking(move || {
            let (store, claim, _waits) = (engine.commons.store()?, &restoring.0, shutdown_waits);
            let state = claim.log().state().clone();
            let restored = match plan(store, &state)? {
                Some((fact, intent)) => engine.carry_out(store, claim, fact, &intent)?,
                None => RestoreReport::default(),
            };
            let session = conversation::session(&claim.log().state().info);
            Ok(RestoredSession { session, restored })
        })
        .await
    }

    fn carry_out(&self, store: &Store, claim: &Claim, fact: Fact, intent: &Intent) -> Result<RestoreReport> {
        let plan = claim.log().commit(|batch| {
            batch.abandon(self.commons.message_id());
            batch.push(None, fact)
        })?;
        // The plan names the copies of all that is about to be overwritten.
        store.flush()?;
        let state = claim.log().state().clone();
        let left = restore::carry_out(store, &self.commons.snapshots, &state, plan)?;
        let report = intent.report(&left);
        claim.log().push(Some(plan), Fact::FilesRestored { left })?;
        let state = claim.log().state().clone();
        let count = diff::count_session(store, &state);
        claim.log().announce_count(count)?;
        store.flush()?;
        Ok(report)
    }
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
