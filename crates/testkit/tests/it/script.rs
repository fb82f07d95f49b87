use cairn_testkit::{Gate, Role, ScriptedModel, Step};
use serde_json::{Value, json};

use crate::client::{post, send};

const CHAT: &str = "/v1/chat/completions";

fn asking(prompt: &str) -> Value {
    json!({
        "model": "m",
        "stream": true,
        "tools": [{ "type": "function", "function": { "name": "bash", "parameters": { "type": "object" } } }],
        "messages": [{ "role": "system", "content": "Be brief." }, { "role": "user", "content": prompt }],
    })
}

#[test]
fn steps_are_played_in_order_and_asides_take_none() {
    let model = ScriptedModel::start([Step::says("first"), Step::bash("ls")]);
    let title = json!({ "model": "m", "stream": true, "messages": [{ "role": "user", "content": "Name it" }] });
    assert!(post(&model, CHAT, &asking("one")).contains(r#"{"content":"first"}"#));
    assert!(post(&model, CHAT, &title).contains(ScriptedModel::ASIDE));
    assert!(post(&model, CHAT, &asking("two")).contains(r#""finish_reason":"tool_calls""#));
    assert!(post(&model, CHAT, &asking("three")).contains("the script has only 2 steps"));
    let second = model.request(1);
    assert_eq!(
        (second.system().as_str(), second.texts(Role::User), second.tools()),
        ("Be brief.", vec!["two"], vec!["bash"])
    );
    assert_eq!(model.aside(0).prompt(), "Name it");
}

#[test]
fn an_error_has_its_status_headers_and_body() {
    let model = ScriptedModel::start([Step::error(429, "slow down").header("retry-after", "2")]);
    let answer = post(&model, CHAT, &asking("hi"));
    assert!(answer.starts_with("HTTP/1.0 429") && answer.contains("retry-after: 2\r\n"), "{answer}");
    assert!(answer.contains(r#"{"error":{"message":"slow down""#), "{answer}");
}

#[test]
fn a_cut_stream_has_its_content_and_no_finish() {
    let model = ScriptedModel::start([Step::says("half").cut(), Step::says("ab").chunk(1).cut_after(2)]);
    let answer = post(&model, CHAT, &asking("hi"));
    assert!(answer.contains("half") && !answer.contains("[DONE]"), "{answer}");
    let answer = post(&model, CHAT, &asking("hi"));
    assert!(answer.contains(r#""a""#) && !answer.contains(r#""b""#), "{answer}");
}

#[tokio::test]
async fn a_held_answer_finishes_when_released_and_delays_no_other() {
    let gate = Gate::new();
    let model = ScriptedModel::start([Step::says("held").hold(&gate), Step::says("free")]);
    let mut held = send(&model, "POST", CHAT, &asking("one"));
    assert_eq!(model.arrival(0).await.prompt(), "one");
    assert!(post(&model, CHAT, &asking("two")).contains("[DONE]"));
    assert!(!held.until("held").contains("[DONE]"));
    gate.release();
    assert!(held.all().contains("[DONE]"));
}

#[test]
fn dropping_the_model_ends_a_hanging_answer() {
    let model = ScriptedModel::with(|request| Step::says(request.prompt()).hang());
    let mut hanging = send(&model, "POST", CHAT, &asking("echo"));
    hanging.until("echo");
    drop(model);
    assert!(!hanging.all().contains("[DONE]"));
}

#[test]
fn a_refused_request_takes_no_step_and_a_lenient_model_accepts_it() {
    let model = ScriptedModel::start([Step::says("first")]);
    assert!(post(&model, CHAT, &asking(" ")).starts_with("HTTP/1.0 400"));
    assert_eq!((model.refusals().len(), model.requests().len()), (1, 0));
    assert!(post(&model.lenient(), CHAT, &asking(" ")).contains("first"));
}

#[test]
fn models_are_listed() {
    let model = ScriptedModel::start([]).listing(json!({ "data": [{ "id": "tiny" }] }));
    assert!(send(&model, "GET", "/v1/models", &Value::Null).all().ends_with(r#"{"data":[{"id":"tiny"}]}"#));
}
