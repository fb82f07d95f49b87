//! Applies the repairs of a history in their order, and keeps what they need to know of earlier messages.

use std::sync::Arc;

use cairn_kernel::Model;
use cairn_kernel::model::{Block, Content, Message};

use super::media::{self, AttachmentLimit};
use super::names::CallIds;
use super::{HistoryEntry, history};
use crate::id_set::IdSet;
use crate::{Abilities, Protocol, ProviderRequest, Quirks, Target};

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
/// as each run but the first begins with a message for which [`history::is_answer`] holds.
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
    pub(super) calls_began_without_thinking: Option<bool>,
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

    /// Why attachments were left out of the prompts that have no answer yet: one reason for each.
    pub(crate) fn unsent_attachments(&self) -> &[&'static str] {
        &self.attachments.unsent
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
