//! Reads the logs of a session and its subagents to compute what their share leaves out.

use std::collections::HashMap;
use std::sync::Arc;

use cairn_engine::{EngineError, Result};
use cairn_protocol::SessionId;
use cairn_share::{Omissions, Outlines, PrivateEvents, ShareId};
use cairn_store::{SessionFilter, Store};
use parking_lot::Mutex;

use super::publication::Publication;

const MOST_CACHED: usize = 64;

/// The outlines of the shares in use, so that an upload or a poll reads only the events that are new.
#[derive(Default)]
pub(super) struct OutlineCache(Mutex<HashMap<ShareId, Arc<Mutex<Outlines>>>>);

impl OutlineCache {
    /// The omissions for every event that is in the store now. Blocks.
    pub(super) fn omissions(&self, store: &Store, root: &SessionId, publication: &Publication) -> Result<Omissions> {
        let outlines = publication.id.as_ref().map_or_else(Arc::default, |id| {
            let mut cached = self.0.lock();
            if cached.len() >= MOST_CACHED && !cached.contains_key(id) {
                cached.clear();
            }
            cached.entry(id.clone()).or_default().clone()
        });
        read(store, root, &mut outlines.lock(), Some(&publication.private))
    }
}

/// Without `private`, the omissions keep what was written while sharing was disabled, as a local export does.
pub(super) fn read(
    store: &Store,
    root: &SessionId,
    outlines: &mut Outlines,
    private: Option<&PrivateEvents>,
) -> Result<Omissions> {
    let family: Vec<_> = family(store, root)?.into_iter().map(|(session, _)| session).collect();
    // Children first, so that the call which started one is never missing.
    let (mut sessions, mut visited) = (Vec::from_iter(family.iter().rev().cloned()), 0);
    while let Some(session) = sessions.get(visited).cloned() {
        store.for_each_event(&session, outlines.end(&session) + 1.., |event| {
            outlines.add(&event);
            Ok::<_, EngineError>(())
        })?;
        // These are not shared, but what they read in credential files may have been repeated in the share.
        for related in outlines.related_to(&session) {
            if !sessions.contains(&related) && store.info(&related)?.is_some() {
                sessions.push(related);
            }
        }
        visited += 1;
    }
    outlines.keep_only(&sessions);
    let mut omissions = outlines.omissions(&family, private);
    // These are read after the logs, since a session passes its values on before it is removed.
    for session in &sessions {
        omissions.add_credential_values(store.inherited_values(session)?);
    }
    Ok(omissions)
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
