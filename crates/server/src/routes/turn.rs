//! Setting a session to work, and stopping it.

use cairn_protocol::{MessageWithParts, Prompt, SessionId, ShellCommand};
use http::StatusCode;

use super::prelude::*;

pub(super) fn routes(api: &mut Api) {
    add!(api, prompt, prompt_async, resume, shell, abort);
}

/// Send a prompt, and wait for the last message of its turn
///
/// A turn that fails or is aborted is still a 200, with `info.error`. The turn goes on if the client goes away.
#[utoipa::path(post, path = "/session/{sessionID}/message", operation_id = "session.prompt",
    request_body = Prompt, responses((status = OK, body = MessageWithParts)))]
async fn prompt(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Json(prompt): Json<Prompt>,
) -> Result<Json<MessageWithParts>> {
    Ok(Json(engine.prompt(&id, prompt).await?))
}

/// Send a prompt, and wait only until it is stored
#[utoipa::path(post, path = "/session/{sessionID}/prompt_async", operation_id = "session.prompt_async",
    request_body = Prompt, responses((status = NO_CONTENT)))]
async fn prompt_async(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Json(prompt): Json<Prompt>,
) -> Result<StatusCode> {
    engine.prompt_async(&id, prompt).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Carry on a turn that a crash cut off
#[utoipa::path(post, path = "/session/{sessionID}/resume", operation_id = "session.resume",
    responses((status = OK, body = MessageWithParts)))]
async fn resume(State(engine): State<Engine>, Path(id): Path<SessionId>) -> Result<Json<MessageWithParts>> {
    Ok(Json(engine.resume(&id).await?))
}

/// Run the user's own command, whose output the model sees later
#[utoipa::path(post, path = "/session/{sessionID}/shell", operation_id = "session.shell",
    request_body = ShellCommand, responses((status = OK, body = MessageWithParts)))]
async fn shell(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Json(command): Json<ShellCommand>,
) -> Result<Json<MessageWithParts>> {
    Ok(Json(engine.shell(&id, command).await?))
}

/// Stop the running turn
#[utoipa::path(post, path = "/session/{sessionID}/abort", operation_id = "session.abort",
    responses((status = OK, body = bool)))]
async fn abort(State(engine): State<Engine>, Path(id): Path<SessionId>) -> Result<Json<bool>> {
    engine.abort(&id).await?;
    Ok(Json(true))
}
