//! Builds the report of what an undo or redo did to each file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use cairn_kernel::fact::{Certainty, LeftAlone};
use cairn_protocol::{RestoreOutcome, RestoreReport, RestoredFile, SavedFile};
use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::{Change, Reason, UndoPlan, Version};

use super::history::{ChangeSource, FileHistory};
use super::stored;

/// Enough hex digits of a hash to tell one session's copies apart.
const ID_LENGTH: usize = 12;
const MOST_FOLDERS_NAMED: usize = 5;

fn id_of(blob: BlobId) -> String {
    format!("{blob:.ID_LENGTH$}")
}

/// `left` is the files that the plan skipped, and `failed` those that could not be written. Each file gets one row.
pub(super) fn of(history: &FileHistory, plan: &UndoPlan, left: &[LeftAlone], failed: &[LeftAlone]) -> RestoreReport {
    let inferred = history.changes(|source| matches!(source, ChangeSource::Call(it) if it != Certainty::Certain));
    // One row for a ref or a repository represents several files, so their parent folders count as inferred too.
    let inferred: HashSet<_> = inferred.iter().flat_map(|change| change.path.ancestors()).collect();
    let row = |path: &Path, outcome| RestoredFile {
        file: path.to_string_lossy().into_owned(),
        outcome,
        inferred: inferred.contains(path),
        reason: None,
        saved: None,
        was_at: None,
    };
    let mut rows = BTreeMap::new();
    for change in plan.listed.iter().filter(|change| !is_plain_folder(change)) {
        let outcome = match &change.after {
            _ if plan.overwritten.contains(&change.path) => RestoreOutcome::Overwritten,
            _ if plan.merged.contains(&change.path) => RestoreOutcome::Merged,
            Version::Absent => RestoreOutcome::Removed,
            _ => RestoreOutcome::Restored,
        };
        let saved = change.before.blob().filter(|_| is_saved(change)).map(id_of);
        let was_at = plan.ref_ids.get(&change.path).cloned();
        rows.insert(change.path.clone(), RestoredFile { saved, was_at, ..row(&change.path, outcome) });
    }
    for LeftAlone { path, reason } in left {
        let path = stored::path(path);
        let row = rows.entry(path.clone()).or_insert_with(|| row(&path, RestoreOutcome::Left));
        row.reason.get_or_insert_with(|| match row.outcome {
            RestoreOutcome::Left => reason.clone(),
            _ => format!("only some of its changes were taken back: {reason}"),
        });
    }
    for LeftAlone { path, reason } in failed {
        let path = stored::path(path);
        for path in plan.listed_as.get(&path).map_or(std::slice::from_ref(&path), Vec::as_slice) {
            rows.insert(path.clone(), RestoredFile { reason: Some(reason.clone()), ..row(path, RestoreOutcome::Left) });
        }
    }
    let mut files: Vec<_> = rows.into_values().collect();
    files.sort_by(|a, b| a.file.cmp(&b.file));
    let locks = plan.left.iter().filter_map(|left| match &left.reason {
        Reason::Locked(lock) => Some(lock.to_string_lossy().into_owned()),
        _ => None,
    });
    let warnings = history.gaps.iter().cloned().chain(rebuildable(history)).collect();
    RestoreReport { files, warnings, locks: locks.collect(), resumed: false }
}

/// Like [`of`], for a plan of which only the logged changes are known.
pub(super) fn of_logged(changes: &[Change], left: &[LeftAlone], failed: &[LeftAlone]) -> RestoreReport {
    let paths: Vec<_> = left.iter().chain(failed).map(|left| stored::path(&left.path)).collect();
    of(&FileHistory::default(), &UndoPlan::of_logged(changes, &paths), left, failed)
}

fn rebuildable(history: &FileHistory) -> Option<String> {
    let named: Vec<_> = history.rebuildable.iter().take(MOST_FOLDERS_NAMED).map(|it| it.to_string_lossy()).collect();
    let unnamed = history.rebuildable.len() - named.len();
    let more = if unnamed == 0 { String::new() } else { format!(" and {unnamed} more") };
    let names = Some(named.join(", ")).filter(|names| !names.is_empty())?;
    Some(format!("commands also changed {names}{more}, which undo leaves because a tool can rebuild such folders"))
}

/// A change that keeps the content has no saved copy.
fn is_saved(change: &Change) -> bool {
    change.before.blob() != change.after.blob()
}

/// Folders are created and deleted along with their files, so listing them would only lengthen the report.
fn is_plain_folder(change: &Change) -> bool {
    use Version::{Absent, Directory};
    matches!((&change.before, &change.after), (Absent, Directory { .. }) | (Directory { .. }, Absent))
}

/// What each undo and redo replaced, oldest first.
pub(crate) fn saved(history: &FileHistory) -> impl Iterator<Item = (SavedFile, BlobId)> {
    history.records.iter().filter(|record| record.source == ChangeSource::Restore).flat_map(|record| {
        record.changes.iter().filter(|change| is_saved(change)).filter_map(|change| {
            let Version::File { blob, size, .. } = change.before else { return None };
            let file = change.path.to_string_lossy().into_owned();
            Some((SavedFile { id: id_of(blob), file, size, time: record.time }, blob))
        })
    })
}
