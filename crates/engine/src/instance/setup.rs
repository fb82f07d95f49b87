//! What the user has set up for a directory, as it was when it was read.

use std::sync::{Arc, Once, OnceLock};

use cairn_config::{Agents, Config, Loaded, ResolvedAgent};
use cairn_extensions::plugin::{Plugins, Script};
use cairn_protocol::{Agent, Object};
use cairn_provider::{ImageLimits, Registry, ResolveError};
use cairn_tools::{Configured, OutputLimits, Toolbox};
use cairn_workspace::process::Shell;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::library::Library;
use super::services::find_scripts;
use super::trust::{Basis, load_with_basis};
use crate::commons::{Commons, blocking};
use crate::{EngineError, Instance, Result};

pub struct Setup {
    pub loaded: Loaded,
    pub registry: Registry,
    pub(crate) agents: Agents,
    pub(crate) shell: Shell,
    pub(crate) builtin_tools: Toolbox,
    pub(crate) catalog_refresh: Once,
    /// Absent if the process trusts every project, or none.
    pub(crate) trust: Option<Basis>,
    /// Set once the user has been told that the project is not trusted.
    pub(crate) trust_warning: OnceCell<()>,
    /// The plugins and tool files that were found.
    pub(crate) scripts: Vec<Script>,
    /// This set-up once those have started, unless they cannot.
    pub(crate) extended: OnceCell<Option<Arc<Setup>>>,
    pub(crate) plugins: Option<Arc<Plugins>>,
    /// What the plugins have changed in the config.
    pub(crate) amendment: Object,
    /// Of the files that this was read from.
    pub(crate) stamp: u64,
    pub(crate) configured: OnceLock<Arc<Configured>>,
    pub(crate) library: Mutex<Option<Arc<Library>>>,
    /// The instructions that the config names by address, each under its address.
    pub(crate) fetched_instructions: OnceCell<Vec<(String, String)>>,
}

impl Setup {
    pub(super) async fn load(instance: &Instance) -> Result<Self> {
        let (commons, place) = (instance.commons.clone(), instance.config_place());
        // The first prompt needs the date, and the first look at the time zone lists a folder of hundreds.
        tokio::task::spawn_blocking(jiff::tz::TimeZone::system);
        blocking(move || {
            let (mut loaded, trust) = load_with_basis(&commons, &place)?;
            let (scripts, stamp) = (find_scripts(&commons, &mut loaded), loaded.sources_stamp());
            Ok(Self { scripts, trust, ..Self::new(&commons, loaded, stamp) })
        })
        .await
    }

    /// Blocks.
    pub(crate) fn new(commons: &Commons, loaded: Loaded, stamp: u64) -> Self {
        let (environment, config) = (&commons.environment, Arc::new(loaded.config.clone()));
        Self {
            agents: loaded.agents(),
            shell: Shell::choose(config.shell.as_deref(), environment),
            registry: Registry::new(config, environment.clone(), commons.transport.clone()),
            builtin_tools: Toolbox::builtin(),
            fetched_instructions: OnceCell::new(),
            catalog_refresh: Once::new(),
            trust: None,
            trust_warning: OnceCell::new(),
            stamp,
            scripts: Vec::new(),
            extended: OnceCell::new(),
            plugins: None,
            amendment: Object::new(),
            configured: OnceLock::new(),
            library: Mutex::default(),
            loaded,
        }
    }

    pub fn config(&self) -> &Config {
        &self.loaded.config
    }

    /// Names missing trust where that is why there is no model.
    pub(crate) fn explain(&self, error: ResolveError) -> EngineError {
        let hint = match &error {
            ResolveError::UnknownProvider { provider, .. } | ResolveError::MissingKey { provider, .. } => {
                self.loaded.withheld_provider_hint(Some(provider))
            }
            ResolveError::NoModel => self.loaded.withheld_provider_hint(None),
            _ => None,
        };
        EngineError::invalid(error.to_string()).with_hint(hint.or_else(|| error.hint()))
    }

    /// The default agent first.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.items.iter().map(|resolved| &resolved.agent)
    }

    /// What was passed over while loading.
    pub fn warnings(&self) -> Vec<String> {
        self.loaded.warnings.iter().chain(&self.agents.warnings).map(ToString::to_string).collect()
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
            let files = self.loaded.files.iter().cloned().chain(plugins).collect();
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
