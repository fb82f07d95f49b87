//! The cache of known sessions and their status.

use std::collections::{BTreeMap, HashMap, HashSet};

use cairn_protocol::{Session, SessionId, SessionStatus};

/// Bounds the walk to a root, should a server ever name a session as its own ancestor.
const DEEPEST: usize = 32;

/// What a subagent is doing, for its line in the parent's transcript.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub calls: usize,
    pub latest: String,
}

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    known: HashMap<SessionId, Session>,
    /// The sessions whose state came in an event, and whose next change will therefore come in one too.
    from_events: HashSet<SessionId>,
    /// Each session's position in the server's last list. Times are not used to sort, since a clock can be set back.
    rank: HashMap<SessionId, usize>,
    /// Idle sessions are left out.
    pub status: BTreeMap<SessionId, SessionStatus>,
    pub activity: HashMap<SessionId, Activity>,
}

impl Sessions {
    pub(crate) fn get(&self, id: &SessionId) -> Option<&Session> {
        self.known.get(id)
    }

    /// Stores a session from a reply unless a newer state is known, since a reply can arrive after a later event. Some
    /// changes, such as recovery from a crash, leave the time as it is, so an event also wins if the times are equal.
    pub(crate) fn merge(&mut self, session: Session) {
        let is_known_newer = self.get(&session.id).is_some_and(|known| {
            known.time.updated > session.time.updated
                || (known.time.updated == session.time.updated && self.from_events.contains(&session.id))
        });
        if !is_known_newer {
            self.known.insert(session.id.clone(), session);
        }
    }

    pub(crate) fn merge_list(&mut self, sessions: Vec<Session>) {
        self.rank = sessions.iter().map(|session| session.id.clone()).zip(0..).collect();
        sessions.into_iter().for_each(|session| self.merge(session));
    }

    pub(crate) fn take_event(&mut self, session: Session) {
        self.from_events.insert(session.id.clone());
        self.known.insert(session.id.clone(), session);
    }

    /// Lets replies replace what earlier events said, since later ones may have been missed.
    pub(crate) fn note_missed_events(&mut self) {
        self.from_events.clear();
    }

    pub(crate) fn forget(&mut self, id: &SessionId) {
        self.known.remove(id);
        self.from_events.remove(id);
        self.status.remove(id);
        self.activity.remove(id);
    }

    pub(crate) fn is_busy(&self, id: &SessionId) -> bool {
        self.status.contains_key(id)
    }

    /// `id`, then its parent, and so on.
    pub(crate) fn lineage<'a>(&'a self, id: &'a SessionId) -> impl Iterator<Item = &'a SessionId> {
        std::iter::successors(Some(id), |id| self.get(id)?.parent_id.as_ref()).take(DEEPEST)
    }

    /// The subagents of a session, oldest first.
    pub(crate) fn children(&self, parent: &SessionId) -> Vec<&Session> {
        let mut children: Vec<_> = self.known.values().filter(|it| it.parent_id.as_ref() == Some(parent)).collect();
        children.sort_by_key(|child| (child.time.created, &child.id));
        children
    }

    /// The user's own sessions in the server's order, after those that are newer than its last list.
    pub(crate) fn roots(&self) -> Vec<&Session> {
        let is_listed = |session: &&Session| session.parent_id.is_none() && session.time.archived.is_none();
        let mut roots: Vec<_> = self.known.values().filter(is_listed).collect();
        roots.sort_by_key(|root| (self.rank.get(&root.id), std::cmp::Reverse(root.time.updated), &root.id));
        roots
    }
}
