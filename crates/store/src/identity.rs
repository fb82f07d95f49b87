//! Stores the identity of a session's folder, so that it can be recognised after a move.
//!
//! The column `sessions.folder` holds the identity of the session's worktree. It is empty if that is not known, and
//! begins with [`DELETED`] after the session's own call has deleted the folder.

use std::path::Path;

use cairn_kernel::fact::{Certainty, FileChange, FileVersion};
use cairn_kernel::{Event, Fact, Info};
use cairn_workspace::folder_identity::FolderIdentity;
use rusqlite::{Connection, OptionalExtension, params};

use crate::error::DbResult;
use crate::session::Key;

const DELETED: &str = "deleted:";

pub(crate) fn get(db: &Connection, key: Key) -> DbResult<String> {
    let mut select = db.prepare_cached("SELECT coalesce(folder, '') FROM sessions WHERE key = ?")?;
    Ok(select.query_row([key], |row| row.get(0))?)
}

pub(crate) fn set(db: &Connection, key: Key, folder: &str) -> DbResult<()> {
    db.prepare_cached("UPDATE sessions SET folder = ? WHERE key = ?")?.execute(params![folder, key])?;
    Ok(())
}

pub(crate) fn is_deleted(folder: &str) -> bool {
    folder.starts_with(DELETED)
}

/// Records the folder that is now at the session's worktree path as the session's folder.
pub(crate) fn set_from_disk(db: &Connection, key: Key, info: &Info) -> DbResult<()> {
    set(db, key, &FolderIdentity::of(&info.place.worktree).map(|folder| folder.to_string()).unwrap_or_default())
}

/// Keeps the session's folder up to date with the `events` that were just appended.
pub(crate) fn update(db: &Connection, key: Key, info: &Info, events: &[Event]) -> DbResult<()> {
    let facts = || events.iter().map(|event| &event.fact);
    if facts().any(|fact| matches!(fact, Fact::SessionCreated(_))) {
        return inherited(db, info)?.map_or_else(|| set_from_disk(db, key, info), |folder| set(db, key, &folder));
    }
    if facts().any(|fact| matches!(fact, Fact::SessionMoved(_))) {
        return set_from_disk(db, key, info);
    }
    if !facts().any(|fact| !fact.file_changes().is_empty() || matches!(fact, Fact::FilesRestored { .. })) {
        return Ok(());
    }
    let (recorded, worktree) = (get(db, key)?, Path::new(&info.place.worktree));
    let new = match FolderIdentity::parse(&recorded) {
        Some(own) if own.is_still_at(worktree) || !facts().any(|fact| has_removed(fact, own, worktree)) => None,
        Some(own) => {
            Some(FolderIdentity::of(worktree).map_or_else(|_| format!("{DELETED}{own}"), |new| new.to_string()))
        }
        None => FolderIdentity::of(worktree).ok().map(|new| new.to_string()),
    };
    if let Some(new) = new {
        // If an undo recreates the folder, the other sessions of the old folder continue in the new one too.
        let mut replace =
            db.prepare_cached("UPDATE sessions SET folder = ?1 WHERE key = ?2 OR (folder = ?3 AND ?3 <> '')")?;
        replace.execute(params![new, key, recorded])?;
    }
    Ok(())
}

/// A fork or a subagent works in the folder of its origin, even if another folder now has that path.
fn inherited(db: &Connection, info: &Info) -> DbResult<Option<String>> {
    let Some(origin) = info.forked_from.as_ref().map(|it| &it.session).or(info.parent.as_ref()) else {
        return Ok(None);
    };
    let mut select =
        db.prepare_cached("SELECT folder FROM sessions WHERE id = ? AND directory = ? AND folder <> ''")?;
    Ok(select.query_row([origin.as_str(), &info.place.directory], |row| row.get(0)).optional()?)
}

/// Whether `fact` shows that the session itself is the reason why its folder is no longer at `worktree`.
fn has_removed(fact: &Fact, folder: FolderIdentity, worktree: &Path) -> bool {
    let is_deletion_inside = |change: &FileChange| {
        let path = String::from_utf8_lossy(change.path.as_bytes());
        change.after == FileVersion::Absent && worktree.join(&*path).starts_with(worktree)
    };
    match fact {
        // In a comparison of snapshots, a folder that the user renamed during the command also looks deleted.
        Fact::FilesChanged { certainty, changes, .. } => {
            *certainty != Certainty::Unattributed
                && changes.iter().any(is_deletion_inside)
                && (*certainty == Certainty::Certain || folder.find_renamed(worktree).is_none())
        }
        // An undo or redo starts only in the session's own folder, and a redo may delete that again.
        Fact::FilesRestored { .. } => folder.find_renamed(worktree).is_none(),
        _ => false,
    }
}
