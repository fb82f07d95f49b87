use std::borrow::Cow;

use cairn_kernel::model::{Block, Content};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{
    self, BodyBytes, DataUrl, HistoryWriter, Marked, TextOrParts, document_name, extend_path, is_image, mark_last,
    opaque_field, opaque_text, unmarked,
};
use crate::codec::effort;
use crate::options::merge;
use crate::repair::{HistoryEntry, RepairedRequest, RepairedTool};
use crate::{ChatCaching, ReasoningReplay, Target};

type ChatContent<'a> = TextOrParts<'a, Marked<ChatPart<'a>>>;

#[derive(Serialize)]
struct ChatBody<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    /// The system prompt. The history is appended to it.
    messages: Vec<ChatMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a RepairedTool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum ChatMessage<'a> {
    System { content: ChatContent<'a> },
    User { content: ChatContent<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: ChatContent<'a> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ChatPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: DataUrl<'a>,
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: Option<AssistantContent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_blocks: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ChatToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum AssistantContent<'a> {
    /// Used wherever possible, since some models imitate an array of parts in their answers.
    Text(Cow<'a, str>),
    Parts(Vec<AssistantPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AssistantPart<'a> {
    Text { text: Cow<'a, str> },
    Thinking { thinking: Vec<AssistantPart<'a>> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatToolCall<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(in crate::codec) fn head(target: &Target, prompt: &RepairedRequest<'_>, url: &mut Url) -> BodyBytes {
    extend_path(url, ["chat", "completions"]);
    let system = prompt.system.map(|system| ChatMessage::System { content: text(system, marks_parts(target)) });
    let mut messages = Vec::from_iter(system);
    messages.iter_mut().for_each(mark_for_cache);
    let tools = prompt.tools.iter().map(|function| Tool { function }).collect();
    body::head(target, settings(target, prompt), &ChatBody { tools, messages })
}

pub(in crate::codec) fn write_turns(
    target: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let (replay, marks_parts) = (target.quirks.reasoning_replay, marks_parts(target));
    let mut messages = Vec::with_capacity(turns.len());
    for turn in turns {
        match turn {
            HistoryEntry::User(content) => messages.push(ChatMessage::User { content: user(content, marks_parts) }),
            HistoryEntry::Assistant(blocks) => messages.push(ChatMessage::Assistant(assistant(blocks, replay))),
            HistoryEntry::Results(results) => messages.extend(results.iter().map(|result| ChatMessage::Tool {
                tool_call_id: &result.id,
                content: text(&result.output, marks_parts),
            })),
        }
    }
    if marks_parts && writer.is_end {
        // Marks the ends of this request and of the previous one.
        let between_answers = messages.rsplit_mut(|message| matches!(message, ChatMessage::Assistant(_)));
        between_answers.take(2).filter_map(<[_]>::last_mut).for_each(mark_for_cache);
    }
    writer.write(&messages)
}

/// Only a part can carry a mark. Unmarked text is then a part too, so that a message never changes its form.
fn marks_parts(target: &Target) -> bool {
    target.quirks.cache_marks && target.quirks.chat_caching == ChatCaching::Parts
}

fn mark_for_cache(message: &mut ChatMessage<'_>) {
    if let ChatMessage::System { content } | ChatMessage::User { content } | ChatMessage::Tool { content, .. } = message
        && let TextOrParts::Parts(parts) = content
    {
        mark_last(parts);
    }
}

fn settings(target: &Target, prompt: &RepairedRequest<'_>) -> Value {
    let quirks = &target.quirks;
    let marks_request = quirks.cache_marks && quirks.chat_caching == ChatCaching::Request;
    let mut settings = json!({
        "model": target.api_id,
        "stream": true,
        "stream_options": {"include_usage": quirks.stream_options.then_some(true)},
        quirks.output_cap_field: prompt.max_output.map(|cap| body::output_cap(target, prompt, cap)),
        "temperature": prompt.temperature,
        "top_p": prompt.top_p,
        "cache_control": {"type": marks_request.then_some("ephemeral")},
        "tool_stream": (quirks.tool_stream && !prompt.tools.is_empty()).then_some(true),
    });
    if let Some(field) = quirks.cache_key_field {
        settings[field] = json!(prompt.cache_key());
    }
    let fixed = serde_json::from_str(quirks.fixed_fields).unwrap_or_default();
    for more in [fixed, effort::fields(target)] {
        if let (Value::Object(settings), Value::Object(more)) = (&mut settings, &more) {
            merge(settings, more);
        }
    }
    settings
}

fn text(text: &str, as_part: bool) -> ChatContent<'_> {
    if as_part { TextOrParts::Parts(unmarked([ChatPart::Text { text }])) } else { TextOrParts::Text(text) }
}

fn user(content: &[Content], as_parts: bool) -> ChatContent<'_> {
    if let [Content::Text { text: only }] = content {
        return text(only, as_parts);
    }
    let parts = content.iter().map(|content| match content {
        Content::Text { text } => ChatPart::Text { text },
        Content::Media(image) if is_image(image) => ChatPart::ImageUrl { image_url: Image { url: DataUrl(image) } },
        Content::Media(file) => {
            ChatPart::File { file: File { filename: document_name(file), file_data: DataUrl(file) } }
        }
    });
    TextOrParts::Parts(unmarked(parts))
}

fn assistant(blocks: &[Block], replay: ReasoningReplay) -> Assistant<'_> {
    let mut message = Assistant::default();
    let (mut said, mut thought) = (None, None);
    for block in blocks {
        match block {
            Block::Text { text, .. } => join(&mut said, text),
            Block::Call { id, name, arguments, opaque } => message.tool_calls.push(ChatToolCall {
                id,
                function: Function { name, arguments },
                extra_content: opaque_field(opaque, "extra_content"),
            }),
            Block::Reasoning { text, opaque } => {
                message.thinking_blocks = message.thinking_blocks.or(opaque_field(opaque, "thinking_blocks"));
                match (replay, opaque_field(opaque, "details"), opaque_text(opaque, "field")) {
                    (ReasoningReplay::InContent, ..) => join(&mut thought, text),
                    (ReasoningReplay::Always, ..) | (_, None, Some("reasoning_content")) => {
                        join(&mut message.reasoning_content, text);
                    }
                    (_, Some(details), _) => message.reasoning_details = Some(details),
                    (_, None, Some("reasoning")) => join(&mut message.reasoning, text),
                    _ => {}
                }
            }
        }
    }
    if replay == ReasoningReplay::Always {
        message.reasoning_content.get_or_insert_default();
    }
    message.content = match thought.filter(|thought| !thought.trim().is_empty()) {
        Some(text) => {
            let thinking = AssistantPart::Thinking { thinking: vec![AssistantPart::Text { text }] };
            let said = said.map(|text| AssistantPart::Text { text });
            Some(AssistantContent::Parts([thinking].into_iter().chain(said).collect()))
        }
        None => said.map(AssistantContent::Text),
    };
    message
}

fn join<'a>(field: &mut Option<Cow<'a, str>>, more: &'a str) {
    match field {
        Some(text) => text.to_mut().extend(["\n\n", more]),
        None => *field = Some(more.into()),
    }
}
