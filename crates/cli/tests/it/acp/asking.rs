use cairn_testkit::Step;
use serde_json::json;

use super::Editor;
use crate::permissions::delegating;
use crate::support::scripted;

#[test]
fn an_edit_is_shown_before_it_is_allowed_and_always_is_remembered() {
    let edit = |old, new| Step::calls("edit", json!({"filePath": "a.txt", "oldString": old, "newString": new}));
    let read = Step::calls("read", json!({"filePath": "a.txt"}));
    let (_model, world) = scripted([read, edit("one", "two"), edit("two", "three"), Step::says("Done.")]);
    let world = world.config(json!({"permission": {"edit": "ask"}})).file("sub/a.txt", "one\n").with_git();
    let mut editor = Editor::start(&world);
    editor.open("session/new", json!({"cwd": world.path("sub"), "mcpServers": []}));
    let id = editor.begin("Go");
    let request = editor.permission();
    let diff = json!([{"type": "diff", "path": world.path("sub/a.txt"), "oldText": "one\n", "newText": "two\n"}]);
    assert_eq!(request["params"]["toolCall"]["content"], diff);
    assert_eq!(world.read("sub/a.txt"), "one\n");
    editor.choose(&request, "always");
    editor.ends(id, "end_turn");
    assert_eq!(world.read("sub/a.txt"), "three\n");
    assert_eq!(editor.calls()[1]["toolCallId"], request["params"]["toolCall"]["toolCallId"]);
}

#[test]
fn anything_but_a_yes_runs_nothing() {
    let selected = |option| json!({"result": {"outcome": {"outcome": "selected", "optionId": option}}});
    let answers = [
        (selected("reject"), "end_turn"),
        (selected("unheard-of"), "end_turn"),
        (json!({"error": {"code": -32601, "message": "Not supported"}}), "end_turn"),
        (json!({"result": {"outcome": {"outcome": "cancelled"}}}), "cancelled"),
    ];
    let (_model, world) = scripted(answers.iter().map(|_| Step::bash("touch made")));
    let world = world.config(json!({"permission": {"bash": "ask"}}));
    let mut editor = Editor::in_session(&world);
    for (mut answer, reason) in answers {
        let id = editor.begin("Go");
        answer["id"] = editor.permission()["id"].clone();
        editor.write(answer);
        editor.ends(id, reason);
        assert_eq!(editor.calls()[0]["status"], "failed");
        assert!(!world.path("made").exists());
    }
}

#[test]
fn cancel_does_not_wait_for_an_open_permission_and_a_late_yes_does_nothing() {
    let (_model, world) = scripted([Step::bash("touch made"), Step::says("Next.")]);
    let world = world.config(json!({"permission": {"bash": "ask"}}));
    let mut editor = Editor::in_session(&world);
    let id = editor.begin("Go");
    let request = editor.permission();
    editor.cancel();
    editor.ends(id, "cancelled");
    editor.choose(&request, "once");
    editor.ask("Again");
    assert!(!world.path("made").exists());
}

#[test]
fn a_subagent_asks_in_the_session_that_the_editor_knows() {
    let (_model, world) = delegating(2);
    let mut editor = Editor::in_session(&world);
    let id = editor.begin("Go");
    let request = editor.permission();
    assert_eq!(request["params"]["sessionId"], editor.session);
    assert_eq!(request["params"]["toolCall"]["title"], "touch made");
    editor.choose(&request, "once");
    editor.ends(id, "end_turn");
    assert!(world.path("made").exists());
    assert_eq!(editor.calls().iter().map(|call| &call["status"]).collect::<Vec<_>>(), ["completed"; 3]);
    assert_eq!(editor.text("agent_message_chunk"), "Done at 0.");
}

#[test]
fn a_question_goes_into_the_conversation_and_ends_the_turn() {
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue"}]);
    let questions = json!({"questions": [{"question": "Which colour?", "header": "Colour", "options": options}]});
    let (model, world) = scripted([Step::calls("question", questions), Step::says("Blue it is.")]);
    let mut editor = Editor::in_session(&world);
    editor.ask("Go");
    assert_eq!(editor.text("agent_message_chunk").trim(), "Which colour?\n\n- Red: Warm\n- Blue");
    assert_eq!(editor.calls()[0]["status"], "completed");
    editor.ask("Blue");
    assert_eq!(model.request(1).prompt(), "Blue");
    assert!(model.request(1).mentions("next message may hold the answer") && !model.request(1).mentions("dismissed"));
}

#[test]
fn the_first_prompt_asks_for_trust_and_a_command_asks_again() {
    let (model, world) = scripted([Step::says("Hello.")]);
    let mut editor = Editor::start_with(crate::trust::unasked(&world, &["acp"]));
    editor.open("session/new", json!({"cwd": world.project(), "mcpServers": []}));
    editor.call("session/set_mode", json!({"modeId": "plan"}));
    let answer = |editor: &mut Editor, text, option| {
        let id = editor.begin(text);
        let request = editor.permission();
        assert!(request.to_string().contains(&model.url()));
        editor.choose(&request, option);
        editor.response(id)
    };
    assert!(answer(&mut editor, "Hi", "distrust")["error"].to_string().contains("not trusted"));
    assert!(model.requests().is_empty());
    assert_eq!(answer(&mut editor, "/trust", "trust")["result"]["stopReason"], "end_turn");
    assert_eq!(editor.take("current_mode_update").last().unwrap()["currentModeId"], "plan");
    editor.ask("Hi");
    answer(&mut editor, "/trust", "distrust");
    assert!(editor.refused("session/prompt", super::prompt("Hi")).1.contains("not trusted"));
}
