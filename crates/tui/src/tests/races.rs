//! A race's board, and its attempts.

use cairn_protocol::{FileDiff, MergeSession, SessionId};
use serde_json::{Value, json};

use super::check;
use super::fixture::*;
use crate::Outcome;
use crate::effect::{ApiReply, DiffSource, Effect, Request};
use crate::headless::Headless;

fn attempt(number: usize) -> SessionId {
    typed(json!(format!("ses_a{number}")))
}

fn race(state: &str, attempts: [&str; 3]) -> Value {
    let attempts = (1..).zip(attempts).map(|(number, state): (u64, _)| {
        json!({"number": number, "sessionID": attempt(number as usize), "directory": format!("/copies/race-{number}"),
            "worktree": "race", "model": "anthropic/claude-sonnet-4-5", "state": state, "passed": state == "passed",
            "changes": {"additions": 6 * number, "deletions": 2, "files": number}, "changedTests": [], "from": 7,
            "cost": 0.25, "ended": (state == "passed" || state == "failed").then_some(EARLIER + 9000 * number)})
    });
    json!({"id": attempt(1), "directory": "/demo", "prompt": "Reject empty input", "check": "cargo test", "state": state,
        "started": EARLIER, "attempts": attempts.collect::<Vec<_>>(), "winner": null, "cost": 0.75})
}

fn finished() -> Value {
    let mut race = race("finished", ["failed", "passed", "passed"]);
    (race["winner"], race["judge"], race["reason"]) = (json!(attempt(2)), json!("acme/large"), json!("It is simpler."));
    (race["attempts"][1]["rank"], race["attempts"][2]["rank"]) = (json!(1), json!(2));
    race["attempts"][2]["changedTests"] = json!(["tests/parse.rs"]);
    race
}

fn diff(source: &DiffSource) -> Vec<FileDiff> {
    changes()[..if *source == DiffSource::Since(attempt(3), 7) { 2 } else { 1 }].to_vec()
}

fn started() -> Headless {
    let mut ui = opened(Vec::new());
    ui.command("/race --check 'cargo test' Reject empty input");
    assert!(matches!(&ui.requests()[..], [Request::Send { input, .. }] if input.text.starts_with("/race --check")));
    ui.input(ApiReply::RaceStarted(typed(race("running", ["working", "waiting", "checking"]))).into());
    ui
}

fn ask(ui: &mut Headless, session: SessionId) {
    let request = json!({"id": "per_1", "sessionID": session, "permission": "bash", "patterns": ["git push"],
        "always": [], "metadata": {"command": "git push"}});
    ui.tell("permission.asked", request);
}

#[test]
fn the_board_follows_the_race_to_its_winner() {
    let mut ui = started();
    assert!(matches!(&ui.effects[0], Effect::Follow(it) if it.current == "/demo" && it.others.len() == 3));
    assert_eq!(ui.answer_diffs(diff), [DiffSource::Since(attempt(1), 7)]);
    check("race_running", &mut ui, 20);
    ui.wait(400);
    assert_eq!(ui.app.next_wake(), Some(ui.now + 600));
    ui.tell("cairn.race.updated", json!({"info": finished()}));
    assert_eq!(ui.answer_diffs(diff), [DiffSource::Since(attempt(2), 7)]);
    check("race_finished", &mut ui, 24);
    assert_eq!(ui.app.next_wake(), None);
    ui.press("c");
    assert_eq!(ui.answer_diffs(diff), [DiffSource::Since(attempt(3), 7)]);
    check("race_compare", &mut ui, 26);
    ui.press("tab m");
    assert_eq!(ui.requests(), [Request::Merge(attempt(3), MergeSession::DRY_RUN)]);
    let report = json!({"files": ["src/lib.rs"], "conflicts": [], "leftOut": ["target/x"]});
    ui.input(ApiReply::Merge(attempt(3), typed(report)).into());
    check("race_merge", &mut ui, 14);
    ui.press("esc esc esc");
    ui.shows("Race  Attempt 2 wins");
}

#[test]
fn a_reply_does_not_replace_a_later_event() {
    let mut ui = opened(Vec::new());
    ui.command("/race Go");
    ui.tell("cairn.race.updated", json!({"info": finished()}));
    ui.input(ApiReply::RaceStarted(typed(race("running", ["working"; 3]))).into());
    ui.shows("Attempt 2 wins");
}

#[test]
fn an_attempt_is_opened_answered_and_left_for_the_board() {
    let mut ui = started();
    ask(&mut ui, attempt(2));
    ui.press("down");
    ui.shows("enter answer 2");
    ui.effects.clear();
    ui.press("enter");
    assert_eq!(ui.requests(), [Request::Open(attempt(2))]);
    ui.input(ApiReply::Open(session("ses_a2", "Attempt 2", json!({"directory": "/copies/race-2"}))).into());
    assert!(matches!(&ui.effects[0], Effect::Follow(it) if it.current == "/copies/race-2"));
    ui.wait(1000);
    check("race_attempt", &mut ui, 14);
    ui.press("enter");
    assert!(matches!(ui.requests().pop(), Some(Request::Permit(..))));
    ui.press("ctrl+x o");
    ui.shows("› 2");
    ui.press("q");
    assert_eq!(ui.app.session_id(), Some(&typed(json!("ses_1"))));
}

#[test]
fn automatic_approval_covers_the_users_race_and_no_other() {
    let is_approved = |ui: &mut Headless| {
        ui.app.auto_approve = true;
        ask(ui, attempt(2));
        ui.requests().iter().any(|request| matches!(request, Request::Permit(..)))
    };
    let mut ui = started();
    ui.press("q");
    assert!(is_approved(&mut ui));
    let mut ui = opened(Vec::new());
    ui.tell("cairn.race.updated", json!({"info": race("running", ["working"; 3])}));
    assert!(!is_approved(&mut ui));
}

#[test]
fn a_race_is_stopped_by_two_presses_and_resumed_by_one() {
    let mut ui = started();
    ui.effects.clear();
    ui.press("r s");
    assert_eq!(ui.requests(), []);
    ui.press("s");
    assert_eq!(ui.requests(), [Request::StopRace(attempt(1))]);
    ui.tell("server.reload", json!({}));
    assert!(ui.requests().contains(&Request::Race(attempt(1))));
    ui.input(ApiReply::Race(typed(race("interrupted", ["interrupted"; 3]))).into());
    ui.shows("r resume");
    ui.press("r");
    assert_eq!(ui.requests().pop(), Some(Request::ResumeRace(attempt(1))));
}

#[test]
fn quitting_offers_to_let_the_race_go_on_even_while_it_is_ranked() {
    let mut ui = started();
    ui.press("ctrl+d");
    assert_eq!(ui.requests().pop(), Some(Request::ActiveSessions));
    ui.input(ApiReply::ActiveSessions(Some(Vec::new())).into());
    ui.shows("A race is still running.");
    ui.press("enter");
    assert_eq!(ui.effects.pop(), Some(Effect::End(Outcome::Detach)));
}

#[test]
fn race_and_until_wait_for_their_text_and_race_alone_makes_no_session() {
    for (typed, text) in [("/unt", "/until "), ("/until", "/until "), ("/rac", "/race ")] {
        let mut ui = opened(Vec::new());
        ui.command(typed);
        assert_eq!((ui.requests(), ui.app.prompt.text()), (Vec::new(), text));
        ui.command("make");
        assert!(matches!(&ui.requests()[..], [Request::Send { input, .. }] if input.text == format!("{text}make")));
    }
    let mut ui = home();
    ui.command("/race");
    assert_eq!(ui.requests(), [Request::FindRace(None)]);
    ui.input(ApiReply::RaceFound(None).into());
    ui.shows("has had no race yet");
    assert_eq!(ui.app.prompt.text(), "/race ");
}

#[test]
fn the_selected_attempt_of_many_stays_in_view() {
    let mut many = finished();
    let numbered = |number: usize| {
        let mut attempt = many["attempts"][2].clone();
        (attempt["number"], attempt["sessionID"]) = (json!(number), json!(self::attempt(number)));
        attempt
    };
    many["attempts"] = (1..=16).map(numbered).collect();
    let mut ui = home();
    ui.input(ApiReply::RaceFound(Some(typed(many))).into());
    for number in 2..=16 {
        assert!(ui.screen(80, 20).contains(&format!("› {number} ")), "attempt {number}");
        ui.press("down");
    }
}

#[test]
fn comments_follow_a_winner_that_the_race_has_merged() {
    let (mut ui, mut race) = (started(), finished());
    let comment = json!({"session": attempt(2), "file": "a", "line": 1, "removed": false, "code": "x",
        "isOutdated": false, "text": "Rename it"});
    ui.input(crate::effect::Input::Comments(typed(json!([comment]))));
    race["merge"] =
        json!({"files": ["a"], "conflicts": [], "leftOut": [], "session": session("ses_merged", "Merged", json!({}))});
    ui.tell("cairn.race.updated", json!({"info": race}));
    ui.press("m");
    let merged: SessionId = typed(json!("ses_merged"));
    assert!(ui.requests().contains(&Request::Open(merged.clone())));
    assert_eq!(ui.app.comments().of(&merged).count(), 1);
}
