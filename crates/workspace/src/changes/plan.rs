//! Plans how to reverse changes while keeping other people's edits to the files. Planning writes only to the store.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::draft::{Conflicts, UndoDraft};
use super::git::{self, GitReversal, Summary};
use super::merge::{MAX_TEXT_BYTES, merge, merge_preferring_theirs};
use super::read::{self, PathLookup, is_unread_at};
use super::{Change, Error, LeftPath, MAX_FILE_BYTES, Reason, Skip, Version, large, links, moves, restores};
use crate::Environment;
use crate::blob::{BlobId, Blobs};

const ABSENT: &Version = &Version::Absent;
const MOVED_IN: Version = Version::Skipped { reason: Skip::MovedIn };

/// What an undo will do. Log it before applying it: its changes name the saved copies of all that it overwrites.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UndoPlan {
    /// From what is there now to what is wanted, one for each path, ordered by path.
    pub changes: Vec<Change>,
    /// The changes to show the user, ordered by path. Files inside a git folder are summarised as the refs, the index
    /// or the whole repository that they make up.
    pub listed: Vec<Change>,
    /// For a changed file in a git folder, the paths to report as left if that file cannot be written. A file that is
    /// not named here is reported under its own path.
    pub listed_as: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// What is not undone. A path is in `changes` too when only its later changes can be reversed.
    pub left: Vec<LeftPath>,
    /// The changed paths that keep someone else's edits.
    pub merged: BTreeSet<PathBuf>,
    /// The changed paths that lose someone else's edits or a pushed commit, under [`Conflicts::Overwrite`].
    pub overwritten: BTreeSet<PathBuf>,
    /// For git's refs among `listed`, the id that each holds before the plan is applied.
    pub ref_ids: BTreeMap<PathBuf, String>,
    /// The paths that someone else has already reverted, as changes from the last recorded version to the current one.
    pub found_back: Vec<Change>,
}

/// Plans the reversal of `records`, each of which is the changes of one call or one undo, in the order in which they
/// happened. To redo, plan over the changes that an undo applied. `environment` is for running git.
///
/// Every content that the plan needs is checked. A path whose content is missing or damaged is left unchanged.
pub fn plan(
    blobs: &dyn Blobs,
    root: &Path,
    environment: &Environment,
    records: &[Vec<Change>],
    conflicts: Conflicts,
) -> Result<UndoPlan, Error> {
    plan_with(blobs, root, environment, records, &PlanContext::default(), conflicts)
}

/// What a session knows about the records that are to be reversed.
#[derive(Default)]
pub struct PlanContext {
    /// The changes that were taken out of the records, so that their files stay as they are. A stash or a branch that
    /// holds the earlier content of such a file stays too.
    pub kept: Vec<Change>,
    /// The indexes of the records that are the plans of undos and redos.
    pub restores: HashSet<usize>,
}

/// Plans a reversal as [`plan`] does, for records that come from a session's log. `context` says which of them are
/// earlier undos and redos, and which files are to stay.
pub fn plan_with(
    blobs: &dyn Blobs,
    root: &Path,
    environment: &Environment,
    records: &[Vec<Change>],
    context: &PlanContext,
    conflicts: Conflicts,
) -> Result<UndoPlan, Error> {
    let mut draft = UndoDraft { kept: &context.kept, ..UndoDraft::new(blobs, root, conflicts) };
    let from_store = restores::written_from_store(records, &context.restores);
    let records = &*restores::with_present_inodes(root, records, &context.restores);
    let records = &*git::without_undone_conversions(&draft, records);
    let all = links::repeat_shared_writes(root, records);
    let mut git = GitReversal::new(root, environment, &all);
    let mut history: HashMap<&Path, Vec<&Change>> = HashMap::new();
    all.iter().for_each(|change| history.entry(&change.path).or_default().push(change));

    let mut found_back = Vec::new();
    for (path, changes) in history.iter().collect::<BTreeMap<_, _>>() {
        match reverse(&mut draft, &git, path, changes) {
            Ok(found) => found_back.extend(found),
            Err(error) => draft.leave(path, Reason::of(error)?),
        }
    }
    links::mark_shared(&mut draft, &all);
    git.adjust(&mut draft, records, &history)?;
    draft.batch.flush()?;

    let arrivals = all.iter().filter(|change| change.before.inode_id() != change.after.inode_id());
    let moved: HashSet<_> = arrivals.filter_map(|change| change.after.inode_id()).collect();
    let mut verified = HashSet::new();
    // Repeat until stable: a file that is left can keep its folder, and a folder that is left can block a file.
    loop {
        let size = (draft.left.len(), draft.changes.len());
        draft.leave_lost_moves(&moved);
        leave_lost_copies(&mut draft, &mut verified)?;
        git.keep_damaged_repositories(&mut draft);
        draft.keep_only_copies(records, &history, &from_store);
        draft.keep_occupied_folders();
        git.keep_repositories_in_use(&mut draft);
        draft.provide_parents();
        if (draft.left.len(), draft.changes.len()) == size {
            break;
        }
    }

    let Summary { listed, listed_as, left } = git.summarise(&draft);
    let planned =
        |path: &PathBuf| draft.changes.contains_key(path) || listed.binary_search_by_key(&path, |it| &it.path).is_ok();
    let merged = draft.merged.iter().filter(|path| planned(path)).cloned().collect();
    let overwritten = draft.overwritten.iter().filter(|path| planned(path)).cloned().collect();
    let mut changes: Vec<_> =
        draft.changes.into_iter().map(|(path, (before, after))| Change { path, before, after }).collect();
    changes.append(&mut git.kept_objects);
    git::add_context(blobs, root, &mut changes)?;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(UndoPlan { changes, listed, listed_as, left, merged, overwritten, ref_ids: git.present_ids, found_back })
}

impl UndoPlan {
    /// For reporting on a plan of which only the `changes` are known, and the paths that are `left`. A
    /// `.git` folder is listed as one change.
    pub fn of_logged(changes: &[Change], left: &[PathBuf]) -> Self {
        let Summary { listed, listed_as, .. } = Summary::of_logged(changes, left);
        Self { changes: changes.to_vec(), listed, listed_as, ..Self::default() }
    }

    /// Stores the large files that the plan replaces or removes. The others were stored when it was made.
    pub fn save_large_files(&self, blobs: &dyn Blobs, root: &Path) -> Result<(), Error> {
        let sources = moves::sources(self.changes.iter().map(|it| (&*it.path, &it.before, &it.after)));
        let moved: HashSet<_> = sources.into_values().collect();
        for Change { path, before, after } in &self.changes {
            if let Some(blob) =
                before.blob().filter(|blob| before.size() > MAX_FILE_BYTES && Some(*blob) != after.blob())
                && !moved.contains(&**path)
                && large::open(blobs, path, blob).is_err()
            {
                // If the file was written since the plan was made, applying the plan will leave it unchanged.
                large::keep(blobs, blob, &root.join(path)).map_err(Error::Store)?;
            }
        }
        Ok(())
    }
}

/// Leaves the paths whose wanted content cannot be read from the store. `verified` has the ids that were read before.
fn leave_lost_copies(draft: &mut UndoDraft<'_>, verified: &mut HashSet<BlobId>) -> Result<(), Error> {
    let (sources, mut lost) = (draft.move_sources(), Vec::new());
    for (path, (present, wanted)) in draft.changes.iter().filter(|(path, _)| !sources.contains_key(&***path)) {
        let Some(blob) = wanted.blob().filter(|blob| Some(*blob) != present.blob() && !verified.contains(blob)) else {
            continue;
        };
        let checked = match wanted.size() > MAX_FILE_BYTES {
            true => large::open(draft.blobs, path, blob).map(drop),
            false => read::fetch(draft.blobs, path, blob).map(drop),
        };
        match checked {
            Ok(()) => _ = verified.insert(blob),
            Err(error) => lost.push((path.clone(), Reason::of(error)?)),
        }
    }
    lost.into_iter().for_each(|(path, reason)| draft.leave(&path, reason));
    Ok(())
}

/// The versions before and after.
type Step<'a> = (&'a Version, &'a Version);

/// Joins consecutive changes into steps. Where two steps remain, someone else changed the path in between.
fn join<'a>(changes: &[&'a Change], conflicts: Conflicts) -> Vec<Step<'a>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    for change in changes {
        // A moved-in file may be removed if an earlier step moved it away, since that step has its content.
        let is_removable = conflicts != Conflicts::Leave || steps.last().is_some_and(|(_, after)| *after == ABSENT);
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

/// If the path has since been reverted to its version before one of `changes`, returns the changes before that one.
fn still_in_effect<'a, 'b>(changes: &'a [&'b Change], present: &Version) -> Option<&'a [&'b Change]> {
    if present.skip().is_some() || changes.last()?.after == *present {
        return None;
    }
    changes.iter().rposition(|change| change.before == *present).map(|at| &changes[..at])
}

/// Plans the reversal of one path. If someone else has already reverted it, returns that as a change.
fn reverse(
    draft: &mut UndoDraft<'_>,
    git: &GitReversal<'_>,
    path: &Path,
    changes: &[&Change],
) -> Result<Option<Change>, Error> {
    let mut steps = join(changes, draft.conflicts);
    let Some(&(_, last)) = steps.last() else { return Ok(None) };
    let present = match present(draft, path, last)? {
        Ok(present) => present,
        Err(reason) => {
            draft.leave(path, reason);
            return Ok(None);
        }
    };
    let mut found_back = None;
    if let Some((in_effect, last)) = still_in_effect(changes, &present).zip(changes.last()) {
        // In a git folder, a file may be missing only because git has packed its content.
        found_back = Some(Change { path: path.into(), before: last.after.clone(), after: present.clone() })
            .filter(|_| !git.folders.hold(path));
        steps = join(in_effect, draft.conflicts);
    }
    let mut wanted = present.clone();
    for step in steps.iter().rev() {
        match step_back(draft, git, path, &wanted, *step)? {
            Ok(earlier) => wanted = earlier,
            Err(Reason::Conflict) if draft.conflicts != Conflicts::Leave => {
                draft.overwritten.insert(path.to_owned());
                wanted = overwrite_lines(draft, path, &wanted, *step)?.unwrap_or_else(|| step.0.clone());
            }
            // The later steps are still reversed, which restores what they overwrote.
            Err(reason) => {
                draft.leave(path, reason);
                break;
            }
        }
    }
    if wanted != present {
        if wanted.blob().is_some() && steps.iter().all(|(before, _)| **before != wanted) {
            draft.merged.insert(path.to_owned());
        }
        links::keep_inode(changes, &present, &mut wanted);
        draft.changes.insert(path.to_owned(), (present, wanted));
    }
    Ok(found_back)
}

/// Reverses a step that conflicts with the version `now`, and keeps the edits that it does not overlap.
fn overwrite_lines(
    draft: &UndoDraft<'_>,
    path: &Path,
    now: &Version,
    (before, after): Step<'_>,
) -> Result<Option<Version>, Error> {
    let (Conflicts::OverwriteLines, &Version::File { mode, inode, .. }) = (draft.conflicts, now) else {
        return Ok(None);
    };
    let text = |version: &Version| {
        let is_text = version.blob().is_some() && version.size() <= MAX_TEXT_BYTES;
        is_text.then(|| draft.content(path, version).ok()).flatten()
    };
    let merged = || merge_preferring_theirs(&text(after)?, &text(now)?, &text(before)?);
    merged().map(|merged| draft.new_file(merged, mode, inode)).transpose()
}

/// Reads and stores the current version of `path`. `last` is the version after the last recorded change.
fn present(draft: &UndoDraft<'_>, path: &Path, last: &Version) -> Result<Result<Version, Reason>, Error> {
    Ok(Ok(match read::locate(draft.root, path) {
        Ok(PathLookup::In(..)) if is_unread_at(&draft.root.join(path), last) => last.clone(),
        Ok(PathLookup::In(folder, name)) => draft.batch.keep(read::current(&folder, name))?,
        Ok(PathLookup::BehindLink) if last != ABSENT => return Ok(Err(Reason::SymlinkedParent)),
        // The link may be one that this plan removes.
        Ok(PathLookup::BehindLink | PathLookup::Nowhere) => Version::Absent,
        Err(error) => return Ok(Err(error.into())),
    }))
}

/// Returns the version `now` with one step reversed.
fn step_back(
    draft: &UndoDraft<'_>,
    git: &GitReversal<'_>,
    path: &Path,
    now: &Version,
    (before, after): Step<'_>,
) -> Result<Result<Version, Reason>, Error> {
    if now == before && now.skip().is_none() {
        return Ok(Ok(now.clone()));
    }
    if let Some(skip) = before.skip() {
        return Ok(Err(Reason::Skipped(skip)));
    }
    // A snapshot records only that a large file is large, and pipes and sockets have no content to compare.
    let is_as_left = match after.skip() {
        Some(Skip::TooLarge) => now.size() > MAX_FILE_BYTES,
        Some(Skip::Special) | None => now == after,
        Some(_) => false,
    };
    if is_as_left {
        return Ok(Ok(before.clone()));
    }
    if let Some(skip) = after.skip().or(now.skip()) {
        return Ok(Err(Reason::Skipped(skip)));
    }
    if let Some(merged) = git.merge(draft, path, now, (before, after))? {
        return Ok(merged);
    }
    let (
        &Version::File { blob: base, mode: base_mode, .. },
        &Version::File { blob: ours, mode: our_mode, inode, .. },
        &Version::File { blob: theirs, mode: their_mode, .. },
    ) = (after, now, before)
    else {
        return Ok(Err(Reason::Conflict));
    };
    let reversed_bits = base_mode ^ their_mode;
    let mode = (our_mode & !reversed_bits) | (their_mode & reversed_bits);
    if ours == base || ours == theirs {
        return Ok(Ok(Version::File { blob: theirs, mode, size: before.size(), inode }));
    }
    if theirs == base {
        return Ok(Ok(Version::File { blob: ours, mode, size: now.size(), inode }));
    }
    // What a command wrote just before a crash, or with the disk nearly full, is known only by its hash.
    if [before, after, now].iter().any(|version| version.size() > MAX_TEXT_BYTES)
        || !draft.blobs.contains(base).map_err(Error::Store)?
    {
        return Ok(Err(Reason::Conflict));
    }
    match merge(&draft.content(path, after)?, &draft.content(path, now)?, &draft.content(path, before)?) {
        Some(merged) => draft.new_file(merged, mode, inode).map(Ok),
        None => Ok(Err(Reason::Conflict)),
    }
}
