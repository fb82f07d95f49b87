//! What both ends of a connection between two processes use.

use std::io;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use cairn_protocol::{EventKind, SessionId};
use cairn_workspace::local_socket::SocketFolder;

use crate::app::App;
use crate::router::LazyRouter;

/// The first byte of a connection says what it is for. With this one it carries one HTTP request, which is sent once
/// the other end has sent the same byte back.
pub(super) const REQUEST: u8 = b'r';
/// The connection carries the sender's events, one in each line.
pub(super) const EVENTS: u8 = b'e';
/// The sender wants the events of the other end from now on. The answer is the same byte.
pub(super) const GREETING: u8 = b'g';

/// The header in which a request to share a session names the sender's HTTP server, and whether that is on loopback.
pub(super) const SENDERS_SERVER: &str = "x-cairn-server";

/// The routes as this process alone answers them.
#[derive(Clone)]
pub(crate) struct LocalRoutes {
    pub(crate) app: App,
    pub(crate) router: Arc<LazyRouter>,
}

impl LocalRoutes {
    pub(super) async fn answer(&self, request: Request) -> Response {
        self.router.answer(&self.app, request).await
    }
}

/// The session that a path is about, and the rest of the path.
pub(super) fn session_in(path: &str) -> Option<(SessionId, &str)> {
    let rest = path.strip_prefix("/session/")?;
    let (id, rest) = rest.split_once('/').unwrap_or((rest, ""));
    Some((id.parse().ok()?, rest))
}

pub(super) fn folder(app: &App) -> Option<&Arc<SocketFolder>> {
    let open = || SocketFolder::open(&app.engine.environment().dirs().sockets());
    app.sockets.get_or_init(|| open().inspect_err(|error| warn(app, error)).ok().map(Arc::new)).as_ref()
}

pub(super) fn warn(app: &App, error: &io::Error) {
    let folder = app.engine.environment().dirs().sockets();
    let message =
        format!("Sessions are not live across Cairn processes, since {} cannot be used: {error}.", folder.display());
    tracing::warn!("{message}");
    app.engine.bus().publish(None, [EventKind::Notice { session_id: None, message }]);
}
