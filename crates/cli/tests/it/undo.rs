use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::json;

use crate::support::{Cairn, Running};

#[test]
fn turns_are_shown_undone_one_by_one_and_redone() {
    let turn = |command| [Step::bash(command), Step::says("Done")];
    let model = ScriptedModel::start([turn("echo 1 > a"), turn("echo 2 > a; echo 2 > b")].into_iter().flatten());
    let world = World::new(&model).file("a", "0\n");
    world.cairn(&["session", "undo"]).exits(1).says("no session");
    world.cairn(&["run", "One"]).success();
    world.cairn(&["run", "--continue", "Two"]).success();
    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+2\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+2\n";
    assert_eq!(world.cairn(&["session", "diff"]).success().stdout, patch);

    let listed = world.cairn(&["session", "undo"]).success().stdout;
    assert!(listed.starts_with("restored    a (changed while") && listed.contains("\nremoved     b"), "{listed}");
    assert_eq!(world.read("a"), "1\n");
    world.cairn(&["session", "undo"]).success();
    assert_eq!(world.read("a"), "0\n");
    world.cairn(&["session", "undo"]).exits(1).says("no turn left");

    world.cairn(&["session", "redo"]).success();
    assert_eq!([world.read("a"), world.read("b")], ["2\n", "2\n"]);
    world.cairn(&["session", "redo"]).exits(1).says("nothing to redo");
}

#[test]
fn an_edit_that_was_overwritten_can_be_printed() {
    let model = ScriptedModel::start([Step::bash("echo agent > a"), Step::says("Done")]);
    let world = World::new(&model).file("a", "old\n");
    world.cairn(&["run", "Go"]).success();
    world.write("a", "mine\r\n");
    world.cairn(&["session", "undo", "--only", "files"]).success().says("--force");
    assert_eq!(world.read("a"), "mine\r\n");

    let report = world.cairn(&["session", "undo", "--force", "--format", "json"]).success().stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let copy = report["files"][0]["saved"].as_str().unwrap();
    assert_eq!(world.read("a"), "old\n");
    assert!(world.cairn(&["session", "saved"]).success().stdout.contains(copy));
    assert_eq!(world.cairn(&["session", "saved", "--print", copy]).success().stdout, "mine\r\n");
}

#[test]
fn undo_finds_the_same_files_after_a_repository_comes_or_goes_above_them() {
    for commits in [true, false] {
        let turn = |command| [Step::bash(command), Step::says("Done")];
        let turns = [turn("echo 1 > a"), turn("echo 1 | tee b ../top"), turn("echo 1 > c")];
        let model = ScriptedModel::start(turns.into_iter().flatten());
        let world = World::new(&model).file("sub/a", "0\n").file("a", "1\n");
        let config = json!({"permission": "allow"}).to_string();
        let in_sub = |arguments: &[&str]| {
            let mut program = world.program(arguments);
            let output = program.current_dir(world.path("sub")).env("CAIRN_CONFIG_CONTENT", &config).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        };
        let left = || ["sub/b", "top", "sub/c"].map(|path| world.path(path).exists());

        in_sub(&["run", "One"]);
        world.git(&["init", "-q"]);
        if commits {
            world.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
        }
        in_sub(&["run", "--continue", "Two"]);
        (0..2).for_each(|_| in_sub(&["session", "undo"]));
        assert_eq!([world.read("sub/a"), world.read("a")], ["0\n", "1\n"]);
        assert_eq!(left(), [false; 3]);
        in_sub(&["session", "redo"]);
        assert_eq!(left(), [true, true, false]);

        std::fs::remove_dir_all(world.path(".git")).unwrap();
        in_sub(&["run", "--continue", "--fork", "Three"]);
        (0..3).for_each(|_| in_sub(&["session", "undo"]));
        assert_eq!([world.read("sub/a"), world.read("a")], ["0\n", "1\n"]);
        assert_eq!(left(), [false; 3]);
    }
}

#[test]
fn two_clones_of_a_repository_have_their_own_changes() {
    let turn = |command| [Step::bash(command), Step::says("Done")];
    let model = ScriptedModel::start([turn("echo here > a"), turn("echo there > a; touch b")].into_iter().flatten());
    let world = World::new(&model).file("a", "old\n").with_git();
    world.git(&["clone", "-q", ".", "../clone"]);
    world.write("../clone/a", "uncommitted\n");
    let in_clone = |arguments| Running::start(world.program(arguments).current_dir(world.path("../clone"))).wait();
    world.cairn(&["run", "One"]).success();
    in_clone(&["run", "Two"]).success();

    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+here\n";
    assert_eq!(world.cairn(&["session", "diff"]).success().stdout, patch);
    assert!(in_clone(&["session", "diff"]).success().stdout.contains("\n-uncommitted\n+there\n"));
    world.cairn(&["session", "undo"]).success();
    assert_eq!([world.read("a"), world.read("../clone/a")], ["old\n", "there\n"]);
    in_clone(&["session", "undo"]).success();
    assert_eq!([world.read("a"), world.read("../clone/a")], ["old\n", "uncommitted\n"]);
    assert!(!world.path("../clone/b").exists());
}

#[test]
fn neither_gits_variables_nor_a_stale_lock_lead_a_turn_or_its_undo_to_the_index() {
    let model = ScriptedModel::start([Step::bash("echo new > a; touch b"), Step::says("Done")]);
    let world = World::new(&model).file("a", "old\n").with_git().file(".git/index.lock", "");
    let index = world.path(".git/index");
    let before = std::fs::read(&index).unwrap();
    for arguments in [&["run", "Go"][..], &["session", "diff"], &["session", "undo"]] {
        Running::start(world.program(arguments).env("GIT_INDEX_FILE", &index)).wait().success();
        assert!(std::fs::read(&index).unwrap() == before, "{arguments:?}");
    }
    assert_eq!((world.read("a").as_str(), world.path("b").exists()), ("old\n", false));
}

#[test]
fn an_undo_of_files_that_finds_none_offers_no_redo() {
    let model = ScriptedModel::start([Step::says("Nothing to do")]);
    let world = World::new(&model);
    world.cairn(&["run", "Go"]).success();
    let ended = world.cairn(&["session", "undo", "--only", "files"]).success().says("no file to restore");
    assert!(!ended.stderr.contains("redo"));
}
