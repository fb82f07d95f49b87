//! Reverses changes to refs that are kept in a reftable, where a few binary files hold all refs and reflogs.
//!
//! Those files are restored like any others if nobody else has changed a ref since and every ref may go back. Otherwise
//! git moves the refs one by one in a copy of the present files, and the copy's files go into the plan. The other refs
//! and the reflogs then keep what they have.

mod copy;
mod versions;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::copy::{RefState, TableCopy};
use self::versions::{Step, Versions};
use super::commits::Commits;
use super::formats::{HEAD, REFTABLE, ReflogEntry, TABLE_LIST, Value, branch_named, listed_tables};
use super::refs::{Refs, Steps, differing};
use super::{History, common_folder, heads, is_locked, stash};
use crate::changes::draft::UndoDraft;
use crate::changes::{self, Conflicts, MAX_FILE_BYTES, Reason};
use crate::git;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Changes(#[from] changes::Error),
}

pub(super) struct Reversed<'a> {
    pub(super) refs: Refs<'a>,
    /// If the stash changes, whether it has entries afterwards.
    pub(super) has_stashes: Option<bool>,
    /// Whether the commit that is checked out is not restored.
    pub(super) head_stays: bool,
}

/// `None` if the changes touched no reftable, and also if its refs cannot be handled one by one. Its files are then
/// restored without any check if nobody else has changed them, and are otherwise left.
pub(super) fn reverse<'a>(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'a>,
    history: &History<'_>,
) -> Result<Option<Reversed<'a>>, changes::Error> {
    let folder = commits.folder.join(REFTABLE);
    let files = draft.paths_in(&folder);
    if files.is_empty() || !commits.absolute.join(REFTABLE).join(TABLE_LIST).exists() {
        return Ok(None);
    }
    let has_later_changes = files.iter().any(|path| draft.left.contains_key(path) || draft.overwritten.contains(path));
    let files_can_be_restored = !has_later_changes && has_all_tables(draft, &folder.join(TABLE_LIST))?;
    let mut reversal = Reversal { commits, history, has_later_changes, files_can_be_restored };
    let reason = match (!is_locked(draft, &folder.join(TABLE_LIST))).then(|| reversal.plan(draft)) {
        None => Reason::Locked,
        Some(Ok(reversed)) => return Ok(Some(reversed)),
        Some(Err(error)) if reversal.files_can_be_restored => {
            tracing::warn!(%error, "refs are restored unchecked");
            return Ok(None);
        }
        Some(Err(Error::Git(error))) => Reason::Failed(error.to_string()),
        Some(Err(Error::Changes(error))) => Reason::of(error)?,
    };
    draft.paths_in(&folder).iter().for_each(|path| draft.forget(path));
    draft.leave(&folder, reason);
    Ok(None)
}

/// Whether every table that the planned list names will exist. Git may have deleted one that was no longer listed.
fn has_all_tables(draft: &UndoDraft<'_>, list: &Path) -> Result<bool, changes::Error> {
    let content = draft.content(list, &draft.eventual(list)?)?;
    let exists = |table: PathBuf| match draft.changes.get(&table) {
        Some((_, wanted)) => wanted.is_file(),
        None => draft.root.join(table).exists(),
    };
    Ok(listed_tables(list, &content).all(exists))
}

struct Reversal<'a, 'b> {
    commits: &'b Commits<'a>,
    history: &'b History<'b>,
    has_later_changes: bool,
    files_can_be_restored: bool,
}

impl<'a> Reversal<'a, '_> {
    fn plan(&mut self, draft: &mut UndoDraft<'_>) -> Result<Reversed<'a>, Error> {
        let (folder, copy) = (self.commits.folder, self.empty_copy(draft)?);
        let versions = Versions::new(self.history, &copy, folder);
        let (steps, present) = (versions.steps(draft)?, versions.present(draft)?);

        let mut refs = Refs::in_reftable(draft, folder, steps_by_name(&steps), &present.values);
        let before_checks = refs.values.clone();
        self.commits.check(draft, &mut refs);
        let head_stays = self.keep_checked_out(draft, &mut refs, &copy, &steps, &present)?;
        self.commits.keep_taken_names(draft, &mut refs);
        let stashes = reverse_stashes(draft, folder, &steps, &present);

        let is_forced = refs.values.keys().any(|name| draft.overwritten.contains(&folder.join(name)));
        let has_pruned_stash = steps.iter().any(|step| step.before.is_newest_stash_pruned);
        self.files_can_be_restored &= refs.values == before_checks && !is_forced && !head_stays && !has_pruned_stash;
        if !self.files_can_be_restored {
            let mut reflogs = BTreeMap::new();
            for (name, ..) in refs.moving().filter(|(name, now, _)| now.is_none() && name.starts_with("refs/heads")) {
                if let Some(step) = steps.iter().find(|step| step.changes(name)) {
                    versions.load(draft, &step.first_list)?;
                    reflogs.insert(name.to_owned(), copy.reflog(name)?);
                }
            }
            versions.load_present(draft)?;
            write::move_refs(&copy, &refs, &present, &reflogs, |name| draft.overwritten.contains(&folder.join(name)))?;
            if stashes != present.stashes {
                write::replace_stashes(&copy, &stashes)?;
            }
            write::plan_files(draft, &folder.join(REFTABLE), &copy)?;
        }
        Ok(Reversed { refs, has_stashes: (stashes != present.stashes).then_some(!stashes.is_empty()), head_stays })
    }

    /// A copy without tables, which also has the objects that the plan restores.
    fn empty_copy(&self, draft: &UndoDraft<'_>) -> Result<TableCopy<'a>, Error> {
        let common = common_folder(self.commits.folder);
        let copy = TableCopy::new(self.commits.environment, &draft.root.join(common))?;
        let is_needed = |name: &&Path| !name.starts_with("objects/info");
        for path in draft.paths_in(&common.join("objects")) {
            let wanted =
                draft.changes.get(&path).map(|(_, it)| it).filter(|it| it.is_file() && it.size() <= MAX_FILE_BYTES);
            if let Some((name, wanted)) = path.strip_prefix(common).ok().filter(is_needed).zip(wanted) {
                copy.add_object(name, &draft.content(&path, wanted)?)?;
            }
        }
        Ok(copy)
    }

    /// Leaves `HEAD` if someone has committed since, and each branch that someone has checked out since. Returns
    /// whether the commit that is checked out stays.
    fn keep_checked_out(
        &self,
        draft: &mut UndoDraft<'_>,
        refs: &mut Refs<'_>,
        copy: &TableCopy<'_>,
        steps: &[Step],
        present: &RefState,
    ) -> Result<bool, Error> {
        let (folder, common, head) = (self.commits.folder, common_folder(self.commits.folder), Path::new(HEAD));
        let Some(Step { after: last, .. }) = steps.last() else { return Ok(false) };
        let is_left = |draft: &UndoDraft<'_>, head: &Value| {
            branch_named(head).is_some_and(|name| draft.left.contains_key(&common.join(name)))
        };
        // A linked working tree's own reftable has no branches, but it changes with each commit that is made there.
        let has_moved = if folder == common { last.commit() != present.commit() } else { self.has_later_changes };
        if draft.conflicts == Conflicts::Leave && has_moved && refs.is_moving(head) {
            refs.leave(draft, head, Reason::RefMoved);
        }

        let mut checked_out = self.checked_out_elsewhere(draft, copy)?;
        checked_out.extend(heads::being_rebased(draft, folder)?);
        checked_out.extend(present.branch().filter(|name| {
            let first = steps.iter().find(|step| step.changes(name));
            !refs.is_moving(head) && first.is_some_and(|step| step.before.branch().as_ref() != Some(name))
        }));
        refs.leave_checked_out(draft, &checked_out);

        let has_switched = !refs.is_moving(head) && last.value(head) != present.value(head);
        let eventual = refs.values.get(head).map_or_else(|| present.value(head), |(_, wanted)| wanted.clone());
        Ok(has_switched || is_left(draft, &eventual))
    }

    /// The branches that linked working trees have checked out. A tree does not count if the recorded changes were made
    /// in it and it is still on the same branch as after them.
    fn checked_out_elsewhere(&self, draft: &UndoDraft<'_>, copy: &TableCopy<'_>) -> Result<Vec<PathBuf>, Error> {
        let heads = heads::all(draft.root, self.commits.folder);
        let staying = heads.iter().filter(|head| !draft.changes.contains_key(*head)).filter_map(|head| head.parent());
        let mut branches = Vec::new();
        for folder in staying.filter(|folder| *folder != self.commits.folder) {
            let versions = Versions::new(self.history, copy, folder);
            let then = versions.steps(draft)?.pop().and_then(|step| step.after.branch());
            branches.extend(versions.present(draft)?.branch().filter(|now| Some(now) != then.as_ref()));
        }
        Ok(branches)
    }
}

impl Step {
    fn changes(&self, name: &Path) -> bool {
        self.before.value(name) != self.after.value(name)
    }
}

fn steps_by_name(steps: &[Step]) -> Steps {
    let mut by_name = Steps::new();
    for Step { before, after, .. } in steps {
        let names = differing(&before.values, &after.values).filter(|name| *name != Path::new(stash::REF));
        for name in names.collect::<BTreeSet<_>>() {
            by_name.entry(name.clone()).or_default().push((before.value(name), after.value(name)));
        }
    }
    by_name
}

/// Returns the wanted stashes, and notes for the report whether others' changes are kept or a stash cannot come back.
fn reverse_stashes(draft: &mut UndoDraft<'_>, folder: &Path, steps: &[Step], present: &RefState) -> Vec<ReflogEntry> {
    let mut stashes = present.stashes.clone();
    for Step { before, after, .. } in steps.iter().rev() {
        if stashes != after.stashes {
            draft.merged.insert(folder.join(stash::REF));
        }
        let has_added_none =
            !after.is_newest_stash_pruned && after.stashes.iter().all(|it| before.stashes.contains(it));
        if before.is_newest_stash_pruned && has_added_none {
            draft.left.insert(folder.join(stash::REF), Reason::CommitPruned);
        }
        stashes = stash::reverse(&stashes, &before.stashes, &after.stashes);
    }
    stashes
}
