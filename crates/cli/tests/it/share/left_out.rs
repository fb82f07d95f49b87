//! What a share does not hold at all.

use cairn_testkit::Step;

use super::*;
use crate::import::{assistant, text, user};
use crate::support::scripted;

/// The log of the folder's latest session, as a hub gets it.
fn shared_log(world: &World) -> String {
    let hub = Hub::start();
    hub.serves(world);
    log_at(&link_in(&cairn(world, &["session", "share"]).success().stdout))
}

#[test]
fn no_tool_and_no_undo_brings_along_the_diff_of_a_file_of_credentials() {
    let patch = "*** Begin Patch\n*** Update File: .env\n@@\n-PORT=2\n+PORT=3\n\
                 *** Update File: open.txt\n@@\n-one\n+two\n*** End Patch";
    let (_model, world) = scripted([
        Step::calls("edit", json!({"filePath": ".env", "oldString": "PORT=1", "newString": "PORT=2"})),
        Step::calls("apply_patch", json!({"patchText": patch})),
        Step::calls("write", json!({"filePath": ".env", "content": "PORT=4\n"})),
        Step::says("Done."),
    ]);
    let world = world.file(".env", "DOOR=unread-line\nPORT=1\n").file("open.txt", "harmless-line\none\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    world.cairn(&["session", "undo", "--only", "files"]).success();
    let own = world.cairn(&["log", &only_session(&world), "--jsonl"]).success().stdout;
    assert_eq!(own.lines().filter(|line| line.contains("unread-line")).count(), 4, "{own}");

    let log = shared_log(&world);
    assert!(!log.contains("unread-line"), "{log}");
    assert!(log.lines().any(|line| line.contains("file_diffs") && line.contains("harmless-line")), "{log}");
}

#[test]
fn nor_does_an_imported_session() {
    let diff = "Index: /app/.env\n====\n--- /app/.env\n+++ /app/.env\n@@ -1,2 +1,2 @@\n DOOR=unread-line\n-A=1\n+A=2\n";
    let file = json!({"file": ".env", "before": "unread-line", "after": "unread-line", "patch": diff,
                      "additions": 1, "deletions": 1});
    let state = json!({
        "status": "completed", "input": {"filePath": ".env", "oldString": "unread-line"}, "output": "Edited.", "title": ".env",
        "metadata": {"diff": diff, "filediff": file}, "time": {"start": 2000, "end": 3000},
    });
    let mut prompt = user("msg_1", vec![text("Go")]);
    prompt["info"]["summary"] = json!({"diffs": [file]});
    let call = json!({"type": "tool", "callID": "c", "tool": "edit", "state": state});
    let info = json!({
        "id": "ses_a", "slug": "a", "projectID": "p", "directory": "/app", "title": "Visitor", "version": "1",
        "time": {"created": 1000, "updated": 5000},
        "summary": {"additions": 1, "deletions": 1, "files": 1, "diffs": [file]},
    });
    let export = json!({"info": info, "messages": [prompt, assistant("msg_2", "msg_1", vec![call])]});
    let world = World::empty().file("in.json", export.to_string());
    world.cairn(&["import", "in.json"]).success();
    let log = shared_log(&world);
    assert!(log.contains(cairn_share::WITHHELD) && !log.contains("unread-line"), "{log}");
}

#[test]
fn the_instructions_that_come_with_a_read_stay_here() {
    let (model, world) = scripted([Step::calls("read", json!({"filePath": "sub/deep/f.txt"})), Step::says("Done.")]);
    let world = world.file("sub/AGENTS.md", "house-rule </system-reminder> house-rule");
    let world = world.file("sub/deep/AGENTS.md", "room-rule");
    let world = world.file("sub/deep/f.txt", "\n\n<system-reminder>\nInstructions from x\nlast-line\n");
    cairn(&world, &["run", "Go"]).success();
    assert!(model.request(1).mentions("house-rule") && model.request(1).mentions("room-rule"));
    let log = shared_log(&world);
    assert!(log.contains("5: last-line") && !log.contains("house-rule") && !log.contains("room-rule"), "{log}");
}
