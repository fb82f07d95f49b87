//! A message's parts. Those that only mark a step's start, end and changed files are computed, not logged.

use std::collections::BTreeSet;
use std::path::Path;

use cairn_protocol::{
    AgentPart, FilePart, Millis, Object, Part, PartBody, PartId, ReasoningPart, Span, SubtaskPart, TextPart, ToolPart,
    ToolState, fingerprint,
};
use serde_json::{Value, json};

use crate::fact::{Certainty, Input, TextBlock, ToolOutcome, ToolStatus};
use crate::{Attachment, CallRecord, MessageRecord, PartContent, PartRecord, Role, State};

/// Above every block's index, so that these parts sort last.
const FINISH_INDEX: u32 = 1 << 20;
const PATCH_INDEX: u32 = FINISH_INDEX + 1;
const ATTACHMENT_INDEX: u32 = FINISH_INDEX + 2;
const MOST_ATTACHMENTS: u32 = 64;
/// Keeps the part, and the event that carries it, small when a command touches a whole tree.
const MOST_PATCH_FILES: usize = 1000;

pub fn parts(state: &State, entry: &MessageRecord) -> Vec<Part> {
    let pieces = entry.pieces.iter().filter_map(|piece| part(state, entry, piece));
    opening(state, entry).into_iter().chain(pieces).chain(closing(state, entry)).collect()
}

/// `None` for an imported part of a kind that clients do not know.
pub fn part(state: &State, entry: &MessageRecord, piece: &PartRecord) -> Option<Part> {
    let span = |passage: &TextBlock| {
        let [start, end] = passage.span.map(|offset| entry.created.saturating_add(offset));
        Span::new(start, Some(end))
    };
    let body = match &piece.body {
        PartContent::Input(input) => input_body(input),
        PartContent::Said(it) => {
            PartBody::Text(TextPart { text: it.text.clone(), time: Some(span(it)), ..TextPart::default() })
        }
        PartContent::Thought(it) => PartBody::Reasoning(ReasoningPart { text: it.text.clone(), time: span(it) }),
        PartContent::Call(call) => PartBody::Tool(tool(state, entry, piece.index, call)),
        PartContent::Raw(raw) => {
            let part: Part = serde_json::from_value(Value::Object(raw_part(state, entry, piece.index, raw))).ok()?;
            return (part.body != PartBody::Unknown).then_some(part);
        }
    };
    Some(wrap(state, entry, piece.index, body))
}

/// An imported or replaced part's JSON, with its ids put back.
pub fn raw_part(state: &State, entry: &MessageRecord, index: u32, raw: &Object) -> Object {
    let mut part = raw.clone();
    part.insert("id".into(), entry.part_id(index).as_str().into());
    part.insert("sessionID".into(), state.info.id.as_str().into());
    part.insert("messageID".into(), entry.id.as_str().into());
    part
}

pub(crate) fn opening(state: &State, entry: &MessageRecord) -> Option<Part> {
    let body = match &entry.role {
        Role::Step(step) if step.start.purpose.asks_model() => PartBody::StepStart {},
        Role::Compaction { start, result } => PartBody::Compaction {
            auto: start.auto,
            overflow: start.overflow,
            tail_start_id: result.as_ref().and_then(|result| Some(result.tail.as_ref()?.message.clone())),
        },
        _ => return None,
    };
    Some(wrap(state, entry, 0, body))
}

pub(crate) fn closing(state: &State, entry: &MessageRecord) -> Vec<Part> {
    let Some(step) = entry.step().filter(|step| step.completed.is_some()) else { return Vec::new() };
    let finish = step.answer.filter(|_| step.start.purpose.asks_model()).map(|answer| {
        let reason = super::finish(entry, &answer).to_owned();
        wrap(
            state,
            entry,
            FINISH_INDEX,
            PartBody::StepFinish { reason, cost: answer.cost, tokens: super::tokens(&answer) },
        )
    });
    finish.into_iter().chain(patch(state, entry)).collect()
}

fn patch(state: &State, entry: &MessageRecord) -> Option<Part> {
    let worktree = Path::new(&state.info.place.worktree);
    let files: BTreeSet<_> = (entry.calls().flat_map(|call| &call.changes))
        .filter(|(certainty, it)| *certainty != Certainty::Unattributed && !it.ignored)
        .filter(|(_, it)| it.before.is_file() || it.after.is_file())
        .take(MOST_PATCH_FILES)
        .map(|(_, change)| worktree.join(change.path.to_string()).to_string_lossy().into_owned())
        .collect();
    files.first()?;
    let hash = format!("{:016x}", fingerprint([entry.id.as_str()]));
    Some(wrap(state, entry, PATCH_INDEX, PartBody::Patch { hash, files: files.into_iter().collect() }))
}

fn wrap(state: &State, entry: &MessageRecord, index: u32, body: PartBody) -> Part {
    Part { id: entry.part_id(index), session_id: state.info.id.clone(), message_id: entry.id.clone(), body }
}

fn input_body(input: &Input) -> PartBody {
    match input.clone() {
        Input::Text { text, synthetic, ignored, metadata } => {
            PartBody::Text(TextPart { text, synthetic, ignored, time: None, metadata })
        }
        Input::Media { attachment, source } => media(&attachment, source),
        Input::File { mime, url, filename, source } => PartBody::File(FilePart { mime, filename, url, source }),
        Input::Agent { name, source } => PartBody::Agent(AgentPart { name, source }),
        Input::Subtask { prompt, description, agent, model, command } => PartBody::Subtask(SubtaskPart {
            prompt,
            description,
            agent,
            model: model.as_ref().map(Into::into),
            command,
        }),
    }
}

fn media(attachment: &Attachment, source: Option<Object>) -> PartBody {
    let (mime, filename) = (attachment.mime.clone(), attachment.filename.clone());
    PartBody::File(FilePart { mime, filename, url: attachment.data_url().into(), source })
}

fn tool(state: &State, entry: &MessageRecord, index: u32, call: &CallRecord) -> ToolPart {
    let made = &call.made;
    let input = Value::Object(serde_json::from_str(&made.arguments).unwrap_or_default());
    let interrupted = entry.step().and_then(|step| step.interrupted);
    let began = call.asked.or(call.started);
    let span = |end: Millis| Span::new(began.unwrap_or(end), Some(end));
    let tool_state = match (&call.finished, interrupted, began) {
        (Some((end, outcome)), ..) if outcome.status == ToolStatus::Completed => {
            let first = ATTACHMENT_INDEX.saturating_add(index.saturating_mul(MOST_ATTACHMENTS));
            let attachments = outcome.attachments.iter().zip(0..MOST_ATTACHMENTS).map(|(attachment, n)| Part {
                id: PartId::of(&entry.id, first.saturating_add(n)),
                ..wrap(state, entry, index, media(attachment, None))
            });
            ToolState::Completed {
                input,
                output: outcome.output.clone(),
                title: outcome.title.clone(),
                metadata: metadata(call, outcome),
                time: Span { compacted: state.pruned_at(entry.seq), ..span(*end) },
                attachments: attachments.collect(),
            }
        }
        (Some((end, outcome)), ..) => ToolState::Error {
            input,
            error: outcome.output.clone(),
            metadata: metadata(call, outcome),
            time: span(*end),
        },
        (None, Some(since), _) => ToolState::Error {
            input,
            error: "Cairn stopped before this call started. It runs if the turn is resumed.".into(),
            metadata: changed_input(call).into_iter().chain([("interrupted".into(), true.into())]).collect(),
            time: span(since),
        },
        (None, None, Some(start)) => {
            let metadata = Object::from_iter(changed_input(call));
            ToolState::Running { input, title: None, metadata, time: Span::new(start, None) }
        }
        (None, None, None) => ToolState::Pending { input, raw: String::new() },
    };
    ToolPart {
        call_id: made.id.to_string(),
        tool: made.tool.to_string(),
        state: tool_state,
        // opencode expects one object per provider here, and refuses to continue a session that has another shape.
        metadata: made
            .intent
            .as_deref()
            .map(|intent| Object::from_iter([("cairn".into(), json!({ "intent": intent }))])),
    }
}

/// The entry of a call's metadata that holds the arguments which a hook gave it.
fn changed_input(call: &CallRecord) -> Option<(String, Value)> {
    let arguments = serde_json::from_str(call.changed_arguments.as_ref()?).ok()?;
    Some((ToolState::CHANGED_INPUT.to_owned(), Value::Object(arguments)))
}

fn metadata(call: &CallRecord, outcome: &ToolOutcome) -> Object {
    let mut metadata = outcome.metadata.clone();
    metadata.extend(changed_input(call));
    if let Some((asked, (end, _))) = call.asked.zip(call.finished.as_ref()) {
        metadata.insert("permissionWait".into(), call.started.unwrap_or(*end).saturating_sub(asked).into());
    }
    // A result that has an exit status was made after its job's end, and has all of the output.
    let ending = call.job_ending.as_ref().filter(|_| !metadata.contains_key("exit"));
    if let Some(ending) = ending {
        metadata.insert("exit".into(), ending.exit.into());
        metadata.extend(ending.stopped.then(|| ("stopped".to_owned(), true.into())));
    }
    match outcome.status {
        // opencode's clients read a command's output from here. It is added now so that the log holds it only once.
        ToolStatus::Completed if &*call.made.tool == "bash" => {
            let last = ending.map(|ending| ending.output.as_str()).filter(|output| !output.is_empty());
            metadata.insert("output".into(), last.unwrap_or(&outcome.output).into())
        }
        ToolStatus::Rejected => metadata.insert("rejected".into(), true.into()),
        ToolStatus::Interrupted | ToolStatus::Skipped => metadata.insert("interrupted".into(), true.into()),
        ToolStatus::Completed | ToolStatus::Failed => None,
    };
    metadata
}
