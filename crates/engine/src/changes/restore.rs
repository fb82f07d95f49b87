//! Undo and redo in two halves: working out a plan to log, and carrying a logged plan out. Every call blocks.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use cairn_kernel::fact::{Certainty, LeftAlone, Revert};
use cairn_kernel::{Fact, Seq, State};
use cairn_protocol::{RestoreReport, RevertScope, RevertSession, UndoTarget};
use cairn_store::Store;
use cairn_workspace::snapshot::{self, Conflicts, Plan};

use super::ledger::{Ledger, Source, root};
use super::snapshots::Registry;
use super::{diff, keep, point, report, stored, undone};
use crate::Result;

const UNATTRIBUTED: &str = "it changed under a background job, a call that was cut off or a command of your own";
const IMPORTED: &str = "imported messages come without copies of the files that they changed";

/// What is about to be done to the files.
#[derive(Default)]
pub(crate) struct Intent {
    ledger: Ledger,
    plan: Plan,
    left: Vec<LeftAlone>,
    /// The files whose inferred changes an earlier undo has reversed.
    no_longer_inferred: HashSet<String>,
}

impl Intent {
    /// Reverses what was logged from `seq` on.
    fn since(
        store: &Store,
        state: &State,
        seq: Seq,
        wanted: fn(Source) -> bool,
        conflicts: Conflicts,
        keep: &[String],
    ) -> Result<Self> {
        let ledger = Ledger::read(store, state, seq..)?;
        let mut changes = ledger.changes(wanted);
        let mut left = keep::take_out(&mut changes, keep);
        let plan = snapshot::plan(store, &root(state), &changes, conflicts)?;
        let passed_over = ledger.changes(|source| source == Source::Call(Certainty::Unattributed) && !wanted(source));
        let passed_over: BTreeSet<_> = passed_over.iter().map(|change| &change.path).collect();
        left.extend(stored::left(&plan.left));
        left.extend(
            passed_over.into_iter().map(|path| LeftAlone { path: stored::name(path), reason: UNATTRIBUTED.into() }),
        );
        Ok(Self { ledger, plan, left, no_longer_inferred: undone::inferred_and_reversed(store, state, seq)? })
    }

    pub(crate) fn report(&self, failed: &[LeftAlone]) -> RestoreReport {
        let mut report = report::report(&self.ledger, &self.plan, &self.left, failed);
        report.files.iter_mut().for_each(|row| row.inferred &= !self.no_longer_inferred.contains(&row.file));
        report
    }
}

pub(crate) fn plan_undo(
    store: &Store,
    state: &State,
    target: &UndoTarget,
    request: &RevertSession,
) -> Result<(Fact, Intent)> {
    let point = point::find(store, state, &target.message_id, target.part_id.as_ref())?;
    let mut intent = match (target.scope, request.force) {
        (RevertScope::Conversation, _) => Intent::default(),
        (_, false) => Intent::since(store, state, point.seq, Source::is_attributed, Conflicts::Leave, &request.keep)?,
        (_, true) => Intent::since(
            store,
            state,
            point.seq,
            |source| source != Source::FoundBack,
            Conflicts::Overwrite,
            &request.keep,
        )?,
    };
    if point.is_imported && target.scope != RevertScope::Conversation {
        intent.ledger.gaps.push(IMPORTED.into());
    }
    let conversation = target.scope != RevertScope::Files;
    let mut revert = Revert {
        message: point.message,
        part: point.part,
        from: point.position,
        conversation,
        files_from: None,
        plan: stored::write(&intent.plan.changes),
        left: intent.left.clone(),
        found_back: stored::write(&intent.plan.found_back),
        todos: if conversation { point::todos_before(store, state, point.seq)? } else { state.todos.clone() },
        diff: diff::undone_patch(store, &intent.ledger.changes(Source::is_the_agents)),
    };
    // Rewinding only the files leaves hidden what an earlier undo hid.
    if let Some(earlier) = state.info.revert.clone().filter(|earlier| earlier.conversation && !conversation) {
        revert =
            Revert { message: earlier.message, part: earlier.part, from: earlier.from, conversation: true, ..revert };
    }
    let files_from = if target.scope == RevertScope::Conversation { undone::files_from(state) } else { point.seq };
    revert.files_from = (files_from != revert.from).then_some(files_from);
    Ok((Fact::Reverted(Box::new(revert)), intent))
}

/// Nothing if there is no undo to take back.
pub(crate) fn plan_redo(store: &Store, state: &State) -> Result<Option<(Fact, Intent)>> {
    let Some(revert) = &state.info.revert else { return Ok(None) };
    let intent = Intent::since(store, state, revert.first, |source| source == Source::Restore, Conflicts::Leave, &[])?;
    Ok(Some((Fact::Unreverted { plan: stored::write(&intent.plan.changes), left: intent.left.clone() }, intent)))
}

/// Carries out the plan logged at `seq`, or what a crash left of it. Gives the files that could not be written.
pub(crate) fn carry_out(store: &Store, trees: &Registry, state: &State, seq: Seq) -> Result<Vec<LeftAlone>> {
    let (ledger, root) = (Ledger::read(store, state, seq..)?, root(state));
    let plan = ledger.plan_at(seq);
    let write = || snapshot::apply(store, &root, plan);
    let report = match trees.get(Path::new(&state.info.place.worktree)) {
        Some(snapshots) => snapshots.off_the_books(plan.iter().map(|change| root.join(&change.path)), write),
        None => write(),
    };
    Ok(stored::left(&report.left))
}
