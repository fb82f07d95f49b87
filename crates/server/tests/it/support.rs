//! A worker that listens on loopback, in a world of its own.

use std::time::Duration;

use cairn_client::{Client, Http};
use cairn_engine::Options;
use cairn_server::{Links, Listen, Listening, Worker};
use cairn_testkit::World;
use cairn_workspace::Environment;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpStream;

/// Generous, since it only bounds a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Server {
    pub(crate) worker: Worker,
    pub(crate) url: String,
    pub(crate) world: World,
    pub(crate) links: Option<Links>,
    http: reqwest::Client,
}

pub(crate) fn environment(world: &World) -> Environment {
    Environment::new(world.variables(), world.home(), world.project())
}

impl Server {
    pub(crate) async fn start(world: World) -> Self {
        Self::start_with(environment(&world), world, Listen::default()).await
    }

    pub(crate) async fn start_with(environment: Environment, world: World, listen: Listen) -> Self {
        let worker =
            Worker::start(environment, Options { trust: cairn_engine::TrustMode::Always, ..Options::default() })
                .unwrap();
        let Listening { url, web: links, .. } = worker.listen(Listen { port: Some(0), ..listen }).await.unwrap();
        #[allow(deprecated, reason = "the client needs some provider, though these tests use no TLS")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Self { worker, url, world, links, http }
    }

    /// A typed client that goes through the socket.
    pub(crate) fn client(&self) -> Client {
        Client::new(Http::new(&self.url).unwrap())
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }

    /// The status and the body, which is null if it is empty. A null `body` sends none.
    pub(crate) async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, path);
        answer(if body.is_null() { request } else { request.json(&body) }).await
    }

    /// The body of a request that must succeed.
    pub(crate) async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, body) = self.send(method, path, body).await;
        assert!((200..300).contains(&status), "{method} {path} gave {status}: {body}");
        body
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.ok("POST", path, body).await
    }

    /// Creates a session, and gives its path: `/session/ID`.
    pub(crate) async fn session(&self) -> String {
        format!("/session/{}", self.post("/session", json!({})).await["id"].as_str().unwrap())
    }

    pub(crate) async fn socket(&self) -> TcpStream {
        TcpStream::connect(self.url.trim_start_matches("http://")).await.unwrap()
    }

    /// Waits until the server has room for another connection.
    pub(crate) async fn until_served(&self) {
        until("a free connection", async || self.send("GET", "/global/health", Value::Null).await.0 == 200).await;
    }

    /// Follows `/event`, from after its greeting.
    pub(crate) async fn events(&self) -> Events {
        let mut events = Events::open(self.request("GET", "/event")).await;
        events.until("server.connected").await;
        events
    }
}

pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    (status, if text.is_empty() { Value::Null } else { serde_json::from_str(&text).expect(&text) })
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !holds().await {
        assert!(std::time::Instant::now() < deadline, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits until a process has ended, whether or not its parent has collected it.
pub(crate) async fn until_gone(pid: &str) {
    let state = || std::process::Command::new("ps").args(["-o", "state=", "-p", pid]).output().unwrap().stdout;
    until("the end of a process", async || matches!(state().first(), None | Some(b'Z'))).await;
}

/// The body of a prompt.
pub(crate) fn says(text: &str) -> Value {
    json!({"parts": [{"type": "text", "text": text}]})
}

pub(crate) struct Events {
    response: Response,
    unread: Vec<u8>,
    pub(crate) last_id: Option<String>,
}

impl Events {
    pub(crate) async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap().error_for_status().unwrap();
        Self { response, unread: Vec::new(), last_id: None }
    }

    /// None once the server has ended the stream.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        let end = loop {
            match self.unread.windows(2).position(|pair| pair == b"\n\n") {
                Some(start) => break start + 2,
                None => self.unread.extend(self.response.chunk().await.unwrap()?),
            }
        };
        let frame = String::from_utf8(self.unread.drain(..end).collect()).unwrap();
        let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
        self.last_id = field("id: ").map(str::to_owned).or(self.last_id.take());
        Some(serde_json::from_str(field("data: ").unwrap()).unwrap())
    }

    /// The properties of the next event of this type.
    pub(crate) async fn until(&mut self, kind: &str) -> Value {
        loop {
            let mut event = self.next().await.unwrap_or_else(|| panic!("the stream ended before {kind}"));
            if event["type"] == kind {
                return event["properties"].take();
            }
        }
    }
}
