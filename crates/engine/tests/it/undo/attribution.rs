//! Whose changes an undo reverses.

use cairn_protocol::{CreateSession, RevertScope, ShellCommand};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use super::{bench, edit, rows};
use crate::bench::{Bench, engine_in, patiently, prompt};

const WAITS: &str = "printf 1 > a; echo ready; until [ -e ../go ]; do sleep 0.02; done";

#[tokio::test]
async fn the_users_edits_are_merged_left_or_saved() {
    let steps = vec![edit("merged", "1", "agent"), edit("clash", "1", "agent"), Step::bash("touch new")];
    let bench = bench(&[("merged", "1\n2\n3\n"), ("clash", "1\n")], [steps]).await;
    let turn = bench.turn("Go").await;
    for (path, text) in [("merged", "agent\n2\nuser\n"), ("clash", "user\n"), ("notes", "user\n")] {
        bench.world.write(path, text);
    }
    assert_eq!(rows(&bench.undo(&turn).await), ["clash Left", "merged Merged", "new Removed?"]);
    assert_eq!(bench.files(["merged", "clash", "notes"]), ["1\n2\nuser\n", "user\n", "user\n"]);

    let forced = bench.undo_with(&turn, RevertScope::Both, true).await;
    assert_eq!(rows(&forced), ["clash Overwritten"]);
    assert_eq!(bench.files(["merged", "clash"]), ["1\n2\nuser\n", "1\n"]);
    let saved = forced.files[0].saved.clone().unwrap();
    assert_eq!(bench.engine.saved_file(&bench.id, saved).await.unwrap(), b"user\n");
    bench.redo().await;
    assert_eq!(bench.files(["merged", "clash", "new"]), ["agent\n2\nuser\n", "user\n", ""]);
}

#[tokio::test]
async fn what_the_user_does_between_calls_stays() {
    let bench = bench(&[], [vec![Step::bash("touch a")], vec![Step::bash("touch b")]]).await;
    let first = bench.turn("One").await;
    bench.world.write("notes", "user");
    bench.engine.shell(&bench.id, ShellCommand { command: "touch own".into(), ..Default::default() }).await.unwrap();
    bench.turn("Two").await;
    assert_eq!(rows(&bench.undo(&first).await), ["a Removed?", "b Removed?", "own Left?"]);
    assert_eq!(bench.files(["notes", "own"]), ["user", ""]);
}

#[tokio::test]
async fn another_sessions_changes_during_a_command_stay_whichever_process_made_them() {
    for is_other_process in [false, true] {
        let steps = [Step::bash(WAITS), edit("b", "0", "1"), Step::says("Other"), Step::says("Done")];
        let mut bench = Bench::new(steps).await;
        bench.world.write("b", "0");
        bench.begin("Go").await;
        bench.printed("ready").await;

        let engine = if is_other_process { engine_in(&bench.world) } else { bench.engine.clone() };
        let request = CreateSession { title: Some("Other".into()), ..CreateSession::default() };
        let other = engine.create_session(&engine.instance(bench.world.project()).unwrap(), request).await.unwrap();
        patiently(engine.prompt(&other.id, prompt("Go", json!({})))).await.unwrap();
        bench.world.write("../go", "");
        bench.idle().await;

        let turn = bench.history().await[0].info.id().clone();
        assert_eq!(rows(&bench.undo(&turn).await), ["a Removed?"]);
        assert_eq!(bench.files(["a", "b"]), ["-", "1"]);
    }
}

#[tokio::test]
async fn a_subagents_changes_are_its_parents_even_once_its_session_is_deleted() {
    let task = Step::calls("task", json!({ "description": "An errand", "subagent_type": "general", "prompt": "Go" }));
    let steps = vec![task, edit("a", "0", "1"), Step::bash("touch b"), Step::says("Reported")];
    let bench = bench(&[("a", "0")], [steps]).await;
    let turn = bench.turn("Go").await;
    let patch = json!(bench.history().await[1].parts.last());
    assert_eq!(patch["files"], json!([bench.world.path("a"), bench.world.path("b")]));
    let child = bench.engine.children(&bench.id).await.unwrap().remove(0);
    bench.engine.delete_session(&child.id).await.unwrap();
    assert_eq!(rows(&bench.undo(&turn).await), ["a Restored", "b Removed?"]);
}

#[tokio::test]
async fn what_a_background_job_changes_is_listed_and_left_unless_forced() {
    let command = "until [ -e ../go ]; do sleep 0.02; done; touch late ../done; sleep 300";
    let bench = bench(&[], [vec![Step::calls("bash", json!({ "command": command, "background": true }))]]).await;
    let turn = bench.turn("Go").await;
    bench.world.write("../go", "");
    patiently(async {
        while !bench.world.path("../done").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    })
    .await;
    assert_eq!(rows(&bench.undo(&turn).await), ["late Left?"]);
    assert_eq!(rows(&bench.undo_with(&turn, RevertScope::Both, true).await), ["late Removed?"]);
    bench.engine.shutdown().await;
}

#[tokio::test]
async fn a_file_that_was_moved_in_from_where_no_copy_is_kept_stays_unless_forced() {
    let files = [(".gitignore", ".env"), (".env", "key"), ("../data", "rows"), ("aside", "0"), ("old", "0")];
    let commands = [
        "mv .env env.bak; mv ../data data; touch made",
        "mv data renamed",
        "printf 1 > aside; mv aside ..",
        "mv ../aside .",
        "mv old new; printf 1 >> new",
    ];
    let bench = bench(&files, [commands.map(Step::bash).to_vec()]).await;
    // The files must be older than the commands by more than a tick of the file system's clock.
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    let turn = bench.turn("Go").await;
    assert!(rows(&bench.undo(&turn).await).contains(&"env.bak Left?".into()));
    assert_eq!(bench.files(["env.bak", "data", "aside", "old"]), ["key", "rows", "0", "0"]);
    assert_eq!(bench.files(["made", "renamed", "new"]), ["-"; 3]);
    assert_eq!(rows(&bench.undo_with(&turn, RevertScope::Both, true).await), ["data Removed?", "env.bak Removed?"]);
}

#[tokio::test]
async fn an_undo_is_not_taken_for_the_work_of_a_running_job() {
    let job = Step::calls("bash", json!({ "command": "sleep 300", "background": true }));
    let bench = bench(&[("a", "0")], [vec![job, edit("a", "0", "1")], vec![edit("a", "1", "2")]]).await;
    let (first, second) = (bench.turn("One").await, bench.turn("Two").await);
    for report in [bench.undo(&second).await, bench.undo(&first).await, bench.redo().await] {
        assert_eq!(rows(&report), ["a Restored"]);
    }
    bench.engine.shutdown().await;
}

#[tokio::test]
async fn what_the_user_took_back_first_is_no_conflict_and_leaves_the_sessions_diff() {
    let turns = [vec![edit("a", "0", "1")], vec![edit("a", "1", "2"), edit("b", "0", "1")]];
    let bench = bench(&[("a", "0"), ("b", "0")], turns).await;
    let (first, second) = (bench.turn("One").await, bench.turn("Two").await);
    bench.world.write("a", "1");
    bench.world.write("b", "0");
    assert_eq!(rows(&bench.undo(&second).await), [""; 0]);
    let all = cairn_protocol::SessionDiffQuery { all: Some(true), ..Default::default() };
    let diff = bench.engine.diff(&bench.id, all).await.unwrap();
    assert!(matches!(&diff[..], [only] if only.file == "a" && only.patch.contains("+1")), "{diff:?}");
    assert_eq!(rows(&bench.redo().await), [""; 0]);
    bench.world.write("b", "1");
    assert_eq!(rows(&bench.undo(&second).await), ["b Restored"]);
    assert_eq!(rows(&bench.undo(&first).await), ["a Restored"]);
    assert_eq!(bench.files(["a", "b"]), ["0", "0"]);
}

#[tokio::test]
async fn several_turns_are_undone_although_the_user_took_back_the_last() {
    let bench = bench(&[("a", "0")], [vec![edit("a", "0", "1")], vec![edit("a", "1", "2")]]).await;
    let (first, _) = (bench.turn("One").await, bench.turn("Two").await);
    bench.world.write("a", "1");
    assert_eq!(rows(&bench.undo(&first).await), ["a Restored"]);
    assert_eq!(bench.files(["a"]), ["0"]);
}

#[tokio::test]
async fn an_undo_says_what_commands_did_to_git() {
    let git = |words| Step::bash(&format!("git -c user.name=A -c user.email=a@example.test {words}"));
    let steps = [git("commit -qm First --allow-empty"), git("branch -M trunk"), Step::says("Done")];
    let steps = steps.into_iter().chain([
        git("checkout -qb other"),
        Step::says("Done"),
        git("stash list; git reset -q --hard"),
        Step::says("Done"),
    ]);
    let bench = Bench::with(ScriptedModel::start(steps), cairn_testkit::World::with_git).await;
    let turns = [bench.turn("Commit").await, bench.turn("Switch").await, bench.turn("Look").await];
    assert_eq!(bench.undo(&turns[2]).await.warnings, [""; 0]);
    assert!(matches!(&bench.undo(&turns[1]).await.warnings[..], [only] if only.contains("from trunk to other")));
    assert!(bench.undo(&turns[0]).await.warnings[0].contains("as a commit"));
}

#[tokio::test]
async fn the_model_is_told_of_an_undo_of_only_the_files() {
    let bench = bench(&[("a", "0")], [vec![edit("a", "0", "1")], vec![]]).await;
    let turn = bench.turn("One").await;
    bench.undo_with(&turn, RevertScope::Files, false).await;
    bench.turn("Two").await;
    assert!(bench.model.request(2).mentions("has undone"));
}

#[tokio::test]
async fn a_file_that_the_user_brought_back_outlasts_every_later_undo() {
    let bench = bench(&[("a", "0"), ("b", "0")], [vec![Step::bash("rm a")], vec![edit("b", "0", "1")]]).await;
    let (first, second) = (bench.turn("One").await, bench.turn("Two").await);
    bench.world.write("a", "0");
    bench.undo(&first).await;
    assert_eq!(rows(&bench.undo_with(&second, RevertScope::Both, true).await), [""; 0]);
    bench.redo().await;
    assert_eq!(rows(&bench.undo(&second).await), ["b Restored"]);
    assert_eq!(bench.files(["a", "b"]), ["0", "0"]);
}
