//! A session that is open in this process, and the `Claim` that is needed to write to it.

mod cache;
mod hooks;
mod live;
mod log;
mod read;
mod recover;
mod started;
mod stop;
mod unlogged;

use std::sync::Arc;
use std::time::Duration;

use cairn_protocol::SessionId;
use cairn_store::SessionLock;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::Instant;

pub use cache::Sessions;
pub(crate) use log::{ActiveDriver, SessionLog, Waiter};
pub(crate) use read::DEEPEST_NESTING;
pub(crate) use started::{Started, StartedSessions};

use crate::shared::{SharedServices, blocking};
use crate::{EngineError, ErrorKind, Result};

/// Long enough to wait for another process that only renames the session or marks it as interrupted.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const LOCK_POLL: Duration = Duration::from_millis(10);
/// What is logged in the place of an output that a hook might have redacted, if it had run.
pub(crate) const UNSEEN_OUTPUT: &str = "Any output is withheld, since the user's hooks did not get to check it.";

pub(crate) struct OpenSession {
    id: SessionId,
    shared: Arc<SharedServices>,
    /// Ensures that only one task at a time takes the file lock and reloads the session.
    taking: tokio::sync::Mutex<()>,
    inner: Mutex<LockedState>,
}

struct LockedState {
    /// Up to date only while the session is held.
    log: SessionLog,
    hold: Option<Hold>,
}

struct Hold {
    lock: SessionLock,
    claims: usize,
}

/// The right to append to a session. No other process writes to the session while a claim exists.
pub struct Claim(Arc<OpenSession>);

impl OpenSession {
    fn new(id: SessionId, shared: Arc<SharedServices>) -> Self {
        let inner = Mutex::new(LockedState { log: SessionLog::new(id.clone(), shared.clone()), hold: None });
        Self { id, shared, taking: tokio::sync::Mutex::new(()), inner }
    }

    pub(crate) async fn claim(self: &Arc<Self>) -> Result<Claim> {
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            if let Some(claim) = self.try_claim().await? {
                return Ok(claim);
            }
            if Instant::now() >= deadline {
                let cause = format!("The session {} is in use by another Cairn process.", self.id);
                let hint = "Wait for its turn to end there, or fork the session.".to_owned();
                return Err(EngineError::new(ErrorKind::Busy(self.id.clone()), cause).with_hint(hint));
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// `None` while another process holds the session.
    pub(crate) async fn try_claim(self: &Arc<Self>) -> Result<Option<Claim>> {
        let _one_at_a_time = self.taking.lock().await;
        if let Some(claim) = self.share() {
            return Ok(Some(claim));
        }
        let session = self.clone();
        blocking(move || {
            let Some(lock) = session.shared.store()?.lock(&session.id)? else { return Ok(None) };
            let mut inner = session.inner.lock();
            inner.log.catch_up()?;
            inner.log.recover()?;
            inner.hold = Some(Hold { lock, claims: 1 });
            drop(inner);
            Ok(Some(Claim(session)))
        })
        .await
    }

    /// Loads a session that was not loaded yet, without its file lock. A claim loads it again if its log has grown.
    async fn preload(self: &Arc<Self>) -> Result<()> {
        let _one_at_a_time = self.taking.lock().await;
        let session = self.clone();
        blocking(move || {
            // Loading outside the mutex lets others find out meanwhile that the session is not held.
            let mut log = SessionLog::new(session.id.clone(), session.shared.clone());
            log.catch_up()?;
            let mut inner = session.inner.lock();
            if inner.log.state().seq == 0 {
                inner.log = log;
            }
            Ok(())
        })
        .await
    }

    /// A further claim, if this process holds the session now.
    pub(crate) fn share(self: &Arc<Self>) -> Option<Claim> {
        self.inner.lock().hold.as_mut()?.claims += 1;
        Some(Claim(self.clone()))
    }
}

impl Claim {
    pub(crate) fn id(&self) -> &SessionId {
        &self.0.id
    }

    /// Names this process's socket in the session's lock, so that other processes send their requests here. This is for
    /// work that takes a while, since a process that holds the lock only briefly may be about to exit.
    pub(crate) fn announce_owner(&self) {
        let (socket, mut inner) = (self.0.shared.socket.get(), self.0.inner.lock());
        if let Some((socket, hold)) = socket.zip(inner.hold.as_mut())
            && let Err(error) = hold.lock.name_owner(socket)
        {
            tracing::warn!(%error, "other processes cannot reach this session");
        }
    }

    pub(crate) fn is_owner_announced(&self) -> bool {
        self.0.inner.lock().hold.as_ref().is_some_and(|hold| hold.lock.has_named_owner())
    }

    /// Must not be held across an `await`, nor while a claim is cloned or dropped.
    pub(crate) fn log(&self) -> MappedMutexGuard<'_, SessionLog> {
        MutexGuard::map(self.0.inner.lock(), |inner| &mut inner.log)
    }

    /// The log, unless a turn or an undo is running.
    pub(crate) fn idle_log(&self) -> Result<MappedMutexGuard<'_, SessionLog>> {
        let log = self.log();
        if log.work.is_some() || log.is_restoring { Err(EngineError::busy(self.id())) } else { Ok(log) }
    }
}

impl Clone for Claim {
    fn clone(&self) -> Self {
        if let Some(hold) = &mut self.0.inner.lock().hold {
            hold.claims += 1;
        }
        Self(self.0.clone())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.inner.lock().hold.take_if(|hold| {
            hold.claims -= 1;
            hold.claims == 0
        });
    }
}
