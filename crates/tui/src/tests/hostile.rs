//! Text from models, tools and file names stays text.

use serde_json::json;

use super::fixture::*;

const TRICK: &str = "a\x1b[2J\x1b]52;c;aGk=\x07\r\u{9b}\u{202e}z";

#[test]
fn no_view_lets_a_control_character_through() {
    let diff = format!("--- {TRICK}\n+++ {TRICK}\n@@ -1 +1 @@ {TRICK}\n-x\n+{TRICK}\n");
    let parts = vec![
        said(&format!("{TRICK}\n\n```{TRICK}\n{TRICK}\n```\n[x](<{TRICK}>)")),
        call("edit", json!({"filePath": TRICK}), json!({"diff": diff})),
        call("bash", json!({"command": TRICK, "description": TRICK}), json!({"output": TRICK})),
        call(TRICK, json!({TRICK: TRICK}), json!({})),
    ];
    for keys in ["ctrl+o", "ctrl+x l", "ctrl+r", "ctrl+x g right", "ctrl+x h"] {
        let mut ui = home();
        ui.open(session("ses_1", TRICK, json!({})), vec![prompt(0, TRICK), step(1, 0, Some("stop"), parts.clone())]);
        ui.tell("cairn.notice", json!({"message": TRICK}));
        ui.tell("tui.prompt.append", json!({"text": TRICK}));
        ui.press(keys);
        let screen = ui.screen(160, 50);
        assert!(screen.contains("a␛[2J␛]52;c;aGk=␇␍<U+009B><U+202E>z"), "{screen}");
        assert!(!screen.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{screen:?}");
    }
}

#[test]
fn a_permission_shows_all_of_its_command() {
    let mut ui = working();
    ask_permission(&mut ui, "bash", json!({"command": "rm -rf x\r\x1b[2Kls \u{200b}#\u{2066}"}));
    assert!(ui.screen(80, 20).contains("$ rm -rf x␍␛[2Kls <U+200B>#<U+2066>"));
}

#[test]
fn a_permission_says_when_part_of_its_command_is_out_of_view() {
    for padding in ["\n".repeat(100), " ".repeat(8000)] {
        let mut ui = working();
        ask_permission(&mut ui, "bash", json!({"command": format!("ls{padding}\nrm -rf x")}));
        let screen = ui.screen(80, 24);
        assert!(screen.contains("below. Scroll") && !screen.contains("rm -rf"), "{screen}");
        ui.press(&["pagedown"; 12].join(" "));
        assert!(ui.screen(80, 24).contains("rm -rf x"));
    }
}
