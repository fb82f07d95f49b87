//! A session's changes as hunks, and the changes that take hunks back. Every function here blocks.
//!
//! Each file as it is now is compared with what an undo of the whole session would make of it. So the hunks leave out the
//! user's own edits, and their line numbers are those of the present file.

use std::collections::{HashMap, HashSet};

use cairn_kernel::conversation::join_diffs;
use cairn_kernel::{Fact, Seq};
use cairn_protocol::{FileDiff, FileStatus, Review, ReviewedFile, ReviewedHunk, UnreviewedFile, fingerprint};
use cairn_workspace::changes::{self, Change, Conflicts, FileHunks, MAX_DIFF_BYTES, Reason, UndoPlan, Version};

use super::history::{ChangeSource, FileHistory, root};
use super::restore::Planner;
use super::{imported, steps};
use crate::{EngineError, Result};

pub(crate) struct SessionHunks {
    pub(crate) files: Vec<FileHunks>,
    /// The changes of imported turns. They were made to other files than these, so they cannot be taken back.
    imported: Vec<ReviewedFile>,
    /// What an undo would do to folders.
    folders: Vec<Change>,
    left: Vec<UnreviewedFile>,
}

impl SessionHunks {
    pub(crate) fn read(planner: Planner<'_>) -> Result<Self> {
        let UndoPlan { changes, left, .. } = reversal(planner, 0)?;
        let (files, folders): (Vec<_>, Vec<_>) = changes.into_iter().partition(Change::is_of_file);
        let left = left.into_iter().filter(|left| left.reason != Reason::NotEmpty);
        let left = left.map(|it| UnreviewedFile { file: it.path.display().to_string(), reason: it.reason.to_string() });
        let mut room = MAX_DIFF_BYTES;
        let files = files.iter().map(|change| FileHunks::of(planner.store, change.opposite(), &mut room));
        let (Planner { store, state, .. }, range) = (planner, 0..=Seq::MAX);
        let imported = imported::diffs(store, state, &FileHistory::read(store, state, range.clone())?, range)?;
        let imported = join_diffs(imported.unwrap_or_default().1).into_iter().map(imported_file).collect();
        Ok(Self { files: files.collect::<Result<_, _>>()?, imported, folders, left: left.collect() })
    }

    /// Fails unless each id is that of a hunk, and something in `take_back` can be taken back.
    pub(crate) fn require(&self, keep: &[String], take_back: &[String]) -> Result<()> {
        let mut known: HashSet<_> = self.imported.iter().flat_map(|file| &file.hunks).map(|hunk| &hunk.id).collect();
        if !take_back.is_empty() && take_back.iter().all(|id| known.contains(id)) {
            return Err(EngineError::invalid(
                "That change came with an import, and was made to other files than these.",
            ));
        }
        known.extend(self.files.iter().flat_map(|file| &file.hunks).map(|hunk| &hunk.id));
        let Some(unknown) = keep.iter().chain(take_back).find(|id| !known.contains(id)) else { return Ok(()) };
        let hint = "Its file may have changed. Look at the changes again.".to_owned();
        Err(EngineError::invalid(format!("The session's changes have no hunk {unknown:?}.")).with_hint(hint))
    }

    pub(crate) fn describe(&self, planner: Planner<'_>) -> Result<Review> {
        let (Planner { store, state, .. }, mut kept) = (planner, HashSet::new());
        for seq in &state.review_events {
            if let Some(Fact::HunksKept { hunks }) = steps::event(store, &state.info.id, Some(*seq))?.map(|it| it.fact)
            {
                kept.extend(hunks);
            }
        }
        let since_check = state.last_pass.map(|seq| reversal(planner, seq)).transpose()?.unwrap_or_default();
        let at_check: HashMap<_, _> =
            since_check.changes.into_iter().map(|change| (change.path, change.after)).collect();
        let describe = |file: &FileHunks| {
            let checked =
                at_check.get(&file.change.path).map(|version| Change { after: version.clone(), ..file.change.clone() });
            let checked = checked.map(|change| FileHunks::of(store, change, &mut { MAX_DIFF_BYTES })).transpose()?;
            let hunks = file.hunks.iter().map(|hunk| ReviewedHunk {
                id: hunk.id.clone(),
                patch: hunk.patch.clone(),
                kept: kept.contains(&hunk.id),
                unchecked: checked.as_ref().is_some_and(|then| then.hunks.iter().all(|then| then.id != hunk.id)),
            });
            let status = match (file.change.before.is_file(), file.change.after.is_file()) {
                (false, _) => FileStatus::Added,
                (_, false) => FileStatus::Deleted,
                _ => FileStatus::Modified,
            };
            Ok(ReviewedFile { file: file.change.path.to_string_lossy().into_owned(), status, hunks: hunks.collect() })
        };
        let mut files = self.imported.clone();
        files.iter_mut().flat_map(|file| &mut file.hunks).for_each(|hunk| hunk.kept = kept.contains(&hunk.id));
        for own in self.files.iter().map(describe).collect::<Result<Vec<_>>>()? {
            match files[..self.imported.len()].iter_mut().find(|imported| imported.file == own.file) {
                Some(imported) => imported.hunks.extend(own.hunks),
                None => files.push(own),
            }
        }
        Ok(Review { files, left: self.left.clone() })
    }

    /// The plan that takes back these hunks, with the folders that only they need.
    pub(crate) fn taking_back(&self, planner: Planner<'_>, ids: &HashSet<String>) -> Result<UndoPlan> {
        let chosen = self.files.iter().filter(|file| file.hunks.iter().any(|hunk| ids.contains(&hunk.id)));
        let chosen = chosen.map(|file| file.taking_back(planner.store, |hunk| ids.contains(&hunk.id)));
        let mut changes = chosen.collect::<Result<Vec<_>, _>>()?;
        let is_needed = |folder: &&Change| {
            let inside = changes.iter().filter(|change| change.path.starts_with(&folder.path)).count();
            let all = self.files.iter().filter(|file| file.change.path.starts_with(&folder.path)).count();
            inside > 0 && (folder.before == Version::Absent || inside == all)
        };
        changes.extend(Vec::from_iter(self.folders.iter().filter(is_needed).cloned()));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(UndoPlan { changes, ..UndoPlan::default() })
    }
}

fn imported_file(FileDiff { file, patch, status, .. }: FileDiff) -> ReviewedFile {
    let starts: Vec<_> = patch.match_indices("\n@@ ").map(|(at, _)| at + 1).chain([patch.len()]).collect();
    let mut patches: Vec<_> = starts.windows(2).map(|ends| &patch[ends[0]..ends[1]]).collect();
    patches.extend(patches.is_empty().then_some(""));
    let hunk = |patch: &str| {
        let id = format!("{:08x}", fingerprint([file.as_str(), patch]) as u32);
        ReviewedHunk { id, patch: patch.to_owned(), kept: false, unchecked: false }
    };
    ReviewedFile { hunks: patches.into_iter().map(hunk).collect(), file, status }
}

/// What an undo of the shown changes from event `seq` on would write.
fn reversal(Planner { store, state, environment }: Planner<'_>, seq: Seq) -> Result<UndoPlan> {
    let mut history = FileHistory::read(store, state, seq..)?;
    history.drop_imported();
    let records = history.shown_by_record(ChangeSource::is_attributed);
    let mut plan = changes::plan(store, &root(state), environment, &records, Conflicts::OverwriteLines)?;
    // A file that the user has deleted since has nothing left to review.
    plan.changes.retain(|change| {
        change.before != change.after && (change.before.is_file() || !plan.overwritten.contains(&change.path))
    });
    Ok(plan)
}
