//! Finds the files that a session's jobs are changing under another process of Cairn.

use std::path::PathBuf;

use cairn_protocol::SessionId;
use cairn_store::Store;
use cairn_workspace::record;

use crate::Result;

/// The part of a recording's owner that says where it runs, and which sessions log it.
#[derive(serde::Deserialize)]
struct Author {
    #[serde(default)]
    process: u32,
    sessions: Vec<Position>,
}

#[derive(serde::Deserialize)]
struct Position {
    session: SessionId,
}

/// The log lacks their latest changes, which only that process can add. An undo would take those for the user's. Blocks.
pub(super) fn changed_elsewhere(store: &Store, session: &SessionId) -> Result<Vec<PathBuf>> {
    let is_elsewhere = |author: Author| {
        author.process != std::process::id() && author.sessions.iter().any(|position| position.session == *session)
    };
    let recordings = record::unconfirmed(store)?.into_iter();
    Ok(recordings
        .filter(|(owner, _)| serde_json::from_str(owner).is_ok_and(is_elsewhere))
        .flat_map(|it| it.1)
        .collect())
}
