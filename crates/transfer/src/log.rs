//! Imports a session's JSONL log, event for event.

use cairn_engine::{EngineError, Result};
use cairn_kernel::fact::{FileChange, SessionPlace};
use cairn_kernel::{Batch, Event, Fact, Seq, State, Turn};
use cairn_protocol::{MessageId, SessionId};
use cairn_store::Store;

use super::{ImportOutcome, diverged, drop_permits};

/// The events of `log` that are not here yet. The caller holds the session's lock.
pub(super) fn merge(
    store: &Store,
    log: Batch,
    here: &SessionPlace,
    has_parent: bool,
    spare: MessageId,
) -> Result<(Batch, ImportOutcome)> {
    let (state, events) = log.finish();
    let (id, time) = (state.info.id, state.info.updated);
    let mut events = events.into_iter().map(|event| localized(event, here, has_parent)).peekable();
    let (mut batch, outcome) = match store.state(&id)? {
        None => (Batch::new(State::new(id), time), ImportOutcome::New),
        Some(stored) => {
            let conflict = || if stored.info.share.is_some() { differs_from_shared(&id) } else { diverged(&id) };
            let mut last_own_change = 0;
            store.for_each_event(&id, ..=state.seq, |event| {
                if event.fact.file_changes().iter().any(|change| !change.imported) {
                    last_own_change = event.seq;
                }
                let is_same = events.next() == Some(localized(event, here, has_parent));
                if is_same { Ok::<_, EngineError>(()) } else { Err(conflict()) }
            })?;
            if events.peek().is_none() {
                return Ok((Batch::new(stored, time), ImportOutcome::Unchanged));
            }
            // An imported undo restores no files, so it would hide these turns and leave their changes.
            if undoes_back_to(events.clone(), last_own_change) {
                return Err(super::conflict(&id, "the log undoes turns that changed files here"));
            }
            (Batch::new(stored, time), ImportOutcome::Grown)
        }
    };
    for event in events {
        batch.push_at(event.time, event.parent, event.fact);
    }
    // If it stayed unfinished, an undo from another folder would be applied to the files of this one.
    if let Some(restoring) = batch.state().restoring {
        batch.push(Some(restoring), Fact::FilesRestored { left: Vec::new(), unreported: false });
    }
    withdraw_direct_calls(&mut batch, spare);
    Ok((batch, outcome))
}

/// Whether these events undo the event `seq`, and do not redo it.
fn undoes_back_to(events: impl Iterator<Item = Event>, seq: Seq) -> bool {
    let mut is_undone = false;
    for event in events {
        match event.fact {
            Fact::Reverted(undo) => is_undone = undo.from <= seq,
            Fact::Unreverted { .. } => is_undone = false,
            // A new prompt has made the undo final.
            Fact::Dropped { .. } if is_undone => break,
            _ => {}
        }
    }
    is_undone
}

/// A share always differs from its session, so the user must not be told to delete the session to make room for it.
fn differs_from_shared(id: &SessionId) -> EngineError {
    EngineError::invalid(format!("the session {id} is here already and is shared, and the import differs from it"))
        .with_hint(format!("A share leaves out private text. `cairn -s {id}` opens the complete session."))
}

/// The user's own commands run without permission, and a log may come from anyone. So its pending ones are removed.
fn withdraw_direct_calls(batch: &mut Batch, spare: MessageId) {
    let has_command = |prompt: &cairn_kernel::fact::Prompt| !prompt.direct.is_empty() || prompt.until.is_some();
    let is_direct =
        |turn: &Turn| has_command(&turn.prompt) || turn.step.as_ref().is_some_and(|step| !step.purpose.asks_model());
    if batch.state().turn.as_ref().is_some_and(is_direct) {
        batch.abandon(spare);
    }
    for queued in batch.state().queue.clone().iter().filter(|queued| has_command(&queued.prompt)) {
        batch.push(Some(queued.seq), Fact::MessageRemoved {});
    }
}

/// Adapts an event to this machine. No event is added or removed, because later ones refer to them by number.
fn localized(mut event: Event, here: &SessionPlace, has_parent: bool) -> Event {
    match &mut event.fact {
        Fact::SessionCreated(creation) => {
            creation.place.clone_from(here);
            drop_permits(&mut creation.rules);
            if !has_parent {
                (creation.parent, creation.called_by) = (None, None);
            }
        }
        Fact::SessionMoved(place) => place.clone_from(here),
        Fact::SessionChanged(change) => {
            drop_permits(&mut change.added_rules);
            change.share = None;
        }
        Fact::WorktreeChanged { former } if !is_in_project(former.as_bytes()) => former.clear(),
        fact => fact.file_changes_mut().into_iter().for_each(confine),
    }
    event
}

/// The changes were made to someone else's files, so they are only shown, and only those inside the project.
fn confine(changes: &mut Vec<FileChange>) {
    changes.iter_mut().for_each(|change| change.imported = true);
    changes.retain(|change| is_in_project(change.path.as_bytes()));
}

fn is_in_project(path: &[u8]) -> bool {
    path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"..") && !name.eq_ignore_ascii_case(b".git"))
}
