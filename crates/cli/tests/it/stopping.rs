use std::process::{Command, Stdio};

use cairn_testkit::{Step, World};
use rustix::process::Signal;

use crate::support::{Cairn, Running, eventually, scripted};

/// Starts a grandchild that ignores SIGTERM, and writes its id to `pid`.
pub(crate) const STUBBORN: &str =
    "sh -c 'trap \"\" TERM HUP; echo $$ > pid.new; mv pid.new pid; exec sleep 300'; echo after";

pub(crate) fn is_alive(world: &World) -> bool {
    is_running(&world.read("pid"))
}

pub(crate) fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn a_signal_aborts_the_turn_ends_its_commands_and_leaves_the_session_usable() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (model, world) = scripted([Step::bash(STUBBORN), Step::says("Still here.")]);
        let running = world.start(&["run", "Go"]);
        eventually("the command", || world.path("pid").exists());
        assert!(is_alive(&world));
        running.signal(signal);
        running.wait().exits(130);
        eventually("the command to end", || !is_alive(&world));
        assert_eq!(world.cairn(&["run", "--continue", "Again"]).success().stdout, "Still here.\n");
        assert_eq!(model.request(1).results().len(), 1);
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let gate = cairn_testkit::Gate::new();
    let (model, world) = scripted([Step::says("Done.").after(&gate)]);
    let running = Running::start(
        world
            .command("nohup")
            .args([crate::support::PROGRAM, "run", "Go"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    );
    model.request(0);
    running.signal(Signal::HUP);
    gate.release();
    assert_eq!(running.wait().success().stdout, "Done.\n");
}

#[test]
fn the_work_is_finished_though_nobody_reads_the_output() {
    let (_model, world) = scripted([Step::bash("touch made").text("First."), Step::says("Done.")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Running::start(world.program(&["run", "Go"]).stdout(writer.try_clone().unwrap()).stderr(writer)).wait().success();
    assert!(world.path("made").exists());
}

#[test]
fn a_stalled_reader_does_not_keep_a_signal_from_working() {
    let (model, world) =
        scripted([Step::bash("true").text("x".repeat(300_000)).chunk(100_000), Step::default().hang()]);
    let (_reader, writer) = std::io::pipe().unwrap();
    let running = Running::start(world.program(&["run", "Go"]).stdout(writer));
    model.request(1);
    running.signal(Signal::INT);
    running.wait().exits(130);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let (_model, world) = scripted([Step::says("Done.")]);
    let full = std::fs::File::create("/dev/full").unwrap();
    Running::start(world.program(&["run", "Go"]).stdout(full)).wait().exits(1).says("Cannot write the output");
}

#[test]
fn a_child_that_leaves_the_session_with_the_output_does_not_hold_the_command() {
    let leave = "perl -MPOSIX -e 'setsid; select undef, undef, undef, 0.05 while -e \"stay\"' & echo ok";
    let (model, world) = scripted([Step::bash(leave), Step::says("Done.")]);
    world.write("stay", "");
    world.cairn(&["run", "Go"]).success();
    assert_eq!(model.request(1).results()[0].output, "ok\n");
}
