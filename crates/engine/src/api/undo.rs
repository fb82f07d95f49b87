//! Undo, redo, diffs and saved copies.

use std::collections::HashSet;

use cairn_kernel::{Fact, conversation};
use cairn_protocol::{
    FileDiff, Message, MessageWithParts, RestoreOutcome, RestoreReport, RestoredSession, RevertSession, SavedFile,
    Session, SessionDiffQuery, SessionId, UndoAnswer, UndoQuestion, UndoTarget, UnrevertSession, fingerprint,
};
use cairn_store::Store;
use cairn_workspace::blob::Blobs;
use cairn_workspace::changes::MAX_FILE_BYTES;

use crate::changes::history::FileHistory;
use crate::changes::interrupted::{Direction, Resumed};
use crate::changes::restore::{self, Planner, RestorePlan};
use crate::changes::{diff, keep, report, target};
use crate::session::Claim;
use crate::shared::blocking;
use crate::{Engine, EngineError, ErrorKind, Result, undo};

/// A key in the metadata of a prompt's text that Cairn wrote. An undo does not offer that prompt for editing.
pub(super) const NOT_TYPED: &str = "generated";

/// An undo or redo that has been planned, and not yet logged.
struct PlannedUndo {
    fact: Fact,
    restore: RestorePlan,
    target: Option<UndoTarget>,
    /// If this is set, the plan must not be applied until the user has answered it.
    question: Option<UndoQuestion>,
}

impl PlannedUndo {
    fn to(planner: Planner<'_>, target: UndoTarget, request: &RevertSession) -> Result<Self> {
        let (fact, restore) = restore::plan_undo(planner, &target, request)?;
        let mut files = if request.interactive { restore.report(&[]).files } else { Vec::new() };
        files.retain(|file| file.inferred && file.outcome != RestoreOutcome::Left);
        let listed = format!("{:x}", fingerprint(files.iter().map(|file| file.file.as_str())));
        let question = match request.answer.as_ref().filter(|answer| answer.listed == listed) {
            Some(UndoAnswer { keep: true, .. }) => {
                let keep = request.keep.iter().cloned().chain(files.into_iter().map(|file| file.file)).collect();
                return Self::to(planner, target, &RevertSession { keep, interactive: false, ..request.clone() });
            }
            None if !files.is_empty() => {
                let answered = |keep| RevertSession {
                    message_id: Some(target.message_id.clone()),
                    part_id: target.part_id.clone(),
                    scope: target.scope,
                    answer: Some(UndoAnswer { listed: listed.clone(), keep }),
                    ..request.clone()
                };
                Some(UndoQuestion { files, undo_all: answered(false), keep_these: answered(true) })
            }
            _ => None,
        };
        Ok(Self { fact, restore, target: Some(target), question })
    }
}

impl Engine {
    /// Undoes back to before a turn or a part. Until the next prompt, the undo can be moved either way or redone.
    pub async fn revert(&self, id: &SessionId, request: RevertSession) -> Result<RestoredSession> {
        let stops_work = request.interactive && !request.dry_run;
        // An interactive client shows which turns are undone, so its request is never a retry.
        let step = (request.message_id.is_none() && !request.interactive).then_some(Direction::Undo);
        self.rewind(id, step, request.dry_run, stops_work, move |planner| {
            let Planner { store, state, .. } = planner;
            if let Some(target) = target::of_forced_retry(store, state, &request)? {
                let retry = PlannedUndo::to(planner, target, &request)?;
                if retry.restore.report(&[]).has_writes() {
                    return Ok(Some(retry));
                }
            }
            PlannedUndo::to(planner, target::of_undo(store, state, &request)?, &request).map(Some)
        })
        .await
    }

    /// Redoes one turn, or everything that was undone since the last prompt.
    pub async fn unrevert(&self, id: &SessionId, request: UnrevertSession) -> Result<RestoredSession> {
        self.rewind(id, request.one_turn.then_some(Direction::Redo), request.dry_run, false, move |planner| {
            let Planner { store, state, .. } = planner;
            if request.one_turn && state.info.revert.is_none() {
                let hint = "After a new prompt, undone turns are a branch: see `cairn session branch`.".to_owned();
                return Err(EngineError::invalid("There is nothing to redo.").with_hint(hint));
            }
            let planned = if request.one_turn
                && let Some(target) = target::of_one_turn_redo(store, state)?
            {
                let request = RevertSession { keep: keep::kept_so_far(store, state)?, ..RevertSession::default() };
                Some(PlannedUndo::to(planner, target, &request)?)
            } else {
                restore::plan_redo(planner)?.map(|(fact, restore)| PlannedUndo {
                    fact,
                    restore,
                    target: None,
                    question: None,
                })
            };
            // Unlike an undo, a redo cannot be repeated for what it has left.
            if let Some(lock) = planned.iter().flat_map(|it| it.restore.report(&[]).locks).next() {
                let hint = format!("Try again once git has finished. If no git is running, delete {lock}.");
                return Err(
                    EngineError::invalid(format!("Nothing was redone, since git holds {lock}.")).with_hint(hint)
                );
            }
            Ok(planned)
        })
        .await
    }

    /// The first undone message, if it is a whole prompt.
    async fn undone_prompt(&self, session: &Session) -> Result<Option<MessageWithParts>> {
        let Some(revert) = session.revert.as_ref().filter(|revert| revert.part_id.is_none()) else { return Ok(None) };
        match self.message(&session.id, &revert.message_id).await {
            Err(error) if *error.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found?).filter(|it| matches!(it.info, Message::User(_)) && it.parts.iter().all(is_typed))),
        }
    }

    pub async fn diff(&self, id: &SessionId, query: SessionDiffQuery) -> Result<Vec<FileDiff>> {
        self.log_pending_changes(id).await;
        let state = self.sessions.state(id).await?;
        self.shared.with_store(move |store| diff::query(store, &state, &query)).await
    }

    /// The saved copies of files that undo and redo have overwritten, oldest first. A file that held the same content
    /// several times is listed for the last of them.
    pub async fn saved_files(&self, id: &SessionId) -> Result<Vec<SavedFile>> {
        let state = self.sessions.state(id).await?;
        let list = move |store: &Store| {
            let mut copies: Vec<_> = report::saved(&FileHistory::read(store, &state, ..)?).map(|it| it.0).collect();
            let mut seen = HashSet::new();
            copies.reverse();
            copies.retain(|copy| seen.insert((copy.id.clone(), copy.file.clone())));
            copies.reverse();
            Ok(copies)
        };
        self.shared.with_store(list).await
    }

    pub async fn saved_file(&self, id: &SessionId, saved: String) -> Result<Vec<u8>> {
        let state = self.sessions.state(id).await?;
        let read = move |store: &Store| {
            let history = FileHistory::read(store, &state, ..)?;
            let (file, blob) = report::saved(&history).find(|(file, _)| file.id == saved).ok_or_else(|| {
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
        self.shared.with_store(read).await
    }

    /// With `stops_work`, queued prompts are withdrawn only after the files are restored, so that a failure loses none.
    ///
    /// `step` is set if the request moves by one turn. If such a request comes after a crash interrupted one in the
    /// same direction, it is a retry. It then gets the report of the interrupted one, and moves no further.
    async fn rewind(
        &self,
        id: &SessionId,
        step: Option<Direction>,
        dry_run: bool,
        stops_work: bool,
        plan: impl FnOnce(Planner<'_>) -> Result<Option<PlannedUndo>> + Send + 'static,
    ) -> Result<RestoredSession> {
        self.shared.check_running()?;
        self.require_own_folder(id).await?;
        let claim = self.sessions.claim(id).await?;
        if stops_work {
            claim.stop().await;
        }
        let restoring = Restoring::begin(claim)?;
        self.log_pending_changes(id).await;
        let (engine, shutdown_waits) = (self.clone(), self.shared.tasks.token());
        // Once it has started, this work finishes even if the client disconnects.
        let done = blocking(move || {
            let (store, claim, _waits) = (engine.shared.store()?, &restoring.0, shutdown_waits);
            let state = claim.log().state().clone();
            let (mut withdrawn, environment) = (Vec::new(), &engine.shared.environment);
            let mut resumed = Resumed::unreported(store, &state)?;
            if let Some(resumed) = resumed.take_if(|resumed| Some(resumed.direction) == step) {
                if !dry_run {
                    claim.log().push(Some(resumed.seq), Fact::FilesRestored { left: Vec::new(), unreported: false })?;
                }
                let (session, target) = (conversation::session(&state.info), resumed.target.clone());
                let restored = resumed.into_report(dry_run);
                return Ok(RestoredSession { session, restored, target, prompt: None, withdrawn, question: None });
            }
            let (mut restored, target, question) = match plan(Planner { store, state: &state, environment })? {
                Some(PlannedUndo { restore, target, question, .. }) if dry_run || question.is_some() => {
                    (preview(&restore), target, question)
                }
                Some(PlannedUndo { fact, restore, target, .. }) => {
                    let restored = engine.carry_out(store, claim, fact, &restore)?;
                    if stops_work {
                        withdrawn = claim.log().withdraw_all()?;
                    }
                    (restored, target, None)
                }
                None => Default::default(),
            };
            restored.warnings.extend(resumed.iter().flat_map(|resumed| resumed.notices()));
            let session = conversation::session(&claim.log().state().info);
            Ok(RestoredSession { session, restored, target, prompt: None, withdrawn, question })
        })
        .await?;
        Ok(RestoredSession { prompt: self.undone_prompt(&done.session).await?, ..done })
    }

    /// Brings a session's log up to date with what its jobs have changed, and with what a crash left unlogged.
    pub(crate) async fn log_pending_changes(&self, id: &SessionId) {
        undo::recover(self).await;
        undo::catch_up(self, id, true).await;
    }

    pub(super) fn carry_out(
        &self,
        store: &Store,
        claim: &Claim,
        fact: Fact,
        restore: &RestorePlan,
    ) -> Result<RestoreReport> {
        let state = claim.log().state().clone();
        restore.save_large_files(store, &state)?;
        let plan = claim.log().commit(|batch| {
            batch.abandon(self.shared.message_id());
            batch.push(None, fact)
        })?;
        // The plan refers to the copies of the files about to be overwritten, so it must reach the disk first.
        store.flush()?;
        let state = claim.log().state().clone();
        let left = restore::carry_out(store, &state, plan)?;
        let report = restore.report(&left);
        claim.log().push(Some(plan), Fact::FilesRestored { left, unreported: false })?;
        undo::count_session(store, claim)?;
        store.flush()?;
        Ok(report)
    }
}

fn is_typed(part: &cairn_protocol::Part) -> bool {
    let cairn_protocol::PartBody::Text(text) = &part.body else { return true };
    text.metadata.as_ref().is_none_or(|metadata| !metadata.contains_key(NOT_TYPED))
}

/// A dry run replaces nothing, so its report names no saved copies.
fn preview(restore: &RestorePlan) -> RestoreReport {
    let mut report = restore.report(&[]);
    report.files.iter_mut().for_each(|file| file.saved = None);
    report
}

/// A guard that blocks prompts and history edits while files are being restored.
pub(super) struct Restoring(pub(super) Claim);

impl Restoring {
    pub(super) fn begin(claim: Claim) -> Result<Self> {
        claim.idle_log()?.is_restoring = true;
        Ok(Self(claim))
    }
}

impl Drop for Restoring {
    fn drop(&mut self) {
        self.0.log().is_restoring = false;
    }
}
