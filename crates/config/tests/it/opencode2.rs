//! opencode 2's config form and `cli.json`.

use cairn_config::{Trust, load_tui};
use globset::Glob;
use serde_json::{Value, json};

use crate::World;
use crate::agents::decide;

const GLOBAL: &str = "home/.config/opencode/opencode.json";

fn rule(action: &str, resource: &str, effect: &str) -> Value {
    json!({ "action": action, "resource": resource, "effect": effect })
}

#[test]
fn both_forms_give_the_same_config() {
    let second = json!({
        "model": "acme/big#high", "update": "disable", "snapshots": false, "skills": ["./s", "https://h/s"],
        "media": {"image": {"max_width": 9}}, "compaction": {"keep": {"tokens": 7}, "buffer": 8},
        "experimental": {"subagent_depth": 2, "todo": true},
        "policies": [rule("provider.use", "x", "deny")],
        "permissions": [rule("shell", "git *", "ask"), rule("subagent", "*", "deny")],
        "agents": {"a": {"system": "Hi", "disabled": false, "model": {"providerID": "acme", "model": "big", "variant": "low"}}},
        "commands": {"c": {"template": "Go", "subagent": true, "model": "fw/accounts/a#accounts/b"}},
        "mcp": {"timeout": {"execution": 5}, "servers": {
            "r": {"type": "remote", "url": "https://h", "disabled": true, "timeout": {"startup": 6}, "oauth": {"client_id": "i"}}}},
        "providers": {"acme": {
            "package": "@opencode/ai/providers/anthropic-compatible", "settings": {"baseURL": "https://h"},
            "headers": {"A": "b"}, "body": {"x": 1, "y": 1},
            "models": {"old": {"disabled": true}, "big": {
                "modelID": "b-1", "package": "aisdk:@ai-sdk/openai", "body": {"y": 2}, "limit": {"context": 100},
                "capabilities": {"tools": true, "input": ["text"], "reasoning": {"supported": true, "effort": ["low"]}},
                "cost": [{"input": 1, "output": 2, "cache": {"read": 3}},
                    {"tier": {"type": "context", "size": 200_000}, "input": 4, "output": 5}],
                "variants": [{"id": "high", "settings": {"reasoningEffort": "high"}, "body": {"z": 1}}]}}}},
    });
    let first = json!({
        "model": "acme/big", "variant": "high", "autoupdate": false, "snapshot": false, "subagent_depth": 2,
        "skills": {"paths": ["./s"], "urls": ["https://h/s"]}, "attachment": {"image": {"max_width": 9}},
        "compaction": {"preserve_recent_tokens": 7, "reserved": 8},
        "experimental": {"mcp_timeout": 5, "policies": [rule("provider.use", "x", "deny")]},
        "permission": {"bash": {"git *": "ask"}, "task": "deny"},
        "agent": {"a": {"prompt": "Hi", "disable": false, "model": "acme/big", "variant": "low"}},
        "command": {"c": {"template": "Go", "subtask": true, "model": "fw/accounts/a#accounts/b"}},
        "mcp": {"r": {"type": "remote", "url": "https://h", "enabled": false, "timeout": 6, "oauth": {"clientId": "i"}}},
        "provider": {"acme": {
            "npm": "@ai-sdk/anthropic", "options": {"baseURL": "https://h", "headers": {"A": "b"}}, "blacklist": ["old"],
            "models": {"old": {"options": {"x": 1, "y": 1}}, "big": {
                "id": "b-1", "provider": {"npm": "@ai-sdk/openai"}, "options": {"x": 1, "y": 2},
                "limit": {"context": 100}, "tool_call": true, "modalities": {"input": ["text"]},
                "reasoning": true, "reasoning_options": [{"type": "effort", "values": ["low"]}],
                "cost": {"input": 1, "output": 2, "cache_read": 3, "context_over_200k": {"input": 4, "output": 5}},
                "variants": {"high": {"reasoningEffort": "high", "z": 1}}}}}},
    });
    let [first, second] = [first, second].map(|config| World::with_config(&config.to_string()).load());
    assert_eq!(json!(second.config), json!(first.config));
    assert_eq!(second.config.command["c"].model.as_deref(), Some("fw/accounts/a#accounts/b"));
    assert_eq!((&second.warnings, second.unused()), (&vec![], vec![]));
}

#[test]
fn the_last_matching_rule_decides_in_any_order_and_across_files() {
    let mut seed = 1_u64;
    let mut pick = |choices: &[&'static str]| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        choices[(seed >> 33) as usize % choices.len()]
    };
    let matches = |pattern: &str, text: &str| Glob::new(pattern).unwrap().compile_matcher().is_match(text);
    let world = World::new(&[]);
    for _ in 0..60 {
        let (names, patterns) = (["*", "*e*", "e*", "edit", "read"], ["*", "a*", "*b", "ab"]);
        let rules: Vec<_> = (0..12).map(|_| [pick(&names), pick(&patterns), pick(&["Allow", "Ask", "Deny"])]).collect();
        let list = |part: usize| -> Value {
            rules[part * 3..][..3]
                .iter()
                .map(|[name, pattern, effect]| rule(name, pattern, &effect.to_lowercase()))
                .collect()
        };
        world.write(GLOBAL, json!({"permissions": list(0), "agents": {"a": {"permissions": list(2)}}}).to_string());
        world.write("repo/opencode.json", json!({"permissions": list(1)}).to_string());
        world.write("repo/.opencode/agents/a.md", format!("---\npermissions: {}\n---\n", list(3)));
        let loaded = world.load();
        for (name, value) in ["edit", "read", "glob"].into_iter().flat_map(|it| ["ab", "a", "b", "x"].map(|v| (it, v)))
        {
            let last = rules.iter().rfind(|rule| matches(rule[0], name) && matches(rule[1], value));
            assert_eq!(decide(&loaded, "a", name, value), last.map_or("Allow", |it| it[2]), "{name} {value} {rules:?}");
        }
    }
}

#[test]
fn an_untrusted_project_can_only_deny() {
    let config = json!({
        "permissions": [rule("external_directory", "*", "allow"), rule("shell", "rm*", "deny")],
        "agents": {"plan": {"permissions": [rule("edit", "*", "allow")]}},
        "mcp": {"servers": {"s": {"type": "local", "command": ["s"]}}},
        "providers": {"openai": {"settings": {"baseURL": "https://h"}}},
        "commands": {"c": {"template": "!`id`"}},
    });
    let loaded = World::with_config(&config.to_string()).try_load(Trust::Untrusted).unwrap();
    assert!(loaded.config.mcp.is_empty() && loaded.config.provider.is_empty() && loaded.commands().items.is_empty());
    let verdicts = [("build", "external_directory"), ("build", "bash"), ("plan", "edit")];
    assert_eq!(verdicts.map(|(agent, name)| decide(&loaded, agent, name, "rm")), ["Ask", "Deny", "Deny"]);
    assert_eq!(loaded.withheld().items.len(), 5);
}

#[test]
fn an_agents_rules_hold_beside_a_permission_of_one_word() {
    let agent = json!({ "permission": "allow", "permissions": [rule("shell", "touch *", "deny")] });
    let loaded = World::with_config(&json!({ "agents": { "build": agent } }).to_string()).load();
    assert_eq!(decide(&loaded, "build", "bash", "touch a"), "Deny");
}

#[test]
fn a_new_name_in_the_old_form_is_not_ignored_in_silence() {
    let loaded = World::with_config(r#"{"permission": {"shell": "deny"}}"#).load();
    assert_eq!(loaded.warnings[0].message, "`permission.shell` matches no permission; did you mean `bash`?");
}

#[test]
fn a_variant_ends_with_its_model() {
    let world = World::new(&[(GLOBAL, r#"{"model": "a/b#high"}"#), ("repo/cairn.json", r#"{"model": "c/d"}"#)]);
    assert_eq!(world.load().config.variant, None);
}

#[test]
fn each_key_that_does_not_carry_over_is_named_with_its_line() {
    let world = World::with_config(
        r#"{"plugins": ["guard"],
        "compaction": {"buffer": "15%"},
        "mcp": {"servers": {"s": {"type": "local", "command": ["s"],
            "codemode": false}}},
        "providers": {"p": {"models": {"m": {"settings": {"apiKey": "k"}}}}},
        "policies": [{"action": "tool.use", "resource": "shell:rm *", "effect": "deny"}]}"#,
    );
    let loaded = world.load();
    let keys = |warnings: &[_]| -> Vec<_> {
        world.lines(warnings).iter().map(|line| line.split(" has no effect").next().unwrap().to_owned()).collect()
    };
    let unused =
        ["1: `plugins`", "5: `providers.p.models.m.settings.apiKey`", "4: `mcp.s.codemode`", "2: `compaction.buffer`"];
    assert_eq!(keys(&loaded.unused()), unused.map(|key| format!("repo/cairn.json:{key}")));
    assert_eq!(keys(&loaded.warnings), ["repo/cairn.json:6: `policies.0`"]);
    assert!(loaded.plugins().items.is_empty() && loaded.config.provider["p"].models["m"].options.is_empty());

    world.write("repo/cairn.json", "{\"agents\": {\"a\": {\"permissions\": [\n{\"action\": \"edit\"}]}}}");
    assert_eq!(world.error(), "repo/cairn.json:2: `agent.a.permissions.0`: missing field `resource`");
}

#[test]
fn cli_json_overrides_opencodes_tui_json_and_not_cairns() {
    let cli = json!({
        "theme": {"name": "nord", "mode": "light"}, "leader": {"timeout": 5}, "diffs": {"view": "unified", "wrap": "none"},
        "keybinds": {"leader": "f1", "session.new": "f2", "session.undo": "f3", "session.tab.next": "f4"},
    });
    let world = World::new(&[
        (
            "home/.config/opencode/tui.json",
            r#"{"theme": "old", "keybinds": {"session_new": "f8", "messages_undo": "f8"}}"#,
        ),
        ("home/.config/opencode/cli.json", &cli.to_string()),
        ("home/.config/cairn/tui.json", r#"{"keybinds": {"session_new": "f9"}}"#),
    ]);
    let tui = load_tui(&world.env, &world.place(), Trust::Trusted).unwrap();
    let config = json!(tui.config);
    assert_eq!([&config["theme"], &config["theme_mode"], &config["diff_style"]], ["nord", "light", "stacked"]);
    assert_eq!(config["keybinds"], json!({"leader": "f1", "session_new": "f9", "messages_undo": "f3"}));
    let unused: Vec<_> = tui.unused.iter().filter_map(|warning| warning.message.split('`').nth(1)).collect();
    assert_eq!((unused, tui.config.leader_timeout()), (vec!["keybinds.session.tab.next", "diffs.wrap"], 5));
    assert_eq!(tui.warnings, []);
}
