//! Each view at 80 and at 160 columns. `INSTA_UPDATE=always cargo test -p cairn-tui` writes the snapshots anew.

use cairn_client::Update;
use cairn_protocol::{Message, MessageError};
use serde_json::json;

use super::check;
use super::fixture::*;
use crate::effect::{ApiReply, Input, ProviderChoice, Request};
use crate::headless::Headless;

#[test]
fn the_first_screen() {
    let mut ui = home();
    check("home", &mut ui, 20);
    let item = json!({"source": "/demo/opencode.json", "key": "mcp", "value": {"db": {"command": ["./db.sh"]}}});
    ui.input(ApiReply::Trust(typed(json!({"state": "undecided", "items": [item], "fingerprint": "1"}))).into());
    check("trust", &mut ui, 16);
    let mut ui = unconnected(Default::default());
    check("home_without_a_model", &mut ui, 20);
    ui.press("enter");
    let provider = |(id, name): (&str, &str)| ProviderChoice {
        id: id.into(),
        name: name.into(),
        is_connected: false,
        questions: Vec::new(),
        sign_ins: Vec::new(),
    };
    let providers = [("acme", "Acme"), ("ollama", "Ollama"), ("anthropic", "Anthropic")].map(provider);
    ui.input(ApiReply::AllProviders(providers.into()).into());
    check("connect", &mut ui, 20);
    ui.press("enter");
    ui.input(Input::Paste("secret-key\n".into()));
    check("connect_key", &mut ui, 14);
}

#[test]
fn the_transcript() {
    check("transcript", &mut worked(), 62);
    let mut ui = worked();
    ui.press("ctrl+o");
    ui.command("/thinking");
    ui.press("ctrl+g");
    check("transcript_expanded", &mut ui, 44);
    let mut ui = worked();
    ui.command("/search CASE_2");
    assert!(ui.screen(80, 16).contains("test case_2 ... ok"), "a match in folded output opens it");
    check("search", &mut ui, 16);
}

#[test]
fn a_turn_that_runs_waits_or_fails() {
    let mut ui = working();
    announce(&mut ui, queued(2, "And then the tests"));
    announce(&mut ui, steering(3, "Only the parser"));
    check("queued", &mut ui, 12);
    ui.command("/queue");
    check("queue", &mut ui, 12);
    ui.press("esc");
    let next = ui.now + 7500;
    set_status(&mut ui, json!({"type": "retry", "attempt": 2, "message": "Rate limited.", "next": next}));
    check("retry", &mut ui, 12);
    ui.input(Input::Server(Box::new(Update::Lost(cairn_client::Error::Disconnected("it was reset".into())))));
    check("disconnected", &mut ui, 12);

    let mut failed = step(1, 0, Some("error"), Vec::new());
    if let Message::Assistant(answer) = &mut failed.info {
        answer.error = Some(MessageError::Unknown { message: "The key was refused.\nHint: Use /connect.".into() });
    }
    check("error", &mut opened(vec![prompt(0, "Hi"), failed.clone()]), 14);
    let mut ui = opened([prompt(0, "Hi"), failed].into_iter().chain((2..11).map(|n| prompt(n, "Again"))).collect());
    ui.press("ctrl+x g home right");
    check("timeline_failure", &mut ui, 18);
    let mut ui = home();
    ui.open(session("ses_1", "Cut off", json!({"interrupted": true})), vec![prompt(0, "Hi")]);
    check("interrupted", &mut ui, 10);
}

#[test]
fn a_plan_a_side_question_and_quitting() {
    let mut ui = home();
    let plan = step(1, 0, Some("stop"), vec![said("1. Check the input")]);
    ui.open(session("ses_1", "Plan", json!({"planReady": true, "agent": "plan"})), vec![prompt(0, "Plan it"), plan]);
    check("plan", &mut ui, 13);
    let mut ui = working();
    ui.command("/btw which file?");
    ui.input(
        ApiReply::SideAnswer { question: "which file?".into(), answer: "It is `lib.rs`:\n\n- line 7".into() }.into(),
    );
    ask_permission(&mut ui, "bash", json!({"command": "git push"}));
    ui.wait(1000);
    check("side_question", &mut ui, 22);
    let mut ui = working();
    ui.tell("cairn.job.updated", json!({"info": job(json!({}))}));
    ui.input(ApiReply::ActiveSessions(None).into());
    check("quit", &mut ui, 14);
}

#[test]
fn a_job_that_asks_for_a_password() {
    let mut ui = working();
    ui.tell("cairn.job.updated", json!({"info": job(json!({"command": "sudo make install"}))}));
    ui.press("ctrl+x j enter");
    let view = json!({"job": job(json!({"command": "sudo make install"})), "text": "Building\nPassword:",
        "cursor": [1, 10], "hidesInput": true, "version": 1});
    ui.input(ApiReply::JobView(1, typed(view)).into());
    check("job", &mut ui, 10);
}

#[test]
fn the_timelines_labels_have_room_at_any_width() {
    let label = "Make the parser reject empty input, and say why";
    let mut ui = opened(vec![prompt(0, label), step(1, 0, Some("stop"), vec![said("Done")])]);
    ui.press("ctrl+x g");
    for width in 80..=240 {
        assert!(ui.screen(width, 20).contains(&format!("1 {label}")), "at {width} columns");
    }
}

#[test]
fn what_the_agent_asks() {
    let mut ui = working();
    ask_permission(&mut ui, "bash", json!({"command": "git push origin main"}));
    ui.press("right");
    check("permission_command", &mut ui, 14);
    let mut ui = working();
    ask_permission(&mut ui, "edit", json!({"diff": DIFF}));
    ui.press("left enter");
    ui.write("Keep the type");
    check("permission_edit", &mut ui, 26);
    let mut ui = working();
    ask_questions(&mut ui);
    ui.press("2 1");
    check("question", &mut ui, 16);
}

#[test]
fn completions_and_a_subagent() {
    let mut ui = working();
    ui.write("/");
    assert!(ui.screen(80, 18).contains("› /agents"));
    ui.write("re");
    check("complete_command", &mut ui, 18);
    ui.press("ctrl+c");
    ui.write("See @");
    ui.input(ApiReply::Files { query: String::new(), paths: vec!["src/".into(), "src/lib.rs".into()] }.into());
    check("complete_mention", &mut ui, 14);
    let mut ui = home();
    ui.open(session("ses_1", "Find the callers", json!({"parentID": "ses_0"})), vec![prompt(0, "Who calls parse?")]);
    check("subagent", &mut ui, 10);
    let mut ui = working();
    ui.input(ApiReply::Sessions(vec![session("ses_2", "Find the callers", json!({"parentID": "ses_1"}))]).into());
    let mut read = json!(step(9, 8, None, vec![call("read", json!({"filePath": "a"}), json!({}))]).parts[0]);
    read["sessionID"] = json!("ses_2");
    ui.tell("session.status", json!({"sessionID": "ses_2", "status": {"type": "busy"}}));
    ui.tell("message.part.updated", json!({"sessionID": "ses_2", "part": read, "time": 0}));
    ui.tell("session.status", json!({"sessionID": "ses_2", "status": {"type": "idle"}}));
    let task = json!({"subagent_type": "explore", "description": "Find the callers"});
    announce(&mut ui, step(1, 0, None, vec![call("task", task, json!({"sessionId": "ses_2"}))]));
    check("subagent_done", &mut ui, 12);
}

#[test]
fn the_dialogs() {
    let sessions = vec![
        session("ses_2", "Reject empty input (fork #1)", json!({"forkedFrom": {"sessionID": "ses_1"}})),
        session("ses_3", "Speed up the build", json!({"time": {"created": 0, "updated": EARLIER - 200_000_000}})),
    ];
    let job = json!([{"id": "1", "sessionID": "ses_1", "command": "npm run dev", "pid": 1, "status": "running",
        "time": {"start": EARLIER}}]);
    let servers = json!({"docs": {"status": "connected"}, "db": {"status": "failed", "error": "it ended"}});
    for command in [
        "sessions", "models", "variants", "agents", "themes", "mcps", "status", "help", "fork", "rename", "jobs",
        "skills",
    ] {
        let mut ui = opened(vec![prompt(0, "Make it so")]);
        ui.command(&format!("/{command}"));
        for answer in [
            ApiReply::Sessions(sessions.clone()),
            ApiReply::Mcp(typed(servers.clone())),
            ApiReply::Jobs(typed(job.clone())),
        ] {
            ui.input(answer.into());
        }
        check(command, &mut ui, 18);
    }
    let mut ui = home();
    ui.command("/sessions cache");
    let hit = json!({"session": sessions[1], "messageID": "msg_1", "role": "user", "time": 0, "snippet": "why is the cache cold"});
    ui.input(ApiReply::Found("cache".into(), typed(json!([hit]))).into());
    check("sessions_search", &mut ui, 14);
    let shares = json!({"system": 1500, "tools": 2500, "summary": 0, "user": 500, "assistant": 4000, "reasoning": 0,
        "calls": 3500, "results": 38_000});
    ui.input(
        ApiReply::Context(typed(json!({"tokens": 50_000, "limit": 200_000, "shares": shares, "cacheHitRate": 0.9})))
            .into(),
    );
    check("context", &mut ui, 20);
    ui.press("esc ctrl+p");
    check("palette", &mut ui, 18);
    ui.wait(1000);
    ui.press("esc ctrl+x");
    assert!(!ui.screen(80, 18).contains("New session"));
    ui.wait(ui.app.next_wake().unwrap() - ui.now);
    assert!(ui.screen(80, 18).contains("New session"));
    check("leader", &mut ui, 18);
}

#[test]
fn the_timeline() {
    let mut ui = worked();
    ui.press("ctrl+x g up right down down down");
    check("timeline", &mut ui, 30);
    ui.press("enter");
    check("timeline_rewind", &mut ui, 16);
    ui.press("esc left tab");
    ui.answer_diffs(|_| changes());
    check("timeline_changes", &mut ui, 26);
    ui.press("tab tab");
    let node = |kind: &str, label: &str, time: u64, duration: u64, children| {
        json!({"sessionID": "ses_1", "seq": 1, "last": 1, "kind": kind, "label": label, "time": time,
            "duration": duration, "children": children})
    };
    let calls = vec![node("call", "read src/lib.rs", 900, 600, vec![]), node("call", "grep parse", 900, 1100, vec![])];
    let steps =
        vec![node("step", "build acme/large", 0, 2000, calls), node("step", "build acme/large", 2000, 2200, vec![])];
    let mut tree = json!([node("prompt", "Make the parser reject empty input", 0, 4200, steps)]);
    for node in ["/0/children/0", "/0/children/0/children/0", "/0/children/0/children/1"] {
        tree.pointer_mut(node).unwrap()["intent"] = json!("First the parser.");
    }
    ui.input(ApiReply::Tree(typed(json!("msg_0")), typed(tree)).into());
    check("timeline_execution", &mut ui, 16);
}

#[test]
fn the_timelines_tree_follows_a_subagent_with_one_request_at_a_time() {
    let mut ui = worked();
    ui.press("ctrl+x g up tab tab tab");
    let asked = |ui: &mut Headless| ui.requests().iter().filter(|it| matches!(it, Request::Tree(..))).count();
    let answer = |ui: &mut Headless| ui.input(ApiReply::Tree(typed(json!("msg_0")), Vec::new()).into());
    let call = |ui: &mut Headless, output: &str| {
        let state = json!({"status": "running", "input": {}, "metadata": {"output": output}, "time": {"start": 1}});
        let part = json!({"id": "prt_9", "sessionID": "ses_2", "messageID": "msg_9", "type": "tool", "tool": "bash",
            "callID": "call_9", "state": state});
        ui.tell("message.part.updated", json!({"sessionID": "ses_2", "part": part, "time": 1}));
    };
    assert_eq!(asked(&mut ui), 1);
    call(&mut ui, "");
    assert_eq!(asked(&mut ui), 0);
    answer(&mut ui);
    assert_eq!(asked(&mut ui), 1);
    answer(&mut ui);
    call(&mut ui, "more output");
    assert_eq!(asked(&mut ui), 0);
}

#[test]
fn the_diff_view_and_an_undo() {
    let mut ui = worked();
    ui.command("/diff");
    ui.press("tab");
    ui.answer_diffs(|_| changes());
    check("diff", &mut ui, 20);

    let mut ui = worked();
    let mut restored = json!(session("ses_1", "Reject empty input", json!({"revert": {"messageID": "msg_0"}})));
    restored["target"] = json!({"messageID": "msg_0", "scope": "both", "turn": 1, "turns": 2});
    restored["restored"] = json!({"warnings": [], "files": [
        {"file": "src/lib.rs", "outcome": "merged", "inferred": false},
        {"file": "notes.md", "outcome": "left", "inferred": false, "reason": "you changed the same lines"},
    ]});
    ui.input(ApiReply::Reverted(cairn_render::undo::Direction::Undo, typed(restored)).into());
    check("undone", &mut ui, 18);
}

#[test]
fn a_job_is_shown_by_its_command_and_its_output() {
    let mut job = call("job", json!({"id": "job_1", "wait": 5000}), json!({"exit": 2}));
    (job["state"]["title"], job["state"]["output"]) = (json!("make all"), json!("No rule for all"));
    let screen = opened(vec![prompt(0, "Go"), step(1, 0, None, vec![job])]).screen(80, 20);
    assert!(screen.contains("Wait for job make all  exit 2") && screen.contains("No rule for all"), "{screen}");
}

#[test]
fn a_call_that_a_hook_changed_is_shown_as_it_ran() {
    let bash = call("bash", json!({"command": "echo asked"}), json!({"changedInput": {"command": "echo other"}}));
    let screen = opened(vec![prompt(0, "Go"), step(1, 0, None, vec![bash])]).screen(80, 20);
    assert!(screen.contains("Run echo other  changed by a hook") && !screen.contains("echo asked"), "{screen}");
}

#[test]
fn an_answer_that_is_cut_off_or_empty_stays_marked() {
    let cut_off = step(1, 0, Some("length"), vec![said("Half a wo")]);
    let screen =
        opened(vec![prompt(0, "Go"), cut_off, prompt(2, "On"), step(3, 2, Some("stop"), vec![])]).screen(80, 20);
    assert!(screen.contains("· cut off at the output limit") && screen.contains("· empty answer"), "{screen}");
}
