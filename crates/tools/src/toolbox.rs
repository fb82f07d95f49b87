//! The set of tools that a model may call.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use cairn_kernel::model::ToolDefinition;
use cairn_protocol::{Object, nearest};
use serde_json::Value;

use crate::permission::Policy;
use crate::{ParsedCall, Tool, ToolFailure, schema};

/// Tools by name. A clone shares them.
#[derive(Clone, Default)]
pub struct Toolbox {
    tools: BTreeMap<String, Arc<dyn AnyTool>>,
}

trait AnyTool: Send + Sync {
    fn permission(&self) -> &str;
    fn definition(&self) -> ToolDefinition;
    fn arguments(&self, raw_arguments: &str) -> Result<Value, ToolFailure>;
    fn call(&self, raw_arguments: &str) -> Result<ParsedCall, ToolFailure>;
}

struct RegisteredTool<T> {
    tool: Arc<T>,
    parameters: OnceLock<Arc<Value>>,
}

impl<T: Tool> RegisteredTool<T> {
    fn parameters(&self) -> &Arc<Value> {
        self.parameters.get_or_init(|| self.tool.parameters().into())
    }
}

impl<T: Tool> AnyTool for RegisteredTool<T> {
    fn permission(&self) -> &str {
        self.tool.permission()
    }

    fn definition(&self) -> ToolDefinition {
        ToolDefinition {
            name: self.tool.name().to_owned(),
            description: self.tool.description().trim().to_owned(),
            parameters: self.parameters().clone(),
        }
    }

    fn arguments(&self, raw_arguments: &str) -> Result<Value, ToolFailure> {
        let mut arguments = schema::corrected(self.tool.name(), raw_arguments, self.parameters(), T::ALIASES)?;
        self.tool.correct(&mut arguments);
        Ok(arguments)
    }

    fn call(&self, raw_arguments: &str) -> Result<ParsedCall, ToolFailure> {
        let (args, unknown) = schema::parse(self.tool.name(), self.arguments(raw_arguments)?, self.parameters())?;
        // A tool of an MCP server or a plugin gets every argument, and judges them itself.
        let takes_any = TypeId::of::<T::Args>() == TypeId::of::<Object>();
        Ok(ParsedCall::new(self.tool.clone(), args, unknown.filter(|_| !takes_any)))
    }
}

impl Toolbox {
    /// Replaces any tool with the same name.
    pub fn add(&mut self, tool: impl Tool) {
        let name = tool.name().to_owned();
        self.tools.insert(name, Arc::new(RegisteredTool { tool: Arc::new(tool), parameters: OnceLock::new() }));
    }

    /// Replaces any tools with the same names.
    pub fn add_all(&mut self, other: &Self) {
        self.tools.extend(other.tools.clone());
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.tools.retain(|name, _| keep(name));
    }

    /// Sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.keys().map(String::as_str)
    }

    /// The tools to offer a model, sorted by name. With `prefers_patch`, `apply_patch` replaces `edit` and `write`.
    pub fn definitions(&self, policy: &Policy, prefers_patch: bool) -> Vec<ToolDefinition> {
        let suits = |name: &str| match name {
            "apply_patch" => prefers_patch,
            "edit" | "write" => !prefers_patch,
            _ => true,
        };
        let offered =
            self.tools.iter().filter(|(name, tool)| suits(name) && !policy.is_wholly_denied(tool.permission()));
        offered.map(|(_, tool)| tool.definition()).collect()
    }

    /// Parses a call as the model wrote it, and does nothing else.
    pub fn call(&self, name: &str, raw_arguments: &str) -> Result<ParsedCall, ToolFailure> {
        self.find(name)?.call(raw_arguments)
    }

    /// The arguments that the tool gets. Mistakes, such as a number that was sent as a string, are corrected in them.
    pub fn arguments(&self, name: &str, raw_arguments: &str) -> Result<Value, ToolFailure> {
        self.find(name)?.arguments(raw_arguments)
    }

    fn find(&self, name: &str) -> Result<&dyn AnyTool, ToolFailure> {
        let in_other_case = || self.tools.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let Some((_, tool)) = self.tools.get_key_value(name).or_else(in_other_case) else {
            let hint = match nearest(name, self.names()) {
                Some(near) => format!("Did you mean `{near}`?"),
                None => "Use one of the tools that you were offered.".to_owned(),
            };
            let name = &name[..name.floor_char_boundary(100)];
            return Err(ToolFailure::new(format!("There is no tool named `{name}`.")).with_hint(hint));
        };
        Ok(&**tool)
    }
}
