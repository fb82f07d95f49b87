//! What was undone or removed is in no share, and is withdrawn from one that had it.

use cairn_testkit::{Gate, Step};
use serde_json::Value;

use super::*;
use crate::support::{eventually, scripted};

const SUMMARY: &str = r#""purpose":"summary""#;

/// The log, the page with each of its panels, and what the hub stores.
fn everything(hub: &Hub, link: &str) -> String {
    let pages = ["", "?panel=changes"].map(|query| request("GET", &format!("{link}{query}")).1);
    log_at(link) + &pages.concat() + &hub.stored()
}

fn export(world: &World) -> String {
    world.cairn(&["export", "--format", "html"]).success().stdout
}

#[track_caller]
fn assert_lacks(text: &str, word: &str) {
    assert_eq!(text.lines().find(|line| line.contains(word)), None);
}

fn messages(session: &str) -> Vec<Value> {
    serde_json::from_str(&request("GET", &format!("{session}/message")).1).unwrap()
}

#[test]
fn an_undone_turn_is_withdrawn_with_its_subagent_todos_and_diffs_and_a_redo_brings_it_back() {
    let todos = json!({"todos": [{"content": "salary todo", "status": "pending", "priority": "high"}]});
    let (_model, world) = scripted([
        Step::says("Kept."),
        Step::calls("todowrite", todos),
        Step::calls("write", json!({"filePath": "salary.txt", "content": "salary line\n"})),
        Step::calls("task", json!({"description": "salary task", "subagent_type": "general", "prompt": "salary"})),
        Step::says("salary report"),
        Step::says("salary answer"),
        Step::says("Later."),
    ]);
    let hub = Hub::start();
    hub.serves(&world);
    let link = link_in(&cairn(&world, &["run", "--share", "First"]).success().stderr);
    cairn(&world, &["run", "--continue", "The salary"]).success();
    assert!(everything(&hub, &link).contains("salary report") && hub.stored().contains("salary line"));
    let poll = format!("{link}/view?revision=0");
    assert_eq!(request("GET", &poll).0, 200);

    cairn(&world, &["undo"]).success();
    let shown = everything(&hub, &link) + &export(&world);
    assert_lacks(&shown, "salary");
    assert!(shown.contains("Kept.") && shown.contains("are left out"));
    assert_eq!(request("GET", &poll).0, 205);

    cairn(&world, &["redo"]).success();
    assert!(["salary report", "salary line", "salary todo"].iter().all(|it| log_at(&link).contains(it)));

    cairn(&world, &["undo"]).success();
    cairn(&world, &["run", "--continue", "Third"]).success();
    assert_lacks(&(everything(&hub, &link) + &export(&world)), "salary");

    let (model, other) = scripted([Step::says("There.")]);
    other.cairn(&["import", &link]).success();
    other.cairn(&["session", "verify"]).success();
    other.cairn(&["run", "--continue", "Go on"]).success();
    assert!(model.request(0).mentions("Kept.") && model.request(0).mentions("Later."));
}

#[test]
fn the_title_goes_with_the_first_turn_also_in_a_fork() {
    let (_model, world) = scripted(["One.", "Two.", "Three."].map(Step::says));
    world.cairn(&["run", "The salary"]).success();
    assert_eq!(world.sessions()[0]["title"], "Scripted aside");
    world.cairn(&["undo"]).success();
    world.cairn(&["run", "--continue", "Other"]).success();
    ["salary", "Scripted aside"].iter().for_each(|title| assert_lacks(&export(&world), title));
    world.cairn(&["run", "--continue", "--fork", "More"]).success();
    ["salary", "Scripted aside"].iter().for_each(|title| assert_lacks(&export(&world), title));
}

#[test]
fn a_served_share_loses_removed_messages_and_parts_and_the_summary_of_them() {
    let (_model, world) = scripted(["Kept.", "salary answer", "bonus answer"].map(Step::says));
    for prompt in ["First", "The salary", "Third"] {
        world.cairn(&["run", "--continue", prompt]).success();
    }
    let server = world.start(&["serve", "--port", "0"]);
    let session = format!("{}/session/{}", server.address(), only_session(&world));
    let before = messages(&session);
    let model = json!({"providerID": "scripted", "modelID": "m"}).to_string();
    assert_eq!(request_with("POST", &format!("{session}/summarize"), &model).0, 200);
    let shared: Value = serde_json::from_str(&request("POST", &format!("{session}/share")).1).unwrap();
    let link = shared["share"]["url"].as_str().unwrap();
    assert!(log_at(link).contains(SUMMARY) && request("GET", link).1.contains("bonus answer"));

    let remove_text = |message: &Value| {
        let part = message["parts"].as_array().unwrap().iter().find(|part| part["type"] == "text").unwrap();
        format!("{}/part/{}", message["info"]["id"].as_str().unwrap(), part["id"].as_str().unwrap())
    };
    for path in [remove_text(&before[2]), before[3]["info"]["id"].as_str().unwrap().into(), remove_text(&before[5])] {
        assert_eq!(request("DELETE", &format!("{session}/message/{path}")).0, 200);
    }
    let shown = log_at(link) + &request("GET", link).1 + &export(&world);
    ["salary", "bonus", SUMMARY, "compacted"].iter().for_each(|word| assert_lacks(&shown, word));
    assert!(shown.contains("Kept.") && shown.contains("Third"));
}

#[test]
fn an_undo_says_when_the_hub_still_has_the_turn_and_a_later_process_withdraws_it() {
    let (_model, world) = scripted(["Kept.", "salary answer"].map(Step::says));
    let hub = Hub::start();
    hub.serves(&world);
    let link = link_in(&cairn(&world, &["run", "--share", "First"]).success().stderr);
    cairn(&world, &["run", "--continue", "Second"]).success();
    hub.set(Relay::Answers("404 Not Found"));
    cairn(&world, &["undo"]).success().says("may still be shown at");

    hub.set(Relay::Passes);
    let world = world.config(json!({"share": "disabled"}));
    let _server = Running::start(&mut with_token(&world, &["serve", "--port", "0"]));
    eventually("the withdrawal", || !log_at(&link).contains("salary"));
}

#[test]
fn the_rest_of_a_turn_stays_private_when_sharing_is_disabled_during_it() {
    let gate = Gate::new();
    let (model, world) = scripted([Step::says("salary answer").after(&gate), Step::says("Open again.")]);
    let hub = Hub::start();
    hub.serves(&world);
    let running = Running::start(&mut with_token(&world, &["run", "--share", "Go"]));
    let link = link_in(&running.wait_for("Sharing at"));
    model.request(0);
    let world = world.config(json!({"share": "disabled"}));
    gate.release();
    running.wait().success();

    let world = world.config(json!({"share": "manual"}));
    cairn(&world, &["run", "--continue", "More"]).success();
    assert_lacks(&everything(&hub, &link), "salary");
    assert!(log_at(&link).contains("Open again."));
}
