//! Taking part in a turn: steering it, asking about it, approving its plan and leaving it.

use cairn_client::{Error, MessagePage};
use cairn_protocol::Delivery;
use serde_json::json;

use super::fixture::*;
use crate::Outcome;
use crate::effect::{ApiReply, Effect, Input, Request, Resource};
use crate::headless::{Headless, PID};

#[test]
fn a_reply_that_was_read_before_a_crash_was_noticed_does_not_hide_it() {
    let mut ui = opened(Vec::new());
    let state = |interrupted: bool| session("ses_1", "Reject empty input", json!({"interrupted": interrupted}));
    ui.tell("session.updated", json!({"sessionID": "ses_1", "info": state(true)}));
    ui.input(ApiReply::Sessions(vec![state(false)]).into());
    ui.shows("Cairn stopped before its work was done.");

    // After events were missed, only a reply can tell the state.
    ui.event(cairn_protocol::EventKind::ServerReload {});
    ui.input(ApiReply::Sessions(vec![state(false)]).into());
    assert!(!ui.screen(80, 30).contains("Cairn stopped"));
}

fn ask_to_run(ui: &mut Headless, id: &str, command: &str) {
    let request = json!({"id": id, "sessionID": "ses_1", "permission": "bash", "patterns": [command], "always": [],
        "metadata": {"command": command}});
    ui.tell("permission.asked", request);
}

#[test]
fn a_paste_into_a_permission_request_is_a_reason_for_rejecting_it() {
    let mut ui = opened(Vec::new());
    ask_to_run(&mut ui, "per_1", "rm a");
    ui.input(Input::Paste("keep that file".into()));
    ui.press("enter");
    let reply = cairn_protocol::PermissionReply {
        reply: cairn_protocol::Reply::Reject,
        message: Some("keep that file".into()),
    };
    assert_eq!(ui.requests(), [Request::Permit(typed(json!("per_1")), reply)]);
}

#[test]
fn a_key_that_was_meant_for_a_request_answered_elsewhere_does_not_allow_the_next() {
    for reason in ["", "not that"] {
        let mut ui = opened(Vec::new());
        ask_to_run(&mut ui, "per_1", "touch a");
        ui.write(reason);
        ui.tell("permission.replied", json!({"sessionID": "ses_1", "requestID": "per_1", "reply": "once"}));
        ask_to_run(&mut ui, "per_2", "rm a");
        assert_eq!(ui.app.prompt.draft.text, reason);
        ui.press("enter");
        assert!(!ui.requests().iter().any(|request| matches!(request, Request::Permit(..))));
        ui.wait(5000);
        ui.shows("rm a");
    }
}

#[test]
fn a_prompt_that_returns_to_the_box_does_not_become_a_shell_command() {
    let mut ui = opened(Vec::new());
    ui.write("!git status");
    assert!(ui.app.prompt.draft.shell);
    ui.input(ApiReply::Withdrawn(Some(crate::editor::Draft::plain("rm a is what we must avoid"))).into());
    assert!(ui.app.prompt.draft.text.starts_with("rm a") && !ui.app.prompt.draft.shell);
}

#[test]
fn browsing_the_history_loses_neither_the_draft_nor_an_edit() {
    let mut ui = opened(Vec::new());
    ui.command("first");
    ui.input(ApiReply::Sent.into());
    ui.write("my draft");
    ui.press("up");
    ui.write(" again");
    ui.press("down up");
    assert_eq!(ui.app.prompt.draft.text, "first again");
    ui.press("enter");
    assert_eq!(ui.app.prompt.draft.text, "my draft");
}

fn texts(ui: &Headless) -> Vec<String> {
    ui.app.conversation.as_ref().unwrap().entries.iter().map(|entry| entry.text()).collect()
}

#[test]
fn enter_steers_and_the_other_key_queues() {
    let mut ui = working();
    for (keys, delivery) in [("enter", Delivery::Steer), ("ctrl+q", Delivery::Queue), ("ctrl+x enter", Delivery::Queue)]
    {
        ui.write("More");
        assert!(ui.screen(80, 20).contains("enter steer  ctrl+q queue"));
        ui.press(keys);
        assert!(matches!(&ui.requests()[..], [Request::Send { input, .. }] if input.delivery == Some(delivery)));
        ui.input(ApiReply::Sent.into());
    }
}

#[test]
fn a_steering_prompt_goes_before_earlier_queued_ones_live_and_after_a_reload() {
    let expected = ["Explain it", "It reads", "Now", "Later"];
    let mut ui = working();
    [queued(2, "Later"), steering(3, "Now")].into_iter().for_each(|message| announce(&mut ui, message));
    assert_eq!(texts(&ui), expected);
    ui.press("up");
    assert!(matches!(&ui.requests()[..], [Request::Withdraw { edit: Some(draft), .. }] if draft.text == "Now"));
    [prompt(3, "Now"), step(4, 3, None, vec![said("Yes")])].into_iter().for_each(|message| announce(&mut ui, message));
    assert_eq!(texts(&ui), ["Explain it", "It reads", "Now", "Yes", "Later"]);

    let answer = step(1, 0, None, vec![said("It reads")]);
    assert_eq!(texts(&opened(vec![prompt(0, "Explain it"), answer, queued(2, "Later"), steering(3, "Now")])), expected);
}

#[test]
fn quitting_asks_only_about_the_work_of_this_process() {
    let (quit, detach) = (Some(Outcome::Quit), Some(Outcome::Detach));
    for (pid, is_working, keys, outcome) in [
        (PID + 1, true, "", quit),
        (PID, true, "", None),
        (PID, true, "enter", detach),
        (PID, true, "tab enter", quit),
        (PID, true, "left enter", None),
        (PID, true, "esc", None),
        (PID, false, "enter", None),
        (PID, false, "left enter", quit),
    ] {
        let mut ui = working();
        ui.press("ctrl+c");
        assert_eq!(ui.requests(), [Request::ActiveSessions]);
        let active = json!({"session": session("ses_1", "", json!({})), "pid": pid, "isWorking": is_working,
            "isWaiting": false, "jobs": 1});
        ui.input(ApiReply::ActiveSessions(Some(vec![typed(active)])).into());
        ui.press(keys);
        assert_eq!(ui.effects, Vec::from_iter(outcome.map(Effect::End)), "{pid} {is_working} {keys}");
    }
}

fn with_plan() -> Headless {
    let mut ui = home();
    let plan = step(1, 0, Some("stop"), vec![said("1. Check the input")]);
    ui.open(session("ses_1", "Plan", json!({"planReady": true})), vec![prompt(0, "Plan it"), plan]);
    ui.press("tab");
    ui.effects.clear();
    ui
}

#[test]
fn a_plan_is_approved_by_its_own_key_and_the_agent_then_follows_the_engine() {
    let mut ui = with_plan();
    ui.press("enter enter");
    ui.command("/appr");
    assert_eq!((ui.requests(), ui.app.prompt.text()), (vec![], "/approve "));
    ui.press("ctrl+c ctrl+x p ctrl+x p");
    assert!(matches!(&ui.requests()[..], [Request::Send { input, .. }] if input.text == "/approve"));
    ui.input(ApiReply::Sent.into());
    assert_eq!((ui.requests(), ui.app.agent_name()), (vec![], "plan"));
    let info = session("ses_1", "Plan", json!({"agent": "build", "model": {"providerID": "acme", "id": "small"}}));
    ui.tell("session.updated", json!({"sessionID": "ses_1", "info": info}));
    assert!(ui.screen(80, 20).contains("build · Small"));
}

#[test]
fn an_edited_plan_is_sent_as_the_approvals_text() {
    let mut ui = with_plan();
    ui.press("ctrl+x i");
    assert_eq!(ui.effects, [Effect::EditPrompt("/approve\n1. Check the input".into())]);
    ui.input(Input::Edited("/approve\n1. Check nothing".into()));
    assert_eq!(ui.requests(), []);
    ui.press("enter");
    assert!(matches!(&ui.requests()[..], [Request::Send { input, .. }] if input.text == "/approve\n1. Check nothing"));
}

#[test]
fn a_side_question_holds_up_nothing_and_closing_it_answers_nothing() {
    let mut ui = working();
    ui.command("/btw");
    ui.command("why?");
    ui.command("Go on");
    assert!(matches!(ui.requests()[..], [Request::SideQuestion { .. }, Request::Send { .. }]));
    assert!(ui.screen(80, 20).contains("Asking…"));
    let answer = (1..=30).map(|line| format!("- reason {line}.\n")).collect();
    ui.input(ApiReply::SideAnswer { question: "why?".into(), answer }.into());
    assert!(!ui.screen(80, 20).contains("reason 30."));
    ui.press("pagedown pagedown pagedown pagedown");
    assert!(ui.screen(80, 20).contains("• reason 30."));
    ask_permission(&mut ui, "bash", json!({"command": "git push"}));
    ui.wait(1000);
    ui.press("esc");
    assert_eq!((ui.requests(), ui.app.side_question.is_some(), ui.app.asks.is_shown()), (vec![], false, true));
}

#[test]
fn a_side_question_that_fails_returns_to_the_input_box() {
    let mut ui = working();
    ui.command("/btw why?");
    let request = ui.requests().remove(0);
    ui.input(Input::Failed(Box::new(request), Error::Disconnected("it was reset".into())));
    assert_eq!((ui.app.prompt.text(), ui.app.side_question.is_some()), ("/btw why?", false));
}

#[test]
fn the_request_of_an_unrelated_session_is_listed_and_never_approved_automatically() {
    let mut ui = working();
    ui.app.auto_approve = true;
    let others =
        [("ses_2", json!({})), ("ses_3", json!({"parentID": "ses_2"})), ("ses_4", json!({"parentID": "ses_1"}))];
    ui.input(ApiReply::Sessions(others.map(|(id, more)| session(id, "Other", more)).into()).into());
    ui.press("ctrl+x l");
    let row = |ui: &mut Headless| ui.screen(80, 20).lines().find(|line| line.contains("Other")).unwrap().to_owned();
    assert!(row(&mut ui).contains("done"));
    ui.tell("session.status", json!({"sessionID": "ses_2", "status": {"type": "busy"}}));
    assert!(row(&mut ui).contains("working"));
    for number in [3, 4] {
        let request = json!({"id": format!("per_{number}"), "sessionID": format!("ses_{number}"), "permission": "bash",
            "patterns": ["ls"], "always": [], "metadata": {}});
        ui.tell("permission.asked", request);
    }
    assert!(row(&mut ui).contains("waiting"));
    assert!(matches!(&ui.requests()[..], [Request::Permit(id, _)] if id.as_str() == "per_4"));
}

#[test]
fn a_list_that_was_read_before_an_event_does_not_undo_it() {
    let mut ui = opened(Vec::new());
    ui.tell("server.reload", json!({}));
    set_status(&mut ui, json!({"type": "busy"}));
    ask_permission(&mut ui, "bash", json!({"command": "git push"}));
    ui.effects.clear();
    let answer = |ui: &mut Headless| {
        ui.input(ApiReply::Status(Default::default()).into());
        ui.input(ApiReply::Permissions(Vec::new()).into());
        (ui.app.is_busy(), ui.app.asks.is_shown())
    };
    assert_eq!(answer(&mut ui), (true, true));
    assert_eq!(ui.effects, [Resource::Status, Resource::Permissions].map(|it| Effect::from(Request::Load(it))));
    assert_eq!(answer(&mut ui), (false, false));
}

#[test]
fn a_plan_that_was_asked_for_in_another_window_is_discussed_with_the_plan_agent() {
    let mut ui = opened(Vec::new());
    let info = session("ses_1", "Plan", json!({"agent": "plan", "planReady": true}));
    ui.tell("session.updated", json!({"sessionID": "ses_1", "info": info}));
    assert_eq!(ui.app.agent_name(), "plan");
}

#[test]
fn events_that_are_older_than_the_loaded_page_keep_a_prompt_before_its_answer() {
    let mut ui = opened(Vec::new());
    ui.tell("server.reload", json!({}));
    let messages = vec![prompt(2, "Later"), step(3, 2, Some("stop"), vec![said("Done")])];
    [queued(2, "Later")].into_iter().chain(messages.clone()).for_each(|message| announce(&mut ui, message));
    let page = MessagePage { messages, older: None };
    ui.input(ApiReply::Messages { session: typed(json!("ses_1")), before: None, page }.into());
    assert_eq!(texts(&ui), ["Later", "Done"]);
}
