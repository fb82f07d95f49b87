//! Keeps the counts of changed files on prompts and sessions up to date.

use cairn_kernel::Fact;
use cairn_store::Store;

use super::catch_up;
use crate::changes::{count, point};
use crate::session::Claim;
use crate::{Engine, Result};

/// Logs the last changes of a turn and counts them. A failure to count does not fail the turn.
pub(crate) async fn end_turn(engine: &Engine, claim: &Claim) {
    catch_up(engine, claim.id(), true).await;
    if let Err(error) = count_turn(engine, claim).await {
        tracing::warn!(session = %claim.id(), %error, "a turn's changes were not counted");
    }
}

/// Counts the session's changes again, without holding its log locked meanwhile. Blocks.
pub(crate) fn count_session(store: &Store, claim: &Claim) -> Result<()> {
    let mut cache = std::mem::take(&mut claim.log().counts);
    let state = claim.log().state().clone();
    let count = count::of_session(store, &state, &mut cache);
    let mut log = claim.log();
    log.counts = cache;
    log.announce_count(count)
}

async fn count_turn(engine: &Engine, claim: &Claim) -> Result<()> {
    let state = claim.log().state().clone();
    let Some(turn) = state.turn.clone().filter(|turn| state.file_events.last() > Some(&turn.seq)) else {
        return Ok(());
    };
    let mut cache = std::mem::take(&mut claim.log().counts);
    let count = move |store: &Store| {
        let start = point::entry(store, &state, &turn.prompt.message)?.position.unwrap_or(turn.seq);
        Ok((count::of_turn(store, &state, start, &mut cache)?, cache))
    };
    let ((files, session), cache) = engine.shared.with_store(count).await?;
    let mut log = claim.log();
    log.counts = cache;
    if !files.is_empty() {
        log.push(Some(turn.seq), Fact::TurnCounted { files })?;
    }
    log.announce_count(session)
}
