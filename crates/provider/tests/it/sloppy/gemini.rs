use cairn_provider::Protocol::Gemini;
use serde_json::{Value, json};

use super::{check, events, read};
use crate::support::{body, request, step, target, user};

fn parts(parts: Value, reason: &str) -> Value {
    json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]})
}

#[test]
fn calls_need_neither_id_nor_arguments() {
    let calls = json!([{"functionCall": {"name": "f"}}, {"executableCode": {}}, {"functionCall": {"name": "f"}}]);
    check(Gemini, &events(&[parts(calls, "STOP")]), "f{} | f{} | Stop");
}

#[test]
fn failures_come_under_a_good_status() {
    let text = |reason| events(&[parts(json!([{"text": "Hi"}]), reason)]);
    check(Gemini, &text("MALFORMED_FUNCTION_CALL"), "Cut");
    check(Gemini, &text("MISSING_THOUGHT_SIGNATURE"), "ReasoningRefused");
    check(Gemini, &text("RECITATION"), r#""Hi" | Filtered"#);
    check(Gemini, &text("CONTINUATION"), r#""Hi" | Paused"#);
    check(Gemini, &text(""), "Cut");
    check(Gemini, &events(&[json!({"promptFeedback": {"blockReason": "SAFETY"}})]), "Filtered");
    let error = json!({"error": {"code": 429, "message": "Wait", "status": "RESOURCE_EXHAUSTED"}});
    check(Gemini, &format!("{}{error:#}", text("")), "RateLimited");
}

#[test]
fn signatures_go_back_on_their_parts_and_other_models_get_a_stand_in() {
    let said = json!([
        {"text": "hm", "thought": true},
        {"text": "Hi"},
        {"text": "", "thoughtSignature": "one"},
        {"functionCall": {"id": "a", "name": "read", "args": {}}, "thoughtSignature": "two"},
        {"functionCall": {"name": "read", "args": {}}},
    ]);
    let own = target("google", "gemini-3.8-flash", Gemini);
    let [answer, results] = step(&own, read(Gemini, &events(&[parts(said.clone(), "STOP")])).unwrap().blocks);
    let history = [user("Go"), answer, results];

    let expected = json!([{"text": "Hi", "thoughtSignature": "one"}, said[3], said[4]]);
    assert_eq!(body(&own, request(&history))["contents"][1]["parts"], expected);
    let stand_in =
        json!({"functionCall": said[4]["functionCall"], "thoughtSignature": "skip_thought_signature_validator"});
    let other = target("google", "gemini-4-pro", Gemini);
    assert_eq!(body(&other, request(&history))["contents"][1]["parts"], json!([{"text": "Hi"}, stand_in, said[4]]));
}
