use serde_json::json;

use super::{Probe, loose_array, pdf};

fn sound() -> Probe {
    let tool = json!({ "type": "function", "name": "read", "parameters": { "type": "object" }, "strict": false });
    let input = json!([{ "role": "user", "content": [{ "type": "input_text", "text": "Read" }] }]);
    let body = json!({ "model": "m", "stream": true, "store": false, "tools": [tool], "input": input });
    let first = Probe::new("/v1/responses", body);
    let (encrypted, id) = (first.issued("encrypted_content"), "fc_0_after0");
    first
        .insert("/input/1", json!({ "type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": encrypted }))
        .insert(
            "/input/2",
            json!({ "type": "function_call", "id": id, "call_id": "c", "name": "read", "arguments": "{}" }),
        )
        .insert("/input/3", json!({ "type": "function_call_output", "call_id": "c", "output": "" }))
}

#[test]
fn reasoning_is_paired_both_ways_and_bound_to_its_model() {
    let sound = sound();
    sound.accepted();
    sound.remove("/input/2/id").remove("/input/1").accepted();
    sound.remove("/input/1").refused("without its required reasoning item");
    sound.remove("/input/3").remove("/input/2").refused("without its required following item");
    sound.set("/input/2/id", "fc_0_7").refused("without its required following item");
    sound.remove("/input/1/encrypted_content").refused("not found");
    sound.remove("/input/1/summary").refused("parameter summary");
    sound.set("/input/1/encrypted_content", "abcd").refused("invalid_encrypted_content");
    sound.set("/model", "other").refused("invalid_encrypted_content");
}

#[test]
fn items_are_sound() {
    let sound = sound();
    sound.set("/stream", false).refused("only streams");
    sound.set("/max_tokens", 9).refused("unknown parameter max_tokens");
    sound.set("/input", json!([])).refused("input must not be empty");
    sound.remove("/input/3").refused("without results");
    sound.insert("/input/3", json!({ "role": "user", "content": "More" })).refused("without results");
    sound.set("/input/3/call_id", "d").refused("answers no call");
    sound.remove("/input/3/output").refused("parameter output");
    sound.insert("/input/1", sound.body["input"][1].clone()).refused("item ids must be unique");
    sound.remove("/input/2/id").insert("/input/3", sound.body["input"][2].clone()).refused("call ids must be unique");
    sound.set("/input/2/call_id", "c".repeat(65)).refused("1 to 64");
    sound.set("/input/3/id", "fc_a+b").refused("at most 64 letters");
    sound.set("/input/3/id", "call_1").refused("begins with");
    sound.set("/input/2/name", "a.b").refused("does not match the pattern");
    sound.set("/input/2/arguments", "[]").refused("JSON object");
    sound.set("/input/0/type", "note").refused("unknown item type");
    sound.set("/input/0/role", "tool").refused("unknown role");
    sound.set("/input/0/role", "assistant").refused("supported values");
    sound.set("/input/0/content/0/text", " ").refused("must not be empty");
    let file = json!({ "type": "input_file", "file_data": format!("data:application/pdf;base64,{}", pdf()) });
    sound.set("/input/0/content/0", file.clone()).refused("parameter filename");
    sound.set("/input/0/content/0", file).set("/input/0/content/0/filename", "a.pdf").accepted();
    let image = json!([{ "type": "input_image", "image_url": "data:image/png;base64,AAAA" }]);
    sound.set("/input/3/output", image).refused("could not process image");
}

#[test]
fn tools_are_sound() {
    let sound = sound();
    sound.remove("/tools/0/strict").refused("strict schema");
    sound.set("/tools/0/name", "").refused("does not match the pattern");
    sound.set("/tools/0/parameters/oneOf", json!([])).refused("oneOf");
    sound.set("/tools/0/parameters/properties", loose_array()).refused("missing items");
}
