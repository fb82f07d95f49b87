use serde_json::json;

use super::{Probe, loose_array, png};

const OLD: &str = "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse";
const SIGNATURE: &str = "/contents/1/parts/0/thoughtSignature";

fn sound() -> Probe {
    let tools = json!([{ "functionDeclarations": [{ "name": "read", "parametersJsonSchema": { "type": "object" } }] }]);
    let body = json!({ "tools": tools, "contents": [{ "role": "user", "parts": [{ "text": "Read" }] }] });
    let first = Probe::new("/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse", body);
    let call = json!({ "id": "c", "name": "read", "args": { "path": "a" } });
    let call = json!({ "functionCall": call, "thoughtSignature": first.issued("thoughtSignature") });
    let result = json!({ "functionResponse": { "id": "c", "name": "read", "response": { "output": "" } } });
    first
        .insert("/contents/1", json!({ "role": "model", "parts": [call] }))
        .insert("/contents/2", json!({ "role": "user", "parts": [result] }))
}

#[test]
fn a_signature_returns_on_its_own_part_to_its_own_model() {
    let sound = sound();
    sound.accepted();
    sound.set(SIGNATURE, "skip_thought_signature_validator").accepted();
    sound.remove(SIGNATURE).at(OLD).accepted();
    sound.remove(SIGNATURE).refused("missing a thought_signature");
    sound.at(OLD).refused("corrupted");
    sound.set("/contents/1/parts/0/functionCall/args/path", "b").refused("corrupted");
    let moved = json!({ "text": "So", "thoughtSignature": sound.body.pointer(SIGNATURE) });
    sound.insert("/contents/1/parts/0", moved).refused("corrupted");
}

#[test]
fn responses_match_the_calls_before_them() {
    let sound = sound();
    sound.remove("/contents/2").refused(r#""status":"INVALID_ARGUMENT""#);
    sound.set("/contents/2/parts/0", json!({ "text": "More" })).refused("number of function responses");
    sound.remove("/contents/1").refused("number of function responses");
    sound.remove("/contents/2/parts/0/functionResponse/id").refused("do not match");
    sound.remove("/contents/0").refused("immediately after a user turn");
    sound.set("/contents/2/parts/0/functionResponse/response", "text").refused("response must be an object");
    sound.remove(SIGNATURE).set("/contents/1/parts/0/functionCall/args", "{").refused("args must be an object");
    sound.set("/contents/1/parts/0/functionCall/name", "a b").refused("invalid function name");
}

#[test]
fn older_models_lack_ids_levels_and_media_in_results() {
    let unsigned = sound().remove(SIGNATURE);
    let vertex = "/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:streamGenerateContent?alt=sse";
    unsigned.at(vertex).refused("in a function part");
    let image = json!([{ "inlineData": { "mimeType": "image/png", "data": png(1) } }]);
    sound().set("/contents/2/parts/0/functionResponse/parts", image.clone()).accepted();
    unsigned.at(OLD).set("/contents/2/parts/0/functionResponse/parts", image).refused("media in function responses");
    let level = unsigned.set("/generationConfig", json!({ "thinkingConfig": { "thinkingLevel": "LOW" } }));
    level.at(OLD).refused("thinking level is not supported");
    level.set("/generationConfig/thinkingConfig/thinkingBudget", 0).refused("only one of");
}

#[test]
fn contents_and_declarations_are_sound() {
    let sound = sound();
    sound.at(OLD.trim_end_matches("?alt=sse")).refused("alt=sse");
    sound.set("/model", "m").refused("extra inputs");
    sound.set("/contents/0/role", "system").refused("valid role");
    sound.set("/contents/0/parts", json!([])).refused("must not be empty");
    sound.set("/contents/0/parts/0", json!({})).refused("exactly one");
    sound.set("/contents/0/parts/0/text", "").refused("empty text");
    let declare = |field: &str, value| sound.set(&format!("/tools/0/functionDeclarations/0/{field}"), value);
    declare("name", json!("1read")).refused("invalid function name");
    declare("parametersJsonSchema/anyOf", json!([])).refused("anyOf");
    declare("parametersJsonSchema/properties", loose_array()).refused("missing items");
    let subset = declare("parameters", json!({ "type": "object", "additionalProperties": false }));
    subset.refused("exclude each other");
    subset.remove("/tools/0/functionDeclarations/0/parametersJsonSchema").refused("additionalProperties");
}
