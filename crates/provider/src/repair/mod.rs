//! Turns any history into one that the target accepts. It does no I/O.
//!
//! The output for a message depends only on earlier messages, so a longer history keeps the same prefix and the prompt
//! cache stays valid. The exceptions are the limit on attachments, and a user message that is merged with the next one.

mod history;
mod media;
mod names;
mod schema;
mod tools;

use std::sync::Arc;

use cairn_kernel::Model;
use cairn_kernel::model::{Block, CallResult, Content, Message, ToolDefinition};

pub(crate) use self::history::is_answer;
use self::media::AttachmentLimit;
use self::names::CallIds;
pub(crate) use self::names::{digest, is_portable};
pub(crate) use self::tools::RepairedTools;
use crate::id_set::IdSet;
use crate::{Abilities, Protocol, ProviderRequest, Quirks, Target};

/// A request without its history, in a form that every encoder can write as it is.
pub(crate) struct RepairedRequest<'a> {
    pub(crate) system: Option<&'a str>,
    pub(crate) tools: &'a [ToolDefinition],
    pub(crate) session_id: &'a str,
    pub(crate) max_output: Option<u64>,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    /// Counts text only, not attachments.
    pub(crate) estimated_tokens: u64,
    /// Whether the history ends in a run of tool calls whose first answer has no signed reasoning, as after a change
    /// of model.
    pub(crate) calls_began_without_thinking: bool,
}

/// One turn of a repaired history. The history starts with the user and does not end with the assistant. Adjacent turns
/// differ in kind, and none is blank.
pub(crate) enum HistoryEntry {
    User(Vec<Content>),
    /// Any reasoning and opaque data come from the target model, and call arguments are JSON objects.
    Assistant(Vec<Block>),
    /// One result for each call of the previous turn, in order.
    Results(Vec<CallResult>),
}

impl RepairedRequest<'_> {
    pub(crate) fn cache_key(&self) -> Option<&str> {
        Some(self.session_id).filter(|id| !id.is_empty())
    }
}

/// Everything besides its messages that decides how a history is repaired and written, apart from its cache marks.
#[derive(Clone, PartialEq)]
pub(crate) struct HistoryFormat {
    model: Model,
    protocol: Protocol,
    abilities: Abilities,
    quirks: Quirks,
    calls_are_text: bool,
}

impl HistoryFormat {
    pub(crate) fn of(target: &Target, request: &ProviderRequest<'_>) -> Self {
        let Target { protocol, abilities, quirks, .. } = *target;
        let offers_none = request.tools.is_empty() || quirks.max_tools == 0;
        // These protocols refuse calls in the history of a request that offers no tools.
        let calls_are_text =
            !abilities.tools || (offers_none && matches!(protocol, Protocol::Messages | Protocol::Converse));
        Self { model: target.model.clone(), protocol, abilities, quirks, calls_are_text }
    }
}

/// Repairs a history one run of messages after another. The result does not depend on how the history is split, as long
/// as each run but the first begins with a message for which [`is_answer`] holds.
#[derive(Clone)]
pub(crate) struct HistoryRepair {
    pub(crate) format: HistoryFormat,
    /// The ids of the calls as they are stored, and as they are sent.
    pub(crate) stored_ids: IdSet,
    sent_ids: IdSet,
    attachments: AttachmentLimit,
    /// The length of the text so far. It leaves out reasoning, which many servers drop from the prompt.
    pub(crate) text_bytes: usize,
    /// `None` unless the turns so far end in a run of tool calls.
    calls_began_without_thinking: Option<bool>,
    is_at_start: bool,
}

impl HistoryRepair {
    /// Leaves out the oldest `left_out` attachments. The right number is known only once the whole history has been
    /// seen, from [`Self::corrected_left_out`].
    pub(crate) fn new(format: HistoryFormat, left_out: usize) -> Self {
        Self {
            format,
            stored_ids: IdSet::default(),
            sent_ids: IdSet::default(),
            attachments: AttachmentLimit::new(left_out),
            text_bytes: 0,
            calls_began_without_thinking: None,
            is_at_start: true,
        }
    }

    /// If this is `Some`, the history must be repaired again from its start, leaving out that many attachments.
    pub(crate) fn corrected_left_out(&self, target: &Target) -> Option<usize> {
        self.attachments.corrected_left_out(target)
    }

    pub(crate) fn extend(&mut self, target: &Target, messages: &[Arc<Message>]) -> Vec<HistoryEntry> {
        for message in messages {
            let Message::Assistant { blocks, .. } = &**message else { continue };
            for block in blocks {
                if let Block::Call { id, .. } = block {
                    self.stored_ids.insert(id);
                }
            }
        }
        let mut turns = history::pair(target, messages, CallIds::new(target, &mut self.sent_ids));
        self.attachments.apply(target, &mut turns);
        if self.format.calls_are_text {
            history::calls_to_text(&mut turns);
        }
        let is_start = std::mem::take(&mut self.is_at_start);
        let turns = history::alternate(target, media::lift_from_results(target, turns), is_start);
        for turn in &turns {
            self.text_bytes += text_bytes(turn);
            match turn {
                HistoryEntry::User(_) => self.calls_began_without_thinking = None,
                HistoryEntry::Assistant(blocks) => {
                    let has_thought = matches!(blocks.first(), Some(Block::Reasoning { opaque: Some(_), .. }));
                    self.calls_began_without_thinking.get_or_insert(!has_thought);
                }
                HistoryEntry::Results(_) => {}
            }
        }
        turns
    }
}

/// Repairs the rest of a request, once `history` has seen all of its messages.
pub(crate) fn repair<'a>(
    target: &Target,
    request: &ProviderRequest<'a>,
    tools: &'a RepairedTools,
    history: &HistoryRepair,
) -> RepairedRequest<'a> {
    let limit = target.limits.output.filter(|limit| *limit > 0);
    let max_output = match request.max_output.filter(|asked| *asked > 0) {
        Some(asked) => Some(asked.min(limit.unwrap_or(u64::MAX))),
        None => target.output_cap(),
    };
    RepairedRequest {
        system: Some(request.system).filter(|system| !system.trim().is_empty()),
        estimated_tokens: (request.system.len() + tools.text_bytes + history.text_bytes) as u64 / 4,
        calls_began_without_thinking: history.calls_began_without_thinking == Some(true),
        tools: &tools.definitions,
        session_id: request.session_id,
        max_output,
        temperature: request.temperature.filter(|_| target.abilities.temperature),
        top_p: request.top_p.filter(|_| target.abilities.temperature),
    }
}

fn text_bytes(turn: &HistoryEntry) -> usize {
    let content = |content: &Content| match content {
        Content::Text { text } => text.len(),
        Content::Media(_) => 0,
    };
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Call { arguments: text, .. } => text.len(),
        Block::Reasoning { .. } => 0,
    };
    match turn {
        HistoryEntry::User(all) => all.iter().map(content).sum(),
        HistoryEntry::Assistant(all) => all.iter().map(block).sum(),
        HistoryEntry::Results(all) => all.iter().map(|result| result.output.len()).sum(),
    }
}
