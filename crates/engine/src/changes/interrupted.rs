//! Finishes an undo or redo that a crash interrupted, and builds the report that its caller never got.

use std::path::Path;

use cairn_kernel::fact::{LeftAlone, Revert};
use cairn_kernel::{Event, Fact, Seq, State};
use cairn_protocol::{RestoreOutcome, RestoreReport, RevertScope, UndoTarget};
use cairn_store::Store;
use cairn_workspace::Environment;
use cairn_workspace::changes::{self, Change};

use super::history::FileHistory;
use super::{report, steps, stored, turns};
use crate::Result;

const NO_FOLDER: &str = "the session's folder is no longer at its path";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Undo,
    Redo,
}

/// Applies the rest of the plan logged at `seq`, in the `folder` where the worktree is now. If that is `None`, no file
/// is written. Returns the files that could not be written.
pub(crate) fn finish(
    store: &Store,
    state: &State,
    environment: &Environment,
    seq: Seq,
    folder: Option<&Path>,
) -> Result<Vec<LeftAlone>> {
    let history = FileHistory::read(store, state, seq..)?;
    let plan = history.plan_at(seq);
    let no_folder = |it: &Change| LeftAlone { path: stored::name(&it.path), reason: NO_FOLDER.into() };
    Ok(match folder {
        Some(root) => stored::left(&changes::resume(store, root, environment, plan)),
        None => plan.iter().map(no_folder).collect(),
    })
}

/// An interrupted undo or redo that has now been finished.
pub(crate) struct Resumed {
    /// The event with its plan.
    pub(crate) seq: Seq,
    pub(crate) direction: Direction,
    pub(crate) target: Option<UndoTarget>,
    report: RestoreReport,
}

impl Resumed {
    /// The undo or redo that crash recovery finished, in this process or in another. `None` once a retry has been given
    /// its report, or after a new prompt, undo or redo.
    pub(crate) fn unreported(store: &Store, state: &State) -> Result<Option<Self>> {
        let end = steps::event(store, &state.info.id, state.unreported_restore)?;
        let Some(Event { parent: Some(seq), fact: Fact::FilesRestored { left: failed, .. }, .. }) = end else {
            return Ok(None);
        };
        let first = state.info.revert.as_ref().map_or(seq, |revert| revert.first);
        let facts = store.events(&state.info.id, first..=seq)?.into_iter().map(|event| event.fact);
        let mut moves: Vec<_> =
            facts.filter(|fact| matches!(fact, Fact::Reverted(_) | Fact::Unreverted { .. })).collect();
        let (direction, target, skipped) = match (moves.pop(), moves.pop()) {
            (Some(Fact::Reverted(revert)), earlier) => {
                let is_redo = matches!(earlier, Some(Fact::Reverted(earlier)) if moves_forwards(&earlier, &revert));
                let direction = if is_redo { Direction::Redo } else { Direction::Undo };
                (direction, Some(target_of(store, state, &revert)?), revert.left)
            }
            (Some(Fact::Unreverted { left, .. }), _) => (Direction::Redo, None, left),
            _ => (Direction::Redo, None, Vec::new()),
        };
        let report = report::of_logged(FileHistory::read(store, state, seq..=seq)?.plan_at(seq), &skipped, &failed);
        Ok(Some(Self { seq, direction, target, report }))
    }

    fn headline(&self) -> String {
        let what = if self.direction == Direction::Undo { "An undo" } else { "A redo" };
        format!("{what} that was cut off has now been finished.")
    }

    /// For a user who has asked for something else.
    pub(crate) fn notices(&self) -> Vec<String> {
        let left = self.report.files.iter().filter(|row| row.outcome == RestoreOutcome::Left);
        let left = left.filter_map(|row| Some(format!("It left {} as it is: {}.", row.file, row.reason.as_ref()?)));
        [self.headline()].into_iter().chain(left).collect()
    }

    /// For a user who has repeated the request. After a dry run, the next request gets the report again.
    pub(crate) fn into_report(self, is_dry_run: bool) -> RestoreReport {
        let what = if self.direction == Direction::Undo { "undo" } else { "redo" };
        let next = match is_dry_run {
            true => format!("The next {what} only repeats this report, and the one after it goes one turn further."),
            false => "Repeat the command to go one turn further.".to_owned(),
        };
        let warning = format!("{} Nothing else was changed. {next}", self.headline());
        RestoreReport { warnings: vec![warning], resumed: true, ..self.report }
    }
}

fn files_from(revert: &Revert) -> Seq {
    revert.files_from.unwrap_or(revert.from)
}

/// A redo of one turn is logged as an undo to a later point.
fn moves_forwards(earlier: &Revert, later: &Revert) -> bool {
    files_from(later) > files_from(earlier) || (earlier.conversation && later.from > earlier.from)
}

fn target_of(store: &Store, state: &State, revert: &Revert) -> Result<UndoTarget> {
    let (scope, position) = match files_from(revert) {
        files if !revert.conversation || files < revert.from => (RevertScope::Files, files),
        files if files > revert.from && revert.plan.is_empty() => (RevertScope::Conversation, revert.from),
        _ => (RevertScope::Both, revert.from),
    };
    let turns = turns::read(store, &state.info.id)?;
    let turn = turns.partition_point(|turn| turn.position <= position).max(1);
    let (message_id, part_id) = match turns.get(turn - 1).filter(|_| position < revert.from) {
        Some(start) => (start.message.clone(), None),
        None => (revert.message.clone(), revert.part.clone()),
    };
    Ok(UndoTarget { message_id, part_id, scope, turn, turns: turns.len() })
}
