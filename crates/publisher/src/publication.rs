//! The stored record of a share: its link, its upload progress and its secrets.

use std::collections::{BTreeMap, BTreeSet};

use cairn_engine::{EngineError, ErrorKind, Result};
use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_share::{MOST_COUNTED, Omissions, PrivateEvents, ShareId};
use cairn_store::Store;
use serde::{Deserialize, Serialize};

use super::Shares;

const MOST_SECRETS: usize = 1000;
const MOST_SECRET_BYTES: usize = 1 << 20;

/// A position in a share: for each session, the last event before that position.
pub(super) type Cursor = BTreeMap<SessionId, Seq>;

/// It has no `Debug`, which would put secrets in logs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Publication {
    /// `None` while a session that is shared automatically waits for the hub.
    pub(super) id: Option<ShareId>,
    pub(super) url: String,
    /// `None` if Cairn serves the page itself.
    pub(super) hub: Option<Remote>,
    /// How many chunks the hub has confirmed, and where they end.
    pub(super) chunks: u64,
    pub(super) sent: Cursor,
    /// Where the next chunk ends. It is fixed before the first attempt, because the hub keeps the first copy it gets.
    pub(super) sending: Option<Cursor>,
    /// The fingerprint of what was left out of the chunks, up to `sending` or else `sent`.
    pub(super) omitted: u64,
    /// The chunks above are those of this revision.
    pub(super) revision: u64,
    /// The hub has not yet confirmed that it has deleted the earlier revisions.
    pub(super) is_revising: bool,
    /// The events logged while sharing was disabled. A prompt has its own flag, but a turn may have been running.
    pub(super) private: PrivateEvents,
    /// A hash of each secret that was masked.
    pub(super) masked: BTreeSet<u64>,
    /// The last events that the process which wrote or shared them has searched for secrets, up to the first call
    /// that waits for its hooks. No later one is shared.
    pub(super) scanned: Cursor,
    /// The known secrets that those processes found. The log in the same database contains them anyway.
    pub(super) secrets: BTreeSet<String>,
    /// The user has asked to unshare it. Nothing more is sent, though the hub has not confirmed.
    pub(super) withdrawn: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Remote {
    pub(super) address: String,
    pub(super) secret: String,
}

impl Publication {
    /// Whether the chunks would be sent with the same omissions now.
    pub(super) fn agrees_with(&self, omissions: &Omissions) -> bool {
        omissions.fingerprint(self.sending.as_ref().unwrap_or(&self.sent)) == self.omitted
    }

    pub(super) fn start_revision(&mut self) {
        (self.chunks, self.sent, self.sending, self.omitted, self.masked) = Default::default();
        (self.revision, self.is_revising) = (self.revision + 1, true);
    }

    /// Marks the events after `from`, up to `to`, as private.
    pub(super) fn keep_private(&mut self, from: &Cursor, to: &Cursor) {
        for (session, end) in to {
            let start = from.get(session).map_or(1, |last| last + 1);
            if start > *end {
                continue;
            }
            let spans = self.private.entry(session.clone()).or_default();
            let joined = spans.pop_if(|last| (*last.start()..=last.end() + 1).contains(&start));
            spans.push(joined.map_or(start..=*end, |last| *last.start()..=*end.max(last.end())));
        }
    }

    pub(super) fn count(&mut self, found: &BTreeSet<u64>) {
        let new: Vec<_> = found.difference(&self.masked).copied().collect();
        self.masked.extend(new.into_iter().take(MOST_COUNTED.saturating_sub(self.masked.len())));
    }

    /// If the secrets do not fit, the events that hold them stay unscanned.
    pub(super) fn keep_scan(&mut self, end: &Cursor, mut secrets: BTreeSet<String>) -> Result<()> {
        secrets.extend(self.secrets.iter().cloned());
        if secrets.len() > MOST_SECRETS || secrets.iter().map(String::len).sum::<usize>() > MOST_SECRET_BYTES {
            let hint = "Share a shorter session, such as a fork from earlier in this one.".to_owned();
            return Err(EngineError::invalid("The session holds too many secrets to mask.").with_hint(hint));
        }
        self.secrets = secrets;
        for (session, end) in end {
            let scanned = self.scanned.entry(session.clone()).or_default();
            *scanned = (*end).max(*scanned);
        }
        Ok(())
    }

    /// Changes the publication only if its id is still `id`. Another task or process may have ended that share.
    pub(super) fn amend(
        store: &Store,
        session: &SessionId,
        id: &ShareId,
        change: impl FnOnce(&mut Self),
    ) -> Result<Option<Self>> {
        let is_same = |it: &Self| it.id.as_ref() == Some(id);
        let amend = |stored: &mut Option<Self>| stored.iter_mut().find(|it| is_same(it)).map_or((), change);
        Ok(store.change_share(session, amend)?.filter(is_same))
    }
}

impl Shares {
    pub(super) async fn publication(&self, session: &SessionId) -> Result<Option<Publication>> {
        let session = session.clone();
        self.engine.with_store(move |store| Ok(store.share(&session)?)).await
    }

    /// The shares that show the session: its own, and those of its parents. Empty if the session was deleted.
    pub(super) async fn publications_of(&self, session: &SessionId) -> Result<Vec<(SessionId, Publication)>> {
        let lineage = match self.engine.logs().lineage(session).await {
            Err(error) if *error.kind() == ErrorKind::NotFound => Vec::new(),
            lineage => lineage?,
        };
        let mut publications = Vec::new();
        for info in lineage {
            publications.extend(self.publication(&info.id).await?.map(|publication| (info.id, publication)));
        }
        Ok(publications)
    }

    /// The secrets stored with all shares that show the session.
    pub(super) async fn secrets_of(&self, session: &SessionId) -> Result<BTreeSet<String>> {
        Ok(self.publications_of(session).await?.into_iter().flat_map(|(_, it)| it.secrets).collect())
    }

    /// The change is on disk when this returns.
    pub(super) async fn change_publication(
        &self,
        session: &SessionId,
        change: impl FnOnce(&mut Option<Publication>) + Send + 'static,
    ) -> Result<Option<Publication>> {
        let session = session.clone();
        let change = move |store: &Store| {
            let changed = store.change_share(&session, change)?;
            Ok(store.flush().map(|()| changed)?)
        };
        self.engine.with_store(change).await
    }

    /// As [`Publication::amend`]. The change is on disk when this returns.
    pub(super) async fn amend_publication(
        &self,
        session: &SessionId,
        id: &ShareId,
        change: impl FnOnce(&mut Publication) + Send + 'static,
    ) -> Result<Option<Publication>> {
        let (session, id) = (session.clone(), id.clone());
        let amend = move |store: &Store| {
            let amended = Publication::amend(store, &session, &id, change)?;
            Ok(store.flush().map(|()| amended)?)
        };
        self.engine.with_store(amend).await
    }

    /// Forgets the share `id`, and its secret with it.
    pub(super) async fn end_publication(&self, session: &SessionId, id: Option<ShareId>) -> Result<()> {
        self.change_publication(session, move |stored| drop(stored.take_if(|it| it.id == id))).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_of_secrets_stops_at_its_limit_however_many_chunks_add_to_it() {
        let mut publication = Publication::default();
        let counts = [0..600, 300..900, 900..1500].map(|found| {
            publication.count(&found.collect());
            publication.masked.len()
        });
        assert_eq!(counts, [600, 900, MOST_COUNTED]);
    }

    #[test]
    fn events_whose_secrets_cannot_be_kept_stay_unscanned() {
        let up_to = |seq| Cursor::from([("ses_a".parse().unwrap(), seq)]);
        let mut publication = Publication::default();
        publication.keep_scan(&up_to(5), ["first".to_owned()].into()).unwrap();
        publication.keep_scan(&up_to(3), BTreeSet::new()).unwrap();
        for secrets in [(0..MOST_SECRETS).map(|it| it.to_string()).collect(), ["x".repeat(MOST_SECRET_BYTES)].into()] {
            assert!(publication.keep_scan(&up_to(9), secrets).is_err());
        }
        assert_eq!((publication.scanned, publication.secrets.len()), (up_to(5), 1));
    }
}
