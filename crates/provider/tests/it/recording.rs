//! Raw recordings, and playing them back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use cairn_provider::{ErrorKind, play_back};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::providers::{named, wires};
use crate::support::{answer, ask_through, hello, transport};

const KEY: &str = "key-0123456789abcdef";

#[tokio::test]
async fn a_recording_plays_back_to_the_same_answer() {
    let folder = TempDir::new().unwrap();
    let via = transport().record_to(folder.path());
    for (number, provider) in (1..).zip(wires()) {
        let server = ScriptedModel::start([Step::says("Hi").reasoning("hm").call("read", json!({"path": "a"}))]);
        let mut target = provider.target(&server);
        target.headers.push(("x-api-key".into(), KEY.into()));
        let live = ask_through(&via, &target, hello()).await.unwrap();
        assert_eq!(answer(play_back(folder.path(), number).unwrap()), live, "{}", provider.name);
        let saved = fs::read(folder.path().join(format!("{number:04}.request.json"))).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap(), server.request(0).body);
    }
}

#[tokio::test]
async fn credentials_reach_neither_a_recording_nor_a_message() {
    let folder = TempDir::new().unwrap();
    let refusal = Step::error(401, format!("Wrong key {KEY}-header or {KEY}-query for production"));
    let server = ScriptedModel::start([refusal.header("set-cookie", KEY)]);
    let mut target = named("responses").target(&server);
    target.headers.push(("Authorization".into(), format!("Bearer {KEY}-header")));
    target.headers.push(("Cf-Access-Jwt-Assertion".into(), format!("{KEY}-gateway")));
    target.headers.splice(..0, [("X-Part".into(), KEY.into()), ("X-Stage".into(), "production".into())]);
    target.base_url += &format!("?api_key={KEY}-query");

    let error = ask_through(&transport().record_to(folder.path()), &target, hello()).await.unwrap_err();
    assert_eq!(error.message, "openai answered 401: Wrong key [removed] or [removed] for production");
    let files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 3);
    for file in files {
        assert!(!fs::read_to_string(&file).unwrap().contains(KEY), "{}", file.display());
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    }
    assert_eq!(play_back(folder.path(), 1).unwrap_err().kind, ErrorKind::Auth);
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_stops_the_request() {
    let (file, server) = (tempfile::NamedTempFile::new().unwrap(), ScriptedModel::start([]));
    let via = transport().record_to(file.path());
    let error = ask_through(&via, &named("gemini").target(&server), hello()).await.unwrap_err();
    assert_eq!((error.kind, server.requests().len()), (ErrorKind::Setup, 0));
}
