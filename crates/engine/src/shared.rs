//! The services that all instances and sessions of the process share, such as the store and the bus.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Once, OnceLock, Weak};

use cairn_kernel::{Event, Info};
use cairn_protocol::{EventKind, MessageId, SessionId};
use cairn_provider::{SignIn, Transport};
use cairn_store::Store;
use cairn_workspace::Environment;
use cairn_workspace::ports::Registration;
use cairn_workspace::process::Children;
use cairn_workspace::record::Recording;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::changes::author::Author;
use crate::changes::recorders::Recorders;
use crate::clock::Ids;
use crate::{Bus, EngineError, Result};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub trust: TrustMode,
    /// Saves every exchange with a model in this folder.
    pub record: Option<PathBuf>,
    /// Whether a turn waits for a starting MCP server for as long as the server's timeout, and not just briefly.
    pub waits_for_mcp: bool,
}

/// Whether a project's own files may start programs, name addresses and loosen permissions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrustMode {
    Always,
    /// Only after the user has agreed.
    #[default]
    Ask,
    Never,
}

/// How a session leaves the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Deletion,
    Archiving,
}

/// Keeps shared sessions up to date. The engine calls this trait, and knows nothing of hubs or of masking.
pub trait Publisher: Send + Sync {
    /// Called for every commit, while the session's log is still locked. It must not block.
    fn committed(self: Arc<Self>, info: &Info, events: &[Event]);

    /// Called for a new session whose config sets `share` to `auto`.
    fn share_new_session(self: Arc<Self>, id: &SessionId) -> BoxFuture<'_, Result<()>>;

    /// Called before a session leaves the database with its subagents' sessions. A deletion ends their shares. If this
    /// fails, the sessions stay.
    fn before_removal(self: Arc<Self>, id: &SessionId, removal: Removal) -> BoxFuture<'_, Result<()>>;

    /// Called at a shutdown, after the turns have ended and before the store closes. It must end within two seconds.
    fn finish(&self) -> BoxFuture<'_, ()>;
}

/// A call that has returned and has left something running, whose changes to files are still being recorded.
pub(crate) trait Lingering: Send + Sync {
    /// Whether this session logs the changes.
    fn belongs_to(&self, session: &SessionId) -> bool;

    /// Logs the changes so far. `with_open_files` includes the files that are still being written.
    fn catch_up(self: Arc<Self>, with_open_files: bool) -> BoxFuture<'static, Result<()>>;

    fn records_into(&self, recording: &Arc<Recording>) -> bool;

    /// The changes that are logged from now on belong to another call.
    fn set_author(&self, author: Author);
}

#[derive(Clone, Default)]
pub(crate) struct RunningRace {
    /// Cancelled when the user stops the race.
    pub(crate) stopped: CancellationToken,
    pub(crate) ended: CancellationToken,
}

pub(crate) struct SharedServices {
    pub(crate) environment: Environment,
    pub(crate) trust: TrustMode,
    pub(crate) bus: Bus,
    pub(crate) ids: Ids,
    pub(crate) children: Children,
    pub(crate) own_ports: Mutex<Vec<(u16, Option<Registration>)>>,
    /// The name of the socket at which other Cairn processes reach this one.
    pub(crate) socket: OnceLock<String>,
    /// Answers plugins' requests.
    pub(crate) own_api: OnceLock<cairn_extensions::plugin::Fetch>,
    pub(crate) transport: Transport,
    pub(crate) waits_for_mcp: bool,
    /// The latest sign-in to each provider.
    pub(crate) sign_ins: Mutex<HashMap<String, SignIn>>,
    /// Work that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
    /// Cancelled when a shutdown has ended all child processes and logged their last changes.
    pub(crate) stopped: CancellationToken,
    pub(crate) recorders: Recorders,
    /// By the session of each race's first attempt.
    pub(crate) races: Mutex<std::collections::HashMap<SessionId, RunningRace>>,
    pub(crate) lingering: Mutex<Vec<Arc<dyn Lingering>>>,
    /// Held while abandoned recordings are being logged.
    pub(crate) recovering: tokio::sync::Mutex<()>,
    /// Weak, since the publisher holds the engine.
    pub(crate) publisher: OnceLock<Weak<dyn Publisher>>,
    store: OnceLock<Arc<Store>>,
    opening: Mutex<()>,
    store_warnings: Once,
}

impl SharedServices {
    pub(crate) fn new(environment: Environment, options: Options) -> Self {
        let transport = Transport::new(&environment);
        Self {
            transport: options.record.into_iter().fold(transport, Transport::record_to),
            environment,
            trust: options.trust,
            waits_for_mcp: options.waits_for_mcp,
            bus: Bus::new(),
            ids: Ids::new(),
            children: Children::default(),
            own_ports: Mutex::default(),
            socket: OnceLock::new(),
            own_api: OnceLock::new(),
            sign_ins: Mutex::default(),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            stopped: CancellationToken::new(),
            recorders: Recorders::default(),
            races: Mutex::default(),
            lingering: Mutex::default(),
            recovering: tokio::sync::Mutex::default(),
            publisher: OnceLock::new(),
            store: OnceLock::new(),
            opening: Mutex::new(()),
            store_warnings: Once::new(),
        }
    }

    /// The first use also tells the clients of the store's warnings.
    pub(crate) fn store(&self) -> Result<&Arc<Store>> {
        let store = self.open_store(false)?;
        self.store_warnings.call_once(|| {
            for message in store.warnings() {
                tracing::warn!("{message}");
                self.bus.publish(None, [EventKind::Notice { session_id: None, message }]);
            }
        });
        Ok(store)
    }

    /// Opens the store unless it is open. This publishes nothing, so it can be called before a client has subscribed.
    /// With `starts_wal`, it also calls [`Store::start_wal`] before anyone else can use the store.
    pub(crate) fn open_store(&self, starts_wal: bool) -> Result<&Arc<Store>> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let _one_at_a_time = self.opening.lock();
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let store = Store::open(&self.environment.dirs().database())?;
        // After a failure, the first write starts the WAL or reports why it cannot.
        if starts_wal && let Err(error) = store.start_wal() {
            tracing::debug!(%error, "the WAL was not started");
        }
        let bus = self.bus.clone();
        store.on_damage(move |id, message| bus.publish(None, [EventKind::Notice { session_id: id.cloned(), message }]));
        Ok(self.store.get_or_init(|| Arc::new(store)))
    }

    pub(crate) fn opened_store(&self) -> Option<&Arc<Store>> {
        self.store.get()
    }

    /// Runs `work` on a thread that may block.
    pub(crate) fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let shared = self.clone();
        blocking(move || work(shared.store()?))
    }

    /// Waits until all that was appended would survive a power cut.
    pub(crate) async fn flush(self: &Arc<Self>) -> Result<()> {
        self.with_store(|store| Ok(store.flush()?)).await
    }

    pub(crate) fn publisher(&self) -> Option<Arc<dyn Publisher>> {
        self.publisher.get()?.upgrade()
    }

    pub(crate) fn message_id(&self) -> MessageId {
        MessageId::new(self.ids.seed())
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        if self.shutdown.is_cancelled() { Err(EngineError::shutting_down()) } else { Ok(()) }
    }
}

/// Runs `work` on Tokio's pool of blocking threads.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let stopped = |error| Err(EngineError::internal(format!("A task stopped unexpectedly: {error}.")));
    cairn_workspace::blocking::run(work).map(move |ended| ended.unwrap_or_else(stopped))
}
