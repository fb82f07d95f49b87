//! The next step that `cairn mcp` gives for a server that does not work.

use cairn_testkit::World;
use serde_json::json;

use crate::support::Cairn;

#[test]
fn a_failed_server_is_traced_to_the_file_that_defines_it() {
    let world = World::empty()
        .config(json!({"mcp": {"own": {"type": "local", "command": ["false"]}}}))
        .file(".mcp.json", json!({"mcpServers": {"db": {"command": "false"}}}).to_string());
    let in_file = format!("Check `mcpServers.db` in {}", world.path(".mcp.json").display());
    world.cairn(&["mcp", "list"]).success().says(&in_file).says("Check `mcp.own` in the config");
    world.cairn(&["mcp", "debug", "db"]).exits(1).says(&in_file);
}

#[test]
fn a_sign_in_that_cannot_begin_does_not_suggest_itself() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = json!({"type": "remote", "url": format!("http://{closed}/mcp")});
    let world = World::empty().config(json!({"mcp": {"tracker": server}}));
    let ended = world.cairn(&["mcp", "auth", "tracker", "--paste"]).exits(1).says("cairn mcp debug tracker");
    assert!(!ended.stderr.contains("mcp auth"), "{ended:?}");
}
