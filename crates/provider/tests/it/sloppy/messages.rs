use cairn_kernel::Usage;
use cairn_provider::Protocol::Messages;
use serde_json::{Value, json};

use super::{check, events, read};
use crate::support::{body, request, step, target, user};

fn start(index: u8, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: u8, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

fn ending(content: &[Value], reason: &str) -> String {
    let end = [json!({"type": "message_delta", "delta": {"stop_reason": reason}}), json!({"type": "message_stop"})];
    events(content) + &events(&end)
}

/// As llama.cpp sends them.
#[test]
fn blocks_may_overlap_and_lack_signature_and_input() {
    let content = [
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "hm"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Hi"})),
        start(2, json!({"type": "tool_use", "id": "a", "name": "read"})),
        delta(0, json!({"type": "signature_delta", "signature": ""})),
    ];
    let stream = ending(&content, "tool_use");
    check(Messages, &stream, r#"think "hm" | "Hi" | read{} | Stop"#);

    for (model, first) in [("qwen", "thinking"), ("claude-opus-5-5", "text")] {
        let target = target("p", model, Messages);
        let [said, results] = step(&target, read(Messages, &stream).unwrap().blocks);
        assert_eq!(body(&target, request(&[user("Go"), said, results]))["messages"][1]["content"][0]["type"], first);
    }
}

#[test]
fn hidden_and_empty_thinking_goes_back_unchanged() {
    let blocks = json!([
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}},
    ]);
    let content: Vec<_> = (0..3).map(|index| start(index, blocks[usize::from(index)].clone())).collect();
    let target = target("anthropic", "claude-opus-5-5", Messages);
    let [said, results] = step(&target, read(Messages, &ending(&content, "tool_use")).unwrap().blocks);
    assert_eq!(body(&target, request(&[user("Go"), said, results]))["messages"][1]["content"], blocks);
}

#[test]
fn unknown_events_blocks_and_reasons_are_passed_over() {
    let content = [
        json!({"type": "novel", "delta": 1}),
        start(0, json!({"type": "server_tool_use", "id": "s", "name": "search"})),
        delta(0, json!({"type": "input_json_delta", "partial_json": "{}"})),
        delta(1, json!({"type": "text_delta", "text": "Hi"})),
        delta(1, json!({"type": "citations_delta", "citation": {}})),
    ];
    check(Messages, &ending(&content, "novel"), r#""Hi" | Stop"#);
    check(Messages, &ending(&content, "pause_turn"), r#""Hi" | Paused"#);
    check(Messages, &ending(&content, "model_context_window_exceeded"), r#""Hi" | Length"#);
    check(Messages, &ending(&content, "schema_enforcement_failed"), "Cut");
}

#[test]
fn a_server_need_not_stream() {
    let message = json!({"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"});
    check(Messages, &format!("{message:#}"), r#""Hi" | Stop"#);
}

#[test]
fn later_counts_replace_earlier_ones_unless_they_are_blank() {
    let first = json!({"input_tokens": 9, "cache_read_input_tokens": 50, "output_tokens": 1});
    for (later, input) in [(json!(null), 9), (json!(0), 9), (json!(12), 12)] {
        let content = [
            json!({"type": "message_start", "message": {"usage": first}}),
            json!({"type": "message_delta", "usage": {"input_tokens": later, "output_tokens": 5}}),
        ];
        let expected = Usage { input, output: 5, cache_read: 50, ..Usage::default() };
        assert_eq!(read(Messages, &ending(&content, "end_turn")).unwrap().usage, expected);
    }
}
