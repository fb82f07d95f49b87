use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{self, BodyBytes, EmptyHistory, HistoryWriter, extend_path, opaque_field, opaque_text};
use crate::codec::thinking::{budget, cap_with_budget};
use crate::repair::{HistoryEntry, RepairedRequest};
use crate::{Hosting, Target};

/// Google's placeholder signature, for a call that this model did not make or whose signature was dropped.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GeminiBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<SystemInstruction<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    contents: EmptyHistory,
}

#[derive(Serialize)]
struct SystemInstruction<'a> {
    parts: [Payload<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a RawValue,
}

#[derive(Serialize)]
struct GeminiMessage<'a> {
    role: &'static str,
    parts: Vec<GeminiPart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GeminiPart<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData(Blob<'a>),
    FunctionCall(SentCall<'a>),
    FunctionResponse(Response<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
struct SentCall<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: &'a str,
    args: &'a RawValue,
}

#[derive(Serialize)]
struct Response<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: &'a str,
    response: FunctionOutput<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Payload<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum FunctionOutput<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl<'a> From<Payload<'a>> for GeminiPart<'a> {
    fn from(data: Payload<'a>) -> Self {
        Self { data, thought: false, thought_signature: None }
    }
}

pub(in crate::codec) fn head(target: &Target, prompt: &RepairedRequest<'_>, url: &mut Url) -> BodyBytes {
    if target.hosting == Hosting::Vertex {
        extend_path(url, ["publishers", "google"]);
    }
    let model = target.api_id.strip_prefix("models/").unwrap_or(&target.api_id);
    extend_path(url, ["models", &format!("{model}:streamGenerateContent")]);
    url.query_pairs_mut().append_pair("alt", "sse");

    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let conversation = GeminiBody {
        system_instruction: prompt.system.map(|text| SystemInstruction { parts: [Payload::Text(text)] }),
        tools: (!prompt.tools.is_empty()).then(|| [Tools { function_declarations: tools.collect() }]),
        contents: [],
    };
    body::head(target, settings(target, prompt), &conversation)
}

pub(in crate::codec) fn write_turns(
    target: &Target,
    turns: &[HistoryEntry],
    writer: &mut HistoryWriter<'_>,
) -> serde_json::Result<()> {
    let mut contents = Vec::with_capacity(turns.len());
    let mut ids = Vec::new();
    for turn in turns {
        let (role, parts) = match turn {
            HistoryEntry::User(content) => ("user", content.iter().map(user).collect()),
            HistoryEntry::Assistant(blocks) => ("model", answer(target, blocks, &mut ids)?),
            HistoryEntry::Results(results) => ("user", results.iter().zip(ids.drain(..)).map(result).collect()),
        };
        contents.push(GeminiMessage { role, parts });
    }
    writer.write(&contents)
}

fn settings(target: &Target, prompt: &RepairedRequest<'_>) -> Value {
    let budget = budget(target).filter(|_| target.quirks.thinks_by_budget || target.thinking_budget.is_some());
    // Newer models cannot turn thinking off, and not all of them accept the lowest level.
    let level = target.effort.as_deref().filter(|_| budget.is_none()).map(|effort| match effort {
        "none" => "LOW".to_owned(),
        "max" => "HIGH".to_owned(),
        level => level.to_ascii_uppercase(),
    });
    json!({"generationConfig": {
        "maxOutputTokens": prompt.max_output.map(|_| cap_with_budget(target, prompt, budget.unwrap_or(0))),
        "temperature": prompt.temperature,
        "topP": prompt.top_p,
        "thinkingConfig": {
            "includeThoughts": (target.abilities.reasoning && budget != Some(0)).then_some(true),
            "thinkingBudget": budget,
            "thinkingLevel": level,
        },
    }})
}

fn user(content: &Content) -> GeminiPart<'_> {
    match content {
        Content::Text { text } => Payload::Text(text).into(),
        Content::Media(attachment) => media(attachment).into(),
    }
}

fn media(attachment: &Attachment) -> Payload<'_> {
    Payload::InlineData(Blob { mime_type: &attachment.mime, data: &attachment.base64 })
}

/// Encodes an assistant message, and pushes the id sent with each call to `ids`. That is `None` unless the model itself
/// gave the call an id, since older models refuse ids.
fn answer<'a>(
    target: &Target,
    blocks: &'a [Block],
    ids: &mut Vec<Option<&'a str>>,
) -> serde_json::Result<Vec<GeminiPart<'a>>> {
    let mut parts = Vec::with_capacity(blocks.len());
    for block in blocks {
        let (Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } | Block::Call { opaque, .. }) = block;
        let signature = opaque_text(opaque, "signature");
        parts.push(match block {
            Block::Text { text, .. } => GeminiPart { thought_signature: signature, ..Payload::Text(text).into() },
            // An unsigned summary is of no use to the model, whose reasoning is carried by the signatures.
            Block::Reasoning { .. } if signature.is_none() => continue,
            Block::Reasoning { text, .. } => {
                GeminiPart { data: Payload::Text(text), thought: true, thought_signature: signature }
            }
            Block::Call { id, name, arguments, .. } => {
                let stand_in = (ids.is_empty() && target.quirks.signed_reasoning).then_some(UNSIGNED);
                let id = opaque_field(opaque, "has_id").map(|_| &**id);
                ids.push(id);
                let call = Payload::FunctionCall(SentCall { id, name, args: serde_json::from_str(arguments)? });
                GeminiPart { thought_signature: signature.or(stand_in), ..call.into() }
            }
        });
    }
    Ok(parts)
}

fn result<'a>((result, id): (&'a CallResult, Option<&'a str>)) -> GeminiPart<'a> {
    let response =
        if result.is_error { FunctionOutput::Error(&result.output) } else { FunctionOutput::Output(&result.output) };
    let parts = result.attachments.iter().map(media).collect();
    Payload::FunctionResponse(Response { id, name: &result.name, response, parts }).into()
}
