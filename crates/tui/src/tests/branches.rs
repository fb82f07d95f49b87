//! Forks with files, branches, and merging a worktree.

use cairn_protocol::{MergeSession, SessionId};
use serde_json::json;

use super::check;
use super::fixture::*;
use crate::effect::{ApiReply, DiffSource, Effect, Request};
use crate::headless::Headless;

fn id(name: &str) -> SessionId {
    typed(json!(name))
}

fn folder(ui: &Headless) -> Option<&str> {
    ui.effects.iter().rev().find_map(|it| if let Effect::Follow(it) = it { Some(&it.current[..]) } else { None })
}

#[test]
fn a_branch_is_viewed_compared_and_returned_to() {
    let mut ui = worked();
    ui.press("ctrl+x g");
    let branch = json!({"number": 1, "turn": 2, "prompts": ["Use a queue"], "from": 30, "to": 41, "time": EARLIER});
    ui.input(ApiReply::Branches(id("ses_1"), typed(json!([branch]))).into());
    ui.shows("turn 2 of 2");
    ui.press("up");
    assert_eq!(ui.requests().pop(), Some(Request::Replay(id("ses_1"), 41)));
    let messages = vec![prompt(8, "Use a queue"), step(9, 8, Some("stop"), vec![said("It has one now.")])];
    ui.input(ApiReply::Replay(id("ses_1"), 41, messages).into());
    check("timeline_branch", &mut ui, 18);
    ui.press("tab");
    assert_eq!(ui.answer_diffs(|_| changes()), [DiffSource::Since(id("ses_1"), 42)]);
    ui.shows("M src/lib.rs");
    ui.press("f w enter");
    assert_eq!(ui.requests(), []);
    ui.press("enter");
    assert_eq!(ui.requests(), [Request::RestoreBranch(id("ses_1"), 1)]);
    ui.input(ApiReply::BranchRestored(1, typed(json!(session("ses_1", "Back", json!({}))))).into());
    assert!(matches!(ui.requests()[0], Request::Messages { before: None, .. }));
    ui.shows("Returned to branch 1.");
}

#[test]
fn a_fork_with_its_files_is_followed_into_its_worktree_and_merged() {
    let mut ui = worked();
    ui.press("ctrl+x g up w");
    let Some(Request::Fork { before, worktree: true, .. }) = ui.requests().pop() else { panic!("no fork") };
    assert_eq!(before, Some(typed(json!("msg_6"))));
    let mut fork = json!(session("ses_2", "Other way", json!({"directory": "/copies/fork-1"})));
    fork["notice"] = json!("These files are not as they were then: a.db");
    ui.input(ApiReply::Forked { fork: typed(fork), draft: None, worktree: true }.into());
    assert!(matches!(&ui.effects[0], Effect::Follow(it) if it.current == "/copies/fork-1"), "before any request");
    ui.shows("then: a.db");

    ui.command("/merge");
    assert_eq!(ui.requests().pop(), Some(Request::Merge(id("ses_2"), MergeSession::DRY_RUN)));
    let mut report =
        json!({"files": ["a.rs"], "leftOut": [], "conflicts": [{"file": "b.rs", "reason": "both changed it"}]});
    ui.wait(60_000);
    ui.input(ApiReply::Merge(id("ses_2"), typed(report.clone())).into());
    check("merge_conflict", &mut ui, 12);
    ui.press("enter");
    assert_eq!(ui.requests(), []);
    (report["conflicts"], report["fingerprint"]) = (json!([]), json!("first"));
    let agreed = |shown: &str| Request::Merge(id("ses_2"), typed(json!({ "previewed": shown })));
    for (keys, merges) in [("tab enter", 0), ("esc", 0), ("enter", 1)] {
        ui.input(ApiReply::Merge(id("ses_2"), typed(report.clone())).into());
        ui.press(keys);
        assert_eq!(ui.requests(), vec![agreed("first"); merges]);
    }
    (report["differsFromPreview"], report["fingerprint"]) = (json!(true), json!("second"));
    ui.input(ApiReply::Merge(id("ses_2"), typed(report.clone())).into());
    ui.shows("The changes differ");
    ui.press("enter");
    assert_eq!(ui.requests(), [agreed("second")]);
    report["session"] = json!(session("ses_3", "Merged", json!({"directory": "/project"})));
    ui.input(ApiReply::Merge(id("ses_2"), typed(report)).into());
    assert_eq!((ui.app.session_id(), folder(&ui)), (Some(&id("ses_3")), Some("/project")));
    ui.command("/new");
    assert_eq!(folder(&ui), Some("/project"), "new sessions start where the merge went");
}
