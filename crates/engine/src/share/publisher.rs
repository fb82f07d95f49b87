//! Keeps shares up to date in the background. A turn only ever sets a flag.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cairn_kernel::{Event, Fact, Info};
use cairn_protocol::{SessionId, with_hint};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::local::Listener;
use crate::{Engine, EngineError, ErrorKind, Result};

/// Gathers the events of a busy turn into one chunk.
const PAUSE: Duration = Duration::from_millis(750);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30 * 60);
/// As long as child processes get, which end meanwhile.
const TIME_AT_SHUTDOWN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Sharing {
    /// Gives the engine while there is one. A strong handle would keep it alive.
    engine: OnceLock<Box<dyn Fn() -> Option<Engine> + Send + Sync>>,
    /// The sessions that have a publisher, and whether each has changed since that last looked.
    changed: Mutex<HashMap<SessionId, bool>>,
    pub(super) listener: OnceLock<Listener>,
}

impl Sharing {
    pub(crate) fn belongs_to(&self, engine: &Engine) {
        let Engine { commons, instances, sessions, asks } = engine;
        let weak = (Arc::downgrade(commons), Arc::downgrade(instances), Arc::downgrade(sessions), Arc::downgrade(asks));
        let upgrade = move || {
            let (commons, instances) = (weak.0.upgrade()?, weak.1.upgrade()?);
            Some(Engine { commons, instances, sessions: weak.2.upgrade()?, asks: weak.3.upgrade()? })
        };
        self.engine.get_or_init(|| Box::new(upgrade));
    }

    /// Hears of every commit. A subagent's are picked up while its parent works, or else when its turn ends.
    pub(crate) fn committed(&self, info: &Info, events: &[Event]) {
        if info.share.is_some() {
            self.wake(&info.id);
        }
        if let Some(parent) = info.parent.clone()
            && events.iter().any(|event| matches!(event.fact, Fact::TurnEnded(_)))
            && let Some(engine) = self.engine()
        {
            tokio::spawn(async move {
                let lineage = engine.lineage(&parent).await.into_iter().flatten();
                lineage.filter(|info| info.share.is_some()).for_each(|info| engine.commons.sharing.wake(&info.id));
            });
        }
    }

    pub(super) fn wake(&self, session: &SessionId) {
        if self.changed.lock().insert(session.clone(), true).is_none()
            && let Some(engine) = self.engine()
        {
            let (shutdown, session) = (engine.commons.shutdown.clone(), session.clone());
            tokio::spawn(shutdown.run_until_cancelled_owned(async move { engine.publish(&session).await }));
        }
    }

    fn engine(&self) -> Option<Engine> {
        self.engine.get()?()
    }
}

impl Engine {
    /// For a process that stays: sends what earlier ones could not. It returns at once.
    pub fn resume_shares(&self) {
        let engine = self.clone();
        tokio::spawn(self.commons.shutdown.clone().run_until_cancelled_owned(async move {
            if let Err(error) = engine.wake_those_behind().await {
                tracing::warn!(%error, "shares were not resumed");
            }
        }));
    }

    async fn wake_those_behind(&self) -> Result<()> {
        if !self.environment().dirs().database().exists() {
            return Ok(());
        }
        for session in self.commons.with_store(|store| Ok(store.shared_sessions()?)).await? {
            if let Some(publication) = self.publication(&session).await?
                && self.is_behind(&session, &publication).await?
            {
                self.commons.sharing.wake(&session);
            }
        }
        Ok(())
    }

    /// Runs while the session is at work, or its share is behind.
    async fn publish(&self, session: &SessionId) {
        let (changed, mut pause) = (&self.commons.sharing.changed, PAUSE);
        loop {
            sleep(pause).await;
            changed.lock().insert(session.clone(), false);
            let is_at_work = self.sessions.held(session).is_some();
            match self.catch_up(session).await {
                // The session was deleted or archived.
                Err(error) if *error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    if pause == PAUSE {
                        self.tell(session, behind(&error)).await;
                    }
                    let is_refused = *error.kind() == ErrorKind::Invalid;
                    pause = (pause * 2).min(if is_refused { LONGEST_PAUSE_AFTER_REFUSAL } else { LONGEST_PAUSE });
                    continue;
                }
                Ok(()) => {}
            }
            pause = PAUSE;
            let mut changed = changed.lock();
            if !is_at_work && changed.get(session) != Some(&true) {
                changed.remove(session);
                return;
            }
        }
    }

    /// What is left after this is sent by a later process.
    pub(crate) async fn finish_shares(&self) {
        let sessions: Vec<_> = self.commons.sharing.changed.lock().drain().map(|(session, _)| session).collect();
        let finish = async |session| match timeout(TIME_AT_SHUTDOWN, self.catch_up(session)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%session, %error, "a share is left behind"),
            Err(_) => tracing::warn!(%session, "a share is left behind, since its hub is slow"),
        };
        futures_util::future::join_all(sessions.iter().map(finish)).await;
    }

    pub(super) async fn tell(&self, session: &SessionId, message: String) {
        match self.info(session).await.and_then(|info| self.instance(Path::new(&info.place.directory))) {
            Ok(instance) => instance.notify(Some(session.clone()), message).await,
            Err(_) => tracing::warn!(%session, "{message}"),
        }
    }
}

pub(super) fn behind(error: &EngineError) -> String {
    with_hint(&format!("The share is not up to date, and Cairn will try again later. {error}"), error.hint())
}
