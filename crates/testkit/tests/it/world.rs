use cairn_testkit::{ScriptedModel, World};
use serde_json::{Value, json};

#[test]
fn a_program_sees_only_the_world() {
    let world = World::empty();
    let seen = String::from_utf8(world.command("env").output().unwrap().stdout).unwrap();
    assert_eq!(seen.lines().count(), world.variables().len());
    assert!(seen.contains(&format!("HOME={}\n", world.home().display())));
}

#[test]
fn config_is_merged_and_files_are_committed() {
    let model = ScriptedModel::start([]);
    let more = json!({ "provider": { "scripted": { "options": { "timeout": 5 } } } });
    let world = World::new(&model).config(more).file("src/a.txt", "a").with_git();
    let config: Value = serde_json::from_str(&world.read("opencode.json")).unwrap();
    let options = json!({ "baseURL": model.url(), "apiKey": World::KEY, "timeout": 5 });
    assert_eq!(config["provider"]["scripted"]["options"], options);
    assert_eq!(world.git(&["ls-files"]), "opencode.json\nsrc/a.txt\n");
}
