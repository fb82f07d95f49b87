use cairn_testkit::{Gate, ScriptedModel, Step, World};
use serde_json::{Value, json};

use super::*;
use crate::support::{eventually, scripted};

const GITHUB: &str = concat!("ghp", "_Zk3Qp9Lm2Xv7Bn4Rt8Wy1Hc6Jd5Fs0GZk3Qp9");

/// All that a request holds after the system prompt.
fn history(model: &ScriptedModel, request: usize) -> String {
    Value::from(&model.request(request).body["messages"].as_array().unwrap()[1..]).to_string()
}

#[test]
fn an_imported_share_sends_the_model_the_same_history_but_for_what_was_masked() {
    let errand = json!({"description": "Look", "subagent_type": "general", "prompt": format!("Check {GITHUB}")});
    let (model, world) = scripted([
        Step::bash(&format!("grep apiKey opencode.json; echo {GITHUB} > made.txt")).reasoning(format!("Use {GITHUB}")),
        Step::calls("task", errand),
        Step::says(format!("The subagent saw {}.", World::KEY)),
        Step::says("Done."),
        Step::says("Here."),
    ]);
    let hub = Hub::start();
    hub.serves(&world);
    cairn(&world, &["run", "--title", GITHUB, &format!("My key is {}", World::KEY)]).success();
    let link = link_in(&cairn(&world, &["session", "share"]).success().says("2 likely secrets masked").stdout);

    let log = log_at(&link);
    assert!(!log.contains(World::KEY) && !log.contains("Zk3Qp9"), "{log}");
    let record = cairn_share::Record::read(log.as_bytes()).unwrap();
    let patches: Vec<_> = record.events().iter().flat_map(|event| record.diffs(event)).collect();
    assert!(patches.len() == 2 && patches.iter().all(|file| file.patch.contains("+[masked]")), "{patches:?}");
    let [call, child, result] = ["\"tool\":\"task\"", "called_by", "Done."].map(|mark| log.find(mark).unwrap());
    assert!(call < child && child < result);

    let (other_model, other) = scripted([Step::says("There.")]);
    other.cairn(&["import", &format!("{link}?at=3#top")]).success();
    let id = only_session(&other);
    other.cairn(&["session", "verify"]).success();
    other.cairn(&["run", "--session", &id, "Go on"]).success();
    // Another folder means another system prompt, after which earlier reasoning is not sent. So does a new instruction.
    world.write("AGENTS.md", "Be brief.");
    cairn(&world, &["run", "--session", &id, "Go on"]).success();
    let original = history(&model, 4);
    assert!(original.contains(World::KEY) && original.contains(GITHUB));
    assert_eq!(history(&other_model, 0), original.replace(World::KEY, "[masked]").replace(GITHUB, "[masked]"));
    assert!(other.cairn(&["export", &id]).success().json()["info"]["share"].is_null());
    assert!(log_at(&link).contains("Here.") && !log_at(&link).contains("There."));
}

#[test]
fn every_kind_of_configured_secret_is_masked() {
    let secrets = ["from-a-variable", "saved-at-login", "in-a-header", "after-a-flag", "in-a-query", "odd-variable"];
    let (_model, world) = scripted([Step::says(format!("{} {TOKEN} Some Author", secrets.join(" ")))]);
    let world = world.config(json!({"mcp": {
        "far": {"type": "remote", "enabled": false, "url": "http://127.0.0.1:9/?api_key=in-a-query",
                "headers": {"Authorization": "Bearer in-a-header", "X-Api-Key": "{env:ODD}"}},
        "near": {"type": "local", "enabled": false, "command": ["server", "--token", "after-a-flag"]},
    }}));
    let saved = json!({"other": {"type": "api", "key": "saved-at-login"}});
    world.write(world.home().join(".local/share/opencode/auth.json"), saved.to_string());
    let hub = Hub::start();
    hub.serves(&world);
    cairn(&world, &["run", "Tell"]).success();
    let variables = [("SOME_API_KEY", secrets[0]), ("ODD", secrets[5]), ("GIT_AUTHOR_NAME", "Some Author")];
    let shared = Running::start(with_token(&world, &["session", "share"]).envs(variables)).wait();
    let log = log_at(&link_in(&shared.success().says("7 likely secrets").stdout));
    assert!(log.contains(&format!("{}Some Author", "[masked] ".repeat(7))), "{log}");
}

#[test]
fn a_share_follows_its_turn_and_ends_with_unshare() {
    let gate = Gate::new();
    let (_model, world) = scripted([Step::bash("echo fir''st"), Step::says("Second.").after(&gate)]);
    let hub = Hub::start();
    hub.serves(&world);
    let running = Running::start(&mut with_token(&world, &["run", "--share", "Go"]));
    let link = link_in(&running.wait_for("Sharing at"));
    eventually("the first step to arrive", || log_at(&link).contains("first"));
    gate.release();
    assert_eq!(running.wait().success().says("with nothing masked").stdout, "Second.\n");
    assert!(log_at(&link).contains("turn_ended") && request("GET", &link).1.contains("Second."));

    assert_eq!(link_in(&cairn(&world, &["session", "share"]).success().stdout), link);
    cairn(&world, &["session", "unshare"]).success().says("no longer shared");
    assert!(is_gone(&link));
    cairn(&world, &["session", "unshare"]).success().says("was not shared");
    World::empty().cairn(&["import", &link]).exits(1).says("nothing is shared there");
}

#[test]
fn the_routes_give_the_link_and_never_the_secret_and_a_fork_is_not_shared() {
    let (_model, world) = scripted([Step::says("Hello.")]);
    let hub = Hub::start();
    hub.serves(&world);
    cairn(&world, &["run", "Hi"]).success();
    let (id, server) = (only_session(&world), Running::start(&mut with_token(&world, &["serve", "--port", "0"])));
    let call = |method, rest: &str| {
        let (status, body) = request(method, &format!("{}/session/{id}{rest}", server.address()));
        assert_eq!(status, 200, "{body}");
        body
    };
    let share_in = |body: &str| serde_json::from_str::<Value>(body).unwrap()["share"].clone();
    let shared = call("POST", "/share");
    let link = share_in(&shared)["url"].as_str().unwrap().to_owned();
    assert_eq!(share_in(&call("GET", "")), json!({"url": link}));
    assert!(!call("GET", "/export?sanitize=true").contains(&link));
    assert!(share_in(&call("POST", "/fork")).is_null());
    // It may be behind the hub's sign-on.
    assert!(is_gone(&format!("{}/s/{}", server.address(), link.rsplit('/').next().unwrap())));

    let database = rusqlite::Connection::open(world.home().join(".local/share/cairn/cairn.db")).unwrap();
    let select = "SELECT value ->> '$.hub.secret' FROM records WHERE kind = 'share'";
    let secret: String = database.query_row(select, [], |row| row.get(0)).unwrap();
    let shown = ["", "/log", "/export", "/record"].map(|rest| call("GET", rest));
    assert!(shown.iter().chain([&shared, &log_at(&link)]).all(|text| !text.contains(&secret)));

    assert!(share_in(&call("DELETE", "/share")).is_null() && share_in(&call("GET", "")).is_null());
    assert!(is_gone(&link));
}

#[test]
fn new_sessions_are_shared_automatically_unless_the_project_disables_it() {
    let (_model, world) = scripted([Step::says("One."), Step::says("Two."), Step::says("Three.")]);
    let hub = Hub::start();
    hub.serves(&world);
    let run = |world: &World, arguments| {
        let mut command = with_token(world, arguments);
        Running::start(command.env("OPENCODE_AUTO_SHARE", "1").env("CAIRN_CONFIG_CONTENT", r#"{"share": "auto"}"#))
            .wait()
    };
    let link = link_in(&run(&world, &["run", "Hi"]).success().stderr);
    assert!(log_at(&link).contains("One."));

    let world = world.config(json!({"share": "disabled"}));
    run(&world, &["run", "--continue", "More"]).success().says("Sharing is disabled");
    assert!(!log_at(&link).contains("Two."));
    cairn(&world, &["session", "unshare"]).success();
    assert!(is_gone(&link));
    let ended = run(&world, &["run", "--share", "Anew"]).success().says("Sharing is disabled");
    assert!(!ended.stderr.contains("/s/"));
    run(&world, &["session", "share"]).exits(1).says("Sharing is disabled");
}

#[test]
fn a_project_that_is_not_trusted_cannot_choose_the_hub() {
    let (_model, world) = scripted([Step::says("Hello.")]);
    let (own, projects) = (Hub::start(), Hub::start());
    projects.set(Relay::Answers("500 Reached"));
    let world = world.config(json!({"enterprise": {"url": projects.address}}));
    cairn(&world, &["run", "Hi"]).success();
    let share = || {
        crate::support::Running::start(super::with_token(&world, &["session", "share"]).env_remove("CAIRN_TRUST"))
            .wait()
    };
    share().exits(1).says("not trusted");
    own.serves(&world);
    assert!(log_at(&link_in(&share().success().stdout)).contains("Hello."));
}

#[test]
fn a_long_session_goes_up_in_chunks_and_an_archived_one_can_be_unshared() {
    let (_model, world) = scripted((0..3).map(|turn| Step::says(format!("Answer {turn}."))));
    let hub = Hub::start();
    hub.serves(&world);
    for _ in 0..3 {
        world.cairn_with_input(&["run", "--continue", "--stdin"], &"word ".repeat(130_000)).success();
    }
    let (id, link) = (only_session(&world), link_in(&cairn(&world, &["session", "share"]).success().stdout));
    eventually("all of it", || cairn(&world, &["session", "share"]).success().stderr.lines().count() == 1);
    let events = world.cairn(&["log", &id, "--jsonl"]).success().stdout.lines().count();
    assert_eq!(cairn_share::Record::read(log_at(&link).as_bytes()).unwrap().events().len(), events);

    world.cairn(&["session", "archive", &id]).success();
    assert!(log_at(&link).contains("Answer 2."));
    cairn(&world, &["session", "unshare", &id]).success().says("no longer shared");
    assert!(is_gone(&link));
}

#[test]
fn commands_do_not_inherit_the_secrets_of_a_hub() {
    let (model, world) =
        scripted([Step::bash("echo \"[$CAIRN_HUB_TOKEN$CAIRN_HUB_OIDC_SECRET]\" | tr '[]' '<>'"), Step::says("Done.")]);
    Running::start(with_token(&world, &["run", "Go"]).env("CAIRN_HUB_OIDC_SECRET", "hidden")).wait().success();
    assert!(history(&model, 1).contains("\"<>"), "{}", history(&model, 1));
}
