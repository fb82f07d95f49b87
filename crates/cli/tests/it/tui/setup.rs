use cairn_testkit::Step;
use serde_json::json;

use super::*;

#[test]
fn with_no_model_the_first_screen_leads_to_a_local_server() {
    let model = ScriptedModel::start([Step::says("Hello from next door.")]);
    let world = World::empty();
    let mut terminal = Terminal::start(&program(&world, &[]), 100, 36);
    terminal.wait_for("No model is set up yet.");
    terminal.send("\r");
    terminal.wait_for("On your machine");
    terminal.send("vllm\r");
    terminal.wait_for("Its address");
    terminal.send(&format!("\x15{}\r", model.url()));
    terminal.wait_for("Models");
    terminal.send("\r");
    terminal.wait_for_no("Models");
    ask(&mut terminal, "Hi", "Hello from next door.");
}

#[test]
fn a_projects_programs_wait_for_the_users_trust() {
    let (_model, world) = world([]);
    world.write("opencode.json", json!({"mcp": {"x": {"type": "local", "command": ["touch", "ran"]}}}).to_string());
    let mut terminal = Terminal::start(&program(&world, &[]), 100, 36);
    assert!(terminal.wait_for("Trust this project?").contains("touch"));
    terminal.send("\r");
    terminal.wait_for_no("Trust this project?");
    terminal.send("/trust\r");
    terminal.wait_for("Trust this project?");
    assert!(!world.path("ran").exists());
    terminal.send("\t\r");
    terminal.wait_for_no("Trust this project?");
    terminal.send("/mcps\r");
    crate::support::eventually("the project's server to start", || world.path("ran").exists());
}

#[test]
fn only_the_first_start_points_to_opencodes_history() {
    let (_model, world) = world([]);
    world.write(world.home().join(".local/share/opencode/opencode.db"), "");
    open(&world, &[]).wait_for("cairn import --opencode-db");
    assert!(!open(&world, &[]).output().contains("opencode-db"));
}
