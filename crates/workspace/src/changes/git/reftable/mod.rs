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
use super::reflogs::NamedRefs;
use super::refs::{Refs, Steps, differing};
use super::{History, common_folder, heads, operation_refs, operation_state, reflogs, stash};
use crate::changes::draft::UndoDraft;
use crate::changes::{self, Conflicts, Reason, Version};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{} is missing, damaged, too large or in an unknown format", .0.display())]
    Unreadable(PathBuf),
    #[error("a ref or a reflog entry does not fit the reftable format")]
    Unwritable,
    #[error(transparent)]
    Changes(#[from] changes::Error),
}

impl Error {
    fn into_reason(self) -> Result<Reason, changes::Error> {
        match self {
            Self::Changes(error) => Reason::of(error),
            error => Ok(Reason::Failed(error.to_string())),
        }
    }
}

pub(super) struct Reversed<'a> {
    pub(super) refs: Refs<'a>,
    /// If the stash changes, its newest commit now and after the plan.
    pub(super) stash: Option<(Value, Value)>,
    /// Whether the commit that is checked out is not restored.
    pub(super) head_stays: bool,
}

/// `None` if the changes touched no reftable, or if its tables cannot be read or written. Its files are then restored
/// without any check if nobody else has changed them, and are otherwise left.
pub(super) fn reverse<'a>(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'a>,
) -> Result<Option<Reversed<'a>>, changes::Error> {
    let folder = commits.folder.join(REFTABLE);
    let files = draft.paths_in(&folder);
    if files.is_empty() || !commits.absolute.join(REFTABLE).join(TABLE_LIST).exists() {
        return Ok(None);
    }
    let has_later_changes = files.iter().any(|path| draft.left.contains_key(path) || draft.overwritten.contains(path));
    let files_can_be_restored = !has_later_changes && has_all_tables(draft, &folder.join(TABLE_LIST))?;
    let mut reversal = Reversal { commits, files_can_be_restored };
    let reason = match reversal.plan(draft) {
        Ok(reversed) => return Ok(Some(reversed)),
        Err(error) if reversal.files_can_be_restored => {
            tracing::warn!(%error, "refs are restored unchecked");
            return Ok(None);
        }
        Err(error) => error.into_reason()?,
    };
    draft.paths_in(&folder).iter().for_each(|path| draft.forget(path));
    draft.leave(&folder, reason);
    Ok(None)
}

/// By name, the values and the reflogs of all refs. `version` chooses between the present files and the planned ones.
pub(super) fn values_and_logs<'a>(
    draft: &UndoDraft<'a>,
    commits: &Commits<'_>,
    version: fn(&UndoDraft<'a>, &Path) -> Result<Version, changes::Error>,
) -> Result<Result<NamedRefs, Reason>, changes::Error> {
    let list = version(draft, &commits.folder.join(REFTABLE).join(TABLE_LIST))?;
    match Versions::new(commits.history, commits.folder).read(draft, &list) {
        Ok(state) => Ok(Ok((state.values.clone(), state.logs_below("")))),
        Err(error) => error.into_reason().map(Err),
    }
}

/// The commit that the reflog of `HEAD` shows before and after each step of `history`, and the one that it shows now.
/// There are no steps if the tables cannot be read, which [`reverse`] handles.
pub(super) fn logged_commits(
    draft: &UndoDraft<'_>,
    history: &History<'_>,
    folder: &Path,
) -> Result<(Vec<(Value, Value)>, Value), changes::Error> {
    let (versions, commit) = (Versions::new(history, folder), |state: &RefState| state.logged_commit().map(Into::into));
    match versions.steps(draft).and_then(|steps| Ok((steps, versions.present(draft)?))) {
        Ok((steps, now)) => {
            Ok((steps.iter().map(|it| (commit(&it.before), commit(&it.after))).collect(), commit(&now)))
        }
        Err(error) => error.into_reason().map(|_| Default::default()),
    }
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
    files_can_be_restored: bool,
}

impl<'a> Reversal<'a, '_> {
    fn plan(&mut self, draft: &mut UndoDraft<'_>) -> Result<Reversed<'a>, Error> {
        let (commits, folder) = (self.commits, self.commits.folder);
        let versions = Versions::new(self.commits.history, folder);
        let (steps, present) = (versions.steps(draft)?, versions.present(draft)?);

        let mut refs = Refs::in_reftable(draft, folder, steps_by_name(&steps), &present.values);
        let before_checks = refs.values.clone();
        let earlier = steps.first().map(|step| step.before.logs_below("refs/remotes")).unwrap_or_default();
        commits.check(draft, &mut refs, &present.logs_below("refs/remotes"), &earlier);
        let head_stays = self.keep_checked_out(draft, &mut refs, &steps, &present)?;
        if head_stays {
            operation_state::leave(draft, folder, Reason::HeadStays);
        }
        operation_refs::keep_refs(draft, folder, &mut refs);
        commits.keep_taken_names(draft, &mut refs);

        let (common, dropped) = (self.common_states(draft)?, reflogs::dropped_commits(draft, commits, &refs));
        let logs = LogReversal { folder, steps: &steps, present: &present, refs: &refs, common, head_stays, dropped };
        let mut logs = logs.wanted(draft);
        let has_pruned_entries = reflogs::remove_pruned(draft, commits, &mut logs, |name| present.log(name));
        let mut stashes = reverse_stashes(draft, folder, &steps, &present);
        let stash_left = (stashes != present.stashes())
            .then(|| stash::check(draft, commits, &present.stashes(), &mut stashes))
            .flatten();
        draft.left.extend(stash_left.clone().map(|reason| (folder.join(stash::REF), reason)));
        let newest_stash = stashes.last().map(|stash| stash.commit.clone());
        let stash = (stashes != present.stashes()).then(|| (present.value(stash::REF.as_ref()), newest_stash));

        let names = refs.values.keys().map(PathBuf::as_path);
        let is_forced = names.chain([Path::new(HEAD)]).any(|name| reflogs::is_forced(draft, folder, name));
        self.files_can_be_restored &=
            refs.values == before_checks && !is_forced && !head_stays && stash_left.is_none() && !has_pruned_entries;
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
        let versions = Versions::new(self.commits.history, common);
        Ok(Some((versions.present(draft)?, versions.eventual(draft)?)))
    }

    /// Leaves `HEAD` if someone has committed since or a rebase or merge requires it, and each branch that someone has
    /// checked out since. Returns whether the commit that is checked out stays.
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
            operation_state::leave(draft, folder, Reason::HeadStays);
        }
        let required = operation_state::reason_to_keep_head(draft, folder);
        for (name, reason) in [head.to_owned()].into_iter().chain(present.branch()).zip(required.iter().cycle()) {
            if refs.is_moving(&name) {
                refs.leave(draft, &name, reason.clone());
            }
        }

        let mut checked_out = self.checked_out_elsewhere(draft)?;
        checked_out.extend(operation_refs::being_rebased(draft, folder)?);
        checked_out.extend(present.branch().filter(|name| {
            let first = steps.iter().find(|step| step.changes(name));
            !refs.is_moving(head) && first.is_some_and(|step| step.before.branch().as_ref() != Some(name))
        }));
        refs.leave_checked_out(draft, &checked_out);

        let is_back = |first: &Step| {
            first.before.value(head) == present.value(head) && !present.has_other_commit_than(&first.before)
        };
        let has_switched = !refs.is_moving(head)
            && !steps.first().is_some_and(is_back)
            && last.is_some_and(|last| last.value(head) != present.value(head));
        Ok(has_switched || required.is_some() || is_left(draft, &present.value_after(refs, head)))
    }

    /// The branches that linked working trees have checked out. A tree does not count if the recorded changes were made
    /// in it, it is still on the same branch as after them, and nothing keeps the plan from restoring its `HEAD`.
    fn checked_out_elsewhere(&self, draft: &UndoDraft<'_>) -> Result<Vec<PathBuf>, Error> {
        let heads = heads::all(draft.root, self.commits.folder);
        let staying = heads.iter().filter(|head| !draft.changes.contains_key(*head)).filter_map(|head| head.parent());
        let mut branches = Vec::new();
        for folder in staying.filter(|folder| *folder != self.commits.folder) {
            let versions = Versions::new(self.commits.history, folder);
            let (steps, present) = (versions.steps(draft)?, versions.present(draft)?);
            let is_head_left = operation_state::reason_to_keep_head(draft, folder).is_some()
                || (steps.iter().any(|step| step.changes(HEAD.as_ref())) && has_later_commit(draft, &steps, &present));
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
