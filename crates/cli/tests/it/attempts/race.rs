use rustix::process::Signal;

use super::*;
use crate::support::eventually;

/// A project in which the model `scripted/NAME` runs the command of that name, and each answer costs one dollar.
fn race_world(commands: &[(&'static str, &'static str)], verdict: &'static str) -> (ScriptedModel, World) {
    let known = commands.to_vec();
    let answer = move |request: &Request| match known.iter().find(|(name, _)| *name == request.model) {
        Some((_, command)) if request.results().is_empty() => Step::bash(command).tokens(1_000_000, 0),
        _ => Step::says("Done").tokens(1_000_000, 0),
    };
    let model = ScriptedModel::with(answer).asides_with(move |_| Step::says(verdict).tokens(1_000_000, 0));
    let entry = json!({ "tool_call": true, "cost": { "input": 1, "output": 0 }, "limit": { "context": 100_000_000, "output": 8000 } });
    let models: serde_json::Map<_, _> = commands.iter().map(|(name, _)| ((*name).to_owned(), entry.clone())).collect();
    let world = World::new(&model).config(json!({ "provider": { "scripted": { "models": models } } }));
    (model, world.file("answer", "0\n").file("tests/check.sh", "grep -qx 42 answer\n").with_git())
}

const CHECK: [&str; 2] = ["--check", "sh tests/check.sh"];
const FIELD: [(&str, &str); 4] = [
    ("wrong", "echo 41 > answer"),
    ("long", "echo 42 > answer; seq 9 > notes"),
    ("short", "echo 42 > answer"),
    ("cheat", "echo true > tests/check.sh; seq 3 > x"),
];

fn race(world: &World, models: &[&str], flags: &[&str]) -> crate::support::Running {
    let models: Vec<_> = models.iter().map(|name| format!("--model=scripted/{name}")).collect();
    let models: Vec<_> = models.iter().map(String::as_str).collect();
    world.start(&[&["race", "--format", "json"], &CHECK[..], &models[..], flags, &["Find the answer"]].concat())
}

fn each(board: &Value, field: &str) -> Value {
    board["attempts"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

#[test]
fn a_race_comes_back_with_its_archived_attempts() {
    let (_model, world) = race_world(&FIELD, "");
    let board = race(&world, &["wrong", "short"], &[]).wait().success().json();
    let sessions: Vec<_> = each(&board, "sessionID").as_array().unwrap().iter().map(text).collect();
    for action in ["archive", "restore"] {
        sessions.iter().for_each(|id| drop(world.cairn(&["session", action, id]).success()));
    }
    assert_eq!(each(&world.json(&["race", "--show"]), "rank"), each(&board, "rank"));
}

#[test]
fn the_judge_ranks_the_attempts_that_pass_and_the_project_stays_as_it_is() {
    let (model, world) =
        race_world(&FIELD, "I think:\n```json\n{\"ranking\": [2, 3, 4], \"reason\": \"It has notes.\"}\n```");
    let board = race(&world, &["wrong", "long", "short", "cheat"], &[]).wait().success().json();
    assert_eq!(
        (each(&board, "passed"), each(&board, "rank")),
        (json!([false, true, true, true]), json!([null, 1, 2, 3]))
    );
    assert_eq!(each(&board, "changedTests"), json!([[], [], [], ["tests/check.sh"]]));
    assert_eq!((&board["winner"], &board["reason"]), (&board["attempts"][1]["sessionID"], &json!("It has notes.")));
    assert_eq!((each(&board, "cost"), &board["cost"]), (json!([2.0, 2.0, 2.0, 2.0]), &json!(9.0)));
    assert_eq!(world.json(&["stats"])["total"]["cost"], 9.0);
    assert_eq!(board["attempts"][1]["changes"], json!({ "additions": 10, "deletions": 1, "files": 2 }));
    assert_eq!(world.read(PathBuf::from(text(&board["attempts"][0]["directory"])).join("answer")), "41\n");
    assert_eq!(world.git(&["status", "--short"]), "");

    let (asides, seen) = (model.asides(), |text| model.aside(0).mentions(text));
    assert!(asides.len() == 1 && seen("Find the answer") && seen("+42") && seen("changed these tests") && !seen("+41"));
    assert_eq!(world.json(&["race", "--show"])["winner"], board["winner"]);
    world.cairn(&["merge", &text(&board["attempts"][2]["sessionID"])]).success();
    assert_eq!((world.read("answer"), world.path("notes").exists()), ("42\n".into(), false));
}

#[test]
fn without_a_usable_verdict_the_smaller_diff_wins_and_is_merged() {
    for (flags, verdict, asked) in [(&["--merge"][..], "{\"ranking\": [7]}", 1), (&["--merge", "--no-judge"], "", 0)] {
        let (model, world) = race_world(&FIELD, verdict);
        let board = race(&world, &["long", "short"], flags).wait().success().says("smallest diff").json();
        assert_eq!((each(&board, "rank"), model.asides().len()), (json!([2, 1]), asked));
        assert_eq!(world.git(&["status", "--short"]).trim(), "M answer");
        world.cairn(&["undo"]).success();
        assert_eq!(world.read("answer"), "0\n");
    }
}

#[test]
fn the_judge_is_not_shown_a_file_that_the_agent_may_not_read() {
    let commands = [("one", "echo 42 > answer; echo B=2 >> prod.env"), ("two", "echo 42 > answer; echo b >> denied")];
    let (model, world) = race_world(&commands, "{\"ranking\": [1, 2]}");
    let world = world.config(json!({ "permission": { "read": { "denied": "deny" } } }));
    ["prod.env", "denied"].into_iter().for_each(|name| world.write(name, "A=hunter2\n"));
    race(&world, &["one", "two"], &["--auto"]).wait().success();
    let seen = |text| model.aside(0).mentions(text);
    assert!(seen("+42") && seen("prod.env is changed") && seen("denied is changed") && !seen("hunter2"));
}

#[test]
fn what_the_check_writes_is_not_an_attempts_work() {
    let (model, world) = race_world(&[("idle", "true"), ("busy", "echo 42 > answer")], "");
    let flags = ["race", "--model=scripted/idle", "--model=scripted/busy", "--check", "echo written > test.xml", "Go"];
    let board = world.json(&flags);
    assert_eq!((each(&board, "rank"), each(&board, "changedTests")), (json!([2, 1]), json!([[], []])));
    assert_eq!(board["attempts"][0]["changes"]["files"], 0);
    assert!(text(&board["reason"]).contains("changed something") && !model.aside(0).mentions("+written"));
    world.cairn(&["race", "--resume", "--max-steps", "20"]).exits(2).says("--max-steps");
}

#[test]
fn a_merge_brings_the_worktree_as_it_passed_the_check() {
    let (_model, world) = race_world(&[("busy", "echo 'x  =  42' > answer")], "");
    let check = "tr -s ' ' < answer > formatted; mv formatted answer; tr x X < answer > generated";
    let board = world.json(&["race", "--model=scripted/busy", "-n", "1", "--check", check, "--merge", "Go"]);
    assert_eq!(board["merge"]["files"], json!(["answer", "generated"]));
    assert_eq!([world.read("answer"), world.read("generated")], ["x = 42\n", "X = 42\n"]);
    world.cairn(&["worktree", "remove", &text(&board["attempts"][0]["worktree"])]).success();
}

#[test]
fn a_prompt_that_a_hook_refuses_starts_no_race_and_is_not_stored() {
    let (model, world) = race_world(&FIELD, "");
    let command = "echo ran >> hooked; if grep -q hunter2; then echo 'It has a password.' >&2; exit 2; fi";
    let hook = json!({ "hooks": [{ "type": "command", "command": command }] });
    let world = world.config(json!({ "hooks": { "UserPromptSubmit": [hook] } }));
    let race = ["race", "--model=scripted/short", "-n", "2", "--no-judge"];
    let refused = world.cairn(&[&race[..], &["Log in with hunter2"]].concat()).exits(1);
    assert_eq!((world.json(&["worktree", "list"]), world.json(&["race", "--list"])), (json!([]), json!([])));
    refused.says("It has a password.");
    assert_eq!((world.sessions().len(), model.requests().len()), (0, 0));

    let board = world.json(&[&race[..], &["Log in"]].concat());
    for folder in each(&board, "directory").as_array().unwrap() {
        assert_eq!(world.read(PathBuf::from(text(folder)).join("hooked")), "ran\n");
    }
    let first = world.cairn(&["export", &text(&board["id"])]).json();
    assert_eq!((&board["prompt"], &first["info"]["title"]), (&json!("Log in"), &json!("Attempt 1: Log in")));
}

#[test]
fn a_race_that_is_stopped_during_its_prompt_hooks_says_so_and_leaves_nothing() {
    for signal in [Signal::INT, Signal::KILL] {
        let (_model, world) = race_world(&FIELD, "");
        let waiting = world.path(".git/waiting");
        let command = format!("touch '{0}'; while [ -e '{0}' ]; do sleep 0.05; done", waiting.display());
        let hook = json!({ "hooks": [{ "type": "command", "command": command }] });
        let world = world.config(json!({ "hooks": { "UserPromptSubmit": [hook] } }));
        let running = race(&world, &["short"], &["-n", "2"]);
        eventually("a hook runs", || waiting.exists());
        let meanwhile = world.cairn(&["race", "--resume"]);
        running.signal(signal);
        let stopped = running.wait();
        std::fs::remove_file(&waiting).unwrap();
        let told = if signal == Signal::INT { stopped.exits(130) } else { world.cairn(&["race", "--resume"]).exits(1) };
        told.says("before the race began");
        meanwhile.exits(1).says("still starting");
        assert_eq!((world.json(&["worktree", "list"]), world.json(&["race", "--list"])), (json!([]), json!([])));
        assert_eq!((world.sessions().len(), world.git(&["branch", "--list", "cairn/*"])), (0, String::new()));
    }
}

#[test]
fn a_race_that_nobody_wins_exits_with_1_and_all_attempts_share_one_budget() {
    let (model, world) = race_world(&FIELD, "");
    let board = race(&world, &["wrong"], &["-n", "3", "--merge"]).wait().exits(1).says("No attempt passed").json();
    assert_eq!(
        (board.get("winner"), each(&board, "state")),
        (Some(&Value::Null), json!(["failed", "failed", "failed"]))
    );
    assert_eq!((world.read("answer"), model.requests().len()), ("0\n".into(), 6));

    let board = race(&world, &["wrong"], &["-n", "3", "--max-steps", "4"]).wait().exits(1).json();
    assert_eq!(model.requests().len(), 10);
    assert!(each(&board, "error").as_array().unwrap().contains(&json!("the race's budget ran out")));
}

#[test]
fn a_race_that_cannot_start_leaves_nothing() {
    let (_model, world) = race_world(&FIELD, "");
    race(&world, &["short", "missing"], &[]).wait().exits(1).says("missing");
    race(&world, &["short"], &["-n", "17"]).wait().exits(1).says("at most 16");
    race(&world, &["short"], &["-n", "0"]).wait().exits(1);
    world.cairn(&["run", "/race Go"]).exits(2).says("cairn race");
    assert_eq!((world.json(&["worktree", "list"]), world.json(&["race", "--list"])), (json!([]), json!([])));
}

const HELD: [(&str, &str); 2] =
    [("short", "echo 42 > answer"), ("held", "echo 42 > answer; touch begun; until [ -e go ]; do sleep 0.02; done")];

/// Waits until the first attempt has passed and the second is in its command. Returns the second's folder.
fn wait_for_held_attempt(world: &World) -> PathBuf {
    let mut folder = PathBuf::new();
    eventually("the attempts", || {
        let board: Value =
            serde_json::from_str(&world.cairn(&["race", "--show", "--format", "json"]).stdout).unwrap_or_default();
        folder = board["attempts"][1]["directory"].as_str().unwrap_or_default().into();
        board["attempts"][0]["passed"] == true && folder.join("begun").exists()
    });
    folder
}

#[test]
fn a_race_goes_on_after_a_crash_or_a_signal() {
    for signal in [Signal::KILL, Signal::INT] {
        let (model, world) = race_world(&HELD, "{\"ranking\": [2, 1]}");
        let running = race(&world, &["short", "held"], &[]);
        let folder = wait_for_held_attempt(&world);
        running.signal(signal);
        running.wait();
        let board = world.cairn(&["race", "--show", "--format", "json"]).exits(1).says("--resume").json();
        assert_eq!((&board["state"], each(&board, "state")), (&json!("interrupted"), json!(["passed", "interrupted"])));
        world.write(folder.join("go"), "");
        assert_eq!(each(&world.json(&["race", "--resume"]), "rank"), json!([2, 1]));
        assert_eq!(model.requests().iter().filter(|request| request.model == "short").count(), 2);
    }
}

#[test]
fn a_detached_race_is_followed_or_stopped_from_another_process() {
    for stops in [false, true] {
        let (_model, world) = race_world(&HELD, "{\"ranking\": [2, 1]}");
        race(&world, &["short", "held"], &["--detach"]).wait().success();
        let folder = wait_for_held_attempt(&world);
        let name = text(&world.json(&["race", "--show"])["attempts"][0]["worktree"]);
        world.cairn(&["worktree", "remove", "--force", &name]).exits(1).says("at work");
        let following = world.start(&["race", "--resume", "--format", "json"]);
        following.wait_for("Attempt 2: working");
        if stops {
            world.cairn(&["race", "--stop"]).success();
        } else {
            world.write(folder.join("go"), "");
        }
        assert_eq!(
            each(&following.wait().success().json(), "rank"),
            if stops { json!([1, null]) } else { json!([2, 1]) }
        );
        let sockets =
            cairn_workspace::Environment::new(world.variables(), world.home(), world.project()).dirs().sockets();
        eventually("the detached process to end", || {
            sockets.read_dir().unwrap().flatten().all(|it| it.path().is_file())
        });
    }
}

#[test]
fn a_permission_that_nobody_can_give_stops_only_its_attempt() {
    let (_model, world) = race_world(&FIELD, "{\"ranking\": [1, 2]}");
    let world = world.config(json!({ "permission": { "bash": { "seq *": "ask" } } }));
    let board = race(&world, &["long", "short"], &[]).wait().success().says("Attempt 1 was refused").json();
    assert_eq!(each(&board, "state"), json!(["stopped", "passed"]));
    assert_eq!(
        each(&race(&world, &["long", "short"], &["--auto"]).wait().success().json(), "passed"),
        json!([true, true])
    );
}
