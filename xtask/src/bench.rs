//! Runs the benchmarks in `interop/bench`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::programs::{Built, interop_folder, node_offline, succeed};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Compare Cairn with itself at ten or more times the size, in place of the peers
    #[arg(long)]
    scale: bool,
    /// Put loads on Cairn that are too large or too long for a test, in place of the peers
    #[arg(long, conflicts_with = "scale")]
    loads: bool,
    /// Time commands that write many files, watched for undo and plain, in place of the peers
    #[arg(long, conflicts_with_all = ["scale", "loads"])]
    recording: bool,
    /// Add two programs that do next to nothing, one of them with Cairn's sandbox, to show what no agent can avoid
    #[arg(long, conflicts_with_all = ["scale", "loads", "recording"])]
    floor: bool,
    /// Only these pieces of work, such as start,session
    #[arg(long, value_name = "NAMES")]
    only: Option<String>,
    /// Measure this program in place of a fresh release build
    #[arg(long, value_name = "PROGRAM")]
    agent: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let folder = interop_folder().join("bench");
    let mut node =
        node_offline().context("the benchmark needs a network namespace, or the peers call their vendors")?;
    let cairn = std::path::absolute(args.agent.clone().map_or_else(|| Built::release()?.executable("cairn"), Ok)?)?;
    let alone = [(args.scale, "scale.mjs"), (args.loads, "loads.mjs"), (args.recording, "recording.mjs")];
    if let Some((_, script)) = alone.into_iter().find(|(is_chosen, _)| *is_chosen) {
        node.arg(folder.join(script)).arg(cairn);
    } else {
        let minimal = args.floor.then(|| Built::minimal_agent()?.executable("minimal_agent")).transpose()?;
        let floors = minimal.into_iter().flat_map(|path| [("floor", path.clone()), ("guardedFloor", path)]);
        let programs = [("cairn", cairn)].into_iter().chain(floors).chain(install_peers(&folder.join("peers"))?);
        node.arg(folder.join("main.mjs")).args(programs.map(|(name, path)| format!("{name}={}", path.display())));
    }
    succeed(node.args(args.only.iter().flat_map(|only| ["--only", only])))
}

/// Returns the native executables, so that their Node.js launchers are not part of the measurement.
fn install_peers(folder: &Path) -> anyhow::Result<Vec<(&'static str, PathBuf)>> {
    succeed(Command::new("npm").args(["install", "--loglevel=error"]).current_dir(folder))?;
    let machine = std::env::consts::ARCH;
    let arch = if machine == "aarch64" { "arm64" } else { "x64" };
    let codex = format!("@openai/codex-linux-{arch}/vendor/{machine}-unknown-linux-musl/bin/codex");
    let opencode = format!("opencode-linux-{arch}/bin/opencode");
    let mut peers = vec![("opencode", opencode.as_str()), ("codex", codex.as_str())];
    if arch == "x64" {
        peers.extend([
            ("opencode2", "@opencode/cli-linux-x64/bin/opencode"),
            ("jcode", "@1jehuang/jcode-linux-x64/bin/jcode"),
            ("goose", "@aaif/goose-binary-linux-x64/bin/goose"),
        ]);
    }
    Ok(peers.into_iter().map(|(name, path)| (name, folder.join("node_modules").join(path))).collect())
}
