//! Lets a hook rewrite the history. The hook gets the messages that clients get, as JSON, and its result is converted
//! to what the model is sent.
//!
//! A part that the hook leaves alone is sent exactly as it would be without the hook, with its signature. Notes, such
//! as the one on plan mode, are not shown to the hook and are sent even if it removes their message.

use std::collections::HashMap;

use cairn_protocol::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::raw::{self, text};
use super::{Omissions, is_answer, notes, of_pieces, summary_parts, verbatim};
use crate::model::{Block, CallResult, Content, Message};
use crate::{MessageRecord, PartContent, PartRecord, Role, State, Transcript, conversation};

/// A message in opencode's shape. It is not typed, since a hook may leave out any field of a message that it adds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JsonMessage {
    pub info: Object,
    pub parts: Vec<Object>,
}

impl JsonMessage {
    pub fn id(&self) -> Option<&str> {
        text(&self.info, "id")
    }

    /// Whether the model gets this as a user's message that is not blank.
    pub fn has_user_content(&self) -> bool {
        let is_blank = |content: &Content| matches!(content, Content::Text { text } if text.trim().is_empty());
        !self.is_answer() && self.parts.iter().filter_map(raw::content).any(|content| !is_blank(&content))
    }

    /// A summary is an assistant's message for clients, but the model gets it as the user's.
    fn is_answer(&self) -> bool {
        raw::is_assistant(&self.info) && !raw::is_summary(&self.info)
    }
}

/// The messages in the model's context, for a hook to change.
pub fn as_json(state: &State, transcript: &Transcript) -> Vec<JsonMessage> {
    let mut messages = Vec::new();
    if let Some((request, answer, summary)) = summary_parts(state, transcript) {
        let mut shown = message_json(state, request);
        shown.parts.retain(|part| text(part, "type") == Some("compaction"));
        messages.push(shown);
        messages.extend(answer.map(|answer| JsonMessage { info: info_json(state, answer), parts: Vec::new() }));
        let part = Object::from_iter([("type".into(), "text".into()), ("text".into(), summary.into())]);
        let holder = answer.unwrap_or(request);
        let part = conversation::raw_part(state, holder, holder.pieces.last().map_or(1, |piece| piece.index), &part);
        messages.last_mut().into_iter().for_each(|last| last.parts.push(part.clone()));
    }
    let sent = verbatim(state, transcript).into_iter().filter(|entry| !raw::was_never_sent(entry));
    messages.extend(sent.map(|entry| message_json(state, entry)));
    messages
}

/// The history to send, given what hooks have made of [`as_json`].
pub fn rewritten(state: &State, transcript: &Transcript, changed: &[JsonMessage]) -> Vec<Message> {
    let entries = verbatim(state, transcript);
    let positions: HashMap<_, _> = entries.iter().enumerate().map(|(at, entry)| (entry.id.as_str(), at)).collect();
    // The notes of the entries before `noted` have been added.
    let (mut messages, mut noted) = (Vec::new(), 0);
    for message in changed {
        let position = message.id().and_then(|id| positions.get(id)).copied();
        if let Some(at) = position {
            let end = noted.max(if is_answer(entries[at]) { at } else { at + 1 });
            messages.extend(entries[noted..end].iter().flat_map(|entry| notes(entry)));
            noted = end;
        }
        messages.extend(read_back(state, message, position.map(|at| entries[at])));
        if position == Some(noted) {
            messages.extend(notes(entries[noted]));
            noted += 1;
        }
    }
    messages.extend(entries[noted..].iter().flat_map(|entry| notes(entry)));
    messages
}

fn object(value: &impl Serialize) -> Object {
    match serde_json::to_value(value) {
        Ok(Value::Object(object)) => object,
        _ => Object::new(),
    }
}

fn info_json(state: &State, entry: &MessageRecord) -> Object {
    match (conversation::info(state, entry), &entry.role) {
        (None, Role::Imported { info, .. }) => conversation::raw_info(state, entry, info),
        (info, _) => object(&info),
    }
}

fn part_json(state: &State, entry: &MessageRecord, piece: &PartRecord) -> Object {
    match &piece.body {
        PartContent::Raw(part) => conversation::raw_part(state, entry, piece.index, part),
        _ => object(&conversation::part(state, entry, piece)),
    }
}

fn message_json(state: &State, entry: &MessageRecord) -> JsonMessage {
    let mut parts = Vec::from_iter(conversation::opening(state, entry).as_ref().map(object));
    parts.extend(entry.pieces.iter().map(|piece| part_json(state, entry, piece)));
    parts.extend(conversation::closing(state, entry).iter().map(object));
    JsonMessage { info: info_json(state, entry), parts }
}

/// What the model is sent of one part.
#[derive(Default, PartialEq)]
struct SentPart {
    content: Option<Content>,
    block: Option<Block>,
    result: Option<CallResult>,
}

impl SentPart {
    fn of_json(part: &Object, is_answer: bool) -> Self {
        match is_answer {
            true if raw::is_set(part, "ignored") => Self::default(),
            true => {
                let (block, result) = raw::block(part);
                Self { content: None, block, result }
            }
            false => Self { content: raw::content(part), ..Self::default() },
        }
    }

    fn of_piece(state: &State, entry: &MessageRecord, piece: &PartRecord) -> Self {
        let mut sent = Self::default();
        for message in of_pieces(Omissions::of(state, entry), entry, std::slice::from_ref(piece)) {
            match message {
                Message::User { mut content } => sent.content = content.pop(),
                Message::Assistant { mut blocks, .. } => sent.block = blocks.pop(),
                Message::Tool { mut results } => sent.result = results.pop(),
            }
        }
        sent
    }

    /// Takes from `logged` whatever is still as it was `shown` to the hook.
    fn restored(mut self, shown: Self, logged: Self) -> Self {
        if self == shown {
            return logged;
        }
        if self.block == shown.block {
            self.block = logged.block;
        } else if let (Some(Block::Call { opaque, .. }), Some(Block::Call { opaque: signature, .. })) =
            (&mut self.block, logged.block)
        {
            // Gemini refuses a call without its signature.
            *opaque = signature;
        }
        // The logged result lacks any attachments that the provider has refused.
        if let (Some(result), Some(shown), Some(logged)) = (&mut self.result, shown.result, logged.result)
            && result.attachments == shown.attachments
        {
            result.attachments = logged.attachments;
        }
        self
    }
}

/// `entry` is the logged message with the same id, if there is one.
fn read_back(state: &State, message: &JsonMessage, entry: Option<&MessageRecord>) -> Vec<Message> {
    let is_assistant = message.is_answer();
    let entry = entry.filter(|entry| is_answer(entry) == is_assistant);
    let (mut content, mut blocks, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for part in &message.parts {
        let mut sent = SentPart::of_json(part, is_assistant);
        if let Some((entry, id)) = entry.zip(text(part, "id"))
            && let Some(piece) = entry.pieces.iter().find(|piece| entry.part_id(piece.index).as_str() == id)
        {
            let shown = SentPart::of_json(&part_json(state, entry, piece), is_assistant);
            sent = sent.restored(shown, SentPart::of_piece(state, entry, piece));
        }
        content.extend(sent.content);
        blocks.extend(sent.block);
        results.extend(sent.result);
    }
    let model =
        entry.and_then(MessageRecord::step).map_or_else(|| raw::model(&message.info), |step| step.start.model.clone());
    let user = (!content.is_empty()).then_some(Message::User { content });
    let answer = (!blocks.is_empty()).then_some(Message::Assistant { model, blocks });
    user.into_iter().chain(answer).chain((!results.is_empty()).then_some(Message::Tool { results })).collect()
}
