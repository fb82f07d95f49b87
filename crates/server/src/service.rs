//! The entry point for every request, whether it comes from this process or from a socket.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use cairn_engine::Engine;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::app::App;
use crate::failure::Failure;
use crate::processes::{self, LocalRoutes};
use crate::router::LazyRouter;

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) app: App,
    router: Arc<LazyRouter>,
}

impl Service {
    pub(crate) fn new(engine: Engine, runtime: Handle) -> Self {
        Self { app: App::new(engine, runtime), router: Arc::new(LazyRouter::new()) }
    }

    pub(crate) async fn answer(&self, request: Request) -> Response {
        isolated(&self.app.runtime, request.method().is_safe(), processes::route(self.routes(), request)).await
    }

    pub(crate) async fn answer_plugin(&self, request: Request) -> Response {
        let (only_reads, handler) = (request.method().is_safe(), processes::route(self.routes(), request));
        isolated(&self.app.runtime, only_reads, cairn_engine::for_plugin(handler)).await
    }

    fn routes(&self) -> LocalRoutes {
        LocalRoutes { app: self.app.clone(), router: self.router.clone() }
    }
}

/// Runs a handler as its own task, so that a panic ends only its request. Unless the request only reads, it runs to its
/// end even if the client disconnects.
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use http::StatusCode;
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
