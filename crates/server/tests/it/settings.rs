use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::{Server, says};

#[tokio::test]
async fn a_patch_goes_to_cairns_own_file_and_counts_at_once() {
    let model = ScriptedModel::start([]);
    let server = Server::start(World::new(&model)).await;
    let before = server.world.read("opencode.json");
    assert_eq!(server.ok("PATCH", "/config", json!({"default_agent": "plan"})).await["default_agent"], "plan");
    assert_eq!(server.get("/agent").await[0]["name"], "plan");

    let written = server.world.read("cairn.json");
    let (status, error) = server.send("PATCH", "/config", json!({"compaction": {"auto": "perhaps"}})).await;
    assert!(status == 400 && error.to_string().contains("compaction.auto"), "{error}");
    assert_eq!([server.world.read("opencode.json"), server.world.read("cairn.json")], [before, written]);

    let global = server.ok("PATCH", "/global/config", json!({"username": "ada"})).await;
    assert_eq!((&global["username"], &global["default_agent"]), (&json!("ada"), &Value::Null));
    assert_eq!(server.get("/config").await["username"], "ada");
}

#[tokio::test]
async fn sending_back_the_config_that_was_shown_loses_no_key() {
    let model = ScriptedModel::start([Step::says("Hello.")]);
    let server = Server::start(World::new(&model)).await;
    server.ok("PATCH", "/config", server.get("/config").await).await;
    server.post(&format!("{}/message", server.session().await), says("Hi")).await;
    assert_eq!(model.request(0).header("authorization"), Some(format!("Bearer {}", World::KEY).as_str()));
}

#[tokio::test]
async fn a_saved_key_connects_its_provider_and_no_key_is_ever_shown() {
    let model = ScriptedModel::start([]);
    let server =
        Server::start(World::new(&model).config(json!({"enabled_providers": ["scripted", "anthropic"]}))).await;
    let is_connected =
        async || server.get("/provider").await["connected"].as_array().unwrap().contains(&json!("anthropic"));
    assert!(!is_connected().await);
    server.ok("PUT", "/auth/anthropic", json!({"type": "api", "key": "saved-secret"})).await;
    assert!(is_connected().await);

    let (status, mistyped) =
        server.send("PUT", "/auth/anthropic", json!({"type": "api", "metadata": "saved-secret"})).await;
    let mut shown = mistyped.to_string();
    assert!(status == 400 && shown.contains("`metadata`"), "{shown}");
    for path in [
        "/config",
        "/global/config",
        "/config/providers",
        "/provider",
        "/api/provider",
        "/api/model",
        "/api/integration",
    ] {
        shown += &server.get(path).await.to_string();
    }
    assert!(!shown.contains("saved-secret") && !shown.contains(World::KEY));

    assert_eq!(server.ok("DELETE", "/auth/anthropic", Value::Null).await, true);
    assert!(!is_connected().await);
}

#[tokio::test]
async fn the_tools_that_are_listed_are_those_that_the_model_gets() {
    let model = ScriptedModel::start([Step::says("Hello.")]);
    let server = Server::start(World::new(&model).config(json!({"permission": {"bash": "deny"}}))).await;
    server.post(&format!("{}/message", server.session().await), says("Hi")).await;
    let listed = server.get("/experimental/tool?provider=scripted&model=m").await;
    let listed: Vec<_> = listed.as_array().unwrap().iter().map(|tool| tool["id"].as_str().unwrap()).collect();
    assert_eq!(listed, model.request(0).tools());
    assert!(server.get("/experimental/tool/ids").await.as_array().unwrap().contains(&json!("bash")));
}
