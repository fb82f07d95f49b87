//! Undo and redo in two halves: working out a plan to log, and carrying a logged plan out. Every call blocks.

use std::collections::BTreeSet;
use std::path::Path;

use cairn_kernel::fact::{Certainty, LeftAlone, Revert};
use cairn_kernel::{Fact, Seq, State};
use cairn_protocol::{RestoreReport, RevertScope, RevertSession};
use cairn_store::Store;
use cairn_workspace::snapshot::{self, Conflicts, Plan};

use super::ledger::{Ledger, Source, root};
use super::snapshots::Registry;
use super::{diff, point, report, stored};
use crate::Result;

const UNATTRIBUTED: &str = "it changed under a background job, a call that was cut off or a command of your own";
const IMPORTED: &str = "imported messages come without copies of the files that they changed";

/// What is about to be done to the files.
#[derive(Default)]
pub(crate) struct Intent {
    ledger: Ledger,
    plan: Plan,
    left: Vec<LeftAlone>,
}

impl Intent {
    /// Reverses what was logged from `seq` on.
    fn since(store: &Store, state: &State, seq: Seq, wanted: fn(Source) -> bool, conflicts: Conflicts) -> Result<Self> {
        let ledger = Ledger::read(store, state, seq..)?;
        let plan = snapshot::plan(store, &root(state), &ledger.changes(wanted), conflicts)?;
        let passed_over = ledger.changes(|source| source == Source::Call(Certainty::Unattributed) && !wanted(source));
        let passed_over: BTreeSet<_> = passed_over.iter().map(|change| &change.path).collect();
        let mut left = stored::left(&plan.left);
        left.extend(
            passed_over.into_iter().map(|path| LeftAlone { path: stored::name(path), reason: UNATTRIBUTED.into() }),
        );
        Ok(Self { ledger, plan, left })
    }

    pub(crate) fn report(&self, failed: &[LeftAlone]) -> RestoreReport {
        report::report(&self.ledger, &self.plan, &self.left, failed)
    }
}

pub(crate) fn plan_undo(store: &Store, state: &State, request: &RevertSession) -> Result<(Fact, Intent)> {
    let point = point::find(store, state, &request.message_id, request.part_id.as_ref())?;
    let mut intent = match (request.scope, request.force) {
        (RevertScope::Conversation, _) => Intent::default(),
        (_, false) => Intent::since(store, state, point.seq, Source::is_attributed, Conflicts::Leave)?,
        (_, true) => {
            Intent::since(store, state, point.seq, |source| source != Source::FoundBack, Conflicts::Overwrite)?
        }
    };
    if point.is_imported && request.scope != RevertScope::Conversation {
        intent.ledger.gaps.push(IMPORTED.into());
    }
    let conversation = request.scope != RevertScope::Files;
    let mut revert = Revert {
        message: point.message,
        part: point.part,
        from: point.position,
        conversation,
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
    Ok((Fact::Reverted(Box::new(revert)), intent))
}

/// Nothing if there is no undo to take back.
pub(crate) fn plan_redo(store: &Store, state: &State) -> Result<Option<(Fact, Intent)>> {
    let Some(revert) = &state.info.revert else { return Ok(None) };
    let intent = Intent::since(store, state, revert.first, |source| source == Source::Restore, Conflicts::Leave)?;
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
