//! Reviewing a session's changes by hunk.

use cairn_protocol::{ReviewDecision, SessionId};
use serde_json::{Value, json};

use super::check;
use super::fixture::*;
use crate::effect::{ApiReply, DiffSource, Effect, Request};
use crate::headless::Headless;

const FIRST: &str = "@@ -1,2 +1,3 @@\n use a;\n+use b;\n use c;\n";

fn own() -> SessionId {
    typed(json!("ses_1"))
}

fn hunk(id: &str, patch: &str) -> Value {
    json!({"id": id, "patch": patch, "kept": false, "unchecked": id == "b"})
}

/// The second hunk, when its first line has this number.
fn second(line: u32) -> Value {
    hunk("b", &format!("@@ -20,3 +{line},3 @@ fn parse\n let a = 1;\n-let b = 2;\n+let b = 3;\n a + b\n"))
}

fn answer(ui: &mut Headless, hunks: Vec<Value>) {
    assert!(ui.requests().contains(&Request::Diff(DiffSource::Session(own()))));
    let files = json!([{"file": "src/lib.rs", "status": "modified", "hunks": hunks},
        {"file": "logo.png", "status": "added", "hunks": [hunk("c", "")]}]);
    ui.input(ApiReply::Review(own(), typed(json!({"files": files}))).into());
}

fn reviewing() -> Headless {
    let mut ui = worked();
    ui.command("/diff");
    answer(&mut ui, vec![hunk("a", FIRST), second(21)]);
    ui
}

fn decision(keep: &[&str], take_back: &[&str]) -> ReviewDecision {
    typed(json!({"keep": keep, "takeBack": take_back}))
}

fn comment(ui: &mut Headless, text: &str, key: &str) {
    ui.press("c");
    ui.write(text);
    ui.press(key);
}

#[test]
fn hunks_and_files_are_kept_and_taken_back() {
    let mut ui = reviewing();
    ui.press("y");
    comment(&mut ui, "Why three?", "enter");
    assert_eq!(ui.requests(), [Request::Decide(own(), decision(&["a"], &[]))]);
    check("review", &mut ui, 24);
    for (keys, expected) in [
        ("n x x", decision(&[], &["c"])),
        ("p m", decision(&["a", "b"], &[])),
        ("p shift+x", decision(&[], &["a", "b"])),
    ] {
        let mut ui = reviewing();
        ui.press(keys);
        assert_eq!(ui.requests(), [Request::Decide(own(), expected)], "{keys}");
    }
    let mut ui = reviewing();
    ui.press("x");
    let request = ui.requests().remove(0);
    ui.fail(request);
    answer(&mut ui, vec![hunk("a", FIRST), second(21)]);
    ui.press("x tab x");
    let again = Request::Decide(own(), decision(&[], &["a"]));
    assert_eq!(ui.requests(), [again, Request::Diff(DiffSource::WorkingTree)]);
}

#[test]
fn a_comment_survives_until_it_is_sent_and_follows_its_line() {
    let mut ui = reviewing();
    comment(&mut ui, "Not needed", "esc");
    ui.press("] up");
    comment(&mut ui, "Keep this", "enter");
    ui.press("down");
    comment(&mut ui, "Why three?", "enter");
    assert_eq!((ui.effects.last(), ui.app.comments().0.len()), (Some(&Effect::SyncComments), 3));
    ui.press("q");
    ui.shows("3 comments not sent yet");
    ui.command("/diff");
    answer(&mut ui, vec![second(20)]);
    ui.shows("On a line that has changed since, and was `use b;`: Not needed");
    ui.press("s");
    check("review_comments", &mut ui, 16);
    ui.press("enter s enter");
    let [request @ Request::SendComments { input, comments, .. }] = &ui.requests()[..] else { panic!("one request") };
    let places: Vec<_> = input.comments.iter().map(|it| (it.line, it.removed)).collect();
    assert_eq!(places, [(2, false), (21, true), (21, false)]);
    ui.fail(request.clone());
    ui.shows("s send 3 comments");
    ui.press("s enter");
    assert_eq!(ui.requests(), std::slice::from_ref(request));
    ui.effects.clear();
    ui.input(ApiReply::CommentsSent(comments.clone()).into());
    assert!(ui.app.screen.is_none() && ui.effects.contains(&Effect::SyncComments) && ui.app.comments().0.is_empty());
}

#[test]
fn a_comment_is_edited_and_deleted() {
    let mut ui = reviewing();
    comment(&mut ui, "One", "enter");
    comment(&mut ui, " more", "enter");
    ui.shows("▌ One more");
    ui.press("c ctrl+u esc s down ctrl+d");
    assert_eq!(ui.app.ui.comments.0.len(), 1);
    ui.press("ctrl+d");
    assert_eq!(ui.app.ui.comments.0, []);
}

#[test]
fn the_cursor_stays_in_view() {
    let mut ui = worked();
    ui.command("/diff");
    let lines: String = (1..=99).map(|number| format!("+line {number}.\n")).collect();
    answer(&mut ui, vec![hunk("a", &format!("@@ -0,0 +1,99 @@\n{lines}"))]);
    for (number, key) in (1..99).map(|it| (it, "down")).chain((2..=99).rev().map(|it| (it, "up"))) {
        ui.shows(&format!("›{number:>2} + line {number}."));
        ui.press(key);
    }
    ui.press("pagedown pagedown");
    assert!(!ui.screen(80, 30).contains("line 1."));
    ui.press("w");
    let [Request::Why { line, .. }] = ui.requests()[..] else { panic!("no line was traced") };
    ui.shows(&format!("›{line} + line {line}."));
}

fn trace(ui: &mut Headless, text: &str, step: Option<(&str, &str)>) {
    ui.press("w");
    let Some(Request::Why { file, line: 2, code }) = ui.requests().pop() else { panic!("line 2 was not traced") };
    let steps = step.map(|(session, message)| {
        json!({"sessionID": session, "title": "Imports", "messageID": message, "seq": 9, "prompt": "Sort the imports",
            "intent": "The parser needs b.", "model": "acme/large", "time": 0})
    });
    let lines = json!([{"number": 2, "text": text, "step": step.map(|_| 0), "uncertain": false}]);
    let why = typed(json!({"lines": lines, "steps": Vec::from_iter(steps)}));
    ui.input(ApiReply::Why { file, code, why }.into());
}

#[test]
fn one_key_goes_to_the_step_that_wrote_a_line() {
    let mut ui = reviewing();
    trace(&mut ui, "use b;", None);
    ui.shows("The agent did not write this line");
    trace(&mut ui, "use z;", Some(("ses_1", "msg_3")));
    ui.shows("The file has changed since this diff");
    ui.wait(60_000);
    trace(&mut ui, "use b;", Some(("ses_1", "msg_3")));
    assert_eq!(ui.answer_diffs(|_| changes()), [DiffSource::Step(own(), typed(json!("msg_3")))]);
    check("review_why", &mut ui, 28);
    ui.press("esc");
    ui.shows("› 2 + use b;");

    trace(&mut ui, "use b;", Some(("ses_2", "msg_7")));
    let page = cairn_client::MessagePage { messages: vec![prompt(0, "Other")], older: None };
    ui.input(ApiReply::Messages { session: typed(json!("ses_2")), before: None, page }.into());
    ui.shows("It is no longer part of its session's");
    ui.press("esc");
    ui.shows("› 2 + use b;");
    assert_eq!(ui.app.session_id(), Some(&own()));
}
