//! Tells the model which changes were uncommitted before it began, so that it can tell the user's work from its own.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::GIT_STATUS_TOPIC;
use cairn_kernel::fact::Note;
use cairn_workspace::git::Repository;

use super::notes;
use crate::session::Claim;
use crate::{Engine, Instance};

const TIME_LIMIT: Duration = Duration::from_secs(1);
const MOST_LINES: usize = 10;
const LONGEST_LINE: usize = 90;

/// The note for the next prompt. It is given with each note on the branch: at the start of a session, after a
/// compaction, and when the branch has changed.
pub(super) async fn note(engine: &Engine, claim: &Claim) -> Option<Note> {
    let directory = claim.log().state().info.place.directory.clone();
    // The turn reports a directory that cannot be opened.
    let instance = engine.instance(Path::new(&directory)).ok()?;
    let repository = small_repository(&instance)?;
    if notes::knows_branch(&claim.log(), repository) {
        return None;
    }
    match tokio::time::timeout(TIME_LIMIT, instance.short_status(repository)).await {
        Ok(Ok(status)) => return Some(notes::note(GIT_STATUS_TOPIC, &describe(&status))),
        Ok(Err(error)) => tracing::debug!(%error, "the model is not told git's status"),
        Err(_) => tracing::debug!("the model is not told git's status, which took too long"),
    }
    None
}

/// Starts git for the first prompt of a new session, before that has arrived.
pub(crate) fn prepare(engine: &Engine, instance: Arc<Instance>) {
    let sent = instance.announce_prompt();
    engine.spawn_until_shutdown(async move {
        let Some(repository) = small_repository(&instance) else { return };
        // After a failure, `note` tries again and reports it.
        drop(tokio::time::timeout(TIME_LIMIT, instance.short_status_since(sent, repository)).await);
    });
}

/// The prompt waits for git, so the status is left out in a large repository.
fn small_repository(instance: &Instance) -> Option<&Repository> {
    instance.repository().filter(|repository| repository.is_small())
}

fn describe(status: &str) -> String {
    let lines: Vec<_> = status.lines().collect();
    let mut text = "Before this message, `git status --short --branch` showed:".to_owned();
    // The first line is about the branch. Git has quoted any name with a control character.
    for line in lines.iter().take(1 + MOST_LINES) {
        let kept = &line[..line.floor_char_boundary(LONGEST_LINE)];
        text.extend(["\n", &kept.replace('<', "\\074"), if kept.len() < line.len() { "…" } else { "" }]);
    }
    match lines.len().saturating_sub(1) {
        0 => text + "\nNothing was uncommitted.",
        changed if changed > MOST_LINES => format!("{text}\nand {} more", changed - MOST_LINES),
        _ => text,
    }
}
