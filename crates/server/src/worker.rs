//! The back end: an engine and its router, running on their own threads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use cairn_client::{Client, Transport};
use cairn_engine::{Engine, EngineError, Options};
use cairn_protocol::{Session, SessionId};
use cairn_publisher::ShareReport;
use cairn_workspace::Environment;
use cairn_workspace::blocking::{LONGEST_IDLE_THREAD, STACK_BYTES};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use http::{Request, Response};
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use crate::service::Service;
use crate::{Listen, ListenError, Listening, net};

/// Two are enough, since the work is mostly waiting and blocking calls run on other threads.
const THREADS: usize = 2;
const MOST_BLOCKING_THREADS: usize = 128;
const SHUTDOWN_TIME: Duration = Duration::from_millis(4800);
/// How long clients get to fetch their last events.
const LAST_EVENTS_TIME: Duration = Duration::from_millis(300);

/// Cheap to clone, and usable from any Tokio runtime. It opens no socket until it is told to [listen](Self::listen).
#[derive(Clone)]
pub struct Worker(Arc<WorkerState>);

struct WorkerState {
    service: Service,
    stopped: OnceCell<()>,
    runtime: Option<Runtime>,
}

impl Worker {
    /// Requests that name no directory use the working directory of `environment`.
    pub fn start(environment: Environment, options: Options) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(THREADS)
            .max_blocking_threads(MOST_BLOCKING_THREADS)
            .thread_keep_alive(LONGEST_IDLE_THREAD)
            .thread_stack_size(STACK_BYTES)
            .thread_name("cairn-worker")
            .enable_all()
            .build()?;
        let service = {
            let _entered = runtime.enter();
            Service::new(Engine::new(environment, options), runtime.handle().clone())
        };
        let running = Arc::new(WorkerState { service, stopped: OnceCell::new(), runtime: Some(runtime) });
        // A strong reference would be a cycle between the engine and its router.
        let weak = Arc::downgrade(&running);
        running.service.app.engine.answer_plugins_with(Arc::new(move |request| {
            Box::pin(crate::plugins::answer(weak.upgrade().map(|running| running.service.clone()), request))
        }));
        Ok(Self(running))
    }

    /// Answers a request in this process, with no password. Its URI has only a path and a query.
    pub async fn request(&self, request: Request<impl Into<Body>>) -> Response<Body> {
        self.0.service.answer(request.map(Into::into)).await
    }

    /// A typed client whose calls are [requests](Self::request).
    pub fn client(&self) -> Client {
        Client::new(self.clone())
    }

    pub fn engine(&self) -> &Engine {
        &self.0.service.app.engine
    }

    /// See [`Engine::expect_prompt`].
    pub fn expect_prompt(&self, is_new_session: bool) {
        let _entered = self.0.service.app.runtime.enter();
        self.engine().expect_prompt(is_new_session);
    }

    /// See [`Engine::expect_session`].
    pub fn expect_session(&self, session: &Session) {
        let _entered = self.0.service.app.runtime.enter();
        self.engine().expect_session(session);
    }

    /// Serves on a socket as well, until the shutdown.
    pub async fn listen(&self, options: Listen) -> Result<Listening, ListenError> {
        if self.0.service.app.closing.is_cancelled() {
            return Err(ListenError::Stopped);
        }
        self.engine().bus().keep_for_replay();
        let listening = self.run(net::listen(self.0.service.clone(), options)).await.ok_or(ListenError::Stopped)??;
        let ip = listening.address.ip().to_canonical();
        let url = if ip.is_unspecified() { net::local_url(listening.address) } else { listening.url.clone() };
        self.0.service.app.shares.listens_at(url, ip.is_loopback());
        Ok(listening)
    }

    /// Returns at once, and uploads the unsent parts of shared sessions in the background.
    pub fn resume_shares(&self) {
        let _entered = self.0.service.app.runtime.enter();
        self.0.service.app.shares.resume();
    }

    /// Waits a limited time for a shared session to be fully uploaded to the hub.
    pub async fn flush_share(&self, id: SessionId) -> Result<Option<ShareReport>, EngineError> {
        let shares = self.0.service.app.shares.clone();
        self.run(async move { shares.flush(&id).await }).await.unwrap_or(Ok(None))
    }

    /// As [`Self::flush_share`], for all shares that this process has changed. Returns a warning for each that lags.
    pub async fn flush_shares(&self) -> Vec<String> {
        let shares = self.0.service.app.shares.clone();
        self.run(async move { shares.flush_all().await }).await.unwrap_or_default()
    }

    /// Reads config, agents and commands anew. Sessions and their turns go on.
    pub async fn reload(&self) {
        let engine = self.0.service.app.engine.clone();
        self.run(async move { engine.reload().await }).await;
    }

    /// Returns at once. After `delay`, a newer release is announced as `installation.update-available`.
    pub fn check_upgrade(&self, delay: Duration) {
        let app = self.0.service.app.clone();
        self.0.service.app.runtime.spawn(app.closing.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(delay).await;
            if let Err(error) = async { app.engine.instance(app.directory())?.check_upgrade().await }.await {
                tracing::warn!(%error, "could not check for a newer release");
            }
        }));
    }

    /// Stops listening, stops running turns and ends every child process, within five seconds.
    pub async fn shutdown(&self) {
        let app = self.0.service.app.clone();
        let stop = async move {
            let deadline = Instant::now() + SHUTDOWN_TIME;
            app.closing.cancel();
            app.tasks.close();
            if timeout_at(deadline, app.engine.shutdown()).await.is_err() {
                tracing::warn!("the engine did not shut down in time");
            }
            if timeout_at(deadline.min(Instant::now() + LAST_EVENTS_TIME), app.tasks.wait()).await.is_err() {
                tracing::debug!("some connections were still open at the shutdown");
            }
        };
        self.0.stopped.get_or_init(|| async { self.run(stop).await.unwrap_or_default() }).await;
    }

    /// Runs `work` on the worker's runtime, so that the sockets and tasks that it creates belong to that runtime.
    async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let ended = self.0.service.app.runtime.spawn(work).await;
        ended.inspect_err(|error| tracing::error!(%error, "a task of the worker failed")).ok()
    }
}

impl Transport for Worker {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, cairn_client::Result<Response<cairn_client::Body>>> {
        self.0.service.send(request)
    }
}

impl Transport for Service {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, cairn_client::Result<Response<cairn_client::Body>>> {
        let lost = |error: axum::Error| cairn_client::Error::Disconnected(error.to_string());
        Box::pin(async move {
            Ok(self.answer(request.map(Body::from)).await.map(|body| body.into_data_stream().map_err(lost).boxed()))
        })
    }
}

impl Drop for WorkerState {
    /// A plain drop would wait for blocked threads, and is not allowed in async code.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
