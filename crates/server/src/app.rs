//! What every handler shares, and the way in for every request.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRef, Request};
use axum::response::{IntoResponse, Response};
use cairn_engine::Engine;
use http::{Method, StatusCode, Uri};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tower::ServiceExt;

use crate::failure::Failure;
use crate::net::Tickets;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) runtime: Handle,
    /// For requests that name no directory.
    pub(crate) workspace: watch::Sender<PathBuf>,
    pub(crate) tickets: Tickets,
    /// Cancelled when the worker begins to shut down.
    pub(crate) closing: CancellationToken,
    /// Listeners and connections.
    pub(crate) tasks: TaskTracker,
}

impl App {
    pub(crate) fn directory(&self) -> PathBuf {
        self.workspace.borrow().clone()
    }
}

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// Lets a handler take `State<Engine>`.
impl FromRef<App> for Engine {
    fn from_ref(app: &App) -> Self {
        app.engine.clone()
    }
}

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) app: App,
    router: Router,
}

impl Service {
    pub(crate) fn new(engine: Engine, runtime: Handle) -> Self {
        let app = App(Arc::new(Shared {
            workspace: watch::Sender::new(engine.environment().cwd().to_owned()),
            engine,
            runtime,
            tickets: Tickets::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }));
        let router = crate::api::router()
            .merge(crate::shares::router())
            .fallback(no_route)
            .method_not_allowed_fallback(no_method);
        Self { router: router.with_state(app.clone()), app }
    }

    pub(crate) async fn answer(&self, request: Request) -> Response {
        let (only_reads, router) = (request.method().is_safe(), self.router.clone());
        let handler = async move { router.oneshot(request).await.into_response() };
        isolated(&self.app.runtime, only_reads, handler).await
    }

    pub(crate) async fn answer_plugin(&self, request: Request) -> Response {
        let (only_reads, router) = (request.method().is_safe(), self.router.clone());
        let handler = async move { router.oneshot(request).await.into_response() };
        isolated(&self.app.runtime, only_reads, cairn_engine::for_plugin(handler)).await
    }
}

/// A panic ends only its own request. One that changes something runs to its end even if the client goes away.
async fn isolated(
    runtime: &Handle,
    only_reads: bool,
    handler: impl Future<Output = Response> + Send + 'static,
) -> Response {
    let task = runtime.spawn(handler);
    match if only_reads { AbortOnDropHandle::new(task).await } else { task.await } {
        Ok(response) => response,
        Err(error) if error.is_panic() => {
            tracing::error!(%error, "a request's handler panicked");
            Failure::internal("The request failed unexpectedly.").into_response()
        }
        Err(_) => Failure::unavailable("Cairn has shut down.", None).into_response(),
    }
}

async fn no_route(uri: Uri) -> Failure {
    let cause = format!("There is no route {}.", uri.path());
    Failure::named(StatusCode::NOT_FOUND, "NotFoundError", &cause, Some("GET /doc lists the routes."))
}

async fn no_method(method: Method, uri: Uri) -> Failure {
    let cause = format!("{} does not take {method}.", uri.path());
    Failure::named(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", &cause, Some("GET /doc lists the routes."))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error_of_that_request() {
        let response = isolated(&Handle::current(), false, async { panic!("a bug") }).await;
        assert_eq!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
    }

    #[tokio::test]
    async fn a_change_outlives_its_client_and_a_read_does_not() {
        for only_reads in [false, true] {
            let (done, was_done) = oneshot::channel();
            let handler = async { done.send(()).is_ok().to_string().into_response() };
            assert!(isolated(&Handle::current(), only_reads, handler).now_or_never().is_none());
            assert_eq!(was_done.await.is_ok(), !only_reads);
        }
    }
}
