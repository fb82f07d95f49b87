//! Renews `crates/cli/order.ld`.

use std::path::PathBuf;

use anyhow::Context;

use crate::programs::{Built, interop_folder, node_offline, succeed};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Watch this release build, which must have its symbols, in place of a fresh one
    #[arg(long, value_name = "PROGRAM")]
    agent: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let mut node = node_offline().context("this needs a network namespace")?;
    let cairn = match &args.agent {
        Some(agent) => std::path::absolute(agent)?,
        None => Built::release_with_symbols()?.executable("cairn")?,
    };
    let script = interop_folder().with_file_name("crates/cli/order.ld");
    succeed(node.arg(interop_folder().join("bench/order.mjs")).arg(cairn).arg(script))
}
