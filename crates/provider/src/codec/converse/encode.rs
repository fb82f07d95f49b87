use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use http::HeaderMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::Target;
use crate::codec::body::{self, bedrock_path, cached_messages, document_name, is_image, output_cap, sides, take_betas};
use crate::codec::thinking::{Replay, Thinking};
use crate::repair::{Prompt, Turn};

/// A document must come with text.
const ATTACHED: &str = "See the attachment.";
const MAX_NAME_WORDS: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<Tools<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Part<'a>>,
    messages: Vec<Message<'a>>,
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
    json: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Part<'a> {
    Text(&'a str),
    Image {
        format: &'a str,
        source: Source<'a>,
    },
    Document {
        format: &'a str,
        name: String,
        source: Source<'a>,
    },
    ReasoningContent(Reasoning<'a>),
    ToolUse {
        tool_use_id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Part<'a>>,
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
struct Source<'a> {
    bytes: &'a str,
}

pub(in crate::codec) fn encode(
    target: &Target,
    prompt: &Prompt<'_>,
    url: &mut Url,
    headers: &mut HeaderMap,
) -> serde_json::Result<Vec<u8>> {
    bedrock_path(url, &target.api_id, "converse-stream");
    let mut writer = Writer { target, documents: 0 };
    let mut messages = sides(&prompt.turns).map(|turns| writer.message(turns)).collect::<Result<Vec<_>, _>>()?;
    let mut system: Vec<_> = prompt.system.map(Part::Text).into_iter().collect();
    if target.quirks.cache_marks {
        let marked = cached_messages(&mut messages).map(|message| &mut message.content).chain([&mut system]);
        let refuses_mark =
            |part: &Part<'_>| target.quirks.no_mark_after_results && matches!(part, Part::ToolResult { .. });
        marked
            .filter(|parts| !parts.is_empty() && !parts.iter().any(refuses_mark))
            .for_each(|parts| parts.push(Part::CachePoint { r#type: "default" }));
    }
    let tools = prompt.tools.iter().map(|tool| Tool::ToolSpec {
        name: &tool.name,
        description: &tool.description,
        input_schema: Schema { json: &tool.parameters },
    });
    let tool_config = (!prompt.tools.is_empty()).then(|| Tools { tools: tools.collect() });
    body::write(target, prompt, settings(target, prompt, headers), &Conversation { tool_config, system, messages })
}

fn settings(target: &Target, prompt: &Prompt<'_>, headers: &mut HeaderMap) -> Value {
    let is_claude = target.quirks.signed_reasoning || target.thinking_budget.is_some();
    if !is_claude {
        let cap = prompt.max_output.map(|cap| output_cap(target, prompt, cap));
        return json!({
            "inferenceConfig": {"maxTokens": cap, "temperature": prompt.temperature, "topP": prompt.top_p},
            "outputConfig": {"effort": target.effort.as_deref().filter(|effort| *effort != "none")},
        });
    }
    let Thinking { setting, effort, max_tokens, is_on } = Thinking::of(target, prompt);
    json!({
        "inferenceConfig": {
            "maxTokens": max_tokens,
            "temperature": prompt.temperature.filter(|_| !is_on),
            "topP": prompt.top_p.filter(|_| !is_on && prompt.temperature.is_none()),
        },
        "outputConfig": {"effort": effort},
        "additionalModelRequestFields": {"thinking": setting, "anthropic_beta": take_betas(headers)},
    })
}

struct Writer<'a> {
    target: &'a Target,
    /// How many came before, since each needs a name of its own.
    documents: usize,
}

impl<'a> Writer<'a> {
    fn message(&mut self, turns: &'a [Turn]) -> serde_json::Result<Message<'a>> {
        let (mut role, mut content) = ("user", Vec::new());
        for turn in turns {
            match turn {
                Turn::Results(results) => content.extend(results.iter().map(|result| self.result(result))),
                Turn::User(said) => content.extend(said.iter().map(|said| match said {
                    Content::Text { text } => Part::Text(text),
                    Content::Media(attachment) => self.media(attachment),
                })),
                Turn::Assistant(blocks) => {
                    role = "assistant";
                    for block in blocks {
                        content.extend(self.said(block)?);
                    }
                }
            }
        }
        let has_document = content.iter().any(|part| matches!(part, Part::Document { .. }));
        if has_document && !content.iter().any(|part| matches!(part, Part::Text(_))) {
            content.push(Part::Text(ATTACHED));
        }
        Ok(Message { role, content })
    }

    fn said(&self, block: &'a Block) -> serde_json::Result<Option<Part<'a>>> {
        Ok(match block {
            Block::Text { text, .. } => Some(Part::Text(text)),
            Block::Call { id, name, arguments, .. } => {
                Some(Part::ToolUse { tool_use_id: id, name, input: serde_json::from_str(arguments)? })
            }
            Block::Reasoning { text, opaque } => Replay::of(self.target, text, opaque).map(|replay| {
                Part::ReasoningContent(match replay {
                    Replay::Signed(signature) => Reasoning::ReasoningText { text, signature: Some(signature) },
                    Replay::Unsigned => Reasoning::ReasoningText { text, signature: None },
                    Replay::Redacted(data) => Reasoning::RedactedContent(data),
                })
            }),
        })
    }

    fn result(&mut self, result: &'a CallResult) -> Part<'a> {
        let status = (result.is_error && self.target.quirks.result_status).then_some("error");
        let files = result.attachments.iter().map(|attachment| self.media(attachment));
        let content = [Part::Text(&result.output)].into_iter().chain(files).collect();
        Part::ToolResult { tool_use_id: &result.id, content, status }
    }

    fn media(&mut self, attachment: &'a Attachment) -> Part<'a> {
        let format = attachment.mime.rsplit('/').next().unwrap_or_default();
        let source = Source { bytes: &attachment.base64 };
        if is_image(attachment) {
            return Part::Image { format, source };
        }
        self.documents += 1;
        let number = format!("({})", self.documents);
        let words = document_name(attachment).split(|c: char| !c.is_ascii_alphanumeric());
        let words = words.filter(|word| (1..=20).contains(&word.len())).take(MAX_NAME_WORDS);
        Part::Document { format, name: words.chain([number.as_str()]).collect::<Vec<_>>().join(" "), source }
    }
}
