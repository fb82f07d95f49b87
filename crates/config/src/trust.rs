//! What a project's files may do before the user trusts them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cairn_protocol::{Object, PermissionAction, PermissionRule};
use serde_json::{Value, json};

use crate::files::{self, LARGEST_FILE};
use crate::{Config, Loaded, PermissionConfig, Warning, agents, placeholder, redact, rules};

const HARMLESS: [&str; 9] =
    ["$schema", "username", "logLevel", "model", "small_model", "compaction", "tool_output", "attachment", "watcher"];
const HARMLESS_IN_AGENT: [&str; 10] =
    ["name", "description", "mode", "model", "variant", "temperature", "top_p", "prompt", "steps", "color"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Trusted,
    Untrusted,
}

/// What in a project takes effect only once it is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    /// Empty when there is nothing to ask the user about.
    pub items: Vec<WithheldItem>,
    /// Changes with the items, and with nothing else.
    pub fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WithheldItem {
    pub source: PathBuf,
    /// A config key, or `script` for a file of code.
    pub key: String,
    /// As written, less any secrets. Null for a script.
    pub value: Value,
}

/// An untrusted project's rules are withheld, but what they deny stays denied.
#[derive(Clone, Default)]
pub(crate) struct Denials {
    pub(crate) everywhere: Vec<PermissionRule>,
    pub(crate) by_agent: Vec<(String, PermissionRule)>,
}

impl Denials {
    pub(crate) fn keep_from(&mut self, sensitive: &Object, home: &Path) {
        self.everywhere.extend(denials_in(sensitive, home));
        for (name, agent) in sensitive.get("agent").and_then(Value::as_object).into_iter().flatten() {
            if let Some(agent) = agent.as_object() {
                self.keep_from_agent(name, agent, home);
            }
        }
    }

    pub(crate) fn keep_from_agent(&mut self, name: &str, agent: &Object, home: &Path) {
        self.by_agent.extend(denials_in(agent, home).into_iter().map(|rule| (name.to_owned(), rule)));
    }
}

/// Rules that cannot be read give nothing here. They are reported once the project is trusted.
fn denials_in(object: &Object, home: &Path) -> Vec<PermissionRule> {
    let read = |key: &str| object.get(key).cloned().unwrap_or_default();
    let permission: Option<PermissionConfig> = serde_json::from_value(read("permission")).ok();
    let tools = serde_json::from_value(read("tools")).unwrap_or_default();
    let mut rules = rules::flatten(&tools, permission.as_ref(), home);
    rules.retain(|rule| rule.action == PermissionAction::Deny);
    rules
}

/// Parts a project's config into what is harmless and what needs trust. Unknown keys do nothing, so are harmless.
pub(crate) fn split(config: Object) -> (Object, Object) {
    let known = json!(Config::default());
    let (mut harmless, mut sensitive) = (Object::new(), Object::new());
    for (key, value) in config {
        let (kept, withheld) = match (key.as_str(), value) {
            ("agent", Value::Object(agents)) => split_agents(agents),
            ("command", Value::Object(commands)) => {
                commands.into_iter().partition(|(name, command)| !placeholder::occurs_in(name) && is_inert(command))
            }
            (_, value) => {
                let is_listed = HARMLESS.contains(&key.as_str()) || (key == "share" && value == "disabled");
                let is_unknown = known.get(&key).is_none() && !placeholder::occurs_in(&key);
                let side = if is_unknown || (is_listed && is_literal(&value)) { &mut harmless } else { &mut sensitive };
                side.insert(key, value);
                continue;
            }
        };
        for (side, entries) in [(&mut harmless, kept), (&mut sensitive, withheld)] {
            if !entries.is_empty() {
                side.insert(key.clone(), entries.into());
            }
        }
    }
    (harmless, sensitive)
}

fn split_agents(agents: Object) -> (Object, Object) {
    let (mut harmless, mut sensitive) = (Object::new(), Object::new());
    for (name, agent) in agents {
        match agent {
            Value::Object(agent) if !placeholder::occurs_in(&name) => {
                let (kept, withheld) = split_agent(&name, agent);
                if !withheld.is_empty() {
                    sensitive.insert(name.clone(), withheld.into());
                }
                harmless.insert(name, kept.into());
            }
            other => drop(sensitive.insert(name, other)),
        }
    }
    (harmless, sensitive)
}

pub(crate) fn split_agent(name: &str, agent: Object) -> (Object, Object) {
    // Making `plan` a subagent would put `build` in its place.
    let is_harmless = |key: &str| HARMLESS_IN_AGENT.contains(&key) && (key != "mode" || !agents::is_builtin(name));
    agent.into_iter().partition(|(key, value)| is_harmless(key) && is_literal(value))
}

/// Whether a command is only text: it runs no program, attaches no file, and does not switch to another agent.
pub(crate) fn is_inert(command: &Value) -> bool {
    let template = command.get("template").and_then(Value::as_str).unwrap_or_default();
    let attaches = template.match_indices('@').any(|(at, _)| !template[..at].ends_with(char::is_alphanumeric));
    !template.contains("!`") && !attaches && command.get("agent").is_none() && is_literal(command)
}

fn is_literal(value: &Value) -> bool {
    !placeholder::occurs_in(&value.to_string())
}

impl Loaded {
    /// What needs trust here, whether or not it was given. Reads the project's agents, commands and scripts.
    pub fn withheld(&self) -> Withheld {
        let mut hasher = blake3::Hasher::new();
        let mut items = Vec::new();
        let mut record = |source: &Path, content: &str| {
            // Relative, so that renaming the project does not ask again.
            let name = source.strip_prefix(self.place.root()).unwrap_or(source);
            hasher.update(json!([name.to_string_lossy(), content]).to_string().as_bytes());
        };
        let markdown = self.sensitive_agents().into_iter().chain(self.sensitive_commands());
        for (source, keys) in self.sensitive.iter().cloned().chain(markdown).filter(|(_, keys)| !keys.is_empty()) {
            record(&source, &json!(keys).to_string());
            let shown = redact::redact(keys, &[]).into_iter();
            items.extend(shown.map(|(key, value)| WithheldItem { source: source.clone(), key, value }));
        }
        for source in self.project_scripts() {
            record(&source, &digest(&source).unwrap_or_else(|error| error.to_string()));
            items.push(WithheldItem { source, key: "script".into(), value: Value::Null });
        }
        Withheld { items, fingerprint: hasher.finalize().to_hex().to_string() }
    }

    /// The next step, if only the project defines `provider` (or, without one, any provider) and is not trusted.
    pub fn withheld_provider_hint(&self, provider: Option<&str>) -> Option<String> {
        let (source, _) = self.sensitive.iter().filter(|_| self.withholds(true)).find(|(_, keys)| {
            let defined = keys.get("provider").and_then(Value::as_object);
            defined.is_some_and(|defined| provider.map_or(!defined.is_empty(), |name| defined.contains_key(name)))
        })?;
        Some(format!(
            "{} defines the provider, but the project is not trusted. Trust it (leave out --pure), or define the \
             provider in your own config.",
            source.display()
        ))
    }

    /// The project's file that names a hub, if the project is not trusted.
    pub fn withheld_hub(&self) -> Option<&Path> {
        let mut withheld = self.sensitive.iter().filter(|_| self.withholds(true));
        withheld.find(|(_, keys)| keys.contains_key("enterprise")).map(|(source, _)| source.as_path())
    }

    pub(crate) fn withholds(&self, in_project: bool) -> bool {
        in_project && self.trust == Trust::Untrusted
    }

    /// A link must not let an untrusted project put the user's own files before the model.
    pub(crate) fn admits(&self, path: &Path, in_project: bool, warnings: &mut Vec<Warning>) -> bool {
        if !self.withholds(in_project) {
            return true;
        }
        let owner = if path.starts_with(self.place.root()) { self.place.root() } else { path.parent().unwrap_or(path) };
        let stays = path.canonicalize().and_then(|real| Ok(real.starts_with(owner.canonicalize()?))).unwrap_or(false);
        if !stays {
            warnings.push(Warning::new(path, "skipped: it links out of a project that is not trusted"));
        }
        stays
    }

    /// Plugins and tools, the files beside them, and the list of packages that they use.
    fn project_scripts(&self) -> Vec<PathBuf> {
        let mut scripts = Vec::new();
        for folder in self.folders.iter().filter(|folder| folder.in_project) {
            for name in ["plugin", "plugins", "tool", "tools"] {
                scripts.extend(files::list(&folder.path.join(name), 8, |_| true, &mut Vec::new()));
            }
        }
        let named = self.sensitive.iter().flat_map(|(source, keys)| {
            let specs = keys.get("plugin").and_then(Value::as_array).into_iter().flatten();
            let specs = specs.filter_map(|plugin| plugin.get(0).unwrap_or(plugin).as_str());
            specs.filter(|spec| spec.starts_with('.')).map(|spec| source.with_file_name(spec))
        });
        scripts.extend(named.filter(|path| path.is_file()));
        if !scripts.is_empty() {
            let folders = self.folders.iter().filter(|folder| folder.in_project);
            scripts.extend(folders.map(|folder| folder.path.join("package.json")).filter(|path| path.is_file()));
        }
        scripts
    }
}

fn digest(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(path)?.take(16 * LARGEST_FILE))?;
    Ok(hasher.finalize().to_hex().to_string())
}
