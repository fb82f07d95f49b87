use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content, Opaque};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::Target;
use crate::codec::body::{
    self, BodyBytes, DataUrl, EmptyHistory, HistoryWriter, TextOrParts, document_name, extend_path, is_image,
    opaque_field, opaque_text, output_cap,
};
use crate::id_set::IdSet;
use crate::repair::{HistoryEntry, RepairedRequest, is_portable};

const LEAST_OUTPUT_CAP: u64 = 16;
const MAX_ID: usize = 64;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct ResponsesBody<'a> {
    instructions: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: EmptyHistory,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: &'a RawValue,
        /// Always sent as false. If it is omitted the server prefers strict mode, which few tool schemas satisfy.
        strict: bool,
    },
    Namespace {
        name: &'static str,
        description: &'static str,
        tools: Vec<Tool<'a>>,
    },
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    #[serde(rename = "message")]
    User {
        role: &'static str,
        content: Vec<ResponsesPart<'a>>,
    },
    #[serde(rename = "message")]
    Assistant {
        role: &'static str,
        id: Option<&'a str>,
        status: Option<&'static str>,
        phase: Option<&'a str>,
        content: TextOrParts<'a, ResponsesPart<'a>>,
    },
    Reasoning {
        id: &'a str,
        summary: Vec<ResponsesPart<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<ResponsesPart<'a>>,
        encrypted_content: Option<&'a str>,
    },
    FunctionCall {
        id: Option<&'a str>,
        call_id: &'a str,
        namespace: Option<&'static str>,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: TextOrParts<'a, ResponsesPart<'a>>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesPart<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    InputFile { filename: &'a str, file_data: DataUrl<'a> },
    OutputText { text: &'a str, annotations: [(); 0] },
    SummaryText { text: &'a str },
    ReasoningText { text: &'a str },
}

pub(in crate::codec) fn head(target: &Target, prompt: &RepairedRequest<'_>, url: &mut Url) -> BodyBytes {
    extend_path(url, ["responses"]);
    let tools = prompt.tools.iter().map(|tool| Tool::Function {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let tools = match target.quirks.tool_namespace.filter(|_| !prompt.tools.is_empty()) {
        Some(name) => vec![Tool::Namespace { name, description: "The agent's tools.", tools: tools.collect() }],
        None => tools.collect(),
    };
    body::head(target, settings(target, prompt), &ResponsesBody { instructions: prompt.system, tools, input: [] })
}

pub(in crate::codec) fn write_turns(
    target: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let mut input = Vec::with_capacity(turns.len() * 2);
    for turn in turns {
        match turn {
            HistoryEntry::User(content) => {
                input.push(InputItem::User { role: "user", content: content.iter().map(user).collect() })
            }
            HistoryEntry::Assistant(blocks) => {
                answer(blocks, target.quirks.tool_namespace, &mut writer.ids.items, &mut input)
            }
            HistoryEntry::Results(results) => input.extend(results.iter().map(result)),
        }
    }
    writer.write(&input)
}

fn settings(target: &Target, prompt: &RepairedRequest<'_>) -> Value {
    let effort = target.effort.as_deref();
    let reasons = target.abilities.reasoning && effort != Some("none");
    let samples = effort.is_none_or(|effort| effort == "none");
    let mut settings = json!({
        "model": target.api_id,
        "stream": true,
        "store": false,
        "include": (reasons && target.quirks.encrypted_reasoning).then_some(["reasoning.encrypted_content"]),
        "reasoning": {"effort": effort, "summary": (reasons && target.quirks.reasoning_summary).then_some("auto")},
        "max_output_tokens": prompt.max_output.map(|cap| output_cap(target, prompt, cap).max(LEAST_OUTPUT_CAP)),
        "temperature": prompt.temperature.filter(|_| samples),
        "top_p": prompt.top_p.filter(|_| samples),
    });
    if let Some(field) = target.quirks.cache_key_field {
        settings[field] = json!(prompt.cache_key());
    }
    settings
}

/// The item's id, if it is valid and not in `sent` yet. Gateways issue some duplicate or invalid ids, which they would
/// refuse in a request.
fn claim_id<'a>(sent: &mut IdSet, opaque: &'a Option<Opaque>, start: &str) -> Option<&'a str> {
    let is_valid = |id: &&str| id.starts_with(start) && id.len() <= MAX_ID && id.chars().all(is_portable);
    opaque_text(opaque, "id").filter(is_valid).filter(|id| sent.insert(id))
}

/// Encodes an assistant message. The server requires an item with an id to be sent with the reasoning that preceded it,
/// so an item keeps its id only if that reasoning is sent too.
fn answer<'a>(blocks: &'a [Block], namespace: Option<&'static str>, ids: &mut IdSet, input: &mut Vec<InputItem<'a>>) {
    let mut follows_reasoning = false;
    for block in blocks {
        match block {
            Block::Reasoning { text, opaque } => {
                let item = reasoning(text, opaque, ids);
                follows_reasoning = item.is_some();
                input.extend(item);
            }
            Block::Text { text, opaque } => {
                let id = claim_id(ids, opaque, "msg").filter(|_| follows_reasoning);
                let content = match id {
                    Some(_) => TextOrParts::Parts(vec![ResponsesPart::OutputText { text, annotations: [] }]),
                    None => TextOrParts::Text(text),
                };
                let (status, phase) = (id.map(|_| "completed"), opaque_text(opaque, "phase"));
                input.push(InputItem::Assistant { role: "assistant", id, status, phase, content });
            }
            Block::Call { id: call_id, name, arguments, opaque } => {
                let id = claim_id(ids, opaque, "fc").filter(|_| follows_reasoning);
                input.push(InputItem::FunctionCall { id, call_id, namespace, name, arguments });
            }
        }
    }
}

/// Reasoning is sent back encrypted, or in full to an open-weight model. If there is only a summary it is left out,
/// since the server would try to look up an item that it never stored.
fn reasoning<'a>(text: &'a str, opaque: &'a Option<Opaque>, ids: &mut IdSet) -> Option<InputItem<'a>> {
    let encrypted_content = opaque_text(opaque, "encrypted");
    let (summary, content) = match (text.is_empty(), opaque_field(opaque, "in_full")) {
        (true, _) => (Vec::new(), Vec::new()),
        (false, None) => (vec![ResponsesPart::SummaryText { text }], Vec::new()),
        (false, Some(_)) => (Vec::new(), vec![ResponsesPart::ReasoningText { text }]),
    };
    if encrypted_content.is_none() && content.is_empty() {
        return None;
    }
    Some(InputItem::Reasoning { id: claim_id(ids, opaque, "")?, summary, content, encrypted_content })
}

fn user(content: &Content) -> ResponsesPart<'_> {
    match content {
        Content::Text { text } => ResponsesPart::InputText { text },
        Content::Media(attachment) => media(attachment),
    }
}

fn result(result: &CallResult) -> InputItem<'_> {
    let output = TextOrParts::of_result(result, |text| ResponsesPart::InputText { text }, media);
    InputItem::FunctionCallOutput { call_id: &result.id, output }
}

fn media(attachment: &Attachment) -> ResponsesPart<'_> {
    if is_image(attachment) {
        ResponsesPart::InputImage { image_url: DataUrl(attachment), detail: "auto" }
    } else {
        ResponsesPart::InputFile { filename: document_name(attachment), file_data: DataUrl(attachment) }
    }
}
