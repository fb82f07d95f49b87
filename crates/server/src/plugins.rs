//! Answers the requests that plugins make with their `client`, which need no socket.

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::{Request, Response};

use crate::service::Service;

const LARGEST_ANSWER: usize = 64 << 20;

pub(crate) async fn answer(service: Option<Service>, request: Request<String>) -> Result<Response<String>, String> {
    let service = service.ok_or("Cairn has shut down")?;
    let (parts, body) = service.answer_plugin(request.map(Body::from)).await.into_parts();
    if parts.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        return Err("a plugin gets events from its `event` hook, or from `client.event.subscribe`".to_owned());
    }
    let bytes = axum::body::to_bytes(body, LARGEST_ANSWER).await.map_err(|error| error.to_string())?;
    Ok(Response::from_parts(parts, String::from_utf8_lossy(&bytes).into_owned()))
}
