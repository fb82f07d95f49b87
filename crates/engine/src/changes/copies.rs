//! Uses a session's file history in a copy of its project. Every function here blocks.

use std::collections::HashSet;
use std::ops::RangeBounds;
use std::path::{Component, Path, PathBuf};

use cairn_kernel::{Seq, State};
use cairn_protocol::SessionId;
use cairn_store::Store;
use cairn_workspace::Environment;
use cairn_workspace::changes::{self, ApplyReport, Change, Conflicts, Reason};
use cairn_workspace::worktree::Worktree;

use super::history::{ChangeSource, FileHistory};
use crate::Result;

/// Whether a copy of the project has a file of its own for this path of a change. Files outside the project, and git's
/// folder, are shared with the original.
pub(crate) fn is_copied(path: &Path) -> bool {
    path.components().all(|name| matches!(name, Component::Normal(_))) && !path.starts_with(".git")
}

/// Makes the files in the copy at `root` as they were before event `seq`. The report's `left` also has, as conflicts, the
/// files in which that has overwritten someone's later edits of the same lines.
pub(crate) fn rewind(
    store: &Store,
    state: &State,
    environment: &Environment,
    seq: Seq,
    root: &Path,
) -> Result<ApplyReport> {
    let mut history = FileHistory::read(store, state, seq..)?;
    history.drop_imported();
    let mut records = history.by_record(|source| source != ChangeSource::FoundBack);
    records.iter_mut().for_each(|changes| changes.retain(|change| is_copied(&change.path)));
    reverse(store, environment, &records, root)
}

/// Reverses changes in the copy at `root`, whatever has been done there since.
pub(crate) fn reverse(
    store: &Store,
    environment: &Environment,
    records: &[Vec<Change>],
    root: &Path,
) -> Result<ApplyReport> {
    let plan = changes::plan(store, root, environment, records, Conflicts::OverwriteLines)?;
    let mut report = changes::apply(store, root, &plan.changes);
    report.left.extend(plan.left);
    report.left.extend(plan.overwritten.into_iter().map(|path| changes::LeftPath { path, reason: Reason::Conflict }));
    report.left.retain(|left| left.reason != Reason::NotEmpty);
    Ok(report)
}

/// Whether any file has changed from event `seq` on, as far as the session knows.
pub(crate) fn has_changes_since(store: &Store, state: &State, seq: Seq) -> Result<bool> {
    Ok(!shown_paths(store, state, seq..)?.is_empty())
}

/// The files that diffs show for these events. They include the ignored files that the agent has edited on purpose.
pub(crate) fn shown_paths(store: &Store, state: &State, range: impl RangeBounds<Seq>) -> Result<HashSet<PathBuf>> {
    let changes = changes::net(&FileHistory::read(store, state, range)?.shown(|_| true));
    Ok(changes.into_iter().filter(Change::is_of_file).map(|change| change.path).collect())
}

/// Call this before a session leaves the database. Only its log says which of its merges were undone.
pub(crate) fn forget_undone_merges(store: &Store, environment: &Environment, session: &SessionId) -> Result<()> {
    let is_undone = |label: &str| {
        label.split_once('.').is_some_and(|(own, _)| own == session.as_str()) && !is_merge_in_effect(store, label)
    };
    Ok(Worktree::all(environment)?.iter().try_for_each(|worktree| worktree.forget_merges(is_undone))?)
}

/// Whether the merge with this label, which is its session and its message, has not been undone.
pub(crate) fn is_merge_in_effect(store: &Store, label: &str) -> bool {
    let check = || {
        let (session, message) = label.split_once('.')?;
        let state = store.state(&session.parse().ok()?).ok()??;
        let turn =
            super::turns::read(store, &state.info.id).ok()?.into_iter().find(|turn| turn.message.as_str() == message);
        Some(turn.is_some_and(|turn| turn.position < super::undone::files_from(&state)))
    };
    // Without its session, a merge can no longer be undone.
    check().unwrap_or(true)
}
