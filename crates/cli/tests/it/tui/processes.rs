//! Another process works on the session that is on screen.

use cairn_testkit::{Gate, Step};
use serde_json::json;

use super::*;
use crate::support::{Cairn, eventually};

const FOCUS: &str = "\x1b[I";
const OVERTAKEN: &str = "The session had changed elsewhere";

fn write(name: &str) -> Step {
    Step::calls("write", json!({"filePath": name, "content": "x"}))
}

#[test]
fn an_idle_interface_shows_the_turns_of_another_process_and_undoes_just_the_last() {
    let (_model, world) =
        world([write("one"), Step::says("First answer."), write("two"), Step::says("Second answer.")]);
    let mut terminal = open(&world, &[]);
    ask(&mut terminal, "One", "First answer.");
    world.cairn(&["run", "--continue", "Two"]).success();
    terminal.wait_for("Second answer.");
    terminal.send(&format!("{LEADER}u"));
    terminal.wait_for("1 turn undone");
    assert_eq!([world.path("one").exists(), world.path("two").exists()], [true, false]);
}

#[test]
fn nothing_is_done_to_a_session_that_has_moved_unseen() {
    for keys in [&format!("{LEADER}u"), &format!("{LEADER}r"), "/fork\r\r", "/compact\r", "Three\r"] {
        let (_model, world) = world([Step::says("First answer."), write("two"), Step::says("Second answer.")]);
        let mut terminal = open(&world, &[]);
        ask(&mut terminal, "One", "First answer.");
        // The title would otherwise be logged when the interface goes on.
        eventually("the title", || world.sessions()[0]["title"] == "Scripted aside");
        // Stopped, it cannot catch up before the keys come.
        signal(&terminal, Signal::STOP);
        world.cairn(&["run", "--continue", "Two"]).success();
        let log = world.cairn(&["log", "--jsonl"]).success().stdout;
        terminal.send(keys);
        signal(&terminal, Signal::CONT);
        terminal.wait_for(OVERTAKEN);
        terminal.send(ESCAPE);
        assert_eq!(terminal.wait_for("Second answer.").contains("› Three"), keys == "Three\r");
        assert_eq!(world.cairn(&["log", "--jsonl"]).success().stdout, log, "{keys:?}");
    }
}

#[test]
fn work_and_an_undo_elsewhere_are_shown_when_the_user_comes_back() {
    let gate = Gate::new();
    let (model, world) = world([Step::says("First answer."), Step::says("Second answer.").after(&gate)]);
    let mut terminal = open(&world, &[]);
    ask(&mut terminal, "One", "First answer.");
    let other = world.start(&["run", "--continue", "Two"]);
    model.request(1);
    terminal.send(FOCUS);
    terminal.wait_for("Another Cairn process is working on this session.");
    gate.release();
    other.wait().success();
    terminal.send(FOCUS);
    // What the first look asked for may bring the answer before the second look takes the note away.
    terminal.wait_until("the answer without the note", |screen| {
        screen.contents().contains("Second answer.") && !screen.contents().contains("Another Cairn process")
    });

    world.cairn(&["session", "undo"]).success();
    terminal.send(FOCUS);
    assert!(!terminal.wait_for("1 turn undone").contains("Second answer."));
}
