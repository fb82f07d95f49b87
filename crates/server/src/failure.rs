//! The error responses of the API.

use axum::Json;
use axum::response::{IntoResponse, Response};
use cairn_engine::{EngineError, ErrorKind};
use cairn_protocol::{ApiError, with_hint};
use http::StatusCode;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Failure {
    status: StatusCode,
    error: Box<ApiError>,
}

/// The part of a request that is at fault.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RequestPart {
    Params,
    Headers,
    Query,
    Payload,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, error: ApiError) -> Self {
        Self { status, error: Box::new(error) }
    }

    pub(crate) fn named(status: StatusCode, name: &str, cause: &str, hint: Option<&str>) -> Self {
        Self::new(status, ApiError::named(name, with_hint(cause, hint)))
    }

    pub(crate) fn bad_request(source: RequestPart, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, ApiError::named("BadRequest", message).with("kind", format!("{source:?}")))
    }

    pub(crate) fn unauthorized(cause: &str, hint: &str) -> Self {
        Self::named(StatusCode::UNAUTHORIZED, "UnauthorizedError", cause, Some(hint))
    }

    pub(crate) fn forbidden(cause: &str, hint: Option<&str>) -> Self {
        Self::named(StatusCode::FORBIDDEN, "ForbiddenError", cause, hint)
    }

    pub(crate) fn unavailable(cause: &str, hint: Option<&str>) -> Self {
        Self::named(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailableError", cause, hint)
    }

    /// An error that is caused by a bug in Cairn.
    pub(crate) fn internal(cause: &str) -> Self {
        let hint = "This is a bug in Cairn. Please report it, with the log.";
        Self::named(StatusCode::INTERNAL_SERVER_ERROR, "UnknownError", cause, Some(hint))
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        let message = with_hint(&error.to_string(), error.hint());
        let (status, body) = match error.kind() {
            ErrorKind::Invalid => (StatusCode::BAD_REQUEST, ApiError::named("BadRequest", message)),
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, ApiError::named("NotFoundError", message)),
            ErrorKind::NotPending(id) => {
                let tag = if id.starts_with("que") { "QuestionNotFoundError" } else { "PermissionNotFoundError" };
                (StatusCode::NOT_FOUND, ApiError::tagged(tag, message).with("requestID", id.as_str()))
            }
            ErrorKind::Busy(id) => {
                (StatusCode::CONFLICT, ApiError::tagged("SessionBusyError", message).with("sessionID", id.as_str()))
            }
            ErrorKind::Unavailable => {
                (StatusCode::SERVICE_UNAVAILABLE, ApiError::named("ServiceUnavailableError", message))
            }
            ErrorKind::Internal => {
                tracing::error!(%error, "a request failed");
                (StatusCode::INTERNAL_SERVER_ERROR, ApiError::named("UnknownError", message))
            }
        };
        Self::new(status, body)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self.error)).into_response()
    }
}
