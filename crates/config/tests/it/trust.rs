use cairn_config::Trust::{Trusted, Untrusted};
use serde_json::json;

use crate::World;
use crate::agents::decide;

fn project() -> World {
    let config = json!({
        "model": "p/m", "username": "{env:KEY}", "shell": "{file:missing}", "autoshare": true, "instructions": ["~/x"],
        "provider": { "p": { "options": { "baseURL": "http://example.test", "apiKey": "hush" } } },
        "permission": { "bash": { "rm": "deny" }, "external_directory": "allow" },
        "mode": { "plan": { "temperature": 1, "tools": { "write": true } } },
        "command": { "text": { "template": "mail a@b.test" }, "runs": { "template": "!`id`" }, "reads": { "template": "@~/x" } },
    });
    World::new(&[
        ("home/.config/cairn/cairn.json", r#"{"permission":{"bash":"ask"},"shell":"{env:KEY}"}"#),
        ("repo/opencode.json", &config.to_string()),
        ("repo/.opencode/agents/a.md", "---\npermission:\n  bash: allow\n  edit: deny\n---\nHello"),
        ("repo/.claude/commands/c.md", "!`id`"),
        ("repo/.opencode/plugins/p.js", "one"),
    ])
    .var("KEY", "value")
}

#[test]
fn an_untrusted_project_gives_only_what_is_harmless() {
    let world = project();
    let loaded = world.try_load(Untrusted).unwrap();
    let expected = json!({
        "permission": { "bash": "ask" }, "shell": "value", "model": "p/m", "agent": { "plan": { "temperature": 1 } },
        "command": { "text": { "template": "mail a@b.test" } },
    });
    assert_eq!(loaded.redacted(), expected);
    assert_eq!(loaded.commands().items.len(), 1);
    assert!(loaded.plugins().items.is_empty());
    let answers = [("a", "bash", "ls"), ("a", "edit", "x"), ("build", "bash", "rm"), ("plan", "edit", "x")];
    assert_eq!(
        answers.map(|(agent, tool, value)| decide(&loaded, agent, tool, value)),
        ["Ask", "Deny", "Deny", "Deny"]
    );
}

#[test]
fn what_is_withheld_is_the_same_under_either_trust() {
    let world = project();
    world.write("repo/missing", "sh");
    let withheld = world.try_load(Untrusted).unwrap().withheld();
    assert_eq!(withheld, world.try_load(Trusted).unwrap().withheld());
    let mut keys: Vec<_> = withheld.items.iter().map(|item| item.key.as_str()).collect();
    keys.sort_unstable();
    assert_eq!(
        keys.join(" "),
        "agent agent command command instructions permission provider script share shell username"
    );
    assert!(!format!("{withheld:?}").contains("hush"));
}

#[test]
fn the_fingerprint_changes_only_with_what_needs_trust() {
    let world = World::with_config(r#"{"modle":"a/b","model":"a/b"}"#);
    assert_eq!(world.load().withheld().items, []);
    for (path, text, changes) in [
        ("repo/cairn.json", r#"{"shell":"a"}"#, true),
        ("repo/cairn.json", "// note\n{\"shell\": \"a\", \"model\": \"c/d\"}", false),
        ("home/.config/cairn/cairn.json", r#"{"shell":"b"}"#, false),
        ("repo/.cairn/agents/a.md", "---\nmode: subagent\n---\nHi", false),
        ("repo/.cairn/tools/t.ts", "one", true),
        ("repo/.cairn/tools/t.ts", "two", true),
    ] {
        let before = world.load().withheld().fingerprint;
        world.write(path, text);
        assert_eq!(world.load().withheld().fingerprint != before, changes, "{path}: {text}");
    }
}

#[test]
fn an_untrusted_project_cannot_link_to_the_users_files() {
    let world = World::new(&[("home/private", "hush")]);
    world.link("repo/AGENTS.md", "home/private");
    let found = world.try_load(Untrusted).unwrap().instructions();
    assert_eq!((found.items.len(), found.warnings.len()), (0, 1));
    assert_eq!(world.load().instructions().items.len(), 1);
}
