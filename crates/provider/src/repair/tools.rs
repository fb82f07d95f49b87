//! Repairs the definitions of the tools that a request offers.

use std::collections::HashMap;

use cairn_kernel::model::ToolDefinition;

use super::{names, schema};
use crate::Target;

pub(crate) struct RepairedTools {
    /// The definitions that are sent, before their repair.
    given: Vec<ToolDefinition>,
    pub(crate) definitions: Vec<ToolDefinition>,
    /// Maps the name under which a tool is sent to its real name, where the two differ.
    pub(crate) real_names: HashMap<String, String>,
    /// The length of the descriptions and schemas.
    pub(super) text_bytes: usize,
}

impl RepairedTools {
    /// Returns `earlier` if it was made from the same definitions.
    pub(crate) fn new(target: &Target, tools: &[ToolDefinition], earlier: Option<Self>) -> Self {
        let most = if target.abilities.tools { target.quirks.max_tools } else { 0 };
        let given = &tools[..most.min(tools.len())];
        if let Some(earlier) = earlier.filter(|earlier| earlier.given == given) {
            return earlier;
        }
        if target.abilities.tools && tools.len() > most {
            tracing::warn!(model = %target.model, "only the first {most} of {} tools are sent", tools.len());
        }
        let definitions: Vec<_> = given.iter().map(repair).collect();
        let renamed = definitions.iter().zip(given).filter(|(sent, given)| sent.name != given.name);
        Self {
            real_names: renamed.map(|(sent, given)| (sent.name.clone(), given.name.clone())).collect(),
            text_bytes: definitions.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len()).sum(),
            given: given.to_vec(),
            definitions,
        }
    }
}

fn repair(tool: &ToolDefinition) -> ToolDefinition {
    let description = if tool.description.trim().is_empty() { &tool.name } else { &tool.description };
    let parameters = schema::normalise(&tool.parameters);
    // Most schemas need no repair, and all sessions then share one copy.
    let parameters = if parameters == *tool.parameters { tool.parameters.clone() } else { parameters.into() };
    ToolDefinition { name: names::tool_name(&tool.name).into_owned(), description: description.clone(), parameters }
}
