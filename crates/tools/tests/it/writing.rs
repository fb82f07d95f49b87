//! What holds for every tool that changes files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use cairn_protocol::PermissionAction::Deny;
use cairn_tools::Status;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::world::{World, assert_fails};

fn edit(file: &str, old: &str, new: &str) -> Value {
    json!({ "filePath": file, "oldString": old, "newString": new })
}

fn write(file: &str, content: &str) -> Value {
    json!({ "filePath": file, "content": content })
}

#[tokio::test]
async fn an_overwritten_file_keeps_its_conventions() {
    let world = World::new();
    world.write("f", b"\xef\xbb\xbfa\r\nb\r\n");
    world.call("write", write("f", "x\nb\ny\n")).await;
    assert_eq!(world.read("f"), "\u{feff}x\r\nb\r\ny\r\n");
    world.write("f", b"caf\xe9\n");
    assert_fails(&world.call("write", write("f", "caf\u{fffd}\nmore\n")).await, "would be lost");
    assert_eq!(world.read("f"), &b"caf\xe9\n"[..]);
}

#[tokio::test]
async fn parallel_edits_to_one_file_all_land() {
    let world = World::new();
    world.write("f", (0..8).map(|n| format!("old {n}\n")).collect::<String>());
    join_all((0..8).map(|n| world.call("edit", edit("f", &format!("old {n}"), &format!("new {n}"))))).await;
    assert_eq!(world.read("f"), (0..8).map(|n| format!("new {n}\n")).collect::<String>());
}

#[tokio::test]
async fn modes_and_links_stay_and_the_real_file_is_named_for_undo() {
    let world = World::new();
    fs::set_permissions(world.path("a.txt"), Permissions::from_mode(0o751)).unwrap();
    symlink("a.txt", world.path("soft")).unwrap();
    let prepared = world.prepare_call("edit", edit("soft", "text", "one")).await.unwrap();
    assert_eq!((&prepared.writes, world.read("a.txt")), (&vec![world.path("a.txt")], "text\n".into()));
    let result = prepared.run(&world.context).await;
    assert_eq!(result.metadata["diff"], "--- a.txt\n+++ a.txt\n@@ -1,1 +1,1 @@\n-text\n+one\n");
    assert_eq!(*world.watcher.written.lock(), [world.path("a.txt")]);
    assert!(world.path("soft").is_symlink());

    fs::hard_link(world.path("a.txt"), world.path("hard")).unwrap();
    world.call("write", write("hard", "two")).await;
    assert_eq!(world.read("a.txt"), "two");
    assert_eq!(world.path("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o751);
}

#[tokio::test]
async fn what_the_user_saves_while_being_asked_is_kept() {
    let world = World::new();
    let overwrite = world.prepare_call("write", write("a.txt", "new\n")).await.unwrap();
    let change = world.prepare_call("edit", edit("a.txt", "text", "new")).await.unwrap();
    world.write("a.txt", "text\nmine\n");
    assert_fails(&overwrite.run(&world.context).await, "changed while this call waited");
    change.run(&world.context).await;
    assert_eq!(world.read("a.txt"), "new\nmine\n");
}

#[tokio::test]
async fn a_link_out_of_the_project_is_judged_by_where_it_leads() {
    let mut world = World::new();
    symlink("../private/absent", world.path("dangling")).unwrap();
    for file in ["out/key", "dangling", "sub/../../private/new", "~/private/key"] {
        assert_eq!(world.obstacles("write", write(file, "x")).await, ["ask external_directory"], "{file}");
        assert_eq!(world.obstacles("read", json!({ "filePath": file })).await, ["ask external_directory"], "{file}");
    }
    let prepared = world.prepare_call("write", write("later/key", "x")).await.unwrap();
    symlink("../private", world.path("later")).unwrap();
    assert_fails(&prepared.run(&world.context).await, "leads somewhere else");
    assert_eq!(world.read("out/key"), "text\n");

    // A miss would quote the file.
    world.set_rules(&[("read", "*.env", Deny)]);
    assert_eq!(world.obstacles("edit", edit(".env", "text here", "x")).await, ["deny read"]);
}

#[tokio::test]
async fn a_call_that_fails_or_is_cancelled_leaves_no_trace() {
    let world = World::new();
    for (file, cause) in
        [("sub", "a folder"), ("new/", "names a folder"), ("a.txt/x", "Not a directory"), ("", "empty")]
    {
        assert_fails(&world.call("write", write(file, "x")).await, cause);
    }
    let prepared = world.prepare_call("write", write("new/f", "x")).await.unwrap();
    world.context.cancel.cancel();
    assert_eq!(prepared.run(&world.context).await.status, Status::Cancelled);
    assert_eq!(fs::read_dir(world.path(".")).unwrap().count(), 4);
}
