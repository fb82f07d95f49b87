//! Works out how to reverse changes around whatever else has happened to the files. It writes only to the store.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::merge::{MAX_TEXT_BYTES, merge};
use super::read::{self, Batch, Place};
use super::{Change, Error, Left, Reason, Skip, Version};
use crate::blob::{BlobId, Blobs};

/// For a parent that someone else deleted, and that a restored file needs.
const NEW_FOLDER: Version = Version::Directory { mode: 0o755 };

const ABSENT: &Version = &Version::Absent;
const MOVED_IN: Version = Version::Skipped { reason: Skip::MovedIn };

/// What an undo will do. Log it before applying it: its changes name the saved copies of all that it overwrites.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// From what is there now to what is wanted, one for each path, ordered by path.
    pub changes: Vec<Change>,
    /// What is not undone. A path is in both lists when only its later changes can be reversed.
    pub left: Vec<Left>,
    /// The changed paths that keep someone else's edits.
    pub merged: BTreeSet<PathBuf>,
    /// The changed paths that lose someone else's edits, under [`Conflicts::Overwrite`].
    pub overwritten: BTreeSet<PathBuf>,
    /// Where someone else has put an earlier version back: from the last version among the changes to that one.
    pub found_back: Vec<Change>,
}

/// What to do with a file whose later edits cannot be merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflicts {
    Leave,
    Overwrite,
}

/// Plans the reversal of `changes`, given in the order in which they happened. To redo, plan over an undo's
/// [applied](super::Report::applied) changes.
///
/// The present files are stored first, and every blob that the plan needs is checked: if one is missing there is no
/// plan at all.
pub fn plan(blobs: &dyn Blobs, root: &Path, changes: &[Change], conflicts: Conflicts) -> Result<Plan, Error> {
    let (batch, (planned, left, merged, overwritten)) = (Batch::new(blobs), Default::default());
    let mut planner = Planner { blobs, root, conflicts, batch, changes: planned, left, merged, overwritten };
    let mut by_path: BTreeMap<&Path, Vec<&Change>> = BTreeMap::new();
    changes.iter().for_each(|change| by_path.entry(&change.path).or_default().push(change));
    let (mut steps, mut found_back) = (HashMap::new(), Vec::new());
    for (path, changes) in by_path {
        let mut joined = join(&changes, conflicts);
        if joined.is_empty() {
            continue;
        }
        if let Some(present) = planner.present(path, &joined)? {
            if let Some((standing, last)) = still_standing(&changes, &present).zip(changes.last()) {
                found_back.push(Change { path: path.into(), before: last.after.clone(), after: present.clone() });
                joined = join(standing, conflicts);
            }
            planner.reverse(path, present, &joined)?;
        }
        steps.insert(path, joined);
    }
    planner.batch.flush()?;
    // Each file that stays can keep a folder, and each folder that stays can block a file.
    loop {
        let left = planner.left.len();
        planner.keep_only_copies(&steps);
        planner.keep_occupied_folders();
        planner.provide_parents();
        if planner.left.len() == left {
            break;
        }
    }
    for (path, (_, wanted)) in &planner.changes {
        wanted.blob().map(|blob| read::fetch(blobs, path, blob)).transpose()?;
    }
    let planned = |path: &PathBuf| planner.changes.contains_key(path);
    Ok(Plan {
        merged: planner.merged.into_iter().filter(planned).collect(),
        overwritten: planner.overwritten.into_iter().filter(planned).collect(),
        changes: planner.changes.into_iter().map(|(path, (before, after))| Change { path, before, after }).collect(),
        left: planner.left.into_iter().map(|(path, reason)| Left { path, reason }).collect(),
        found_back,
    })
}

/// Before and after.
type Step<'a> = (&'a Version, &'a Version);

/// Joins the changes that follow each other directly. Between the steps that remain, someone else was at work.
fn join<'a>(changes: &[&'a Change], conflicts: Conflicts) -> Vec<Step<'a>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    for change in changes {
        // One that only comes back was put aside by an earlier step, which knows what it held.
        let is_removable = conflicts == Conflicts::Overwrite || steps.last().is_some_and(|(_, after)| *after == ABSENT);
        let before = if is_removable && change.before == MOVED_IN { ABSENT } else { &change.before };
        match steps.last_mut() {
            // What was done to a file after it was moved in can be reversed, though its arrival cannot.
            Some((first, after)) if *after == before && **first != MOVED_IN => *after = &change.after,
            _ => steps.push((before, &change.after)),
        }
    }
    steps.retain(|(before, after)| before != after || before.skip().is_some());
    steps
}

/// The changes that are still in force, if the path has since been put back to what it was before one of them.
fn still_standing<'a, 'b>(changes: &'a [&'b Change], present: &Version) -> Option<&'a [&'b Change]> {
    if present.skip().is_some() || changes.last()?.after == *present {
        return None;
    }
    changes.iter().rposition(|change| change.before == *present).map(|at| &changes[..at])
}

struct Planner<'a> {
    blobs: &'a dyn Blobs,
    root: &'a Path,
    conflicts: Conflicts,
    batch: Batch<'a>,
    /// Present and wanted. In this order a folder is directly followed by all that is below it.
    changes: BTreeMap<PathBuf, (Version, Version)>,
    left: BTreeMap<PathBuf, Reason>,
    merged: BTreeSet<PathBuf>,
    overwritten: BTreeSet<PathBuf>,
}

impl Planner<'_> {
    fn leave(&mut self, path: &Path, reason: Reason) {
        self.changes.remove(path);
        self.left.insert(path.to_owned(), reason);
    }

    /// Stores what is at `path`. Nothing if it has to be left.
    fn present(&mut self, path: &Path, steps: &[Step<'_>]) -> Result<Option<Version>, Error> {
        let deleted = steps.last().is_some_and(|(_, after)| **after == Version::Absent);
        Ok(Some(match read::locate(self.root, path) {
            Ok(Place::In(folder, name)) => self.batch.keep(read::current(&folder, name))?,
            Ok(Place::BehindLink) if !deleted => {
                self.leave(path, Reason::SymlinkedParent);
                return Ok(None);
            }
            // The link may be one that this plan removes.
            Ok(Place::BehindLink | Place::Nowhere) => Version::Absent,
            Err(error) => {
                self.leave(path, Reason::Failed(error.to_string()));
                return Ok(None);
            }
        }))
    }

    fn reverse(&mut self, path: &Path, present: Version, steps: &[Step<'_>]) -> Result<(), Error> {
        let mut wanted = present.clone();
        for step in steps.iter().rev() {
            match self.step_back(path, &wanted, *step)? {
                Ok(earlier) => wanted = earlier,
                Err(Reason::Conflict) if self.conflicts == Conflicts::Overwrite => {
                    self.overwritten.insert(path.to_owned());
                    wanted = step.0.clone();
                }
                // The later steps are still reversed: that brings back what they wrote over.
                Err(reason) => {
                    self.leave(path, reason);
                    break;
                }
            }
        }
        if wanted != present {
            if wanted.blob().is_some() && steps.iter().all(|(before, _)| **before != wanted) {
                self.merged.insert(path.to_owned());
            }
            self.changes.insert(path.to_owned(), (present, wanted));
        }
        Ok(())
    }

    /// `now` without the effect of one step.
    fn step_back(
        &self,
        path: &Path,
        now: &Version,
        (before, after): Step<'_>,
    ) -> Result<Result<Version, Reason>, Error> {
        if now == before && now.skip().is_none() {
            return Ok(Ok(now.clone()));
        }
        if let Some(skip) = [before, after, now].into_iter().find_map(Version::skip) {
            return Ok(Err(Reason::Skipped(skip)));
        }
        if now == after {
            return Ok(Ok(before.clone()));
        }
        let file = |version: &Version| match *version {
            Version::File { blob, mode, .. } => Some((blob, mode)),
            _ => None,
        };
        let (Some((base, base_mode)), Some((ours, our_mode)), Some((theirs, their_mode))) =
            (file(after), file(now), file(before))
        else {
            return Ok(Err(Reason::Conflict));
        };
        let reversed_bits = base_mode ^ their_mode;
        let mode = (our_mode & !reversed_bits) | (their_mode & reversed_bits);
        if ours == base || ours == theirs {
            return Ok(Ok(Version::File { blob: theirs, mode, size: before.size() }));
        }
        if theirs == base {
            return Ok(Ok(Version::File { blob: ours, mode, size: now.size() }));
        }
        if [before, after, now].iter().any(|version| version.size() > MAX_TEXT_BYTES) {
            return Ok(Err(Reason::Conflict));
        }
        self.batch.flush()?;
        let fetch = |blob| read::fetch(self.blobs, path, blob);
        let Some(merged) = merge(&fetch(base)?, &fetch(ours)?, &fetch(theirs)?) else {
            return Ok(Err(Reason::Conflict));
        };
        let version = Version::File { blob: BlobId::of(&merged), mode, size: merged.len() as u64 };
        self.batch.keep((version, Some(merged))).map(Ok)
    }

    /// Undoing a move takes the content from its new name, which must not happen if the old name cannot have it back.
    fn keep_only_copies(&mut self, steps: &HashMap<&Path, Vec<Step<'_>>>) {
        let not_restored = self.left.keys().filter_map(|path| steps.get(path.as_path())).flatten();
        let restored: HashSet<_> = self.changes.values().filter_map(|(_, wanted)| wanted.blob()).collect();
        let homeless: HashSet<_> = not_restored
            .filter(|(before, _)| before.size() > 0)
            .filter_map(|(before, _)| before.blob().filter(|blob| !restored.contains(blob)))
            .collect();
        let is_copy = |present: &Version| present.blob().is_some_and(|blob| homeless.contains(&blob));
        let copies = self.changes.iter().filter(|(_, (present, _))| is_copy(present));
        for path in copies.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.leave(&path, Reason::OnlyCopy);
        }
    }

    /// A folder goes only if everything in it goes, and nothing is restored into it.
    fn keep_occupied_folders(&mut self) {
        let removals =
            self.changes.iter().filter(|(_, (present, wanted))| present.is_directory() && !wanted.is_directory());
        for folder in removals.rev().map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let below = self.changes.range::<Path, _>((Bound::Excluded(&*folder), Bound::Unbounded));
            let mut below = below.take_while(|(path, _)| path.starts_with(&folder));
            let emptied = below.all(|(_, (_, wanted))| *wanted == Version::Absent)
                && fs::read_dir(self.root.join(&folder)).is_ok_and(|mut entries| {
                    entries.all(|entry| {
                        entry.is_ok_and(|entry| self.changes.contains_key(&folder.join(entry.file_name())))
                    })
                });
            if !emptied {
                self.leave(&folder, Reason::NotEmpty);
            }
        }
    }

    /// Whatever is created needs real folders above it once the plan has been applied.
    fn provide_parents(&mut self) {
        let creations = self.changes.iter().filter(|(_, (present, _))| *present == Version::Absent);
        for path in creations.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            match self.missing_parents(&path) {
                Ok(missing) => {
                    for parent in missing {
                        self.changes.entry(parent).or_insert((Version::Absent, NEW_FOLDER)).1 = NEW_FOLDER;
                    }
                }
                Err(reason) => self.leave(&path, reason),
            }
        }
    }

    fn missing_parents(&self, path: &Path) -> Result<Vec<PathBuf>, Reason> {
        let mut missing = Vec::new();
        for parent in path.ancestors().skip(1).take_while(|parent| parent.file_name().is_some()) {
            let eventual = match self.changes.get(parent) {
                Some((_, wanted)) => wanted.clone(),
                None => match read::locate(self.root, parent).map_err(|error| Reason::Failed(error.to_string()))? {
                    Place::In(folder, name) => read::current(&folder, name).0,
                    Place::Nowhere | Place::BehindLink => Version::Absent,
                },
            };
            match eventual {
                Version::Directory { .. } => break,
                Version::Absent => missing.push(parent.to_owned()),
                Version::Symlink { .. } => return Err(Reason::SymlinkedParent),
                Version::File { .. } | Version::Skipped { .. } => return Err(Reason::Blocked),
            }
        }
        Ok(missing)
    }
}
