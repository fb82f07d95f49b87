//! Caches sessions in memory: all that are in use, and the few that were used most recently.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use cairn_kernel::{Batch, Info};
use cairn_protocol::SessionId;
use parking_lot::Mutex;

use super::{Claim, OpenSession};
use crate::shared::{SharedServices, blocking};
use crate::{Origin, Result};

const MOST_IDLE: usize = 4;

pub struct Sessions {
    pub(super) shared: Arc<SharedServices>,
    open: Mutex<HashMap<SessionId, (Arc<OpenSession>, Instant)>>,
}

impl Sessions {
    pub(crate) fn new(shared: Arc<SharedServices>) -> Self {
        Self { shared, open: Mutex::default() }
    }

    /// Stores a new session's first events. Nobody else knows its id yet, so that needs no lock.
    pub(crate) async fn create(&self, id: &SessionId, write: impl FnOnce(&mut Batch) + Send + 'static) -> Result<Info> {
        let session = self.get(id);
        blocking(move || {
            let log = &mut session.inner.lock().log;
            log.commit(write)?;
            Ok(log.state().info.clone())
        })
        .await
    }

    pub async fn claim(&self, id: &SessionId) -> Result<Claim> {
        let claim = self.get(id).claim().await?;
        // The crash that interrupted this session also interrupted its subagents, whose commands may still be running.
        if claim.log().state().info.interrupted {
            self.recover_all().await?;
        }
        Ok(claim)
    }

    pub(crate) async fn preload(&self, id: &SessionId) -> Result<()> {
        self.get(id).preload().await
    }

    /// A claim on a session that this process holds now.
    pub fn held(&self, id: &SessionId) -> Option<Claim> {
        let session = self.open.lock().get(id)?.0.clone();
        session.share()
    }

    pub(crate) fn all_held(&self) -> Vec<Claim> {
        let sessions: Vec<_> = self.open.lock().values().map(|(session, _)| session.clone()).collect();
        sessions.iter().filter_map(OpenSession::share).collect()
    }

    /// Recovers every session that has unfinished work and whose process has died.
    pub(crate) async fn recover_all(&self) -> Result<()> {
        for id in self.shared.with_store(|store| Ok(store.open_sessions()?)).await? {
            // Reading must still work when this fails, as it does on a full disk.
            if let Err(error) = self.get(&id).try_claim().await {
                tracing::warn!(session = %id, %error, "an interrupted session cannot be settled");
            }
        }
        Ok(())
    }

    /// Stops the work of the chosen sessions, queued prompts included, and waits a while for it to end.
    pub(crate) async fn stop(&self, is_chosen: impl Fn(&Origin) -> bool) {
        let mut claims = self.all_held();
        claims.retain(|claim| is_chosen(&claim.log().origin.clone()));
        futures_util::future::join_all(claims.iter().map(Claim::stop)).await;
    }

    pub(crate) fn forget(&self, id: &SessionId) {
        self.open.lock().remove(id);
    }

    fn get(&self, id: &SessionId) -> Arc<OpenSession> {
        let mut open = self.open.lock();
        let new = || (Arc::new(OpenSession::new(id.clone(), self.shared.clone())), Instant::now());
        let (session, used) = open.entry(id.clone()).or_insert_with(new);
        *used = Instant::now();
        let session = session.clone();

        let is_idle = |session: &Arc<OpenSession>| Arc::strong_count(session) == 1;
        let mut idle: Vec<_> = open.values().filter(|(session, _)| is_idle(session)).map(|(_, used)| *used).collect();
        idle.sort_unstable();
        if let Some(newest_to_go) = idle.iter().rev().nth(MOST_IDLE) {
            open.retain(|_, (session, used)| !is_idle(session) || *used > *newest_to_go);
        }
        session
    }
}
