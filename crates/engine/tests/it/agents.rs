use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::bench::{Bench, calls, prompt};

const AGENT: &str = "---\nreasoningEffort: high\ntextVerbosity: low\nauthor: someone\n---\nThink hard.";

/// What a provider of this package is sent for the agent, and then for the agent in a variant.
async fn requests(npm: &str) -> [Value; 2] {
    let model = ScriptedModel::with(|_| Step::says("Done"));
    let spec = json!({
        "limit": { "context": 100_000, "output": 8000 },
        "options": { "reasoningEffort": "medium" },
        "variants": { "quick": { "reasoningEffort": "low" } },
    });
    let options = json!({ "baseURL": model.url(), "apiKey": "key" });
    let provider = json!({ "npm": npm, "options": options, "models": { "m": spec } });
    let config = json!({ "model": "own/m", "enabled_providers": ["own"], "provider": { "own": provider } });
    let prepare = |world: World| world.config(config).file(".opencode/agents/deep.md", AGENT);
    let bench = Bench::with(model, prepare).await;
    bench.send(prompt("Work", json!({ "agent": "deep" }))).await;
    bench.send(prompt("Work", json!({ "agent": "deep", "variant": "quick" }))).await;
    [0, 1].map(|index| bench.model.request(index).body.clone())
}

#[tokio::test]
async fn an_agents_options_lie_between_the_models_and_the_variants() {
    let [own, varied] = requests("@ai-sdk/openai-compatible").await;
    assert_eq!([&own["reasoning_effort"], &own["verbosity"], &own["author"]], ["high", "low", "someone"]);
    assert_eq!([&varied["reasoning_effort"], &varied["verbosity"]], ["low", "low"]);
}

#[tokio::test]
async fn a_vendor_gets_only_the_options_that_it_knows() {
    let [own, _] = requests("@ai-sdk/openai").await;
    assert_eq!([&own["reasoning"]["effort"], &own["text"]["verbosity"]], ["high", "low"]);
    assert_eq!(own.get("author"), None);
}

#[tokio::test]
async fn an_unknown_subagent_is_answered_with_those_that_can_be_used() {
    let errand = json!({ "description": "An errand", "subagent_type": "nobody", "prompt": "Work" });
    let bench = Bench::new([Step::calls("task", errand), Step::says("Done")]).await;
    bench.say("Work").await;
    let error = calls(&bench.history().await)[0]["error"].to_string();
    assert!(error.contains("one of: general, explore."), "{error}");
}
