use std::process::Stdio;

use cairn_testkit::Step;

use crate::support::{Cairn, Running, scripted};

#[test]
fn piped_input_is_the_message_or_follows_it() {
    let (model, world) = scripted([Step::says("One."), Step::says("Two.")]);
    world.cairn_with_input(&["run"], "\u{feff}only piped").success();
    world.cairn_with_input(&["run", "Explain"], "this log").success();
    assert!(model.request(0).mentions("only piped") && !model.request(0).mentions("\u{feff}"));
    assert!(model.request(1).mentions("Explain\nthis log"));
}

#[test]
fn a_slow_producer_is_waited_for() {
    let (model, world) = scripted([Step::says("Read.")]);
    let mut running = Running::start(world.program(&["run", "Explain"]).stdin(Stdio::piped()));
    running.wait_for("--no-stdin");
    running.send("late data");
    running.close_input();
    running.wait().success();
    assert!(model.request(0).mentions("Explain\nlate data"));
}

#[test]
fn a_silent_pipe_is_left_with_a_warning_or_skipped() {
    let (_model, world) = scripted([Step::says("One."), Step::says("Two.")]);
    let with_open_pipe = |arguments| Running::start(world.program(arguments).stdin(Stdio::piped())).wait().success();
    assert!(!with_open_pipe(&["run", "--no-stdin", "Hi"]).stderr.contains("standard input"));
    assert_eq!(with_open_pipe(&["run", "Hi"]).says("Nothing came on standard input").stdout, "Two.\n");
}

#[test]
fn endless_input_is_refused() {
    let (_model, world) = scripted([]);
    let zeros = std::fs::File::open("/dev/zero").unwrap();
    Running::start(world.program(&["run", "Hi"]).stdin(zeros)).wait().exits(2).says("over 16 MiB");
}

#[test]
fn files_are_attached_whether_the_message_comes_first_or_last() {
    let (model, world) = scripted([Step::says("One."), Step::says("Two.")]);
    let world = world.file("a b#.txt", "alpha-content").file("c.txt", "gamma-content");
    world.cairn(&["run", "Compare them", "-f", "a b#.txt", "c.txt"]).success();
    world.cairn(&["run", "-f", "a b#.txt", "-f", "c.txt", "Compare", "them"]).success();
    for request in model.requests() {
        assert!(["alpha-content", "gamma-content", "Compare them"].iter().all(|text| request.mentions(text)));
    }
    world.cairn(&["run", "-f", "c.txt", "-f", "missing.txt", "Hi"]).exits(1).says("Cannot attach missing.txt");
    assert_eq!(world.sessions().len(), 2);
}

#[test]
fn utf_16_on_standard_input_is_refused_by_its_name() {
    let (model, world) = scripted([]);
    world.write("prompt.txt", b"\xff\xfeH\0i\0");
    let file = std::fs::File::open(world.path("prompt.txt")).unwrap();
    Running::start(world.program(&["run"]).stdin(file)).wait().exits(2).says("UTF-16").says("iconv");
    assert!(model.requests().is_empty());
}
