//! `read`, `grep` and `glob`.

use cairn_protocol::PermissionAction::Deny;
use serde_json::json;

use crate::world::{World, assert_fails};

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    for content in ["a\nb\n", "a\r\nb\r\n", "\u{feff}a\r\nb"] {
        world.write("f", content);
        let output = world.call("read", json!({ "filePath": "f" })).await.output;
        assert!(output.contains("<content>\n1: a\n2: b\n\n(End of file: 2 in all.)"), "{output}");
        let output = world.call("grep", json!({ "pattern": "^a$", "path": "f" })).await.output;
        assert!(output.ends_with("Line 1: a"), "{output}");
    }
}

#[tokio::test]
async fn a_long_file_comes_in_pages_and_a_long_line_is_cut() {
    let world = World::new();
    world.write("f", "x\n".repeat(2500));
    world.write("wide", "é".repeat(1 << 20) + "\nnext");
    for (args, shown) in [
        (json!({ "filePath": "f" }), "2000: x\n\n(Showing lines 1-2000 of 2500. Continue with offset=2001.)"),
        (json!({ "filePath": "f", "offset": 2500, "limit": 5 }), "<content>\n2500: x\n\n(End of file"),
        (json!({ "filePath": "wide" }), "é [line cut at 2000 characters]\n2: next"),
        (json!({ "filePath": "." }), "<entries>\n.env\na.txt\nf\nout/\nsub/\nwide\n"),
    ] {
        let output = world.call("read", args).await.output;
        assert!(output.contains(shown), "{shown}");
    }
    assert_fails(&world.call("read", json!({ "filePath": "f", "offset": 2501 })).await, "has 2500 lines");
}

#[tokio::test]
async fn what_is_not_text_is_attached_or_refused_at_once() {
    let world = World::new();
    world.write("picture", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    assert_eq!(world.call("read", json!({ "filePath": "picture" })).await.attachments.len(), 1);
    world.write("program", b"\x7fELF\0");
    assert!(std::process::Command::new("mkfifo").arg(world.path("pipe")).status().unwrap().success());
    for (file, cause) in
        [("program", "binary"), ("pipe", "named pipe"), ("/dev/zero", "a device"), ("sbu/b.txt", "sub/b")]
    {
        assert_fails(&world.call("read", json!({ "filePath": file })).await, cause);
    }
}

#[tokio::test]
async fn a_search_shows_nothing_that_may_not_be_read() {
    let mut world = World::new();
    world.set_rules(&[("read", "*.env", Deny)]);
    world.write(".env", "text secret\n");
    world.write("out/key", "text secret\n");
    std::os::unix::fs::symlink(".env", world.path("alias")).unwrap();
    for include in ["", ".env", "*"] {
        let output = world.call("grep", json!({ "pattern": "text", "include": include })).await.output;
        assert!(!output.contains("secret") && output.contains("Files left out"), "{output}");
        assert_eq!(output.contains("a.txt"), include != ".env", "{output}");
    }
    assert_eq!(world.obstacles("grep", json!({ "pattern": "x", "path": "alias" })).await, ["deny read"]);
    assert_eq!(world.obstacles("glob", json!({ "pattern": "../private/*" })).await, ["ask external_directory"]);
}

#[tokio::test]
async fn a_search_skips_ignored_files_and_says_when_it_stopped_early() {
    let world = World::new();
    world.write(".git/HEAD", "text");
    world.write(".gitignore", "sub\n");
    let found = world.call("glob", json!({ "pattern": "*.{txt,md}" })).await;
    assert_eq!(found.output, world.path("a.txt").to_string_lossy());
    world.write("many", "hit\n".repeat(101));
    let found = world.call("grep", json!({ "pattern": "hit" })).await;
    assert!(found.output.contains("Only the first 100") && found.metadata["truncated"] == true);
    assert_fails(&world.call("grep", json!({ "pattern": "(" })).await, "The search failed");
    assert_fails(&world.call("glob", json!({ "pattern": "[" })).await, "The search failed");
}
