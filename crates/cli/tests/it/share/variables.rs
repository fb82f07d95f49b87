//! A secret that only the process at work has among its variables.

use cairn_testkit::{Gate, Step};

use super::*;
use crate::support::{eventually, scripted};

const PASSWORD: &str = "correcthorsebattery";
const UNSHOWN: &str = "never-in-the-log";
const PRINT: &str = "echo is:$DB_PASSWORD";

fn knowing(world: &World, arguments: &[&str]) -> Command {
    let mut command = with_token(world, arguments);
    command.env("DB_PASSWORD", PASSWORD).env("OTHER_PASSWORD", UNSHOWN);
    command
}

fn served_by(server: &Running, printed: &str) -> String {
    let link = link_in(printed);
    format!("{}{}", server.address(), &link[link.find("/s/").unwrap()..])
}

#[track_caller]
fn assert_masked(text: &str) {
    assert!(text.contains("is:[masked]") && !text.contains(PASSWORD), "{text}");
}

#[test]
fn it_stays_masked_in_a_server_an_export_and_a_share_that_moves_to_a_hub() {
    let (_model, world) = scripted([Step::bash(&format!("{PRINT} > made.txt")), Step::says("Done.")]);
    let ended = Running::start(&mut knowing(&world, &["run", "--share", "Go"])).wait().success().says("1 likely");
    let server = world.start(&["serve", "--port", "0"]);
    assert_masked(&log_at(&served_by(&server, &ended.stderr)));
    assert_masked(&world.cairn(&["export", "--format", "html"]).success().says("1 likely").stdout);

    let hub = Hub::start();
    hub.serves(&world);
    hub.set(Relay::Answers("503 Service Unavailable"));
    cairn(&world, &["session", "share"]).exits(1);
    assert_masked(&log_at(&served_by(&server, &ended.stderr)));
    hub.set(Relay::Passes);
    assert_masked(&log_at(&link_in(&cairn(&world, &["session", "share"]).success().says("1 likely").stdout)));

    let database = rusqlite::Connection::open(world.home().join(".local/share/cairn/cairn.db")).unwrap();
    let count = |value| -> i64 {
        database.query_row("SELECT count(*) FROM records WHERE instr(value, ?)", [value], |row| row.get(0)).unwrap()
    };
    assert_eq!((count(PASSWORD), count(UNSHOWN)), (1, 0));
    cairn(&world, &["session", "unshare"]).success();
    assert_eq!(count(PASSWORD), 0);
}

#[test]
fn it_stays_masked_when_a_later_process_sends_a_subagents_work() {
    let errand = json!({"description": "Look", "subagent_type": "general", "prompt": "Print it"});
    let steps = [Step::says("Hello."), Step::calls("task", errand), Step::bash(PRINT), Step::says("Seen.")];
    let (_model, world) = scripted(steps.into_iter().chain([Step::says("Done.")]));
    let hub = Hub::start();
    hub.serves(&world);
    let link = link_in(&cairn(&world, &["run", "--share", "Hi"]).success().stderr);
    hub.set(Relay::Answers("503 Service Unavailable"));
    Running::start(&mut knowing(&world, &["run", "--continue", "Go"])).wait().success().says("not up to date");

    hub.set(Relay::Passes);
    let _server = Running::start(&mut with_token(&world, &["serve", "--port", "0"]));
    eventually("the rest", || log_at(&link).contains("Done."));
    assert_masked(&log_at(&link));
}

#[test]
fn it_stays_masked_in_an_automatic_share_that_had_no_link_yet() {
    let (_model, world) = scripted([Step::bash(PRINT), Step::says("Done.")]);
    let (hub, world) = (Hub::start(), world.config(json!({"share": "auto"})));
    hub.serves(&world);
    hub.set(Relay::Answers("503 Service Unavailable"));
    Running::start(&mut knowing(&world, &["run", "Go"])).wait().success();
    cairn(&world, &["session", "share"]).exits(1);
    hub.set(Relay::Passes);
    assert_masked(&log_at(&link_in(&cairn(&world, &["session", "share"]).success().stdout)));
}

#[test]
fn a_server_holds_back_what_the_process_at_work_has_not_scanned() {
    let gate = Gate::new();
    // A scan fails for as long as its process cannot read its config.
    let stall = Step::bash(&format!("echo '{{' > own.json; {PRINT}"));
    let (model, world) = scripted([stall, Step::says("Done.").after(&gate)]);
    world.write("own.json", "{}");
    let server = world.start(&["serve", "--port", "0"]);
    let running = Running::start(
        knowing(&world, &["run", "--share", "--auto", "Go"]).env("CAIRN_CONFIG", world.path("own.json")),
    );
    let link = served_by(&server, &running.wait_for("Sharing at"));
    assert!(model.request(1).mentions(PASSWORD));
    assert_eq!(world.read("own.json"), "{\n");
    assert!(!log_at(&link).contains(PASSWORD));

    world.write("own.json", "{}");
    eventually("the running turn to be served", || log_at(&link).contains("tool_finished"));
    assert_masked(&log_at(&link));
    gate.release();
    running.wait().success();
    assert!(log_at(&link).contains("Done."));
}
