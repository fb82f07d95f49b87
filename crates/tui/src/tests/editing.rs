use unicode_segmentation::UnicodeSegmentation;

use super::fixture::*;
use crate::effect::{Effect, Input};
use crate::text::{plain, span, width, wrap};

#[test]
fn the_usual_keys_edit_and_undo_by_the_word() {
    let mut ui = home();
    ui.write("one two three");
    for (keys, text) in [
        ("ctrl+w", "one two "),
        ("ctrl+a ctrl+y", "threeone two "),
        ("alt+d", "three two "),
        ("ctrl+- ctrl+- ctrl+-", "one two three"),
        ("ctrl+-", "one two "),
        ("ctrl+.", "one two three"),
        ("shift+left shift+left x", "one two thrx"),
        ("alt+b ctrl+j up ctrl+k", "\nthrx"),
        ("ctrl+c", ""),
        ("ctrl+-", "\nthrx"),
    ] {
        ui.press(keys);
        assert_eq!(ui.app.prompt.text(), text, "after {keys}");
    }
}

#[test]
fn a_folded_paste_is_deleted_as_one_and_can_be_expanded() {
    let mut ui = home();
    ui.input(Input::Paste("a\rb\r\nc\nd".into()));
    assert!(ui.screen(80, 20).contains("[pasted 4 lines]"));
    ui.press("backspace");
    assert!(ui.app.prompt.is_empty());
    ui.press("ctrl+- ctrl+x v");
    assert_eq!(ui.app.prompt.text(), "a\nb\nc\nd");
}

#[test]
fn a_private_use_character_is_not_taken_for_a_chip() {
    let mut ui = home();
    ui.input(Input::Paste("1\n2\n3\n4".into()));
    ui.write("\u{100000}");
    assert_eq!(ui.app.prompt.draft.expanded(), "1\n2\n3\n4\u{100000}");
}

#[test]
fn the_draft_is_saved_soon_after_a_change_and_then_nothing_wakes() {
    let mut ui = home();
    assert_eq!(ui.app.next_wake(), None);
    ui.write("half a thought");
    ui.wait(ui.app.next_wake().unwrap() - ui.now);
    assert!(matches!(ui.effects.last(), Some(Effect::SaveDraft(draft)) if draft.text == "half a thought"));
    assert_eq!(ui.app.next_wake(), None);
}

const PIECES: [&str; 12] =
    ["a", " ", "한", "語", "👩‍💻", "🇰🇷", "e\u{301}", "\u{301}", "\u{202f}", "\t", "\u{200d}", "1\n2\n3\n4"];

#[test]
fn random_editing_at_any_width_keeps_the_cursor_at_the_caret() {
    let keys = "left right up down alt+b alt+f home end backspace delete ctrl+w alt+d ctrl+u ctrl+k ctrl+y ctrl+- ctrl+. \
                ctrl+j shift+left shift+up shift+end ctrl+shift+d";
    let keys: Vec<&str> = keys.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(7);
    for columns in 1..=200 {
        let mut ui = opened(Vec::new());
        for _ in 0..25 {
            match random.bool() {
                true => ui.input(Input::Paste(random.choice(PIECES).unwrap().into())),
                false => ui.press(random.choice(&keys).unwrap()),
            }
            ui.frame(columns, 8);
        }
        // What is typed lands just before the cursor, or ends the row above it.
        ui.write(" §");
        ui.press("left");
        let frame = ui.frame(columns, 8);
        let caret = ui.app.prompt.text()[ui.app.prompt.cursor()..].graphemes(true).next().unwrap();
        match ui.cursor {
            Some(cursor) => assert_eq!(frame[cursor].symbol(), caret, "at {columns} columns"),
            None => assert!(columns < 9),
        }
    }
}

#[test]
fn wrapping_keeps_to_the_width_and_loses_only_spaces() {
    let mut random = fastrand::Rng::with_seed(8);
    for room in 2..60 {
        let text: String = (0..80).map(|_| random.choice(PIECES).unwrap()).collect();
        let lines: Vec<String> = wrap([span(&text, Default::default())], room).iter().map(plain).collect();
        assert!(lines.iter().all(|line| width(line) <= room || line.graphemes(true).count() == 1), "{lines:?}");
        assert_eq!(lines.concat().replace(' ', ""), text.replace([' ', '\n', '\t'], ""));
    }
}
