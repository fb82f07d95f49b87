use cairn_testkit::Step;
use serde_json::json;

use super::*;
use crate::stopping::is_running;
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

#[test]
fn input_is_not_held_back_if_it_arrives_with_a_change_of_size_or_is_long() {
    let (_model, world) = world([]);
    let mut terminal = open(&world, &[]);
    for count in 1..=40 {
        terminal.resize(100 + count % 2, 30);
        terminal.send("z");
        terminal.wait_for(&format!("› {}", "z".repeat(count.into())));
    }
    terminal.send(&format!("{}END", " word".repeat(600)));
    terminal.wait_for("END");
}

#[test]
fn a_window_that_changed_during_a_suspension_is_repainted_at_its_new_size() {
    let (_model, world) = world([]);
    let mut shell = world.command("bash");
    shell.args(["--norc", "-i"]).env("PS1", "shell> ").env("CAIRN", PROGRAM);
    let mut terminal = Terminal::start(&shell, 100, 36);
    terminal.send("$CAIRN\r");
    terminal.wait_for("build · Scripted");
    terminal.send("draft\x1a");
    terminal.wait_for("Stopped");
    terminal.resize(50, 14);
    terminal.send("fg\r");
    terminal.wait_until("the prompt, as wide as the window", |screen| {
        screen.rows(0, 50).any(|row| row.contains("› draft") && row.trim_end().ends_with('│'))
    });
}

#[test]
fn a_terminal_that_closes_takes_commands_and_servers_with_it() {
    let stubborn = |name| format!("trap '' TERM HUP; echo $$ > {name}.new; mv {name}.new {name}; exec sleep 300");
    let write = Step::calls("write", json!({"filePath": "a.x", "content": "x"}));
    let (_model, world) = scripted([write, Step::bash(&stubborn("shell"))]);
    let world = trusted(world.config(json!({
        "mcp": {"mute": {"type": "local", "command": ["sh", "-c", stubborn("mcp")], "timeout": 300_000}},
        "lsp": {"mute": {"command": ["sh", "-c", stubborn("lsp")], "extensions": [".x"]}},
    })));
    world.cairn(&["trust"]).success();
    let mut terminal = open(&world, &[]);
    terminal.send("Go\r");
    let names = ["mcp", "lsp", "shell"];
    eventually("all three to start", || names.iter().all(|name| world.path(name).exists()));
    let pids = names.map(|name| world.read(name));
    assert!(pids.iter().all(|pid| is_running(pid)));
    signal(&terminal, Signal::HUP);
    assert_eq!(terminal.wait(), 130);
    eventually("all three to end", || !pids.iter().any(|pid| is_running(pid)));
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_listens_unless_a_port_is_given() {
    let listens = |pid: u32| {
        let tables = ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/{pid}/net/{name}")));
        let rows = tables.iter().flatten().flat_map(|table| table.lines());
        let rows = rows.map(|row| row.split_whitespace().collect::<Vec<_>>());
        let sockets: Vec<_> = rows.filter(|row| row[3] == "0A").map(|row| format!("socket:[{}]", row[9])).collect();
        let mut open = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flat_map(|fd| fd?.path().read_link());
        open.any(|file| sockets.iter().any(|socket| file.as_os_str() == socket.as_str()))
    };
    for arguments in [&["--prompt", "Go"][..], &["run", "Go"], &["--prompt", "Go", "--port", "0"]] {
        let (model, world) = world([Step::says("Working").hang()]);
        let terminal = Terminal::start(&program(&world, arguments), 100, 36);
        model.request(0);
        // The interface runs in a child of the process that was started.
        let pid = terminal.process_id();
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        let mut pids = children.split_whitespace().map(|child| child.parse().unwrap()).chain([pid]);
        assert_eq!(pids.any(listens), arguments.contains(&"--port"), "{arguments:?}");
    }
}
