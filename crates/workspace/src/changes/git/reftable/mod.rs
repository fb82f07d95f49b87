//! Reverses changes to refs that are kept in a reftable, where a few binary files hold all refs and reflogs.
//!
//! Those files are restored like any others if nobody else has changed a ref since and every ref may go back. Otherwise
//! the plan adds one table, which holds only the refs and reflog entries that change. Cairn reads and writes the tables
//! itself, since git's commands cannot list every ref or write a whole reflog.

mod decode;
mod encode;
mod logs;
mod state;
mod versions;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::logs::LogReversal;
use self::state::RefState;
use self::versions::{Step, Versions};
use super::commits::Commits;
use super::formats::{HEAD, REFTABLE, ReflogEntry, TABLE_LIST, Value, branch_named, listed_tables};
use super::refs::{Refs, Steps, differing};
use super::{History, common_folder, heads, is_locked, reflogs, stash};
use crate::changes::draft::UndoDraft;
use crate::changes::{self, Conflicts, Reason};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{} is missing, damaged, too large or in an unknown format", .0.display())]
    Unreadable(PathBuf),
    #[error("a ref or a reflog entry does not fit the reftable format")]
    Unwritable,
    #[error(transparent)]
    Changes(#[from] changes::Error),
}

pub(super) struct Reversed<'a> {
    pub(super) refs: Refs<'a>,
    /// If the stash changes, its newest commit now and after the plan.
    pub(super) stash: Option<(Value, Value)>,
    /// Whether the commit that is checked out is not restored.
    pub(super) head_stays: bool,
}

/// `None` if the changes touched no reftable, or if it is locked or its tables cannot be read or written. A locked
/// reftable is left. The files of an unreadable one are restored without any check if nobody else has changed them, and
/// are otherwise left.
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
    let mut reversal = Reversal { commits, history, files_can_be_restored };
    let reason = match (!is_locked(draft, &folder.join(TABLE_LIST))).then(|| reversal.plan(draft)) {
        None => Reason::Locked,
        Some(Ok(reversed)) => return Ok(Some(reversed)),
        Some(Err(error)) if reversal.files_can_be_restored => {
            tracing::warn!(%error, "refs are restored unchecked");
            return Ok(None);
        }
        Some(Err(Error::Changes(error))) => Reason::of(error)?,
        Some(Err(error)) => Reason::Failed(error.to_string()),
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
    files_can_be_restored: bool,
}

impl<'a> Reversal<'a, '_> {
    fn plan(&mut self, draft: &mut UndoDraft<'_>) -> Result<Reversed<'a>, Error> {
        let (commits, folder) = (self.commits, self.commits.folder);
        let versions = Versions::new(self.history, folder);
        let (steps, present) = (versions.steps(draft)?, versions.present(draft)?);

        let mut refs = Refs::in_reftable(draft, folder, steps_by_name(&steps), &present.values);
        let before_checks = refs.values.clone();
        let tracking = present.logs.keys().filter(|name| name.starts_with("refs/remotes"));
        commits.check(draft, &mut refs, tracking.map(|name| present.log(name)));
        let head_stays = self.keep_checked_out(draft, &mut refs, &steps, &present)?;
        commits.keep_taken_names(draft, &mut refs);

        let (common, dropped) = (self.common_states(draft)?, reflogs::dropped_commits(draft, commits, &refs));
        let logs = LogReversal { folder, steps: &steps, present: &present, refs: &refs, common, head_stays, dropped };
        let mut logs = logs.wanted(draft);
        let has_pruned_entries = reflogs::remove_pruned(draft, commits, &mut logs, |name| present.log(name));
        let mut stashes = reverse_stashes(draft, folder, &steps, &present);
        let has_pruned_stash = stashes != present.stashes() && stash::remove_pruned(draft, commits, &mut stashes);
        if has_pruned_stash {
            draft.left.insert(folder.join(stash::REF), Reason::CommitPruned);
        }
        let newest_stash = stashes.last().map(|stash| stash.commit.clone());
        let stash = (stashes != present.stashes()).then(|| (present.value(stash::REF.as_ref()), newest_stash));

        let names = refs.values.keys().map(PathBuf::as_path);
        let is_forced = names.chain([Path::new(HEAD)]).any(|name| reflogs::is_forced(draft, folder, name));
        self.files_can_be_restored &=
            refs.values == before_checks && !is_forced && !head_stays && !has_pruned_stash && !has_pruned_entries;
        if !self.files_can_be_restored {
            let mut values: Vec<_> = refs.moving().map(|(name, _, wanted)| (name, wanted)).collect();
            if let Some((_, newest)) = &stash {
                values.push((stash::REF.as_ref(), newest));
                logs.insert(stash::REF.into(), stash::log_content(&stashes));
            }
            write::add_table(draft, &folder.join(REFTABLE), &steps, &present, &values, &logs)?;
        }
        Ok(Reversed { refs, stash, head_stays })
    }

    /// For a linked working tree, the reftable that has its branches: as it is now, and after the plan.
    fn common_states(&self, draft: &UndoDraft<'_>) -> Result<Option<(RefState, RefState)>, Error> {
        let common = common_folder(self.commits.folder);
        if common == self.commits.folder {
            return Ok(None);
        }
        let versions = Versions::new(self.history, common);
        Ok(Some((versions.present(draft)?, versions.eventual(draft)?)))
    }

    /// Leaves `HEAD` if someone has committed since, and each branch that someone has checked out since. Returns
    /// whether the commit that is checked out stays.
    fn keep_checked_out(
        &self,
        draft: &mut UndoDraft<'_>,
        refs: &mut Refs<'_>,
        steps: &[Step],
        present: &RefState,
    ) -> Result<bool, Error> {
        let (folder, common, head) = (self.commits.folder, common_folder(self.commits.folder), Path::new(HEAD));
        let last = after_last_move(steps);
        let is_left = |draft: &UndoDraft<'_>, head: &Value| {
            branch_named(head).is_some_and(|name| draft.left.contains_key(&common.join(name)))
        };
        if refs.is_moving(head) && has_later_commit(draft, steps, present) {
            refs.leave(draft, head, Reason::RefMoved);
        }

        let mut checked_out = self.checked_out_elsewhere(draft)?;
        checked_out.extend(heads::being_rebased(draft, folder)?);
        checked_out.extend(present.branch().filter(|name| {
            let first = steps.iter().find(|step| step.changes(name));
            !refs.is_moving(head) && first.is_some_and(|step| step.before.branch().as_ref() != Some(name))
        }));
        refs.leave_checked_out(draft, &checked_out);

        let has_switched = !refs.is_moving(head) && last.is_some_and(|last| last.value(head) != present.value(head));
        Ok(has_switched || is_left(draft, &present.value_after(refs, head)))
    }

    /// The branches that linked working trees have checked out. A tree does not count if the recorded changes were made
    /// in it, it is still on the same branch as after them, and nothing keeps the plan from restoring its `HEAD`.
    fn checked_out_elsewhere(&self, draft: &UndoDraft<'_>) -> Result<Vec<PathBuf>, Error> {
        let heads = heads::all(draft.root, self.commits.folder);
        let staying = heads.iter().filter(|head| !draft.changes.contains_key(*head)).filter_map(|head| head.parent());
        let mut branches = Vec::new();
        for folder in staying.filter(|folder| *folder != self.commits.folder) {
            let versions = Versions::new(self.history, folder);
            let (steps, present) = (versions.steps(draft)?, versions.present(draft)?);
            let is_head_left = steps.iter().any(|step| step.changes(HEAD.as_ref()))
                && (has_later_commit(draft, &steps, &present)
                    || is_locked(draft, &folder.join(REFTABLE).join(TABLE_LIST)));
            let then = steps.last().and_then(|step| step.after.branch());
            branches.extend(present.branch().filter(|now| is_head_left || Some(now) != then.as_ref()));
        }
        Ok(branches)
    }
}

/// The state after the last step that changed what is checked out.
fn after_last_move(steps: &[Step]) -> Option<&RefState> {
    steps.iter().rfind(|step| step.moves_head()).map(|step| &step.after)
}

/// Whether `HEAD` must stay because someone else has moved it to another commit since the steps. A forced undo
/// overrides that.
fn has_later_commit(draft: &UndoDraft<'_>, steps: &[Step], present: &RefState) -> bool {
    draft.conflicts == Conflicts::Leave
        && after_last_move(steps).is_some_and(|last| present.has_other_commit_than(last))
}

fn steps_by_name(steps: &[Step]) -> Steps {
    let mut by_name = Steps::new();
    for Step { before, after } in steps {
        let names = differing(&before.values, &after.values).filter(|name| *name != Path::new(stash::REF));
        for name in names.collect::<BTreeSet<_>>() {
            by_name.entry(name.clone()).or_default().push((before.value(name), after.value(name)));
        }
    }
    by_name
}

/// Returns the wanted stashes, and notes for the report whether others' changes are kept.
fn reverse_stashes(draft: &mut UndoDraft<'_>, folder: &Path, steps: &[Step], present: &RefState) -> Vec<ReflogEntry> {
    let mut stashes = present.stashes();
    for (before, after) in steps.iter().rev().map(|step| (step.before.stashes(), step.after.stashes())) {
        if stashes != after {
            draft.merged.insert(folder.join(stash::REF));
        }
        stashes = stash::reverse(&stashes, &before, &after);
    }
    stashes
}
