use cairn_testkit::{Finish, Role, Step};
use rustix::process::Signal;
use serde_json::json;
use url::Url;

use super::{Editor, prompt};
use crate::stopping::{STUBBORN, is_alive};
use crate::support::{Cairn, eventually, scripted};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

#[test]
fn all_text_and_reasoning_arrive_before_the_response() {
    let long = "é🙂 word\n".repeat(1500);
    let (_model, world) = scripted([Step::says(&long).reasoning("Let me see.").chunk(7)]);
    let mut editor = Editor::in_session(&world);
    editor.ask("Go");
    assert_eq!(editor.text("agent_thought_chunk"), "Let me see.");
    assert_eq!(editor.text("agent_message_chunk"), long);
    assert_eq!(editor.text("user_message_chunk"), "");
}

#[test]
fn calls_have_kinds_locations_and_diffs_and_todos_are_a_plan() {
    let todos = json!({"todos": [{"content": "Edit", "status": "in_progress", "priority": "high"}]});
    let (_model, world) = scripted([
        Step::calls("todowrite", todos),
        Step::calls("read", json!({"filePath": "a.txt"})),
        Step::calls("edit", json!({"filePath": "a.txt", "oldString": "two", "newString": "2"})),
        Step::calls("write", json!({"filePath": "b.txt", "content": "new\n"})),
        Step::bash("echo '```'; exit 4"),
        Step::says("Done."),
    ]);
    world.write("a.txt", "one\ntwo\n");
    let mut editor = Editor::in_session(&world);
    editor.ask("Go");
    let calls = editor.calls();
    let kinds: Vec<_> =
        calls.iter().map(|call| format!("{} {}", call["kind"], call["status"]).replace('"', "")).collect();
    assert_eq!(kinds, ["think completed", "read completed", "edit completed", "edit completed", "execute failed"]);
    let (a, b) = (world.path("a.txt"), world.path("b.txt"));
    assert_eq!(calls[1]["locations"], json!([{"path": a}]));
    assert_eq!(calls[2]["locations"], json!([{"path": a, "line": 2}]));
    assert_eq!(
        calls[2]["content"],
        json!([{"type": "diff", "path": a, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    assert_eq!(calls[3]["content"], json!([{"type": "diff", "path": b, "newText": "new\n"}]));
    let printed = json!({"type": "text", "text": "````\n```\n[Exit code 4]\n````"});
    assert_eq!(calls[4]["content"], json!([{"type": "content", "content": printed}]));
    let plan = json!([{"content": "Edit", "priority": "high", "status": "in_progress"}]);
    assert_eq!(editor.take("plan")[0]["entries"], plan);
}

#[test]
fn a_call_that_a_hook_changed_is_shown_as_it_ran() {
    let (_model, world) = crate::hooks::changed_to("echo other");
    let mut editor = Editor::in_session(&world);
    editor.ask("Go");
    let call = &editor.calls()[0];
    assert_eq!([&call["title"], &call["rawInput"]["command"]], ["echo other"; 2]);
    assert!(call["content"].to_string().contains("changed by a hook"), "{call}");
}

#[test]
fn a_prompt_carries_images_links_and_embedded_files() {
    let (model, world) = scripted([Step::says("Seen.")]);
    let abilities = json!({"attachment": true, "modalities": {"input": ["text", "image"], "output": ["text"]}});
    let world = world.config(json!({"provider": {"scripted": {"models": {"m": abilities}}}}));
    world.write("a b.txt", "first line\nsecond line\nthird line\n");
    let uri = Url::from_file_path(world.path("a b.txt")).unwrap();
    let mut editor = Editor::in_session(&world);
    let blocks = json!([
        {"type": "text", "text": "/no/such/path is odd"},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
        {"type": "resource_link", "name": "a b.txt", "uri": format!("{uri}#L2:2")},
        {"type": "resource_link", "name": "page", "uri": "notes://page/1"},
        {"type": "resource", "resource": {"uri": "file:///unsaved.rs", "text": "fn unsaved() {}"}},
    ]);
    editor.call("session/prompt", json!({"prompt": blocks}));
    let request = model.request(0);
    for text in ["/no/such/path is odd", "second line", "notes://page/1", "/unsaved.rs", "fn unsaved() {}"] {
        assert!(request.mentions(text), "{text}: {:?}", request.texts(Role::User));
    }
    assert!(!request.mentions("first line") && !request.mentions("third line"));
    assert_eq!(request.media()[0].mime, "image/png");
}

#[test]
fn a_command_may_follow_attached_files() {
    let (model, world) = scripted([Step::says("Greeted."), Step::says("Looked.")]);
    let world = world.file(".opencode/commands/greet.md", "Greet $ARGUMENTS.").file("a.txt", "carried-along");
    let mut editor = Editor::in_session(&world);
    let link =
        json!({"type": "resource_link", "name": "a.txt", "uri": format!("file://{}", world.path("a.txt").display())});
    for text in ["/greet Bob", " /nowhere is missing in it"] {
        editor.call("session/prompt", json!({"prompt": [link, {"type": "text", "text": text}]}));
    }
    assert!(model.request(0).mentions("Greet Bob.") && model.request(0).mentions("carried-along"));
    assert!(model.request(1).mentions("/nowhere is missing in it"));
}

#[test]
fn commands_are_offered_and_run() {
    let (model, world) = scripted([Step::says("Greeted."), Step::says("After.")]);
    world.write(".opencode/commands/greet.md", "---\ndescription: Greets\n---\nGreet $1.");
    let mut editor = Editor::in_session(&world);
    editor.next(|message| message["params"]["update"]["sessionUpdate"] == "available_commands_update");
    let offered = editor.take("available_commands_update")[0]["availableCommands"].clone();
    for name in ["greet", "init", "compact"] {
        assert!(offered.as_array().unwrap().iter().any(|command| command["name"] == name), "{offered}");
    }
    editor.ask("/greet Ada");
    assert_eq!(model.request(0).prompt().lines().last(), Some("Greet Ada."));
    assert!(editor.refused("session/prompt", prompt("/gret")).1.contains("greet"));
    editor.ask("/compact");
    assert_eq!(editor.text("agent_message_chunk"), "Greeted.The conversation has been summarised.");
    editor.ask("Next");
    assert!(model.request(1).mentions(cairn_testkit::ScriptedModel::ASIDE));
}

#[test]
fn a_failure_has_its_cause_and_hint_and_the_session_goes_on() {
    let (_model, world) = scripted([Step::error(401, "That key is wrong"), Step::says("Cut").finish(Finish::Length)]);
    let mut editor = Editor::in_session(&world);
    let (_, message) = editor.refused("session/prompt", prompt("Go"));
    assert!(message.contains("That key is wrong") && message.contains("\nHint: "), "{message}");
    let id = editor.begin("Again");
    editor.ends(id, "max_tokens");
}

#[test]
fn output_is_live_and_cancel_ends_the_command() {
    let (_model, world) = scripted([Step::bash(&format!("echo be''gun; {STUBBORN}")), Step::says("Still here.")]);
    let mut editor = Editor::in_session(&world);
    let id = editor.begin("Go");
    editor.next(|message| message["params"]["update"]["content"].to_string().contains("begun"));
    eventually("the command", || world.path("pid").exists());
    editor.cancel();
    editor.ends(id, "cancelled");
    assert_eq!(editor.calls()[0]["status"], "failed");
    eventually("the command to end", || !is_alive(&world));
    editor.ask("Again");
    assert_eq!(editor.text("agent_message_chunk"), "Still here.");
}

#[test]
fn a_cancel_right_behind_its_prompt_stops_it() {
    let (_model, world) = scripted([Step::default().hang()]);
    let mut editor = Editor::in_session(&world);
    let ids = [editor.begin("Go"), editor.begin("And this")];
    editor.cancel();
    for _ in ids {
        assert_eq!(editor.next(|message| message.get("id").is_some())["result"]["stopReason"], "cancelled");
    }
}

#[test]
fn the_end_of_input_or_a_signal_ends_it_with_its_commands() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT)] {
        let (_model, world) = scripted([Step::bash(STUBBORN)]);
        let mut editor = Editor::in_session(&world);
        editor.begin("Go");
        eventually("the command", || world.path("pid").exists());
        match signal {
            Some(signal) => editor.running.signal(signal),
            None => editor.running.close_input(),
        }
        editor.running.wait().success();
        eventually("the command to end", || !is_alive(&world));
    }
}

#[test]
fn a_prompt_during_a_turn_steers_it_and_a_side_question_is_answered_at_once() {
    let held = Step::bash("touch begun; until [ -e go ]; do sleep 0.02; done");
    let (model, world) = scripted([held, Step::says("It waits. "), Step::says("As you say.")]);
    let mut editor = Editor::in_session(&world);
    let first = editor.begin("Go");
    eventually("the command", || world.path("begun").exists());
    editor.ask("/btw what does it do?");
    assert_eq!(editor.text("agent_message_chunk").trim(), "It waits.");

    let second = editor.begin("Wrong name");
    let session = editor.session.clone();
    eventually("the prompt", || world.cairn(&["export", session.as_str().unwrap()]).stdout.contains("Wrong name"));
    world.write("go", "");
    editor.ends(first, "end_turn");
    editor.ends(second, "end_turn");
    assert_eq!(editor.text("agent_message_chunk").trim(), "As you say.");
    assert_eq!((model.request(2).prompt(), model.request(2).results().len()), ("Wrong name", 1));
}
