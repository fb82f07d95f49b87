//! Installs, builds and runs the black-box suites in `interop/`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, ensure};
use serde_json::Value;

const SEAWEEDFS_VERSION: &str = "4.18";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the suites whose path holds this text or, if there are none, the cases whose name does
    filter: Option<String>,
    /// Test this program, such as a release build or opencode, in place of a fresh debug build
    #[arg(long, value_name = "PROGRAM")]
    agent: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("interop");
    install(&folder)?;
    if args.filter.is_none() {
        succeed(Command::new("npm").args(["run", "--silent", "lint"]).current_dir(&folder))?;
    }
    let built = build()?;
    let agent = match &args.agent {
        Some(agent) => std::path::absolute(agent)?,
        None => executable(&built, "cairn")?,
    };
    let mut suites = node_offline(&folder);
    suites.arg("runner/main.mjs").args(&args.filter).current_dir(&folder);
    if env::var_os("WEED_BIN").is_none() {
        suites.envs(install_seaweedfs(&folder.with_file_name("target"))?.map(|weed| ("WEED_BIN", weed)));
    }
    succeed(suites.env("AGENT", agent).env("STRICT_MODEL", executable(&built, "serve")?))
}

/// Installs the pinned packages, unless that was done with this very lock file.
fn install(folder: &Path) -> anyhow::Result<()> {
    let lock = fs::read(folder.join("package-lock.json")).context("cannot read interop/package-lock.json")?;
    let installed = folder.join("node_modules/.installed-lock.json");
    if fs::read(&installed).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    succeed(Command::new("npm").args(["ci", "--loglevel=error"]).current_dir(folder))?;
    Ok(fs::write(installed, lock)?)
}

/// Returns the S3 server's program, or nothing if it cannot be had.
fn install_seaweedfs(target: &Path) -> anyhow::Result<Option<PathBuf>> {
    let prefix = target.join(format!("seaweedfs-{SEAWEEDFS_VERSION}"));
    let weed = prefix.join("bin/weed");
    if weed.exists() {
        return Ok(Some(weed));
    }
    let mut create = Command::new("micromamba");
    create.args(["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]);
    match create.arg(prefix).arg(format!("seaweedfs={SEAWEEDFS_VERSION}")).status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            eprintln!("note: `micromamba` is missing, so SeaweedFS is not installed and the hub is not tested on S3");
            Ok(None)
        }
        status => {
            ensure!(status.context("cannot start `micromamba`")?.success(), "`micromamba` could not install SeaweedFS");
            Ok(Some(weed))
        }
    }
}

/// Builds the workspace's programs, and returns Cargo's messages.
pub(crate) fn build() -> anyhow::Result<Vec<Value>> {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--locked", "--workspace", "--bin=cairn", "--example=serve"])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(output.status.success(), "the build failed");
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

pub(crate) fn executable(messages: &[Value], name: &str) -> anyhow::Result<PathBuf> {
    let mut of_target = messages.iter().filter(|message| message["target"]["name"] == name);
    let path = of_target.find_map(|message| message["executable"].as_str());
    path.map(PathBuf::from).with_context(|| format!("cargo built no program named `{name}`"))
}

/// Node.js with no network but loopback, where the system can arrange that.
fn node_offline(folder: &Path) -> Command {
    let offline = folder.join("offline");
    if !Command::new(&offline).arg("true").output().is_ok_and(|probe| probe.status.success()) {
        eprintln!("note: this system gives no network namespace, so the suites run with the network in reach");
        return Command::new("node");
    }
    let mut command = Command::new(offline);
    command.arg("node");
    command
}

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let status = command.status().with_context(|| format!("cannot start `{program}`; is Node.js 20 installed?"))?;
    ensure!(status.success(), "`{program}` failed ({status})");
    Ok(())
}
