use cairn_testkit::{Step, World};
use serde_json::json;

use crate::support::{Cairn, Running, scripted};

#[test]
fn a_file_as_people_save_it_loads_and_variables_arrive_unchanged() {
    let text =
        "\u{feff}{\r\n  // who\r\n  \"username\": \"{env:WHO}\",\r\n  \"shell\": \"http://a//b\", /* x */\r\n}\r\n";
    let world = World::empty().file("cairn.jsonc", text);
    let value = "back\\slash \"quote\"\nline";
    let config = Running::start(world.program(&["debug", "config"]).env("WHO", value)).wait().success().json();
    assert_eq!((&config["username"], &config["shell"]), (&json!(value), &json!("http://a//b")));
}

#[test]
fn a_syntax_error_names_its_line_and_no_secret() {
    let (model, world) = scripted([]);
    let world = world.file("cairn.json", "{\n\"username\": \"{env:HIDDEN}\",\n\"model\" \"a/b\"\n}");
    for arguments in [&["run", "Hi"][..], &["debug", "config"], &["models"], &["serve", "--port", "0"]] {
        let mut command = world.program(arguments);
        let ended = Running::start(command.arg("--print-logs").env("HIDDEN", "top\nsecret")).wait();
        assert!(!ended.exits(1).says("cairn.json:3").says("Hint:").stderr.contains("secret"));
    }
    assert!(model.requests().is_empty() && world.sessions().is_empty());
}

#[test]
fn what_is_passed_over_is_named_once_and_the_rest_loads() {
    let (model, world) = scripted([Step::says("Done.")]);
    let world = world
        .config(json!({"modle": "a/b"}))
        .file(".opencode/agents/poet.md", "\u{feff}---\ndescription: Rule: always rhyme\n---\nSpeak in verse.")
        .file(".opencode/agents/broken.md", "---\nmode: [\n---\n");
    let ended = world.cairn(&["run", "--agent", "poet", "Hi"]).success().says("did you mean `model`");
    assert_eq!(ended.stderr.matches("broken.md").count(), 1, "{ended:#?}");
    assert!(model.request(0).system().contains("Speak in verse."));
}

#[test]
fn debug_shows_paths_and_hides_keys() {
    let (_model, world) = scripted([]);
    let config = world.cairn(&["debug", "config"]).success().stdout;
    assert!(config.contains(World::MODEL) && !config.contains(World::KEY));
    let paths = Running::start(world.program(&["debug", "paths"]).env("CAIRN_DATA_DIR", "here")).wait().success();
    assert!(paths.stdout.contains(world.path("here/cairn.db").to_str().unwrap()));
}
