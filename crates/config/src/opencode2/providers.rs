//! Translates `providers`, with their models and variants.

use cairn_protocol::Object;
use serde_json::{Value, json};

use super::outcome::{NO_SUCH_SETTING, Translation, object_at, put, relocate, take};

const OWN_PACKAGES: [&str; 2] = ["@opencode/ai/providers/", "@opencode-ai/ai/providers/"];
/// opencode 2's own packages, each with the AI SDK package of the same protocol. Any other has the same name in both.
const PACKAGES: [(&str, &str); 13] = [
    ("openai/responses", "@ai-sdk/openai"),
    ("openai/chat", "@ai-sdk/openai-compatible"),
    ("openai-compatible/responses", "@ai-sdk/openai"),
    ("openai-compatible-responses", "@ai-sdk/openai"),
    ("anthropic-compatible", "@ai-sdk/anthropic"),
    ("azure/responses", "@ai-sdk/azure"),
    ("google-vertex/gemini", "@ai-sdk/google-vertex"),
    ("google-vertex/messages", "@ai-sdk/google-vertex/anthropic"),
    ("amazon-bedrock/mantle/responses", "@ai-sdk/amazon-bedrock/mantle"),
    ("alibaba/chat", "@ai-sdk/alibaba"),
    ("cohere/chat", "@ai-sdk/cohere"),
    ("openrouter", "@openrouter/ai-sdk-provider"),
    ("cloudflare-ai-gateway", "ai-gateway-provider"),
];
const UNUSED_SETTINGS: [&str; 5] = ["compaction", "cache", "transport", "encoding", "tls"];
/// These must not stay among a model's options, which are sent in the body of each request.
const PROVIDER_SETTINGS: [&str; 5] = ["apiKey", "baseURL", "timeout", "headerTimeout", "chunkTimeout"];
const MODALITIES: [&str; 5] = ["text", "audio", "image", "video", "pdf"];

pub(super) fn translate(config: &mut Object, outcome: &mut Translation) {
    for (id, provider) in object_at(config, "providers").into_iter().flatten() {
        if let Some(provider) = provider.as_object_mut() {
            translate_provider(provider, &["providers", id], outcome);
        }
    }
    relocate(config, &["providers"], &["provider"]);
}

fn translate_provider(provider: &mut Object, path: &[&str], outcome: &mut Translation) {
    outcome.drop_key(provider, path, "canonical", "name the provider by its id in the catalogue");
    move_package(provider, &["npm"]);
    drop_settings(provider, path, &UNUSED_SETTINGS, NO_SUCH_SETTING, outcome);
    relocate(provider, &["settings"], &["options"]);
    relocate(provider, &["headers"], &["options", "headers"]);
    relocate(provider, &["compatibility", "supportsPromptCacheKey"], &["options", "setCacheKey"]);
    drop_members(provider, path, "compatibility", outcome);

    if object_at(provider, "models").is_none_or(|models| models.is_empty()) {
        outcome.drop_key(provider, path, "body", "it applies only to the models that are listed under `models`");
    }
    let body = provider.shift_remove("body");
    let mut disabled = Vec::new();
    for (id, model) in object_at(provider, "models").into_iter().flatten() {
        let Some(model) = model.as_object_mut() else { continue };
        if model.shift_remove("disabled") == Some(Value::Bool(true)) {
            disabled.push(id.clone());
        }
        body.iter().for_each(|body| put(model, &["options"], body.clone()));
        translate_model(model, &[path, &["models", id]].concat(), outcome);
    }
    if !disabled.is_empty() {
        provider.insert("blacklist".into(), disabled.into());
    }
}

fn translate_model(model: &mut Object, path: &[&str], outcome: &mut Translation) {
    outcome.drop_key(model, path, "type", NO_SUCH_SETTING);
    move_package(model, &["provider", "npm"]);
    let moves: [(&[&str], &[&str]); 8] = [
        (&["modelID"], &["id"]),
        (&["releaseDate"], &["release_date"]),
        (&["settings", "baseURL"], &["provider", "api"]),
        (&["compatibility", "reasoningField"], &["interleaved", "field"]),
        (&["capabilities", "tools"], &["tool_call"]),
        (&["capabilities", "temperature"], &["temperature"]),
        (&["capabilities", "input"], &["modalities", "input"]),
        (&["capabilities", "output"], &["modalities", "output"]),
    ];
    moves.into_iter().for_each(|(from, to)| relocate(model, from, to));
    for kinds in object_at(model, "modalities").into_iter().flat_map(Object::values_mut).filter_map(Value::as_array_mut)
    {
        kinds.retain(|kind| MODALITIES.iter().any(|known| kind == known));
    }
    if let Some(reasoning) = take(model, &["capabilities", "reasoning"]) {
        translate_reasoning(model, &reasoning);
    }
    drop_members(model, path, "capabilities", outcome);
    drop_members(model, path, "compatibility", outcome);
    let options = take_options(model, path, outcome);
    options.into_iter().for_each(|(key, value)| put(model, &["options", &key], value));

    if let Some(cost) = model.get_mut("cost") {
        *cost = translate_cost(cost.take(), path, outcome);
    }
    if let Some(Value::Array(listed)) = model.get_mut("variants") {
        let mut variants = Object::new();
        for (index, variant) in listed.iter_mut().enumerate() {
            let index = index.to_string();
            let Some((Some(Value::String(id)), variant)) =
                variant.as_object_mut().map(|it| (it.shift_remove("id"), it))
            else {
                outcome.note(&[path, &["variants"]].concat(), &index, "a variant needs an `id`");
                continue;
            };
            let path = [path, &["variants", &index]].concat();
            outcome.drop_key(variant, &path, "headers", "set headers for the model or the provider");
            variants.insert(id, take_options(variant, &path, outcome).into());
            variant.keys().for_each(|key| outcome.note(&path, key, "put it under `settings` or `body`"));
        }
        model.insert("variants".into(), variants.into());
    }
}

/// Removes the `settings` and `body` of a model or a variant, and returns them as its options.
fn take_options(object: &mut Object, path: &[&str], outcome: &mut Translation) -> Object {
    drop_settings(object, path, &UNUSED_SETTINGS, NO_SUCH_SETTING, outcome);
    drop_settings(object, path, &PROVIDER_SETTINGS, "set it for the provider", outcome);
    let mut options = Object::new();
    for key in ["settings", "body"] {
        if let Some(Value::Object(part)) = object.shift_remove(key) {
            crate::merge::merge(&mut options, part);
        }
    }
    options
}

fn move_package(object: &mut Object, to: &[&str]) {
    let Some(package) = object.get("package").and_then(Value::as_str) else { return };
    let npm = match OWN_PACKAGES.iter().find_map(|start| package.strip_prefix(start)) {
        Some(own) => PACKAGES.iter().find(|(name, _)| *name == own).map_or(format!("@ai-sdk/{own}"), |it| it.1.into()),
        None => package.trim_start_matches("aisdk:").to_owned(),
    };
    object.shift_remove("package");
    put(object, to, npm.into());
}

fn translate_reasoning(model: &mut Object, reasoning: &Value) {
    let is_supported = reasoning.as_bool().or(reasoning["supported"].as_bool());
    model.extend(is_supported.map(|is_supported| ("reasoning".to_owned(), is_supported.into())));
    let controls = [
        reasoning.get("effort").map(|values| json!({ "type": "effort", "values": values })),
        reasoning.get("budget").map(|it| json!({ "type": "budget_tokens", "min": it["min"], "max": it["max"] })),
        (reasoning["toggle"] == true).then(|| json!({ "type": "toggle" })),
    ];
    if controls.iter().any(Option::is_some) {
        model.insert("reasoning_options".into(), controls.into_iter().flatten().collect());
    }
}

/// A cost is one set of prices, or a list with further sets for large contexts.
fn translate_cost(cost: Value, path: &[&str], outcome: &mut Translation) -> Value {
    let sets = match cost {
        Value::Array(sets) => sets,
        single => vec![single],
    };
    let (mut base, mut large) = (None, None);
    for (index, mut set) in sets.into_iter().enumerate() {
        let Some(prices) = set.as_object_mut() else { return set };
        relocate(prices, &["cache", "read"], &["cache_read"]);
        relocate(prices, &["cache", "write"], &["cache_write"]);
        prices.shift_remove("cache");
        match prices.shift_remove("tier") {
            None => base = Some(set),
            Some(tier) if tier["size"] == 200_000 => large = Some(set),
            Some(_) => {
                let instead = "the config can give further prices only for contexts above 200,000 tokens";
                outcome.note(&[path, &["cost"]].concat(), &index.to_string(), instead);
            }
        }
    }
    if let (Some(base), Some(large)) = (&mut base, large) {
        base["context_over_200k"] = large;
    }
    base.unwrap_or_default()
}

fn drop_settings(object: &mut Object, path: &[&str], keys: &[&str], instead: &'static str, outcome: &mut Translation) {
    if let Some(settings) = object_at(object, "settings") {
        keys.iter().for_each(|key| outcome.drop_key(settings, &[path, &["settings"]].concat(), key, instead));
    }
}

/// Removes what is left of the section `key`, and notes each of its members.
fn drop_members(object: &mut Object, path: &[&str], key: &str, outcome: &mut Translation) {
    if let Some(Value::Object(members)) = object.shift_remove(key) {
        members.keys().for_each(|member| outcome.note(&[path, &[key]].concat(), member, NO_SUCH_SETTING));
    }
}
