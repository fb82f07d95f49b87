//! Another process works on the session that is on screen.

use cairn_testkit::{Gate, Step};
use serde_json::json;

use super::*;
use crate::support::Cairn;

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
fn work_and_an_undo_elsewhere_are_shown_without_a_key() {
    let gate = Gate::new();
    let (_model, world) = world([Step::says("First answer."), Step::says("Second answer.").hold(&gate)]);
    let mut terminal = open(&world, &[]);
    ask(&mut terminal, "One", "First answer.");
    let other = world.start(&["run", "--continue", "Two"]);
    assert!(terminal.wait_for("Second answer.").contains("esc interrupt"));
    gate.release();
    other.wait().success();
    let screen = terminal.wait_for("Ask anything");
    assert!(screen.contains("Second answer.") && screen.matches("◆ build").count() == 2, "{screen}");

    world.cairn(&["session", "undo"]).success();
    assert!(!terminal.wait_for("1 turn undone").contains("Second answer."));
}

#[test]
fn a_second_window_answers_steers_and_stops_a_turn_and_quits_without_a_question() {
    let gate = Gate::new();
    let (model, world) =
        scripted([Step::bash("touch one"), Step::says("Half way.").hold(&gate), Step::says("As you say.").hang()]);
    let world = trusted(world.config(json!({"permission": {"bash": "ask"}})));
    let owner = open(&world, &["--prompt", "Go"]);
    owner.wait_for("Run this command?");
    let mut second = Terminal::start(&program(&world, &["--continue"]), 100, 36);
    second.wait_for("Run this command?");
    second.send("\r");
    assert!(!owner.wait_for("Half way.").contains("Run this command?") && world.path("one").exists());
    second.wait_for("Half way.");

    second.send("Another name\r");
    owner.wait_for("next step  Another name");
    gate.release();
    second.wait_for("As you say.");
    assert!(model.request(2).prompt().ends_with("Another name"));

    let mut third = open(&world, &["--continue"]);
    third.wait_for("esc interrupt");
    third.send("\x03");
    assert_eq!(third.wait(), 0);
    second.send(&ESCAPE.repeat(2));
    [&owner, &second].into_iter().for_each(|window| wait_idle(window, "interrupted"));
}

#[test]
fn when_the_owner_is_killed_another_window_says_so_and_resumes() {
    let (_model, world) = scripted([Step::bash("echo once >> log"), Step::says("Carried on.")]);
    let world = trusted(world.config(json!({"permission": {"bash": "ask"}})));
    let owner = open(&world, &["--prompt", "Go"]);
    owner.wait_for("Run this command?");
    let mut second = Terminal::start(&program(&world, &["--continue"]), 100, 36);
    second.wait_for("Run this command?");
    signal(&owner, Signal::KILL);
    wait_idle(&second, "Cairn stopped before its work was done.");
    second.send("\r");
    second.wait_for("Run this command?");
    second.send("\r");
    second.wait_for("Carried on.");
    assert_eq!(world.read("log"), "once\n");
}

#[test]
fn comments_from_two_windows_are_all_there_in_the_next() {
    let write = Step::calls("write", serde_json::json!({"filePath": "a.txt", "content": "one line\nanother\n"}));
    let (_model, world) = world([write, Step::says("Written.")]);
    let mut first = open(&world, &[]);
    ask(&mut first, "Go", "Written.");
    let mut second = open(&world, &["--continue"]);
    second.wait_for("Written.");
    for (terminal, keys) in [(&mut first, "cRename it\r"), (&mut second, "\x1b[BcDrop it\r")] {
        terminal.send("/diff\r");
        terminal.wait_for("Hunk 1 of 1");
        terminal.send(&format!("{keys}q"));
        terminal.wait_for("not sent yet");
    }
    for mut terminal in [first, second] {
        signal(&terminal, Signal::TERM);
        terminal.wait();
    }
    open(&world, &["--continue"]).wait_for("2 comments not sent yet");
}
