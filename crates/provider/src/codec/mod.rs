//! A pure encoder and a pure decoder for each wire protocol.

mod body;
mod builder;
mod cache;
mod chat;
pub(crate) mod classify;
mod converse;
mod decoder;
mod effort;
mod frames;
mod gemini;
mod json;
mod messages;
mod ollama;
mod responses;
mod think;
mod thinking;
mod usage;
mod warnings;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use self::builder::AnswerBuilder;
pub use self::cache::RequestCache;
pub use self::decoder::Decoder;
use self::decoder::EventDecoder;
use self::warnings::RequestSummary;
use crate::repair::{HistoryFormat, RepairedRequest, RepairedTools, repair};
use crate::{ErrorKind, Protocol, ProviderError, ProviderRequest, Target};

/// The configured headers that are known to hold no secret.
const PUBLIC_HEADERS: [&str; 5] = ["accept", "anthropic-beta", "anthropic-version", "content-type", "user-agent"];

/// A request that lacks only its credentials, and the decoder for its answer.
pub struct Encoded {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub decoder: Decoder,
}

/// Repairs the history for the target, and writes the request in its protocol.
pub fn encode(target: &Target, request: ProviderRequest<'_>) -> Result<Encoded, ProviderError> {
    encode_with(&RequestCache::default(), target, request)
}

/// The same as [`encode`], but quick if the history begins like that of the last request with this cache.
pub fn encode_with(
    cache: &RequestCache,
    target: &Target,
    request: ProviderRequest<'_>,
) -> Result<Encoded, ProviderError> {
    let history = cache.repair(target, &HistoryFormat::of(target, &request), &request.messages);
    let unwritable = |error| ProviderError::new(ErrorKind::Setup, format!("cannot write the request: {error}"));
    let tools = RepairedTools::new(target, request.tools, cache.tools.lock().take()).map_err(unwritable)?;
    let prompt = repair(target, &request, &tools, &history.repair);
    let mut builder = AnswerBuilder::default();
    builder.used_ids = history.repair.stored_ids.clone();
    builder.real_names = tools.real_names.clone();
    let sent = RequestSummary {
        estimated_tokens: prompt.estimated_tokens,
        tools: prompt.tools.iter().map(|tool| tool.name.clone()).collect(),
        unsent_attachments: history.repair.unsent_attachments().to_vec(),
    };

    let mut url = base_url(target)?;
    let mut headers = headers(target, &prompt)?;
    let head = match target.protocol {
        Protocol::Chat => chat::head(target, &prompt, &mut url),
        Protocol::Responses => responses::head(target, &prompt, &mut url),
        Protocol::Messages => messages::head(target, &prompt, &mut url, &mut headers),
        Protocol::Gemini => gemini::head(target, &prompt, &mut url),
        Protocol::Converse => converse::head(target, &prompt, &mut url, &mut headers),
        Protocol::Ollama => ollama::head(target, &prompt, &mut url),
    };
    let write_turns = match target.protocol {
        Protocol::Chat => chat::write_turns,
        Protocol::Responses => responses::write_turns,
        Protocol::Messages => messages::write_turns,
        Protocol::Gemini => gemini::write_turns,
        Protocol::Converse => converse::write_turns,
        Protocol::Ollama => ollama::write_turns,
    };
    let body = head.and_then(|head| history.write(&head, |turns, writer| write_turns(target, turns, writer), cache));
    let body = body.map_err(unwritable)?;
    *cache.tools.lock() = Some(tools);
    Ok(Encoded { url, headers, body, decoder: Decoder::after(target.protocol, builder, sent) })
}

fn event_decoder(protocol: Protocol) -> Box<dyn EventDecoder> {
    match protocol {
        Protocol::Chat => Box::<chat::Chat>::default(),
        Protocol::Responses => Box::<responses::Responses>::default(),
        Protocol::Messages => Box::<messages::Messages>::default(),
        Protocol::Gemini => Box::new(gemini::Gemini),
        Protocol::Converse => Box::<converse::Converse>::default(),
        Protocol::Ollama => Box::<ollama::Ollama>::default(),
    }
}

fn base_url(target: &Target) -> Result<Url, ProviderError> {
    Url::parse(target.base_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        ProviderError::new(ErrorKind::Setup, format!("the provider `{}` has no valid address", target.model.provider))
            .with_hint("Set its `baseURL` option to an address that starts with http:// or https://.")
    })
}

fn headers(target: &Target, prompt: &RepairedRequest<'_>) -> Result<HeaderMap, ProviderError> {
    let mut headers = HeaderMap::new();
    headers.insert(http::header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if let Some(session) = HeaderValue::from_str(prompt.session_id).ok().filter(|session| !session.is_empty()) {
        // Gateways route by these, to keep a session on one cache.
        let names = ["x-opencode-session-id", "x-session-id", "x-session-affinity"];
        for name in names.into_iter().chain(target.quirks.session_header) {
            headers.insert(name, session.clone());
        }
    }
    for (name, value) in &target.headers {
        let (Ok(key), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Err(ProviderError::new(ErrorKind::Setup, format!("the header {name:?} is not valid in HTTP"))
                .with_hint("Check its name and value in the provider's `headers`."));
        };
        // A gateway may take its credential in a header of any name.
        value.set_sensitive(!PUBLIC_HEADERS.contains(&key.as_str()));
        headers.insert(key, value);
    }
    Ok(headers)
}
