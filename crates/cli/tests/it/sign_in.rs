//! Signing in from the command line and through the API.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use cairn_testkit::{Accounts, Gate, ScriptedModel, Step, World, visit};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Cairn, Running, eventually, http_client};

const SAVED: &str = ".local/share/cairn/auth.json";

/// A user with no config, whose sign-ins, and requests on a ChatGPT plan, go to `model`.
pub(crate) fn newcomer(model: &ScriptedModel) -> World {
    World::empty().variable("CAIRN_SIGN_IN_URL", model.origin())
}

/// A [`newcomer`] who also has a paid key in the environment.
fn with_paid_key(model: &ScriptedModel) -> World {
    newcomer(model).variable("OPENAI_BASE_URL", model.url()).variable("OPENAI_API_KEY", "sk-paid")
}

/// Gives the world a browser that only writes down the address that it is to open.
pub(crate) fn with_browser(world: World) -> World {
    let (script, opened) = (world.home().join("browser"), world.home().join("opened"));
    world.write(&script, format!("#!/bin/sh\nprintf %s \"$1\" > {0}.new && mv {0}.new {0}\n", opened.display()));
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.variable("BROWSER", script)
}

/// Waits for the browser to be opened, and signs in there.
pub(crate) fn use_browser(world: &World) {
    let opened = world.home().join("opened");
    eventually("the browser to be opened", || opened.exists());
    assert_eq!(visit(&approve(&world.read(opened))).0, 200);
}

/// Returns the address that the sign-in page redirects to.
pub(crate) fn approve(page: &str) -> String {
    let (status, address) = visit(page.trim());
    assert_eq!(status, 302, "{address}");
    address
}

fn printed_page(running: &Running) -> String {
    eventually("the page's address", || running.printed().ends_with('\n'));
    running.printed()
}

fn sign_in(world: &World) {
    let running = world.start(&["auth", "login", "openai", "--method", "browser"]);
    visit(&approve(&printed_page(&running)));
    running.wait().success();
}

#[test]
fn a_subscriber_signs_in_works_and_signs_out() {
    let model = ScriptedModel::start([Step::bash("echo hi"), Step::says("Done.")]);
    let world = with_browser(with_paid_key(&model));
    let mut running = Running::on_terminal(world.program(&["auth", "login"]));
    running.wait_for("Provider");
    running.send("ChatGPT\n");
    running.wait_for("1. Sign in with ChatGPT");
    running.send("9\n\n");
    use_browser(&world);
    assert!(running.wait().success().stdout.contains("Signed in as user@example.com"));

    assert_eq!(world.cairn(&["models"]).success().stdout, "openai/gpt-plan\n");
    assert_eq!(world.cairn(&["run", "Greet"]).success().stdout, "Done.\n");
    assert!(model.request(1).header("authorization").unwrap().starts_with("Bearer plan-"));
    let listed = world.cairn(&["auth", "list"]).success().stdout;
    assert!(listed.contains("oauth") && !listed.contains("plan-") && !listed.contains("not used"), "{listed}");

    world.cairn(&["auth", "logout", "openai"]).success().says("Signed out");
    assert!(!model.accounts().is_connected() && !world.read(world.home().join(SAVED)).contains("plan-"));
    assert_eq!(model.accounts().violations, [""; 0]);
}

#[test]
fn a_machine_without_a_browser_takes_a_pasted_address() {
    let model = ScriptedModel::start([]);
    let world = with_browser(newcomer(&model));
    for (provider, secret) in [("openai", "plan-refresh"), ("openrouter", Accounts::OPENROUTER_KEY)] {
        let arguments = ["auth", "login", provider, "--method", "paste"];
        world.cairn(&arguments).exits(2).says("No address");
        let mut running = Running::start(world.program(&arguments).stdin(Stdio::piped()));
        let page = printed_page(&running);
        running.send(&format!("{page}\n{}\n", approve(&page)));
        running.close_input();
        running.wait().success().says("not the address").says("Signed in");
        assert!(world.read(world.home().join(SAVED)).contains(secret));
    }
    assert!(!world.home().join("opened").exists());
}

#[test]
fn a_sign_in_can_be_stopped_and_a_piped_key_still_works() {
    let model = ScriptedModel::start([]);
    let world = newcomer(&model);
    let running = world.start(&["auth", "login", "openai", "--method", "browser"]);
    printed_page(&running);
    running.signal(Signal::INT);
    running.wait().exits(130).says("Nothing was changed");
    world.cairn(&["auth", "login", "anthropic", "--method", "browser"]).exits(1).says("no sign-in");
    world.cairn_with_input(&["auth", "login", "openai"], "sk-piped\n").success().says("Saved the key");
}

#[test]
fn several_processes_spend_a_refresh_token_once() {
    let (model, gate) = (ScriptedModel::with(|_| Step::says("Done.")), Gate::new());
    let world = newcomer(&model);
    sign_in(&world);
    model.accounts().expire_access_tokens();
    model.accounts().refresh_gate = Some(gate.clone());
    let runs = [(); 3].map(|()| world.start(&["run", "Hi"]));
    eventually("every process to be refused", || model.accounts().refused_tokens >= 3);
    gate.release();
    runs.into_iter().for_each(|run| drop(run.wait().success()));
    assert_eq!(model.accounts().refreshes, 1);
}

#[test]
fn a_process_that_is_stopped_during_a_renewal_saves_the_new_tokens() {
    let model = ScriptedModel::with(|_| Step::says("Done."));
    let world = newcomer(&model);
    sign_in(&world);
    for (earlier, command) in [&["run", "Hi"][..], &["models"]].into_iter().enumerate() {
        let gate = Gate::new();
        model.accounts().expire_access_tokens();
        model.accounts().refresh_gate = Some(gate.clone());
        let running = Running::on_terminal(world.program(command));
        eventually("the refresh token to be spent", || model.accounts().refreshes > earlier);
        running.signal(Signal::INT);
        running.wait_for("Waiting for the renewal");
        gate.release();
        running.wait().exits(130);
        world.cairn(&["run", "Hi"]).success();
    }
    // `auth list` asks no server, so it has no renewal to be stopped in.
    model.accounts().expire_access_tokens();
    world.cairn(&["auth", "list"]).success();
    assert_eq!(model.accounts().refreshes, 2);
}

#[test]
fn a_sign_out_that_the_provider_does_not_confirm_says_so() {
    let model = ScriptedModel::start([]);
    let world = newcomer(&model);
    sign_in(&world);
    model.accounts().outage = Some((503, json!({})));
    world.cairn(&["auth", "logout", "openai"]).success().says("not revoked");
    assert!(!world.read(world.home().join(SAVED)).contains("plan-"));
}

#[test]
fn an_opencode_user_is_told_what_to_do_and_what_is_billed() {
    let model = ScriptedModel::with(|_| Step::says("Done."));
    let (world, theirs) = (World::empty(), ".local/share/opencode/auth.json");
    let saved = json!({"openai": {"type": "oauth", "refresh": "r", "access": "a", "expires": 1}}).to_string();
    world.write(world.home().join(theirs), &saved);
    for command in [&["run", "Hi"][..], &["models"]] {
        world.cairn(command).exits(1).says("opencode's sign-in to openai").says("cairn auth login openai");
    }

    let world = with_paid_key(&model);
    world.write(world.home().join(theirs), &saved);
    world.cairn(&["run", "Hi"]).success().says("billed to the key in OPENAI_API_KEY").says("cairn auth login openai");
    sign_in(&world);
    assert!(!world.cairn(&["run", "Hi"]).success().stderr.contains("billed"));
    world.cairn(&["auth", "logout", "openai"]).success();
    assert_eq!(world.read(world.home().join(theirs)), saved);
}

#[tokio::test]
async fn the_api_begins_finishes_and_cancels_a_sign_in() {
    let model = ScriptedModel::start([]);
    let world = newcomer(&model);
    let server = world.start(&["serve", "--port", "0"]);
    let (address, http) = (server.address(), http_client(&world));
    let call = async |method: &str, path: &str, body: Value| {
        let request = http.request(method.parse().unwrap(), format!("{address}{path}")).json(&body);
        request.send().await.unwrap().json::<Value>().await.unwrap()
    };
    let post = async |step: &str, body| call("POST", &format!("/provider/openai/oauth/{step}"), body).await;

    let methods = call("GET", "/provider/auth", Value::Null).await;
    assert_eq!(methods["openai"][0], json!({"type": "oauth", "label": "Sign in with ChatGPT"}));
    assert_eq!(methods["openrouter"][2]["type"], "api");
    assert_eq!(post("callback", json!({"method": 0})).await["name"], "ProviderAuthOauthMissing");
    assert_eq!(post("authorize", json!({"method": 2})).await["name"], "BadRequest");

    let replaced = approve(post("authorize", json!({"method": 0})).await["url"].as_str().unwrap());
    let begun = post("authorize", json!({"method": 1})).await;
    assert_eq!(begun["method"], "code");
    assert_eq!(
        post("callback", json!({"method": 1, "code": replaced})).await["name"],
        "ProviderAuthOauthCallbackFailed"
    );
    let pasted = json!({"method": 1, "code": approve(begun["url"].as_str().unwrap())});
    let outcomes = tokio::join!(post("callback", json!({"method": 1})), post("callback", pasted));
    assert_eq!(outcomes, (json!(true), json!(true)));
    let connected = call("GET", "/config/providers", Value::Null).await;
    assert_eq!(connected["default"]["openai"], Accounts::PLAN_MODEL);
    assert!(!connected.to_string().contains("plan-access"));

    post("authorize", json!({"method": 0})).await;
    let (waited, cancelled) =
        tokio::join!(post("callback", json!({"method": 0})), call("DELETE", "/provider/openai/oauth", Value::Null));
    assert!(waited["name"].is_string() && cancelled == true, "{waited}");
    assert_eq!(call("DELETE", "/auth/openai", Value::Null).await, true);
    assert!(!model.accounts().is_connected());
}
