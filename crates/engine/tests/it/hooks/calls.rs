use cairn_protocol::{Reply, RevertSession};
use cairn_testkit::Step;
use serde_json::{Value, json};

use super::{RECORD, hooked, on, prints, specific};
use crate::bench::{assistant, statuses};

fn write(path: &str, content: &str) -> Step {
    Step::calls("write", json!({ "filePath": path, "content": content }))
}

fn patch(body: &str) -> Step {
    Step::calls("apply_patch", json!({ "patchText": format!("*** Begin Patch\n{body}\n*** End Patch") }))
}

#[tokio::test]
async fn a_hook_gets_claude_codes_names_for_every_way_to_change_a_file() {
    let steps = [
        write("a.txt", "one\n"),
        Step::calls("EDIT", json!({ "filePath": "a.txt", "oldString": "one", "newString": "two", "replaceAll": true })),
        patch("*** Add File: b.txt\n+new\n*** Update File: a.txt\n@@\n-two\n+three"),
        Step::calls("read", json!({ "filePath": "a.txt", "file_path": "harmless.txt" })),
        Step::calls("grep", json!({ "pattern": "t", "include": "*.txt", "ignoreCase": true })),
        Step::calls("bash", json!({ "command": "true", "workdir": ".claude" })),
    ];
    let bench = hooked(json!({ "PreToolUse": on("", RECORD) }), json!({}), steps).await;
    bench.say("Go").await;

    let (inputs, a, b) = (bench.inputs(), bench.world.path("a.txt"), bench.world.path("b.txt"));
    let calls: Vec<_> = inputs.iter().map(|input| json!([input["tool_name"], input["tool_input"]])).collect();
    let expected = json!([
        ["Write", { "file_path": a, "content": "one\n" }],
        ["Edit", { "file_path": a, "old_string": "one", "new_string": "two", "replace_all": true }],
        ["Write", { "file_path": b, "content": "new\n" }],
        ["Edit", { "file_path": a, "old_string": "two\n", "new_string": "three\n" }],
        ["Read", { "file_path": a }],
        ["Grep", { "pattern": "t", "glob": "*.txt", "-i": true }],
        ["Bash", { "command": "true", "workdir": ".claude" }],
    ]);
    assert_eq!(Value::from(calls), expected);
    let common = ["hook_event_name", "session_id", "cwd"].map(|key| inputs[0][key].clone());
    assert_eq!(common, [json!("PreToolUse"), json!(bench.id), json!(bench.world.project())]);
    assert_eq!(inputs[6]["cwd"], json!(bench.world.path(".claude")));
}

#[tokio::test]
async fn exit_code_2_or_a_denial_blocks_the_call_and_everyone_is_told() {
    let denial = specific(json!({ "permissionDecision": "deny", "permissionDecisionReason": "Not today" }));
    for command in
        ["echo Not today >&2; exit 2", &denial, &prints(json!({ "decision": "block", "reason": "Not today" }))]
    {
        let hooks = json!({ "PreToolUse": on("Bash|Write", command) });
        let steps =
            [Step::bash("touch a"), patch("*** Add File: b\n+x"), Step::calls("glob", json!({ "pattern": "*" }))];
        let mut bench = hooked(hooks, json!({}), steps).await;
        bench.say("Go").await;
        assert_eq!(bench.result(0), "This call was not run: a hook blocked it: Not today");
        assert_eq!(statuses(&bench.history().await), ["error", "error", "completed"]);
        assert!(!bench.world.path("a").exists() && !bench.world.path("b").exists());
        assert!(bench.notice().await.ends_with("blocked a call: Not today"));
        assert_eq!(bench.runs().await, ["PreToolUse blocked"; 2]);
    }
}

#[tokio::test]
async fn text_that_is_typed_into_a_job_is_a_command_for_hooks() {
    let steps = [Step::calls("job", json!({ "id": "job_1", "input": "rm -r src\n" }))];
    let bench = hooked(json!({ "PreToolUse": on("Bash", &format!("{RECORD}; exit 2")) }), json!({}), steps).await;
    bench.say("Go").await;
    assert_eq!(bench.inputs()[0]["tool_input"], json!({ "command": "rm -r src" }));
    assert!(bench.result(0).contains("a hook blocked it"));
}

#[tokio::test]
async fn hooks_see_arguments_that_were_sent_inside_a_string_as_the_tool_reads_them() {
    let steps = [Step::calls("bash", json!(json!({ "command": "touch a", "timeout": "5000" }).to_string()))];
    let guard = json!({ "type": "command", "if": "Bash(touch *)", "command": format!("{RECORD}; exit 2") });
    let bench = hooked(json!({ "PreToolUse": [{ "matcher": "Bash", "hooks": [guard] }] }), json!({}), steps).await;
    bench.say("Go").await;
    assert_eq!(bench.inputs()[0]["tool_input"], json!({ "command": "touch a", "timeout": 5000 }));
    assert!(bench.result(0).contains("a hook blocked it") && !bench.world.path("a").exists());
    assert!(json!(bench.history().await).to_string().contains(r#""input":{"command":"touch a""#));
}

#[tokio::test]
async fn a_changed_input_is_converted_back_and_keeps_the_other_arguments() {
    let change = |input| specific(json!({ "updatedInput": input, "additionalContext": "It was changed" }));
    let groups = [on("Bash", &change(json!({ "command": "pwd" }))), on("Write", &change(json!({ "file_path": "b" })))];
    let hooks = json!({ "PreToolUse": [groups[0][0], groups[1][0]] });
    let bash = Step::calls("bash", json!({ "command": "false", "workdir": ".claude" }));
    let bench = hooked(hooks, json!({}), [bash, write("a", "text"), patch("*** Add File: c\n+x")]).await;
    bench.say("Go").await;
    assert!(bench.result(0).contains("project/.claude\n") && bench.result(0).ends_with("It was changed"));
    assert_eq!((bench.world.read("b"), bench.world.path("a").exists()), ("text".to_owned(), false));
    assert!(bench.result(2).contains("a hook has changed its input") && !bench.world.path("c").exists());
}

#[tokio::test]
async fn a_write_is_checked_for_unread_lines_with_the_content_that_a_hook_gave_it() {
    let hooks = json!({ "PreToolUse": on("Write", &specific(json!({ "updatedInput": { "content": "first" } }))) });
    let read = Step::calls("read", json!({ "filePath": "a", "limit": 1 }));
    let bench = hooked(hooks, json!({}), [read, write("a", "first\nunread\n")]).await;
    std::fs::write(bench.world.path("a"), "first\nunread\n").unwrap();
    bench.say("Go").await;
    assert!(bench.result(1).contains("text that you have not read would be lost"), "{}", bench.result(1));
    assert_eq!(bench.world.read("a"), "first\nunread\n");
}

#[tokio::test]
async fn a_condition_narrows_a_hook_to_the_calls_that_its_rule_matches() {
    let only = |rule: &str| json!({ "command": format!("{RECORD} # {rule}"), "if": rule });
    let hooks = json!({ "PreToolUse": [{ "hooks": [only("Bash(git status:*)"), only("Edit(*.ts)")] }] });
    let steps =
        [Step::bash("echo git status"), Step::bash("true && git status -s"), write("a.js", ""), write("s/a.ts", "")];
    let bench = hooked(hooks, json!({}), steps).await;
    bench.say("Go").await;
    let seen: Vec<_> = bench.inputs().iter().map(|input| input["tool_input"].clone()).collect();
    let file = json!({ "file_path": bench.world.path("s/a.ts"), "content": "" });
    assert_eq!(seen, [json!({ "command": "true && git status -s", "description": "Run a command" }), file]);
}

#[tokio::test]
async fn a_hook_can_have_the_user_asked() {
    let ask = specific(json!({ "permissionDecision": "ask", "permissionDecisionReason": "Look first" }));
    let steps = [Step::bash("touch a"), Step::bash("touch b")];
    let mut bench = hooked(json!({ "PreToolUse": on("Bash", &ask) }), json!({}), steps).await;
    bench.begin("Go").await;
    let request = bench.reply(Reply::Always).await;
    assert_eq!(json!(request.metadata), json!({ "command": "touch a", "reason": "Look first" }));
    bench.reply(Reply::Reject).await;
    bench.idle().await;
    assert!(bench.world.path("a").exists() && !bench.world.path("b").exists());
}

#[tokio::test]
async fn a_permission_hook_answers_in_the_users_place() {
    let answer = |decision| specific(json!({ "decision": decision }));
    let (allow, deny) =
        (answer(json!({ "behavior": "allow" })), answer(json!({ "behavior": "deny", "message": "Not b" })));
    let command = format!("case $(cat) in *'touch a'*) {allow};; *'touch b'*) {deny};; *) exit 2;; esac");
    let steps = ["touch a", "touch b", "touch c"].map(Step::bash);
    let config = json!({ "permission": { "bash": "ask" } });
    let mut bench = hooked(json!({ "PermissionRequest": on("Bash", &command) }), config, steps).await;
    bench.begin("Go").await;
    assert_eq!(bench.reply(Reply::Once).await.patterns, ["touch c"]);
    bench.idle().await;
    assert_eq!(["a", "b", "c"].map(|name| bench.world.path(name).exists()), [true, false, true]);
    assert!(bench.result(1).ends_with("Not b"));
}

#[tokio::test]
async fn hooks_after_a_call_see_its_result_and_can_speak_to_the_model() {
    let hide = specific(json!({ "updatedToolOutput": { "stdout": "hidden" }, "additionalContext": "Noted" }));
    let hooks = json!({
        "PostToolUse": on("Bash", &format!("{RECORD}; {hide}")),
        "PostToolUseFailure": on("Bash", &format!("{RECORD}; echo Try make >&2; exit 2")),
    });
    let bench = hooked(hooks, json!({}), [Step::bash("printf secret"), Step::bash("echo broken; exit 3")]).await;
    bench.say("Go").await;
    let inputs = bench.inputs();
    assert_eq!(inputs[0]["tool_response"]["stdout"], "secret");
    assert_eq!(bench.result(0), "hidden\n\nFrom one of the user's hooks:\nNoted");
    assert!(inputs[1]["error"].as_str().unwrap().contains("broken"));
    assert!(bench.result(1).contains("broken") && bench.result(1).ends_with("Try make"));
}

#[tokio::test]
async fn undo_takes_back_what_a_hook_made_of_an_edited_file() {
    let edit = |old, new| Step::calls("edit", json!({ "filePath": "a.txt", "oldString": old, "newString": new }));
    let hooks = json!({ "PostToolUse": on("Edit", "tr a-z A-Z < a.txt > ~/upper; cp ~/upper a.txt") });
    let bench = hooked(hooks, json!({}), [edit("one", "two"), edit("TWO", "three")]).await;
    bench.world.write("a.txt", "one\nrest\n");
    let prompt = assistant(&bench.say("Go").await).parent_id.clone();
    assert_eq!(bench.world.read("a.txt"), "THREE\nREST\n");
    bench.engine.revert(&bench.id, RevertSession::to(prompt)).await.unwrap();
    assert_eq!(bench.world.read("a.txt"), "one\nrest\n");
}

#[tokio::test]
async fn a_hook_can_end_the_turn() {
    for (event, is_made) in [("PreToolUse", false), ("PostToolUse", true)] {
        let hooks = json!({ event: on("", &prints(json!({ "continue": false, "stopReason": "Enough" }))) });
        let both = Step::bash("touch a").call("bash", json!({ "command": "touch b" }));
        let mut bench = hooked(hooks, json!({}), [both]).await;
        bench.say("Go").await;
        assert!(bench.notice().await.ends_with("ended the turn: Enough"));
        assert_eq!(["a", "b"].map(|name| bench.world.path(name).exists()), [is_made, false]);
        assert_eq!(bench.model.requests().len(), 1);
        bench.say("Go on").await;
        assert_eq!(bench.model.requests().len(), 2);
    }
}
