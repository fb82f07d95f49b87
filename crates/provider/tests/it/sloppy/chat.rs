use std::collections::HashSet;

use cairn_kernel::Usage;
use cairn_kernel::model::Block;
use cairn_provider::Protocol::Chat;
use serde_json::{Value, json};

use super::{check, events, read};

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn says(text: &str) -> Value {
    delta(json!({"content": text}))
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index.into(), "id": id, "function": function}]}))
}

/// Ends with `stop` even after calls, and without `[DONE]`.
fn stopped(chunks: &[Value]) -> String {
    events(chunks) + &events(&[finish("stop")])
}

#[test]
fn parallel_calls_are_told_apart_whatever_their_ids_and_indexes() {
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let ways: &[&[Value]] = &[
        &[piece((), "a", "f", r#"{"n""#), piece((), "", "", ":1}"), piece((), "b", "f", two)],
        &[piece(0, "a", "f", one), piece(0, "b", "f", r#"{"n""#), piece(0, "", "", ":2}")],
        &[piece(0, "", "f", one), piece(1, "", "f", two)],
        &[piece((), "", "f", one), piece((), "", "f", two)],
        &[piece(0, "null", "f", one), piece(1, "null", "f", two)],
        &[piece(0, "same", "f", one), piece(1, "same", "f", two)],
        &[piece("0", "a", "f", ""), piece("1", "b", "f", ""), piece("1", "", "", two), piece("0", "", "", one)],
        &[piece(0, "a", "f", json!({"n": 1})), piece(1, "b", "f", json!({"n": 2}))],
    ];
    for chunks in ways {
        check(Chat, &stopped(chunks), r#"f{"n":1} | f{"n":2} | Stop"#);
        let ids = read(Chat, &stopped(chunks)).unwrap().blocks.into_iter().filter_map(|block| match block {
            Block::Call { id, .. } if !matches!(&*id, "" | "null") => Some(id),
            _ => None,
        });
        assert_eq!(ids.collect::<HashSet<_>>().len(), 2);
    }
}

#[test]
fn one_call_stays_one_whatever_is_repeated() {
    let ways: &[&[Value]] = &[
        &[piece(0, "a", "f", r#"{"n""#), piece(0, "a", "f", ":1}")],
        &[piece(0, "a", "f", r#"{"n""#), piece(0, "", "", ":1}"), piece(0, "a", "f", r#"{"n":1}"#)],
        &[piece(0, "a", "f", r#"{"n""#), piece(0, "other", "", ":1}")],
        &[piece(0, "a", "f", "{}"), piece(0, "", "", r#"{"n":1}"#)],
        &[piece(0, "a", "", ""), piece(0, "", "f", r#"{"n":1}"#)],
        &[piece(0, "a", "f", r#"{"n":1}<|end|>"#)],
        &[delta(json!({"function_call": {"name": "f", "arguments": r#"{"n":1}"#}}))],
    ];
    for chunks in ways {
        check(Chat, &stopped(chunks), r#"f{"n":1} | Stop"#);
    }
    check(Chat, &stopped(&[piece(0, "a", "f", "")]), "f{} | Stop");
}

#[test]
fn empty_and_unknown_things_are_passed_over() {
    let chunks = [
        json!({"id": "1", "prompt_filter_results": []}),
        json!({"id": "2", "choices": [], "obfuscation": "x"}),
        delta(json!({"content": "Hi", "tool_calls": null, "novel": [1]})),
        delta(json!({"content": null, "tool_calls": []})),
        json!({"choices": [{"delta": null}], "usage": null, "error": null}),
    ];
    check(Chat, &stopped(&chunks), r#""Hi" | Stop"#);
    check(Chat, &events(&[says("Hi"), finish("tool_calls")]), r#""Hi" | Stop"#);
    check(Chat, &events(&[says("Hi"), finish("novel")]), r#""Hi" | Stop"#);
    check(Chat, &events(&[says("Hi"), finish("length"), finish("stop")]), r#""Hi" | Length"#);
}

#[test]
fn framing_may_be_loose() {
    let plain = stopped(&[says("Hi")]);
    for stream in [
        format!(": PROCESSING\n\n{plain}data: [DONE]\n\n"),
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace("\n\n", "\n"),
        plain.replace("data: ", "id: 1\nevent: message\ndata:"),
        plain.trim_end().to_owned(),
        json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}).to_string(),
    ] {
        check(Chat, &stream, r#""Hi" | Stop"#);
    }
}

#[test]
fn what_is_no_whole_answer_is_an_error() {
    check(Chat, &events(&[says("Hi")]), "Cut");
    check(Chat, &(events(&[says("Hi")]) + "data: [DONE]\n\n"), "Cut");
    check(Chat, "", "Cut");
    check(Chat, "<html><title>Sign in</title></html>", "Malformed");
    check(Chat, r#"{"status":"ok"}"#, "Malformed");
    check(Chat, r#"{"error":{"code":"insufficient_quota","message":"No."}}"#, "Quota");
    check(Chat, &events(&[says("Hi"), finish("error")]), "Unavailable");
    check(Chat, &events(&[says("Hi"), json!({"error": {"code": 429, "message": "Slow down"}})]), "RateLimited");
    let gap =
        events(&[piece(0, "a", "f", r#"{"text":"a"#)]) + "data: {\"choi\n\n" + &stopped(&[piece(0, "", "", "\"}")]);
    check(Chat, &gap, "Cut");
}

#[test]
fn reasoning_comes_in_many_forms() {
    let thinking = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]);
    let ways: &[&[Value]] = &[
        &[delta(json!({"reasoning": "hm"})), says("Hi")],
        &[delta(json!({"reasoning": "hm", "reasoning_content": "hm"})), says("Hi")],
        &[delta(json!({"reasoning_details": [{"type": "reasoning.text", "text": "hm"}]})), says("Hi")],
        &[delta(json!({"content": thinking})), says("Hi")],
        &[says("\n<thi"), says("nk>hm</th"), says("ink>\n\nHi")],
    ];
    for chunks in ways {
        check(Chat, &stopped(chunks), r#"think "hm" | "Hi" | Stop"#);
    }
    check(Chat, &stopped(&[says("Use <think> tags")]), r#""Use <think> tags" | Stop"#);
}

#[test]
fn halves_of_surrogate_pairs_are_joined_or_replaced() {
    let stream = |chunks: &[Value]| stopped(chunks).replace('^', "\\u");
    check(Chat, &stream(&[says("a^d83e"), says("^dd80b")]), r#""a🦀b" | Stop"#);
    check(Chat, &stream(&[says("a^d83e b^dd80")]), r#""a� b�" | Stop"#);
}

#[test]
fn usage_is_found_wherever_it_is_put() {
    let counts = |completion: Value| json!({"prompt_tokens": 10, "completion_tokens": completion, "cached_tokens": 4});
    let ways: &[&[Value]] = &[
        &[json!({"choices": [{"usage": counts(json!(3))}]})],
        &[json!({"x_groq": {"usage": counts(json!(3))}})],
        &[json!({"usage": counts(json!("3"))})],
        &[json!({"usage": counts(json!(1))}), json!({"usage": counts(json!(3))})],
        &[json!({"usage": {"prompt_tokens": 10, "completion_tokens": 3, "prompt_cache_hit_tokens": 4}})],
    ];
    for chunks in ways {
        let expected = Usage { input: 6, output: 3, cache_read: 4, ..Usage::default() };
        assert_eq!(read(Chat, &stopped(chunks)).unwrap().usage, expected);
    }
}

#[test]
fn the_total_tells_whether_reasoning_is_inside_the_completion() {
    for (total, output) in [(30, 15), (35, 20)] {
        let usage = json!({
            "prompt_tokens": 10, "completion_tokens": 20, "total_tokens": total,
            "completion_tokens_details": {"reasoning_tokens": 5}, "cost": 0.25,
        });
        let answer = read(Chat, &stopped(&[json!({"usage": usage})])).unwrap();
        assert_eq!((answer.usage.output, answer.usage.reasoning, answer.reported_cost), (output, 5, Some(0.25)));
    }
}

#[test]
fn events_that_repeat_the_same_json_give_the_same_answer_as_events_that_differ() {
    let texts = ["a", "é\n", "", "<think>", "</think>", r#"x","refusal":"y"#];
    let extras = [
        json!({}),
        json!({"reasoning": "hm"}),
        json!({"refusal": "no"}),
        json!({"tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let event = |_| {
            let mut fields = extras[random.usize(..8).saturating_sub(4)].clone();
            fields["content"] =
                if random.u8(..8) == 0 { json!([{"text": "p"}]) } else { texts[random.usize(..6)].into() };
            let mut event = delta(fields);
            if random.u8(..4) == 0 {
                event["usage"] = json!({"prompt_tokens": random.u8(1..3)});
            }
            event
        };
        let mut chunks: Vec<_> = (0..12).map(event).collect();
        let repeating = read(Chat, &stopped(&chunks));
        chunks.iter_mut().zip(0..).for_each(|(chunk, number)| chunk["created"] = number.into());
        assert_eq!(repeating, read(Chat, &stopped(&chunks)), "{chunks:?}");
    }
}
