//! Whether a shell command runs in a sandbox, and what the user is asked when it does not.

use std::io;
use std::path::{Path, PathBuf};

use cairn_protocol::PermissionRule;
use cairn_workspace::Environment;
use cairn_workspace::sandbox::Sandbox;
use tempfile::TempDir;

use crate::permission::{Need, Policy, Scrutiny, Verdict, judge};

/// How programs word a refusal by the sandbox, in lower case.
const SIGNS: [&str; 12] = [
    "permission denied",
    "not permitted",
    "read-only file system",
    "readonly database",
    "eacces",
    "eperm",
    "eai_again",
    "not resolve",
    "name resolution",
    "no such host",
    "couldn't connect",
    "failed to connect",
];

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
    /// What `Workspace` may change besides the project and the temporary folders.
    pub writable: Vec<PathBuf>,
    /// The ports that Cairn listens on. Through one, a command could answer its own permission requests.
    pub own_ports: Vec<u16>,
    /// For each agent, from this session's up, that must not change files unasked: the rules written for that agent.
    pub guards: Vec<Vec<PermissionRule>>,
}

impl Confinement {
    /// The stricter of the two in every respect, for a subagent of a session that `parent` binds.
    #[must_use]
    pub fn within(mut self, parent: Self) -> Self {
        if self.mode == SandboxMode::Off {
            (self.network, self.writable) = (parent.network, parent.writable);
        } else if parent.mode != SandboxMode::Off {
            self.network &= parent.network;
            // Naming a folder beneath the parent's is no narrower if it is a link.
            self.writable.retain(|path| parent.writable.contains(path));
        }
        self.mode = self.mode.max(parent.mode);
        self.guards.extend(parent.guards);
        self
    }
}

/// What is known of a command before it runs.
pub(crate) struct Request<'a> {
    pub command: &'a str,
    pub is_read_only: bool,
    pub wants_out: bool,
}

/// The sandbox for a command, if it gets one. Adds to `needs` whatever running with less than was set takes.
pub(crate) fn decide(
    request: &Request<'_>,
    needs: &mut Vec<Need>,
    guards: &[Vec<PermissionRule>],
    wanted: Option<Confined>,
) -> Option<Confined> {
    let lack = wanted.as_ref().and_then(|confined| confined.sandbox.check().err()).map(|lack| lack.to_string());
    settle(request, needs, guards, wanted, lack)
}

/// `lack` says why the system cannot enforce what is `wanted`.
fn settle(
    request: &Request<'_>,
    needs: &mut Vec<Need>,
    guards: &[Vec<PermissionRule>],
    wanted: Option<Confined>,
    lack: Option<String>,
) -> Option<Confined> {
    let ask_to_leave = |reason: String| {
        let need = Need { always: Vec::new(), scrutiny: Scrutiny::Always, ..Need::new("unsandboxed", request.command) };
        need.with("command", request.command).with("reason", reason)
    };
    if wanted.is_some() && request.wants_out {
        needs.push(ask_to_leave("The agent asks to run this once outside the sandbox.".to_owned()));
        return None;
    }
    let confined = wanted.filter(|_| lack.is_none());
    if request.is_read_only || confined.as_ref().is_some_and(|confined| confined.is_read_only) {
        return confined;
    }
    let guards = Policy { layers: guards.to_vec(), remembered: Vec::new() };
    let is_guarded = !guards.layers.is_empty();
    let refused = |need: &&mut Need| is_guarded && need.permission == "bash" && judge(&guards, need) != Verdict::Allow;
    if let Some(need) = needs.iter_mut().find(refused) {
        let reason = "This agent may not change files unasked, and no read-only sandbox holds the command.";
        (need.scrutiny, need.always) = (Scrutiny::Always, Vec::new());
        need.metadata.insert("reason".to_owned(), reason.into());
    } else if let Some(lack) = lack.filter(|_| !is_guarded) {
        needs.push(ask_to_leave(format!("There is no sandbox: {lack}.")));
    }
    confined
}

/// The sandbox of one command.
pub(crate) struct Confined {
    sandbox: Sandbox,
    is_read_only: bool,
}

impl Confined {
    /// The sandbox that `confinement` asks for, whether or not the system can enforce it.
    pub(crate) fn wanted(
        confinement: &Confinement,
        directory: &Path,
        worktree: &Path,
        environment: &Environment,
    ) -> Option<Self> {
        let Confinement { mode, network, writable, own_ports, .. } = confinement;
        let writable = match mode {
            SandboxMode::Off => return None,
            SandboxMode::ReadOnly => Vec::new(),
            SandboxMode::Workspace => {
                // A worktree of `/` stands for a project without a root.
                let root = worktree.parent().map(|_| worktree);
                // Many programs ignore `TMPDIR`. A home folder that lies in `/tmp` is not temporary, though.
                let usual = Some(Path::new("/tmp")).filter(|folder| !environment.home().starts_with(folder));
                let folders = [directory, temporary_folder(environment), Path::new("/dev/shm")];
                folders
                    .into_iter()
                    .chain(root)
                    .chain(usual)
                    .map(Path::to_owned)
                    .chain(writable.iter().cloned())
                    .collect()
            }
        };
        let is_read_only = *mode == SandboxMode::ReadOnly;
        let closed_ports = own_ports.clone();
        let sandbox = Sandbox { writable, sets_attributes: !is_read_only, network: *network, closed_ports };
        Some(Self { sandbox, is_read_only })
    }

    pub(crate) fn name(&self) -> &'static str {
        if self.is_read_only { "read-only" } else { "workspace" }
    }

    /// Even `sort` and here-documents need temporary files, so a read-only command gets a folder of its own for
    /// `TMPDIR`. It lasts as long as the returned handle.
    pub(crate) fn open(&self, environment: &Environment) -> io::Result<(Sandbox, Option<TempDir>)> {
        let scratch = || tempfile::Builder::new().prefix("cairn-sandbox-").tempdir_in(temporary_folder(environment));
        let scratch = self.is_read_only.then(scratch).transpose()?;
        let mut sandbox = self.sandbox.clone();
        sandbox.writable.extend(scratch.iter().map(|folder| folder.path().to_owned()));
        Ok((sandbox, scratch))
    }

    /// What the model is told if `output` looks like a refusal. The system does not report those.
    pub(crate) fn note(&self, output: &str) -> Option<String> {
        let output = output.to_lowercase();
        let files = if self.is_read_only { "changes to files" } else { "writes outside the project" };
        let network = if self.sandbox.network { "" } else { " and the network" };
        SIGNS.iter().any(|sign| output.contains(sign)).then(|| {
            format!(
                "This ran in a sandbox that blocks {files}{network}. If that stopped it and the task needs it, call \
                 again with `unsandboxed`, which asks the user."
            )
        })
    }
}

fn temporary_folder(environment: &Environment) -> &Path {
    environment.var("TMPDIR").map(Path::new).filter(|folder| folder.is_absolute()).unwrap_or(Path::new("/tmp"))
}

#[cfg(test)]
mod tests {
    use cairn_protocol::PermissionAction::Allow;

    use super::*;

    /// What the user is asked about `make` on a system without a sandbox, when the rules allow everything.
    fn asked(guards: &[Vec<PermissionRule>], is_read_only: bool) -> Vec<String> {
        let mut needs = vec![Need::new("bash", "make")];
        let request = Request { command: "make", is_read_only, wants_out: false };
        let wanted = Confined { sandbox: Sandbox::default(), is_read_only: !guards.is_empty() };
        assert!(settle(&request, &mut needs, guards, Some(wanted), Some("too old".to_owned())).is_none());
        let all = vec![PermissionRule::new("*", "*", Allow)];
        let policy = Policy { layers: vec![all.clone()], remembered: all };
        needs.into_iter().filter(|need| judge(&policy, need) == Verdict::Ask).map(|need| need.permission).collect()
    }

    #[test]
    fn without_a_sandbox_the_user_is_asked_about_what_could_change_something() {
        assert_eq!(asked(&[], false), ["unsandboxed"]);
        assert_eq!(asked(&[Vec::new()], false), ["bash"]);
        assert!(asked(&[], true).is_empty() && asked(&[Vec::new()], true).is_empty());
        let own = vec![PermissionRule::new("bash", "make *", Allow)];
        assert!(asked(std::slice::from_ref(&own), false).is_empty());
        assert_eq!(asked(&[own, Vec::new()], false), ["bash"]);
    }
}
