use cairn_protocol::{EventKind, SessionStatus};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use crate::bench::{Bench, assistant, error, text, texts};

fn busy() -> Step {
    Step::error(503, "Come back later").header("retry-after-ms", "1")
}

#[tokio::test]
async fn a_retry_is_shown_and_doubles_no_text() {
    let mut bench = Bench::new([busy(), Step::says("First half").cut(), Step::says("Whole")]).await;
    bench.begin("Go").await;
    let retry = |event| match event {
        EventKind::SessionStatus { status: SessionStatus::Retry { attempt, message, .. }, .. } => {
            Some((attempt, message))
        }
        _ => None,
    };
    let (attempt, message) = bench.until(retry).await;
    assert!(attempt == 1 && message.contains("Come back later"));
    bench.until(|event| matches!(event, EventKind::PartRemoved { .. }).then_some(())).await;
    bench.idle().await;
    assert_eq!(texts(&bench.history().await), ["Go", "Whole"]);
}

#[tokio::test]
async fn retries_end_with_the_providers_words() {
    let bench = Bench::with(ScriptedModel::with(|_| busy()), |world| world).await;
    let answer = bench.say("Go").await;
    assert!(assistant(&answer).error.as_ref().unwrap().message().contains("Come back later"));
    assert!((2..20).contains(&bench.model.requests().len()));
}

#[tokio::test]
async fn a_refusal_is_not_retried_and_the_session_goes_on() {
    let bench = Bench::new([Step::error(400, "No"), Step::says("Yes")]).await;
    assert_eq!(error(&bench.say("one").await).as_deref(), Some("APIError"));
    assert_eq!(text(&bench.say("two").await), "Yes");
}

#[tokio::test]
async fn abort_cuts_a_wait_short() {
    let mut bench = Bench::new([Step::error(429, "Slow down").header("retry-after", "200")]).await;
    bench.begin("Go").await;
    bench
        .until(|it| matches!(it, EventKind::SessionStatus { status: SessionStatus::Retry { .. }, .. }).then_some(()))
        .await;
    bench.engine.abort(&bench.id).await.unwrap();
    assert_eq!(error(&bench.history().await[1]).as_deref(), Some("MessageAbortedError"));
}

#[tokio::test]
async fn a_fallback_takes_over_for_the_rest_of_the_turn() {
    let model = ScriptedModel::with(|request| match (request.model.as_str(), request.results().len()) {
        ("m", _) => busy(),
        (_, 0) => Step::bash("true"),
        _ => Step::says("From the spare"),
    });
    let config =
        json!({"fallback": ["nowhere/x", "scripted/spare"], "provider": {"scripted": {"models": {"spare": {}}}}});
    let mut bench = Bench::with(model, |world| world.config(config)).await;
    let answer = bench.say("Go").await;
    assert_eq!((text(&answer).as_str(), assistant(&answer).model_id.as_str()), ("From the spare", "spare"));
    let asked: Vec<_> = bench.model.requests().iter().map(|request| request.model.clone()).collect();
    assert_eq!(asked, ["m", "m", "m", "spare", "spare"]);
    assert!(bench.notice().await.contains("nowhere/x is passed over"));
    assert!(bench.notice().await.contains("scripted/spare takes over"));
}

#[tokio::test]
async fn refused_reasoning_is_dropped_once_and_for_later_turns() {
    let model = ScriptedModel::start([
        Step::says("One").reasoning("Old thought"),
        Step::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        Step::says("Two").reasoning("New thought"),
        Step::says("Three"),
    ]);
    let provider = json!({"npm": "@ai-sdk/anthropic", "models": {"m": {"reasoning": true}}});
    let bench = Bench::with(model, |world| world.config(json!({"provider": {"scripted": provider}}))).await;
    for words in ["one", "two", "three"] {
        assert_eq!(error(&bench.say(words).await), None);
    }
    let signatures = |index| bench.model.request(index).body.to_string().matches("\"signature\"").count();
    assert_eq!([1, 2, 3].map(signatures), [1, 0, 1]);
}
