//! Undo and redo in two phases: making a plan to log, and applying a logged plan. Every function here blocks.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use cairn_kernel::fact::{Certainty, FileChange, LeftAlone, Revert};
use cairn_kernel::{Fact, Seq, State};
use cairn_protocol::{RestoreReport, RevertScope, RevertSession, UndoTarget};
use cairn_store::Store;
use cairn_workspace::Environment;
use cairn_workspace::changes::{self, Change, Conflicts, PlanContext, UndoPlan};

use super::author::changed_elsewhere;
use super::history::{ChangeSource, FileHistory, root};
use super::{diff, keep, point, report, stored, undone};
use crate::Result;

const UNATTRIBUTED: &str = "your own command changed it, or it is not known who did";
const IMPORTED: &str = "the changes of imported turns were made to other files than these, and are left";

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(crate) store: &'a Store,
    pub(crate) state: &'a State,
    /// For running git.
    pub(crate) environment: &'a Environment,
}

/// What an undo or redo will do to the files.
#[derive(Default)]
pub(crate) struct RestorePlan {
    history: FileHistory,
    plan: UndoPlan,
    left: Vec<LeftAlone>,
    /// The files whose inferred changes an earlier undo has reversed.
    no_longer_inferred: HashSet<String>,
}

impl RestorePlan {
    /// Reverses what was logged from `seq` on.
    fn since(
        planner: Planner<'_>,
        seq: Seq,
        wanted: fn(ChangeSource) -> bool,
        conflicts: Conflicts,
        keep: &[String],
    ) -> Result<Self> {
        let Planner { store, state, environment } = planner;
        let mut history = FileHistory::read(store, state, seq..)?;
        if history.drop_imported() {
            history.gaps.push(IMPORTED.into());
        }
        let mut records = history.by_record(wanted);
        let mut left = keep::take_out(&mut records, keep, keep::KEPT);
        if conflicts == Conflicts::Leave {
            let busy = changed_elsewhere(store, &state.info.id)?;
            let busy: Vec<_> = busy.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            left.extend(keep::take_out(&mut records, &busy, keep::STILL_CHANGING));
        }
        let kept_paths: HashSet<_> = left.iter().map(|file| stored::path(&file.path)).collect();
        let mut kept = if left.is_empty() { Vec::new() } else { history.changes(wanted) };
        kept.retain(|change| kept_paths.contains(&change.path));
        let sources = history.records.iter().map(|record| record.source).filter(|source| wanted(*source)).enumerate();
        let restores = sources.filter(|(_, source)| *source == ChangeSource::Restore).map(|(index, _)| index).collect();
        let context = PlanContext { kept, restores };
        let plan = changes::plan_with(store, &root(state), environment, &records, &context, conflicts)?;
        let passed_over =
            history.changes(|source| source == ChangeSource::Call(Certainty::Unattributed) && !wanted(source));
        let passed_over = passed_over.iter().filter(|change| change.is_of_file());
        // Of the many files in a git folder, only the folder is named.
        let named = passed_over.map(|it| it.path.ancestors().find(|above| above.ends_with(".git")).unwrap_or(&it.path));
        let unattributed = |path: &Path| LeftAlone { path: stored::name(path), reason: UNATTRIBUTED.into() };
        left.extend(stored::left(&plan.left));
        left.extend(BTreeSet::from_iter(named).into_iter().map(unattributed));
        Ok(Self { history, plan, left, no_longer_inferred: undone::inferred_and_reversed(store, state, seq)? })
    }

    /// Makes the files as they were after event `seq`, and keeps other people's edits.
    pub(crate) fn back_to(planner: Planner<'_>, seq: Seq) -> Result<Self> {
        Self::since(planner, seq + 1, ChangeSource::is_attributed, Conflicts::Leave, &[])
    }

    /// Applies a plan whose changes the log has in another form. Returns the files that could not be written.
    pub(crate) fn apply_unlogged(&self, store: &Store, state: &State) -> Vec<LeftAlone> {
        stored::left(&changes::apply(store, &root(state), &self.plan.changes).left)
    }

    /// Call this before the plan is logged, so that the session refers to these copies too.
    pub(crate) fn save_large_files(&self, store: &Store, state: &State) -> Result<()> {
        Ok(self.plan.save_large_files(store, &root(state))?)
    }

    fn written(&self, changes: &[Change]) -> Vec<FileChange> {
        let shown: HashSet<_> = self.history.shown(|_| true).into_iter().map(|change| change.path).collect();
        let ignored = changes.iter().map(|change| change.path.clone()).filter(|path| !shown.contains(path));
        stored::write(changes, &ignored.collect())
    }

    pub(crate) fn report(&self, failed: &[LeftAlone]) -> RestoreReport {
        let mut report = report::of(&self.history, &self.plan, &self.left, failed);
        report.files.iter_mut().for_each(|row| row.inferred &= !self.no_longer_inferred.contains(&row.file));
        report
    }
}

pub(crate) fn plan_undo(
    planner: Planner<'_>,
    target: &UndoTarget,
    request: &RevertSession,
) -> Result<(Fact, RestorePlan)> {
    let Planner { store, state, .. } = planner;
    let point = point::find(store, state, &target.message_id, target.part_id.as_ref())?;
    let (wanted, conflicts): (fn(ChangeSource) -> bool, _) = if request.force {
        (|source| source != ChangeSource::FoundBack, Conflicts::Overwrite)
    } else {
        (ChangeSource::is_attributed, Conflicts::Leave)
    };
    let files = target.scope != RevertScope::Conversation;
    let mut restore = if files {
        RestorePlan::since(planner, point.seq, wanted, conflicts, &request.keep)?
    } else {
        RestorePlan::default()
    };
    if point.is_imported && files && !restore.history.gaps.iter().any(|gap| gap == IMPORTED) {
        restore.history.gaps.push(IMPORTED.into());
    }
    let conversation = target.scope != RevertScope::Files;
    let mut revert = Revert {
        message: point.message,
        part: point.part,
        from: point.position,
        conversation,
        files_from: None,
        imported: false,
        plan: restore.written(&restore.plan.changes),
        left: restore.left.clone(),
        found_back: restore.written(&restore.plan.found_back),
        todos: if conversation { point::todos_before(store, state, point.seq)? } else { state.todos.clone() },
        diff: diff::undone_patch(store, &restore.history.shown(ChangeSource::is_the_agents)),
    };
    // An undo of files only must keep hiding the messages that an earlier undo hid.
    if let Some(earlier) = state.info.revert.clone().filter(|earlier| earlier.conversation && !conversation) {
        revert =
            Revert { message: earlier.message, part: earlier.part, from: earlier.from, conversation: true, ..revert };
    }
    let files_from = if files { point.seq } else { undone::files_from(state) };
    revert.files_from = (files_from != revert.from).then_some(files_from);
    Ok((Fact::Reverted(Box::new(revert)), restore))
}

/// `None` if there is no undo to take back.
pub(crate) fn plan_redo(planner: Planner<'_>) -> Result<Option<(Fact, RestorePlan)>> {
    let Some(revert) = &planner.state.info.revert else { return Ok(None) };
    let restore =
        RestorePlan::since(planner, revert.first, |source| source == ChangeSource::Restore, Conflicts::Leave, &[])?;
    Ok(Some((Fact::Unreverted { plan: restore.written(&restore.plan.changes), left: restore.left.clone() }, restore)))
}

/// Applies the plan logged at `seq`. Returns the files that could not be written.
pub(crate) fn carry_out(store: &Store, state: &State, seq: Seq) -> Result<Vec<LeftAlone>> {
    let history = FileHistory::read(store, state, seq..)?;
    Ok(stored::left(&changes::apply(store, &root(state), history.plan_at(seq)).left))
}
