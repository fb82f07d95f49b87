use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::codec::body::{self, extend_path, opaque_field, opaque_text};
use crate::codec::thinking::{budget, cap_with_budget};
use crate::repair::{Prompt, Turn};
use crate::{Hosting, Target};

/// Google's stand-in for the signature of a call that this model did not make, or whose signature is gone.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Instruction<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    contents: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Instruction<'a> {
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
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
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
    FunctionCall(Call<'a>),
    FunctionResponse(Response<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
struct Call<'a> {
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
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Payload<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl<'a> From<Payload<'a>> for Part<'a> {
    fn from(data: Payload<'a>) -> Self {
        Self { data, thought: false, thought_signature: None }
    }
}

pub(in crate::codec) fn encode(target: &Target, prompt: &Prompt<'_>, url: &mut Url) -> serde_json::Result<Vec<u8>> {
    if target.hosting == Hosting::Vertex {
        extend_path(url, ["publishers", "google"]);
    }
    let model = target.api_id.strip_prefix("models/").unwrap_or(&target.api_id);
    extend_path(url, ["models", &format!("{model}:streamGenerateContent")]);
    url.query_pairs_mut().append_pair("alt", "sse");

    let mut contents = Vec::with_capacity(prompt.turns.len());
    let mut ids = Vec::new();
    for turn in &prompt.turns {
        contents.push(match turn {
            Turn::User(content) => Message { role: "user", parts: content.iter().map(user).collect() },
            Turn::Assistant(blocks) => Message { role: "model", parts: answer(target, blocks, &mut ids)? },
            Turn::Results(results) => {
                Message { role: "user", parts: results.iter().zip(ids.drain(..)).map(result).collect() }
            }
        });
    }
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let conversation = Conversation {
        system_instruction: prompt.system.map(|text| Instruction { parts: [Payload::Text(text)] }),
        tools: (!prompt.tools.is_empty()).then(|| [Tools { function_declarations: tools.collect() }]),
        contents,
    };
    body::write(target, prompt, settings(target, prompt), &conversation)
}

fn settings(target: &Target, prompt: &Prompt<'_>) -> Value {
    let budget = budget(target).filter(|_| target.quirks.thinks_by_budget || target.thinking_budget.is_some());
    // The newer models cannot stop thinking, and not all of them take the lowest level.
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

fn user(content: &Content) -> Part<'_> {
    match content {
        Content::Text { text } => Payload::Text(text).into(),
        Content::Media(attachment) => media(attachment).into(),
    }
}

fn media(attachment: &Attachment) -> Payload<'_> {
    Payload::InlineData(Blob { mime_type: &attachment.mime, data: &attachment.base64 })
}

/// Leaves in `ids` the id under which each call went: none unless the model gave one, as older models refuse them.
fn answer<'a>(
    target: &Target,
    blocks: &'a [Block],
    ids: &mut Vec<Option<&'a str>>,
) -> serde_json::Result<Vec<Part<'a>>> {
    let mut parts = Vec::with_capacity(blocks.len());
    for block in blocks {
        let (Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } | Block::Call { opaque, .. }) = block;
        let signature = opaque_text(opaque, "signature");
        parts.push(match block {
            Block::Text { text, .. } => Part { thought_signature: signature, ..Payload::Text(text).into() },
            // A summary tells the model nothing: its thoughts are in the signatures.
            Block::Reasoning { .. } if signature.is_none() => continue,
            Block::Reasoning { text, .. } => {
                Part { data: Payload::Text(text), thought: true, thought_signature: signature }
            }
            Block::Call { id, name, arguments, .. } => {
                let stand_in = (ids.is_empty() && target.quirks.signed_reasoning).then_some(UNSIGNED);
                let id = opaque_field(opaque, "has_id").map(|_| &**id);
                ids.push(id);
                let call = Payload::FunctionCall(Call { id, name, args: serde_json::from_str(arguments)? });
                Part { thought_signature: signature.or(stand_in), ..call.into() }
            }
        });
    }
    Ok(parts)
}

fn result<'a>((result, id): (&'a CallResult, Option<&'a str>)) -> Part<'a> {
    let response = if result.is_error { Outcome::Error(&result.output) } else { Outcome::Output(&result.output) };
    let parts = result.attachments.iter().map(media).collect();
    Payload::FunctionResponse(Response { id, name: &result.name, response, parts }).into()
}
