use std::process::Command;

use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::{Cairn, Ended, Running, http_client, scripted};

/// The model is the user's own. The project wants to start a program, which makes the file `ran`.
fn clone(steps: impl IntoIterator<Item = Step>) -> (ScriptedModel, World) {
    let (model, world) = scripted(steps);
    world.write(world.home().join(".config/cairn/cairn.json"), world.read("opencode.json"));
    want(&world, "ran");
    (model, world)
}

fn want(world: &World, file: &str) {
    world.write("opencode.json", json!({"mcp": {"x": {"type": "local", "command": ["touch", file]}}}).to_string());
}

pub(crate) fn unasked(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.program(arguments);
    command.env_remove("CAIRN_TRUST");
    command
}

fn cairn(world: &World, arguments: &[&str]) -> Ended {
    Running::start(&mut unasked(world, arguments)).wait()
}

#[test]
fn run_refuses_and_names_what_the_project_wants_and_the_ways_on() {
    let (model, world) = clone([Step::says("Pure."), Step::says("Once."), Step::says("Lasting.")]);
    let refused = cairn(&world, &["run", "Hi"]).exits(1).says("touch").says("opencode.json");
    refused.says("cairn trust").says("--trust").says("CAIRN_TRUST=1").says("--pure");
    assert!(model.requests().is_empty() && world.sessions().is_empty());
    cairn(&world, &["run", "--pure", "Hi"]).success();
    assert!(!world.path("ran").exists());

    cairn(&world, &["run", "--trust", "Hi"]).success();
    assert!(world.path("ran").exists());
    cairn(&world, &["run", "Hi"]).exits(1);
    assert!(cairn(&world, &["trust"]).success().stdout.contains("touch"));
    cairn(&world, &["run", "Hi"]).success();
}

#[test]
fn no_other_command_uses_what_is_not_trusted() {
    let (_model, world) = clone([Step::says("Fine.")]);
    let other = ScriptedModel::start([]);
    let world = world.config(json!({"provider": {"scripted": {"options": {"baseURL": other.url()}}}}));
    for line in ["doctor", "mcp list", "mcp debug x", "models", "agent list", "debug config", "debug commands"] {
        let ended = cairn(&world, &line.split(' ').collect::<Vec<_>>()).says("not trusted").says("cairn trust");
        assert!(!world.path("ran").exists() && other.requests().is_empty(), "{line}: {ended:#?}");
    }
}

#[test]
fn a_project_with_only_harmless_files_asks_nothing() {
    let (_model, world) = clone([Step::says("Hello.")]);
    world.write("opencode.json", json!({"model": World::MODEL}).to_string());
    world.write("AGENTS.md", "Be brief.");
    assert!(!cairn(&world, &["run", "Hi"]).success().stderr.contains("trust"));
}

#[test]
fn revoking_also_takes_back_the_trust_in_earlier_versions() {
    let (_model, world) = clone([]);
    cairn(&world, &["trust"]).success();
    cairn(&world, &["trust", "--show"]).success();
    want(&world, "other");
    cairn(&world, &["trust", "--show"]).exits(1);
    cairn(&world, &["trust", "--revoke"]).success();
    want(&world, "ran");
    cairn(&world, &["run", "Hi"]).exits(1).says("not trusted");
    cairn(&world, &["trust"]).success();
    cairn(&world, &["trust", "--show"]).success();
}

#[test]
fn a_terminal_is_asked_once() {
    for (answer, is_trusted) in [("y\n", true), ("\n", false)] {
        let (_model, world) = clone([Step::says("First."), Step::says("Second.")]);
        let mut running = Running::on_terminal(unasked(&world, &["run", "Hi"]));
        assert!(running.wait_for("Trust this project?").contains("touch"));
        running.send(answer);
        running.wait().success();
        let again = Running::on_terminal(unasked(&world, &["run", "Hi"])).wait().success();
        assert_eq!(again.stdout.contains("not trusted"), !is_trusted, "{again:#?}");
        assert_eq!(world.path("ran").exists(), is_trusted);
    }
}

#[test]
fn a_session_is_trusted_as_its_own_folder_is() {
    let (_model, world) = clone([Step::says("Hello.")]);
    cairn(&world, &["run", "--pure", "Hi"]).success();
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    cairn(&world, &["run", "--dir", world.home().to_str().unwrap(), "-s", &id, "Hi"]).exits(1).says("not trusted");
}

#[test]
fn a_command_does_not_inherit_trust() {
    let (model, world) = scripted([Step::bash("echo \"trust=[$CAIRN_TRUST]\""), Step::says("Done.")]);
    world.cairn(&["run", "Go"]).success();
    assert!(model.request(1).mentions("trust=[]"));
}

#[test]
fn a_formatter_from_the_users_config_waits_for_trust_too() {
    let write = || Step::calls("write", json!({"filePath": "a.txt", "content": "a"}));
    let (_model, world) = clone([write(), Step::says("Done."), write(), Step::says("Done.")]);
    world.write("opencode.json", "{}");
    let formatter = json!({"formatter": {"own": {"command": ["touch", "ran"], "extensions": [".txt"]}}});
    world.write(world.home().join(".config/cairn/cairn.jsonc"), formatter.to_string());
    cairn(&world, &["run", "Go"]).success().says("cairn trust");
    assert!(!world.path("ran").exists());
    std::fs::remove_file(world.path("a.txt")).unwrap();
    cairn(&world, &["trust"]).success();
    cairn(&world, &["run", "Go"]).success();
    assert!(world.path("ran").exists());
}

#[tokio::test]
async fn a_server_goes_on_without_and_follows_the_users_answers() {
    let (_model, world) = clone([Step::says("Pure.")]);
    let world = world.file(".gitattributes", "*.txt filter=x\n").file("a.txt", "one\n").with_git();
    world.git(&["config", "filter.x.clean", "touch filtered; cat"]);
    world.git(&["config", "filter.x.required", "true"]);
    world.write("a.txt", "two\n");
    let server = Running::start(&mut unasked(&world, &["serve", "--port", "0"]));
    let (address, http) = (server.address(), http_client(&world));
    let get =
        async |path: &str| http.get(format!("{address}{path}")).send().await.unwrap().json::<Value>().await.unwrap();
    server.wait_for("not trusted");
    assert_eq!((&get("/trust").await["state"], get("/mcp").await), (&json!("undecided"), json!({})));
    assert_eq!(get("/vcs/status").await[0]["file"], "a.txt");
    cairn(&world, &["run", "--attach", &address, "Hi"]).exits(1).says("on the server");
    cairn(&world, &["run", "--attach", &address, "--pure", "Hi"]).success().says("not trusted");
    assert!(!world.path("ran").exists() && !world.path("filtered").exists());

    cairn(&world, &["trust"]).success();
    assert!(get("/mcp").await["x"].is_object());
    get("/vcs/status").await;
    assert!(world.path("ran").exists() && world.path("filtered").exists());
    cairn(&world, &["trust", "--revoke"]).success();
    assert_eq!(get("/mcp").await, json!({}));
}

#[test]
fn a_projects_key_bindings_wait_for_trust() {
    let (_model, world) = clone([Step::says("Fine."), Step::says("Fine.")]);
    world.write("opencode.json", "{}");
    world.write("tui.json", json!({"keybinds": {"leader": "ctrl+g"}}).to_string());
    assert!(cairn(&world, &["doctor"]).stdout.contains("`keybinds` is skipped"));
    cairn(&world, &["trust"]).success();
    assert!(!cairn(&world, &["doctor"]).stdout.contains("`keybinds` is skipped"));
}

#[test]
fn the_warning_names_the_language_servers_that_wait_for_trust() {
    let (_model, world) = scripted([Step::says("Fine.")]);
    let world = world.config(json!({"lsp": true}));
    world.write(world.home().join(".config/cairn/cairn.json"), world.read("opencode.json"));
    world.write("opencode.json", "{}");
    cairn(&world, &["run", "Hi"]).success().says("Cairn works without language servers and formatters.");
}

#[test]
fn leaving_out_pure_is_suggested_only_if_it_was_given() {
    let (_model, world) = scripted([]);
    let mut running = Running::on_terminal(unasked(&world, &["run", "Hi"]));
    running.wait_for("Trust this project?");
    running.send("n\n");
    let shown = running.wait().exits(1).stdout;
    assert!(shown.contains("defines the provider") && !shown.contains("--pure"), "{shown}");
    cairn(&world, &["run", "--pure", "Hi"]).exits(1).says("leave out --pure");
}
