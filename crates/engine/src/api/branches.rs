//! Lists a session's branches, and returns to one.

use cairn_kernel::conversation;
use cairn_protocol::{Branch, RestoredSession, RevertSession, SessionId};
use cairn_store::Store;

use super::undo::Restoring;
use crate::changes::branches::{self, OwnTurns};
use crate::changes::restore::{self, Planner, RestorePlan};
use crate::changes::{target, turns};
use crate::session::Claim;
use crate::{Engine, EngineError, Result, undo};

impl Engine {
    pub async fn branches(&self, id: &SessionId) -> Result<Vec<Branch>> {
        let id = self.sessions.info(id).await?.id;
        self.shared.with_store(move |store| branches::read(store, &id)).await
    }

    /// Undoes the turns that the branch does not share, which makes a branch of them, and then brings back its own.
    pub async fn restore_branch(&self, id: &SessionId, number: usize) -> Result<RestoredSession> {
        self.shared.check_running()?;
        self.require_own_folder(id).await?;
        let restoring = Restoring::begin(self.sessions.claim(id).await?)?;
        self.log_pending_changes(id).await;
        let branch = self.branches(id).await?.into_iter().find(|branch| branch.number == number).ok_or_else(|| {
            EngineError::not_found(format!("The session has no branch {number}."))
                .with_hint("`cairn session branch` lists them.".to_owned())
        })?;
        let (engine, shutdown_waits) = (self.clone(), self.shared.tasks.token());
        let restore = move |store: &Store| {
            let (_waits, restoring) = (shutdown_waits, restoring);
            engine.return_to(store, &restoring.0, &branch)
        };
        self.shared.with_store(restore).await
    }

    fn return_to(&self, store: &Store, claim: &Claim, branch: &Branch) -> Result<RestoredSession> {
        let (environment, state) = (self.environment(), claim.log().state().clone());
        let (planner, own) = (Planner { store, state: &state, environment }, OwnTurns::of(store, claim.id(), branch)?);
        // The files change in two moves, and the user is told of the sum.
        let whole = RestorePlan::back_to(planner, branch.to)?;
        let first_move = match turns::read(store, claim.id())?.into_iter().find(|turn| turn.position >= own.from) {
            Some(turn) => {
                let request = RevertSession::to(turn.message);
                Some(restore::plan_undo(planner, &target::of_undo(store, &state, &request)?, &request)?)
            }
            None => restore::plan_redo(planner)?,
        };
        if let Some((fact, plan)) = first_move {
            self.carry_out(store, claim, fact, &plan)?;
        }
        undo::drop_undone(&mut claim.log())?;

        let state = claim.log().state().clone();
        let second_move = RestorePlan::back_to(Planner { store, state: &state, environment }, branch.to)?;
        second_move.save_large_files(store, &state)?;
        claim.log().commit(|batch| {
            own.append(batch);
            batch.abandon(self.shared.message_id());
        })?;
        store.flush()?;
        let mut restored = whole.report(&second_move.apply_unlogged(store, &state));
        restored.files.iter_mut().for_each(|file| file.saved = None);

        undo::count_session(store, claim)?;
        let session = conversation::session(&claim.log().state().info);
        Ok(RestoredSession { session, restored, target: None, prompt: None, withdrawn: Vec::new(), question: None })
    }
}
