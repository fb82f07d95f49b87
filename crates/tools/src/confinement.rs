//! The settings of the sandbox for a session's commands.

use std::path::PathBuf;
use std::sync::Arc;

use cairn_protocol::PermissionRule;

/// From the loosest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SandboxMode {
    #[default]
    Off,
    Workspace,
    ReadOnly,
}

/// What binds a session's shell commands, besides its permission rules. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    pub mode: SandboxMode,
    pub network: bool,
    /// What `Workspace` may change besides the project, the temporary folders and the caches.
    pub writable: Vec<PathBuf>,
    /// Keys and sockets that commands may use after all.
    pub readable: Vec<PathBuf>,
    /// Variables with keys that commands get after all.
    pub variables: Vec<String>,
    pub configured: Arc<Configured>,
    /// The ports that this process listens on. Through one, a command could answer its own permission requests.
    pub own_ports: Vec<u16>,
    /// For each agent, from this session's up, that must not change files unasked: the rules written for that agent.
    pub guards: Vec<Vec<PermissionRule>>,
}

/// What only the config tells about where keys and programs are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configured {
    /// The variables that hold a provider's key.
    pub key_variables: Vec<String>,
    pub key_files: Vec<PathBuf>,
    /// The config files and plugins that are in use.
    pub files: Vec<PathBuf>,
}

impl Confinement {
    /// The stricter of the two in every respect, for a subagent of a session that `parent` binds.
    #[must_use]
    pub fn within(mut self, parent: Self) -> Self {
        if self.mode == SandboxMode::Off {
            (self.network, self.writable) = (parent.network, parent.writable);
            (self.readable, self.variables) = (parent.readable, parent.variables);
        } else if parent.mode != SandboxMode::Off {
            self.network &= parent.network;
            // Naming a folder beneath the parent's is no narrower if it is a link.
            self.writable.retain(|path| parent.writable.contains(path));
            self.readable.retain(|path| parent.readable.contains(path));
            self.variables.retain(|name| parent.variables.contains(name));
        }
        self.mode = self.mode.max(parent.mode);
        self.guards.extend(parent.guards);
        self
    }
}
