use cairn_provider::Protocol::Responses;
use serde_json::{Value, json};

use super::{check, events, read};
use crate::support::{body, request, step, target, user};

fn event(kind: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{kind}").into();
    fields
}

fn completed(content: &[Value]) -> String {
    events(content) + &events(&[event("completed", json!({"response": {"status": "completed"}}))])
}

fn call(stage: &str, id: &str, arguments: &str) -> Value {
    let item = json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
    event(&format!("output_item.{stage}"), json!({"item": item}))
}

fn arguments(id: &str, delta: &str) -> Value {
    event("function_call_arguments.delta", json!({"item_id": id, "delta": delta}))
}

/// As llama.cpp sends them.
#[test]
fn calls_may_be_known_by_their_call_id_alone() {
    let content = [call("added", "a", ""), call("added", "b", ""), arguments("b", r#"{"n":2}"#), arguments("a", "{}")];
    check(Responses, &completed(&content), r#"f{} | f{"n":2} | Stop"#);
}

#[test]
fn a_cut_call_is_cut_even_if_reported_as_completed() {
    check(Responses, &completed(&[call("added", "a", ""), call("done", "a", r#"{"n":"#)]), r#"f{"n": | Length"#);
}

#[test]
fn the_finished_item_wins_and_counts_once() {
    let (added, done) = (call("added", "a", ""), call("done", "a", r#"{"n":1}"#));
    let at_index = |mut event: Value| {
        event["output_index"] = 0.into();
        event
    };
    let ways: &[&[Value]] = &[
        std::slice::from_ref(&done),
        &[added.clone(), arguments("a", r#"{"m"#), done.clone()],
        &[added.clone(), event("function_call_arguments.done", json!({"item_id": "a", "arguments": r#"{"n":1}"#}))],
        &[added.clone(), done.clone(), done.clone()],
        &[added, done.clone(), done.clone()].map(at_index),
    ];
    for content in ways {
        check(Responses, &completed(content), r#"f{"n":1} | Stop"#);
    }
}

#[test]
fn text_needs_no_announcement_and_no_stream() {
    let text =
        |id: &str, delta: &str| event("output_text.delta", json!({"output_index": 0, "item_id": id, "delta": delta}));
    check(Responses, &completed(&[text("x", "H"), event("novel", json!({})), text("y", "i")]), r#""Hi" | Stop"#);

    let output = json!([{"type": "web_search_call"}, {"type": "message", "content": [{"text": "Hi"}]}]);
    let response = json!({"object": "response", "status": "completed", "error": null, "output": output});
    check(Responses, &response.to_string(), r#""Hi" | Stop"#);
    check(Responses, &events(&[event("completed", json!({"response": response}))]), r#""Hi" | Stop"#);
    check(Responses, &completed(&[event("refusal.delta", json!({"delta": "No"}))]), r#""No" | Filtered"#);
}

#[test]
fn the_parts_of_a_summary_are_paragraphs() {
    let part = event("reasoning_summary_part.added", json!({"item_id": "rs"}));
    let text = |delta: &str| event("reasoning_summary_text.delta", json!({"item_id": "rs", "delta": delta}));
    check(Responses, &completed(&[part.clone(), text("a"), part, text("b")]), r#"think "a\n\nb" | Stop"#);
}

#[test]
fn failures_inside_the_stream_are_classified() {
    let failed = |error: Value| events(&[event("failed", json!({"response": {"status": "failed", "error": error}}))]);
    check(Responses, &failed(json!({"code": "context_length_exceeded", "message": "Long"})), "ContextOverflow");
    check(Responses, &failed(json!({"code": "rate_limit_exceeded", "message": "Wait"})), "RateLimited");
    check(Responses, &failed(Value::Null), "Unavailable");
    check(Responses, &events(&[json!({"type": "error", "code": "insufficient_quota", "message": "No"})]), "Quota");
}

#[test]
fn reasoning_goes_back_only_encrypted_or_in_full() {
    let summary = json!([{"type": "summary_text", "text": "hm"}]);
    let content = json!([{"type": "reasoning_text", "text": "hm"}]);
    for (item, goes_back) in [
        (json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "abc"}), true),
        (json!({"type": "reasoning", "id": "rs_1", "summary": [], "content": content}), true),
        (json!({"type": "reasoning", "id": "rs_1", "summary": summary}), false),
    ] {
        let message = json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"text": "Hi"}]});
        let done = [&item, &message].map(|item| event("output_item.done", json!({"item": item})));
        let target = target("openai", "gpt-6", Responses);
        let [said, _] = step(&target, read(Responses, &completed(&done)).unwrap().blocks);
        let input = body(&target, request(&[user("Go"), said]))["input"].take();
        let sent = &input[if goes_back { 2 } else { 1 }];
        assert_eq!((input[1] == item, sent["id"] == "msg_1"), (goes_back, goes_back), "{input}");
        assert_eq!(sent["phase"], "commentary");
    }
}
