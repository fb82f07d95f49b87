use cairn_testkit::Step;
use serde_json::json;

use super::*;
use crate::support::{Cairn, eventually};

#[test]
fn quitting_and_signals_restore_every_mode() {
    let (_model, world) = world([]);
    for (ending, code) in [(None, 0), (Some(Signal::TERM), 130), (Some(Signal::HUP), 130)] {
        let mut terminal = open(&world, &[]);
        assert!(!terminal.has_first_modes());
        match ending {
            Some(ending) => signal(&terminal, ending),
            None => terminal.send("/exit\r"),
        }
        assert_eq!(terminal.wait(), code);
        assert!(terminal.has_first_modes());
        let output = terminal.output();
        for mode in ["?1049", "?1000", "?1002", "?1006", "?1004", "?2004"] {
            assert!(output.rfind(&format!("{mode}l")) > output.rfind(&format!("{mode}h")), "{mode} is still on");
        }
        assert!(output.rfind("?25h") > output.rfind("?25l") && output.rfind("\x1b[<1u") > output.rfind("\x1b[>1u"));
    }
}

#[test]
fn the_cursor_is_at_the_caret_and_a_smaller_window_is_repainted() {
    let (_model, world) = world([]);
    let mut terminal = open(&world, &[]);
    terminal.send("한글 x\x1b[D");
    for columns in [100, 40] {
        terminal.resize(columns, 12);
        terminal.wait_until("the prompt, whole, with the cursor on the x", |screen| {
            let (row, column) = screen.cursor_position();
            let line = screen.rows(0, columns).nth(row.into()).unwrap_or_default();
            screen.cell(row, column).is_some_and(|cell| cell.contents() == "x") && line.trim_end().ends_with('│')
        });
    }
}

#[test]
fn the_terminals_answer_sets_the_colours_and_never_shows_as_text() {
    let (_model, world) = world([]);
    let mut terminal = start(program(&world, &[]).env("COLORTERM", "truecolor"));
    terminal.send("ab\x1b]11;rgb:ffff/ffff/ffff\x1b\\cd");
    terminal.wait_for("› abcd ");
    eventually("the light theme", || terminal.output().contains("48;2;251;250;247"));
}

#[test]
fn an_idle_interface_writes_nothing() {
    let (_model, world) = world([Step::says("Done.")]);
    let mut terminal = open(&world, &[]);
    ask(&mut terminal, "Go", "Done.");
    let mut length = 0;
    eventually("two seconds without output", || {
        std::thread::sleep(std::time::Duration::from_secs(2));
        std::mem::replace(&mut length, terminal.output().len()) == length
    });
}

#[test]
fn sequences_from_the_model_and_its_commands_stay_text() {
    let trick = "\x1b]52;c;aGk=\x07\x1b[?1049l";
    let (model, world) = world([Step::bash(r"printf '\033]52;c;aGk=\007'"), Step::says(format!("a{trick}b"))]);
    let _model = model.asides_with(move |_| Step::says(format!("Title{trick}")));
    let mut terminal = open(&world, &[]);
    ask(&mut terminal, "Go", "a␛]52;c;aGk=␇␛[?1049lb");
    eventually("the title", || terminal.output().contains("Cairn: Title"));
    assert!(!terminal.output().contains("\x1b]52") && !terminal.output().contains("\x1b[?1049l"));
}

#[test]
fn a_copy_that_nothing_confirms_says_so() {
    let (_model, world) = world([Step::says("hi")]);
    // On a Mac, this keeps the test away from the real clipboard.
    let mut terminal = start(program(&world, &[]).env("SSH_CONNECTION", "yes"));
    ask(&mut terminal, "Go", "◆ build");
    terminal.send(&format!("{LEADER}y"));
    terminal.wait_for("unconfirmed");
    assert!(terminal.output().contains("\x1b]52;c;aGk=\x07"));
}

#[test]
fn colour_and_the_mouse_can_be_turned_off() {
    let (_model, world) = world([]);
    world.write("tui.json", json!({"mouse": false}).to_string());
    let output = start(program(&world, &[]).env("NO_COLOR", "1")).output();
    assert!(["38;", "48;", "?1000h"].iter().all(|sequence| !output.contains(sequence)), "{output:?}");
}

#[test]
fn the_users_editor_rewrites_the_prompt() {
    let (_model, world) = world([]);
    let mut terminal = start(program(&world, &[]).env("EDITOR", "printf ' and more\\n' >>"));
    terminal.send(&format!("Some{LEADER}e"));
    terminal.wait_for("› Some and more");
}

#[test]
fn without_a_terminal_or_with_a_mistyped_command_it_says_what_to_do() {
    let (_model, world) = world([]);
    world.cairn(&[]).exits(2).says("use `cairn run`");
    world.cairn(&["sesion"]).exits(2).says("Did you mean `cairn session`?");
    world.cairn(&["--agent", "plan", "run", "Hi"]).exits(2).says("after its name");
}
