//! A pure function that turns any history into one that the target accepts.
//!
//! The output for a message depends only on earlier messages, so a longer history keeps the same prefix and the prompt
//! cache stays valid. The exceptions are the limit on attachments, and a user message that is merged with the next one.

mod history;
mod media;
mod names;
mod schema;

use std::collections::HashMap;

use cairn_kernel::model::{Block, CallResult, Content, ToolDefinition};

pub(crate) use self::names::{digest, is_portable};
use crate::{Protocol, ProviderRequest, Target};

/// A request that every encoder can write as it is.
pub(crate) struct RepairedRequest<'a> {
    pub(crate) system: Option<&'a str>,
    pub(crate) tools: Vec<ToolDefinition>,
    /// Starts with the user and does not end with the assistant. Adjacent turns differ in kind, and none is blank.
    pub(crate) turns: Vec<HistoryEntry>,
    pub(crate) session_id: &'a str,
    pub(crate) max_output: Option<u64>,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    /// Counts text only, not attachments.
    pub(crate) estimated_tokens: u64,
    /// Maps the name under which a tool is sent to its real name, where the two differ.
    pub(crate) real_names: HashMap<String, String>,
}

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

pub(crate) fn repair<'a>(target: &Target, request: ProviderRequest<'a>) -> RepairedRequest<'a> {
    let offered = if target.abilities.tools { target.quirks.max_tools } else { 0 };
    if target.abilities.tools && request.tools.len() > offered {
        tracing::warn!(model = %target.model, "only the first {offered} of {} tools are sent", request.tools.len());
    }
    let mut real_names = HashMap::new();
    let mut tools = Vec::new();
    for tool in request.tools.iter().take(offered) {
        let name = names::tool_name(&tool.name).into_owned();
        if name != tool.name {
            real_names.insert(name.clone(), tool.name.clone());
        }
        let description = if tool.description.trim().is_empty() { &tool.name } else { &tool.description };
        let parameters = schema::normalise(&tool.parameters).into();
        tools.push(ToolDefinition { name, description: description.clone(), parameters });
    }

    let mut turns = history::pair(target, request.messages);
    media::limit(target, &mut turns);
    // These protocols refuse calls in the history of a request that offers no tools.
    if !target.abilities.tools
        || (tools.is_empty() && matches!(target.protocol, Protocol::Messages | Protocol::Converse))
    {
        history::calls_to_text(&mut turns);
    }
    let turns = history::alternate(target, media::lift_from_results(target, turns));

    let limit = target.limits.output.filter(|limit| *limit > 0);
    let max_output = match request.max_output.filter(|asked| *asked > 0) {
        Some(asked) => Some(asked.min(limit.unwrap_or(u64::MAX))),
        None => target.output_cap(),
    };
    RepairedRequest {
        system: Some(request.system).filter(|system| !system.trim().is_empty()),
        estimated_tokens: estimate_tokens(request.system, &tools, &turns),
        tools,
        turns,
        session_id: request.session_id,
        max_output,
        temperature: request.temperature.filter(|_| target.abilities.temperature),
        top_p: request.top_p.filter(|_| target.abilities.temperature),
        real_names,
    }
}

/// Leaves out reasoning, which many servers drop from the prompt.
fn estimate_tokens(system: &str, tools: &[ToolDefinition], turns: &[HistoryEntry]) -> u64 {
    let content = |content: &Content| match content {
        Content::Text { text } => text.len(),
        Content::Media(_) => 0,
    };
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Call { arguments: text, .. } => text.len(),
        Block::Reasoning { .. } => 0,
    };
    let turns = turns.iter().map(|turn| match turn {
        HistoryEntry::User(all) => all.iter().map(content).sum::<usize>(),
        HistoryEntry::Assistant(all) => all.iter().map(block).sum(),
        HistoryEntry::Results(all) => all.iter().map(|result| result.output.len()).sum(),
    });
    let tools = tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
    (system.len() + tools.chain(turns).sum::<usize>()) as u64 / 4
}
