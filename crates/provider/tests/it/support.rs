//! What the tests share: small histories, ways to ask and decode, a home folder, and a server for side requests.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use axum::extract::Request as HttpRequest;
use cairn_kernel::Model;
use cairn_kernel::model::{Block, CallResult, Content, Message, ToolDefinition};
use cairn_protocol::ModelRef;
use cairn_provider::{
    Chunk, Decoder, Protocol, ProviderError, ProviderRequest, Registry, RequestParts, ResolveError, ResolvedModel,
    StreamedAnswer, Target, Transport,
};
use cairn_workspace::Environment;
use http::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

static TOOLS: LazyLock<[ToolDefinition; 1]> = LazyLock::new(|| {
    [ToolDefinition { name: "read".into(), description: "Reads.".into(), parameters: json!({"type": "object"}).into() }]
});

pub(crate) fn environment(vars: &[(&str, &str)]) -> Environment {
    Environment::new(vars.iter().copied(), "/nonexistent", "/nonexistent")
}

pub(crate) fn transport() -> Transport {
    Transport::new(&environment(&[]))
}

/// For tests that only encode.
pub(crate) fn target(provider: &str, model: &str, protocol: Protocol) -> Target {
    let name = Model { provider: provider.into(), id: model.into(), variant: None };
    Target::new(name, model, protocol, "http://127.0.0.1/v1")
}

pub(crate) fn user(text: &str) -> Message {
    Message::User { content: vec![Content::Text { text: text.into() }] }
}

/// The answer, and a result for each of its calls.
pub(crate) fn step(target: &Target, blocks: Vec<Block>) -> [Message; 2] {
    let results = blocks.iter().filter_map(|block| {
        let Block::Call { id, name, .. } = block else { return None };
        Some(CallResult {
            id: id.clone(),
            name: name.clone(),
            output: "ok".into(),
            is_error: false,
            attachments: vec![],
        })
    });
    let results = Message::Tool { results: results.collect() };
    [Message::Assistant { model: target.model.clone(), blocks }, results]
}

pub(crate) fn request(messages: &[Message]) -> ProviderRequest<'static> {
    let messages = messages.iter().cloned().map(Into::into).collect();
    ProviderRequest { system: "Be brief.", tools: &*TOOLS, messages, session_id: "ses_1", ..ProviderRequest::default() }
}

pub(crate) fn hello() -> ProviderRequest<'static> {
    request(&[user("Hello")])
}

pub(crate) fn body(target: &Target, request: ProviderRequest<'_>) -> Value {
    serde_json::from_slice(&cairn_provider::encode(target, request).unwrap().body).unwrap()
}

pub(crate) async fn ask(target: &Target, request: ProviderRequest<'_>) -> Result<StreamedAnswer, ProviderError> {
    ask_through(&transport(), target, request).await
}

pub(crate) async fn ask_through(
    via: &Transport,
    target: &Target,
    request: ProviderRequest<'_>,
) -> Result<StreamedAnswer, ProviderError> {
    let mut stream = via.stream(target, request).await?;
    let mut chunks = Vec::new();
    while let Some(more) = stream.next().await? {
        chunks.extend(more);
    }
    Ok(answer(chunks))
}

pub(crate) fn answer(mut chunks: Vec<Chunk>) -> StreamedAnswer {
    let Some(Chunk::Done(answer)) = chunks.pop() else { panic!("the last chunk is not `Done`") };
    answer
}

pub(crate) fn decode<'a>(
    protocol: Protocol,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Chunk>, ProviderError> {
    let mut decoder = Decoder::new(protocol);
    pieces.into_iter().try_for_each(|piece| decoder.push(piece))?;
    decoder.end()?;
    Ok(decoder.take_chunks())
}

/// The blocks and the finish on one line.
pub(crate) fn outline(answer: &StreamedAnswer) -> String {
    let blocks = answer.blocks.iter().map(|block| match block {
        Block::Text { text, .. } => format!("{text:?}"),
        Block::Reasoning { text, .. } => format!("think {text:?}"),
        Block::Call { name, arguments, .. } => format!("{name}{arguments}"),
    });
    blocks.chain([format!("{:?}", answer.finish)]).collect::<Vec<_>>().join(" | ")
}

/// A user's folders and variables. No look-up uses the network, unless a test names a [`Site`] for it.
pub(crate) struct Home {
    folder: TempDir,
    pub(crate) env: Environment,
}

impl Home {
    pub(crate) fn new(vars: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let closed = [("AWS_EC2_METADATA_DISABLED", "true"), ("NO_GCE_CHECK", "true")];
        let has_mirror = vars.iter().any(|(name, _)| *name == "CAIRN_MODELS_URL");
        let no_catalog = (!has_mirror).then_some(("CAIRN_DISABLE_MODELS_FETCH", "1"));
        let env = Environment::new(closed.iter().chain(vars).copied().chain(no_catalog), folder.path(), folder.path());
        Self { folder, env }
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl ToString) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.to_string()).unwrap();
    }

    pub(crate) fn registry(&self, config: Value) -> Registry {
        Registry::new(Arc::new(serde_json::from_value(config).unwrap()), self.env.clone(), Transport::new(&self.env))
    }

    pub(crate) async fn resolve(&self, config: Value, model: &str) -> Result<ResolvedModel, ResolveError> {
        self.registry(config).resolve(&name(model)).await
    }
}

pub(crate) fn name(model: &str) -> ModelRef {
    ModelRef::parse(model).unwrap()
}

/// The headers with which a request would go. It is not sent.
pub(crate) async fn signed_headers(target: &Target) -> Result<HeaderMap, ProviderError> {
    let mut request = cairn_provider::encode(target, hello())?;
    let parts =
        RequestParts { method: &Method::POST, url: &request.url, body: &request.body, headers: &mut request.headers };
    target.auth.authorize(parts).await?;
    Ok(request.headers)
}

#[derive(Clone, Debug)]
pub(crate) struct Visit {
    /// As in `GET /v1/models`.
    pub(crate) line: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

/// A server on loopback with fixed answers, chosen by how a request's line starts. Anything else gets a 404.
pub(crate) struct Site {
    pub(crate) origin: String,
    visits: Arc<Mutex<Vec<Visit>>>,
}

impl Site {
    pub(crate) async fn start<T: ToString>(pages: &[(&'static str, T)]) -> Self {
        let pages: Arc<[_]> = pages.iter().map(|(start, page)| (*start, page.to_string())).collect();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { origin: format!("http://{}", listener.local_addr().unwrap()), visits: Arc::default() };
        let visits = site.visits.clone();
        let serve = move |request: HttpRequest| async move {
            let (head, body) = request.into_parts();
            let body = String::from_utf8_lossy(&axum::body::to_bytes(body, 1 << 20).await.unwrap()).into_owned();
            let line = format!("{} {}", head.method, head.uri);
            let page = pages.iter().find(|(start, _)| line.starts_with(start)).map(|(_, page)| page.clone());
            visits.lock().push(Visit { line, headers: head.headers, body });
            // Only the mock of an AWS instance needs this header.
            ([("x-aws-ec2-metadata-token-ttl-seconds", "21600")], page.ok_or(StatusCode::NOT_FOUND))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        site
    }

    pub(crate) fn visits(&self) -> Vec<Visit> {
        self.visits.lock().clone()
    }
}

/// A port that refuses connections for as long as the socket is kept, and its origin.
pub(crate) fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    (socket, origin)
}
