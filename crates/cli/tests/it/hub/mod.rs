//! `cairn hub` on a local folder. `interop/hub` has it on S3 and behind sign-on.

mod limits;
mod publishing;
mod removal;
mod service;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use cairn_testkit::World;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::support::{Cairn, Running};

const TOKEN: &str = "the-token-of-the-test-hub";
const SECRET_HEADER: &str = "x-cairn-share-secret";
const UNKNOWN_ID: &str = "0123456789abcdef0123456789abcdef";

struct Hub {
    running: Running,
    url: String,
    client: Client,
}

#[derive(Clone, serde::Deserialize)]
struct Share {
    id: String,
    secret: String,
    url: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: reqwest::header::HeaderMap,
    text: String,
}

impl Hub {
    /// All hubs of a world are replicas.
    fn start(world: &World, flags: &[&str]) -> Self {
        let mut command = world.program(&["hub", "--port", "0", "--storage", "stored"]);
        let running = Running::start(command.args(flags).env("CAIRN_HUB_TOKEN", TOKEN));
        let client =
            cairn_provider::Transport::new(&cairn_workspace::Environment::new([("A", "b")], "/", "/")).client();
        Self { url: running.address(), running, client: client.unwrap() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    async fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path)).await
    }

    async fn try_create(&self) -> Answer {
        send(self.request(Method::POST, "/api/v1/share").bearer_auth(TOKEN)).await
    }

    async fn create(&self) -> Share {
        serde_json::from_str(&self.try_create().await.is(201).text).unwrap()
    }

    fn change(&self, method: Method, share: &Share, rest: &str) -> RequestBuilder {
        let request = self.request(method, &format!("/api/v1/share/{}{rest}", share.id));
        request.bearer_auth(TOKEN).header(SECRET_HEADER, &share.secret)
    }

    async fn put(&self, share: &Share, number: u64, lines: impl Into<reqwest::Body>) -> Answer {
        send(self.change(Method::PUT, share, &format!("/chunks/{number}")).body(lines)).await
    }

    async fn delete(&self, share: &Share) -> Answer {
        send(self.change(Method::DELETE, share, "")).await
    }

    async fn log(&self, share: &Share) -> Answer {
        self.get(&format!("/s/{}/log.jsonl", share.id)).await
    }

    fn connect(&self) -> std::io::Result<TcpStream> {
        TcpStream::connect(self.url.trim_start_matches("http://"))
    }

    /// Returns once the hub has checked the secret, and waits for the chunk.
    fn begin_upload(&self, share: &Share, number: u64, length: usize) -> Upload {
        let Share { id, secret, .. } = share;
        let mut stream = self.connect().unwrap();
        let head = format!(
            "PUT /api/v1/share/{id}/chunks/{number} HTTP/1.1\r\nhost: hub\r\nauthorization: Bearer {TOKEN}\r\n\
             {SECRET_HEADER}: {secret}\r\ncontent-length: {length}\r\nexpect: 100-continue\r\nconnection: close\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut answer = [0; 25];
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(String::from_utf8_lossy(&answer), "HTTP/1.1 100 Continue\r\n\r\n");
        Upload(stream)
    }
}

struct Upload(TcpStream);

impl Upload {
    /// Returns the whole answer.
    fn finish(mut self, lines: &str) -> String {
        self.0.write_all(lines.as_bytes()).unwrap();
        std::io::read_to_string(self.0).unwrap()
    }
}

async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer { status, headers, text: response.text().await.unwrap() }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    fn refuses(self, status: u16, reason: &str, words: &str) -> Self {
        assert!(self.json()["reason"] == reason && self.text.contains(words), "{self:#?}");
        self.is(status)
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

fn line(text: impl std::fmt::Display) -> String {
    format!("{{\"type\":\"note\",\"text\":\"{text}\"}}\n")
}

/// The files and folders in these `parts` of the storage.
fn stored(world: &World, parts: &[&str]) -> Vec<PathBuf> {
    fn beneath(folder: &Path) -> Vec<PathBuf> {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        paths.flat_map(|path| [beneath(&path), vec![path]].concat()).collect()
    }
    parts.iter().flat_map(|part| beneath(&world.path("stored").join(part))).collect()
}

const ALL: &[&str] = &["shares", "chunks", "expiries"];
