//! Sends a request and streams its answer.

mod client;
mod record;
pub(crate) mod search;
mod secrets;
mod stream;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cairn_kernel::model::Message;
use cairn_protocol::text::root_cause;
use cairn_workspace::Environment;
use http::Method;
use tokio::time::Instant;
use url::Url;

use self::record::ExchangeRecorder;
pub use self::record::play_back;
use self::secrets::RequestSecrets;
pub use self::stream::AnswerStream;
use self::stream::ResponseBody;
use crate::codec::classify;
use crate::fetch::{self, FetchError};
use crate::{Encoded, ErrorKind, ProviderError, ProviderRequest, RequestCache, RequestParts, Target, encode_with};

/// Cheap to make and to clone. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Transport {
    env: Environment,
    client: Arc<OnceLock<Result<reqwest::Client, ProviderError>>>,
    record_to: Option<PathBuf>,
    cache: Option<Arc<RequestCache>>,
}

impl Transport {
    pub fn new(env: &Environment) -> Self {
        Self { env: env.clone(), client: Arc::default(), record_to: None, cache: None }
    }

    /// Saves each request and the bytes of its response in `dir`, without credentials.
    #[must_use]
    pub fn record_to(self, dir: impl Into<PathBuf>) -> Self {
        Self { record_to: Some(dir.into()), ..self }
    }

    /// A clone for requests that each extend the history of the one before. It keeps the last request in memory, so
    /// that it need only encode the new messages.
    #[must_use]
    pub fn with_request_cache(&self) -> Self {
        Self { cache: Some(Arc::default()), ..self.clone() }
    }

    /// The shared HTTP client. It follows redirects only within one origin, and has only a connection time-out.
    pub fn client(&self) -> Result<reqwest::Client, ProviderError> {
        self.client.get_or_init(|| client::build(&self.env)).clone()
    }

    /// Gets a document of at most `limit` bytes. The error leaves out the address, which may hold a token.
    pub async fn download(&self, url: &str, timeout: Duration, limit: usize) -> Result<Vec<u8>, FetchError> {
        let client = self.client().map_err(|error| FetchError::Network(error.to_string()))?;
        fetch::bytes(client.get(url).timeout(timeout), limit).await
    }

    /// Tests the target by sending a minimal real request, and disconnects as soon as the answer begins.
    pub async fn greet(&self, target: &Target) -> Result<(), ProviderError> {
        let messages = vec![Message::user_text("Say hello.").into()];
        let max_output = Some(if target.abilities.reasoning { 2048 } else { 64 });
        let request = ProviderRequest {
            system: "Be brief.",
            messages,
            session_id: "greeting",
            max_output,
            ..ProviderRequest::default()
        };
        self.stream(target, request).await?.next().await.map(drop)
    }

    /// Makes one attempt, and a second if the first gets a 401 and the credentials can be renewed. Dropping the future
    /// or the stream cancels it.
    pub async fn stream(&self, target: &Target, request: ProviderRequest<'_>) -> Result<AnswerStream, ProviderError> {
        with_renewal(target, request, |request| self.send(target, request)).await
    }

    async fn send(&self, target: &Target, request: ProviderRequest<'_>) -> Result<AnswerStream, ProviderError> {
        let started = Instant::now();
        let total = Deadline::new(started, target.timeouts.total, "the answer took longer than", "timeout");
        let header =
            Deadline::new(started, target.timeouts.header, "the provider did not reply within", "headerTimeout");

        let mut request = encode_with(&self.cache.clone().unwrap_or_default(), target, request)?;
        let Encoded { url, body, headers, .. } = &mut request;
        let authorized = target.auth.authorize(RequestParts { method: &Method::POST, url, body, headers });
        Deadline::bound([header, total], authorized).await??;
        let secrets = Arc::new(RequestSecrets::of(&request.url, &request.headers));
        let start_recording = |dir| ExchangeRecorder::start(dir, target, &request, secrets.clone());
        let mut recorder = self.record_to.as_deref().map(start_recording).transpose()?;

        let Encoded { url, headers, body, mut decoder } = request;
        decoder.seed_ids(fastrand::u64(..));
        let address = address(&url);
        tracing::debug!(model = %target.model, address, bytes = body.len(), "request");
        let sent = self.client()?.post(url).headers(headers).body(body).send();
        let response = Deadline::bound([header, total], sent).await?.map_err(|error| unsent(&address, &error))?;

        let status = response.status().as_u16();
        if let Some(recorder) = &mut recorder {
            recorder.head(status, response.headers())?;
        }
        let mut body = ResponseBody { response, recorder, total, last_read: Instant::now() };
        if status < 300 {
            return Ok(AnswerStream { body: Some(body), decoder, idle: target.timeouts.idle, secrets, failure: None });
        }
        let text = body.error_text().await;
        let mut error = classify::in_reply(status, body.response.headers(), &text, jiff::Timestamp::now());
        if target.quirks.silent_overflow && status == 400 && text.trim().is_empty() {
            error.kind = ErrorKind::ContextOverflow;
        }
        let who = if matches!(status, 300..=399 | 404 | 405) { &address } else { &target.model.provider };
        error.message = error.message.replacen(classify::UNNAMED_PROVIDER, who, 1);
        Err(secrets.clean(error))
    }
}

/// Sends `request`, and sends it once more if it gets a 401 and the target's credentials can be renewed.
async fn with_renewal<'a, T, F: Future<Output = Result<T, ProviderError>>>(
    target: &Target,
    request: ProviderRequest<'a>,
    send: impl Fn(ProviderRequest<'a>) -> F,
) -> Result<T, ProviderError> {
    if !target.auth.can_renew() {
        return send(request).await;
    }
    match send(request.clone()).await {
        Err(error) if error.status == Some(401) => target.auth.mark_refused(),
        outcome => return outcome,
    }
    send(request).await.map_err(|error| match error.status {
        Some(401) => error.with_hint(format!("Sign in again with `cairn auth login {}`.", target.model.provider)),
        _ => error,
    })
}

/// The URL without the parts that may hold credentials.
fn address(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn unsent(address: &str, error: &reqwest::Error) -> ProviderError {
    let cause = root_cause(error);
    if !error.is_connect() {
        let message = format!("{address} broke the connection before it replied: {cause}");
        return ProviderError::new(ErrorKind::Cut, message);
    }
    let error = ProviderError::new(ErrorKind::Unreachable, format!("cannot reach {address}: {cause}"));
    if cause.contains("certificate") {
        return error.with_hint("Add the issuer to the system's root certificates, or name its file in SSL_CERT_FILE.");
    }
    error
}

/// A time-out, with the start of its error message and the config option that sets it.
#[derive(Clone, Copy)]
struct Deadline {
    at: Instant,
    length: Duration,
    lead: &'static str,
    option: &'static str,
}

impl Deadline {
    fn new(from: Instant, length: Option<Duration>, lead: &'static str, option: &'static str) -> Option<Self> {
        let length = length?;
        Some(Self { at: from.checked_add(length)?, length, lead, option })
    }

    async fn bound<T>(deadlines: [Option<Self>; 2], work: impl Future<Output = T>) -> Result<T, ProviderError> {
        let Some(first) = deadlines.into_iter().flatten().min_by_key(|deadline| deadline.at) else {
            return Ok(work.await);
        };
        let timed_out = || {
            ProviderError::new(ErrorKind::TimedOut, format!("timed out: {} {:?}", first.lead, first.length))
                .with_hint(format!("For a slow model, raise the provider's `{}` option.", first.option))
        };
        tokio::time::timeout_at(first.at, work).await.map_err(|_| timed_out())
    }
}
