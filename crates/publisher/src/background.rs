//! Updates shares in background tasks. A turn only sets a flag, and never waits for an upload.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cairn_engine::{EngineError, ErrorKind, Publisher, Removal, Result};
use cairn_kernel::{Event, Fact, Info};
use cairn_protocol::{SessionId, with_hint};
use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};

use super::Shares;
use super::publication::Publication;

/// This delay gathers the events of a busy turn into one chunk.
const PAUSE: Duration = Duration::from_millis(750);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30 * 60);
/// The same time that child processes get to end, since both happen concurrently.
const TIME_AT_SHUTDOWN: Duration = Duration::from_secs(2);

impl Publisher for Shares {
    /// A subagent's commits are picked up while its parent works, or else when its turn ends.
    fn committed(self: Arc<Self>, info: &Info, events: &[Event]) {
        self.scan_soon(events);
        if info.share.is_some() {
            self.wake(&info.id);
        }
        let takes_back = events.iter().any(|event| takes_back(&event.fact));
        if takes_back {
            self.taken_back.notify_waiters();
        }
        if let Some(parent) = info.parent.clone()
            && (takes_back || events.iter().any(|event| matches!(event.fact, Fact::TurnEnded(_))))
        {
            tokio::spawn(async move {
                let lineage = self.engine.logs().lineage(&parent).await.into_iter().flatten();
                lineage.filter(|info| info.share.is_some()).for_each(|info| self.wake(&info.id));
            });
        }
    }

    /// Leaves the upload to a background task, so that a slow hub delays nothing.
    fn share_new_session(self: Arc<Self>, id: &SessionId) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let session = id.clone();
            let want = |stored: &mut Option<Publication>| *stored = Some(Publication::default());
            self.engine.with_store(move |store| Ok(store.change_share(&session, want)?)).await?;
            self.wake(id);
            Ok(())
        })
    }

    fn before_removal(self: Arc<Self>, id: &SessionId, removal: Removal) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let root = id.clone();
            self.engine.with_store(move |store| super::inheritance::pass_on(store, &root, removal)).await?;
            if removal == Removal::Deletion {
                for info in self.engine.logs().family(id).await? {
                    self.unshare_if_shared(&info.id).await?;
                }
            }
            Ok(())
        })
    }

    fn finish(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.send_last_changes())
    }
}

impl Shares {
    pub(super) fn wake(self: &Arc<Self>, session: &SessionId) {
        if self.changed.lock().insert(session.clone(), true).is_none() {
            let (shares, session) = (self.clone(), session.clone());
            self.engine.spawn_until_shutdown(async move { shares.publish(&session).await });
        }
    }

    /// For a long-running process: starts uploading what earlier processes could not. It returns at once.
    pub fn resume(self: &Arc<Self>) {
        let shares = self.clone();
        self.engine.spawn_until_shutdown(async move {
            if let Err(error) = shares.wake_those_behind().await {
                tracing::warn!(%error, "shares were not resumed");
            }
        });
    }

    async fn wake_those_behind(self: &Arc<Self>) -> Result<()> {
        if !self.engine.environment().dirs().database().exists() {
            return Ok(());
        }
        for session in self.engine.with_store(|store| Ok(store.shared_sessions()?)).await? {
            if let Some(publication) = self.publication(&session).await?
                && self.is_behind(&session, &publication).await?
            {
                self.wake(&session);
            }
        }
        Ok(())
    }

    /// Runs for as long as the session is busy or its share is out of date.
    async fn publish(&self, session: &SessionId) {
        let (changed, mut pause) = (&self.changed, PAUSE);
        loop {
            if pause > PAUSE && timeout(pause - PAUSE, self.taken_back.notified()).await.is_ok() {
                pause = PAUSE;
            }
            sleep(PAUSE).await;
            changed.lock().insert(session.clone(), false);
            let is_at_work = self.engine.logs().held(session).is_some();
            // A session that is not found was deleted or archived.
            if let Err(error) = self.catch_up(session).await
                && *error.kind() != ErrorKind::NotFound
            {
                // If sharing is disabled, an outdated share is expected, so the user is not warned.
                if pause == PAUSE && !self.engine.is_sharing_disabled(session).await {
                    self.notify(session, behind(&error)).await;
                }
                let is_refused = *error.kind() == ErrorKind::Invalid;
                pause = (pause * 2).min(if is_refused { LONGEST_PAUSE_AFTER_REFUSAL } else { LONGEST_PAUSE });
                continue;
            }
            pause = PAUSE;
            let mut changed = changed.lock();
            if !is_at_work && changed.get(session) != Some(&true) {
                changed.remove(session);
                return;
            }
        }
    }

    /// A later process sends whatever this cannot send in time.
    async fn send_last_changes(&self) {
        let sessions: Vec<_> = self.changed.lock().drain().map(|(session, _)| session).collect();
        let finish = async |session| match timeout(TIME_AT_SHUTDOWN, self.catch_up(session)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%session, %error, "a share is left behind"),
            Err(_) => tracing::warn!(%session, "a share is left behind, since its hub is slow"),
        };
        let uploads = futures_util::future::join_all(sessions.iter().map(finish));
        if tokio::join!(timeout(TIME_AT_SHUTDOWN, self.scan_all()), uploads).0.is_err() {
            tracing::warn!("the last events of a share are held back, since there was no time to scan them");
        }
    }

    pub(super) async fn notify(&self, session: &SessionId, message: String) {
        let info = self.engine.logs().info(session).await;
        match info.and_then(|info| self.engine.instance(Path::new(&info.place.directory))) {
            Ok(instance) => instance.notify(Some(session.clone()), message).await,
            Err(_) => tracing::warn!(%session, "{message}"),
        }
    }
}

/// Whether this fact may change what a share leaves out of earlier events.
fn takes_back(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Reverted(_)
            | Fact::Unreverted { .. }
            | Fact::MessageRemoved {}
            | Fact::PartRemoved { .. }
            | Fact::PartReplaced { .. }
    )
}

pub(super) fn behind(error: &EngineError) -> String {
    with_hint(&format!("The share is not up to date, and Cairn will try again later. {error}"), error.hint())
}
