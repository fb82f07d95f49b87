use cairn_protocol::{CreateSession, PermissionAction, PermissionRule, RevertSession};
use cairn_testkit::{Role, ScriptedModel, Step, World};
use serde_json::json;

use crate::bench::{Bench, assistant, prompt};

fn chatty() -> ScriptedModel {
    ScriptedModel::with(|_| Step::says("Done"))
}

/// All that the user's side has said in the request with this index.
fn told(bench: &Bench, request: usize) -> String {
    bench.model.request(request).texts(Role::User).join("\n")
}

fn read(file: &str) -> Step {
    Step::calls("read", json!({ "filePath": file }))
}

#[tokio::test]
async fn the_branch_and_its_state_are_told_at_the_start_and_when_the_branch_changes() {
    let bench = Bench::with(chatty(), |world| world.file("a", "1").with_git().file("a", "2").file("<new>", "")).await;
    bench.say("One").await;
    let first = told(&bench, 0);
    assert!(first.contains("on the branch \"main\".") && first.contains("## main\n M a\n?? \\074new>"), "{first}");

    bench.world.git(&["add", "-A"]);
    bench.world.git(&["commit", "-q", "-m", "Two"]);
    bench.say("Two").await;
    assert_eq!(told(&bench, 1).matches("git status").count(), 1);

    bench.world.git(&["checkout", "-q", "-b", "topic"]);
    bench.world.git(&["bisect", "start"]);
    bench.say("Three").await;
    let third = told(&bench, 2);
    assert!(third.contains("\"topic\". A `git bisect` is in progress.") && third.contains("Nothing was uncommitted"));
    assert_eq!(bench.model.request(0).system(), bench.model.request(2).system());
}

#[tokio::test]
async fn a_status_that_was_started_early_serves_only_the_first_prompt() {
    let bench = Bench::with(chatty(), |world| world.file("a", "1").with_git().file("a", "2")).await;
    bench.engine.expect_prompt(true);
    bench.say("One").await;
    assert!(told(&bench, 0).contains("## main\n M a"));
    bench.world.git(&["checkout", "-q", "-b", "topic"]);
    bench.say("Two").await;
    assert!(told(&bench, 1).contains("## topic\n M a"));
}

#[tokio::test]
async fn the_first_request_stays_under_12_kb_with_the_longest_git_status() {
    let untracked = |world: World, number| world.file(format!("{number}{}", "x".repeat(200)), "");
    let bench = Bench::with(chatty(), |world| (0..500).fold(world.with_git(), untracked)).await;
    bench.say("Go").await;
    assert!(told(&bench, 0).contains("and 490 more"));
    assert!(bench.model.request(0).bytes < 12_000, "{}", bench.model.request(0).bytes);
}

#[tokio::test]
async fn the_model_is_told_what_the_sandbox_allows() {
    if let Err(cause) = cairn_workspace::sandbox::Sandbox::check() {
        return cairn_testkit::skip(&cause.to_string());
    }
    let narrow = json!({ "sandbox": { "network": false, "writable": ["/srv/data"] } });
    for (config, agent, expected) in [
        (json!({}), "build", "only to the project, temporary folders and package caches"),
        (json!({}), "build", "They can use the network"),
        (json!({}), "plan", "not to the project"),
        (narrow.clone(), "build", "the project, \"/srv/data\", temporary"),
        (narrow, "build", "They cannot use the network"),
        (json!({ "sandbox": "off" }), "build", "without a sandbox"),
    ] {
        let bench = Bench::configured(config, [Step::says("Done")]).await;
        bench.send(prompt("Go", json!({ "agent": agent }))).await;
        assert!(told(&bench, 0).contains(expected), "{}", told(&bench, 0));
    }
    let bench = Bench::configured(json!({ "permission": { "bash": "deny" } }), [Step::says("Done")]).await;
    bench.say("Go").await;
    assert!(!told(&bench, 0).contains("sandbox"));
}

#[tokio::test]
async fn the_model_is_told_whether_anyone_can_be_asked() {
    let task = Step::calls("task", json!({ "description": "Look", "prompt": "Look", "subagent_type": "general" }));
    let mut bench = Bench::new([task, Step::says("Report"), Step::says("Done"), Step::says("Alone")]).await;
    bench.say("Go").await;
    let permission = vec![PermissionRule::new("question", "*", PermissionAction::Deny)];
    let unattended = CreateSession { title: Some("Script".into()), permission, ..CreateSession::default() };
    bench.id = bench.engine.create_session(&bench.instance, unattended).await.unwrap().id;
    bench.say("Go").await;

    let sentences = ["You can ask the user", "You work for another agent", "Nobody is there"];
    for (request, expected) in [0, 1, 3].into_iter().zip(sentences) {
        let found: Vec<_> = sentences.into_iter().filter(|it| told(&bench, request).contains(it)).collect();
        assert_eq!(found, [expected]);
    }
}

#[tokio::test]
async fn the_model_is_told_once_when_a_file_that_it_has_seen_changes() {
    let first =
        ["a", "b", "c"].into_iter().fold(Step::default(), |step, file| step.call("read", json!({ "filePath": file })));
    let first = first.call("write", json!({ "filePath": "d", "content": "d\n" }));
    let steps =
        [first, Step::says("One"), Step::bash("touch c"), read("a"), Step::bash("echo again > a"), Step::says("Two")];
    let files =
        |world: World| ["a", "b", "c", "unread"].into_iter().fold(world, |world, name| world.file(name, "old\n"));
    let bench = Bench::with(ScriptedModel::start(steps), files).await;
    bench.say("One").await;
    for name in ["a", "d", "unread"] {
        bench.world.write(name, "old\nthe user's\n");
    }
    std::fs::remove_file(bench.world.path("b")).unwrap();
    bench.say("Two").await;

    let changes = |request| {
        let mut lines: Vec<_> =
            told(&bench, request).lines().filter(|it| it.starts_with('"')).map(str::to_owned).collect();
        lines.iter_mut().for_each(|line| *line = line.replace("</system-reminder>", ""));
        lines
    };
    assert_eq!(changes(1), [""; 0]);
    assert_eq!(changes(2), ["\"d\" has changed", "\"b\" is gone", "\"a\" has changed"]);
    assert_eq!(changes(4), changes(2));
    assert_eq!(changes(5)[3..], ["\"a\" has changed"]);
}

#[tokio::test]
async fn the_models_own_edits_and_their_undo_are_not_told_as_changes() {
    let edit =
        |old: &str, new: &str| Step::calls("edit", json!({ "filePath": "a", "oldString": old, "newString": new }));
    let steps = [read("a"), edit("1", "2"), Step::says("One"), edit("2", "3"), Step::says("Two"), Step::says("Three")];
    let bench = Bench::with(ScriptedModel::start(steps), |world| world.file("a", "1\n")).await;
    bench.say("One").await;
    let second = assistant(&bench.say("Two").await).parent_id.clone();
    bench.engine.revert(&bench.id, RevertSession::to(second)).await.unwrap();
    bench.say("Three").await;
    assert!(bench.model.requests().iter().all(|request| !request.mentions("changed files since")));
}
