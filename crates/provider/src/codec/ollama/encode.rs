use cairn_kernel::model::{Block, Content};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::Target;
use crate::codec::body::{self, BodyBytes, HistoryWriter};
use crate::repair::{HistoryEntry, RepairedRequest, RepairedTool};

#[derive(Serialize)]
struct OllamaBody<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    /// The system prompt. The history is appended to it.
    messages: Vec<OllamaMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a RepairedTool,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
struct OllamaMessage<'a> {
    role: &'static str,
    content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    thinking: String,
    /// As base64.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<OllamaCall<'a>>,
    tool_call_id: Option<&'a str>,
    tool_name: Option<&'a str>,
}

#[derive(Serialize)]
struct OllamaCall<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

pub(in crate::codec) fn head(target: &Target, prompt: &RepairedRequest<'_>, url: &mut Url) -> BodyBytes {
    let base = url.path().trim_end_matches('/').to_owned();
    url.set_path(&format!("{}/api/chat", base.strip_suffix("/v1").unwrap_or(&base)));

    let messages = Vec::from_iter(prompt.system.map(|text| message("system", text)));
    let tools = prompt.tools.iter().map(|function| Tool { function }).collect();
    body::head(target, settings(target, prompt), &OllamaBody { tools, messages })
}

pub(in crate::codec) fn write_turns(
    _: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let mut messages = Vec::with_capacity(turns.len());
    for turn in turns {
        match turn {
            HistoryEntry::User(content) => messages.push(user(content)),
            HistoryEntry::Assistant(blocks) => messages.push(assistant(blocks)?),
            HistoryEntry::Results(results) => messages.extend(results.iter().map(|result| OllamaMessage {
                tool_call_id: Some(&result.id),
                tool_name: Some(&result.name),
                ..message("tool", &result.output)
            })),
        }
    }
    writer.write(&messages)
}

fn settings(target: &Target, prompt: &RepairedRequest<'_>) -> Value {
    // Ollama refuses `think` for a model that cannot think, and any level but these three for one that always does.
    let think = target.effort.as_deref().filter(|_| target.abilities.reasoning).map(|effort| match effort {
        _ if !target.quirks.thinks_only_by_level => json!(effort != "none"),
        "none" | "minimal" | "low" => json!("low"),
        "medium" => json!("medium"),
        _ => json!("high"),
    });
    json!({
        "model": target.api_id,
        "stream": true,
        "think": think,
        // By default Ollama silently drops the oldest messages, both before and during an answer.
        "truncate": false,
        "shift": false,
        "options": {
            "num_ctx": target.limits.context,
            "num_predict": prompt.max_output,
            "temperature": prompt.temperature,
            "top_p": prompt.top_p,
        },
    })
}

fn message<'a>(role: &'static str, text: &str) -> OllamaMessage<'a> {
    OllamaMessage { role, content: text.to_owned(), ..OllamaMessage::default() }
}

fn user(content: &[Content]) -> OllamaMessage<'_> {
    let mut sent = message("user", "");
    for part in content {
        match part {
            Content::Text { text } => add_paragraph(&mut sent.content, text),
            Content::Media(image) => sent.images.push(&image.base64),
        }
    }
    sent
}

fn assistant(blocks: &[Block]) -> serde_json::Result<OllamaMessage<'_>> {
    let mut sent = message("assistant", "");
    for block in blocks {
        match block {
            Block::Text { text, .. } => add_paragraph(&mut sent.content, text),
            Block::Reasoning { text, .. } => add_paragraph(&mut sent.thinking, text),
            Block::Call { id, name, arguments, .. } => {
                let function = Function { name, arguments: serde_json::from_str(arguments)? };
                sent.tool_calls.push(OllamaCall { id, function });
            }
        }
    }
    Ok(sent)
}

fn add_paragraph(text: &mut String, more: &str) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}
