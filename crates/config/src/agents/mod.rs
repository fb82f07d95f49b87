//! Resolves each agent's final settings, permission rules and sandbox from the defaults and the config.

mod claude;
mod defaults;
mod definitions;
mod stricter;

use std::path::PathBuf;

use cairn_protocol::{Agent, AgentMode, ModelRef, PermissionAction, PermissionRule};
use cairn_workspace::path::absolute;

use defaults::CommonRules;
use definitions::AgentDefinition;

use crate::error::suggestion;
use crate::{AgentConfig, Loaded, SandboxConfig, SandboxMode, Warning, builtin, check, rules};

#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedAgent {
    /// A built-in agent has no `prompt` unless the user wrote one.
    pub agent: Agent,
    pub sandbox: Sandbox,
    /// If true, a shell command needs the user's permission even when `agent.permission` allows it, unless it is proven
    /// to only read, runs in a read-only sandbox, or is allowed by `own_rules`. The agent's subagents inherit this.
    pub guards_shell: bool,
    /// The rules that the user wrote for this agent specifically. They are also part of `agent.permission`.
    pub own_rules: Vec<PermissionRule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sandbox {
    pub mode: SandboxMode,
    pub network: bool,
    /// Absolute paths.
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Agents {
    /// The default agent first, then the built-in ones, then the others by name.
    pub items: Vec<ResolvedAgent>,
    pub warnings: Vec<Warning>,
}

impl Agents {
    pub fn get(&self, name: &str) -> Option<&ResolvedAgent> {
        self.items.iter().find(|item| item.agent.name == name)
    }

    /// `None` when the user has disabled every primary agent.
    pub fn default_agent(&self) -> Option<&ResolvedAgent> {
        self.items.iter().find(|item| can_be_default(&item.agent))
    }
}

fn can_be_default(agent: &Agent) -> bool {
    agent.mode != AgentMode::Subagent && !agent.hidden
}

impl Loaded {
    /// What the config and the Markdown files say about each agent that they name.
    pub(crate) fn written_agents(&self) -> impl Iterator<Item = (String, cairn_protocol::Object)> {
        let all = self.agent_definitions(&mut Vec::new()).into_iter().map(|(name, it)| (name, it.fields));
        all.filter(|(_, fields)| !fields.is_empty())
    }

    pub fn agents(&self) -> Agents {
        let mut warnings = Vec::new();
        let (mut items, common) = (Vec::new(), CommonRules::of(self));
        for (name, definition) in self.agent_definitions(&mut warnings) {
            match check::typed::<AgentConfig>(&definition.fields) {
                Ok(config) if config.disable == Some(true) => {}
                Ok(config) => items.push(self.resolve(name, config, definition, &common, &mut warnings)),
                Err(problem) => warnings.push(problem.at((&definition.source).into()).into()),
            }
        }
        if let Some(wanted) = &self.config.default_agent {
            match items.iter().position(|item| item.agent.name == *wanted && can_be_default(&item.agent)) {
                Some(position) => items[..=position].rotate_right(1),
                None => {
                    let primary = items.iter().map(|item| &item.agent).filter(|agent| can_be_default(agent));
                    let near = suggestion(wanted, primary.map(|agent| agent.name.as_str()));
                    warnings.push(Warning::new("default_agent", format!("`{wanted}` is not a primary agent{near}")));
                }
            }
        }
        Agents { items, warnings }
    }

    fn resolve(
        &self,
        name: String,
        config: AgentConfig,
        from: AgentDefinition,
        common: &CommonRules,
        out: &mut Vec<Warning>,
    ) -> ResolvedAgent {
        let builtin = builtin::find(&name);
        let own_rules = rules::flatten(&config.tools, config.permission.as_ref(), self.env.home());
        let mut permission = defaults::rules(self, common, &name);
        if let Some(tools) = &from.only_tools {
            permission = defaults::only(&permission, tools.iter().map(String::as_str));
        }
        permission.extend_from_slice(&own_rules);
        permission.push(common.last.clone());
        permission.extend_from_slice(&self.denials.everywhere);
        permission.extend(from.denials);
        let permission = crate::path_rules::with_real_paths(permission);

        let only_reads = builtin.is_some_and(|builtin| builtin.only_reads);
        let frees_shell = matches!(&rules::narrowed(&own_rules, "bash")[..],
            [first, ..] if first.pattern == "*" && first.action == PermissionAction::Allow);
        let sandbox = self.sandbox(config.sandbox.as_ref(), only_reads);

        let written_model = config.model.as_deref().filter(|model| !model.is_empty());
        let model = written_model.and_then(ModelRef::parse);
        if written_model.is_some() && model.is_none() {
            let message = format!("the model of `{name}` is ignored: write it as provider/model");
            out.push(Warning::new(&from.source, message));
        }
        let mut options = config.extra;
        options.shift_remove("name");
        options.extend(config.options);
        let agent = Agent {
            name,
            description: config.description.or_else(|| builtin.map(|builtin| builtin.description.to_owned())),
            mode: config.mode.or(builtin.map(|builtin| builtin.mode)).unwrap_or(AgentMode::All),
            native: builtin.is_some(),
            hidden: config.hidden.unwrap_or(builtin.is_some_and(|builtin| builtin.hidden)),
            top_p: config.top_p,
            temperature: config.temperature,
            color: config.color,
            permission,
            model,
            variant: config.variant,
            prompt: config.prompt.filter(|prompt| !prompt.trim().is_empty()),
            options,
            steps: config.steps.filter(|steps| *steps > 0),
        };
        ResolvedAgent { agent, sandbox, guards_shell: only_reads && !frees_shell, own_rules }
    }

    /// Applies an agent's `own` sandbox settings over the top-level ones. A read-only agent ignores the top-level mode.
    fn sandbox(&self, own: Option<&SandboxConfig>, only_reads: bool) -> Sandbox {
        let (writable, readable, variables) = Default::default();
        let mut sandbox = Sandbox { mode: SandboxMode::Workspace, network: true, writable, readable, variables };
        let resolve =
            |paths: &Vec<String>| paths.iter().map(|path| absolute(path, self.place.root(), self.env.home())).collect();
        let reading = only_reads.then_some(SandboxConfig::Mode(SandboxMode::ReadOnly));
        for config in [self.config.sandbox.as_ref(), reading.as_ref(), own].into_iter().flatten() {
            match config {
                SandboxConfig::Mode(mode) => sandbox.mode = *mode,
                SandboxConfig::Settings(settings) => {
                    sandbox.mode = settings.mode.unwrap_or(sandbox.mode);
                    sandbox.network = settings.network.unwrap_or(sandbox.network);
                    sandbox.writable = settings.writable.as_ref().map_or(sandbox.writable, resolve);
                    sandbox.readable = settings.readable.as_ref().map_or(sandbox.readable, resolve);
                    sandbox.variables = settings.variables.clone().unwrap_or(sandbox.variables);
                }
            }
        }
        sandbox
    }
}
