//! Undo, redo and diffs.

use cairn_protocol::{
    FileDiff, RestoredSession, RevertSession, SavedFile, SessionDiffQuery, SessionId, UnrevertSession,
};

use super::prelude::*;

pub(super) fn routes(api: &mut Api) {
    add!(api, revert, unrevert, diff, saved_files, saved_file);
}

/// Undo a turn and all that followed it
#[utoipa::path(post, path = "/session/{sessionID}/revert", operation_id = "session.revert",
    request_body = Option<RevertSession>, responses((status = OK, body = RestoredSession)))]
async fn revert(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Json(request): Json<RevertSession>,
) -> Result<Json<RestoredSession>> {
    Ok(Json(engine.revert(&id, request).await?))
}

/// Take back every undo since the last prompt, or bring back one turn
#[utoipa::path(post, path = "/session/{sessionID}/unrevert", operation_id = "session.unrevert",
    request_body = Option<UnrevertSession>, responses((status = OK, body = RestoredSession)))]
async fn unrevert(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Json(request): Json<UnrevertSession>,
) -> Result<Json<RestoredSession>> {
    Ok(Json(engine.unrevert(&id, request).await?))
}

/// Get the changes to files of a turn, or of the whole session
#[utoipa::path(get, path = "/session/{sessionID}/diff", operation_id = "session.diff", params(SessionDiffQuery),
    responses((status = OK, body = Vec<FileDiff>)))]
async fn diff(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
    Query(query): Query<SessionDiffQuery>,
) -> Result<Json<Vec<FileDiff>>> {
    Ok(Json(engine.diff(&id, query).await?))
}

/// List the copies of what undo and redo replaced, the oldest first
#[utoipa::path(get, path = "/session/{sessionID}/saved", operation_id = "session.saved.list",
    responses((status = OK, body = Vec<SavedFile>)))]
async fn saved_files(State(engine): State<Engine>, Path(id): Path<SessionId>) -> Result<Json<Vec<SavedFile>>> {
    Ok(Json(engine.saved_files(&id).await?))
}

/// Get the bytes of such a copy
#[utoipa::path(get, path = "/session/{sessionID}/saved/{savedID}", operation_id = "session.saved.get",
    responses((status = OK, content_type = "application/octet-stream")))]
async fn saved_file(State(engine): State<Engine>, Path((id, saved)): Path<(SessionId, String)>) -> Result<Vec<u8>> {
    Ok(engine.saved_file(&id, saved).await?)
}
