//! Lists the functions that ordinary use of Cairn runs, for the linker to place together.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use cairn_testkit::{ScriptedModel, Step, Terminal, World};
use serde_json::json;

use crate::programs::{Built, succeed, workspace_folder};

const LIST: &str = "crates/cli/common_functions.txt";
const ANSWER: &str = "# Result\n\n- The **greeting** is in `lib.rs`:\n\n```rust\nfn greet() {}\n```\n\nAll done.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use this release build, which must have its symbols, in place of building one
    #[arg(long)]
    program: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "this task needs Linux on x86-64");
    let tracer = Built::function_tracer()?.library("function_tracer")?;
    let program = match &args.program {
        Some(path) => path.canonicalize()?,
        None => Built::release_with_symbols()?.executable("cairn")?,
    };
    let functions = rust_functions(&program)?;
    let mut map = vec![0; functions.iter().map(|(address, _)| address + 1).max().context("it has no symbols")?];
    functions.iter().for_each(|(address, _)| map[*address] = 1);

    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, map)?;
    use_cairn(|world| {
        let mut command = world.command(&program);
        command.env("LD_PRELOAD", &tracer).env("FUNCTION_MAP", file.path());
        command
    })?;
    let map = fs::read(&file)?;
    let have_run = functions.iter().filter(|(address, _)| map[*address] == 0);
    let patterns: BTreeSet<_> = have_run.map(|(_, symbol)| pattern(symbol) + "\n").collect();
    println!("{} functions are listed in {LIST}.", patterns.len());
    Ok(fs::write(workspace_folder().join(LIST), String::from_iter(patterns))?)
}

/// The address and symbol of each. The code of C libraries is compact already.
fn rust_functions(program: &Path) -> anyhow::Result<Vec<(usize, String)>> {
    let listed = Command::new("nm").arg(program).output().context("cannot start `nm`; are binutils installed?")?;
    let function = |line: &str| {
        let (address, symbol) = line.split_once(" t ").or_else(|| line.split_once(" T "))?;
        symbol.starts_with("_ZN").then_some((usize::from_str_radix(address, 16).ok()?, symbol.to_owned()))
    };
    Ok(String::from_utf8(listed.stdout)?.lines().filter_map(function).collect())
}

/// A symbol ends with a hash, which changes with every version of the compiler and of the crates. Without it, the pattern
/// stays valid, and matches all instances of a generic function.
fn pattern(symbol: &str) -> String {
    match symbol.rsplit_once("17h") {
        // These have their type in their name, and would be a quarter of the list.
        _ if symbol.contains("drop_in_place") => "_ZN4core3ptr*drop_in_place*".to_owned(),
        Some((name, _hash)) => format!("{name}17h*"),
        None => symbol.to_owned(),
    }
}

/// Does a task with `run`, continues it in the terminal interface, and does another through a server.
fn use_cairn(cairn: impl Fn(&World) -> Command) -> anyhow::Result<()> {
    let model = ScriptedModel::start((0..3).flat_map(task));
    let world = World::new(&model).file("lib.rs", "fn greet() {}\n".repeat(1000)).with_git();
    succeed(cairn(&world).args(["run", "Greet"]))?;

    let mut terminal = Terminal::start(cairn(&world).arg("--continue"), 120, 40);
    terminal.wait_for("Task 0");
    terminal.send("Again\r");
    terminal.wait_for("Task 1");
    terminal.wait_for_no("interrupt");
    terminal.send("/exit\r");
    terminal.wait();

    let mut server = cairn(&world).args(["serve", "--port", "0"]).stdout(Stdio::piped()).spawn()?;
    let first_line = server.stdout.as_mut().and_then(|output| BufReader::new(output).lines().next()?.ok());
    let address = first_line.as_ref().and_then(|line| line.rsplit(' ').next()).context("the server did not start")?;
    let attached = succeed(cairn(&world).args(["run", "--attach", address, "Once more"]));
    server.kill()?;
    server.wait()?;
    attached
}

fn task(number: usize) -> [Step; 6] {
    let (file, todo) =
        (format!("new{number}.rs"), json!({"content": "Greet", "status": "pending", "priority": "high"}));
    [
        Step::calls("grep", json!({"pattern": "fn \\w+"}))
            .reasoning("Look first.")
            .call("glob", json!({"pattern": "*.rs"})),
        Step::calls("read", json!({"filePath": "lib.rs", "limit": 50})).call("todowrite", json!({"todos": [todo]})),
        Step::calls("write", json!({"filePath": file, "content": "fn hello() {}\n".repeat(500) + "// End\n"})),
        Step::calls("edit", json!({"filePath": file, "oldString": "// End", "newString": "// The end"})),
        Step::bash("git diff | head").call("bash", json!({"command": "echo '// More' >> lib.rs && mkdir -p out"})),
        Step::says(format!("{ANSWER} Task {number}")),
    ]
}
