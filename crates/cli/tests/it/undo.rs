use cairn_testkit::{ScriptedModel, Step, World};

use crate::support::Cairn;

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
