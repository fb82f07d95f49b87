//! A directory's setup: its config, agents, models and plugins, as they were when they were loaded.

use std::collections::HashSet;
use std::sync::{Arc, Once, OnceLock};

use cairn_config::{Agents, Command, Config, Loaded, ResolvedAgent, Skill};
use cairn_extensions::hooks::Hooks;
use cairn_extensions::plugin::{Plugins, Script};
use cairn_extensions::shell_hooks::{ShellHookOptions, ShellHooks};
use cairn_protocol::{Agent, AgentMode, Object, PermissionAction, SessionId, TrustItem, TrustState};
use cairn_provider::{ImageLimits, Registry, ResolveError};
use cairn_tools::permission::Policy;
use cairn_tools::{Configured, OutputLimits, SkillEntry, Toolbox};
use cairn_workspace::process::Shell;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::trust::{TrustBasis, load_with_trust, stored};
use crate::shared::{SharedServices, blocking};
use crate::{EngineError, Instance, Result, TrustMode};

pub struct InstanceSetup {
    pub loaded: Loaded,
    pub registry: Registry,
    pub(crate) agents: Agents,
    pub(crate) shell: Shell,
    pub(crate) builtin_tools: Toolbox,
    pub(crate) catalog_refresh: Once,
    /// `None` if the process trusts every project, or none.
    pub(crate) trust: Option<TrustBasis>,
    /// Set once the user has been told that the project is not trusted.
    pub(crate) trust_warning: OnceCell<()>,
    /// The providers of which the user has been told that they are billed in the place of a sign-in.
    pub(crate) billing_notices: Mutex<HashSet<String>>,
    /// The plugins and tool files that were found.
    pub(crate) scripts: Vec<Script>,
    /// This setup with the changes that its plugins made. It holds `None` if they cannot start.
    pub(crate) extended: OnceCell<Option<Arc<InstanceSetup>>>,
    pub(crate) plugins: Option<Arc<Plugins>>,
    pub(crate) hooks: Hooks,
    /// What the plugins have changed in the config.
    pub(crate) amendment: Object,
    /// The stamp of the config files at the time they were read, for detecting changes.
    pub(crate) stamp: u64,
    pub(crate) configured: OnceLock<Arc<Configured>>,
    pub(crate) library: Mutex<Option<Arc<Library>>>,
    /// The instructions that the config names by URL, as pairs of URL and text.
    pub(crate) fetched_instructions: OnceCell<Vec<(String, String)>>,
}

/// The user's commands and skills.
pub(crate) struct Library {
    pub(super) stamp: u64,
    /// Lowest priority first.
    pub(crate) commands: Vec<Command>,
    pub(crate) skills: Vec<Skill>,
}

impl Library {
    pub(crate) fn skill_entries(&self) -> impl Iterator<Item = SkillEntry> {
        self.skills.iter().cloned().map(|skill| SkillEntry {
            name: skill.name.clone(),
            description: skill.description.clone(),
            folder: skill.folder().to_owned(),
            body: Arc::new(move || skill.body().map_err(|error| error.to_string())),
        })
    }
}

impl InstanceSetup {
    pub(super) async fn load(instance: &Instance) -> Result<Self> {
        let (shared, place) = (instance.shared.clone(), instance.config_place());
        blocking(move || {
            let (mut loaded, trust) = load_with_trust(&shared, &place)?;
            let (scripts, stamp) = (find_scripts(&shared, &mut loaded), loaded.sources_stamp());
            Ok(Self { scripts, trust, ..Self::new(&shared, loaded, stamp) })
        })
        .await
    }

    /// Blocks.
    pub(crate) fn new(shared: &SharedServices, loaded: Loaded, stamp: u64) -> Self {
        let (environment, config) = (&shared.environment, Arc::new(loaded.config.clone()));
        Self {
            agents: loaded.agents(),
            shell: Shell::choose(config.shell.as_deref(), environment),
            registry: Registry::new(config, environment.clone(), shared.transport.clone()),
            builtin_tools: Toolbox::builtin(),
            fetched_instructions: OnceCell::new(),
            catalog_refresh: Once::new(),
            trust: None,
            trust_warning: OnceCell::new(),
            billing_notices: Mutex::default(),
            stamp,
            scripts: Vec::new(),
            extended: OnceCell::new(),
            plugins: None,
            hooks: shell_hooks(shared, &loaded),
            amendment: Object::new(),
            configured: OnceLock::new(),
            library: Mutex::default(),
            loaded,
        }
    }

    pub fn config(&self) -> &Config {
        &self.loaded.config
    }

    /// Converts the error, with a hint about trust if an untrusted config is why the model is missing.
    pub(crate) fn explain(&self, error: ResolveError) -> EngineError {
        let hint = match &error {
            ResolveError::UnknownProvider { provider, .. } | ResolveError::MissingKey { provider, .. } => {
                self.loaded.withheld_provider_hint(Some(provider))
            }
            ResolveError::NoModel | ResolveError::ForeignSignIn { .. } => self.loaded.withheld_provider_hint(None),
            _ => None,
        };
        EngineError::invalid(error.to_string()).with_hint(hint.or_else(|| error.hint()))
    }

    /// The default agent first.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.items.iter().map(|resolved| &resolved.agent)
    }

    /// The name and description of each subagent that `policy` does not deny.
    pub(crate) fn subagents(&self, policy: &Policy) -> impl Iterator<Item = (&str, &str)> {
        let agents = self.agents().filter(|agent| agent.mode != AgentMode::Primary);
        let offered = agents.filter(|agent| policy.decide("task", &agent.name) != PermissionAction::Deny);
        offered.map(|agent| (&*agent.name, agent.description.as_deref().unwrap_or_default()))
    }

    /// Warnings about whatever was skipped while loading.
    pub fn warnings(&self) -> Vec<String> {
        let of_hooks = self.loaded.hook_settings.warnings();
        self.loaded.warnings.iter().chain(&self.agents.warnings).chain(&of_hooks).map(ToString::to_string).collect()
    }

    /// Without a name, the default agent.
    pub(crate) fn agent(&self, name: Option<&str>) -> Result<&ResolvedAgent> {
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            return self.agents.default_agent().ok_or_else(|| {
                EngineError::invalid("Every primary agent is disabled.")
                    .with_hint("Enable one under `agent` in the config.".to_owned())
            });
        };
        let shown = self.agents().filter(|agent| !agent.hidden).map(|agent| agent.name.as_str());
        self.agents.get(name).ok_or_else(|| EngineError::unknown("agent", name, shown))
    }

    /// What the sandbox must know of the config.
    pub(crate) fn configured(&self) -> Arc<Configured> {
        let find = || {
            let keys = self.loaded.key_places(self.registry.key_variables());
            let plugins = self.scripts.iter().filter_map(Script::path).map(Into::into);
            let of_hooks = self.loaded.hook_settings.hooks.iter().flat_map(|hook| &hook.scripts);
            let files = self.loaded.files.iter().chain(of_hooks).cloned().chain(plugins).collect();
            Arc::new(Configured { key_variables: keys.variables, key_files: keys.files, files })
        };
        self.configured.get_or_init(find).clone()
    }

    pub(crate) fn takes_snapshots(&self) -> bool {
        self.config().snapshot != Some(false)
    }

    pub(crate) fn output_limits(&self) -> OutputLimits {
        let limits = &self.config().tool_output;
        OutputLimits { max_lines: limits.max_lines(), max_bytes: limits.max_bytes() }
    }

    pub(crate) fn image_limits(&self) -> ImageLimits {
        let (set, usual) = (&self.config().attachment.image, ImageLimits::default());
        ImageLimits {
            auto_resize: set.auto_resize.unwrap_or(usual.auto_resize),
            max_width: set.max_width.unwrap_or(usual.max_width),
            max_height: set.max_height.unwrap_or(usual.max_height),
            max_base64_bytes: set.max_base64_bytes.unwrap_or(usual.max_base64_bytes),
        }
    }
}

impl Instance {
    /// Whether the user has given or revoked trust since `setup` was read, perhaps in another process.
    pub(super) async fn has_trust_changed(&self, setup: &InstanceSetup) -> bool {
        let Some(TrustBasis { fingerprint, .. }) = setup.trust.clone() else { return false };
        let (shared, place, was_trusted) = (self.shared.clone(), self.config_place(), setup.loaded.is_trusted());
        let now = blocking(move || stored(&shared, &place, &fingerprint)).await;
        now.is_ok_and(|state| (state == TrustState::Trusted) != was_trusted)
    }

    /// Tells the user, once for each setup, which settings are ignored for lack of trust. Not every client can ask.
    pub(crate) async fn warn_if_untrusted(&self, setup: &InstanceSetup, session: &SessionId) {
        let Some(basis) = setup.trust.as_ref().filter(|basis| !basis.withheld.is_empty()) else { return };
        if setup.trust_warning.set(()).is_ok() {
            let keys: Vec<_> =
                basis.withheld.iter().map(String::as_str).filter(|key| *key != TrustItem::CODE).collect();
            let settings = (!keys.is_empty()).then(|| format!("its {}", keys.join(", ")));
            let programs = basis.withheld.contains(TrustItem::CODE).then_some("language servers and formatters");
            let missing = settings.as_deref().into_iter().chain(programs).collect::<Vec<_>>().join(", and without ");
            let advice = format!("To trust it, run `cairn trust` in {}.", self.directory().display());
            let message = format!("The project is not trusted, so Cairn works without {missing}. {advice}");
            self.notify(Some(session.clone()), message).await;
        }
    }
}

/// Blocks.
fn shell_hooks(shared: &SharedServices, loaded: &Loaded) -> Hooks {
    let options = ShellHookOptions {
        environment: shared.environment.clone(),
        children: shared.children.clone(),
        tasks: shared.tasks.clone(),
        shutdown: shared.shutdown.clone(),
        pins_scripts: shared.trust != TrustMode::Always,
    };
    Hooks::default().with_first(Arc::new(ShellHooks::new(loaded.hooks().cloned(), options)))
}

/// Tool files come last, so that their tools override those of plugins.
fn find_scripts(shared: &SharedServices, loaded: &mut Loaded) -> Vec<Script> {
    if shared.trust == TrustMode::Never {
        return Vec::new();
    }
    let (plugins, tools) = (loaded.plugins(), loaded.tool_files());
    loaded.warnings.extend(plugins.warnings.into_iter().chain(tools.warnings));
    plugins.items.iter().map(Script::plugin).chain(tools.items.iter().map(|path| Script::tools(path))).collect()
}
