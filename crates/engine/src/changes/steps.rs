//! Finds the call or prompt that made a logged change, and describes it. Every function here blocks.

use std::collections::hash_map::{Entry, HashMap};

use cairn_kernel::{Event, Fact, Seq, State, Text, execution_tree};
use cairn_protocol::{FileDiff, SessionId, TracedStep};
use cairn_store::{MessageSelection, Store};
use cairn_workspace::changes::Change;

use super::history::{ChangeSource, FileHistory};
use super::{diff, turns, undone};
use crate::Result;

/// A prompt's parts follow it directly, and there are no more than this.
const MOST_PARTS: Seq = 512;

/// A call, a merge or a review that changed files.
pub(crate) struct ChangingStep {
    pub(crate) cause: Event,
    /// Its changes are those from this event on.
    pub(crate) from: Seq,
    changes: Vec<Change>,
}

impl ChangingStep {
    pub(crate) fn diff(&self, store: &Store) -> Result<Vec<FileDiff>> {
        diff::patches(store, &self.changes)
    }
}

/// The steps that have changed files and are not undone, oldest first.
pub(crate) fn in_effect(store: &Store, state: &State) -> Result<Vec<ChangingStep>> {
    let (id, mut steps) = (&state.info.id, Vec::<ChangingStep>::new());
    let (transcript, mut history) =
        (store.transcript(id, MessageSelection::From(0))?, FileHistory::read(store, state, ..)?);
    history.drop_imported();
    history.records.retain(|it| matches!(it.source, ChangeSource::Call(_)) && it.position < undone::files_from(state));
    history.records.sort_by_key(|record| record.position);
    for record in history.records {
        let Some(changed) = event(store, id, Some(record.seq))? else { continue };
        let Some(cause) = cause(store, &changed)?.filter(|cause| transcript.owner(cause.seq).is_some()) else {
            continue;
        };
        let changes = record.changes.into_iter().filter(|change| !change.path.iter().any(|name| name == ".git"));
        let changes: Vec<_> = changes.collect();
        match steps.last_mut().filter(|last| last.cause.seq == cause.seq) {
            Some(last) => last.changes.extend(changes),
            None if changes.is_empty() => {}
            None => steps.push(ChangingStep { cause, from: record.position, changes }),
        }
    }
    Ok(steps)
}

pub(super) fn event(store: &Store, id: &SessionId, seq: Option<Seq>) -> Result<Option<Event>> {
    Ok(seq.map(|seq| store.events(id, seq..=seq)).transpose()?.and_then(|mut events| events.pop()))
}

/// The call that made the changes of an event. For a merge, or for hunks that were taken back, it is their prompt.
pub(super) fn cause(store: &Store, changed: &Event) -> Result<Option<Event>> {
    let began = event(store, &changed.session, changed.fact.began())?;
    let began = began.filter(|it| matches!(it.fact, Fact::ToolStarted {} | Fact::PromptDelivered(_)));
    event(store, &changed.session, changed.parent.or(began.and_then(|began| began.parent)))
}

/// The arguments that the call which `cause` made really had, if a hook changed them.
pub(super) fn changed_arguments(store: &Store, cause: &Event) -> Result<Option<Text>> {
    let mut changed = None;
    for seq in cause.seq + 1.. {
        match event(store, &cause.session, Some(seq))? {
            Some(Event { parent, fact, .. }) if parent == Some(cause.seq) => {
                fact.update_changed_arguments(&mut changed);
                if matches!(fact, Fact::ToolFinished(_)) {
                    break;
                }
            }
            None | Some(Event { fact: Fact::StepStarted(_), .. }) => break,
            Some(_) => {}
        }
    }
    Ok(changed)
}

/// The turns of each session that [`describe`] has read.
pub(crate) type KnownTurns = HashMap<SessionId, Vec<turns::TurnStart>>;

/// It reads events and not messages, so it also describes a step that has been undone.
pub(crate) fn describe(store: &Store, cause: &Event, known: &mut KnownTurns) -> Result<Option<TracedStep>> {
    let id = &cause.session;
    let Some(info) = store.info(id)? else { return Ok(None) };
    let step = event(store, id, cause.parent)?;
    let prompt = if let Some(step) = &step { event(store, id, step.parent)? } else { Some(cause.clone()) };
    let Some(Event { seq, fact: Fact::PromptQueued(prompt), .. }) = prompt else { return Ok(None) };

    let mut words = Vec::new();
    for seq in seq + 1..seq + MOST_PARTS {
        let Some(Event { fact: part @ Fact::PromptPart(_), .. }) = event(store, id, Some(seq))? else { break };
        words.extend(part.searchable_text().map(str::to_owned));
    }
    let hidden_from = info.revert.as_ref().filter(|it| it.conversation).map_or(Seq::MAX, |revert| revert.from);
    let turns = match known.entry(id.clone()) {
        Entry::Occupied(turns) => turns.into_mut(),
        Entry::Vacant(place) => place.insert(turns::read(store, id)?),
    };
    let turn = turns.iter().position(|turn| turn.message == prompt.message && turn.position < hidden_from);
    let mut traced = TracedStep {
        session_id: id.clone(),
        title: info.title,
        message_id: prompt.message,
        seq: cause.seq,
        turn: turn.map(|index| index + 1),
        prompt: prompt.command.unwrap_or_else(|| words.join("\n\n")),
        intent: None,
        model: None,
        call: None,
        changed_by_hook: false,
        time: cause.time,
    };
    if let (Fact::ToolCalled(call), Some(Event { seq, fact: Fact::StepStarted(start), .. })) = (&cause.fact, step) {
        let fallback = |event: Event| if let Fact::Retried { fallback, .. } = event.fact { fallback } else { None };
        let model = store.events(id, seq..cause.seq)?.into_iter().rev().find_map(fallback).unwrap_or(start.model);
        let created = event(store, id, Some(1))?;
        let mut as_run = cause.clone();
        if let (Fact::ToolCalled(call), Some(arguments)) = (&mut as_run.fact, changed_arguments(store, cause)?) {
            (call.arguments, traced.changed_by_hook) = (arguments, true);
        }
        traced.call = execution_tree(id, created.iter().chain([&as_run])).pop().map(|node| node.label);
        traced.model = start.purpose.asks_model().then(|| model.to_string());
        (traced.message_id, traced.intent) = (start.message, call.intent.clone());
    }
    Ok(Some(traced))
}
