use serde_json::{Value, json};

use super::{Probe, pdf, png};

const LLAMA: &str = "/model/meta.llama/converse-stream";

fn signed() -> Probe {
    let body = json!({
        "system": [{ "text": "Be brief." }],
        "toolConfig": { "tools": [{ "toolSpec": { "name": "read", "inputSchema": { "json": { "type": "object" } } } }] },
        "messages": [{ "role": "user", "content": [{ "text": "Read" }] }],
    });
    let first = Probe::new("/model/us.anthropic.claude-v1%3A0/converse-stream", body);
    let thought =
        json!({ "reasoningContent": { "reasoningText": { "text": "Hm.", "signature": first.issued("signature") } } });
    let call = json!({ "toolUse": { "toolUseId": "c", "name": "read", "input": {} } });
    let result = json!({ "toolResult": { "toolUseId": "c", "content": [{ "text": "a" }] } });
    first
        .insert("/messages/1", json!({ "role": "assistant", "content": [thought, call] }))
        .insert("/messages/2", json!({ "role": "user", "content": [result] }))
}

fn sound() -> Probe {
    signed().remove("/messages/1/content/0")
}

fn point() -> Value {
    json!({ "cachePoint": { "type": "default" } })
}

#[test]
fn only_claude_takes_signatures_and_needs_them() {
    let signed = signed();
    signed.insert("/system/1", point()).accepted();
    assert_eq!(signed.model.request(0).model, "us.anthropic.claude-v1:0");
    signed.set("/system/0/text", "Other").refused("bound to a different conversation");
    signed.at(LLAMA).refused("signature field");
    let unsigned = signed.remove("/messages/1/content/0/reasoningContent/reasoningText/signature");
    unsigned.refused("invalid `signature`");
    unsigned.at(LLAMA).accepted();
}

#[test]
fn messages_alternate_and_results_follow_calls() {
    let sound = sound();
    sound.remove("/messages/2").refused("must alternate");
    sound.insert("/messages/0", sound.body["messages"][0].clone()).refused("must alternate");
    sound.set("/messages/0/content", json!([])).refused("of a message is empty");
    sound.set("/messages/0/content/0/text", " ").refused("non-whitespace");
    sound.set("/messages/0/content/0/type", "text").refused("exactly one member");
    sound.set("/messages/0/content/0", json!({ "video": {} })).refused("not allowed");
    sound.insert("/messages/2/content/0", json!({ "text": "More" })).refused("without results");
    sound.set("/messages/2/content/0/toolResult/toolUseId", "d").refused("answers no call");
    sound.set("/messages/2/content/0/toolResult/content", json!([])).refused("of a toolResult is empty");
    sound.set("/messages/2/content/0/toolResult/content/0/text", "").refused("non-whitespace");
    sound.set("/messages/2/content/0/toolResult/status", "error").at(LLAMA).refused("status field");
    sound.set("/messages/1/content/0/toolUse/toolUseId", "a+b").refused("toolUseId");
    sound.set("/messages/1/content/0/toolUse/input", json!([])).refused("JSON object");
    sound.remove("/toolConfig").refused("toolConfig field must be defined");
    sound.set("/toolConfig/tools/0/toolSpec/description", "").refused("description");
    sound.set("/model", "m").refused("extra inputs");
}

#[test]
fn cache_points_follow_something_and_are_few() {
    sound().insert("/system/1", point()).at(LLAMA).refused("prompt caching");
    sound().insert("/system/0", point()).refused("nothing to cache");
    signed().insert("/messages/1/content/1", point()).refused("nothing to cache");
    (0..5).fold(sound(), |probe, _| probe.insert("/system/1", point())).refused("maximum of 4");
}

#[test]
fn attachments_are_named_plainly_and_limited() {
    let sound = sound();
    let document = |name: &str| json!({ "document": { "format": "pdf", "name": name, "source": { "bytes": pdf() } } });
    let image = |bytes: String| json!({ "image": { "format": "png", "source": { "bytes": bytes } } });
    let holding = |blocks: Vec<Value>| sound.set("/messages/2/content/0/toolResult/content", blocks);
    holding(vec![document("a (1)"), image(png(1))]).accepted();
    holding(vec![document("a.pdf")]).refused("invalid document name");
    holding(vec![document("a"); 2]).refused("document names must be unique");
    holding(vec![document("a"); 6]).refused("5 documents");
    holding(vec![image(png(1)); 21]).refused("20 images");
    holding(vec![image("A".repeat(5_000_004))]).refused("exceeds the maximum");
    sound.set("/messages/0/content/0", document("a")).refused("text block must be included");
}
