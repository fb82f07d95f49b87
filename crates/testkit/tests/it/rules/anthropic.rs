use serde_json::{Value, json};

use super::{Probe, pdf, png};

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn file(kind: &str, mime: &str, data: String) -> Value {
    json!({ "type": kind, "source": { "type": "base64", "media_type": mime, "data": data } })
}

fn signed() -> Probe {
    let body = json!({
        "model": "claude",
        "stream": true,
        "max_tokens": 2000,
        "system": [text("Be brief.")],
        "tools": [{ "name": "read", "input_schema": { "type": "object" } }],
        "messages": [{ "role": "user", "content": [text("Read")] }],
    });
    let first = Probe::new("/v1/messages", body);
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": first.issued("signature") });
    let call = json!({ "type": "tool_use", "id": "c", "name": "read", "input": {} });
    first
        .insert("/messages/1", json!({ "role": "assistant", "content": [thinking, call] }))
        .insert("/messages/2", json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c" }] }))
}

fn sound() -> Probe {
    signed().remove("/messages/1/content/0")
}

#[test]
fn thinking_is_bound_to_its_model_its_text_and_all_before_it() {
    let signed = signed();
    signed.accepted();
    signed.set("/messages/0/content", "Read").set("/system/0/cache_control", json!({ "type": "ephemeral" })).accepted();
    signed.set("/model", "other").refused("invalid `signature`");
    signed.set("/messages/1/content/0/thinking", "Hm!").refused("invalid `signature`");
    signed.set("/messages/1/content/0/signature", "").refused("invalid `signature`");
    for changed in ["/system/0/text", "/tools/0/description", "/messages/0/content/0/text"] {
        signed.set(changed, "Other").refused("bound to a different conversation");
    }
    signed.remove("/messages/1/content/1").set("/messages/2/content", "More").refused("final block");

    let binding = json!({ "type": "adaptive", "block_binding": { "prefix_mismatch_behavior": "drop_block" } });
    let dropping = signed.set("/system", "Other").set("/thinking", binding);
    dropping.refused("needs the beta");
    on_bedrock(&dropping).set("/anthropic_beta", json!(["thinking-binding-controls-2026-08-01"])).accepted();
}

#[test]
fn results_come_first_in_the_next_message() {
    let sound = sound();
    sound.accepted();
    sound.set("/messages/2/content", "More").refused(r#"{"type":"error","error":{"type":"invalid_request_error""#);
    sound.insert("/messages/2/content/0", text("More")).refused("without results");
    sound.set("/messages/1/content", "So").refused("answers no call");
    sound.insert("/messages/1/content/1", sound.body["messages"][1]["content"][0].clone()).refused("must be unique");
    sound.set("/messages/1/content/0/id", "a.b").refused("tool_use id");
    sound.set("/messages/1/content/0/name", "a.b").refused("tool name");
    sound.set("/messages/1/content/0/input", "{").refused("dictionary");
    sound.set("/messages/2/content/0/is_error", true).refused("cannot be empty");
    sound.set("/messages/2/content/0/content", json!([text("")])).refused("non-whitespace");
    sound.remove("/tools").refused("tools must be defined");
}

#[test]
fn messages_and_settings_are_sound() {
    let sound = sound();
    sound.remove("/messages/0").refused("first message");
    sound.insert("/messages/3", json!({ "role": "assistant", "content": "So" })).refused("prefill");
    sound.set("/messages/0/content", json!([])).refused("non-empty content");
    sound.set("/messages/0/content", " \n").refused("non-whitespace");
    sound.set("/system", "").refused("non-whitespace");
    sound.insert("/messages/1/content/0", file("image", "image/png", png(1))).refused("not allowed");
    sound.set("/tools/0/input_schema/allOf", json!([])).refused("allOf");
    sound.remove("/max_tokens").refused("max_tokens");
    sound.remove("/stream").refused("only streams");
    sound.set("/store", false).refused("store: extra inputs");
    sound.set("/thinking", json!({ "type": "enabled", "budget_tokens": 1000 })).refused("at least 1024");
    sound.set("/thinking", json!({ "type": "enabled", "budget_tokens": 2000 })).refused("greater than");
}

fn on_bedrock(probe: &Probe) -> Probe {
    let moved = probe.at("/model/claude/invoke-with-response-stream").remove("/model").remove("/stream");
    moved.set("/anthropic_version", "bedrock-2023-05-31")
}

#[test]
fn each_host_has_its_envelope() {
    let bedrock = on_bedrock(&signed());
    bedrock.set("/temperature", 1).accepted();
    bedrock.set("/temperature", 1).set("/anthropic_version", "2026-10-21").refused("temperature");
    bedrock.set("/stream", true).refused("x-amzn-errortype: ValidationException");
    let vertex = bedrock.at("/v1/projects/p/locations/l/publishers/anthropic/models/claude:streamRawPredict");
    vertex.refused("not a valid API version");
    let vertex = vertex.set("/anthropic_version", "vertex-2023-10-16").set("/stream", true);
    vertex.accepted();
    vertex.set("/model", "claude").refused("model: extra inputs");
}

#[test]
fn cache_markers_are_few_and_in_order() {
    let marker = || json!({ "type": "ephemeral" });
    let places = ["/tools/0", "/system/0", "/messages/0/content/0", "/messages/2/content/0"];
    let four = places.iter().fold(signed(), |probe, place| probe.set(&format!("{place}/cache_control"), marker()));
    four.set("/tools/0/cache_control/ttl", "1h").accepted();
    four.set("/cache_control", marker()).refused("maximum of 4");
    four.set("/system/0/cache_control/ttl", "1h").refused("must not come after");
    four.set("/system/0/cache_control/type", "lasting").refused("must be ephemeral");
    signed().set("/messages/1/content/0/cache_control", marker()).refused("thinking blocks");
}

#[test]
fn media_is_readable_and_within_limits() {
    let sound = sound();
    let holding = |count, file: Value| sound.set("/messages/2/content/0/content", vec![file; count]);
    let image = |width| file("image", "image/png", png(width));
    holding(20, image(8000)).accepted();
    holding(100, image(2000)).accepted();
    holding(1, file("document", "application/pdf", pdf())).accepted();
    holding(1, image(8001)).refused("8000 pixels");
    holding(21, image(2001)).refused("2000 pixels");
    holding(101, image(1)).refused("too many images");
    holding(1, file("image", "image/png", "A".repeat((5 << 20) + 4))).refused("exceeds the maximum");
    holding(1, file("image", "image/jpeg", png(1))).refused("does not match its media type");
    holding(1, file("image", "image/png", png(1)[..16].into())).refused("could not process image");
    holding(1, file("image", "image/png", "!".into())).refused("invalid base64");
    holding(1, file("document", "application/pdf", png(1))).refused("PDF is not valid");
}
