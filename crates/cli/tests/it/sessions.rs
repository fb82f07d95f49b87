use cairn_testkit::{ScriptedModel, Step, World};

use crate::support::Cairn;

fn agreeable() -> (ScriptedModel, World) {
    let model = ScriptedModel::with(|_| Step::says("Noted."));
    let world = World::new(&model);
    (model, world)
}

#[test]
fn continue_takes_the_latest_session_and_session_a_named_one() {
    let (model, world) = agreeable();
    let first = world.cairn(&["run", "--format", "json", "word-a"]).success().json_lines()[0]["sessionID"].clone();
    world.cairn(&["run", "word-b"]).success();
    assert_eq!(world.cairn(&["run", "--continue", "word-c"]).success().stdout, "Noted.\n");
    world.cairn(&["run", "--session", first.as_str().unwrap(), "word-d"]).success();
    let words = |index| ["word-a", "word-b", "word-c", "word-d"].map(|word| model.request(index).mentions(word));
    assert_eq!((words(2), words(3)), ([false, true, true, false], [true, false, false, true]));
    world.cairn(&["run", "--session", "ses_unknown", "Hi"]).exits(1).says("ses_unknown").says("session list");
}

#[test]
fn sessions_are_listed_latest_first_and_can_be_deleted() {
    let (_model, world) = agreeable();
    for title in ["Older", "Newer"] {
        world.cairn(&["run", "--title", title, "Hi"]).success();
    }
    let table = world.cairn(&["session", "list", "-n", "1"]).success().stdout;
    assert!(table.starts_with("Session ID") && table.contains("Newer") && !table.contains("Older"), "{table}");
    let newer = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    world.cairn(&["session", "delete", &newer]).success();
    world.cairn(&["session", "delete", &newer]).exits(1).says(&newer);
    assert_eq!(world.sessions().iter().map(|session| &session["title"]).collect::<Vec<_>>(), ["Older"]);
}

#[test]
fn a_refused_prompt_spares_an_earlier_session() {
    let (_model, world) = agreeable();
    world.cairn(&["run", "Hi"]).success();
    world.cairn(&["run", "--continue", "--agent", "nobody", "Hi"]).exits(1);
    assert_eq!(world.sessions().len(), 1);
}

#[test]
fn a_fork_goes_its_own_way_and_its_past_is_counted_once() {
    let (model, world) = agreeable();
    world.cairn(&["run", "word-a"]).success();
    let origin = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    world.cairn(&["run", "--continue", "--fork", "--agent", "nobody", "Hi"]).exits(1);
    assert_eq!(world.cairn(&["run", "--continue", "--fork", "word-b"]).success().stdout, "Noted.\n");
    world.cairn(&["run", "--session", &origin, "word-c"]).success();
    assert!(model.request(1).mentions("word-a") && !model.request(2).mentions("word-b"));
    let stats = world.cairn(&["stats", "--format", "json"]).success().json();
    assert_eq!([&stats["sessions"], &stats["prompts"], &stats["total"]["requests"]], [2, 3, 3]);
    assert_eq!(world.sessions().len(), 2);
}

#[tokio::test]
async fn a_table_shows_the_latest_hundred_and_says_so() {
    let world = World::empty();
    let server = world.start(&["serve", "--port", "0"]);
    let client = crate::support::http_client(&world);
    for _ in 0..101 {
        client.post(format!("{}/session", server.address())).send().await.unwrap().error_for_status().unwrap();
    }
    assert_eq!(world.cairn(&["session", "list"]).success().says("-n").stdout.matches("ses_").count(), 100);
    assert_eq!(world.cairn(&["session", "list", "-n", "200"]).stdout.matches("ses_").count(), 101);
    assert_eq!(world.sessions().len(), 101);
}

#[test]
fn every_command_takes_a_unique_prefix_of_a_session() {
    let (_model, world) = agreeable();
    world.cairn(&["run", "--title", "Older", "Hi"]).success();
    world.cairn(&["session", "delete", "ses_"]).exits(1).says("There is no session");
    world.cairn(&["run", "--title", "Newer", "Hi"]).success();
    let older = world.sessions()[1]["id"].as_str().unwrap().to_owned();
    let prefix = &older[..17];
    world.cairn(&["session", "delete", "ses_"]).exits(1).says(&format!("{older}  Older")).says("Newer");
    for too_short in ["", &older[4..5]] {
        world.cairn(&["session", "delete", too_short]).exits(1).says("There is no session");
    }
    assert_eq!(world.cairn(&["export", &prefix[4..]]).success().json()["info"]["id"], older);
    for command in [
        &["run", "Again", "-s"][..],
        &["run", "Again", "--fork", "-s"],
        &["log"],
        &["replay"],
        &["diff"],
        &["undo"],
        &["redo"],
        &["session", "saved"],
        &["session", "unshare"],
        &["session", "verify"],
        &["session", "archive"],
        &["session", "restore"],
    ] {
        world.cairn(&[command, &[prefix]].concat()).success();
    }
    world.cairn(&["session", "delete", prefix]).success().says(&older);
    assert_eq!(world.sessions().len(), 2);
}

#[test]
fn deleting_a_session_removes_its_unsent_comments() {
    let (_model, world) = crate::support::scripted([Step::says("Done")]);
    world.cairn(&["run", "Go"]).success();
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    let paths = world.cairn(&["debug", "paths"]).success().stdout;
    let state = paths.lines().find_map(|line| line.strip_prefix("state")).unwrap().trim();
    let path = std::path::Path::new(state).join("tui/comments.json");
    let comment = |session: &str| {
        serde_json::json!({"session": session, "file": "a", "line": 1, "removed": false, "code": "x",
            "isOutdated": false, "text": "Why?"})
    };
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, format!("[{}, {}]", comment(&id), comment("ses_other"))).unwrap();
    world.cairn(&["session", "delete", &id]).success();
    let left = std::fs::read_to_string(path).unwrap();
    assert!(!left.contains(&id) && left.contains("ses_other"), "{left}");
}
