use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use cairn_tools::ToolResult;
use serde_json::json;

use crate::world::{World, assert_fails};

pub(crate) async fn apply(world: &World, body: &str) -> ToolResult {
    world.call("apply_patch", json!({ "patchText": format!("*** Begin Patch\n{body}\n*** End Patch") })).await
}

#[tokio::test]
async fn one_patch_adds_moves_and_deletes() {
    let world = World::new();
    fs::set_permissions(world.path("a.txt"), Permissions::from_mode(0o755)).unwrap();
    let body = "*** Add File: new/c\n+one\n+\n*** Update File: a.txt\n*** Move to: moved\n@@\n-text\n+other\n\
                *** Delete File: sub/b.txt";
    let result = apply(&world, body).await;
    assert_eq!(result.output, "Applied the patch:\nA new/c\nR a.txt -> moved\nD sub/b.txt");
    let moved = &result.metadata["files"][1];
    assert_eq!((&moved["type"], &moved["movePath"]), (&json!("move"), &json!(world.path("moved"))));
    assert!(moved["patch"].as_str().unwrap().starts_with("rename from a.txt\nrename to moved\n--- a.txt\n+++ moved\n"));
    assert_eq!([world.read("new/c"), world.read("moved")], ["one\n\n", "other\n"]);
    assert!(!world.path("a.txt").exists() && !world.path("sub/b.txt").exists());
    assert_eq!(world.path("moved").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[tokio::test]
async fn a_patch_applies_whole_or_not_at_all() {
    let world = World::new();
    let good = "*** Update File: a.txt\n-text\n+other\n*** Add File: new/c\n+x\n*** Delete File: sub/b.txt";
    for (bad, cause) in [
        ("*** Update File: .env\n-text more\n+x", "was not found"),
        ("*** Update File: a.txt\n-other thing\n+x", "The nearest lines are:\n1: other"),
        ("*** Add File: a.txt\n+x", "already exists"),
        ("*** Delete File: gone", "no file at"),
        ("*** Update File: a.txt\nstray", "Line 9 of the patch"),
        // This one fails only when the files are put in place.
        ("*** Add File: new\n+x", "No file was changed"),
    ] {
        assert_fails(&apply(&world, &format!("{good}\n{bad}")).await, cause);
        assert_eq!([world.read("a.txt"), world.read("sub/b.txt")], ["text\n", "text\n"]);
        assert_eq!(fs::read_dir(world.path(".")).unwrap().count(), 4, "{bad}");
    }
}

#[tokio::test]
async fn a_hunk_needs_one_place() {
    let world = World::new();
    world.write("f", "fn a() {\r\n\tx();\r\n}\r\nfn b() {\r\n\tx();\r\n}");
    assert_fails(&apply(&world, "*** Update File: f\n-\tx();\n+\ty();").await, "several places: lines 2, 5");
    apply(&world, "*** Update File: f\n@@ fn b() {\n-    x();\n+    y();\n }\n+// end").await;
    assert_eq!(world.read("f"), "fn a() {\r\n\tx();\r\n}\r\nfn b() {\r\n\ty();\r\n}\r\n// end");
}

#[tokio::test]
async fn deleting_a_link_spares_what_it_leads_to() {
    let world = World::new();
    symlink("../private/key", world.path("link")).unwrap();
    apply(&world, "*** Delete File: link").await;
    assert!(!world.path("link").is_symlink() && world.path("out/key").exists());
}
