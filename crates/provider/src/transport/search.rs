//! Asks a model a question with its provider's own web search switched on, and collects the pages that it used.
//!
//! The request and the answer go through the protocol's usual codec. This module only adds the search tool to the body,
//! and reads the sources, which the codec skips.

use cairn_kernel::model::Message;
use cairn_protocol::text::root_cause;
use cairn_workspace::http::read_body;
use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::secrets::RequestSecrets;
use super::{Transport, address, unsent, with_renewal};
use crate::codec::classify;
use crate::{
    Chunk, Decoder, Encoded, ErrorKind, Protocol, ProviderError, ProviderRequest, RequestParts, StreamedAnswer, Target,
    encode,
};

/// Providers that can search, by id or domain, with the protocol in which they offer it.
const SEARCHING: &[(&[&str], Protocol)] = &[
    (&["anthropic", "api.anthropic.com"], Protocol::Messages),
    (&["openai", "api.openai.com", "xai", "api.x.ai"], Protocol::Responses),
    (&["google", "generativelanguage.googleapis.com", "google-vertex"], Protocol::Gemini),
    (&["openrouter", "openrouter.ai"], Protocol::Chat),
];
/// Anthropic bills each search, and its models may make many.
const MOST_SEARCHES: u32 = 3;
/// Includes the model's thinking.
const MOST_OUTPUT: u64 = 16_000;
const LARGEST_BODY: usize = 16 << 20;
const MOST_SOURCES: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct SearchAnswer {
    pub answer: StreamedAnswer,
    /// The pages that the answer cites, and then the others that were found.
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Empty if the provider gives none.
    pub title: String,
    pub url: String,
}

impl Target {
    pub fn can_search_web(&self) -> bool {
        let url = Url::parse(&self.base_url).ok();
        let is_it = |name: &&str| *name == self.model.provider || url.as_ref().and_then(Url::host_str) == Some(name);
        SEARCHING.iter().any(|(names, protocol)| *protocol == self.protocol && names.iter().any(is_it))
    }
}

impl Transport {
    /// Makes the same attempts as [`Transport::stream`], for a target that [can search](Target::can_search_web). The
    /// caller limits the time: dropping the future cancels the request.
    pub async fn search_web(
        &self,
        target: &Target,
        system: &str,
        question: &str,
    ) -> Result<SearchAnswer, ProviderError> {
        // A search does not need the session's effort, and OpenAI refuses to search at its lowest one.
        let target = &Target { effort: None, thinking_budget: None, ..target.clone() };
        let messages = vec![Message::user_text(question).into()];
        let max_output = Some(MOST_OUTPUT.min(target.limits.output.unwrap_or(MOST_OUTPUT)));
        let request = ProviderRequest { system, messages, max_output, session_id: "websearch", ..Default::default() };
        with_renewal(target, request, |request| self.send_search(target, request)).await
    }

    async fn send_search(&self, target: &Target, request: ProviderRequest<'_>) -> Result<SearchAnswer, ProviderError> {
        let Encoded { url, mut headers, body, decoder } = encode(target, request)?;
        let body = with_search(target.protocol, &body)
            .map_err(|error| ProviderError::new(ErrorKind::Setup, format!("cannot write the request: {error}")))?;
        target
            .auth
            .authorize(RequestParts { method: &Method::POST, url: &url, body: &body, headers: &mut headers })
            .await?;

        let (secrets, address) = (RequestSecrets::of(&url, &headers), address(&url));
        let sent = self.client()?.post(url).headers(headers).body(body).send();
        let response = sent.await.map_err(|error| unsent(&address, &error))?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = read_body(response, LARGEST_BODY).await.map_err(|error| {
            ProviderError::new(ErrorKind::Cut, format!("the answer could not be read: {}", root_cause(&error)))
        })?;
        let answer = match status {
            ..300 => decode(decoder, &body),
            _ => Err(classify::in_reply(status, &headers, &String::from_utf8_lossy(&body), jiff::Timestamp::now())),
        };
        answer.map_err(|error| secrets.clean(error))
    }
}

fn with_search(protocol: Protocol, body: &[u8]) -> serde_json::Result<Vec<u8>> {
    let (field, search) = match protocol {
        Protocol::Messages => {
            ("tools", json!({ "type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES }))
        }
        Protocol::Responses => ("tools", json!({ "type": "web_search" })),
        Protocol::Gemini => ("tools", json!({ "googleSearch": {} })),
        // OpenRouter's.
        _ => ("plugins", json!({ "id": "web" })),
    };
    let mut body: serde_json::Map<String, Value> = serde_json::from_slice(body)?;
    // Plugins that the user has configured for OpenRouter are kept.
    let mut list = body.get(field).and_then(Value::as_array).cloned().unwrap_or_default();
    if list.iter().all(|other| other.get("id") != search.get("id")) {
        list.push(search);
    }
    body.insert(field.to_owned(), list.into());
    serde_json::to_vec(&body)
}

fn decode(mut decoder: Decoder, body: &[u8]) -> Result<SearchAnswer, ProviderError> {
    decoder.push(body)?;
    decoder.end()?;
    let Some(Chunk::Done(answer)) = decoder.take_chunks().pop() else {
        return Err(ProviderError::new(ErrorKind::Cut, "the answer ended before it was complete"));
    };
    // The body is a stream of events, or one object from a server that does not stream.
    let events = body.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:")).chain([body]);
    let mut pages = Pages::default();
    events.filter_map(|event| serde_json::from_slice(event).ok()).for_each(|event| pages.collect(&event));

    let mut sources = pages.cited;
    pages.found.into_iter().for_each(|source| add(&mut sources, source));
    match pages.error.filter(|_| sources.is_empty()) {
        Some(code) => Err(ProviderError::new(ErrorKind::Refused, format!("the provider could not search: {code}"))),
        None => Ok(SearchAnswer { answer, sources }),
    }
}

#[derive(Default)]
struct Pages {
    cited: Vec<Source>,
    found: Vec<Source>,
    /// Anthropic reports a failed search inside an answer that succeeds.
    error: Option<String>,
}

impl Pages {
    /// Looks at any depth, since each protocol repeats its sources in several kinds of event.
    fn collect(&mut self, value: &Value) {
        match value["type"].as_str() {
            // OpenRouter nests the fields, and OpenAI and Anthropic do not.
            Some("url_citation" | "web_search_result_location") => {
                source(value.get("url_citation").unwrap_or(value), "url")
                    .into_iter()
                    .for_each(|it| add(&mut self.cited, it));
            }
            Some("web_search_result") => source(value, "url").into_iter().for_each(|it| add(&mut self.found, it)),
            Some("web_search_tool_result_error") => self.error = value["error_code"].as_str().map(str::to_owned),
            // One of Gemini's `groundingChunks`.
            _ => source(&value["web"], "uri").into_iter().for_each(|it| add(&mut self.cited, it)),
        }
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.collect(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.collect(field)),
            _ => {}
        }
    }
}

fn source(fields: &Value, address_field: &str) -> Option<Source> {
    let url = Url::parse(fields[address_field].as_str()?).ok()?.into();
    Some(Source { title: fields["title"].as_str().unwrap_or_default().to_owned(), url })
}

fn add(sources: &mut Vec<Source>, source: Source) {
    if sources.len() < MOST_SOURCES && sources.iter().all(|known| known.url != source.url) {
        sources.push(source);
    }
}
