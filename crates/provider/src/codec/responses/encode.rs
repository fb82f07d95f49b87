use std::collections::HashSet;

use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content, Opaque};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use crate::Target;
use crate::codec::body::{self, DataUrl, document_name, extend_path, is_image, opaque_field, opaque_text, output_cap};
use crate::repair::{Prompt, Turn, is_portable};

const LEAST_OUTPUT_CAP: u64 = 16;
const MAX_ID: usize = 64;

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Left out, it leans to true, which few schemas meet.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    #[serde(rename = "message")]
    User {
        role: &'static str,
        content: Vec<Part<'a>>,
    },
    #[serde(rename = "message")]
    Assistant {
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
        content: Body<'a>,
    },
    Reasoning {
        id: &'a str,
        summary: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Body<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    InputFile { filename: &'a str, file_data: DataUrl<'a> },
    OutputText { text: &'a str, annotations: [(); 0] },
    SummaryText { text: &'a str },
    ReasoningText { text: &'a str },
}

pub(in crate::codec) fn encode(target: &Target, prompt: &Prompt<'_>, url: &mut Url) -> serde_json::Result<Vec<u8>> {
    extend_path(url, ["responses"]);
    let mut input = Vec::with_capacity(prompt.turns.len() * 2);
    let mut ids = ItemIds::default();
    for turn in &prompt.turns {
        match turn {
            Turn::User(content) => input.push(Item::User { role: "user", content: content.iter().map(user).collect() }),
            Turn::Assistant(blocks) => answer(blocks, &mut ids, &mut input),
            Turn::Results(results) => input.extend(results.iter().map(result)),
        }
    }
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let conversation = Conversation { instructions: prompt.system, tools: tools.collect(), input };
    body::write(target, prompt, settings(target, prompt), &conversation)
}

fn settings(target: &Target, prompt: &Prompt<'_>) -> Value {
    let effort = target.effort.as_deref();
    let reasons = target.abilities.reasoning && effort != Some("none");
    let samples = effort.is_none_or(|effort| effort == "none");
    let mut settings = json!({
        "model": target.api_id,
        "stream": true,
        "store": false,
        "include": reasons.then_some(["reasoning.encrypted_content"]),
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

/// The ids of the items so far. Gateways issue some that they would not take back.
#[derive(Default)]
struct ItemIds<'a>(HashSet<&'a str>);

impl<'a> ItemIds<'a> {
    fn claim(&mut self, opaque: &'a Option<Opaque>, start: &str) -> Option<&'a str> {
        let is_valid = |id: &&str| id.starts_with(start) && id.len() <= MAX_ID && id.chars().all(is_portable);
        opaque_text(opaque, "id").filter(is_valid).filter(|id| self.0.insert(id))
    }
}

/// The server checks that an item with an id comes with the reasoning that led to it, so only such items keep theirs.
fn answer<'a>(blocks: &'a [Block], ids: &mut ItemIds<'a>, input: &mut Vec<Item<'a>>) {
    let mut follows_reasoning = false;
    for block in blocks {
        match block {
            Block::Reasoning { text, opaque } => {
                let item = reasoning(text, opaque, ids);
                follows_reasoning = item.is_some();
                input.extend(item);
            }
            Block::Text { text, opaque } => {
                let id = ids.claim(opaque, "msg").filter(|_| follows_reasoning);
                let content = match id {
                    Some(_) => Body::Parts(vec![Part::OutputText { text, annotations: [] }]),
                    None => Body::Text(text),
                };
                let (status, phase) = (id.map(|_| "completed"), opaque_text(opaque, "phase"));
                input.push(Item::Assistant { role: "assistant", id, status, phase, content });
            }
            Block::Call { id: call_id, name, arguments, opaque } => {
                let id = ids.claim(opaque, "fc").filter(|_| follows_reasoning);
                input.push(Item::FunctionCall { id, call_id, name, arguments });
            }
        }
    }
}

/// Reasoning goes back encrypted, or in full to an open model. With a summary alone the server would look it up.
fn reasoning<'a>(text: &'a str, opaque: &'a Option<Opaque>, ids: &mut ItemIds<'a>) -> Option<Item<'a>> {
    let encrypted_content = opaque_text(opaque, "encrypted");
    let (summary, content) = match (text.is_empty(), opaque_field(opaque, "in_full")) {
        (true, _) => (Vec::new(), Vec::new()),
        (false, None) => (vec![Part::SummaryText { text }], Vec::new()),
        (false, Some(_)) => (Vec::new(), vec![Part::ReasoningText { text }]),
    };
    if encrypted_content.is_none() && content.is_empty() {
        return None;
    }
    Some(Item::Reasoning { id: ids.claim(opaque, "")?, summary, content, encrypted_content })
}

fn user(content: &Content) -> Part<'_> {
    match content {
        Content::Text { text } => Part::InputText { text },
        Content::Media(attachment) => media(attachment),
    }
}

fn result(result: &CallResult) -> Item<'_> {
    let text = &*result.output;
    let output = match result.attachments.as_slice() {
        [] => Body::Text(text),
        files => Body::Parts([Part::InputText { text }].into_iter().chain(files.iter().map(media)).collect()),
    };
    Item::FunctionCallOutput { call_id: &result.id, output }
}

fn media(attachment: &Attachment) -> Part<'_> {
    if is_image(attachment) {
        Part::InputImage { image_url: DataUrl(attachment), detail: "auto" }
    } else {
        Part::InputFile { filename: document_name(attachment), file_data: DataUrl(attachment) }
    }
}
