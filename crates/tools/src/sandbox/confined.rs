//! Sets up the sandbox of one command, and reports what it refused.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use cairn_workspace::sandbox::{Guard, Sandbox};
use cairn_workspace::{Environment, places, ports};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::access::SandboxAccess;
use super::baseline::Baseline;
use super::guard::{CommandGuard, Denial};
use crate::Context;
use crate::key_mask::KeyMask;

/// Phrases in a program's output which suggest that the system refused it something, in lower case.
const SIGNS: [&str; 7] = [
    "permission denied",
    "not permitted",
    "read-only file system",
    "readonly database",
    "eacces",
    "eperm",
    "no new privileges",
];
const NETWORK_SIGNS: [&str; 6] =
    ["eai_again", "not resolve", "name resolution", "no such host", "couldn't connect", "failed to connect"];
/// Even a headless Chromium must write a profile, and would do so beside the user's own.
const CHROME_PROFILES: &str = "CHROME_CONFIG_HOME";
const NEXT_STEP: &str =
    "If the task needs it, call again with the path in `allow`, or else with `unsandboxed`. Both ask the user.";

pub(crate) struct Confined {
    access: SandboxAccess,
    /// The names of the programs that the command runs.
    programs: Vec<String>,
    has_network: bool,
    pub keys: KeyMask,
    /// The refusals that have not been reported yet.
    refused: Arc<Mutex<Vec<Denial>>>,
}

pub(crate) struct Refusals {
    pub sentence: String,
    /// What the model can do about them.
    pub next_step: Option<&'static str>,
}

pub(crate) struct ActiveSandbox {
    pub sandbox: Sandbox,
    /// Holds a read-only command's caches. It is also the `TMPDIR` of a command that may not write to the usual one.
    scratch: Option<TempDir>,
    baseline: Option<Baseline>,
}

impl Confined {
    pub(super) fn new(access: SandboxAccess, programs: Vec<String>, context: &Context) -> Self {
        let keys = KeyMask::new(access.withheld.iter().filter_map(|name| context.environment.var(name)));
        Self { access, programs, has_network: context.confinement.network, keys, refused: Arc::default() }
    }

    pub(crate) fn name(&self) -> &'static str {
        if self.access.is_read_only { "read-only" } else { "workspace" }
    }

    /// Also changes `variables` to those that the command gets.
    pub(crate) fn open(&self, context: &Context, variables: &mut Environment) -> io::Result<ActiveSandbox> {
        let (access, environment) = (&self.access, &context.environment);
        self.make_caches();
        let usual = super::real(places::temporary_folder(environment).to_owned());
        let make_scratch = || tempfile::Builder::new().prefix("cairn-sandbox-").tempdir_in(&usual);
        let scratch = (access.is_read_only || !access.temporary.contains(&usual)).then(make_scratch).transpose()?;
        let mut access = access.clone();
        access.temporary.extend(scratch.iter().map(|folder| folder.path().to_owned()));

        *variables = variables.clone().without_vars(&access.withheld);
        if let Some(cache) = access.caches.first().filter(|_| environment.var(CHROME_PROFILES).is_none()) {
            *variables = variables.clone().with_var(CHROME_PROFILES, cache.path.join("cairn-chrome"));
        }
        if let Some(folder) = scratch.as_ref().map(TempDir::path).filter(|_| !access.temporary.contains(&usual)) {
            // zsh puts here-documents under its own variable.
            *variables = variables.clone().with_var("TMPDIR", folder).with_var("TMPPREFIX", folder.join("zsh"));
        }
        if let Some(folder) = scratch.as_ref().map(TempDir::path).filter(|_| access.is_read_only) {
            *variables = self.move_caches(variables.clone(), folder);
        }

        let writable = access.granted();
        let mut closed_ports = [context.confinement.own_ports.clone(), ports::listening(environment)].concat();
        closed_ports.sort_unstable();
        closed_ports.dedup();
        let baseline = (!access.is_guarded && !access.is_read_only).then(|| Baseline::take(context, &writable));
        let is_project_inside =
            |own: &PathBuf| access.project.iter().chain(&access.opened).any(|it| it.starts_with(own));
        let mut sandbox = Sandbox {
            writable,
            unwritable: access.own.iter().filter(|own| !is_project_inside(own)).cloned().collect(),
            unreadable: access.unreadable.clone(),
            readable: access.readable.clone(),
            readable_by_some: access.git_keys.clone(),
            closed_sockets: access.closed_sockets.clone(),
            closed_ports: closed_ports.clone(),
            network: self.has_network,
            is_read_only: access.is_read_only,
            ..Sandbox::default()
        };
        sandbox.guard = access.is_guarded.then(|| -> Arc<dyn Guard> {
            Arc::new(CommandGuard::new(access, context, closed_ports, self.refused.clone()))
        });
        Ok(ActiveSandbox { sandbox, scratch, baseline })
    }

    /// The sandbox can allow only folders that exist, and the command cannot create its caches itself.
    fn make_caches(&self) {
        let is_sign = |name: &str| {
            self.programs.iter().any(|program| program == name)
                || (name.contains('.') && self.access.project.iter().any(|folder| folder.join(name).exists()))
        };
        for cache in self.access.caches.iter().filter(|cache| cache.is_needed(is_sign) && !cache.path.exists()) {
            if let Err(error) = fs::create_dir_all(&cache.path) {
                tracing::debug!(path = %cache.path.display(), %error, "a cache folder was not made");
            }
        }
    }

    /// Points tools that keep their caches in the project to `scratch`, so that tests run in a read-only project.
    fn move_caches(&self, mut variables: Environment, scratch: &Path) -> Environment {
        let given = variables.var("PYTEST_ADDOPTS").unwrap_or_default();
        let pytest = format!("{given} -o 'cache_dir={}/pytest'", scratch.display());
        variables = variables.with_var("PYTEST_ADDOPTS", pytest.trim_start()).with_var("PYTHONDONTWRITEBYTECODE", "1");
        let has_target = self.access.writable.iter().any(|folder| folder.ends_with("target"));
        let names = ["RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "COVERAGE_FILE", "HYPOTHESIS_STORAGE_DIRECTORY"];
        for name in names.into_iter().chain((!has_target).then_some("CARGO_TARGET_DIR")) {
            if variables.var(name).is_none() {
                variables = variables.with_var(name, scratch.join(name.to_lowercase()));
            }
        }
        variables
    }

    /// What the sandbox is known to have refused since the last call. The guard sees most refusals. The others are
    /// inferred from `output`.
    pub(crate) fn take_refusals(&self, output: &str) -> Option<Refusals> {
        let mut refused = std::mem::take(&mut *self.refused.lock());
        refused.extend(refused.is_empty().then(|| self.mentioned_in(output)).flatten());
        let named: Vec<_> = refused.iter().map(Denial::to_string).collect();
        let next_step = refused.iter().any(|refusal| !refusal.is_final()).then_some(NEXT_STEP);
        (!refused.is_empty())
            .then(|| Refusals { sentence: format!("The sandbox refused {}.", named.join("; ")), next_step })
    }

    fn mentioned_in(&self, output: &str) -> Option<Denial> {
        let lines: Vec<_> = output.lines().filter(|line| has_sign(line, &SIGNS)).collect();
        let is_mentioned = |path: &&PathBuf| {
            let name = path.strip_prefix(&self.access.home).unwrap_or(path).to_string_lossy();
            lines.iter().any(|line| line.contains(&*name) || (name == ".ssh" && line.contains("publickey")))
        };
        let socket = self.access.closed_sockets.iter().find(is_mentioned).cloned().map(Denial::Socket);
        socket.or_else(|| self.access.unreadable.iter().find(is_mentioned).cloned().map(Denial::Read))
    }

    /// What the model is told if no refusal is known, and yet the sandbox may have stopped the command.
    pub(crate) fn possible_refusal(&self, command: &str, output: &str) -> Option<String> {
        if let Some(name) = self.access.withheld.iter().find(|name| command.contains(*name) || output.contains(*name)) {
            return Some(format!(
                "The sandbox withholds {name}. If the task needs it, put `${name}` in `allow`, which asks the user."
            ));
        }
        let files = if self.access.is_read_only { "changes to files" } else { "writes outside the project" };
        let network = if self.has_network { "" } else { ", the network" };
        (has_sign(output, &SIGNS) || (!self.has_network && has_sign(output, &NETWORK_SIGNS))).then(|| {
            format!(
                "This ran in a sandbox that blocks {files}{network}, keys and sudo, which may have stopped it. {NEXT_STEP}"
            )
        })
    }
}

fn has_sign(text: &str, signs: &[&str]) -> bool {
    let text = text.to_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

impl ActiveSandbox {
    /// Call this when the command has ended. Returns a sentence for each protected file that was reverted.
    pub(crate) async fn close(self, waiting: CancellationToken) -> Vec<String> {
        let Self { scratch, baseline, .. } = self;
        if scratch.is_none() && baseline.is_none() {
            return Vec::new();
        }
        let close = move || {
            drop(scratch);
            baseline.map(|baseline| baseline.review(&waiting)).unwrap_or_default()
        };
        let stopped = |error| vec![format!("Protected files were not checked: {error}.")];
        tokio::task::spawn_blocking(close).await.unwrap_or_else(stopped)
    }
}
