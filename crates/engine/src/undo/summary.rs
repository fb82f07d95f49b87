//! Keeps the counts of changed files on prompts and sessions up to date.

use std::path::Path;

use cairn_kernel::Fact;
use cairn_kernel::fact::Certainty;
use cairn_store::Store;

use super::watch;
use crate::changes::{diff, point, stored};
use crate::commons::blocking;
use crate::session::Claim;
use crate::{Engine, Result};

/// A turn does not fail for want of its counts.
pub(crate) async fn end_turn(engine: &Engine, claim: &Claim) {
    if let Err(error) = log_jobs(engine, claim).await.and(count_turn(engine, claim).await) {
        tracing::warn!(session = %claim.id(), %error, "a turn's changes were not counted");
    }
}

/// Logs what the session's background jobs have changed since its last call.
pub(crate) async fn log_jobs(engine: &Engine, claim: &Claim) -> Result<()> {
    let (id, worktree) = (claim.id().clone(), claim.log().state().info.place.worktree.clone());
    let snapshots = engine.commons.snapshots.get(Path::new(&worktree));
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
        Ok((diff::count(store, &state, start..)?.files, diff::count_session(store, &state)))
    };
    let (files, session) = engine.commons.with_store(count).await?;
    let mut log = claim.log();
    if !files.is_empty() {
        log.push(Some(turn.seq), Fact::TurnCounted { files })?;
    }
    log.announce_count(session)
}
