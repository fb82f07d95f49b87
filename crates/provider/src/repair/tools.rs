//! Repairs the definitions of the tools that a request offers.

use std::collections::HashMap;

use cairn_kernel::model::ToolDefinition;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{names, schema};
use crate::Target;

#[derive(Serialize)]
pub(crate) struct RepairedTool {
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema. It is kept as text, since each request of a turn repeats it.
    pub(crate) parameters: Box<RawValue>,
}

pub(crate) struct RepairedTools {
    /// The definitions that are sent, before their repair.
    given: Vec<ToolDefinition>,
    pub(crate) definitions: Vec<RepairedTool>,
    /// Maps the name under which a tool is sent to its real name, where the two differ.
    pub(crate) real_names: HashMap<String, String>,
    /// The length of the descriptions and schemas.
    pub(super) text_bytes: usize,
}

impl RepairedTools {
    /// Returns `earlier` if it was made from the same definitions.
    pub(crate) fn new(target: &Target, tools: &[ToolDefinition], earlier: Option<Self>) -> serde_json::Result<Self> {
        let most = if target.abilities.tools { target.quirks.max_tools } else { 0 };
        let given = &tools[..most.min(tools.len())];
        if let Some(earlier) = earlier.filter(|earlier| earlier.given == given) {
            return Ok(earlier);
        }
        if target.abilities.tools && tools.len() > most {
            tracing::warn!(model = %target.model, "only the first {most} of {} tools are sent", tools.len());
        }
        let definitions = given.iter().map(repair).collect::<Result<Vec<_>, _>>()?;
        let renamed = definitions.iter().zip(given).filter(|(sent, given)| sent.name != given.name);
        Ok(Self {
            real_names: renamed.map(|(sent, given)| (sent.name.clone(), given.name.clone())).collect(),
            text_bytes: definitions.iter().map(|tool| tool.description.len() + tool.parameters.get().len()).sum(),
            given: given.to_vec(),
            definitions,
        })
    }
}

fn repair(tool: &ToolDefinition) -> serde_json::Result<RepairedTool> {
    let description = if tool.description.trim().is_empty() { &tool.name } else { &tool.description };
    Ok(RepairedTool {
        name: names::tool_name(&tool.name).into_owned(),
        description: description.clone(),
        parameters: to_raw_value(&schema::normalise(&tool.parameters))?,
    })
}
