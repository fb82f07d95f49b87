//! One configured server: its state, and the task that owns its connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cairn_protocol::McpStatus;
use cairn_tools::Host;
use rmcp::ServiceError;
use rmcp::model::{ClientRequest, ReadResourceRequest, ReadResourceRequestParams, ServerResult};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::endpoint::McpEndpoint;
use super::error::{ConnectError, root_cause};
use super::oauth::PendingLogin;
use super::transport::Link;
use super::{McpContent, McpError};

/// How long after a server's start a request that names it, or lists what servers offer, still waits for it.
pub const LISTING_WAIT: Duration = Duration::from_secs(15);
/// The time limit for a server to start, and for a request to be answered or to report progress.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
enum ConnectionState {
    Starting(Instant),
    Up(Arc<Connection>),
    Down(McpStatus),
}

/// One attempt to connect, and the life of that connection.
struct ConnectionTask {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

pub(super) struct Server {
    pub(super) endpoint: McpEndpoint,
    pub(super) stop: CancellationToken,
    pub(super) login: Mutex<Option<PendingLogin>>,
    state: watch::Sender<ConnectionState>,
    attempt: Mutex<Option<ConnectionTask>>,
    /// Whether the current attempt to start has been reported as slow.
    reported_slow: AtomicBool,
}

impl Server {
    pub(super) fn start(endpoint: McpEndpoint, stop: CancellationToken) -> Arc<Self> {
        let server = Arc::new(Self {
            endpoint,
            stop,
            login: Mutex::default(),
            state: watch::Sender::new(ConnectionState::Down(McpStatus::Disabled)),
            attempt: Mutex::default(),
            reported_slow: AtomicBool::new(false),
        });
        if server.endpoint.config.enabled()
            && let Ok(mut attempt) = server.attempt.try_lock()
        {
            *attempt = Some(server.begin());
        }
        server
    }

    fn begin(self: &Arc<Self>) -> ConnectionTask {
        self.state.send_replace(ConnectionState::Starting(Instant::now()));
        self.reported_slow.store(false, Ordering::Relaxed);
        let stop = self.stop.child_token();
        ConnectionTask { stop: stop.clone(), task: tokio::spawn(self.clone().run(stop)) }
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut link = Link::default();
        let status = match stop.run_until_cancelled(self.serve(&mut link)).await {
            None => McpStatus::Disabled,
            Some(ConnectError::NeedsAuth) => McpStatus::NeedsAuth,
            Some(ConnectError::Failed(reason)) => McpStatus::Failed { error: link.explain(reason).await },
        };
        self.enter(ConnectionState::Down(status));
        link.close().await;
    }

    /// Connects, and keeps the lists fresh until the connection ends.
    async fn serve(&self, link: &mut Link) -> ConnectError {
        let limit = self.timeout();
        let opened = timeout(limit, async {
            let connection = link.open(&self.endpoint).await?;
            connection.refresh(limit).await.map_err(|error| self.refusal(&error))?;
            Ok(Arc::new(connection))
        });
        let connection = match opened.await {
            Ok(Ok(connection)) => connection,
            Ok(Err(refusal)) => return refusal,
            Err(_) => return ConnectError::Failed(format!("it gave no answer within {limit:?}")),
        };
        let follow_changes = async {
            loop {
                self.enter(ConnectionState::Up(connection.clone()));
                connection.changed().await;
                if let Err(error) = connection.refresh(limit).await {
                    let reason = root_cause(&error);
                    tracing::warn!(server = self.endpoint.name, reason, "could not list an MCP server's tools");
                }
            }
        };
        tokio::select! {
            () = link.ended() => ConnectError::Failed("it closed the connection".to_owned()),
            () = connection.signed_out.notified() => ConnectError::NeedsAuth,
            never = follow_changes => never,
        }
    }

    fn enter(&self, state: ConnectionState) {
        self.state.send_replace(state);
        (self.endpoint.options.on_change)(&self.endpoint.name, &self.status());
    }

    pub(super) fn registration_refused(&self, error: String) {
        if self.status() == McpStatus::NeedsAuth {
            self.enter(ConnectionState::Down(McpStatus::NeedsClientRegistration { error }));
        }
    }

    pub(super) async fn reconnect(self: &Arc<Self>) -> McpStatus {
        let mut attempt = self.attempt.lock().await;
        finish(&mut attempt).await;
        *attempt = Some(self.begin());
        drop(attempt);
        self.wait_for_start(LISTING_WAIT).await;
        self.status()
    }

    pub(super) async fn disconnect(&self) {
        let mut attempt = self.attempt.lock().await;
        finish(&mut attempt).await;
        if self.status() != McpStatus::Disabled {
            self.enter(ConnectionState::Down(McpStatus::Disabled));
        }
    }

    /// Disconnects for good.
    pub(super) async fn end(&self) {
        self.stop.cancel();
        finish(&mut *self.attempt.lock().await).await;
    }

    pub(super) async fn wait_for_start(&self, wait: Duration) {
        let mut state = self.state.subscribe();
        let ConnectionState::Starting(since) = *state.borrow() else { return };
        // When time runs out the server goes on starting, and the status says so.
        drop(timeout_at(since + wait, state.wait_for(|state| !matches!(state, ConnectionState::Starting(_)))).await);
    }

    /// Whether the server is still starting. True only once for each start, so that the user is told only once.
    pub(super) fn report_as_slow(&self) -> bool {
        matches!(*self.state.borrow(), ConnectionState::Starting(_))
            && !self.reported_slow.swap(true, Ordering::Relaxed)
    }

    pub(super) fn status(&self) -> McpStatus {
        match &*self.state.borrow() {
            // The API has no status for a server that is starting.
            ConnectionState::Starting(_) => McpStatus::Failed { error: "it has not answered yet".to_owned() },
            ConnectionState::Up(_) => McpStatus::Connected,
            ConnectionState::Down(status) => status.clone(),
        }
    }

    pub(super) fn connection(&self) -> Result<Arc<Connection>, McpError> {
        if let ConnectionState::Up(connection) = &*self.state.borrow() {
            return Ok(connection.clone());
        }
        let server = self.endpoint.name.clone();
        Err(match self.status() {
            McpStatus::NeedsAuth | McpStatus::NeedsClientRegistration { .. } => McpError::NeedsAuth { server },
            McpStatus::Failed { error } => McpError::NotConnected { server, reason: error },
            _ => McpError::NotConnected { server, reason: "it is switched off".to_owned() },
        })
    }

    fn timeout(&self) -> Duration {
        self.endpoint.config.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(LONGEST_TIMEOUT)
    }

    fn refusal(&self, error: &ServiceError) -> ConnectError {
        match error {
            _ if error.is_authorization_required() => self.endpoint.unauthorized(error.auth_challenge()),
            ServiceError::McpError(error) => ConnectError::Failed(error.message.to_string()),
            ServiceError::ResponseTooLarge { max_line_length } => ConnectError::Failed(format!(
                "its answer is larger than {} MiB; ask it for less",
                max_line_length >> 20
            )),
            ServiceError::TransportClosed => ConnectError::Failed("it closed the connection".to_owned()),
            _ => ConnectError::Failed(root_cause(error)),
        }
    }

    /// Dropping the future cancels the request at the server.
    pub(super) async fn request(
        &self,
        request: ClientRequest,
        host: Option<&dyn Host>,
    ) -> Result<ServerResult, McpError> {
        let connection = self.connection()?;
        connection.request(request, self.timeout(), host).await.map_err(|error| {
            let server = self.endpoint.name.clone();
            if let ServiceError::Timeout { timeout } = error {
                return McpError::TimedOut { server, limit: timeout };
            }
            match self.refusal(&error) {
                ConnectError::Failed(reason) => McpError::Failed { server, reason },
                ConnectError::NeedsAuth => {
                    connection.signed_out.notify_one();
                    McpError::NeedsAuth { server }
                }
            }
        })
    }

    pub(super) async fn read_resource(&self, uri: &str) -> Result<McpContent, McpError> {
        let request = ReadResourceRequest::new(ReadResourceRequestParams::new(uri));
        match self.request(request.into(), None).await? {
            ServerResult::ReadResourceResult(result) => Ok(McpContent::of_resources(result.contents)),
            _ => Err(self.unexpected()),
        }
    }

    pub(super) fn unexpected(&self) -> McpError {
        let server = self.endpoint.name.clone();
        McpError::Failed { server, reason: "its answer does not fit the request".to_owned() }
    }
}

/// Ends the attempt. Safe to cancel, since the slot is cleared only after the task has ended.
async fn finish(slot: &mut Option<ConnectionTask>) {
    if let Some(attempt) = slot {
        attempt.stop.cancel();
        if let Err(error) = (&mut attempt.task).await {
            tracing::error!(%error, "the task of an MCP server stopped unexpectedly");
        }
    }
    *slot = None;
}
