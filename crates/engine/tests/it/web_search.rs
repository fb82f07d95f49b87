use cairn_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::bench::{Bench, calls};

/// A model of OpenRouter, whose search request offers no tools and so is an aside.
async fn bench(found: Step, more: Value) -> Bench {
    let steps = [Step::calls("websearch", json!({ "query": "newest walrus" })), Step::says("Done")];
    let model = ScriptedModel::start(steps).asides_with(move |_| found.clone());
    let options = json!({ "baseURL": model.url(), "apiKey": "made-up" });
    let models = json!({ "m": { "limit": { "context": 100_000, "output": 8000 } } });
    let config = json!({
        "model": "openrouter/m",
        "enabled_providers": ["openrouter"],
        "provider": { "openrouter": { "options": options, "models": models } },
    });
    Bench::with(model, |world| world.config(config).config(more)).await
}

#[tokio::test]
async fn a_search_is_a_side_request_whose_answer_sources_and_cost_reach_the_session() {
    let citation =
        json!({ "type": "url_citation", "url_citation": { "url": "https://a.example/", "title": "A\npage" } });
    let message = json!({ "content": "Version 3.", "annotations": [citation] });
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 2, "cost": 0.25 });
    let found = json!({ "choices": [{ "message": message, "finish_reason": "stop" }], "usage": usage });
    let bench = bench(Step::http(200, found), json!({})).await;
    bench.say("A private prompt").await;
    assert_eq!(bench.model.request(1).results()[0].output, "Version 3.\n\nSources:\n- A page https://a.example/");
    let search = bench.model.aside(0);
    assert!(search.prompt().ends_with("newest walrus") && !search.mentions("private prompt"));
    assert_eq!(json!(bench.engine.session(&bench.id).await.unwrap())["cost"], 0.25);
    let total = bench.engine.stats(Default::default()).await.unwrap().total;
    assert_eq!((total.requests, total.cost), (3, 0.25));
}

#[tokio::test]
async fn a_search_that_fails_or_names_no_page_says_so() {
    for (found, told) in
        [(Step::error(400, "Search is off"), "Search is off"), (Step::says("Perhaps 3."), "named no page")]
    {
        let bench = bench(found, json!({})).await;
        bench.say("Go").await;
        assert!(bench.model.request(1).results()[0].output.contains(told), "{:?}", calls(&bench.history().await));
    }
}

#[tokio::test]
async fn it_is_offered_only_where_the_provider_can_search_and_the_rules_allow_it() {
    let is_offered = async |bench: &Bench| {
        bench.say("Go").await;
        bench.model.request(0).tools().contains(&"websearch")
    };
    assert!(is_offered(&bench(Step::says("Found"), json!({})).await).await);
    assert!(!is_offered(&Bench::new([Step::says("Done")]).await).await);
    let denied = bench(Step::says("Found"), json!({ "permission": { "websearch": "deny" } })).await;
    assert!(!is_offered(&denied).await && denied.model.asides().is_empty());
}
