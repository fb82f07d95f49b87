//! Two Cairn processes in one project, and what happens to commands when Cairn is killed.

use std::os::unix::process::CommandExt;

use cairn_testkit::{ScriptedModel, Step, World};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::{Cairn, Running, eventually, scripted};

#[test]
fn two_processes_that_edit_one_file_lose_no_edit() {
    let lines = |word: &str| String::from_iter((0..200).map(|n| format!("{word} {n}.\n")));
    let edit = |n| json!({"filePath": "f", "oldString": format!("old {n}."), "newString": format!("new {n}.")});
    let model = |first| {
        let step =
            (first + 1..first + 100).fold(Step::calls("edit", edit(first)), |step, n| step.call("edit", edit(n)));
        ScriptedModel::start([step, Step::says("Done")])
    };
    let models = [model(0), model(100)];
    let (world, other) = (World::new(&models[0]).file("f", lines("old")), World::new(&models[1]));
    let mut second = world.program(&["run", "--title", "Second", "Edit"]);
    second.env("CAIRN_CONFIG_CONTENT", other.read("opencode.json"));
    let running = [world.start(&["run", "--title", "First", "Edit"]), Running::start(&mut second)];
    running.into_iter().for_each(|running| _ = running.wait().success());
    assert_eq!(world.read("f"), lines("new"));
    assert_eq!(world.project().read_dir().unwrap().count(), 2);
}

/// A zombie counts as ended, since a container may have no process that collects it.
fn is_running(pid: &str) -> bool {
    let listed = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    listed.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn commands_end_by_themselves_when_cairns_process_group_is_killed() {
    let own_group = if cfg!(target_os = "linux") { "timeout 600" } else { "" };
    let (_model, world) = scripted([
        Step::bash("echo $OPENCODE_PID > cairn"),
        Step::bash("sleep 600 >/dev/null 2>&1 & echo $! > left"),
        Step::bash(&format!("{own_group} sleep 600 & echo $! > grouped; trap '' TERM; echo $$ > running; sleep 600")),
    ]);
    let running = Running::start(world.program(&["run", "--auto", "Go"]).process_group(0));
    eventually("the command", || std::fs::read(world.path("running")).is_ok_and(|pid| pid.ends_with(b"\n")));
    let pids = ["left", "grouped", "running"].map(|name| world.read(name));
    assert!(pids.iter().all(|pid| is_running(pid)));
    kill_process_group(Pid::from_raw(world.read("cairn").trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    running.wait();
    eventually("the commands' end", || !pids.iter().any(|pid| is_running(pid)));
}
