//! Tells the user what an undo or redo did to each file.

use std::collections::HashSet;
use std::path::Path;

use cairn_kernel::fact::{Certainty, LeftAlone};
use cairn_protocol::{RestoreOutcome, RestoreReport, RestoredFile, SavedFile};
use cairn_workspace::blob::BlobId;
use cairn_workspace::snapshot::{Change, Plan, Version};

use super::ledger::{Ledger, Source};
use super::stored;

/// Enough hex digits of a hash to tell one session's copies apart.
const ID_LENGTH: usize = 12;

fn id_of(blob: BlobId) -> String {
    format!("{blob:.ID_LENGTH$}")
}

/// `left` is what the plan left, and `failed` what could not be carried out.
pub(super) fn report(ledger: &Ledger, plan: &Plan, left: &[LeftAlone], failed: &[LeftAlone]) -> RestoreReport {
    let inferred = ledger.changes(|source| matches!(source, Source::Call(it) if it != Certainty::Certain));
    let inferred: HashSet<_> = inferred.iter().map(|change| &*change.path).collect();
    let row = |path: &Path, outcome| RestoredFile {
        file: path.to_string_lossy().into_owned(),
        outcome,
        inferred: inferred.contains(path),
        reason: None,
        saved: None,
    };
    let not_done: HashSet<_> = failed.iter().map(|left| stored::path(&left.path)).collect();
    let done = plan.changes.iter().filter(|change| !not_done.contains(&change.path) && !is_plain_folder(change)).map(
        |change| {
            let outcome = match &change.after {
                _ if plan.overwritten.contains(&change.path) => RestoreOutcome::Overwritten,
                _ if plan.merged.contains(&change.path) => RestoreOutcome::Merged,
                Version::Absent => RestoreOutcome::Removed,
                _ => RestoreOutcome::Restored,
            };
            RestoredFile { saved: change.before.blob().map(id_of), ..row(&change.path, outcome) }
        },
    );
    let left = left.iter().chain(failed).map(|left| RestoredFile {
        reason: Some(left.reason.clone()),
        ..row(&stored::path(&left.path), RestoreOutcome::Left)
    });
    let mut files: Vec<_> = done.chain(left).collect();
    files.sort_by(|a, b| a.file.cmp(&b.file));
    RestoreReport { files, warnings: ledger.gaps.clone() }
}

/// Folders come and go with their files, and would only lengthen the list.
fn is_plain_folder(change: &Change) -> bool {
    matches!(
        (&change.before, &change.after),
        (Version::Absent, Version::Directory { .. }) | (Version::Directory { .. }, Version::Absent)
    )
}

/// What each undo and redo replaced, oldest first.
pub(crate) fn saved(ledger: &Ledger) -> impl Iterator<Item = (SavedFile, BlobId)> {
    ledger.records.iter().filter(|record| record.source == Source::Restore).flat_map(|record| {
        record.changes.iter().filter_map(|change| {
            let Version::File { blob, size, .. } = change.before else { return None };
            let file = change.path.to_string_lossy().into_owned();
            Some((SavedFile { id: id_of(blob), file, size, time: record.time }, blob))
        })
    })
}
