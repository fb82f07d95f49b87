//! Removes from the hub what a share must no longer hold, such as a turn that was undone after it was sent.
//!
//! The hub deletes all of the share's chunks for a new revision, and the upload then starts over.

use cairn_engine::Result;
use cairn_protocol::SessionId;
use cairn_share::wire::Reason;

use super::Shares;
use super::publication::Publication;

impl Shares {
    /// Whether the hub holds something that is left out by now, or lacks something that a redo has brought back.
    pub(super) async fn is_outdated(&self, session: &SessionId, publication: &Publication) -> Result<bool> {
        let (session, publication, outlines) = (session.clone(), publication.clone(), self.outlines.clone());
        self.engine.with_store(move |store| Ok(!outlines.is_current(store, &session, &publication)?)).await
    }

    /// This sends no session content, so it also runs while sharing is disabled.
    pub(super) async fn withdraw_outdated(&self, session: &SessionId) -> Result<()> {
        let Some(mut publication) = self.publication(session).await?.filter(|it| !it.withdrawn) else { return Ok(()) };
        let (Some(id), Some(remote)) = (publication.id.clone(), publication.hub.clone()) else { return Ok(()) };
        if self.is_outdated(session, &publication).await? {
            let outdated = publication.revision;
            let revise = move |it: &mut Publication| {
                if it.revision == outdated {
                    it.start_revision();
                }
            };
            let Some(revised) = self.amend_publication(session, &id, revise).await? else { return Ok(()) };
            publication = revised;
        }
        if !publication.is_revising {
            return Ok(());
        }
        let revision = publication.revision;
        match self.hub_at(&remote.address)?.revise(&id, &remote.secret, revision).await {
            Ok(()) => {
                let confirm = move |it: &mut Publication| it.is_revising &= it.revision != revision;
                self.amend_publication(session, &id, confirm).await.map(drop)
            }
            Err(refusal) if refusal.reason == Reason::Gone => self.end_dropped(session, id).await,
            Err(refusal) => {
                let way_out = match refusal.reason {
                    Reason::Invalid => "The hub may be too old for this: upgrade it, or unshare the session.",
                    _ => "Nothing more is sent until the hub has deleted it.",
                };
                let error = super::refused(refusal);
                let cause = format!("What was undone or removed may still be shown at {}. {error}", publication.url);
                Err(super::reworded(&error, cause, way_out))
            }
        }
    }
}
