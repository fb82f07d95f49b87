//! Sharing and unsharing a session, and reading its log in the form of a share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cairn_config::Loaded;
use cairn_engine::{EngineError, ErrorKind, Result};
use cairn_kernel::conversation;
use cairn_protocol::{SessionId, SharedSession, with_hint};
use cairn_share::Outlines;
use cairn_share::wire::PAGE;
use cairn_store::Store;
use tokio::time::timeout;

use super::background::behind;
use super::lines::Lines;
use super::publication::{Cursor, Publication};
use super::settings::{self, hub_address};
use super::upload::DROPPED;
use super::{Shares, omissions, refused, reworded};

/// How long the user waits for an upload. After that it continues in the background.
const UPLOAD_WAIT: Duration = Duration::from_secs(10);

/// The status of a share.
#[derive(Clone, Debug)]
pub struct ShareReport {
    /// `None` if the hub has not given one yet or has dropped the share, and while sharing is disabled.
    pub url: Option<String>,
    /// How many different secrets are masked in it.
    pub masked: u64,
    pub notice: Option<String>,
}

impl Shares {
    /// A session that is shared already keeps its share.
    pub async fn share(self: &Arc<Self>, id: &SessionId) -> Result<SharedSession> {
        self.engine.check_running()?;
        let loaded = self.config_for_sharing(id).await?;
        if let Some(file) = loaded.withheld_hub().filter(|_| hub_address(&loaded).is_none()) {
            let cause = format!("{} names a hub, but the project is not trusted.", file.display());
            let hint = "Start `cairn` there and trust it, or set `enterprise.url` in your own config.".to_owned();
            return Err(EngineError::invalid(cause).with_hint(hint));
        }
        // This fails if the session cannot be masked, before a share is made.
        let session = id.clone();
        self.engine.with_store(move |store| omissions::read(store, &session, &mut Outlines::default(), None)).await?;
        // The claim is needed because another process that is running the session would not learn of the share.
        let claim = self.engine.logs().claim(id).await?;
        // The secrets and private ranges carry over to a share that replaces this one.
        let secrets = self.secrets_of(id).await?;
        let private = self.publication(id).await?.map(|it| it.private).unwrap_or_default();
        self.forget_if_dropped(id).await?;
        let earlier = self.publication(id).await?;
        let own_address = self.listener.get().map(|_| self.own_address());
        let has_hub = hub_address(&loaded).is_some();
        let want = move |stored: &mut Option<Publication>| {
            let wanted = stored.get_or_insert_default();
            // A share on a hub replaces one that this machine serves.
            if has_hub && wanted.hub.is_none() {
                wanted.id = None;
            }
            wanted.withdrawn = false;
            wanted.secrets.extend(secrets);
            if wanted.private.is_empty() {
                wanted.private = private;
            }
            if let (Some(share), None, Some(address)) = (&wanted.id, &wanted.hub, own_address) {
                wanted.url = address + &share.path(PAGE);
            }
        };
        if self.change_publication(id, want).await?.is_some_and(|it| it.id.is_none())
            && let Err(error) = self.open_share(id, &loaded).await
        {
            // The earlier share is restored, or the next attempt would not know its secrets.
            let go_back = |stored: &mut Option<Publication>| {
                if let Some(waiting) = stored.take_if(|it| it.id.is_none()) {
                    *stored = earlier.map(|it| Publication { id: it.id, withdrawn: it.withdrawn, ..waiting });
                }
            };
            self.change_publication(id, go_back).await?;
            self.show_link(id).await?;
            return Err(error);
        }
        self.show_link(id).await?;
        self.scan_whole(id).await?;
        drop(claim);
        self.count_secrets(id, loaded).await?;
        let gone = || EngineError::new(ErrorKind::Unavailable, "The share has ended meanwhile.");
        let hint = "Share the session again, for a new link.".to_owned();
        let report = self.flush(id).await?.filter(|report| report.url.is_some());
        let ShareReport { masked, notice, .. } = report.ok_or_else(|| gone().with_hint(hint))?;
        Ok(SharedSession { session: conversation::session(&self.engine.logs().state(id).await?.info), masked, notice })
    }

    /// Waits a limited time for the hub to have all of the session. `None` if the session is not shared.
    pub async fn flush(self: &Arc<Self>, id: &SessionId) -> Result<Option<ShareReport>> {
        if self.publication(id).await?.is_none_or(|it| it.withdrawn) {
            return Ok(None);
        }
        let sent = self.wait_for_upload(id).await;
        if self.engine.is_sharing_disabled(id).await {
            let hint = format!("What is said meanwhile is never shared. `cairn session unshare {id}` ends the share.");
            let notice = with_hint("Sharing is disabled here, so the session's share gets nothing new.", Some(&hint));
            let is_revising = self.publication(id).await?.is_some_and(|it| it.is_revising);
            let notice = sent.err().filter(|_| is_revising).as_ref().map_or(notice, behind);
            return Ok(Some(ShareReport { url: None, masked: 0, notice: Some(notice) }));
        }
        let Some(mut publication) = self.publication(id).await? else {
            return Ok(Some(ShareReport { url: None, masked: 0, notice: Some(DROPPED.to_owned()) }));
        };
        let mut notice = sent.err().as_ref().map(behind);
        if notice.is_some() {
            self.wake(id);
        } else if publication.hub.is_none() {
            notice = Some(self.who_can_open());
            publication =
                self.count_secrets(id, self.engine.read_session_config(id).await?).await?.unwrap_or(publication);
        }
        let Publication { id: share, url, masked, .. } = publication;
        Ok(Some(ShareReport { url: share.map(|_| url), masked: masked.len() as u64, notice }))
    }

    /// Waits a while for every share that this process has changed. Returns a warning for each that is still behind.
    pub async fn flush_all(&self) -> Vec<String> {
        let sessions: Vec<_> = self.changed.lock().keys().cloned().collect();
        let uploads = futures_util::future::join_all(sessions.iter().map(|id| self.wait_for_upload(id))).await;
        let failures = uploads.iter().filter_map(|upload| upload.as_ref().err());
        failures.filter(|error| *error.kind() != ErrorKind::NotFound).map(behind).collect()
    }

    async fn wait_for_upload(&self, id: &SessionId) -> Result<()> {
        let slow = || EngineError::new(ErrorKind::Unavailable, "The hub is slow to take it.");
        timeout(UPLOAD_WAIT, self.catch_up(id)).await.unwrap_or_else(|_| Err(slow()))
    }

    /// Returns whether it was shared. If the hub does not confirm, this fails and can be tried again. It works for an
    /// archived session too.
    pub async fn unshare(&self, id: &SessionId) -> Result<bool> {
        let withdraw = |stored: &mut Option<Publication>| stored.iter_mut().for_each(|it| it.withdrawn = true);
        let Some(Publication { id: share, url, hub, .. }) = self.change_publication(id, withdraw).await? else {
            let Some(url) = self.engine.logs().info(id).await?.share else { return Ok(false) };
            let cause =
                format!("The session has the link {url}, but the secret that revokes it is not in the database.");
            let hint = format!(
                "If the link still opens, ask the hub's operator to delete it. `cairn session unshare {id} --abandon` \
                 removes the link from the session."
            );
            return Err(EngineError::invalid(cause).with_hint(hint));
        };
        if let Some((share, remote)) = share.as_ref().zip(hub) {
            let delete = async { self.hub_at(&remote.address)?.delete(share, &remote.secret).await.map_err(refused) };
            delete.await.map_err(|error: EngineError| {
                let cause = format!("The session is still shared at {url}, though nothing more is sent. {error}");
                reworded(&error, cause, &format!("`cairn session unshare {id}` tries again."))
            })?;
        }
        self.forget(id, share).await.map(|()| true)
    }

    /// Forgets the share without deleting it, for a hub that no longer exists. Returns the share's link.
    pub async fn abandon(&self, id: &SessionId) -> Result<Option<String>> {
        let Some(publication) = self.publication(id).await? else {
            let link = self.engine.logs().info(id).await?.share;
            return self.show_link(id).await.map(|()| link);
        };
        self.forget(id, publication.id).await?;
        Ok(publication.hub.map(|_| publication.url))
    }

    /// The lines of a share of the session, whether it is shared or not, and how many secrets are masked in them.
    pub async fn record(&self, id: &SessionId, masked: bool) -> Result<(Vec<u8>, u64)> {
        let (id, environment) = (self.engine.logs().state(id).await?.info.id, self.engine.environment().clone());
        let loaded = if masked { Some(self.engine.read_session_config(&id).await?) } else { None };
        let kept = self.secrets_of(&id).await?;
        let read = move |store: &Store| {
            let mut lines = Lines::new(store, &id, Cursor::new(), None)?;
            let masker = loaded.map(|loaded| {
                let omissions = omissions::read(store, &id, &mut Outlines::default(), None)?;
                lines.leave_out(omissions, settings::masker(&environment, &loaded, kept)?)
            });
            let mut masker = masker.transpose()?;
            let lines = lines.take(usize::MAX, masker.as_mut())?;
            Ok((lines, masker.map_or(0, |masker| masker.found().len() as u64)))
        };
        self.engine.with_store(read).await
    }

    /// The log behind a share's link, for an import. The cause of a failure is a clause.
    pub async fn fetch(&self, link: &str) -> Result<Vec<u8>> {
        let own_hub = async {
            let loaded = self.engine.instance(self.engine.environment().cwd())?.read_config().await?;
            hub_address(&loaded).map(|address| self.hub_at(address)).transpose()
        };
        let own = own_hub.await.inspect_err(|error| tracing::warn!(%error, "a link is fetched with no token"));
        cairn_share::fetch(&self.http_client()?, link, own.ok().flatten().as_ref()).await.map_err(refused)
    }

    pub(super) async fn unshare_if_shared(self: &Arc<Self>, id: &SessionId) -> Result<()> {
        // Once a subagent's session is deleted, it must be withdrawn from the shares of its parents.
        self.publications_of(id).await?.iter().filter(|(root, _)| root != id).for_each(|(root, _)| self.wake(root));
        if self.publication(id).await?.is_some() {
            self.unshare(id).await.map_err(|error| {
                let hint = "If the hub is gone for good, add --abandon to that.";
                reworded(&error, format!("Nothing was deleted. {error}"), hint)
            })?;
        }
        Ok(())
    }

    /// A share that has expired must not be handed out again.
    async fn forget_if_dropped(&self, id: &SessionId) -> Result<()> {
        if let Some(Publication { id: Some(share), hub: Some(remote), chunks: 1.., .. }) = self.publication(id).await?
            && self.hub_at(&remote.address)?.has_dropped(&share, &remote.secret).await
        {
            self.end_publication(id, Some(share)).await?;
        }
        Ok(())
    }

    async fn forget(&self, id: &SessionId, share: Option<cairn_share::ShareId>) -> Result<()> {
        self.end_publication(id, share).await?;
        match self.show_link(id).await {
            Err(error) if *error.kind() == ErrorKind::NotFound => Ok(()),
            shown => shown,
        }
    }

    /// Reads the whole session, so that the count is right even while the hub has only a part.
    async fn count_secrets(&self, id: &SessionId, loaded: Loaded) -> Result<Option<Publication>> {
        let (session, environment, kept) = (id.clone(), self.engine.environment().clone(), self.secrets_of(id).await?);
        let Some(publication) = self.publication(id).await? else { return Ok(None) };
        let outlines = self.outlines.clone();
        let find = move |store: &Store| {
            let mut lines = Lines::new(store, &session, Cursor::new(), None)?;
            let omissions = outlines.omissions(store, &session, &publication)?;
            let mut masker = lines.leave_out(omissions, settings::masker(&environment, &loaded, kept)?)?;
            lines.pass_through(&mut masker)?;
            Ok(masker.found().clone())
        };
        let found: BTreeSet<u64> = self.engine.with_store(find).await?;
        self.change_publication(id, move |stored| stored.iter_mut().for_each(|it| it.count(&found))).await
    }
}
