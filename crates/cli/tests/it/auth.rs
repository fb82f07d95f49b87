use std::os::unix::fs::PermissionsExt;

use cairn_testkit::{Step, World};
use serde_json::json;

use crate::support::{Cairn, Running, scripted};

#[test]
fn a_saved_key_is_private_used_and_removable() {
    let (model, world) = scripted([Step::says("Done.")]);
    let own = json!({"options": {"baseURL": model.url()}, "models": {"m": {}}});
    let world =
        world.config(json!({"enabled_providers": ["mine"], "small_model": "mine/m", "provider": {"mine": own}}));
    world.cairn_with_input(&["auth", "login", "mine"], "\u{feff}sk-saved\r\n").success();
    let file = world.home().join(".local/share/cairn/auth.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.cairn(&["run", "--model", "mine/m", "Hi"]).success();
    assert_eq!(model.request(0).header("authorization"), Some("Bearer sk-saved"));

    world.cairn(&["auth", "logout", "mien"]).exits(1).says("mine?");
    world.cairn(&["providers", "logout", "mine"]).success();
    assert!(!world.read(file).contains("sk-saved"));
}

#[test]
fn a_typed_key_is_not_shown_nor_listed() {
    let world = World::empty();
    let mut running = Running::on_terminal(world.program(&["auth", "login"]));
    running.wait_for("Provider");
    running.send("anthropic\n");
    running.wait_for("API key for anthropic");
    running.send("sk-typed\n");
    assert!(!running.wait().success().stdout.contains("sk-typed"));

    let listed = Running::start(world.program(&["auth", "list"]).env("GROQ_API_KEY", "sk-set")).wait().success().stdout;
    assert!(listed.contains("anthropic") && listed.contains("GROQ_API_KEY") && !listed.contains("sk-"), "{listed}");
}

#[test]
fn a_slip_saves_nothing_and_opencode_s_file_is_left_alone() {
    let world = World::empty();
    world.cairn_with_input(&["auth", "login", "antropic"], "").exits(1).says("anthropic?");
    world.cairn(&["auth", "login", "-p", "openai"]).exits(2).says("No key");
    world.cairn(&["auth", "login"]).exits(2).says("No provider");

    let (file, text) =
        (world.home().join(".local/share/opencode/auth.json"), r#"{"groq": {"type": "api", "key": "k"}}"#);
    world.write(&file, text);
    world.cairn(&["auth", "logout", "groq"]).exits(1).says("only reads");
    assert_eq!(world.read(file), text);
}

#[test]
fn a_file_of_keys_may_have_a_byte_order_mark_and_is_named_if_it_is_utf_16() {
    let world = World::empty();
    let file = world.home().join(".local/share/cairn/auth.json");
    let text = "\u{feff}{\r\n\"groq\": {\"type\": \"api\", \"key\": \"k\"}\r\n}\r\n";
    world.write(&file, text);
    assert!(world.cairn(&["auth", "list"]).success().stdout.contains("groq"));
    world.write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    world.cairn(&["auth", "list"]).exits(1).says("auth.json is not saved as UTF-8");
}

#[test]
fn an_entry_of_an_unknown_shape_is_listed_as_not_used() {
    let world = World::empty();
    let saved = json!({"openai": {"type": "apikey", "key": "sk-saved"}});
    world.write(world.home().join(".local/share/cairn/auth.json"), saved.to_string());
    let listed = world.cairn(&["auth", "list"]).success().stdout;
    assert!(listed.contains("unknown (not used)") && !listed.contains("sk-saved"), "{listed}");
}

#[test]
fn no_key_is_saved_for_a_provider_that_cannot_be_used() {
    let world = World::empty().config(json!({"provider": {"odd": {"npm": "unheard-of"}}}));
    for (provider, words) in [
        ("github-copilot", "does not offer that sign-in"),
        ("odd", "whose protocol Cairn does not speak"),
        ("http://127.0.0.1:9", "not an address"),
    ] {
        world.write("key", "k12345678\n");
        let key = std::fs::File::open(world.path("key")).unwrap();
        let ended = Running::start(world.program(&["auth", "login", provider]).stdin(key)).wait().exits(1).says(words);
        assert!(!ended.stderr.contains("provider.http"), "{ended:?}");
    }
    world.cairn(&["auth", "list"]).success().says("No key is saved");
}

#[test]
fn a_key_in_the_environment_is_listed_even_if_its_provider_lists_no_model() {
    let local = ["LLAMA_API_KEY", "LMSTUDIO_API_KEY", "VLLM_API_KEY"];
    let hosted = ["COHERE_API_KEY", "PERPLEXITY_API_KEY", "VENICE_API_KEY", "AIHUBMIX_API_KEY", "CLOUDFLARE_API_TOKEN"];
    let names = [&local[..], &hosted].concat();
    // Should the command ever ask for a list of models again, the request goes nowhere.
    let nowhere = json!({"options": {"baseURL": "http://127.0.0.1:9"}});
    let ids = ["llama.cpp", "lmstudio", "vllm"];
    let providers: serde_json::Map<_, _> = ids.into_iter().map(|id| (id.to_owned(), nowhere.clone())).collect();
    let world = World::empty().config(json!({"provider": providers})).variable("HTTPS_PROXY", "http://127.0.0.1:9");
    let world = names.iter().fold(world, |world, name| world.variable(name, "sk-set"));
    let listed = world.cairn(&["auth", "list"]).success().stdout;
    assert!(names.iter().all(|name| listed.contains(name)) && !listed.contains("sk-set"), "{listed}");
}
