//! The state that all handlers share.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use axum::extract::FromRef;
use cairn_engine::Engine;
use cairn_publisher::Shares;
use cairn_workspace::local_socket::SocketFolder;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::terminal::Terminals;
use crate::tickets::Tickets;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct App(Arc<AppState>);

pub(crate) struct AppState {
    pub(crate) engine: Engine,
    pub(crate) shares: Arc<Shares>,
    pub(crate) terminals: Terminals,
    pub(crate) runtime: Handle,
    pub(crate) tickets: Tickets,
    /// The sockets of the user's Cairn processes. `None` inside if they cannot be used.
    pub(crate) sockets: OnceLock<Option<Arc<SocketFolder>>>,
    /// Set once this process has a socket of its own there, or has failed to get one.
    pub(crate) has_joined: OnceLock<()>,
    /// Notified when another process asks to be sent this one's events.
    pub(crate) greeted: Notify,
    /// The processes that have not answered this one's greeting yet.
    pub(crate) unanswered: Mutex<HashSet<String>>,
    /// Cancelled when the worker begins to shut down.
    pub(crate) closing: CancellationToken,
    /// The tasks of listeners and connections.
    pub(crate) tasks: TaskTracker,
}

impl App {
    pub(crate) fn new(engine: Engine, runtime: Handle) -> Self {
        Self(Arc::new(AppState {
            shares: Shares::attach(&engine),
            terminals: Terminals::default(),
            engine,
            runtime,
            tickets: Tickets::default(),
            sockets: OnceLock::new(),
            has_joined: OnceLock::new(),
            greeted: Notify::new(),
            unanswered: Mutex::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }))
    }

    /// The directory for requests that name none.
    pub(crate) fn directory(&self) -> &Path {
        self.engine.environment().cwd()
    }
}

impl std::ops::Deref for App {
    type Target = AppState;

    fn deref(&self) -> &AppState {
        &self.0
    }
}

/// Lets a handler take `State<Engine>`.
impl FromRef<App> for Engine {
    fn from_ref(app: &App) -> Self {
        app.engine.clone()
    }
}
