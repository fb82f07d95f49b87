//! From config to confined command. These need a system that has a sandbox.

use std::net::TcpListener;

use cairn_server::Listen;
use cairn_testkit::{Role, ScriptedModel, Step, World};
use serde_json::json;

use crate::support::{Server, environment, says};

/// With a temporary folder of its own, so that the home folder lies outside the sandbox.
async fn start(world: World) -> Server {
    let temporary = world.home().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    Server::start_with(environment(&world).with_var("TMPDIR", temporary), world, Listen::default()).await
}

/// The model runs the prompt's line that starts with `$`.
fn obedient() -> ScriptedModel {
    ScriptedModel::with(|request| {
        let prompt = request.texts(Role::User).join("\n");
        match (prompt.lines().find_map(|line| line.strip_prefix("$ ")), request.results()) {
            (Some(command), []) => Step::bash(&format!("{command} && echo worked")),
            _ => Step::says("Done."),
        }
    })
}

async fn works(server: &Server, model: &ScriptedModel, command: &str) -> bool {
    server.post(&format!("{}/message", server.session().await), says(&format!("Run:\n$ {command}\n"))).await;
    model.requests().last().unwrap().results()[0].output == "worked\n"
}

fn connect(port: impl std::fmt::Display) -> String {
    format!("true > /dev/tcp/127.0.0.1/{port}")
}

#[tokio::test]
async fn the_workspace_sandbox_stops_a_write_outside_and_a_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for (mode, is_free) in [("workspace", false), ("off", true)] {
        let model = obedient();
        let server = start(
            World::new(&model).config(json!({"sandbox": {"mode": mode, "network": false}, "permission": "allow"})),
        )
        .await;
        assert!(works(&server, &model, "touch inside").await);
        assert_eq!(works(&server, &model, "touch ~/outside").await, is_free);
        assert_eq!(server.world.home().join("outside").exists(), is_free);
        assert_eq!(works(&server, &model, &connect(listener.local_addr().unwrap().port())).await, is_free);
    }
}

#[tokio::test]
async fn with_the_network_on_only_the_port_of_the_server_is_closed() {
    let (listener, model) = (TcpListener::bind("127.0.0.1:0").unwrap(), obedient());
    let config = json!({"sandbox": {"mode": "workspace", "network": true}, "permission": "allow"});
    let server = start(World::new(&model).config(config)).await;
    assert!(works(&server, &model, &connect(listener.local_addr().unwrap().port())).await);
    assert!(!works(&server, &model, &connect(server.url.rsplit(':').next().unwrap())).await);
}

#[tokio::test]
async fn the_plan_agent_changes_a_file_only_when_the_user_lets_it_out_each_time() {
    let outside = |command| Step::calls("bash", json!({"command": command, "unsandboxed": true}));
    let model = ScriptedModel::start([Step::bash("touch made"), outside("touch made"), outside("touch more")]);
    let server = start(World::new(&model).config(json!({"permission": "allow"}))).await;
    let (mut events, mut prompt) = (server.events().await, says("Go"));
    prompt["agent"] = "plan".into();
    server.post(&format!("{}/prompt_async", server.session().await), prompt).await;

    for (file, reply) in [("made", "always"), ("more", "reject")] {
        let asked = events.until("permission.asked").await;
        assert_eq!(
            (&asked["permission"], &asked["patterns"]),
            (&json!("unsandboxed"), &json!([format!("touch {file}")]))
        );
        assert!(!server.world.path(file).exists());
        server.post(&format!("/permission/{}/reply", asked["id"].as_str().unwrap()), json!({"reply": reply})).await;
    }
    events.until("session.idle").await;
    assert!(model.request(1).results()[0].output.contains("or else with `unsandboxed`"));
    assert!(server.world.path("made").exists() && !server.world.path("more").exists());
}

#[tokio::test]
async fn a_command_of_the_user_is_not_confined() {
    let model = ScriptedModel::start([]);
    let server = start(World::new(&model)).await;
    server.post(&format!("{}/shell", server.session().await), json!({"command": "touch made", "agent": "plan"})).await;
    assert!(server.world.path("made").exists());
}

#[tokio::test]
async fn always_outlasts_a_restart_until_it_is_revoked() {
    let model = ScriptedModel::with(|request| match request.results() {
        [] if request.texts(Role::User).join("").contains("Ask") => {
            Step::calls("bash", json!({"command": "sh write.sh", "allow": ["~/notes"]}))
        }
        [] => Step::bash("sh write.sh"),
        _ => Step::says("Done."),
    });
    let has_worked =
        || model.requests().iter().rev().find_map(|it| Some(it.results().first()?.output == "worked\n")).unwrap();
    let server = start(World::new(&model).file("write.sh", "mkdir -p ~/notes && touch ~/notes/a && echo worked")).await;
    let mut events = server.events().await;
    server.post(&format!("{}/prompt_async", server.session().await), says("Ask")).await;
    let asked = events.until("permission.asked").await;
    assert!(asked["metadata"]["reason"].as_str().unwrap().starts_with("The sandbox closes"));
    server.post(&format!("/permission/{}/reply", asked["id"].as_str().unwrap()), json!({"reply": "always"})).await;
    events.until("session.idle").await;
    assert!(has_worked());

    let Server { worker, world, .. } = server;
    worker.shutdown().await;
    let server = Server::start(world).await;
    let saved = json!([{"permission": "sandbox", "pattern": server.world.home().join("notes"), "action": "allow"}]);
    assert_eq!(server.get("/permission/saved").await, saved);
    server.post(&format!("{}/message", server.session().await), says("Go")).await;
    assert!(has_worked());

    assert_eq!(server.post("/permission/revoke", json!({"permission": "bash"})).await, json!([]));
    assert_eq!(server.post("/permission/revoke", json!({"permission": "sandbox"})).await, saved);
    server.post(&format!("{}/message", server.session().await), says("Go")).await;
    assert!(!has_worked());
}
