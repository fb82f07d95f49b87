//! Logs the changes that a process had recorded, but not logged, when it died.

use std::path::Path;

use cairn_workspace::changes::{Change, Version};
use cairn_workspace::record::Abandoned;

use super::attribution::Moment;
use crate::changes::author::Author;
use crate::shared::blocking;
use crate::{Engine, ErrorKind, Result};

/// Covers all sessions in all projects. A recording that fails is tried again the next time.
pub(crate) async fn recover(engine: &Engine) {
    // A second caller must wait until the changes are in the log.
    let _one_at_a_time = engine.shared.recovering.lock().await;
    let found = engine.shared.with_store(|store| Ok(Abandoned::find(store)?)).await;
    for abandoned in
        found.inspect_err(|error| tracing::warn!(%error, "no journal can be recovered")).unwrap_or_default()
    {
        if let Err(error) = Box::pin(recover_one(engine, abandoned)).await {
            tracing::warn!(%error, "the changes of an interrupted call are recovered later");
        }
    }
}

async fn recover_one(engine: &Engine, abandoned: Abandoned) -> Result<()> {
    let Some(owner) = abandoned.owner() else { return discard_without_owner(engine, abandoned).await };
    let Ok(author) = serde_json::from_str::<Author>(owner) else { return Ok(()) };
    let Some(session) = author.session() else { return Ok(()) };
    // Claiming the session also ends the commands that the crash left running.
    let claim = match engine.sessions.claim(session).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => {
            return blocking(|| Ok(abandoned.discard()?)).await;
        }
        claim => claim?,
    };
    let (shared, worktree) = (engine.shared.clone(), claim.log().state().info.place.worktree.clone());
    let recorder = shared.recorders.get(&shared.environment, shared.store()?, Path::new(&worktree));
    let is_scanned = abandoned.is_inferred();
    let (recording, recorded) = blocking(move || Ok(abandoned.recover(&recorder)?)).await?;
    // A snapshot also finds the user's edits since the crash. Only deletions are safe to attribute to the agent.
    let facts = author.facts(recorded, |change: &Change| is_scanned && change.after != Version::Absent);
    author.log(engine, &claim, facts, Moment::AfterCrash).await?;
    blocking(move || Ok(recording.confirm()?)).await
}

/// Without its owner, a recording cannot be added to any session's log.
async fn discard_without_owner(engine: &Engine, abandoned: Abandoned) -> Result<()> {
    if let Some(folder) = blocking(|| Ok(abandoned.keep_only_copies()?)).await? {
        engine.shared.store()?.warn_of_damage(format!(
            "The list of an interrupted call's changes is damaged, so they cannot be undone. Earlier contents of files \
             are in {}.",
            folder.display()
        ));
    }
    Ok(())
}
