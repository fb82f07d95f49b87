use cairn_testkit::{Step, World};
use serde_json::json;

use super::{Editor, prompt};
use crate::support::{Cairn, scripted};

#[test]
fn sessions_work_in_their_own_folders_and_are_listed_and_replayed_after_a_restart() {
    let (_model, world) = scripted([Step::bash("touch made").text("First."), Step::says("Last."), Step::says("More.")]);
    let world = world.file("sub/keep", "").with_git();
    let mut editor = Editor::in_session(&world);
    editor.open("session/new", json!({"cwd": world.path("sub"), "mcpServers": []}));
    editor.ask("Go");
    assert!(world.path("sub/made").exists());
    editor.call("session/set_mode", json!({"modeId": "plan"}));
    editor.ask("Think");
    let session = editor.session.clone();
    editor.running.close_input();
    editor.running.wait().success();

    let mut editor = Editor::start(&world);
    assert_eq!(editor.call("session/list", json!({}))["sessions"].as_array().unwrap().len(), 2);
    let listed = editor.call("session/list", json!({"cwd": world.path("sub")}))["sessions"].clone();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["sessionId"]), (1, &session));
    let loaded = editor.open("session/load", json!({"sessionId": session, "cwd": world.path("sub"), "mcpServers": []}));
    assert_eq!(loaded["modes"]["currentModeId"], "plan");
    assert_eq!(editor.text("user_message_chunk"), "GoThink");
    assert_eq!(editor.text("agent_message_chunk"), "First.Last.More.");
    assert_eq!(editor.calls()[0]["status"], "completed");

    editor.call("session/close", json!({}));
    assert_eq!(editor.refused("session/prompt", prompt("Go")).0, -32002);
    editor.call("session/resume", json!({"cwd": world.path("sub")}));
    assert_eq!(editor.text("agent_message_chunk"), "");
}

#[test]
fn the_mode_and_the_model_are_chosen_in_the_new_way_and_the_old() {
    let (model, world) = scripted(std::iter::repeat_with(|| Step::says("Hi")).take(4));
    let models = json!({"n": {"tool_call": true, "variants": {"deep": {"reasoningEffort": "high"}}}, "o": {}});
    let critic = json!({"mode": "primary", "prompt": "Be harsh.", "model": "scripted/m"});
    let world = world.config(json!({"provider": {"scripted": {"models": models}}, "agent": {"critic": critic}}));
    let mut editor = Editor::start(&world);
    let opened = editor.open("session/new", json!({"cwd": world.project(), "mcpServers": []}));
    let mut modes: Vec<_> =
        opened["modes"]["availableModes"].as_array().unwrap().iter().filter_map(|mode| mode["id"].as_str()).collect();
    modes.sort_unstable();
    assert_eq!(modes, ["build", "critic", "plan"]);
    assert_eq!(opened["configOptions"][1]["currentValue"], "scripted/m");
    assert_eq!(opened["models"]["currentModelId"], "scripted/m");

    let set = |option, value| json!({"configId": option, "value": value});
    editor.call("session/set_config_option", set("model", "scripted/n"));
    editor.call("session/set_config_option", set("variant", "deep"));
    editor.ask("One");
    assert_eq!(model.request(0).body["reasoning_effort"], "high");
    let options = editor.call("session/set_config_option", set("mode", "critic"));
    assert_eq!(options["configOptions"][1]["currentValue"], "scripted/m");
    editor.ask("Two");
    assert!(model.request(1).system().starts_with("Be harsh."));
    editor.call("session/set_mode", json!({"modeId": "build"}));
    editor.ask("Three");
    editor.call("session/set_model", json!({"modelId": "scripted/m"}));
    for (option, value) in [("mode", "explore"), ("model", "scripted/none"), ("variant", "deep"), ("colour", "red")] {
        assert_eq!(editor.refused("session/set_config_option", set(option, value)).0, -32602);
    }
    editor.ask("Four");
    assert_eq!(model.requests().iter().map(|request| &request.model).collect::<Vec<_>>(), ["n", "m", "n", "m"]);
}

#[test]
fn without_a_model_the_editor_is_told_to_sign_in() {
    let world = World::empty().config(json!({"enabled_providers": ["anthropic"]}));
    let (code, message) =
        Editor::start(&world).refused("session/new", json!({"cwd": world.project(), "mcpServers": []}));
    assert!(code == -32000 && message.contains("cairn auth login"), "{code} {message}");
    assert!(message.contains("cairn.json") && !message.contains("--model"), "{message}");
    assert!(world.sessions().is_empty());
}

#[test]
fn bad_requests_are_refused_and_the_connection_lives() {
    let (_model, world) = scripted([Step::says("Fine.")]);
    world.write("broken/opencode.json", "{ nope");
    let mut editor = Editor::in_session(&world);
    editor.running.send("\r\nnot json\n");
    assert_eq!(editor.next(|message| message.get("error").is_some())["error"]["code"], -32700);
    editor.write(json!({"method": "_unknown/notice", "params": {}}));
    let new = |cwd| json!({"cwd": cwd, "mcpServers": []});
    let cases = [
        ("session/nothing", json!({}), -32601, "session/nothing"),
        ("session/new", json!({}), -32602, "cwd"),
        ("session/new", new("relative".into()), -32602, "absolute"),
        ("session/new", new(world.path("missing")), -32602, "missing"),
        ("session/new", new(world.path("broken")), -32602, "opencode.json"),
        ("session/load", json!({"sessionId": "ses_none", "cwd": "/", "mcpServers": []}), -32002, "ses_none"),
        ("session/list", json!({"cursor": "x"}), -32602, "cursor"),
        ("session/prompt", prompt(" "), -32602, "empty"),
        ("session/prompt", json!({"prompt": [{"type": "audio", "mimeType": "audio/wav", "data": ""}]}), -32602, "text"),
    ];
    for (method, params, code, word) in cases {
        let refusal = editor.refused(method, params);
        assert!(refusal.0 == code && refusal.1.contains(word), "{method} {word}: {refusal:?}");
    }
    editor.ask("Go");
}

#[test]
fn a_request_just_before_the_end_of_input_is_answered_and_logs_stay_off_the_protocol() {
    let (_model, world) = scripted([]);
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 7}});
    let ended = world.cairn_with_input(&["acp", "--print-logs", "--log-level", "debug"], &format!("{request}\n"));
    let answer = ended.success().json();
    assert_eq!(answer["result"]["protocolVersion"], 1);
    assert!(answer["result"]["authMethods"][0]["description"].as_str().unwrap().contains("cairn auth login"));
}

#[test]
fn what_is_broken_in_a_folder_is_named_once_in_the_log() {
    let (_model, world) = scripted([Step::says("Fine")]);
    let world = world.config(json!({"modle": 1})).file(".opencode/agents/odd.md", "---\nmode: 5\n---\n");
    let mut editor = Editor::in_session(&world);
    editor.open("session/new", json!({"cwd": world.project(), "mcpServers": []}));
    editor.ask("Go");
    let log = editor.running.wait_for("odd.md");
    assert_eq!([log.matches("odd.md").count(), log.matches("`modle`").count()], [1, 1], "{log}");
}
