//! Building Cairn, and starting the other programs that tasks need.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, ensure};
use serde_json::Value;

/// The JSON messages of a Cargo build.
pub(crate) struct Built(Vec<Value>);

impl Built {
    pub(crate) fn debug() -> anyhow::Result<Self> {
        Self::with("build", &["--workspace", "--bin=cairn", "--example=serve", "--example=capture"])
    }

    /// As `cargo install` builds it.
    pub(crate) fn release() -> anyhow::Result<Self> {
        Self::with("build", &["--release", "--package=cairn-code"])
    }

    pub(crate) fn release_with_symbols() -> anyhow::Result<Self> {
        Self::with("rustc", &["--release", "--package=cairn-code", "--bin=cairn", "--", "-Cstrip=none"])
    }

    /// Also builds the tasks that it traces.
    pub(crate) fn function_tracer() -> anyhow::Result<Self> {
        Self::with("build", &["--workspace", "--example=function_tracer", "--example=ordinary_use"])
    }

    pub(crate) fn minimal_agent() -> anyhow::Result<Self> {
        Self::with("build", &["--release", "--package=cairn-workspace", "--example=minimal_agent"])
    }

    /// With the C library linked in, so that it also runs on an older Linux, or on one with another C library.
    pub(crate) fn static_release() -> anyhow::Result<Self> {
        Self::with("rustc", &["--release", "--package=cairn-code", "--bin=cairn", "--", "-Ctarget-feature=+crt-static"])
    }

    fn with(subcommand: &str, args: &[&str]) -> anyhow::Result<Self> {
        let messages =
            cargo_output(&[&[subcommand, "--locked", "--message-format=json-render-diagnostics"], args].concat())?;
        Ok(Self(serde_json::Deserializer::from_slice(&messages).into_iter().collect::<Result<_, _>>()?))
    }

    pub(crate) fn executable(&self, name: &str) -> anyhow::Result<PathBuf> {
        self.path_at(name, "/executable").with_context(|| format!("cargo built no program named `{name}`"))
    }

    pub(crate) fn library(&self, name: &str) -> anyhow::Result<PathBuf> {
        self.path_at(name, "/filenames/0").with_context(|| format!("cargo built no library named `{name}`"))
    }

    fn path_at(&self, target: &str, pointer: &str) -> Option<PathBuf> {
        let mut of_target = self.0.iter().filter(|message| message["target"]["name"] == target);
        of_target.find_map(|message| message.pointer(pointer)?.as_str()).map(PathBuf::from)
    }
}

/// Cargo without the variables that `cargo run` set for this program. The build script of `ring` watches them, so with
/// them Cargo would build `ring` and everything that uses it again.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub(crate) fn cargo_output(args: &[&str]) -> anyhow::Result<Vec<u8>> {
    let output = cargo().args(args).stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "`cargo {}` failed", args.join(" "));
    Ok(output.stdout)
}

pub(crate) fn workspace_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

pub(crate) fn interop_folder() -> PathBuf {
    workspace_folder().join("interop")
}

/// Installs packages from conda-forge into `prefix`. Returns `false` if `micromamba` is missing.
pub(crate) fn conda_forge(prefix: &Path, packages: &[&str]) -> anyhow::Result<bool> {
    let mut create = Command::new("micromamba");
    create.args(["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]);
    match create.arg(prefix).args(packages).status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        status => {
            let status = status.context("cannot start `micromamba`")?;
            ensure!(status.success(), "`micromamba` could not install {}", packages.join(" and "));
            Ok(true)
        }
    }
}

/// Node.js with no network but loopback, if the system can arrange that.
pub(crate) fn node_offline() -> Option<Command> {
    let offline = interop_folder().join("offline");
    Command::new(&offline).arg("true").output().ok().filter(|probe| probe.status.success())?;
    let mut command = Command::new(offline);
    command.arg("node");
    Some(command)
}

pub(crate) fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let status = command.status().with_context(|| format!("cannot start `{program}`; is it installed?"))?;
    ensure!(status.success(), "`{program}` failed ({status})");
    Ok(())
}
