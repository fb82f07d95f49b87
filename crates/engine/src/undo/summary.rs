//! Keeps the counts of changed files on prompts and sessions up to date.

use std::path::Path;
use std::sync::Weak;

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Fact, State};
use cairn_protocol::EventKind;
use cairn_store::Store;

use super::diff::{self, Count};
use super::{point, stored, watch};
use crate::commons::blocking;
use crate::session::{Claim, Log};
use crate::{Engine, Result};

/// A turn does not fail for want of its counts.
pub(crate) async fn end_turn(engine: &Engine, claim: &Claim) {
    if let Err(error) = log_jobs(engine, claim).await.and(count_turn(engine, claim).await) {
        tracing::warn!(session = %claim.id(), %error, "a turn's changes were not counted");
    }
}

/// Logs what the session's background jobs have changed since its last call.
pub(super) async fn log_jobs(engine: &Engine, claim: &Claim) -> Result<()> {
    let (id, worktree) = (claim.id().clone(), claim.log().state().info.place.worktree.clone());
    let snapshots = engine.commons.snapshots.lock().get(Path::new(&worktree)).and_then(Weak::upgrade);
    let Some(snapshots) = snapshots.filter(|snapshots| snapshots.has_jobs(&id)) else { return Ok(()) };
    let changes = blocking(move || {
        snapshots.catch_up(&[]);
        Ok(snapshots.take_from_jobs(&id))
    });
    let facts = Vec::from_iter(stored::changed(Certainty::Unattributed, &changes.await?));
    watch::record(engine, claim, None, facts).await
}

async fn count_turn(engine: &Engine, claim: &Claim) -> Result<()> {
    let state = claim.log().state().clone();
    let Some(turn) = state.turn.clone().filter(|turn| state.file_events.last() > Some(&turn.seq)) else {
        return Ok(());
    };
    let count = move |store: &Store| {
        let start = point::entry(store, &state, &turn.prompt.message)?.position.unwrap_or(turn.seq);
        Ok((diff::count(store, &state, start..)?.files, count_session(store, &state)))
    };
    let (files, session) = engine.commons.with_store(count).await?;
    let mut log = claim.log();
    if !files.is_empty() {
        log.push(Some(turn.seq), Fact::TurnCounted { files })?;
    }
    announce(&mut log, session)
}

/// Nothing if a file's content is missing, as in a log from another machine.
pub(super) fn count_session(store: &Store, state: &State) -> Option<Count> {
    diff::count(store, state, ..)
        .inspect_err(|error| tracing::warn!(%error, "a session's changes were not counted"))
        .ok()
}

pub(super) fn announce(log: &mut Log, count: Option<Count>) -> Result<()> {
    let Some(Count { files, totals }) = count else { return Ok(()) };
    log.publish([EventKind::SessionDiff {
        session_id: log.id().clone(),
        diff: files.iter().map(Into::into).collect(),
    }]);
    if log.state().info.changed.unwrap_or_default() != totals {
        log.push(None, Fact::SessionCounted(totals))?;
    }
    Ok(())
}
