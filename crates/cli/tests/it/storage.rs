use std::path::PathBuf;

use cairn_testkit::{ScriptedModel, Step, World};
use rustix::process::Signal;

use crate::support::{Cairn, scripted};

fn database(world: &World) -> PathBuf {
    world.home().join(".local/share/cairn/cairn.db")
}

#[test]
fn sixteen_processes_can_start_together_on_an_empty_folder() {
    let model = ScriptedModel::with(|_| Step::says("Done."));
    let world = World::new(&model);
    let all: Vec<_> = (0..16).map(|_| world.start(&["run", "Go"])).collect();
    for running in all {
        assert_eq!(running.wait().success().stdout, "Done.\n");
    }
    assert_eq!(world.sessions().len(), 16);
}

#[test]
fn a_long_answer_in_many_pieces_is_printed_whole_and_takes_little_room() {
    let text: String = (0..125_000).map(|number| format!("{number:07} ")).collect();
    let (_model, world) = scripted([Step::says(&text).chunk(100).tokens(10, 10)]);
    assert!(world.cairn(&["run", "Go"]).success().stdout == format!("{}\n", text.trim_end()));
    assert!(database(&world).metadata().unwrap().len() < 5_000_000);
}

#[test]
fn a_damaged_database_is_named_and_kept() {
    let (_model, world) = scripted([]);
    let garbage = "not a database ".repeat(500);
    world.write(database(&world), &garbage);
    world.cairn(&["run", "Go"]).exits(1).says("cairn.db").says("Hint:");
    assert_eq!(world.read(database(&world)), garbage);
}

#[test]
fn after_a_kill_the_turn_can_be_resumed_without_repeating_a_command() {
    let (model, world) = scripted([Step::bash("echo once >> count"), Step::says("Half").hang(), Step::says("Done.")]);
    let running = world.start(&["run", "Go"]);
    model.request(1);
    running.signal(Signal::KILL);
    running.wait();
    assert!(world.cairn(&["session", "list"]).success().stdout.contains("(interrupted)"));
    assert!(world.cairn(&["run", "--continue"]).success().stdout.ends_with("Done.\n"));
    assert_eq!(world.read("count"), "once\n");
    world.cairn(&["run", "--continue"]).exits(2).says("no interrupted turn");
}

#[test]
fn after_a_kill_the_session_takes_a_new_prompt() {
    let (model, world) = scripted([Step::says("Half").hang(), Step::says("Done.")]);
    let running = world.start(&["run", "first-words"]);
    model.request(0);
    running.signal(Signal::KILL);
    running.wait();
    assert_eq!(world.cairn(&["run", "--continue", "Next"]).success().stdout, "Done.\n");
    assert!(model.request(1).mentions("first-words"));
}

#[test]
fn tools_that_meet_the_database_leave_its_locks_alone() {
    let looks = Step::calls("grep", serde_json::json!({"pattern": "SQLite", "path": "~/.local/share/cairn"}))
        .call("read", serde_json::json!({"filePath": "alias"}));
    let (_model, world) = scripted([looks, Step::says("Looked."), Step::says("Kept.")]);
    std::os::unix::fs::symlink(database(&world), world.path("alias")).unwrap();
    let server = world.start(&["serve", "--port", "0"]);
    let say = |text| world.cairn(&["run", "--attach", &server.address(), "--auto", "--continue", text]).success();
    say("Look").says("own database");
    // Were the locks gone, this process would remove the WAL as it closes.
    world.sessions();
    say("Go on");
    server.signal(Signal::KILL);
    server.wait();
    assert!(world.cairn(&["export"]).success().stdout.contains("Kept."));
}
