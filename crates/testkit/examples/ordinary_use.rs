//! Does a task with `run`, continues it in the terminal interface, and does another through a server.
//! With `start` in place of `all`, it only sends two prompts that need no tool. `cargo xtask common-functions` runs it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use cairn_testkit::{ScriptedModel, Step, Terminal, World};
use serde_json::json;

const ANSWER: &str = "# Result\n\n- The **greeting** is in `lib.rs`:\n\n```rust\nfn greet() {}\n```\n\nAll done.";

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [tasks, program, variables @ ..] = &arguments[..] else {
        bail!("usage: ordinary_use start|all PROGRAM [NAME=VALUE]...");
    };
    let cairn = |world: &World| {
        let mut command = world.command(program);
        command.envs(variables.iter().filter_map(|variable| variable.split_once('=')));
        command
    };
    if tasks == "start" {
        let model = ScriptedModel::start(["Hello.", "Hello again."].map(Step::says));
        let world = World::new(&model).with_git();
        succeed(cairn(&world).args(["run", "Greet"]))?;
        return succeed(cairn(&world).args(["run", "--continue", "Again"]));
    }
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

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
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
