use cairn_share::Record;
use cairn_testkit::{Gate, ScriptedModel, Step};

use super::*;
use crate::support::{eventually, scripted};

/// A session of one turn that is shared at the link. Each later turn is answered "Answer N.".
fn shared() -> (ScriptedModel, World, Hub, String) {
    let (model, world) = scripted((0..4).map(|turn| Step::says(format!("Answer {turn}."))));
    let hub = Hub::start();
    hub.serves(&world);
    let link = link_in(&cairn(&world, &["run", "--share", "Hi"]).success().stderr);
    (model, world, hub, link)
}

#[test]
fn a_delete_that_the_hub_does_not_confirm_keeps_the_session_and_its_key() {
    let (_model, world, hub, link) = shared();
    let id = only_session(&world);
    for status in ["500 Internal Server Error", "404 Not Found", "200 OK"] {
        hub.set(Relay::Answers(status));
        cairn(&world, &["session", "delete", &id]).exits(1).says("Nothing was deleted").says(status);
        cairn(&world, &["session", "unshare"]).exits(1).says("still shared");
    }
    hub.set(Relay::Passes);
    world.cairn(&["session", "unshare"]).exits(1).says("CAIRN_HUB_TOKEN");
    cairn(&world, &["run", "--continue", "Private"]).success();
    assert!(log_at(&link).contains("Answer 0.") && !log_at(&link).contains("Private"));

    cairn(&world, &["session", "delete", &id]).success();
    assert!(is_gone(&link) && world.sessions().is_empty());
}

#[test]
fn a_share_on_a_hub_that_is_gone_can_be_abandoned() {
    let (_model, world, hub, link) = shared();
    hub.set(Relay::Answers("502 Bad Gateway"));
    cairn(&world, &["session", "unshare", "--abandon"]).success().says(&link);
    cairn(&world, &["session", "delete", &only_session(&world)]).success();
}

#[test]
fn a_share_whose_secret_was_lost_is_not_reported_as_revoked() {
    let (_model, world, _hub, link) = shared();
    let db = rusqlite::Connection::open(crate::damage::database(&world)).unwrap();
    db.execute("UPDATE records SET value = value || ' ' WHERE kind = 'share'", []).unwrap();
    drop(db);
    cairn(&world, &["session", "verify", "--repair"]).success();
    cairn(&world, &["session", "unshare"]).exits(1).says(&link).says("operator");
    cairn(&world, &["session", "unshare", "--abandon"]).success().says(&link);
    cairn(&world, &["session", "unshare"]).success().says("was not shared");
}

#[test]
fn a_hub_that_is_down_costs_a_warning_and_a_later_process_sends_the_rest_once() {
    let (_model, world, hub, link) = shared();
    hub.set(Relay::LosesAnswers);
    cairn(&world, &["run", "--continue", "Two"]).success().says("not up to date");
    hub.set(Relay::Answers("503 Service Unavailable"));
    assert_eq!(cairn(&world, &["run", "--continue", "Three"]).success().says("not up to date").stdout, "Answer 2.\n");
    assert!(!log_at(&link).contains("Answer 2."));

    let _server = Running::start(&mut with_token(&world, &["serve", "--port", "0"]));
    let events = world.cairn(&["log", &only_session(&world), "--jsonl"]).success().stdout.lines().count();
    hub.set(Relay::Passes);
    eventually("the rest", || Record::read(log_at(&link).as_bytes()).unwrap().events().len() == events);
}

#[test]
fn sharing_fails_clearly_and_leaves_the_session_private() {
    let (_model, world) = scripted([Step::says("Hello.")]);
    let hub = Hub::start();
    hub.serves(&world);
    hub.set(Relay::Answers("500 Internal Server Error"));
    assert_eq!(cairn(&world, &["run", "--share", "Hi"]).success().says("not shared").stdout, "Hello.\n");
    hub.set(Relay::Passes);
    world.cairn(&["session", "share"]).exits(1).says("CAIRN_HUB_TOKEN");
    cairn(&world, &["session", "unshare"]).success().says("was not shared");
    world.write(world.home().join(".config/cairn/cairn.json"), r#"{"enterprise": {"url": "hub"}}"#);
    cairn(&world, &["session", "share"]).exits(1).says("`enterprise.url` is not the address");
}

#[test]
fn an_import_explains_a_link_that_gives_no_log() {
    let (hub, world) = (Hub::start(), World::empty());
    let link = format!("{}/s/{}", hub.address, "0".repeat(32));
    for (status, cause) in [("401 No", "sign-in"), ("200 OK", "sign-in"), ("404 No", "unshared"), ("500 No", "500")] {
        hub.set(Relay::Answers(status));
        world.cairn(&["import", &link]).exits(1).says(cause);
    }
    world.cairn(&["import", &hub.address]).exits(1).says("not the link of a share");
    assert!(world.sessions().is_empty());
}

#[test]
fn a_share_that_the_hub_has_dropped_ends_and_its_link_is_not_given_again() {
    let (_model, world, hub, first) = shared();
    let empty = Hub::start();
    hub.set(Relay::Diverts(empty.address.rsplit(':').next().unwrap().parse().unwrap()));
    let second = link_in(&cairn(&world, &["session", "share"]).success().stdout);
    assert!(second != first && log_at(&second).contains("Answer 0."));

    hub.set(Relay::Passes);
    cairn(&world, &["run", "--continue", "More"]).success().says("no longer shared");
    assert!(world.cairn(&["export", &only_session(&world)]).success().json()["info"]["share"].is_null());
}

#[test]
fn a_disabled_share_is_not_announced_and_never_gets_what_was_said_meanwhile() {
    let (_model, world, _hub, link) = shared();
    let world = world.config(json!({"share": "disabled"}));
    let told = cairn(&world, &["run", "--continue", "Two"]).success().says("gets nothing new").stderr;
    assert!(!told.contains("Shared at") && !told.contains("try again"), "{told}");
    assert!(!log_at(&link).contains("Answer 1."));

    let world = world.config(json!({"share": "manual"}));
    cairn(&world, &["run", "--continue", "Three"]).success().says("Shared at");
    let is_right = |log: String| log.contains("Answer 2.") && !log.contains("Answer 1.") && !log.contains("Two");
    assert!(is_right(log_at(&link)));

    cairn(&world, &["session", "unshare"]).success();
    assert!(world.cairn(&["export", "--format", "html"]).success().stdout.contains("Answer 1."));
    cairn(&world, &["run", "--continue", "--fork", "Four"]).success();
    assert!(is_right(log_at(&link_in(&cairn(&world, &["session", "share"]).success().stdout))));
}

#[test]
fn a_hub_that_is_down_at_the_start_is_named_once_and_tried_again_after_the_turn() {
    let gate = Gate::new();
    let (_model, world) = scripted([Step::says("One."), Step::says("Two.").after(&gate)]);
    let hub = Hub::start();
    hub.serves(&world);
    hub.set(Relay::Answers("503 Service Unavailable"));
    let told = cairn(&world, &["run", "--share", "Hi"]).success().stderr;
    assert_eq!(told.matches("503 Service").count(), 1, "{told}");
    assert!(told.contains(&format!("cairn session share {}", only_session(&world))), "{told}");

    let running = Running::start(&mut with_token(&world, &["run", "--share", "Again"]));
    running.wait_for("not shared yet");
    hub.set(Relay::Passes);
    gate.release();
    assert!(log_at(&link_in(&running.wait().success().stderr)).contains("Two."));
}
