//! Applies an undo plan, in an order in which no step blocks another.

use std::collections::HashSet;
use std::path::Path;

use super::git::{self, GitFolders};
use super::writer::{StepResult, Writer, keeps_inode};
use super::{Change, LeftPath, Version};
use crate::blob::Blobs;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApplyReport {
    /// The plan's changes that are now in effect, whether this call made them or an earlier one.
    pub applied: Vec<Change>,
    pub left: Vec<LeftPath>,
}

/// The order in which files are written. It matters for those with several hard links.
#[derive(PartialEq)]
enum Stage {
    /// The path is a hard link to a file that the plan writes in place, and is replaced by another file. It comes
    /// first, since after that write its content would look like a conflict.
    ReplacesHardLink,
    InPlace,
    /// Last, so that a new hard link is made to a file that has its final content.
    Other,
}

/// Makes the changes of an [`UndoPlan`](super::UndoPlan). Each file is replaced in one step, and only if it is still
/// as the plan found it. After a crash, [`resume`](super::resume) finishes the work. The refs of a git repository are
/// written first, under git's locks, and the repository is left if that fails.
pub fn apply(blobs: &dyn Blobs, root: &Path, plan: &[Change]) -> ApplyReport {
    let mut work: Vec<(&Change, StepResult)> = plan.iter().map(|change| (change, Ok(()))).collect();
    work.sort_by_key(|(change, _)| &change.path);
    let mut writer = Writer::new(blobs, root, plan);
    for (change, outcome) in &mut work {
        *outcome = writer.unlock(change);
    }
    writer.move_back(&mut work);
    let written = git::write_refs(&mut writer, &GitFolders::find(root, plan), &mut work);
    let is_due =
        |it: &&mut (&Change, StepResult)| it.1.is_ok() && it.0.before != it.0.after && !written.contains(&*it.0.path);
    for (change, outcome) in work.iter_mut().rev().filter(is_due) {
        *outcome = writer.remove(change);
    }
    let in_place: HashSet<_> = plan.iter().filter(|it| keeps_inode(it)).map(|it| it.before.inode_id()).collect();
    let stage = |change: &Change| match (keeps_inode(change), in_place.contains(&change.before.inode_id())) {
        (false, true) => Stage::ReplacesHardLink,
        (true, _) => Stage::InPlace,
        (false, false) => Stage::Other,
    };
    for now in [Stage::ReplacesHardLink, Stage::InPlace, Stage::Other] {
        for (change, outcome) in work.iter_mut().filter(is_due).filter(|it| stage(it.0) == now) {
            *outcome = writer.create(change);
        }
    }
    // Folder modes are set last, innermost first, since a mode may forbid the writes above.
    for (change, outcome) in work.iter_mut().rev() {
        if let Version::Directory { mode } = if outcome.is_ok() { &change.after } else { &change.before } {
            let set = writer.set_folder_mode(&change.path, |_| *mode);
            *outcome = outcome.clone().and(set);
        }
    }
    writer.sync();
    let mut report = ApplyReport::default();
    for (change, outcome) in work {
        match outcome {
            Ok(()) => report.applied.push(change.clone()),
            Err(reason) => report.left.push(LeftPath { path: change.path.clone(), reason }),
        }
    }
    report
}
