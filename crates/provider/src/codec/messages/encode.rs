use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use http::{HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{
    self, BodyBytes, EmptyHistory, HistoryWriter, Marked, Message, TextOrParts, bedrock_path, cached_messages,
    extend_path, group_into_messages, is_image, mark_last, take_betas, unmarked,
};
use crate::codec::thinking::{ReplayedThinking, Thinking};
use crate::repair::{HistoryEntry, RepairedRequest};
use crate::{Hosting, Target};

#[derive(Serialize)]
struct MessagesBody<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<MessagesPart<'a>>>,
    messages: EmptyHistory,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesPart<'a> {
    Text { text: &'a str },
    Image { source: Base64Source<'a> },
    Document { source: Base64Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: TextOrParts<'a, MessagesPart<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Base64Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(in crate::codec) fn head(
    target: &Target,
    prompt: &RepairedRequest,
    url: &mut Url,
    headers: &mut HeaderMap,
) -> BodyBytes {
    let mut settings = envelope(target, url, headers);
    let thinking = Thinking::of(target, prompt);
    settings["max_tokens"] = thinking.max_tokens.into();
    settings["thinking"] = thinking.setting;
    settings["output_config"] = json!({"effort": thinking.effort});
    if !thinking.is_on {
        settings["temperature"] = json!(prompt.temperature);
        // Claude refuses `temperature` and `top_p` together.
        settings["top_p"] = json!(prompt.top_p.filter(|_| prompt.temperature.is_none()));
    }

    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let mut conversation = MessagesBody {
        tools: unmarked(tools),
        system: unmarked(prompt.system.map(|text| MessagesPart::Text { text })),
        messages: [],
    };
    if has_cache_marks(target) {
        mark_last(&mut conversation.tools);
        mark_last(&mut conversation.system);
    }
    body::head(target, settings, &conversation)
}

pub(in crate::codec) fn write_turns(
    target: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let mut messages = group_into_messages(turns).map(|turns| message(target, turns)).collect::<Result<Vec<_>, _>>()?;
    if has_cache_marks(target) && writer.is_end {
        cached_messages(&mut messages).for_each(|message| mark_last(&mut message.content));
    }
    writer.write(&messages)
}

/// Cloud hosts refuse cache markers for old models. Other servers accept or ignore them.
fn has_cache_marks(target: &Target) -> bool {
    target.quirks.cache_marks || target.hosting == Hosting::Direct
}

/// Sets the path, headers and body fields that depend on the host. It uses the older API version, which all models and
/// servers accept.
fn envelope(target: &Target, url: &mut Url, headers: &mut HeaderMap) -> Value {
    match target.hosting {
        Hosting::Direct | Hosting::Azure => {
            extend_path(url, ["messages"]);
            headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
            json!({"model": target.api_id, "stream": true})
        }
        Hosting::Vertex => {
            extend_path(url, ["publishers", "anthropic", "models", &format!("{}:streamRawPredict", target.api_id)]);
            json!({"anthropic_version": "vertex-2023-10-16", "stream": true})
        }
        Hosting::Bedrock => {
            bedrock_path(url, &target.api_id, "invoke-with-response-stream");
            json!({"anthropic_version": "bedrock-2023-05-31", "anthropic_beta": take_betas(headers)})
        }
    }
}

fn message<'a>(target: &Target, turns: &'a [HistoryEntry]) -> serde_json::Result<Message<Marked<MessagesPart<'a>>>> {
    let (mut role, mut parts) = ("user", Vec::new());
    for turn in turns {
        match turn {
            HistoryEntry::Results(results) => parts.extend(results.iter().map(result)),
            HistoryEntry::User(content) => parts.extend(content.iter().map(|content| match content {
                Content::Text { text } => MessagesPart::Text { text },
                Content::Media(attachment) => media(attachment),
            })),
            HistoryEntry::Assistant(blocks) => {
                role = "assistant";
                for block in blocks {
                    parts.extend(assistant_part(target, block)?);
                }
            }
        }
    }
    Ok(Message { role, content: unmarked(parts) })
}

fn assistant_part<'a>(target: &Target, block: &'a Block) -> serde_json::Result<Option<MessagesPart<'a>>> {
    Ok(match block {
        Block::Text { text, .. } => Some(MessagesPart::Text { text }),
        Block::Call { id, name, arguments, .. } => {
            Some(MessagesPart::ToolUse { id, name, input: serde_json::from_str(arguments)? })
        }
        Block::Reasoning { text, opaque } => ReplayedThinking::of(target, text, opaque).map(|replay| match replay {
            ReplayedThinking::Signed(signature) => MessagesPart::Thinking { thinking: text, signature },
            ReplayedThinking::Unsigned => MessagesPart::Thinking { thinking: text, signature: "" },
            ReplayedThinking::Redacted(data) => MessagesPart::RedactedThinking { data },
        }),
    })
}

fn result(result: &CallResult) -> MessagesPart<'_> {
    let content = TextOrParts::of_result(result, |text| MessagesPart::Text { text }, media);
    MessagesPart::ToolResult { tool_use_id: &result.id, content, is_error: result.is_error }
}

fn media(attachment: &Attachment) -> MessagesPart<'_> {
    let source = Base64Source { media_type: &attachment.mime, data: &attachment.base64 };
    if is_image(attachment) { MessagesPart::Image { source } } else { MessagesPart::Document { source } }
}
