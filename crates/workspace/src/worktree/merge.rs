//! Plans how to make a worktree's changes in its project.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::base::{Scan, Versions};
use super::catch_up::CatchUp;
use super::{Worktree, WorktreeError, git};
use crate::blob::{BlobId, Blobs};
use crate::changes::codec::{write_name, write_version};
use crate::changes::read::{self, Batch};
use crate::changes::{self, Change, Conflicts, Reason, UndoPlan, Version, disk_space};
use crate::{Environment, ignored};

/// How many conflicting files get a look in git for their base.
const MOST_BASES_FROM_GIT: usize = 100;

pub struct MergePlan {
    /// The changes to make in the project. Its `left` has the files that conflict.
    pub plan: UndoPlan,
    /// The ignored files that have changed in the worktree, and that the plan leaves out.
    pub left_out: Vec<PathBuf>,
    /// The base of the next merge, where it differs from that of this one.
    versions: Versions,
    /// The commit that the worktree shares with the project, if it is newer than at the last merge.
    commit: Option<String>,
    /// The `.git` of each repository in the worktree.
    repositories: Vec<PathBuf>,
}

impl MergePlan {
    /// A hash of the paths that the plan changes, and of the worktree's version of each.
    pub fn fingerprint(&self) -> String {
        let mut bytes = Vec::new();
        for Change { path, after, .. } in &self.plan.changes {
            write_name(&mut bytes, path);
            write_version(&mut bytes, self.versions.get(path).unwrap_or(after));
        }
        BlobId::of(&bytes).to_string()
    }
}

impl Worktree {
    /// Plans a three-way merge, and writes only to `blobs`. Ignored files are merged only if they are among `wanted`.
    /// `is_in_effect` says of an earlier merge, by its label, whether it has not been undone.
    pub fn plan_merge(
        &self,
        environment: &Environment,
        blobs: &dyn Blobs,
        wanted: &HashSet<PathBuf>,
        is_in_effect: &dyn Fn(&str) -> bool,
    ) -> Result<MergePlan, WorktreeError> {
        let Scan { versions, repositories } = Scan::of(environment, &self.root)?;
        let (mut base, since) = (self.base(is_in_effect)?, self.last_common_commit(is_in_effect)?);
        let caught_up = since.as_ref().map(|since| self.catch_up(environment, blobs, since, &base, &versions));
        let CatchUp { commit, versions: mut new_base } = caught_up.transpose()?.unwrap_or_default();
        base.extend(new_base.clone());
        let changes = self.changes(blobs, base, versions)?;
        let ignored = ignored::outside_source(blobs, &self.root, &changes);
        let (mut left_out, merged): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|it| ignored.contains(&it.path) && !wanted.contains(&it.path));
        left_out.retain(|it| {
            it.after.is_file() && read::at(&self.project, &it.path).is_ok_and(|there| there.0 != it.after)
        });

        let mut plan = self.plan_making(environment, blobs, &merged)?;
        // The store has a file's base only if the agent changed that file.
        let conflicting: HashSet<_> = plan.left.iter().map(|left| &left.path).take(MOST_BASES_FROM_GIT).collect();
        let mut has_found_base = false;
        for change in merged.iter().filter(|change| conflicting.contains(&change.path)) {
            let Some(base) = change.before.blob().filter(|base| !blobs.contains(*base).unwrap_or(true)) else {
                continue;
            };
            // An empty name stands for the index.
            let commits = ["", "HEAD"].into_iter().chain(since.as_deref());
            let mut committed = commits.filter_map(|commit| git::content_at(environment, self, commit, &change.path));
            if let Some(content) = committed.find(|it| BlobId::of(it) == base) {
                blobs.put(&[(base, &content)]).map_err(changes::Error::Store)?;
                has_found_base = true;
            }
        }
        if has_found_base {
            plan = self.plan_making(environment, blobs, &merged)?;
        }
        new_base.extend(merged.into_iter().map(|it| (it.path, it.after)));
        let left_out = left_out.into_iter().map(|it| it.path).collect();
        Ok(MergePlan { plan, left_out, versions: new_base, commit, repositories })
    }

    /// Call this once the plan has been applied, so that a further merge brings only what changes afterwards.
    pub fn note_merge(&self, merge: &MergePlan, label: &str) -> Result<(), WorktreeError> {
        // If another folder has taken the project's path, the worktree now belongs to that one.
        self.identify_project()?;
        self.add_to_base(&merge.versions, label)?;
        merge.commit.iter().try_for_each(|commit| self.add_common_commit(commit, label))
    }

    /// What would be lost with the worktree: changed files, and the `.git` of each repository with commits of its own.
    pub fn unmerged(&self, environment: &Environment, merge: &MergePlan) -> BTreeSet<PathBuf> {
        let changed = merge.plan.changes.iter().filter(|it| it.is_of_file()).map(|it| &it.path);
        let committed =
            merge.repositories.iter().filter(|it| git::has_own_commits(environment, self, it.parent().unwrap_or(it)));
        changed
            .chain(merge.plan.left.iter().map(|it| &it.path))
            .chain(&merge.left_out)
            .chain(committed)
            .cloned()
            .collect()
    }

    fn plan_making(
        &self,
        environment: &Environment,
        blobs: &dyn Blobs,
        changes: &[Change],
    ) -> Result<UndoPlan, WorktreeError> {
        // To make a change is to undo its opposite.
        let opposite = |it: &Change| Change {
            path: it.path.clone(),
            before: self.for_project(&it.after),
            after: self.for_project(&it.before),
        };
        let mut plan = changes::plan(
            blobs,
            &self.project,
            environment,
            &[changes.iter().map(opposite).collect()],
            Conflicts::Leave,
        )?;
        // A deleted folder that holds other files in the project simply stays.
        plan.left.retain(|left| left.reason != Reason::NotEmpty);
        Ok(plan)
    }

    /// A link into the copy becomes a link into the project.
    fn for_project(&self, version: &Version) -> Version {
        match version {
            Version::Symlink { target } if let Some(target) = self.in_project(target) => Version::Symlink { target },
            other => other.clone(),
        }
    }

    /// From `base` to the present, whose contents are stored in `blobs`.
    fn changes(&self, blobs: &dyn Blobs, mut base: Versions, present: Versions) -> Result<Vec<Change>, WorktreeError> {
        let (batch, mut changes) = (Batch::new(blobs, disk_space::LAST_RESERVE), Vec::new());
        for (path, version) in present {
            let before = base.remove(&path).unwrap_or(Version::Absent);
            if before != version {
                let after = batch.keep(read::at(&self.root, &path).map_err(WorktreeError::at(&path))?)?;
                changes.push(Change { path, before, after: super::base::without_inode(after) });
            }
        }
        batch.flush()?;
        // The scan also leaves out a folder that has become rebuildable since.
        let is_gone = |path: &Path| read::at(&self.root, path).is_ok_and(|(now, _)| now == Version::Absent);
        let deleted = base.into_iter().filter(|(path, before)| *before != Version::Absent && is_gone(path));
        changes.extend(deleted.map(|(path, before)| Change { path, before, after: Version::Absent }));
        Ok(changes)
    }
}
