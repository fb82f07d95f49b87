//! Helpers for building a request, shared by the encoders of all protocols.

use cairn_kernel::Attachment;
use cairn_kernel::model::{CallResult, Opaque};
use http::HeaderMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use url::Url;

use crate::Target;
use crate::id_set::IdSet;
use crate::options::merge;
use crate::repair::{HistoryEntry, RepairedRequest};

/// Fields that hold the conversation, which options cannot replace.
const CONTENT_FIELDS: &[&str] =
    &["messages", "input", "contents", "system", "instructions", "systemInstruction", "tools", "toolConfig"];

pub(super) type BodyBytes = serde_json::Result<Vec<u8>>;

#[derive(Serialize)]
pub(super) struct Message<P> {
    pub(super) role: &'static str,
    pub(super) content: Vec<P>,
}

/// A tool or part of a message that can carry one of Anthropic's cache marks.
#[derive(Serialize)]
pub(super) struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

pub(super) fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Marked<T>> {
    items.into_iter().map(|item| Marked { item, cache_control: None }).collect()
}

pub(super) fn mark_last<T>(items: &mut [Marked<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(Ephemeral {});
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum TextOrParts<'a, P> {
    Text(&'a str),
    Parts(Vec<P>),
}

impl<'a, P> TextOrParts<'a, P> {
    /// A result's plain text or, if it has attachments, a part for the text followed by a part for each of them.
    pub(super) fn of_result(result: &'a CallResult, text: fn(&'a str) -> P, media: fn(&'a Attachment) -> P) -> Self {
        match result.attachments.as_slice() {
            [] => Self::Text(&result.output),
            files => Self::Parts([text(&result.output)].into_iter().chain(files.iter().map(media)).collect()),
        }
    }
}

/// Appends the items of a history to a request's body.
pub(super) struct HistoryWriter<'a> {
    pub(super) bytes: &'a mut Vec<u8>,
    /// Where the first item begins.
    pub(super) start: usize,
    pub(super) ids: &'a mut WrittenIds,
    /// Whether the turns being written are the last of the request. Only those get cache marks.
    pub(super) is_end: bool,
}

/// What an encoder remembers of earlier turns, to keep names unique within a request.
#[derive(Clone, Default)]
pub(super) struct WrittenIds {
    /// Responses: the ids of items.
    pub(super) items: IdSet,
    /// Converse: the number of documents.
    pub(super) documents: usize,
}

impl HistoryWriter<'_> {
    pub(super) fn write(&mut self, items: &[impl Serialize]) -> serde_json::Result<()> {
        items.iter().try_for_each(|item| {
            if self.bytes.len() > self.start {
                self.bytes.push(b',');
            }
            serde_json::to_writer(&mut *self.bytes, item)
        })
    }
}

/// The list that the history is later appended to. It must be the last field of a body.
pub(super) type EmptyHistory = [(); 0];

/// Serialises a request body without its history: `settings` with the target's options merged over them, followed by
/// `content`. Settings that are `null` are left out.
pub(super) fn head(target: &Target, settings: Value, content: &impl Serialize) -> BodyBytes {
    #[derive(Serialize)]
    struct RequestBody<'a, T> {
        #[serde(flatten)]
        settings: Map<String, Value>,
        #[serde(flatten)]
        content: &'a T,
    }

    let mut settings = match settings {
        Value::Object(settings) => settings,
        _ => Map::new(),
    };
    prune(&mut settings);
    merge(&mut settings, &target.extra_body);
    settings.retain(|name, value| !value.is_null() && !CONTENT_FIELDS.contains(&name.as_str()));

    serde_json::to_vec(&RequestBody { settings, content })
}

fn prune(settings: &mut Map<String, Value>) {
    settings.retain(|_, value| match value {
        Value::Object(inner) => {
            prune(inner);
            !inner.is_empty()
        }
        other => !other.is_null(),
    });
}

/// Each segment is escaped, so a model's id may hold a slash.
pub(super) fn extend_path<'a>(url: &mut Url, segments: impl IntoIterator<Item = &'a str>) {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
}

/// Escapes a model's id or ARN as Amazon's own clients do, colons included.
pub(super) fn bedrock_path(url: &mut Url, model: &str, action: &str) {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let (base, model) = (url.path().trim_end_matches('/'), utf8_percent_encode(model, RESERVED));
    url.set_path(&format!("{base}/model/{model}/{action}"));
}

/// Removes the `anthropic-beta` header and returns its values, since Bedrock expects them in the body.
pub(super) fn take_betas(headers: &mut HeaderMap) -> Option<Vec<String>> {
    let betas = headers.remove("anthropic-beta")?;
    Some(betas.to_str().ok()?.split(',').map(|beta| beta.trim().to_owned()).collect())
}

/// Lowers the output limit to fit the context window. Some servers refuse a request if prompt plus limit exceed it.
pub(super) fn output_cap(target: &Target, prompt: &RepairedRequest<'_>, wanted: u64) -> u64 {
    let Some(context) = target.limits.context.filter(|context| *context > 0) else { return wanted };
    wanted.min(context.saturating_sub(prompt.estimated_tokens.saturating_mul(5) / 4).max(context.div_ceil(8)))
}

/// Groups turns into messages, for protocols in which tool results are part of the user's message.
pub(super) fn group_into_messages(turns: &[HistoryEntry]) -> impl Iterator<Item = &[HistoryEntry]> {
    turns.chunk_by(|before, after| matches!((before, after), (HistoryEntry::Results(_), HistoryEntry::User(_))))
}

/// The last two user messages of an alternating list, which get cache markers: this request writes the cache at the
/// last one, and the previous request wrote it at the other.
///
/// One marker is not enough, since a server looks only a few blocks back from it and a step can have many calls.
pub(super) fn cached_messages<T>(messages: &mut [T]) -> impl Iterator<Item = &mut T> {
    messages.iter_mut().rev().step_by(2).take(2)
}

pub(super) fn opaque_field<'a>(opaque: &'a Option<Opaque>, key: &str) -> Option<&'a Value> {
    opaque.as_ref()?.data.get(key)
}

pub(super) fn opaque_text<'a>(opaque: &'a Option<Opaque>, key: &str) -> Option<&'a str> {
    opaque_field(opaque, key)?.as_str().filter(|text| !text.is_empty())
}

pub(super) fn is_image(attachment: &Attachment) -> bool {
    attachment.mime.starts_with("image/")
}

pub(super) fn document_name(attachment: &Attachment) -> &str {
    attachment.filename.as_deref().filter(|name| !name.is_empty()).unwrap_or("document.pdf")
}

/// Serialises as a `data:` URL, without a copy.
pub(super) struct DataUrl<'a>(pub(super) &'a Attachment);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.mime, self.0.base64))
    }
}
