//! From config, catalogue and environment to a model that can be called.

use cairn_kernel::Usage;
use cairn_protocol::ModelRef;
use cairn_provider::Hosting::{Azure, Bedrock, Direct, Vertex};
use cairn_provider::Protocol::{Chat, Converse, Gemini, Messages, Responses};
use cairn_provider::ResolveError;
use cairn_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::support::{Home, ask, hello, name, outline, signed_headers};

/// A model whose size is stated, so that no server is asked for it.
fn sized() -> Value {
    json!({"limit": {"context": 100_000, "output": 8000}})
}

#[tokio::test]
async fn a_limit_may_give_only_the_context() {
    let home = Home::new(&[("ANTHROPIC_API_KEY", "made-up")]);
    let limits = async |config| home.resolve(config, "anthropic/claude-opus-5").await.unwrap().target.limits;
    let set =
        limits(json!({"provider": {"anthropic": {"models": {"claude-opus-5": {"limit": {"context": 9000}}}}}})).await;
    assert_eq!((set.context, set.output), (Some(9000), limits(json!({})).await.output));
    assert!(set.output.is_some());
}

fn with_model(provider: &str, mut settings: Value) -> Value {
    settings["models"] = json!({"m": sized()});
    json!({"provider": {provider: settings}})
}

#[tokio::test]
async fn a_key_is_all_that_the_main_providers_need() {
    let vertex = "https://aiplatform.googleapis.com/v1/projects/proj/locations/global";
    for (provider, variable, protocol, hosting, address) in [
        ("anthropic", "ANTHROPIC_API_KEY", Messages, Direct, "https://api.anthropic.com/v1"),
        ("openai", "OPENAI_API_KEY", Responses, Direct, "https://api.openai.com/v1"),
        ("xai", "XAI_API_KEY", Responses, Direct, "https://api.x.ai/v1"),
        ("google", "GEMINI_API_KEY", Gemini, Direct, "https://generativelanguage.googleapis.com/v1beta"),
        ("azure", "AZURE_API_KEY", Responses, Azure, "https://res.openai.azure.com/openai/v1"),
        (
            "amazon-bedrock",
            "AWS_BEARER_TOKEN_BEDROCK",
            Converse,
            Bedrock,
            "https://bedrock-runtime.us-east-1.amazonaws.com",
        ),
        ("google-vertex", "GOOGLE_APPLICATION_CREDENTIALS", Gemini, Vertex, vertex),
        ("openrouter", "OPENROUTER_API_KEY", Chat, Direct, "https://openrouter.ai/api/v1"),
        ("deepseek", "DEEPSEEK_API_KEY", Chat, Direct, "https://api.deepseek.com"),
        ("groq", "GROQ_API_KEY", Chat, Direct, "https://api.groq.com/openai/v1"),
        ("mistral", "MISTRAL_API_KEY", Chat, Direct, "https://api.mistral.ai/v1"),
        ("togetherai", "TOGETHER_API_KEY", Chat, Direct, "https://api.together.xyz/v1"),
        ("fireworks-ai", "FIREWORKS_API_KEY", Chat, Direct, "https://api.fireworks.ai/inference/v1"),
        ("cerebras", "CEREBRAS_API_KEY", Chat, Direct, "https://api.cerebras.ai/v1"),
        ("moonshotai", "MOONSHOT_API_KEY", Chat, Direct, "https://api.moonshot.ai/v1"),
        ("zai", "ZAI_API_KEY", Chat, Direct, "https://api.z.ai/api/paas/v4"),
    ] {
        // If a model list were requested, the request would fail at this closed proxy port.
        let (_socket, closed) = crate::support::closed_port();
        let vars =
            [(variable, "k"), ("AZURE_RESOURCE_NAME", "res"), ("GOOGLE_CLOUD_PROJECT", "proj"), ("ALL_PROXY", &closed)];
        let registry = Home::new(&vars).registry(json!({"enabled_providers": [provider]}));
        let model = registry.resolve(&registry.default_model().await.unwrap()).await.unwrap();
        let target = &model.target;
        assert_eq!((target.protocol, target.hosting, &*target.base_url), (protocol, hosting, address), "{provider}");
        assert!(target.limits.context > Some(30_000) && target.abilities.tools, "{target:?}");
        assert!(model.cost(&Usage { output: 1, ..Usage::default() }) > 0.0, "{target:?}");
    }
}

#[tokio::test]
async fn the_package_selects_the_codec_and_the_keys_header() {
    for (npm, header, value) in [
        ("openai-compatible", "authorization", "Bearer k"),
        ("openai", "authorization", "Bearer k"),
        ("azure", "api-key", "k"),
        ("anthropic", "x-api-key", "k"),
        ("google", "x-goog-api-key", "k"),
        ("google-vertex/anthropic", "x-goog-api-key", "k"),
        ("amazon-bedrock", "authorization", "Bearer k"),
        ("amazon-bedrock/anthropic", "authorization", "Bearer k"),
    ] {
        let server = ScriptedModel::start([Step::says("Hi")]);
        let options = json!({"baseURL": server.url(), "apiKey": " k\n", "headers": {"x-team": "a"}});
        let config = with_model("own", json!({"npm": format!("@ai-sdk/{npm}"), "options": options}));
        let model = Home::new(&[]).resolve(config, "own/m").await.unwrap();
        assert_eq!(outline(&ask(&model.target, hello()).await.unwrap()), r#""Hi" | Stop"#);
        assert_eq!((server.request(0).header(header), server.request(0).header("x-team")), (Some(value), Some("a")));
    }
}

#[tokio::test]
async fn a_key_in_the_config_outranks_a_saved_one_and_that_the_environment() {
    let home = Home::new(&[("OPENAI_API_KEY", "variable")]);
    let key_used = async |options: Value| {
        let model = home.resolve(with_model("openai", json!({"options": options})), "openai/m").await.unwrap();
        signed_headers(&model.target).await.unwrap().remove("authorization").unwrap()
    };
    assert_eq!(key_used(json!({})).await, "Bearer variable");
    for (folder, key) in [(home.env.opencode_dirs().data, "opencode"), (home.env.dirs().data, "own")] {
        home.write(folder.join("auth.json"), json!({"openai": {"type": "api", "key": key}}));
        assert_eq!(key_used(json!({})).await, format!("Bearer {key}"));
    }
    assert_eq!(key_used(json!({"apiKey": "config"})).await, "Bearer config");
}

#[tokio::test]
async fn what_cannot_be_used_is_explained() {
    let own = with_model("own", json!({"npm": "unheard-of", "options": {"baseURL": "http://127.0.0.1"}}));
    for (config, model, sign) in [
        (json!({}), "antropic/m", "Did you mean anthropic?"),
        (json!({}), "anthropic/m", "Set ANTHROPIC_API_KEY"),
        (json!({"disabled_providers": ["openai"]}), "openai/m", "disabled_providers"),
        (with_model("anthropic", json!({"options": {"apiKey": "sk-ant-oat01"}})), "anthropic/m", "subscription"),
        (with_model("openai", json!({"options": {"apiKey": "a\nb"}})), "openai/m", "line break"),
        (with_model("openai", json!({"blacklist": ["m"]})), "openai/m", "blacklist"),
        (with_model("azure", json!({"options": {"apiKey": "k"}})), "azure/m", "AZURE_RESOURCE_NAME"),
        (with_model("azure", json!({"options": {"apiKey": "k", "resourceName": "a/b"}})), "azure/m", "resourceName"),
        (with_model("own", json!({})), "own/m", "has no address"),
        (own, "own/m", "@ai-sdk/openai-compatible"),
    ] {
        let error = Home::new(&[]).resolve(config, model).await.unwrap_err();
        let told = format!("{error} {}", error.hint().unwrap());
        assert!(told.contains(sign), "{told}");
    }
    assert!(matches!(Home::new(&[]).registry(json!({})).default_model().await, Err(ResolveError::NoModel)));
    // The built-in catalogue has this provider but none of its models.
    let (_socket, address) = crate::support::closed_port();
    let unlisted = json!({"provider": {"venice": {"options": {"baseURL": address, "apiKey": "k"}}}});
    assert!(matches!(Home::new(&[]).registry(unlisted).default_model().await, Err(ResolveError::NoListing { .. })));
}

#[tokio::test]
async fn a_variant_sets_the_effort_or_the_configs_options() {
    let mut config = with_model("vllm", json!({}));
    config["provider"]["vllm"]["models"]["m"]["variants"] = json!({"cool": {"top_k": 5}, "max": {"disabled": true}});
    let registry = Home::new(&[]).registry(config);
    let with =
        async |variant: &str| registry.resolve(&ModelRef { variant: Some(variant.into()), ..name("vllm/m") }).await;
    assert_eq!(with("High").await.unwrap().target.effort.as_deref(), Some("high"));
    assert_eq!(with("cool").await.unwrap().target.extra_body["top_k"], 5);
    assert!(with("max").await.unwrap_err().hint().unwrap().contains("cool"));
}

#[tokio::test]
async fn each_kind_of_token_has_its_price_and_long_prompts_their_own() {
    let mut config = with_model("vllm", json!({}));
    config["provider"]["vllm"]["models"]["m"]["cost"] = json!({
        "input": 2, "output": 10, "cache_read": 0.25, "cache_write": 2.5, "context_over_200k": {"input": 4, "output": 20},
    });
    let model = Home::new(&[]).resolve(config, "vllm/m").await.unwrap();
    let usage = Usage { input: 1000, output: 100, reasoning: 100, cache_read: 100_000, cache_write: 2000 };
    assert_eq!(model.cost(&usage), 0.034);
    assert_eq!(model.cost(&Usage { input: 250_000, output: 1000, ..Usage::default() }), 1.02);
}

#[tokio::test]
async fn titles_stay_with_the_main_models_provider() {
    let registry = Home::new(&[("ANTHROPIC_API_KEY", "k")]).registry(json!({}));
    assert_eq!(registry.small_model(&name("ollama/m")).unwrap(), name("ollama/m"));
    let small = registry.small_model(&registry.default_model().await.unwrap()).unwrap();
    assert!(small.provider_id == "anthropic" && small.model_id.contains("haiku"), "{small}");
}

#[tokio::test]
async fn listings_hold_no_secret() {
    let options = json!({"baseURL": "http://me:hunter2@127.0.0.1/v1?key=hunter2", "apiKey": "hunter2", "headers": {"a": "hunter2"}});
    let mut config = with_model("own", json!({"options": options}));
    config["enabled_providers"] = json!(["own", "anthropic"]);
    let list = Home::new(&[("ANTHROPIC_API_KEY", "hunter2")]).registry(config).list().await;
    assert_eq!(list.connected, ["anthropic", "own"]);
    assert!(!serde_json::to_string(&list).unwrap().contains("hunter2"));
}
