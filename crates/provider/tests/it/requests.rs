//! What is sent: addresses, effort, cache marks, names and reasoning.

use cairn_kernel::model::{Block, Message, ToolDefinition};
use cairn_provider::Protocol::{Chat, Converse, Gemini, Messages, Ollama, Responses};
use cairn_provider::{ErrorKind, Hosting, Protocol, ProviderRequest, Target, encode};
use cairn_testkit::{Role, ScriptedModel, Step};
use serde_json::{Value, json};

use crate::providers::{PROVIDERS, named, wires};
use crate::support::{ask, body, hello, outline, request, step, target, user};

fn reasoner(provider: &str, model: &str, protocol: Protocol, options: Value) -> Target {
    let mut target = target(provider, model, protocol);
    (target.abilities.reasoning, target.limits.output) = (true, Some(64_000));
    target.apply_options(options.as_object().unwrap());
    target
}

#[test]
fn each_host_has_its_own_path() {
    let arn = "arn:aws:bedrock:us-east-1:1:profile/p";
    for (protocol, hosting, model, path) in [
        (Chat, Hosting::Direct, "m", "chat/completions?v=1"),
        (Responses, Hosting::Azure, "m", "responses?v=1"),
        (Messages, Hosting::Direct, "m", "messages?v=1"),
        (Messages, Hosting::Vertex, "m@1", "publishers/anthropic/models/m@1:streamRawPredict?v=1"),
        (Messages, Hosting::Bedrock, "us.m-v1:0", "model/us.m-v1%3A0/invoke-with-response-stream?v=1"),
        (Gemini, Hosting::Direct, "models/m", "models/m:streamGenerateContent?v=1&alt=sse"),
        (Gemini, Hosting::Vertex, "m", "publishers/google/models/m:streamGenerateContent?v=1&alt=sse"),
        (
            Converse,
            Hosting::Bedrock,
            arn,
            "model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aprofile%2Fp/converse-stream?v=1",
        ),
    ] {
        let target = Target { hosting, base_url: "http://127.0.0.1/base/?v=1".into(), ..target("p", model, protocol) };
        assert_eq!(encode(&target, hello()).unwrap().url.as_str(), format!("http://127.0.0.1/base/{path}"));
    }
}

#[test]
fn effort_takes_the_form_that_the_model_knows() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let budget = |tokens: u32| json!({"type": "enabled", "budget_tokens": tokens});
    let own = "/additionalModelRequestFields";
    let thoughts = "/generationConfig/thinkingConfig";
    for (provider, model, protocol, effort, place, expected) in [
        ("openai", "gpt-6", Responses, "high", "/reasoning", json!({"effort": "high", "summary": "auto"})),
        ("openai", "gpt-6", Responses, "none", "/reasoning", json!({"effort": "none"})),
        ("xai", "grok-5", Responses, "low", "/reasoning", json!({"effort": "low"})),
        ("anthropic", "claude-opus-5-5", Messages, "max", "/thinking", adaptive.clone()),
        ("anthropic", "claude-opus-5-5", Messages, "max", "/output_config/effort", json!("max")),
        ("anthropic", "claude-opus-5-5", Messages, "none", "/output_config/effort", json!("low")),
        ("anthropic", "claude-sonnet-5-5", Messages, "none", "/thinking", json!({"type": "between_tools"})),
        ("anthropic", "claude-sonnet-4-6", Messages, "low", "/thinking", adaptive),
        ("anthropic", "claude-haiku-4-5", Messages, "high", "/thinking", budget(16_384)),
        ("anthropic", "claude-haiku-4-5", Messages, "high", "/max_tokens", json!(64_000)),
        ("anthropic", "claude-haiku-4-5", Messages, "none", "/thinking", json!({"type": "disabled"})),
        ("minimax", "MiniMax-M2.7", Messages, "low", "/thinking", budget(4096)),
        ("minimax", "MiniMax-M3", Messages, "none", "/thinking", json!({"type": "disabled"})),
        ("minimax", "MiniMax-M3.1-Flash", Messages, "none", "/output_config/effort", json!("low")),
        ("amazon-bedrock", "claude-haiku-4-5", Converse, "low", "/additionalModelRequestFields/thinking", budget(4096)),
        ("amazon-bedrock", "claude-opus-5-5", Converse, "high", &format!("{own}/output_config/effort"), json!("high")),
        (
            "amazon-bedrock",
            "us-gov.claude-opus-5",
            Converse,
            "low",
            &format!("{own}/thinking"),
            json!({"type": "adaptive"}),
        ),
        ("amazon-bedrock", "openai.gpt-oss-120b", Converse, "low", own, json!({"reasoning_effort": "low"})),
        ("amazon-bedrock", "us.openai.gpt-6-sol", Converse, "low", own, json!({"reasoning": {"effort": "low"}})),
        ("zai", "glm-5.3", Chat, "max", "/reasoning_effort", json!("max")),
        ("zai", "glm-5.3", Chat, "none", "/thinking/type", json!("disabled")),
        ("moonshotai", "kimi-k3", Chat, "low", "/reasoning_effort", json!("low")),
        ("moonshotai", "kimi-k2.6", Chat, "none", "/thinking", json!({"type": "disabled"})),
        ("alibaba", "qwen3.8-max", Chat, "none", "/enable_thinking", json!(false)),
        ("cohere", "command-a-reasoning", Chat, "low", "/reasoning_effort", json!("high")),
        ("ollama", "qwen3", Ollama, "xhigh", "/think", json!(true)),
        ("ollama", "qwen3", Ollama, "none", "/think", json!(false)),
        ("ollama", "gpt-oss:20b", Ollama, "none", "/think", json!("low")),
        ("google", "gemini-4", Gemini, "high", thoughts, json!({"includeThoughts": true, "thinkingLevel": "HIGH"})),
        ("google", "gemini-2.5-pro", Gemini, "low", thoughts, json!({"includeThoughts": true, "thinkingBudget": 4096})),
        ("google", "gemini-2.5-flash", Gemini, "none", thoughts, json!({"thinkingBudget": 0})),
        ("groq", "gpt-oss", Chat, "low", "/reasoning_effort", json!("low")),
        ("openrouter", "m", Chat, "low", "/reasoning/effort", json!("low")),
        ("deepseek", "m", Chat, "none", "/thinking/type", json!("disabled")),
        ("vllm", "m", Chat, "none", "/chat_template_kwargs/enable_thinking", json!(false)),
    ] {
        let sent = body(&reasoner(provider, model, protocol, json!({"reasoningEffort": effort})), hello());
        assert_eq!(sent.pointer(place), Some(&expected), "{model}, {effort}: {sent}");
    }
}

#[test]
fn a_budget_leaves_room_for_the_answer_and_rules_out_sampling() {
    let mut target = reasoner("anthropic", "claude-haiku-4-5", Messages, json!({"thinking": {"budgetTokens": 99_000}}));
    let sent = body(&target, ProviderRequest { temperature: Some(0.2), ..hello() });
    assert_eq!((&sent["max_tokens"], &sent["thinking"]["budget_tokens"]), (&json!(64_000), &json!(62_976)));
    assert_eq!(sent.get("temperature"), None);

    let sent = body(&target, ProviderRequest { max_output: Some(5000), ..hello() });
    assert_eq!((&sent["max_tokens"], &sent["thinking"]["budget_tokens"]), (&json!(5000), &json!(3976)));

    target.limits.output = Some(1500);
    let sent = body(&target, ProviderRequest { temperature: Some(0.2), ..hello() });
    assert_eq!((sent.get("thinking"), &sent["temperature"]), (None, &json!(0.2)));
}

#[test]
fn an_answer_may_be_long_while_the_model_thinks_and_the_context_has_room() {
    let mut target = reasoner("own", "m", Chat, json!({}));
    (target.limits.context, target.limits.output) = (Some(400_000), Some(300_000));
    let cap = |target: &Target| body(target, hello())["max_tokens"].as_u64().unwrap();
    assert_eq!(cap(&target), 128_000);
    assert_eq!(cap(&Target { effort: Some("none".into()), ..target.clone() }), 32_000);
    assert_eq!(cap(&Target { is_output_limit_set: true, ..target.clone() }), 300_000);
    for (prompt, room) in [(200_000, None), (240_000, Some(100_000)), (340_000, Some(32_000)), (390_000, Some(10_000))]
    {
        assert_eq!(target.room_for_answer(prompt), room, "{prompt}");
    }
    let groq = body(&reasoner("groq", "gpt-oss", Chat, json!({})), hello());
    assert_eq!(groq["max_completion_tokens"], 32_000);
}

#[test]
fn a_budget_waits_for_the_next_prompt_if_another_model_began_the_turn() {
    let claude = reasoner("anthropic", "claude-haiku-4-5", Messages, json!({"reasoningEffort": "low"}));
    let call = Block::Call { id: "a".into(), name: "read".into(), arguments: "{}".into(), opaque: None };
    let [said, results] = step(&target("p", "m", Chat), vec![call]);
    let history = [user("Go"), said, results, user("More")];
    assert_eq!(body(&claude, request(&history[..3])).get("thinking"), None);
    assert_eq!(body(&claude, request(&history))["thinking"]["type"], "enabled");
}

#[tokio::test]
async fn options_meant_for_another_provider_are_left_out() {
    let options =
        json!({"textVerbosity": "low", "reasoningSummary": "auto", "thinkingConfig": {"thinkingLevel": "low"}});
    for name in ["messages", "gemini", "converse_claude"] {
        let server = ScriptedModel::start([Step::says("Hi")]);
        let mut target = named(name).target(&server);
        target.apply_options(options.as_object().unwrap());
        assert_eq!(outline(&ask(&target, hello()).await.unwrap()), r#""Hi" | Stop"#);
    }
}

#[test]
fn betas_move_into_the_body_on_bedrock() {
    for (protocol, place) in [(Messages, "/anthropic_beta"), (Converse, "/additionalModelRequestFields/anthropic_beta")]
    {
        let headers = vec![("Anthropic-Beta".into(), "one, two".into())];
        let target = Target { hosting: Hosting::Bedrock, headers, ..target("p", "claude-opus-5-5", protocol) };
        assert_eq!(body(&target, hello()).pointer(place), Some(&json!(["one", "two"])));
        assert!(!encode(&target, hello()).unwrap().headers.contains_key("anthropic-beta"));
    }
}

#[test]
fn caching_is_on_wherever_the_provider_has_it() {
    let sent = |provider, model, protocol| {
        let target = target(provider, model, protocol);
        let said = || step(&target, vec![Block::Text { text: "Yes".into(), opaque: None }])[0].clone();
        body(&target, request(&[user("1"), said(), user("2"), said(), user("3"), user(" ")]))
    };
    let marked = |body: &Value, mark: &str| -> Vec<bool> {
        let places = [&body["system"]].into_iter().chain(body["messages"].as_array().unwrap());
        places.map(|place| place.to_string().contains(mark)).collect()
    };
    let expected = [true, false, false, true, false, true];
    assert_eq!(marked(&sent("anthropic", "claude-opus-5-5", Messages), "cache_control"), expected);
    assert_eq!(marked(&sent("amazon-bedrock", "anthropic.claude-opus-5-5", Converse), "cachePoint"), expected);
    assert_eq!(marked(&sent("amazon-bedrock", "meta.llama4", Converse), "cachePoint"), [false; 6]);
    assert_eq!(marked(&sent("own", "bedrock/opus-5", Chat), "cache_control")[1..], expected);
    assert_eq!(marked(&sent("own", "qwen3", Chat), "cache_control"), [false; 7]);
    assert_eq!(sent("vercel", "minimax/minimax-m3", Chat)["providerOptions"]["gateway"]["caching"], "auto");
    assert_eq!(sent("openai", "gpt-6", Responses)["prompt_cache_key"], "ses_1");
    assert_eq!(sent("mistral", "mistral-large", Chat)["prompt_cache_key"], "ses_1");
    assert_eq!(sent("azure", "my-gpt", Responses)["prompt_cache_key"], "ses_1");
    assert_eq!(sent("azure", "DeepSeek-V3.2", Responses).get("prompt_cache_key"), None);
    assert_eq!(sent("openrouter", "anthropic/claude-opus-5.5", Chat)["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn claude_behind_a_chat_gateway_gets_its_signature_back_and_a_mark_on_the_last_result() {
    let server = ScriptedModel::with(|_| {
        Step::calls("read", json!({})).call("read", json!({})).reasoning("a long thought").chunk(3)
    });
    let target = named("claude_on_litellm").target(&server);
    let [said, results] = step(&target, ask(&target, hello()).await.unwrap().blocks);
    ask(&target, request(&[user("Hello"), said, results])).await.unwrap();
    let sent = server.request(1);
    let messages = sent.body["messages"].as_array().unwrap();
    assert_eq!(messages[2]["thinking_blocks"][0]["thinking"], "a long thought");
    let marks: Vec<_> = messages.iter().map(|message| message["content"][0].get("cache_control").is_some()).collect();
    assert_eq!(marks, [true, true, false, false, true]);
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_made_it() {
    for provider in PROVIDERS.iter().filter(|provider| provider.replays_reasoning) {
        let server = ScriptedModel::with(|_| Step::calls("read", json!({})).reasoning("a private thought"));
        let own = provider.target(&server);
        let [said, results] = step(&own, ask(&own, hello()).await.unwrap().blocks);
        let history = [user("Hello"), said, results];
        let mut other = own.clone();
        other.model.id += "-next";
        other.api_id += "-next";
        for (index, target, is_sent) in [(1, &own, true), (2, &other, false)] {
            ask(target, request(&history)).await.unwrap();
            assert_eq!(server.request(index).mentions("a private thought"), is_sent, "{}", provider.name);
        }
    }
}

#[tokio::test]
async fn a_refused_signature_is_cured_by_dropping_the_opaque_data() {
    for name in ["messages", "messages_on_bedrock", "converse_claude", "responses", "gemini"] {
        let server = ScriptedModel::with(|_| Step::calls("read", json!({})).reasoning("hm"));
        let mut target = named(name).target(&server);
        let [said, results] = step(&target, ask(&target, hello()).await.unwrap().blocks);
        let mut history = [user("Hello"), said, results];
        // As when an alias has moved on to a newer model.
        target.api_id += "-next";
        assert_eq!(ask(&target, request(&history)).await.unwrap_err().kind, ErrorKind::ReasoningRefused, "{name}");

        let Message::Assistant { blocks, .. } = &mut history[1] else { unreachable!() };
        for Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } | Block::Call { opaque, .. } in blocks {
            *opaque = None;
        }
        ask(&target, request(&history)).await.unwrap();
    }
}

#[tokio::test]
async fn long_tool_names_are_shortened_apart_and_routed_back() {
    let tools = ["a", "b"].map(|end| ToolDefinition {
        name: format!("{}{end}", "x".repeat(89)),
        description: String::new(),
        parameters: json!({}).into(),
    });
    for provider in wires() {
        let server = ScriptedModel::with(|request| Step::calls(request.tools()[1], json!({})));
        let answer = ask(&provider.target(&server), ProviderRequest { tools: &tools, ..hello() }).await.unwrap();
        assert_eq!(outline(&answer), format!("{}{{}} | Stop", tools[1].name));
    }
}

#[tokio::test]
async fn a_compatible_server_gets_one_system_message_and_gets_it_first() {
    let server = ScriptedModel::start([Step::says("Hi")]);
    ask(&named("local_template").target(&server), request(&[user("One"), user("Two")])).await.unwrap();
    let sent = server.request(0);
    assert_eq!((sent.texts(Role::System), &sent.body["messages"][0]["role"]), (vec!["Be brief."], &json!("system")));
    assert_eq!(sent.texts(Role::User), ["One\n\nTwo"]);
}

#[tokio::test]
async fn warns_of_a_cut_prompt_and_of_a_call_written_as_text() {
    let printed = r#"{"name": "read", "arguments": {"path": "a"}}"#;
    for (step, sign) in [
        (Step::says("Hi").tokens(4096, 1), Some("cut the prompt")),
        (Step::says("Hi").tokens(8500, 1), None),
        (Step::says(printed), Some("as plain text")),
        (Step::says(format!("<tool_call>{printed}</tool_call>")), Some("as plain text")),
        (Step::says(r#"The file holds {"name": "read"}."#), None),
    ] {
        let server = ScriptedModel::start([step]);
        let long = request(&[user(&"word".repeat(10_000))]);
        let warnings = ask(&named("local_template").target(&server), long).await.unwrap().warnings;
        assert_eq!(warnings.len(), usize::from(sign.is_some()), "{warnings:?}");
        assert!(warnings.iter().zip(sign).all(|(warning, sign)| warning.contains(sign)), "{warnings:?}");
    }
}

#[test]
fn a_tuple_in_a_schema_takes_a_form_that_every_draft_knows() {
    let pair = json!({"type": "array", "items": [{"type": "string"}, {"type": "number"}], "additionalItems": false});
    let parameters = json!({"type": "object", "properties": {"pair": pair}});
    let tools = [ToolDefinition { name: "t".into(), description: "T".into(), parameters: parameters.into() }];
    let sent = body(&target("anthropic", "claude-opus-5", Messages), ProviderRequest { tools: &tools, ..hello() });
    let expected = json!({"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}]}});
    assert_eq!(sent["tools"][0]["input_schema"]["properties"]["pair"], expected);
}

#[test]
fn nova_gets_no_cache_mark_after_a_result() {
    for (model, is_marked) in [("amazon.nova-pro-v1:0", false), ("anthropic.claude-opus-5", true)] {
        let target = target("amazon-bedrock", model, Converse);
        let call = Block::Call { id: "c".into(), name: "read".into(), arguments: "{}".into(), opaque: None };
        let history: Vec<_> = [user("Hi")].into_iter().chain(step(&target, vec![call])).collect();
        let sent = body(&target, request(&history));
        assert!(sent["messages"][0].to_string().contains("cachePoint"));
        assert_eq!(sent["messages"][2].to_string().contains("cachePoint"), is_marked, "{model}");
    }
}
