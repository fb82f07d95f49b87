//! Takes in a session's own log, event for event.

use cairn_kernel::fact::Place;
use cairn_kernel::{Batch, Event, Fact, State};
use cairn_store::Store;

use super::{Arrival, diverged, drop_permits};
use crate::{EngineError, Result};

/// The events of `log` that are not here yet. The caller holds the session's lock.
pub(super) fn merge(store: &Store, log: Batch, here: &Place, has_parent: bool) -> Result<(Batch, Arrival)> {
    let (state, events) = log.finish();
    let (id, time) = (state.info.id, state.info.updated);
    let mut events = events.into_iter().map(|event| localized(event, here, has_parent)).peekable();
    let (mut batch, arrival) = match store.state(&id)? {
        None => (Batch::new(State::new(id), time), Arrival::New),
        Some(stored) => {
            store.for_each_event(&id, ..=state.seq, |event| {
                let is_same = events.next() == Some(localized(event, here, has_parent));
                if is_same { Ok::<_, EngineError>(()) } else { Err(diverged(&id)) }
            })?;
            if events.peek().is_none() {
                return Ok((Batch::new(stored, time), Arrival::Unchanged));
            }
            (Batch::new(stored, time), Arrival::Grown)
        }
    };
    for event in events {
        batch.push_at(event.time, event.parent, event.fact);
    }
    // Left open, an undo from another folder would be finished on the files of this one.
    if let Some(restoring) = batch.state().restoring {
        batch.push(Some(restoring), Fact::FilesRestored { left: Vec::new() });
    }
    Ok((batch, arrival))
}

/// Events are changed and none is added, since later ones refer to them by number.
fn localized(mut event: Event, here: &Place, has_parent: bool) -> Event {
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
        _ => {}
    }
    event
}
