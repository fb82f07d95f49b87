//! Turns any history into one that the target accepts. It does no I/O.
//!
//! The output for a message depends only on earlier messages, so a longer history keeps the same prefix and the prompt
//! cache stays valid. The exceptions are the limit on attachments, and a user message that is merged with the next one.

mod history;
mod incremental;
mod media;
mod names;
mod schema;
mod tools;

use cairn_kernel::model::{Block, CallResult, Content};

pub(crate) use self::history::is_answer;
pub(crate) use self::incremental::{HistoryFormat, HistoryRepair};
pub(crate) use self::names::{digest, is_portable};
pub(crate) use self::tools::{RepairedTool, RepairedTools};
use crate::{ProviderRequest, Target};

/// A request without its history, in a form that every encoder can write as it is.
pub(crate) struct RepairedRequest<'a> {
    pub(crate) system: Option<&'a str>,
    pub(crate) tools: &'a [RepairedTool],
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
