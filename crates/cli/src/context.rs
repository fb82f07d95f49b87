//! What every command starts from: the process's surroundings, and the flags that apply everywhere.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_config::{Loaded, Place, Trust};
use cairn_provider::{Registry, Transport};
use cairn_workspace::Environment;
use cairn_workspace::git::Repository;
use clap::{Args, ValueEnum};

use crate::failure::{Failure, Result};
use crate::output;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Global options")]
pub(crate) struct GlobalFlags {
    /// Do not trust the project: run no program and use no address that its files name
    #[arg(long, global = true)]
    pub(crate) pure: bool,
    /// Make no request of Cairn's own, such as for the model catalogue or for updates
    #[arg(long, global = true)]
    pub(crate) offline: bool,
    /// Also write the log to standard error
    #[arg(long, global = true)]
    pub(crate) print_logs: bool,
    /// The least important kind of entry to log [default: info]
    #[arg(long, global = true, value_name = "LEVEL", ignore_case = true)]
    pub(crate) log_level: Option<LogLevel>,
}

#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub(crate) environment: Environment,
    pub(crate) flags: GlobalFlags,
}

impl Context {
    pub(crate) fn capture(mut flags: GlobalFlags) -> Result<Self> {
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| Failure::new("Cannot find your home folder.").hint("Set HOME to an absolute path."))?;
        let cwd = std::env::current_dir().map_err(|error| {
            Failure::new(format!("Cannot use the working directory: {error}.")).hint("Change to a folder that exists.")
        })?;
        let mut environment = Environment::new(std::env::vars_os(), home, cwd);
        flags.pure |= environment.flag("PURE");
        for (is_on, variable) in [(flags.offline, "CAIRN_OFFLINE"), (flags.pure, "CAIRN_PURE")] {
            if is_on {
                environment = environment.with_var(variable, "1");
            }
        }
        Ok(Self { environment, flags })
    }

    /// As if the program had been started in `directory`.
    pub(crate) fn enter(self, directory: &Path) -> Result<Self> {
        let real = real_directory(&self.environment.cwd().join(directory)).map_err(|error| {
            Failure::usage(format!("Cannot work in {}: {error}.", directory.display()))
                .hint("Name a folder that exists.")
        })?;
        let environment = Environment::new(self.environment.vars(), self.environment.home(), &real);
        Ok(Self { environment: environment.with_var("PWD", real), ..self })
    }

    /// The config of the working directory. A worker reads it for itself, and tells of its warnings by events.
    pub(crate) fn config(&self) -> Result<Loaded> {
        let (place, trust) = self.place();
        Ok(cairn_config::load(&self.environment, &place, trust)?)
    }

    /// Where config is looked for, and whether a command that cannot ask believes it.
    pub(crate) fn place(&self) -> (Place, Trust) {
        let directory = self.environment.cwd().to_owned();
        let worktree = Repository::discover(&directory).map(|repository| repository.root().to_owned());
        let trust = if self.flags.pure { Trust::Untrusted } else { Trust::Trusted };
        (Place { directory, worktree }, trust)
    }

    /// As [`Self::config`], and prints the warnings.
    pub(crate) fn checked_config(&self) -> Result<Loaded> {
        let loaded = self.config()?;
        loaded.warnings.iter().for_each(output::warn);
        Ok(loaded)
    }

    /// For a user who has no sessions in Cairn, if opencode has some.
    pub(crate) fn import_advice(&self) -> Option<&'static str> {
        self.opencode_database().is_file().then_some("`cairn import --opencode-db` brings over opencode's sessions.")
    }

    pub(crate) fn opencode_database(&self) -> PathBuf {
        self.environment.opencode_dirs().data.join("opencode.db")
    }

    /// Providers and models, for commands that need no worker.
    pub(crate) fn registry(&self) -> Result<Registry> {
        Ok(self.registry_of(self.checked_config()?))
    }

    pub(crate) fn registry_of(&self, loaded: Loaded) -> Registry {
        Registry::new(Arc::new(loaded.config), self.environment.clone(), Transport::new(&self.environment))
    }
}

fn real_directory(path: &Path) -> std::io::Result<PathBuf> {
    let real = path.canonicalize()?;
    if real.is_dir() { Ok(real) } else { Err(std::io::ErrorKind::NotADirectory.into()) }
}
