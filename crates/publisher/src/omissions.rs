//! Reads the logs of a session and its subagents to compute what their share leaves out.

use std::collections::HashMap;
use std::sync::Arc;

use cairn_engine::{EngineError, Result};
use cairn_protocol::SessionId;
use cairn_share::{Omissions, Outlines, PrivateEvents, ShareId};
use cairn_store::{InheritedValues, SessionFilter, Store};
use parking_lot::Mutex;

use super::publication::Publication;

const MOST_CACHED: usize = 64;

/// The outlines of the shares in use, so that an upload or a poll reads only the events that are new.
#[derive(Default)]
pub(super) struct OutlineCache(Mutex<HashMap<ShareId, Arc<Mutex<Outlines>>>>);

impl OutlineCache {
    /// The omissions for every event that is in the store now. Blocks.
    pub(super) fn omissions(&self, store: &Store, root: &SessionId, publication: &Publication) -> Result<Omissions> {
        read(store, root, &mut self.of(publication).lock(), Some(&publication.private))
    }

    /// Whether the events that were sent to the hub leave out the same things as they would now. This needs no inherited
    /// values, so an undone turn can be withdrawn even if those were lost. Blocks.
    pub(super) fn is_current(&self, store: &Store, root: &SessionId, publication: &Publication) -> Result<bool> {
        let (outlines, family) = (self.of(publication), members(store, root)?);
        let mut outlines = outlines.lock();
        read_related(store, &family, &mut outlines)?;
        Ok(publication.agrees_with(&outlines.omissions(&family, Some(&publication.private))))
    }

    fn of(&self, publication: &Publication) -> Arc<Mutex<Outlines>> {
        publication.id.as_ref().map_or_else(Arc::default, |id| {
            let mut cached = self.0.lock();
            if cached.len() >= MOST_CACHED && !cached.contains_key(id) {
                cached.clear();
            }
            cached.entry(id.clone()).or_default().clone()
        })
    }
}

/// Without `private`, the omissions are for a local export, which keeps what was written while sharing was disabled.
/// Fails if some values that must be masked were lost to damage.
pub(super) fn read(
    store: &Store,
    root: &SessionId,
    outlines: &mut Outlines,
    private: Option<&PrivateEvents>,
) -> Result<Omissions> {
    let family = members(store, root)?;
    let sessions = read_related(store, &family, outlines)?;
    // These are read after the logs, since a session passes its values on before it is removed.
    let inherited = inherited_values(store, &sessions)?;
    if inherited.is_incomplete {
        let cause = format!(
            "Session {root} cannot be shared or exported as HTML. It may repeat secrets that a deleted or archived session \
             had read, and the list of those was lost to damage, so they cannot be masked."
        );
        let hint = format!("Run `cairn export {root} --format markdown`, and remove the secrets yourself.");
        return Err(EngineError::invalid(cause).with_hint(hint));
    }
    let mut omissions = outlines.omissions(&family, private);
    omissions.add_credential_values(inherited.values);
    Ok(omissions)
}

/// Adds the logs of `family` to `outlines`, and those of the sessions that may have passed text to it. Returns all of
/// these sessions.
pub(super) fn read_related(store: &Store, family: &[SessionId], outlines: &mut Outlines) -> Result<Vec<SessionId>> {
    // Children first, so that the call which started one is never missing.
    let (mut sessions, mut visited) = (Vec::from_iter(family.iter().rev().cloned()), 0);
    while let Some(session) = sessions.get(visited).cloned() {
        read_log(store, &session, outlines)?;
        // These are not shared, but what they read in credential files may have been repeated in the share.
        for related in outlines.related_to(&session) {
            if !sessions.contains(&related) && store.info(&related)?.is_some() {
                sessions.push(related);
            }
        }
        visited += 1;
    }
    outlines.keep_only(&sessions);
    Ok(sessions)
}

/// Adds the session's events that `outlines` does not have yet.
pub(super) fn read_log(store: &Store, session: &SessionId, outlines: &mut Outlines) -> Result<()> {
    store.for_each_event(session, outlines.end(session) + 1.., |event| {
        outlines.add(&event);
        Ok::<_, EngineError>(())
    })
}

pub(super) fn inherited_values(store: &Store, sessions: &[SessionId]) -> Result<InheritedValues> {
    let mut all = InheritedValues::default();
    for session in sessions {
        all.add(store.inherited_values(session)?);
    }
    Ok(all)
}

/// The session and its subagents, parents first.
pub(super) fn members(store: &Store, root: &SessionId) -> Result<Vec<SessionId>> {
    Ok(family(store, root)?.into_iter().map(|(session, _)| session).collect())
}

/// The session and its subagents, parents first. Each comes with the index of its parent.
pub(super) fn family(store: &Store, root: &SessionId) -> Result<Vec<(SessionId, Option<usize>)>> {
    let (mut family, mut visited) = (vec![(root.clone(), None)], 0);
    while let Some((parent, _)) = family.get(visited) {
        let children = store.sessions(&SessionFilter { parent: Some(parent.clone()), ..SessionFilter::default() })?;
        family.extend(children.into_iter().map(|child| (child.id, Some(visited))));
        visited += 1;
    }
    Ok(family)
}
