use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use http::HeaderMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{
    self, BodyBytes, EmptyHistory, HistoryWriter, Message, bedrock_path, cached_messages, document_name,
    group_into_messages, is_image, output_cap, take_betas,
};
use crate::codec::effort;
use crate::codec::thinking::{ReplayedThinking, Thinking};
use crate::repair::{HistoryEntry, RepairedRequest};
use crate::{EffortField, Target};

/// Converse requires text beside a document. This is added to a message that has none.
const ATTACHED: &str = "See the attachment.";
const MAX_NAME_WORDS: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConverseBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<Tools<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<ConversePart<'a>>,
    messages: EmptyHistory,
}

#[derive(Serialize)]
struct Tools<'a> {
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tool<'a> {
    ToolSpec { name: &'a str, description: &'a str, input_schema: Schema<'a> },
}

#[derive(Serialize)]
struct Schema<'a> {
    json: &'a RawValue,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ConversePart<'a> {
    Text(&'a str),
    Image {
        format: &'a str,
        source: MediaBytes<'a>,
    },
    Document {
        format: &'a str,
        name: String,
        source: MediaBytes<'a>,
    },
    ReasoningContent(Reasoning<'a>),
    ToolUse {
        tool_use_id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<ConversePart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
    },
    CachePoint {
        r#type: &'static str,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reasoning<'a> {
    ReasoningText {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        signature: Option<&'a str>,
    },
    RedactedContent(&'a str),
}

#[derive(Serialize)]
struct MediaBytes<'a> {
    bytes: &'a str,
}

pub(in crate::codec) fn head(
    target: &Target,
    prompt: &RepairedRequest,
    url: &mut Url,
    headers: &mut HeaderMap,
) -> BodyBytes {
    bedrock_path(url, &target.api_id, "converse-stream");
    let mut system: Vec<_> = prompt.system.map(ConversePart::Text).into_iter().collect();
    mark_for_cache(target, &mut system);
    let tools = prompt.tools.iter().map(|tool| Tool::ToolSpec {
        name: &tool.name,
        description: &tool.description,
        input_schema: Schema { json: &tool.parameters },
    });
    let tool_config = (!prompt.tools.is_empty()).then(|| Tools { tools: tools.collect() });
    body::head(target, settings(target, prompt, headers), &ConverseBody { tool_config, system, messages: [] })
}

pub(in crate::codec) fn write_turns(
    target: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let mut encoder = MessageEncoder { target, documents: writer.ids.documents };
    let mut messages = group_into_messages(turns).map(|turns| encoder.message(turns)).collect::<Result<Vec<_>, _>>()?;
    writer.ids.documents = encoder.documents;
    if writer.is_end {
        cached_messages(&mut messages).for_each(|message| mark_for_cache(target, &mut message.content));
    }
    writer.write(&messages)
}

fn mark_for_cache(target: &Target, parts: &mut Vec<ConversePart<'_>>) {
    let refuses_mark = |part: &ConversePart<'_>| {
        target.quirks.no_mark_after_results && matches!(part, ConversePart::ToolResult { .. })
    };
    if target.quirks.cache_marks && !parts.is_empty() && !parts.iter().any(refuses_mark) {
        parts.push(ConversePart::CachePoint { r#type: "default" });
    }
}

fn settings(target: &Target, prompt: &RepairedRequest<'_>, headers: &mut HeaderMap) -> Value {
    let is_claude = target.quirks.signed_reasoning || target.thinking_budget.is_some();
    if !is_claude {
        // Nova refuses an output limit at high effort.
        let is_unlimited =
            target.quirks.effort_field == EffortField::ReasoningConfig && target.effort.as_deref() == Some("high");
        let cap = prompt.max_output.filter(|_| !is_unlimited).map(|cap| output_cap(target, prompt, cap));
        return json!({
            "inferenceConfig": {"maxTokens": cap, "temperature": prompt.temperature, "topP": prompt.top_p},
            "additionalModelRequestFields": effort::fields(target),
        });
    }
    let Thinking { setting, effort, max_tokens, is_on } = Thinking::of(target, prompt);
    json!({
        "inferenceConfig": {
            "maxTokens": max_tokens,
            "temperature": prompt.temperature.filter(|_| !is_on),
            "topP": prompt.top_p.filter(|_| !is_on && prompt.temperature.is_none()),
        },
        "additionalModelRequestFields": {
            "thinking": setting,
            "output_config": {"effort": effort},
            "anthropic_beta": take_betas(headers),
        },
    })
}

struct MessageEncoder<'a> {
    target: &'a Target,
    /// The number of documents so far, used to give each a unique name.
    documents: usize,
}

impl<'a> MessageEncoder<'a> {
    fn message(&mut self, turns: &'a [HistoryEntry]) -> serde_json::Result<Message<ConversePart<'a>>> {
        let (mut role, mut content) = ("user", Vec::new());
        for turn in turns {
            match turn {
                HistoryEntry::Results(results) => content.extend(results.iter().map(|result| self.result(result))),
                HistoryEntry::User(parts) => content.extend(parts.iter().map(|part| match part {
                    Content::Text { text } => ConversePart::Text(text),
                    Content::Media(attachment) => self.media(attachment),
                })),
                HistoryEntry::Assistant(blocks) => {
                    role = "assistant";
                    for block in blocks {
                        content.extend(self.assistant_part(block)?);
                    }
                }
            }
        }
        let has_document = content.iter().any(|part| matches!(part, ConversePart::Document { .. }));
        if has_document && !content.iter().any(|part| matches!(part, ConversePart::Text(_))) {
            content.push(ConversePart::Text(ATTACHED));
        }
        Ok(Message { role, content })
    }

    fn assistant_part(&self, block: &'a Block) -> serde_json::Result<Option<ConversePart<'a>>> {
        Ok(match block {
            Block::Text { text, .. } => Some(ConversePart::Text(text)),
            Block::Call { id, name, arguments, .. } => {
                Some(ConversePart::ToolUse { tool_use_id: id, name, input: serde_json::from_str(arguments)? })
            }
            Block::Reasoning { text, opaque } => ReplayedThinking::of(self.target, text, opaque).map(|replay| {
                ConversePart::ReasoningContent(match replay {
                    ReplayedThinking::Signed(signature) => {
                        Reasoning::ReasoningText { text, signature: Some(signature) }
                    }
                    ReplayedThinking::Unsigned => Reasoning::ReasoningText { text, signature: None },
                    ReplayedThinking::Redacted(data) => Reasoning::RedactedContent(data),
                })
            }),
        })
    }

    fn result(&mut self, result: &'a CallResult) -> ConversePart<'a> {
        let status = (result.is_error && self.target.quirks.result_status).then_some("error");
        let files = result.attachments.iter().map(|attachment| self.media(attachment));
        let content = [ConversePart::Text(&result.output)].into_iter().chain(files).collect();
        ConversePart::ToolResult { tool_use_id: &result.id, content, status }
    }

    fn media(&mut self, attachment: &'a Attachment) -> ConversePart<'a> {
        let format = attachment.mime.rsplit('/').next().unwrap_or_default();
        let source = MediaBytes { bytes: &attachment.base64 };
        if is_image(attachment) {
            return ConversePart::Image { format, source };
        }
        self.documents += 1;
        let number = format!("({})", self.documents);
        let words = document_name(attachment).split(|c: char| !c.is_ascii_alphanumeric());
        let words = words.filter(|word| (1..=20).contains(&word.len())).take(MAX_NAME_WORDS);
        ConversePart::Document { format, name: words.chain([number.as_str()]).collect::<Vec<_>>().join(" "), source }
    }
}
