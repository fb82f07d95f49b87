//! Repairs the order of messages, and pairs each tool call with one result.

use std::borrow::Cow;
use std::sync::Arc;

use cairn_kernel::model::{Block, CallResult, Content, Message, Opaque, Text};

use super::HistoryEntry;
use super::names::{CallIds, tool_name};
use crate::json_text::{Surrogates, is_object};
use crate::{Protocol, Target};

const NO_RESULT: &str = "The call was interrupted and has no result.";
const NO_OUTPUT: &str = "(no output)";
/// Inserted where a protocol requires a user message and the history has none.
const USER_FILLER: &str = "Continue.";
/// Inserted where a server requires an assistant message and the history has none.
const ASSISTANT_FILLER: &str = "I have the results.";

struct PendingCall {
    stored_id: Text,
    result: CallResult,
    answered: bool,
}

/// Whether the message is an answer that is sent. One with only reasoning or blank text is not.
pub(crate) fn is_answer(message: &Message) -> bool {
    let is_sent = |block: &Block| match block {
        Block::Text { text, .. } => !text.trim().is_empty(),
        Block::Reasoning { .. } => false,
        Block::Call { .. } => true,
    };
    matches!(message, Message::Assistant { blocks, .. } if blocks.iter().any(is_sent))
}

/// Cleans each answer, and puts exactly one result for each of its calls straight after it.
pub(super) fn pair(target: &Target, messages: &[Arc<Message>], mut ids: CallIds<'_>) -> Vec<HistoryEntry> {
    let mut turns = Vec::with_capacity(messages.len());
    let mut open: Vec<PendingCall> = Vec::new();
    let mut said: Vec<Content> = Vec::new();
    let close = |turns: &mut Vec<HistoryEntry>, open: &mut Vec<PendingCall>, said: &mut Vec<Content>| {
        turns.push(HistoryEntry::Results(open.drain(..).map(|call| call.result).collect()));
        turns.push(HistoryEntry::User(std::mem::take(said)));
    };
    for message in messages {
        match &**message {
            Message::User { content } => said.extend_from_slice(content),
            Message::Tool { results } => results.iter().for_each(|result| answer(&mut open, result)),
            Message::Assistant { .. } if !is_answer(message) => {}
            Message::Assistant { model, blocks } => {
                let own = model.provider == target.model.provider && model.id == target.model.id;
                let mut blocks = clean(target.protocol, own, blocks);
                close(&mut turns, &mut open, &mut said);
                for block in &mut blocks {
                    if let Block::Call { id, name, .. } = block {
                        let sent_id = ids.assign(id, own);
                        let result = CallResult {
                            id: sent_id.clone(),
                            name: name.clone(),
                            output: NO_RESULT.into(),
                            is_error: true,
                            attachments: Vec::new(),
                        };
                        open.push(PendingCall { stored_id: std::mem::replace(id, sent_id), result, answered: false });
                    }
                }
                turns.push(HistoryEntry::Assistant(blocks));
            }
        }
    }
    close(&mut turns, &mut open, &mut said);
    turns
}

/// Pairs `result` with its pending call. A result that matches no such call is dropped.
fn answer(open: &mut [PendingCall], result: &CallResult) {
    if let Some(call) = open.iter_mut().find(|call| !call.answered && call.stored_id == result.id) {
        call.answered = true;
        call.result.output = if result.output.trim().is_empty() { NO_OUTPUT.into() } else { result.output.clone() };
        call.result.is_error = result.is_error;
        call.result.attachments.clone_from(&result.attachments);
    }
}

fn clean(protocol: Protocol, own: bool, blocks: &[Block]) -> Vec<Block> {
    let keep = |opaque: Option<Opaque>| opaque.filter(|opaque| own && opaque.protocol == protocol.name());
    let cleaned = blocks.iter().cloned().filter_map(|block| match block {
        Block::Text { text, opaque } => (!text.trim().is_empty()).then(|| Block::Text { text, opaque: keep(opaque) }),
        Block::Reasoning { text, opaque } => own.then(|| Block::Reasoning { text, opaque: keep(opaque) }),
        Block::Call { id, name, arguments, opaque } => {
            let arguments = match Surrogates::default().repair(&arguments) {
                mended if !is_object(&mended) => "{}".into(),
                Cow::Owned(mended) => mended.into(),
                Cow::Borrowed(_) => arguments.clone(),
            };
            Some(Block::Call { id, name: tool_name(&name).into(), arguments, opaque: keep(opaque) })
        }
    });
    let mut blocks: Vec<Block> = cleaned.collect();
    // Drop trailing reasoning, which providers refuse. Chat and Ollama are exempt, since there reasoning is a field of
    // the message and has no position.
    if !matches!(protocol, Protocol::Chat | Protocol::Ollama) {
        while blocks.pop_if(|block| matches!(block, Block::Reasoning { .. })).is_some() {}
    }
    blocks
}

/// Rewrites tool calls and their results as plain text.
pub(super) fn calls_to_text(turns: &mut [HistoryEntry]) {
    let retold = |block: &Block| match block {
        Block::Text { text, .. } => Some(text.clone()),
        Block::Call { name, arguments, .. } => Some(format!("(I used the tool {name} with {arguments})").into()),
        Block::Reasoning { .. } => None,
    };
    for turn in turns {
        match turn {
            HistoryEntry::User(_) => {}
            HistoryEntry::Assistant(blocks) => {
                *blocks = blocks.iter().filter_map(retold).map(|text| Block::Text { text, opaque: None }).collect();
            }
            HistoryEntry::Results(results) => {
                let content = results.drain(..).flat_map(|result| {
                    let text = format!("The tool {} gave:\n{}", result.name, result.output).into();
                    [Content::Text { text }].into_iter().chain(result.attachments.into_iter().map(Content::Media))
                });
                *turn = HistoryEntry::User(content.collect());
            }
        }
    }
}

/// Drops empty turns, merges adjacent user turns, and inserts a filler where a role's message is required.
/// `is_start` is false if these turns follow others, which then end with the user.
pub(super) fn alternate(target: &Target, turns: Vec<HistoryEntry>, is_start: bool) -> Vec<HistoryEntry> {
    let go_on = || HistoryEntry::User(vec![Content::Text { text: USER_FILLER.into() }]);
    let mut out: Vec<HistoryEntry> = Vec::with_capacity(turns.len());
    for mut turn in turns {
        if let HistoryEntry::User(content) = &mut turn {
            content.retain(|content| !matches!(content, Content::Text { text } if text.trim().is_empty()));
        }
        match (out.last_mut(), turn) {
            (_, HistoryEntry::User(content)) if content.is_empty() => {}
            (_, HistoryEntry::Results(results)) if results.is_empty() => {}
            (Some(HistoryEntry::User(before)), HistoryEntry::User(content)) => before.extend(content),
            (Some(HistoryEntry::Results(_)), turn @ HistoryEntry::User(_)) if target.quirks.assistant_after_results => {
                let filler = Block::Text { text: ASSISTANT_FILLER.into(), opaque: None };
                out.extend([HistoryEntry::Assistant(vec![filler]), turn]);
            }
            (None, turn @ HistoryEntry::Assistant(_)) if is_start => out.extend([go_on(), turn]),
            // Do not merge two assistant turns. The second was the answer to this same filler, so inserting it again
            // keeps the prefix as it was first sent.
            (Some(HistoryEntry::Assistant(_)), turn @ HistoryEntry::Assistant(_)) => out.extend([go_on(), turn]),
            (_, turn) => out.push(turn),
        }
    }
    if matches!(out.last(), None | Some(HistoryEntry::Assistant(_))) {
        out.push(go_on());
    }
    for turn in &mut out {
        if let HistoryEntry::User(content) = turn
            && content.len() > 1
        {
            *content = join_texts(content);
        }
    }
    out
}

fn join_texts(content: &[Content]) -> Vec<Content> {
    fn text(content: &Content) -> Option<&str> {
        match content {
            Content::Text { text } => Some(text),
            Content::Media(_) => None,
        }
    }
    let runs = content.chunk_by(|a, b| text(a).and(text(b)).is_some());
    runs.map(|run| match run {
        [one] => one.clone(),
        texts => Content::Text { text: texts.iter().filter_map(text).collect::<Vec<_>>().join("\n\n").into() },
    })
    .collect()
}
