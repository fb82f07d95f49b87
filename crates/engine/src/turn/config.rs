//! The settings of a turn: its agent, model, system prompt, tools and the rules of its parent sessions.

use std::path::Path;
use std::sync::Arc;

use cairn_config::ResolvedAgent;
use cairn_kernel::State;
use cairn_kernel::fact::{Limits, Prompt, Purpose};
use cairn_kernel::model::{Text, ToolDefinition};
use cairn_protocol::{ModelRef, PermissionAction, PermissionRule};
use cairn_provider::ResolvedModel;
use cairn_tools::permission::{Policy, ProjectRoot, decide};
use cairn_tools::{Confinement, OutputLimits, SandboxMode, Task, Toolbox};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{RunningTurn, structured, system};
use crate::session::Claim;
use crate::{Engine, EngineError, Instance, InstanceSetup, Result};

/// The tokens that compaction keeps free for the answer, unless the model's own limit is lower.
const USUAL_OUTPUT: u64 = 32_000;
const SMALLEST_OUTPUT_CAP: usize = 4096;

pub(super) struct TurnConfig {
    pub(super) instance: Arc<Instance>,
    pub(super) setup: Arc<InstanceSetup>,
    pub(super) prompt: Prompt,
    pub(super) agent: ResolvedAgent,
    /// The agents of the parent sessions, each with its session's rules added.
    pub(super) above: Vec<ResolvedAgent>,
    /// The system prompt before hooks have changed it.
    pub(super) own_system: Text,
    /// The system prompt after that. Hooks change it when the turn prepares its first request.
    pub(super) hooked_system: OnceCell<Text>,
    /// Cancelled when a hook ends the turn.
    pub(super) ended_by_hook: CancellationToken,
    listing_tools: Toolbox,
    /// The tools of the last step. They seldom change, and comparing them is quicker than hashing them.
    last_tool_set: Mutex<Option<Arc<ToolSet>>>,
    /// An error is reported only when the model is needed, because the user's own command runs without one.
    model: Result<Arc<ResolvedModel>>,
}

/// The tools that the model can call in one step.
pub(super) struct ToolSet {
    pub(super) definitions: Vec<ToolDefinition>,
    /// The hash of the definitions and the system prompt.
    pub(super) hash: String,
}

impl TurnConfig {
    pub(super) async fn new(engine: &Engine, claim: &Claim, prompt: &Prompt) -> Result<Self> {
        let info = claim.log().state().info.clone();
        let instance = engine.instance(Path::new(&info.place.directory))?;
        let setup = instance.setup().await?;
        // This rereads the saved permissions, which another process may have changed.
        instance.saved_permissions()?;
        let agent = setup.agent(Some(&prompt.agent))?.clone();

        let mut above = Vec::new();
        if let Some(parent) = &info.parent {
            for info in engine.sessions.lineage(parent).await? {
                // A queued prompt has changed the session's agent already, but not that of its running turn.
                let running = engine.sessions.held(&info.id).and_then(|it| it.log().state().turn.clone());
                let name = running.map(|turn| turn.prompt.agent).or(info.agent);
                let mut agent = setup.agent(name.as_deref())?.clone();
                agent.agent.permission.extend(info.rules.iter().map(PermissionRule::from));
                above.push(agent);
            }
        }
        // The plan agent lists the same subagents and skills as build, so that a switch keeps the prompt cache.
        let lister = setup.agents.get("build").filter(|_| agent.agent.name == super::PLAN_AGENT).unwrap_or(&agent);
        let (listed, name) = (Policy::new(lister.agent.permission.clone()), ModelRef::from(&prompt.model));
        let (listing_tools, system, model) = tokio::join!(
            instance.listing_tools(&setup, &listed),
            system::prompt(&instance, &setup, &agent, prompt),
            setup.registry.resolve_for_agent(&name, &agent.agent.options),
        );
        let (listing_tools, own_system, hooked_system) = (listing_tools?, system?.into(), OnceCell::new());
        let model = model.map(Arc::new).map_err(EngineError::from);
        Ok(Self {
            instance,
            setup,
            prompt: prompt.clone(),
            agent,
            above,
            own_system,
            hooked_system,
            ended_by_hook: CancellationToken::new(),
            listing_tools,
            last_tool_set: Mutex::default(),
            model,
        })
    }

    pub(super) fn system(&self) -> &Text {
        self.hooked_system.get().unwrap_or(&self.own_system)
    }

    pub(super) fn model(&self) -> Result<Arc<ResolvedModel>> {
        self.model.clone()
    }

    /// A fallback stays for the rest of the turn.
    pub(super) fn switch_model(&mut self, model: Arc<ResolvedModel>) {
        self.model = Ok(model);
    }

    /// The permission rules for a session in this state.
    pub(super) fn policy(&self, state: &State) -> Policy {
        let mut policy = policy_of(&self.instance, &self.agent, state);
        policy.layers.extend(self.above.iter().map(|agent| agent.agent.permission.clone()));
        policy
    }

    /// The strictest combination of this agent's sandbox settings and those of its parents.
    pub(super) fn confinement(&self) -> Confinement {
        let of = |agent| confinement_of(&self.instance, &self.setup, agent);
        self.above.iter().map(of).fold(of(&self.agent), Confinement::within)
    }

    pub(super) fn limits(&self) -> Limits {
        let is_off = self.instance.shared.environment.flag("DISABLE_AUTOCOMPACT");
        Limits {
            steps: self.agent.agent.steps.map(|steps| steps.max(1)),
            budget: self.model.as_ref().ok().and_then(|model| self.budget(model)),
            compact: self.setup.config().compaction.auto() && !is_off,
        }
    }

    /// Unless the config says otherwise, one result takes no more than about a third of a small context.
    pub(super) fn output_limits(&self) -> OutputLimits {
        let (usual, is_set) = (self.setup.output_limits(), self.setup.config().tool_output.max_bytes.is_some());
        let budget = self.model.as_ref().ok().and_then(|model| self.budget(model)).filter(|_| !is_set);
        let fitting = budget.map_or(usize::MAX, |tokens| (tokens as usize).saturating_mul(4) / 3);
        OutputLimits { max_bytes: usual.max_bytes.min(fitting.max(SMALLEST_OUTPUT_CAP)), ..usual }
    }

    /// The token count at which a model's context is full. By default, at most a quarter of the window is reserved.
    pub(super) fn budget(&self, model: &ResolvedModel) -> Option<u64> {
        let (limits, compaction) = (model.limits(), &self.setup.config().compaction);
        let window = limits.input.or(limits.context).filter(|window| *window > 0)?;
        let for_output = if limits.input.is_some() { 0 } else { limits.output.unwrap_or(0).min(USUAL_OUTPUT) };
        let usual = compaction.reserved().max(for_output).min(window / 4);
        Some(
            window
                - compaction.reserved.map_or(usual, |set| set.max(for_output.min(window / 4)).min(window - window / 8)),
        )
    }
}

impl RunningTurn<'_> {
    /// The current permission rules. A client may add to a session's rules while its turn runs.
    pub(super) fn policy(&self) -> Policy {
        self.config.policy(self.claim.log().state())
    }

    /// The instance's tools, without those that the prompt switches off.
    pub(super) async fn toolbox(&self) -> Toolbox {
        let mut toolbox = self.config.listing_tools.clone();
        toolbox.add_all(&self.config.instance.toolbox(&self.config.setup).await);
        // A command that runs as a subtask has the arguments of the built-in `task`, even if a plugin replaces that.
        let step = self.claim.log().state().turn.as_ref().and_then(|turn| Some(turn.step.as_ref()?.purpose));
        if step == Some(Purpose::Direct) {
            toolbox.add_all(&self.config.listing_tools);
        }
        self.config.model.iter().for_each(|model| Instance::add_web_search(&mut toolbox, model));
        let switch = |(name, is_on): (&String, &bool)| {
            PermissionRule::new(name, "*", if *is_on { PermissionAction::Allow } else { PermissionAction::Deny })
        };
        // In sorted order a wildcard comes before the names that it covers, so those win.
        let mut switches: Vec<_> = self.config.prompt.tools.iter().map(switch).collect();
        let (config, depth) = (self.config.setup.config(), self.config.above.len());
        let for_primary = config.experimental.primary_tools.iter().map(String::as_str).filter(|_| depth > 0);
        let withheld = for_primary.chain((depth >= config.subagent_depth() as usize).then_some("task"));
        switches.extend(withheld.map(|name| PermissionRule::new(name, "*", PermissionAction::Deny)));
        // A search tool may replace the MCP tools, so the switches must be applied before those tools are added.
        let mut policy = self.policy();
        policy.layers.push(switches.clone());
        self.config.instance.add_mcp_tools(&mut toolbox, &policy).await;
        toolbox.retain(|name| decide(&switches, name, "*") != PermissionAction::Deny);
        toolbox
    }

    pub(super) async fn tool_set(&self, model: &ResolvedModel) -> Arc<ToolSet> {
        let mut definitions = self.toolbox().await.definitions(&self.policy(), model.prefers_apply_patch);
        let is_replaced = self.config.setup.plugins.iter().any(|it| it.tools().names().any(|name| name == "task"));
        if let Some(task) = definitions.iter_mut().find(|tool| is_replaced && tool.name == "task") {
            task.description = Task::with_agents(&task.description, self.config.setup.subagents(&self.policy()));
        }
        self.redefine(&mut definitions).await;
        definitions.extend(self.config.prompt.format.as_ref().map(structured::definition));
        let mut last = self.config.last_tool_set.lock();
        if let Some(same) = last.as_ref().filter(|last| last.definitions == definitions) {
            return same.clone();
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.config.system().as_bytes());
        for tool in &definitions {
            hasher.update(format!("\0{}\0{}\0{}", tool.name, tool.description, tool.parameters).as_bytes());
        }
        last.insert(Arc::new(ToolSet { definitions, hash: hasher.finalize().to_hex()[..32].to_owned() })).clone()
    }
}

/// The rules of the agent and of the session, without those of any parent agent.
pub(super) fn policy_of(instance: &Instance, agent: &ResolvedAgent, state: &State) -> Policy {
    let mut own = agent.agent.permission.clone();
    own.extend(state.info.rules.iter().map(PermissionRule::from));
    let path = instance.worktree().to_owned();
    let root = ProjectRoot { original: instance.copy.as_ref().and_then(|copy| copy.in_project(&path)), path };
    Policy { layers: vec![own], remembered: instance.remembered.borrow().clone(), root: Some(root) }
}

pub(super) fn confinement_of(instance: &Instance, setup: &InstanceSetup, agent: &ResolvedAgent) -> Confinement {
    Confinement {
        mode: match agent.sandbox.mode {
            cairn_config::SandboxMode::Off => SandboxMode::Off,
            cairn_config::SandboxMode::Workspace => SandboxMode::Workspace,
            cairn_config::SandboxMode::ReadOnly => SandboxMode::ReadOnly,
        },
        network: agent.sandbox.network,
        writable: agent.sandbox.writable.clone(),
        readable: agent.sandbox.readable.clone(),
        variables: agent.sandbox.variables.clone(),
        configured: setup.configured(),
        own_ports: instance.shared.own_ports.lock().iter().map(|(port, _)| *port).collect(),
        guards: Vec::from_iter(agent.guards_shell.then(|| agent.own_rules.clone())),
    }
}
