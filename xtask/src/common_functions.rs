//! Lists the functions that ordinary use of Cairn runs, for the linker to place together. The tasks that it
//! traces are an example of `testkit`, since a package cannot depend on that crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::programs::{Built, succeed, workspace_folder};

const LIST: &str = "crates/cli/common_functions.txt";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use this release build, which must have its symbols, in place of building one
    #[arg(long)]
    program: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "this task needs Linux on x86-64");
    let built = Built::function_tracer()?;
    let tracer = built.library("function_tracer")?;
    let program = match &args.program {
        Some(path) => path.canonicalize()?,
        None => Built::release_with_symbols()?.executable("cairn")?,
    };
    let functions = rust_functions(&program)?;
    let mut map = vec![0; functions.iter().map(|(address, _)| address + 1).max().context("it has no symbols")?];
    functions.iter().for_each(|(address, _)| map[*address] = 1);

    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, map)?;
    let variables = [format!("LD_PRELOAD={}", tracer.display()), format!("FUNCTION_MAP={}", file.path().display())];
    let (mut listed, mut unlisted) = (Vec::new(), functions);
    // The functions of a start come first in the list, so that a start maps few pages.
    for tasks in ["start", "all"] {
        succeed(Command::new(built.executable("ordinary_use")?).arg(tasks).arg(&program).args(&variables))?;
        let map = fs::read(&file)?;
        let have_run = unlisted.extract_if(.., |(address, _)| map[*address] == 0);
        listed.extend(BTreeSet::from_iter(have_run.map(|(_, symbol)| symbol + "\n")));
    }
    println!("{} functions are listed in {LIST}.", listed.len());
    Ok(fs::write(workspace_folder().join(LIST), listed.concat())?)
}

/// The address and symbol of each. The code of C libraries is compact already.
fn rust_functions(program: &Path) -> anyhow::Result<Vec<(usize, String)>> {
    let listed = Command::new("nm").arg(program).output().context("cannot start `nm`; are binutils installed?")?;
    let function = |line: &str| {
        let (address, symbol) = line.split_once(" t ").or_else(|| line.split_once(" T "))?;
        (symbol.starts_with("_ZN") || symbol.starts_with("_R"))
            .then_some((usize::from_str_radix(address, 16).ok()?, symbol.to_owned()))
    };
    Ok(String::from_utf8(listed.stdout)?.lines().filter_map(function).collect())
}
