//! What the user is shown of a hook's decision about a call.

use cairn_testkit::{ScriptedModel, Step, World};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Cairn, eventually, scripted};

/// A hook gives this answer before every command.
pub(crate) fn hooked(answer: Value, steps: impl IntoIterator<Item = Step>) -> (ScriptedModel, World) {
    let (model, world) = scripted(steps);
    let world = world.file("answer.json", json!({"hookSpecificOutput": answer}).to_string());
    let hook = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "cat answer.json"}]});
    (model, world.config(json!({"hooks": {"PreToolUse": [hook]}})))
}

/// The model asks for `echo asked`, and a hook makes that `command`.
pub(crate) fn changed_to(command: &str) -> (ScriptedModel, World) {
    hooked(json!({"updatedInput": {"command": command}}), [Step::bash("echo asked"), Step::says("Done.")])
}

/// The state of the first call in these messages.
pub(crate) fn call_state(messages: &Value) -> Value {
    let mut parts = messages.as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap());
    parts.find(|part| part["type"] == "tool").unwrap()["state"].clone()
}

#[test]
fn a_call_that_a_hook_changed_is_shown_as_it_ran() {
    let (_model, world) = changed_to("echo other | tee a");
    let ran = world.cairn(&["run", "Go"]).success().stderr;
    let printed = |line: &str| world.cairn(&line.split(' ').collect::<Vec<_>>()).success().stdout;
    let replay = format!("replay {}", world.sessions()[0]["id"].as_str().unwrap());
    for text in [ran].into_iter().chain(["export --format markdown", &replay, "why a:1"].map(printed)) {
        let line = text.lines().find(|line| line.contains("echo other | tee a"));
        assert!(line.is_some_and(|it| it.ends_with("(changed by a hook)")) && !text.contains("echo asked"), "{text}");
    }
    let page = printed("export --format html");
    // The page ends with the moments that its slider replays, some of them from before the hook ran.
    let (latest, _) = page.split_once("<template id=\"earlier\"").unwrap();
    assert!(latest.contains("changed by a hook") && latest.contains(">echo other | tee a<"));
    assert!(!latest.contains("echo asked"), "{latest}");
    assert!(printed("export --format atif").contains("changed_arguments"));
    for format in ["json", "markdown", "atif"] {
        assert!(!printed(&format!("export --sanitize --format {format}")).contains("echo "), "{format}");
    }
}

#[test]
fn a_changed_call_that_is_denied_is_shown_as_it_was_judged() {
    let (_model, world) = changed_to("rm a");
    let world = world.config(json!({"permission": {"bash": {"rm *": "deny"}}}));
    world.cairn(&["run", "Go"]).success().says("Run rm a (changed by a hook; ");
    assert!(world.cairn(&["log"]).success().stdout.contains("bash rm a"));
}

#[test]
fn a_change_from_before_a_resume_no_longer_counts() {
    let (_model, world) = changed_to("touch other");
    let waits = json!({"type": "command", "command": "touch waiting; while [ -e hold ]; do sleep 0.02; done"});
    let config =
        json!({"permission": {"bash": {"touch *": "ask"}}, "hooks": {"PermissionRequest": [{"hooks": [waits]}]}});
    let world = world.config(config).file("hold", "");
    let state = || call_state(&world.cairn(&["export"]).success().json()["messages"]);
    let running = world.start(&["run", "Go"]);
    eventually("the request", || world.path("waiting").exists());
    running.signal(Signal::KILL);
    std::fs::remove_file(world.path("hold")).unwrap();
    running.wait();
    assert_eq!(state()["metadata"]["changedInput"]["command"], "touch other");

    world.write("answer.json", "{}");
    world.cairn(&["run", "--auto", "--continue"]).success();
    assert_eq!((&state()["output"], state()["metadata"].get("changedInput")), (&json!("asked\n"), None));
    assert!(!world.cairn(&["log"]).success().stdout.contains("touch other"));
}

#[test]
fn a_hook_that_refuses_a_prompt_refuses_a_side_question_too() {
    let (model, world) = scripted([Step::says("Hello.")]);
    let hook = json!({"hooks": [{"type": "command", "command": "! grep -q hunter2 || exit 2"}]});
    let world = world.config(json!({"hooks": {"UserPromptSubmit": [hook]}}));
    world.cairn(&["run", "Hi"]).success();
    world.cairn(&["run", "--continue", "/btw is hunter2 safe?"]).exits(1).says("was not sent");
    assert!(!model.requests().iter().chain(&model.asides()).any(|request| request.mentions("hunter2")));
}

#[test]
fn output_that_a_hook_has_not_seen_is_not_recovered_after_a_crash() {
    // Output is saved twice a second.
    let command = "echo QUIET | tr A-Z a-z; sleep 1.5; touch printed; while [ -e printed ]; do sleep 0.02; done";
    let (model, world) = scripted([Step::bash(command), Step::says("Done.")]);
    let hook = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]});
    let world = world.config(json!({"hooks": {"PostToolUse": [hook]}}));
    let running = crate::support::Running::start(&mut world.program(&["run", "--auto", "Go"]));
    eventually("the output", || world.path("printed").exists());
    running.signal(Signal::KILL);
    running.wait();
    std::fs::remove_file(world.path("printed")).unwrap();
    world.cairn(&["run", "--auto", "--continue"]).success();
    assert!(model.request(1).mentions("Interrupted") && !model.request(1).mentions("quiet"));
}

#[test]
fn a_changed_call_is_found_by_the_arguments_that_ran() {
    let (model, world) = changed_to("echo replacement");
    world.cairn(&["run", "Go"]).success();
    let imported = World::new(&model);
    imported.cairn_with_input(&["import", "-"], &world.cairn(&["export"]).success().stdout).success();
    for world in [world, imported] {
        assert!(world.cairn(&["session", "search", "replacement"]).stdout.contains("echo replacement"));
    }
}

#[test]
fn a_jobs_output_reaches_the_model_and_the_log_only_through_the_hooks_of_commands() {
    assert_job_is_redacted("Bash", json!({"type": "command"}));
    assert_job_is_redacted("bash", json!({"type": "command", "if": "Bash(sleep *)"}));
}

/// `redactor` is a hook without its command.
fn assert_job_is_redacted(matcher: &str, mut redactor: serde_json::Value) {
    let start = json!({"command": "sleep 0.5; echo QUIET | tr A-Z a-z", "description": "Print", "background": true});
    let model = cairn_testkit::ScriptedModel::with(move |request| {
        let results = request.results();
        let id = results.iter().flat_map(|it| it.output.split_whitespace()).find(|word| word.starts_with("job_"));
        match results.len() {
            0 => Step::calls("bash", start.clone()),
            1 => Step::calls("job", json!({"id": id, "wait": 30000})),
            _ => Step::says("Done."),
        }
    });
    let world = cairn_testkit::World::new(&model);
    let redact = r#"if grep -q quiet; then echo '{"hookSpecificOutput":
        {"hookEventName": "PostToolUse", "updatedToolOutput": "redacted"}}'; fi"#;
    redactor["command"] = redact.into();
    let hook = json!({"matcher": matcher, "hooks": [redactor]});
    let commit = json!({"type": "command", "if": "Bash(git commit *)", "command": "echo commit >> names"});
    let after_commit = json!({"matcher": "Bash", "hooks": [commit]});
    let for_all = json!({"hooks": [{"type": "command", "command": r#"grep -o '"tool_name":"[A-Za-z]*"' >> names"#}]});
    let world = world.config(json!({"hooks": {"PostToolUse": [hook, for_all, after_commit]}}));
    world.cairn(&["run", "--auto", "Go"]).success();
    assert!(model.request(2).mentions("redacted") && !model.request(2).mentions("quiet"));
    let names = std::fs::read_to_string(world.path("names")).unwrap();
    assert_eq!(names, "\"tool_name\":\"Bash\"\n\"tool_name\":\"job\"\n");
    let log = world.cairn(&["log", "--jsonl"]).success().json_lines();
    assert!(log.iter().any(|event| event["type"] == "job_ended"));
    assert!(log.iter().all(|event| event["type"] == "hook_ran" || !event.to_string().contains("quiet")));
}
