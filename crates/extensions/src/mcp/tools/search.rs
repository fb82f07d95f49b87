//! Two tools that replace a long list of MCP tools: one searches their definitions, and the other calls one of them.
//! The model's list of tools does not change after a search, so the provider's prompt cache stays valid.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use cairn_protocol::Object;
use cairn_tools::{Context, Footprint, ParsedCall, Prepared, Tool, ToolFailure, ToolResult, Toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::remote::RemoteTool;

pub(super) const NAMES: [&str; 2] = ["mcp_search", "mcp_call"];
const MOST_DEFINITIONS: usize = 5;
const MOST_FURTHER_NAMES: usize = 100;

struct Hidden {
    toolbox: Toolbox,
    /// The permission of one hidden tool that is not denied, so that both tools are offered whenever it would be.
    permission: String,
    search_description: String,
}

pub(super) fn add_to(toolbox: &mut Toolbox, tools: Vec<RemoteTool>) {
    let Some(first) = tools.first() else { return };
    let servers =
        Vec::from_iter(tools.iter().map(|tool| tool.server.endpoint.name.as_str()).collect::<BTreeSet<_>>()).join(", ");
    let mut hidden = Hidden {
        toolbox: Toolbox::default(),
        permission: first.permission.clone(),
        search_description: format!(
            "Find tools of these MCP servers: {servers}. Returns the definitions of the best matches; run one with mcp_call."
        ),
    };
    tools.into_iter().for_each(|tool| hidden.toolbox.add(tool));
    let hidden = Arc::new(hidden);
    toolbox.add(SearchTools(hidden.clone()));
    toolbox.add(CallTool(hidden));
}

struct SearchTools(Arc<Hidden>);

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Keywords, a server's name or a tool's name
    query: String,
}

impl Tool for SearchTools {
    type Args = SearchArgs;

    fn name(&self) -> &str {
        NAMES[0]
    }

    fn description(&self) -> &str {
        &self.0.search_description
    }

    fn permission(&self) -> &str {
        &self.0.permission
    }

    fn footprint(&self, _: &SearchArgs, _: &Context) -> Footprint {
        Footprint::Nothing
    }

    async fn prepare(&self, SearchArgs { query }: SearchArgs, context: &Context) -> Result<Prepared, ToolFailure> {
        let mut found = self.0.toolbox.definitions(&context.policy, false);
        found.sort_by_cached_key(|tool| Reverse(score(&query, &tool.name, &tool.description)));
        let matches = found.partition_point(|tool| score(&query, &tool.name, &tool.description) > 0);
        let (best, further) = found.split_at(matches.min(MOST_DEFINITIONS));
        let mut lines: Vec<_> = best.iter().map(|tool| json!(tool).to_string()).collect();
        if !further.is_empty() {
            let names: Vec<_> = further.iter().take(MOST_FURTHER_NAMES).map(|tool| tool.name.as_str()).collect();
            let lead = if matches == 0 { "Nothing matches. Some tools" } else { "Other tools" };
            lines.push(format!("{lead} ({} of {}): {}", names.len(), further.len(), names.join(", ")));
        }
        Ok(Prepared::new(Vec::new(), async move |_| Ok(ToolResult::new(query, lines.join("\n")))))
    }
}

/// A word scores more in the name than in the description. The exact name scores most.
fn score(query: &str, name: &str, description: &str) -> usize {
    let (query, name, description) = (query.to_lowercase(), name.to_lowercase(), description.to_lowercase());
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let by_words: usize =
        words.map(|word| 3 * usize::from(name.contains(word)) + usize::from(description.contains(word))).sum();
    by_words + 100 * usize::from(query.split_whitespace().any(|word| word == name))
}

struct CallTool(Arc<Hidden>);

#[derive(Deserialize, JsonSchema)]
struct RelayArgs {
    name: String,
    /// As the tool's definition describes them
    #[serde(default)]
    arguments: Object,
}

impl CallTool {
    fn call(&self, args: &RelayArgs) -> Result<ParsedCall, ToolFailure> {
        self.0.toolbox.call(&args.name, &Value::from(args.arguments.clone()).to_string())
    }
}

impl Tool for CallTool {
    type Args = RelayArgs;

    fn name(&self) -> &str {
        NAMES[1]
    }

    fn description(&self) -> &str {
        "Run a tool that mcp_search found."
    }

    fn permission(&self) -> &str {
        &self.0.permission
    }

    /// Hooks see the relayed arguments, so those must be the ones that the server gets.
    fn correct(&self, call: &mut Value) {
        let corrected =
            call["name"].as_str().map(|name| self.0.toolbox.arguments(name, &call["arguments"].to_string()));
        if let Some(Ok(arguments @ Value::Object(_))) = corrected {
            call["arguments"] = arguments;
        }
    }

    fn footprint(&self, args: &RelayArgs, context: &Context) -> Footprint {
        self.call(args).map_or(Footprint::Nothing, |call| call.footprint(context))
    }

    fn mcp_name(&self, args: &RelayArgs) -> Option<cairn_tools::McpName> {
        self.call(args).ok()?.mcp_name()
    }

    /// The call needs the permissions of the tool that it runs.
    async fn prepare(&self, args: RelayArgs, context: &Context) -> Result<Prepared, ToolFailure> {
        self.call(&args)?.prepare(context).await
    }
}
