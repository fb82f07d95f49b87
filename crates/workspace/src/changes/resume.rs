//! Finishes applying an undo plan after a crash.

use std::collections::HashSet;
use std::path::Path;

use super::git::{self, Outdated};
use super::{Change, Conflicts, LeftPath, Reason, apply, plan, read};
use crate::Environment;
use crate::blob::Blobs;

/// Like [`apply`], for a plan that may be partly applied. In a repository that git has changed since, each ref is
/// restored if it still has the value that the plan found. Returns the paths that are left.
pub fn resume(blobs: &dyn Blobs, root: &Path, environment: &Environment, changes: &[Change]) -> Vec<LeftPath> {
    let outdated = git::outdated(root, changes);
    let replanned: HashSet<_> = outdated.values().flat_map(|it| &it.changes).map(|change| &change.path).collect();
    let rest: Vec<_> = changes.iter().filter(|change| !replanned.contains(&change.path)).cloned().collect();
    let mut left = apply(blobs, root, &rest).left;
    for (folder, Outdated { changes, record, unlocking }) in outdated {
        // A lock that stays is git's own, and the new plan reports it.
        apply(blobs, root, &unlocking);
        let skipped = match plan(blobs, root, environment, &[record], Conflicts::Leave) {
            Ok(plan) => [plan.left, apply(blobs, root, &plan.changes).left].concat(),
            Err(error) => vec![LeftPath { path: folder, reason: Reason::Failed(error.to_string()) }],
        };
        for LeftPath { path, reason } in &skipped {
            let inside = changes.iter().filter(|it| it.path.starts_with(path) && it.path != *path);
            let unmade = inside.filter(|it| it.before != it.after && !read::is_at(root, &it.path, &it.after));
            left.extend(unmade.map(|change| LeftPath { path: change.path.clone(), reason: reason.clone() }));
        }
        left.extend(skipped);
    }
    left
}
