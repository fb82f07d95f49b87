use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use http::{HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{self, bedrock_path, cached_messages, extend_path, is_image, sides, take_betas};
use crate::codec::thinking::{Replay, Thinking};
use crate::repair::{Prompt, Turn};
use crate::{Hosting, Target};

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<Part<'a>>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<Part<'a>>>,
}

/// Something at which the cached prefix may end.
#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    Image { source: Source<'a> },
    Document { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: Output<'a>, is_error: bool },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(in crate::codec) fn encode(
    target: &Target,
    prompt: &Prompt<'_>,
    url: &mut Url,
    headers: &mut HeaderMap,
) -> serde_json::Result<Vec<u8>> {
    let mut settings = envelope(target, url, headers);
    let thinking = Thinking::of(target, prompt);
    settings["max_tokens"] = thinking.max_tokens.into();
    settings["thinking"] = thinking.setting;
    settings["output_config"] = json!({"effort": thinking.effort});
    if !thinking.is_on {
        settings["temperature"] = json!(prompt.temperature);
        // Claude refuses the two together.
        settings["top_p"] = json!(prompt.top_p.filter(|_| prompt.temperature.is_none()));
    }

    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let mut conversation = Conversation {
        tools: unmarked(tools),
        system: unmarked(prompt.system.map(|text| Part::Text { text })),
        messages: sides(&prompt.turns).map(|turns| message(target, turns)).collect::<Result<_, _>>()?,
    };
    // The clouds refuse marks for old models. Other servers take them or pass over them.
    if target.quirks.cache_marks || target.hosting == Hosting::Direct {
        conversation.mark_for_cache();
    }
    body::write(target, prompt, settings, &conversation)
}

/// What differs between the hosts. The older API version is the one that all models and servers take.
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

impl Conversation<'_> {
    fn mark_for_cache(&mut self) {
        fn mark<T>(items: &mut [Marked<T>]) {
            if let Some(last) = items.last_mut() {
                last.cache_control = Some(Ephemeral {});
            }
        }
        mark(&mut self.tools);
        mark(&mut self.system);
        cached_messages(&mut self.messages).for_each(|message| mark(&mut message.content));
    }
}

fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Marked<T>> {
    items.into_iter().map(|item| Marked { item, cache_control: None }).collect()
}

fn message<'a>(target: &Target, turns: &'a [Turn]) -> serde_json::Result<Message<'a>> {
    let (mut role, mut parts) = ("user", Vec::new());
    for turn in turns {
        match turn {
            Turn::Results(results) => parts.extend(results.iter().map(result)),
            Turn::User(content) => parts.extend(content.iter().map(|content| match content {
                Content::Text { text } => Part::Text { text },
                Content::Media(attachment) => media(attachment),
            })),
            Turn::Assistant(blocks) => {
                role = "assistant";
                for block in blocks {
                    parts.extend(said(target, block)?);
                }
            }
        }
    }
    Ok(Message { role, content: unmarked(parts) })
}

fn said<'a>(target: &Target, block: &'a Block) -> serde_json::Result<Option<Part<'a>>> {
    Ok(match block {
        Block::Text { text, .. } => Some(Part::Text { text }),
        Block::Call { id, name, arguments, .. } => {
            Some(Part::ToolUse { id, name, input: serde_json::from_str(arguments)? })
        }
        Block::Reasoning { text, opaque } => Replay::of(target, text, opaque).map(|replay| match replay {
            Replay::Signed(signature) => Part::Thinking { thinking: text, signature },
            Replay::Unsigned => Part::Thinking { thinking: text, signature: "" },
            Replay::Redacted(data) => Part::RedactedThinking { data },
        }),
    })
}

fn result(result: &CallResult) -> Part<'_> {
    let text = &*result.output;
    let content = match result.attachments.as_slice() {
        [] => Output::Text(text),
        files => Output::Parts([Part::Text { text }].into_iter().chain(files.iter().map(media)).collect()),
    };
    Part::ToolResult { tool_use_id: &result.id, content, is_error: result.is_error }
}

fn media(attachment: &Attachment) -> Part<'_> {
    let source = Source { media_type: &attachment.mime, data: &attachment.base64 };
    if is_image(attachment) { Part::Image { source } } else { Part::Document { source } }
}
