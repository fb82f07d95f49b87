//! Diffs of imported turns. The contents of their files are not in this store, so the diffs come from their messages.

use std::ops::RangeInclusive;

use cairn_kernel::conversation::{join_diffs, reported_diffs};
use cairn_kernel::{Fact, Role, Seq, State};
use cairn_protocol::FileDiff;
use cairn_store::{MessageSelection, Store};
use serde::{Deserialize, Serialize};

use super::history::FileHistory;
use super::{cache, turns, undone};
use crate::Result;

/// The position of the first imported message in `range`, and what those messages changed. `history` holds the records
/// of that range.
pub(super) fn diffs(
    store: &Store,
    state: &State,
    history: &FileHistory,
    range: RangeInclusive<Seq>,
) -> Result<Option<(Seq, Vec<FileDiff>)>> {
    let logged: Vec<_> = history.records.iter().filter(|it| it.is_imported).map(|it| it.position).collect();
    diffs_of_turns(store, state, &logged, range)
}

/// The result of [`unrecorded_counts`], with what it was computed from.
#[derive(Serialize, Deserialize)]
struct CachedCounts {
    imports_changed: Seq,
    undone_from: Option<Seq>,
    files: Option<Vec<FileDiff>>,
}

/// What the turns that came with an export have changed, for each file and without patches. `None` if there are no such
/// turns. Those of an imported log are not among them, since they have records of their changes.
///
/// Reading the turns takes long, so the result is cached in the store until they change.
pub(super) fn unrecorded_counts(store: &Store, state: &State) -> Result<Option<Vec<FileDiff>>> {
    let Some(imports_changed) = state.imports_changed else { return Ok(None) };
    let (name, undone_from) = (format!("imported-counts:{}", state.info.id), undone_before_import(store, state, &[])?);
    let is_current = |it: &CachedCounts| (it.imports_changed, it.undone_from) == (imports_changed, undone_from);
    if let Some(cached) = cache::load(store, &name).filter(is_current) {
        return Ok(cached.files);
    }
    let without_patch = |diff| FileDiff { patch: String::new(), ..diff };
    let diffs = diffs_of_turns(store, state, &[], 0..=Seq::MAX)?;
    let files = diffs.map(|(_, diffs)| join_diffs(diffs.into_iter().map(without_patch).collect()));
    let counts = CachedCounts { imports_changed, undone_from, files };
    cache::save(store, &name, &counts);
    Ok(counts.files)
}

/// `logged` has the positions of the imported records.
fn diffs_of_turns(
    store: &Store,
    state: &State,
    logged: &[Seq],
    range: RangeInclusive<Seq>,
) -> Result<Option<(Seq, Vec<FileDiff>)>> {
    let prompts = store.user_messages(&state.info.id)?;
    let end = range.end().saturating_add(1).min(undone_before_import(store, state, logged)?.unwrap_or(Seq::MAX));
    let turns = turns::of(&prompts);
    let ends = turns.iter().skip(1).map(|turn| turn.position).chain([state.seq + 1]);
    let spans = turns.iter().zip(ends).filter_map(|(turn, next)| {
        let is_imported = matches!(prompts.get(turn.position).map(|it| &it.role), Some(Role::Imported { .. }))
            || logged.iter().any(|at| (turn.position..next).contains(at));
        let span = turn.position.max(*range.start())..next.min(end);
        (is_imported && !span.is_empty()).then_some((span, next <= end))
    });
    let spans: Vec<_> = spans.collect();
    let Some(first) = spans.first().map(|(span, _)| span.start) else { return Ok(None) };
    let transcript = store.transcript(&state.info.id, MessageSelection::From(first))?;
    let diffs = spans.into_iter().map(|(span, is_whole)| reported_diffs(state, &transcript.within(span), is_whole));
    Ok(Some((first, diffs.flatten().collect())))
}

/// The position from which an undo that came with the import has restored files. A local undo leaves an imported turn's
/// files alone. `logged` has the positions of the imported records.
fn undone_before_import(store: &Store, state: &State, logged: &[Seq]) -> Result<Option<Seq>> {
    let Some(revert) = &state.info.revert else { return Ok(None) };
    if logged.contains(&revert.first) {
        return Ok(Some(undone::files_from(state)));
    }
    Ok(match store.events(&state.info.id, revert.first..=revert.first)?.pop().map(|event| event.fact) {
        Some(Fact::Reverted(first)) if first.imported => Some(first.from),
        _ => None,
    })
}
