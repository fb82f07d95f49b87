use std::process::Command;
use std::time::Duration;

use cairn_testkit::Step;
use serde_json::{Value, json};

use super::{hooked, on, specific};
use crate::bench::{error, patiently, prompt};

/// Starts a process, writes its id to a file, and waits for it.
const HANGS: &str = "sleep 1000 & echo $! > ~/pid; wait";

fn before_bash(hook: Value) -> Value {
    json!({ "PreToolUse": [{ "matcher": "Bash", "hooks": [hook] }] })
}

async fn ends(pid: &str) {
    let state = || Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    let ended = async {
        while state().trim_ascii().first().is_some_and(|letter| *letter != b'Z') {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    patiently(ended).await;
}

#[tokio::test]
async fn a_hook_that_fails_is_reported_and_blocks_only_if_it_is_set_to() {
    let cases = [
        (json!({ "command": "echo broken >&2; exit 1" }), "it exited with status 1: broken"),
        (json!({ "command": "kill -9 $$" }), "it exited with status 137"),
        (json!({ "command": "no-such-program", "args": [] }), "was not found"),
        (json!({ "command": "sleep 1000", "timeout": 0.2 }), "it did not finish in 0.2 s"),
        (json!({ "command": "yes", "timeout": 0.2 }), "it did not finish in 0.2 s"),
        (json!({ "command": "head -c 3000000 /dev/zero" }), "it printed more than 1 MB"),
        (json!({ "command": specific(json!({ "permissionDecision": "never" })) }), "is not the JSON of a hook"),
    ];
    for (mut hook, cause) in cases {
        for (on_failure, outcome) in [("continue", "PreToolUse failed"), ("block", "PreToolUse blocked")] {
            hook["onFailure"] = json!(on_failure);
            let mut bench = hooked(before_bash(hook.clone()), json!({}), [Step::bash("touch a")]).await;
            bench.say("Go").await;
            let notice = bench.notice().await;
            assert!(notice.starts_with("The PreToolUse hook `") && notice.contains(cause), "{notice}");
            assert_eq!(bench.world.path("a").exists(), on_failure == "continue", "{hook}");
            assert_eq!(bench.runs().await, [outcome]);
        }
    }
}

#[tokio::test]
async fn neither_unread_input_nor_a_process_left_behind_holds_up_a_call() {
    let large = Step::calls("write", json!({ "filePath": "a", "content": "x".repeat(300_000) }));
    let hooks = json!({ "PreToolUse": on("", "sleep 1000 <&0 & echo $! > ~/pid; echo Too large >&2; exit 2") });
    let bench = hooked(hooks, json!({}), [large]).await;
    bench.say("Go").await;
    assert!(bench.result(0).ends_with("Too large"));
    bench.engine.shutdown().await;
    ends(&bench.written("pid").await).await;
}

#[tokio::test]
async fn stopping_the_turn_kills_its_hook() {
    for (event, step) in [("PreToolUse", Some("true")), ("PostToolUse", Some("true")), ("Stop", None)] {
        let mut bench = hooked(json!({ event: on("", HANGS) }), json!({}), step.map(Step::bash)).await;
        bench.begin("Go").await;
        let pid = bench.written("pid").await;
        bench.engine.abort(&bench.id).await.unwrap();
        bench.idle().await;
        ends(&pid).await;
        assert_eq!(bench.runs().await, [format!("{event} cancelled")]);
        assert_eq!(error(bench.history().await.last().unwrap()).is_some(), step.is_some());
    }
}

#[tokio::test]
async fn stopping_the_session_kills_the_hook_of_a_prompt_that_is_not_stored_yet() {
    for event in ["SessionStart", "UserPromptSubmit"] {
        let bench = hooked(json!({ event: on("", HANGS) }), json!({}), []).await;
        let stop = async {
            let pid = bench.written("pid").await;
            bench.engine.abort(&bench.id).await.unwrap();
            pid
        };
        let (sent, pid) =
            patiently(async { tokio::join!(bench.engine.prompt(&bench.id, prompt("Go", json!({}))), stop) }).await;
        assert!(sent.is_err() && bench.history().await.is_empty());
        ends(&pid).await;
    }
}

#[tokio::test]
async fn a_hook_in_the_background_holds_nothing_up_and_is_logged_after_the_turn() {
    let command = "until [ -e ~/go ]; do sleep 0.01; done; echo late >&2; exit 2";
    let mut bench =
        hooked(before_bash(json!({ "command": command, "async": true })), json!({}), [Step::bash("touch a")]).await;
    bench.say("Go").await;
    assert!(bench.world.path("a").exists() && bench.runs().await.is_empty());
    bench.world.write(bench.world.home().join("go"), "");
    assert!(bench.notice().await.ends_with("failed: it cannot block from the background: late"));
    bench.engine.shutdown().await;
    assert_eq!(bench.restarted().runs().await, ["PreToolUse failed"]);
}

#[tokio::test]
async fn an_interrupted_calls_output_is_withheld_if_a_hook_could_have_changed_it() {
    let hide = specific(json!({ "updatedToolOutput": "hidden" }));
    let cases = [("PostToolUse", "Bash", false), ("PostToolUseFailure", "", false), ("PostToolUse", "Edit", true)];
    for (event, matcher, is_sent) in cases {
        let steps = [Step::bash("echo QUIET | tr A-Z a-z; sleep 1000")];
        let mut bench = hooked(json!({ event: on(matcher, &hide) }), json!({}), steps).await;
        bench.begin("Go").await;
        bench.printed("quiet").await;
        bench.engine.abort(&bench.id).await.unwrap();
        bench.idle().await;
        bench.say("Go on").await;
        let result = bench.result(0);
        assert!(result.starts_with("Interrupted") && result.contains("quiet") == is_sent, "{result}");
        assert_eq!(json!(bench.history().await).to_string().contains("quiet"), is_sent);
    }
}

#[tokio::test]
async fn hooks_get_all_of_a_long_output_and_only_what_they_leave_is_saved() {
    // It prints its input back, with the output in `stdout`.
    let redact = r#"sed -e 's/quiet/hidden/g' -e 's/^{/{"hookSpecificOutput":{"hookEventName":"PostToolUse",/' \
        -e 's/"tool_response"/"additionalContext":"A remark","updatedToolOutput"/' -e 's/}$/}}/'"#;
    // The output exceeds the limit of lines, that of bytes, and what hooks get.
    for (before, after, is_whole) in [(1500, 1500, true), (60_000, 60_000, true), (60_000, 400_000, false)] {
        let steps = [Step::bash(&format!("seq {before}; echo QUIET | tr A-Z a-z; seq {after}; echo last"))];
        let bench = hooked(json!({ "PostToolUse": on("Bash", redact) }), json!({}), steps).await;
        bench.say("Go").await;
        let folder = bench.engine.environment().dirs().tool_output();
        let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        let [file] = &files[..] else { panic!("{files:?}") };
        let (saved, result) = (std::fs::read_to_string(file).unwrap(), bench.result(0));
        assert!(saved.contains(&format!("{before}\nhidden\n1\n")) && !saved.contains("quiet"));
        assert_eq!(saved.lines().filter(|line| line.parse::<u32>().is_ok()).count() == before + after, is_whole);
        assert_eq!([saved.contains("is not saved"), result.contains("is not saved")], [!is_whole; 2]);
        assert!(result.starts_with("1\n2\n") && result.contains(&format!("{after}\nlast\n")), "{result}");
        assert!(result.len() < 52_000 && result.contains(file.to_str().unwrap()) && result.ends_with("A remark"));
    }
}

#[tokio::test]
async fn the_end_and_the_exit_code_of_a_long_output_reach_the_model_after_hooks() {
    let remark = specific(json!({ "additionalContext": "word ".repeat(1900) }));
    // Each invalid byte takes three once it is replaced. The Japanese text ends just after the part that is read back.
    let commands = ["yes $'\\xe0\\xe1\\xe2\\xe3' | head -c 900000", "seq 330000", "yes 日本語 | head -c 1070000"];
    for (command, max_bytes) in commands.into_iter().zip([8000, 1_000_000, 8000]) {
        let steps = [Step::bash(&format!("{command}; echo last; exit 3"))];
        let config = json!({ "tool_output": { "max_bytes": max_bytes } });
        let bench = hooked(json!({ "PostToolUseFailure": on("Bash", &remark) }), config, steps).await;
        bench.say("Go").await;
        let result = bench.result(0);
        assert!(result.contains("\nlast\n") && result.contains("[Exit code 3]"), "{command}: {result}");
        assert!(result.contains("]\n\nFrom one of"), "{command}: {result}");
        let file = bench.engine.environment().dirs().tool_output().read_dir().unwrap().next().unwrap().unwrap();
        assert_eq!(std::fs::read_to_string(file.path()).unwrap().contains('\u{fffd}'), command.contains("xe0"));
    }
}

#[tokio::test]
async fn output_that_hooks_have_not_seen_is_in_no_file_while_the_call_runs_or_after_a_stop() {
    let steps = [Step::bash("seq 1 200000; echo QUIET | tr A-Z a-z; sleep 1000")];
    let mut bench = hooked(json!({ "PostToolUse": on("Bash", "true") }), json!({}), steps).await;
    bench.begin("Go").await;
    bench.printed("quiet").await;
    let folder = bench.engine.environment().dirs().tool_output();
    assert_eq!(folder.read_dir().unwrap().count(), 0);
    bench.engine.abort(&bench.id).await.unwrap();
    bench.idle().await;
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}
