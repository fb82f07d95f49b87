use cairn_client::{Error, Events, Update};
use cairn_protocol::EventKind;
use serde_json::json;

use crate::server::{Canned, answer};

fn frame(id: Option<&str>, kind: &str, file: &str) -> String {
    let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    format!("{id}data: {}\n\n", json!({"id": "evt_1", "type": kind, "properties": {"file": file}}))
}

fn stream(frames: &[String]) -> String {
    answer(200, "text/event-stream", &frames.concat())
}

async fn next(events: &mut Events, count: usize) -> Vec<String> {
    let mut seen = Vec::new();
    for _ in 0..count {
        seen.push(match events.recv().await {
            Update::Event(event) => match event.kind {
                EventKind::FileEdited { file } => file,
                other => format!("{other:?}"),
            },
            Update::Lost(_) => "lost".into(),
            Update::Restored => "restored".into(),
        });
    }
    seen
}

#[tokio::test]
async fn a_stream_resumes_after_the_last_event_even_if_that_was_unknown() {
    let server = Canned::start(vec![
        stream(&[
            frame(Some("1"), "file.edited", "a"),
            frame(Some("2"), "from.the.future", ""),
            "id: 3\ndata: {".into(),
        ]),
        answer(503, "text/plain", ""),
        stream(&[frame(Some("3"), "file.edited", "b")]),
    ]);
    let mut events = server.client().events().await.unwrap();
    assert_eq!(next(&mut events, 4).await, ["a", "lost", "restored", "b"]);
    assert!(!server.head().contains("last-event-id"));
    assert!(server.head().contains("last-event-id: 2") && server.head().contains("last-event-id: 2"));
}

#[tokio::test]
async fn without_ids_a_new_connection_asks_for_a_reload() {
    let server = Canned::start(["a", "b"].map(|file| stream(&[frame(None, "file.edited", file)])).into());
    let mut events = server.client().events().await.unwrap();
    assert_eq!(next(&mut events, 5).await, ["a", "lost", "restored", "b", "ServerReload"]);
}

#[tokio::test]
async fn the_first_connection_fails_at_once() {
    let server = Canned::start(vec![answer(401, "text/plain", ""), answer(200, "text/html", "<p>Hello")]);
    assert!(matches!(server.client().events().await, Err(Error::Unauthorized)));
    assert!(matches!(server.client().global_events().await, Err(Error::Answer { .. })));
}

#[tokio::test]
async fn a_password_that_is_refused_after_a_break_is_told_once() {
    let refusal = || answer(401, "text/plain", "");
    let events = |id, file| stream(&[frame(Some(id), "file.edited", file)]);
    let server = Canned::start(vec![events("1", "a"), refusal(), refusal(), events("2", "b")]);
    let mut events = server.client().events().await.unwrap();
    assert_eq!(next(&mut events, 2).await, ["a", "lost"]);
    assert!(matches!(events.recv().await, Update::Lost(Error::Unauthorized)));
    assert_eq!(next(&mut events, 2).await, ["restored", "b"]);
}
