//! Lists the settings and scripts of a project that take effect only if the user trusts it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cairn_protocol::TrustItem;
use serde_json::{Value, json};

use crate::files::{self, LARGEST_FILE};
use crate::{Loaded, redact};

/// The parts of a project that take effect only once it is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    /// Empty when there is nothing to ask the user about.
    pub items: Vec<WithheldItem>,
    /// A hash that changes when the project's settings or scripts that need trust change, and at no other time.
    pub fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WithheldItem {
    pub source: PathBuf,
    /// A config key, `script` for a file of code, or [`TrustItem::CODE`].
    pub key: String,
    /// The value as written, without secrets. Null for a script.
    pub value: Value,
}

impl Loaded {
    /// Lists what needs trust, whether or not the project is trusted. Reads its agents, commands and scripts.
    pub fn withheld(&self) -> Withheld {
        let mut hasher = blake3::Hasher::new();
        let mut items = Vec::new();
        let mut record = |source: &Path, content: &str| {
            // Hash the relative path, so that the user is not asked again after renaming the project.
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
        // Language servers and formatters run the project's build scripts and the like. The user turned them on, not
        // the project, so they are not part of the fingerprint.
        let runs_code = self.config.lsp.as_ref().is_some_and(|it| it.is_on())
            || self.config.formatter.as_ref().is_some_and(|it| it.is_on());
        if runs_code {
            let value = "Language servers and formatters run the project's own code, such as build scripts.".into();
            items.push(WithheldItem { source: self.place.root().to_owned(), key: TrustItem::CODE.into(), value });
        }
        Withheld { items, fingerprint: hasher.finalize().to_hex().to_string() }
    }

    /// A hint for the user if an untrusted project defines `provider`, or any provider when that is `None`.
    pub fn withheld_provider_hint(&self, provider: Option<&str>) -> Option<String> {
        let (source, _) = self.sensitive.iter().filter(|_| self.withholds(true)).find(|(_, keys)| {
            let defined = keys.get("provider").and_then(Value::as_object);
            defined.is_some_and(|defined| provider.map_or(!defined.is_empty(), |name| defined.contains_key(name)))
        })?;
        let without_pure = if self.env.flag("PURE") { " and leave out --pure" } else { "" };
        Some(format!(
            "{} defines the provider, but the project is not trusted. Run `cairn trust` there{without_pure}, or define \
             the provider in your own config.",
            source.display()
        ))
    }

    /// The project's file that names a hub, if the project is not trusted.
    pub fn withheld_hub(&self) -> Option<&Path> {
        let mut withheld = self.sensitive.iter().filter(|_| self.withholds(true));
        withheld.find(|(_, keys)| keys.contains_key("enterprise")).map(|(source, _)| source.as_path())
    }

    /// Plugins and tools, the files beside them, the list of packages that they use, and the scripts that hooks run.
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
        let of_hooks = self.hook_settings.hooks.iter().flat_map(|hook| &hook.project_scripts);
        scripts.extend(of_hooks.filter(|path| path.is_file()).cloned().collect::<BTreeSet<_>>());
        scripts
    }
}

fn digest(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut hasher = blake3::Hasher::new();
    io::copy(&mut File::open(path)?.take(16 * LARGEST_FILE), &mut hasher)?;
    Ok(hasher.finalize().to_hex().to_string())
}
