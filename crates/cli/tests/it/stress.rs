//! Kills the program at seeded random moments. `cargo xtask stress` does it for longer.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cairn_testkit::{ScriptedModel, Step, World};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cairn, Running};

const STEPS: usize = 3;
const CALLS: usize = 5;
const LAST_WORDS: &str = "All done";

/// Each step streams, reads side by side, and has three effects that must not be repeated.
fn model() -> ScriptedModel {
    ScriptedModel::with(|request| {
        let step = request.calls().len() / CALLS;
        if step == STEPS {
            return Step::says(LAST_WORDS).chunk(2).delay(Duration::from_millis(5));
        }
        Step::says(format!("Now step {step}"))
            .call("bash", json!({"command": "sleep 0.02"}))
            .call("read", json!({"filePath": "edited"}))
            .call("bash", json!({"command": format!("echo {step}a >> log; sleep 0.02; echo {step}b >> log")}))
            .call("edit", json!({"filePath": "edited", "oldString": "END", "newString": format!("{step}c\nEND")}))
            .call("bash", json!({"command": format!("echo {step}d >> log")}))
            .chunk(64)
            .delay(Duration::from_millis(2))
    })
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().expect("a number"))
}

/// Starts the program, and returns once it has asked the model.
fn begin(world: &World, model: &ScriptedModel) -> Running {
    let running = Running::start(&mut world.program(&["run", "--title", "Stress", "Go"]));
    model.request(0);
    running
}

#[test]
fn a_killed_turn_verifies_resumes_to_its_end_and_repeats_no_effect() {
    let (wanted, seed) = (setting("CAIRN_STRESS_KILLS", 12), setting("CAIRN_STRESS_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut kills, mut turns, mut length) = (0, 0, None);
    while kills < wanted {
        turns += 1;
        assert!(turns < wanted * 10, "the kills keep missing their turns");
        let model = model();
        let world = World::new(&model).file("log", "").file("edited", "END");
        let (mut running, started) = (begin(&world, &model), Instant::now());
        // The first turn is left alone, to learn how long one takes here.
        let Some(length) = length else {
            running.wait().success();
            length = Some(started.elapsed());
            continue;
        };
        // A resume may be killed too.
        loop {
            std::thread::sleep(length.mul_f64(random.f64()));
            running.signal(Signal::KILL);
            running.wait();
            world.cairn(&["session", "verify"]).success();
            if !world.cairn(&["session", "list"]).success().stdout.contains("(interrupted)") {
                break;
            }
            kills += 1;
            running = Running::start(&mut world.program(&["run", "--continue"]));
            if random.bool() {
                running.wait().success();
                break;
            }
        }
        check(&world, &model, &format!("seed {seed}, turn {turns}"));
    }
    println!("{kills} kills inside {turns} turns");
}

fn check(world: &World, model: &ScriptedModel, place: &str) {
    world.cairn(&["session", "verify"]).success();
    assert!(model.refusals().is_empty(), "{place}");
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    let export = world.cairn(&["replay", &id, "--format", "json"]).success().json();
    let messages = export["messages"].as_array().unwrap();
    let last = messages.last().unwrap();
    assert!(last["info"]["finish"] == "stop" && last["parts"][1]["text"] == LAST_WORDS, "{place}: {last}");

    let effects = world.read("log") + &world.read("edited");
    let unique: BTreeSet<_> = effects.lines().collect();
    assert_eq!(unique.len(), effects.lines().count(), "{place}: {effects}");
    let parts = messages.iter().flat_map(|message| message["parts"].as_array().unwrap());
    let calls: Vec<_> = parts.filter(|part| part["type"] == "tool").map(|part| &part["state"]).collect();
    assert_eq!(calls.len(), STEPS * CALLS, "{place}");
    for (at, call) in calls.into_iter().enumerate() {
        let effect = ["", "", "b", "c", "d"][at % CALLS];
        match call["status"].as_str() {
            Some("completed") => {
                assert!(effect.is_empty() || unique.contains(&*format!("{}{effect}", at / CALLS)), "{place}")
            }
            _ => assert!(call["error"].as_str().unwrap().starts_with("Interrupted"), "{place}: {call}"),
        }
    }
}
