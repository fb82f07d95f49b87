//! Misspelt keys in the places where any key is legal, so that they would pass without a word.

use cairn_protocol::Object;
use serde_json::{Value, json};

use crate::AgentConfig;
use crate::rules::permission_of;

/// Each warning parses the file again to find its line.
const MOST_SLIPS: usize = 20;
/// Other names may be those of MCP servers' and plugins' tools.
const PERMISSIONS: [&str; 17] = [
    "bash",
    "doom_loop",
    "edit",
    "external_directory",
    "glob",
    "grep",
    "irreversible",
    "lsp",
    "protected",
    "publish",
    "question",
    "read",
    "sandbox",
    "skill",
    "task",
    "todowrite",
    "webfetch",
];

/// The entries of `permission` and `tools` that were meant for a built-in tool and miss it, each with its section.
pub(crate) fn in_rules(object: &Object) -> Vec<(&'static str, String)> {
    let mut slips = Vec::new();
    for section in ["permission", "tools"] {
        let Some(entries) = object.get(section).and_then(Value::as_object) else { continue };
        for name in entries.keys() {
            let lower = name.to_ascii_lowercase();
            let meant = permission_of(&lower);
            let taken_as = if section == "tools" { permission_of(name) } else { name };
            if PERMISSIONS.contains(&meant) && taken_as != meant && !entries.contains_key(meant) {
                slips.push((section, format!("`{section}.{name}` matches no permission; did you mean `{meant}`?")));
            }
        }
    }
    slips.truncate(MOST_SLIPS);
    slips
}

/// An agent's unknown fields count as options, so `permissions` would leave it all its rights.
pub(crate) fn in_agent(fields: &Object) -> Vec<String> {
    let known = json!(AgentConfig::default());
    let known: Vec<_> = known.as_object().into_iter().flat_map(Object::keys).map(String::as_str).collect();
    let mut slips = in_fields(fields, &known);
    slips.extend(in_rules(fields).into_iter().map(|(_, slip)| slip));
    slips
}

/// The keys that differ from a known one only in letter case or in their ending, as `Agent` and `disabled` do.
pub(crate) fn in_fields(fields: &Object, known: &[&str]) -> Vec<String> {
    let stem = |key: &str| key.to_ascii_lowercase().trim_end_matches(['s', 'd']).to_owned();
    let slip = |key: &String| {
        let meant = known.iter().find(|known| stem(known) == stem(key))?;
        (meant != key).then(|| format!("unknown field `{key}`; did you mean `{meant}`?"))
    };
    fields.keys().filter_map(slip).collect()
}
