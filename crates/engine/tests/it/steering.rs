use cairn_protocol::{PartBody, RevertSession, Submission, Submitted};
use cairn_testkit::{Gate, Role, Step};
use serde_json::json;

use crate::bench::{Bench, patiently, prompt, text, texts};

/// A step whose command runs until the file `go` exists.
pub(crate) fn held_step() -> Step {
    Step::bash("echo begun; until [ -e go ]; do sleep 0.02; done")
}

#[tokio::test]
async fn a_prompt_reaches_the_model_at_its_next_step_ahead_of_the_queue() {
    let steps = [held_step(), Step::says("Renamed"), Step::says("Documented")];
    let mut bench = Bench::new(steps).await;
    let options = json!({ "system": "Be brief.", "tools": { "webfetch": false } });
    let (engine, id) = (bench.engine.clone(), bench.id.clone());
    let first = tokio::spawn(async move { engine.prompt(&id, prompt("Rename it", options)).await });
    bench.printed("begun").await;
    bench.queue("Then the docs").await;
    bench.begin("Wrong name").await;
    bench.begin("Leave the tests").await;
    let waiting: Vec<_> = bench.history().await.iter().map(|it| (it.info.is_queued(), it.info.steers())).collect();
    assert_eq!(waiting[2..], [(true, false), (true, true), (true, true)]);

    bench.world.write("go", "");
    assert_eq!(text(&patiently(first).await.unwrap().unwrap()), "Renamed");
    bench.idle().await;
    let history = texts(&bench.history().await);
    assert_eq!(history, ["Rename it", "", "Wrong name", "Leave the tests", "Renamed", "Then the docs", "Documented"]);

    // The request begins with the whole of the one before, so the provider's cache serves that.
    let (before, steered) = (bench.model.request(0), bench.model.request(1));
    let messages = |request: &cairn_testkit::Request| request.body["messages"].as_array().unwrap().clone();
    assert!(messages(&steered).starts_with(&messages(&before)) && steered.body["tools"] == before.body["tools"]);
    assert!(steered.mentions("Wrong name") && steered.mentions("Leave the tests") && !steered.mentions("the docs"));
    assert_eq!(steered.results().len(), 1);
}

#[tokio::test]
async fn it_can_be_edited_or_withdrawn_until_it_is_delivered_and_undone_to_afterwards() {
    let steps =
        [held_step().call("bash", json!({ "command": "echo 1 > a" })), Step::bash("echo 2 > a"), Step::says("Done")];
    let mut bench = Bench::new(steps).await;
    bench.begin("Start").await;
    bench.printed("begun").await;
    bench.begin("Never mind").await;
    bench.begin("Use 3").await;
    let history = bench.history().await;
    bench.engine.withdraw(&bench.id, history[2].info.id()).await.unwrap();
    let mut part = history[3].parts[0].clone();
    let PartBody::Text(typed) = &mut part.body else { panic!("{part:?}") };
    typed.text = "Use 2".into();
    bench.engine.replace_part(part).await.unwrap();

    bench.world.write("go", "");
    bench.idle().await;
    let request = bench.model.request(1);
    assert!(request.mentions("Use 2") && !request.mentions("Use 3") && !request.mentions("Never mind"));
    bench.engine.revert(&bench.id, RevertSession::default()).await.unwrap();
    assert_eq!(bench.world.read("a"), "1\n");
}

#[tokio::test]
async fn it_keeps_the_restrictions_of_a_turn_that_ends_before_it_is_delivered() {
    let gate = Gate::new();
    let mut bench = Bench::new([Step::says("Done").hold(&gate), Step::calls("glob", json!({ "pattern": "*" }))]).await;
    let options = json!({ "system": "Be brief.", "tools": { "bash": false }, "budget": { "steps": 2 } });
    bench.engine.prompt_async(&bench.id, prompt("Look", options)).await.unwrap();
    bench.streamed("Done").await;
    bench.begin("And more").await;
    gate.release();
    bench.idle().await;
    let request = bench.model.request(1);
    assert!(request.system().contains("Be brief.") && !request.tools().contains(&"bash"));
    assert!(bench.engine.session(&bench.id).await.unwrap().limit_reached.is_some());
}

#[tokio::test]
async fn it_survives_a_restart() {
    let mut bench = Bench::new([held_step(), Step::says("Heard")]).await;
    bench.begin("Start").await;
    bench.printed("begun").await;
    bench.begin("Stop there").await;
    bench.engine.shutdown().await;
    let bench = bench.restarted();
    bench.engine.resume(&bench.id, Default::default()).await.unwrap();
    assert_eq!(texts(&bench.history().await), ["Start", "", "Stop there", "Heard"]);
}

#[tokio::test]
async fn a_side_question_is_answered_during_a_turn_and_leaves_nothing() {
    let gate = Gate::new();
    let steps =
        [Step::bash("echo 42"), Step::says("Done").after(&gate), Step::says("It printed 42"), Step::says("Bye")];
    let mut bench = Bench::new(steps).await;
    bench.begin("Work").await;
    let running = bench.model.arrival(1).await;
    let asked = Submission { text: "/btw what was printed?".into(), ..Submission::default() };
    let Submitted::Btw { answer, .. } = bench.engine.submit(&bench.id, asked).await.unwrap() else { panic!() };
    assert_eq!(answer, "It printed 42");
    let aside = bench.model.request(2);
    assert!(aside.prompt().ends_with("what was printed?") && aside.results()[0].output == "42\n");
    assert_eq!((aside.system(), aside.tools()), (running.system(), running.tools()));

    gate.release();
    bench.idle().await;
    bench.say("Thanks").await;
    assert_eq!(texts(&bench.history().await), ["Work", "", "Done", "Thanks", "Bye"]);
    assert_eq!(bench.engine.stats(Default::default()).await.unwrap().total.requests, 4);
    let later = bench.model.request(3);
    assert!(!later.mentions("printed") && later.texts(Role::Assistant).contains(&"Done"));
}
