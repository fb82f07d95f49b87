//! Tells a file that a command made from one that it moved in. To remove the second is to remove the user's only copy.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Change, Skip, Version};

/// File systems take their times from a clock that lags by a tick.
const CLOCK_LAG: Duration = Duration::from_millis(50);

/// Marks the new files among a command's changes that are older than the command, and came from no file that it changed.
pub fn mark_moved_in(root: &Path, changes: &mut [Change], started: SystemTime) {
    let before: HashSet<_> = changes.iter().filter_map(|change| change.before.blob()).collect();
    let after: HashSet<_> = changes.iter().filter_map(|change| change.after.blob()).collect();
    let has_vanished =
        |it: &&Change| it.after == Version::Absent && it.before.blob().is_some_and(|blob| !after.contains(&blob));
    let vanished = changes.iter().filter(has_vanished).count();

    let is_new = |it: &Change| it.before == Version::Absent && it.after.blob().is_some_and(|it| !before.contains(&it));
    let is_older = |it: &Change| {
        let Ok(file) = root.join(&it.path).symlink_metadata() else { return false };
        file.nlink() == 1 && file.created().is_ok_and(|born| born + CLOCK_LAG < started)
    };
    let arrived: Vec<_> = changes.iter_mut().filter(|it| is_new(it) && is_older(it)).collect();
    // A file that was moved within the tree and then edited looks the same, but leaves a gap behind.
    if arrived.len() > vanished {
        arrived.into_iter().for_each(|change| change.before = Skip::MovedIn.into());
    }
}
