//! A session's replay: the page of a shared session, over the record that the API gives.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use cairn_protocol::{Millis, RecordQuery, SessionId};
use cairn_share::Record;
use maud::html;
use parking_lot::Mutex;

use super::{App, Refusal, Result, SESSION_LINK, Shared, drawn, session_id};
use crate::html::page::PRIVATE;
use crate::replay::{Replay, View};

const MOST_KEPT: usize = 2;

/// The latest records, each with the time at which its session had last changed.
#[derive(Default)]
pub(super) struct Kept(Mutex<VecDeque<(SessionId, Millis, Arc<Record>)>>);

pub(super) async fn page(State(app): Shared, Path(id): Path<String>, Query(view): Query<View>) -> Response {
    let page = async {
        let id = session_id(&id)?;
        let record = record(&app, &id, true).await?;
        let back = html! { a.button.outlined href={ (SESSION_LINK) (id) } { "Close" } };
        drawn(move || Replay { revision: 0, record: &record, view: &view, warning: None }.page(back).into_response())
            .await
    };
    page.await.unwrap_or_else(Refusal::into_page)
}

pub(super) async fn update(State(app): Shared, Path(id): Path<String>, Query(view): Query<View>) -> Result<Response> {
    let record = record(&app, &session_id(&id)?, view.is_poll()).await?;
    if view.is_current(&record) {
        return Ok((StatusCode::NO_CONTENT, PRIVATE).into_response());
    }
    drawn(move || Replay { revision: 0, record: &record, view: &view, warning: None }.update()).await
}

async fn record(app: &App, id: &SessionId, must_be_fresh: bool) -> Result<Arc<Record>> {
    let updated = app.client.session(id).await?.time.updated;
    let kept = app.replayed.0.lock().iter().find(|(kept, ..)| kept == id).cloned();
    if let Some((.., record)) = kept.filter(|(_, then, _)| *then == updated || !must_be_fresh) {
        return Ok(record);
    }
    let log = app.client.record(id, &RecordQuery::default()).await?;
    let damaged = |bad| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, format!("The log cannot be read: {bad}."));
    let record = Arc::new(drawn(move || Record::read(&log)).await?.map_err(damaged)?);
    let mut kept = app.replayed.0.lock();
    kept.retain(|(kept, ..)| kept != id);
    kept.push_front((id.clone(), updated, record.clone()));
    kept.truncate(MOST_KEPT);
    Ok(record)
}
