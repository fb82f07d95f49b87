//! A loaded config. Agents, commands, skills, plugins and instructions are all read through its methods.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cairn_protocol::Object;
use cairn_workspace::Environment;

use crate::fill::Filled;
use crate::sources::{ConfigLevel, ConfigSource};
use crate::trust::Denials;
use crate::{Config, ConfigFolder, ConfigScope, HookSettings, ShellHook, Trust, Warning};

/// The config of one directory.
#[derive(Clone, derive_more::Debug)]
#[debug("Loaded {{ config: {config:?}, files: {files:?}, .. }}")]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<Warning>,
    /// The config folders, lowest priority first. They need not exist.
    pub folders: Vec<ConfigFolder>,
    /// The files that were read, lowest priority first.
    pub files: Vec<PathBuf>,
    pub hook_settings: HookSettings,
    /// By name, the `.mcp.json` of each MCP server that comes from such a file.
    pub mcp_json_files: BTreeMap<String, PathBuf>,
    pub(crate) env: Environment,
    pub(crate) place: ConfigScope,
    pub(crate) trust: Trust,
    pub(crate) claude: ClaudeFiles,
    pub(crate) sources: Vec<ConfigSource>,
    pub(crate) layers: Vec<ConfigLayer>,
    pub(crate) merged: Object,
    pub(crate) filled: Vec<Filled>,
    /// The keys of each project file that need trust, with their placeholders not yet replaced.
    pub(crate) sensitive: Vec<(PathBuf, Object)>,
    pub(crate) denials: Denials,
    pub(crate) unused_keys: Vec<Warning>,
    /// True if a project file has disabled sharing. No later layer can enable it again.
    pub(crate) forbids_sharing: bool,
}

/// Which of Claude Code's files are read.
#[derive(Clone, Copy)]
pub(crate) struct ClaudeFiles {
    pub(crate) agents_and_commands: bool,
    pub(crate) prompt: bool,
    pub(crate) skills: bool,
}

/// One source of agents and commands. Folders of Markdown files are merged in order with the JSON files.
#[derive(Clone)]
pub(crate) enum ConfigLayer {
    Json { source: PathBuf, level: ConfigLevel, agents: Object, commands: Object, appends_rules: bool },
    Folder(ConfigFolder),
}

impl Loaded {
    pub fn trust(&self) -> Trust {
        self.trust
    }

    /// Whether the user has trusted the project. Having nothing that needs trust does not make a project trusted.
    pub fn is_trusted(&self) -> bool {
        self.trust == Trust::Trusted
    }

    /// The shell hooks that run.
    pub fn hooks(&self) -> impl Iterator<Item = &ShellHook> {
        self.hook_settings.hooks.iter().filter(|hook| hook.switched_off.is_none() && !self.withholds(hook.needs_trust))
    }

    pub(crate) fn withholds(&self, in_project: bool) -> bool {
        in_project && self.trust == Trust::Untrusted
    }

    /// Whether `path` may be read. A link that leads out of an untrusted project is refused with a warning, since it
    /// could send the user's own files to the model.
    pub(crate) fn may_read(&self, path: &Path, in_project: bool, warnings: &mut Vec<Warning>) -> bool {
        if !self.withholds(in_project) {
            return true;
        }
        let owner = if path.starts_with(self.place.root()) { self.place.root() } else { path.parent().unwrap_or(path) };
        let stays = path.canonicalize().and_then(|real| Ok(real.starts_with(owner.canonicalize()?))).unwrap_or(false);
        if !stays {
            warnings
                .push(Warning::new(path, "skipped: it links out of a project that is not trusted (see `cairn trust`)"));
        }
        stays
    }
}
