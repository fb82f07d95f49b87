use std::fs;
use std::os::unix::fs::PermissionsExt;

use cairn_config::{global_file, patch_file, project_file};
use serde_json::json;

use crate::World;

#[test]
fn a_patch_keeps_everything_else_as_it_was() {
    let before = "\u{feff}{\r\n  // mine\r\n  \"share\": \"{env:S}\",\r\n  \"shell\": \"sh\",\r\n  \"server\": {\r\n    \"port\": {env:P}\r\n  }\r\n}\r\n";
    let world = World::new(&[("dotfiles/c.json", before)]);
    world.link("repo/cairn.jsonc", "dotfiles/c.json");
    let real = world.root.join("dotfiles/c.json");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let patch = json!({ "shell": null, "server": { "hostname": "a\\b\"\n" } });
    patch_file(&project_file(&world.place()), &patch).unwrap();
    let expected =
        before.replace("  \"shell\": \"sh\",\r\n", "").replace("P}", "P},\r\n    \"hostname\": \"a\\\\b\\\"\\n\"");
    assert_eq!(fs::read_to_string(&real).unwrap(), expected);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_refused_patch_changes_nothing() {
    let world = World::new(&[("repo/cairn.json", "{ broken"), ("repo/opencode.json", "{}")]);
    assert!(patch_file(&world.root.join("repo/cairn.json"), &json!({ "shell": "sh" })).is_err());
    assert!(patch_file(&world.root.join("repo/opencode.json"), &json!({ "shell": "sh" })).is_err());
    assert_eq!(fs::read_to_string(world.root.join("repo/cairn.json")).unwrap(), "{ broken");
    for patch in [json!({ "model": 5 }), json!([])] {
        assert!(patch_file(&global_file(&world.env), &patch).is_err());
    }
    assert!(!world.root.join("home").exists());
}

#[test]
fn patches_at_the_same_time_all_arrive() {
    let world = World::new(&[]);
    let file = &global_file(&world.env);
    std::thread::scope(|scope| {
        for name in ["a", "b", "c\"\\", "d"] {
            scope.spawn(move || patch_file(file, &json!({ "command": { name: { "template": name } } })).unwrap());
        }
    });
    assert_eq!(world.load().config.command.len(), 4);
}
