use std::os::unix::fs::symlink;

use cairn_testkit::World;
use serde_json::{Value, json};

use crate::support::Server;

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[tokio::test]
async fn files_are_listed_found_and_read_as_they_are() {
    let text = "\u{feff}  héllo wörld\r\n\r\n";
    let world = World::empty().file("src/grüße.txt", text).file("logo.png", [0x89, b'P', 0]).file("empty", "");
    let server = Server::start(world).await;
    assert_eq!(column(&server.get("/file?path=.").await, "path"), json!(["src/", "empty", "logo.png"]));
    assert_eq!(server.get("/find/file?query=grü").await, json!(["src/grüße.txt"]));
    assert_eq!(server.get("/find/file?query=&type=directory").await, json!(["src/"]));
    assert_eq!(server.get("/find?pattern=w.rld").await[0]["submatches"][0]["match"]["text"], "wörld");

    assert_eq!(server.get("/file/content?path=src/grüße.txt").await, json!({"type": "text", "content": text}));
    assert_eq!(server.get("/file/content?path=empty").await["content"], "");
    let picture = json!({"type": "binary", "content": "iVAA", "encoding": "base64", "mimeType": "image/png"});
    assert_eq!(server.get("/file/content?path=logo.png").await, picture);
    for (path, status) in [("missing", 404), ("src", 400), ("a%00b", 400)] {
        assert_eq!(server.send("GET", &format!("/file/content?path={path}"), Value::Null).await.0, status, "{path}");
    }
}

#[tokio::test]
async fn nothing_outside_the_project_is_served() {
    let world = World::empty();
    let outside = world.home().join("private.txt");
    world.write(&outside, "private");
    symlink(&outside, world.path("file-link")).unwrap();
    symlink(world.home(), world.path("folder-link")).unwrap();
    let server = Server::start(world).await;
    let absolute = format!("/file/content?path={}", outside.display());
    for path in ["/file?path=..", "/file?path=folder-link", "/file/content?path=file-link", &absolute] {
        let (status, error) = server.send("GET", path, Value::Null).await;
        assert_eq!(status, 400, "{path}");
        assert!(error.to_string().contains("out of the project"), "{error}");
    }
    assert_eq!(server.get("/find?pattern=private").await, json!([]));
}

#[tokio::test]
async fn changes_come_out_as_a_patch_and_go_back_in() {
    let server = Server::start(World::empty().file("a.txt", "one\n").with_git()).await;
    server.world.write("a.txt", "two\n");
    server.world.write("new.txt", "new\n");
    assert_eq!(column(&server.get("/vcs/status").await, "status"), json!(["modified", "added"]));
    assert_eq!(column(&server.get("/file/status").await, "removed"), json!([1, 0]));
    assert!(server.get("/vcs/diff?mode=git&context=4000000000").await[0]["patch"].as_str().unwrap().contains("+two"));

    let patch = server.request("GET", "/vcs/diff/raw").send().await.unwrap().text().await.unwrap();
    let (status, refusal) = server.send("POST", "/vcs/apply", json!({"patch": patch})).await;
    assert_eq!((status, &refusal["data"]["reason"]), (400, &json!("not-clean")));
    server.world.git(&["stash", "--include-untracked"]);
    server.post("/vcs/apply", json!({"patch": patch})).await;
    assert_eq!([server.world.read("a.txt"), server.world.read("new.txt")], ["two\n", "new\n"]);
}

#[tokio::test]
async fn a_change_of_branch_is_announced() {
    let server = Server::start(World::empty().file("a.txt", "").with_git()).await;
    let mut events = server.events().await;
    server.world.git(&["switch", "-c", "feature"]);
    assert_eq!(events.until("vcs.branch.updated").await["branch"], "feature");
    assert_eq!(server.get("/vcs").await, json!({"branch": "feature", "default_branch": "main"}));
}

#[tokio::test]
async fn a_folder_becomes_a_repository_and_keeps_its_sessions() {
    let server = Server::start(World::empty().file("a.txt", "")).await;
    server.session().await;
    assert_eq!(server.get("/vcs").await, json!({}));
    assert_eq!(server.send("POST", "/vcs/apply", json!({"patch": ""})).await.1["data"]["reason"], "non-git");

    let project = server.post("/project/git/init", Value::Null).await;
    assert_eq!((&project["vcs"], &project["worktree"]), (&json!("git"), &json!(server.world.project())));
    assert_eq!(column(&server.get("/vcs/status").await, "file"), json!(["a.txt"]));
    assert_eq!(server.get("/session").await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_project_keeps_its_details_and_knows_its_worktrees() {
    let server = Server::start(World::empty().file("a.txt", "").with_git()).await;
    let project = format!("/project/{}", server.get("/project/current").await["id"].as_str().unwrap());
    server.ok("PATCH", &project, json!({"name": "Mine"})).await;
    server.ok("PATCH", &project, json!({"icon": {"color": "red"}})).await;
    assert_eq!(column(&server.get("/project").await, "name"), json!(["Mine"]));
    assert_eq!(server.send("PATCH", "/project/unknown", json!({})).await.1["_tag"], "ProjectNotFoundError");

    let linked = server.world.home().join("linked");
    server.world.git(&["worktree", "add", linked.to_str().unwrap()]);
    let directories = server.get(&format!("{project}/directories?directory={}", linked.display())).await;
    assert_eq!(column(&directories, "directory"), json!([server.world.project(), linked]));
}

#[tokio::test]
async fn a_merge_changes_nothing_if_its_changes_differ_from_those_of_its_preview() {
    let server = Server::start(World::empty().file("a", "old")).await;
    let copy = server.post("/experimental/worktree", json!({})).await["directory"].as_str().unwrap().to_owned();
    let session = server.post(&format!("/session?directory={copy}"), json!({})).await;
    let merge = format!("/session/{}/merge", session["id"].as_str().unwrap());
    server.world.write(format!("{copy}/a"), "shown");
    let mut report = server.post(&merge, json!({"dryRun": true})).await;
    for (file, files) in [("a", json!(["a"])), ("b", json!(["a", "b"]))] {
        server.world.write(format!("{copy}/{file}"), "later");
        report = server.post(&merge, json!({"previewed": report["fingerprint"]})).await;
        assert_eq!(server.world.read("a"), "old");
        assert_eq!((&report["files"], &report["differsFromPreview"]), (&files, &json!(true)));
    }
    server.world.write("unrelated", "mine");
    server.post(&merge, json!({"previewed": report["fingerprint"]})).await;
    assert_eq!([server.world.read("a"), server.world.read("b")], ["later", "later"]);
}
