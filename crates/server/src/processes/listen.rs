//! This process's socket, and the connections that other processes make to it.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use cairn_workspace::local_socket::{LocalListener, LocalStream, SocketFolder};
use futures_util::FutureExt;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::events;
use super::socket::{self, EVENTS, GREETING, LocalRoutes, REQUEST, SENDERS_SERVER, session_in};
use crate::failure::Failure;

const MOST_CONNECTIONS: usize = 1024;
/// Gives file descriptors time to be freed before the next `accept`.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Starts to listen, and to send this process's events to the others, unless that has been done.
pub(super) fn join(routes: &LocalRoutes) {
    let app = &routes.app;
    app.has_joined.get_or_init(|| {
        let Some(folder) = socket::folder(app).filter(|_| !app.closing.is_cancelled()) else { return };
        let listener = match folder.listen() {
            Ok(listener) => listener,
            Err(error) => return socket::warn(app, &error),
        };
        app.engine.serve_sessions_at(listener.name.clone());
        app.tasks.spawn(events::send(app.clone(), folder.clone(), listener.name.clone(), app.engine.bus().subscribe()));
        app.tasks.spawn(app.closing.clone().run_until_cancelled_owned(accept(
            routes.clone(),
            folder.clone(),
            listener,
        )));
    });
}

async fn accept(routes: LocalRoutes, folder: Arc<SocketFolder>, listener: LocalListener) {
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok(stream) => {
                drop(routes.app.tasks.spawn(serve(routes.clone(), folder.clone(), stream).map(move |served| {
                    served.unwrap_or_else(
                        |error| tracing::debug!(%error, "a connection from another process ended early"),
                    );
                    drop(slot);
                })))
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection from another process");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn serve(routes: LocalRoutes, folder: Arc<SocketFolder>, mut stream: LocalStream) -> io::Result<()> {
    let app = routes.app.clone();
    match folder.admit(&mut stream).await? {
        GREETING => events::answer_greeting(&app, stream).await?,
        EVENTS => drop(app.closing.run_until_cancelled(events::receive(&app, stream)).await),
        REQUEST => {
            stream.write_all(&[REQUEST]).await?;
            // The box keeps this large future out of the tasks of the connections that carry events.
            Box::pin(serve_request(routes, stream)).await.map_err(io::Error::other)?;
        }
        _ => return Err(io::ErrorKind::InvalidData.into()),
    }
    Ok(())
}

async fn serve_request(routes: LocalRoutes, stream: LocalStream) -> hyper::Result<()> {
    let answer = service_fn(move |request: http::Request<_>| {
        let only_reads = request.method().is_safe();
        let task = tokio::spawn(answer_as_owner(routes.clone(), request.map(Body::new)));
        // As for any other client, a request that changes something runs to its end.
        async move {
            let answered = if only_reads { AbortOnDropHandle::new(task).await } else { task.await };
            let failed = |_| Failure::internal("The request failed unexpectedly.").into_response();
            Ok::<_, Infallible>(answered.unwrap_or_else(failed))
        }
    });
    let mut builder = http1::Builder::new();
    pin!(builder.timer(TokioTimer::new()).keep_alive(false).serve_connection(TokioIo::new(stream), answer)).await
}

/// Refuses a request about a session that this process has given up meanwhile. The sender then answers it itself.
async fn answer_as_owner(routes: LocalRoutes, request: Request) -> Response {
    // Without a hub, a share's link leads to a server on this machine. If this process has none, the sender's serves it.
    let server = request.headers().get(SENDERS_SERVER).and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((url, is_loopback)) = server {
        routes.app.shares.listens_at(url.to_owned(), is_loopback == "true");
    }
    match session_in(request.uri().path()).map(|(id, _)| routes.app.engine.owned(&id)) {
        Some(None) => StatusCode::MISDIRECTED_REQUEST.into_response(),
        _claim => routes.answer(request).await,
    }
}
