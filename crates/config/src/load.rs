//! Reads every config file and variable in order of priority, and merges them.

use std::path::Path;

use cairn_protocol::Object;
use cairn_workspace::Environment;
use cairn_workspace::path::absolute;
use serde_json::{Value, json};

use crate::document::JsonDocument;
use crate::fill::Filler;
use crate::hooks::SettingsFile;
use crate::loaded::{ClaudeFiles, ConfigLayer};
use crate::merge::{extend_list, merge, merge_last};
use crate::sources::{self, ConfigLevel, ConfigSource};
use crate::trust::{self, Denials};
use crate::{Config, ConfigError, ConfigScope, Loaded, Trust, Warning, check, legacy, opencode2, typos, unused};

/// The source name, in messages, of changes made by plugins. Placeholders in those changes are not replaced.
pub(crate) const PLUGINS: &str = "the plugins' config";

/// Loads the config that applies in the directory of `place`.
pub fn load(env: &Environment, place: &ConfigScope, trust: Trust) -> Result<Loaded, ConfigError> {
    load_with_system_root(env, place, trust, Path::new("/"))
}

/// Like [`load`], but looks for the administrator's files under `root`. No environment variable sets `root`, since
/// users could then bypass those files.
pub fn load_with_system_root(
    env: &Environment,
    place: &ConfigScope,
    trust: Trust,
    root: &Path,
) -> Result<Loaded, ConfigError> {
    let claude = !env.flag("DISABLE_CLAUDE_CODE");
    let mut loaded = Loaded {
        config: Config::default(),
        warnings: Vec::new(),
        folders: Vec::new(),
        files: Vec::new(),
        hook_settings: Default::default(),
        mcp_json_files: Default::default(),
        env: env.clone(),
        place: place.clone(),
        trust,
        claude: ClaudeFiles {
            agents_and_commands: claude,
            prompt: claude && !env.flag("DISABLE_CLAUDE_CODE_PROMPT"),
            skills: claude && !env.flag("DISABLE_CLAUDE_CODE_SKILLS"),
        },
        sources: Vec::new(),
        layers: Vec::new(),
        merged: Object::new(),
        filled: Vec::new(),
        sensitive: Vec::new(),
        denials: Denials::default(),
        unused_keys: Vec::new(),
        forbids_sharing: false,
    };
    let sources = sources::sources(env, place, root);
    let (system, own): (Vec<_>, Vec<_>) =
        sources.iter().partition(|source| matches!(source, ConfigSource::File(_, ConfigLevel::Administrator)));
    own.into_iter().try_for_each(|source| loaded.read(source))?;
    loaded.read_claude_settings();
    loaded.apply_flags();
    system.into_iter().try_for_each(|source| loaded.read(source))?;
    loaded.read_mcp_json();
    loaded.sources = sources;
    loaded.config = check::typed(&loaded.merged).map_err(|problem| problem.at("the merged config".into()))?;
    Ok(loaded)
}

impl Loaded {
    pub(crate) fn read(&mut self, source: &ConfigSource) -> Result<(), ConfigError> {
        match source {
            ConfigSource::File(path, level) => drop(self.read_file(path, *level)?),
            ConfigSource::Named(path) => {
                if !self.read_file(path, ConfigLevel::User)? {
                    self.warnings.push(Warning::new(path, "a variable names this config file, but it does not exist"));
                }
            }
            ConfigSource::Inline { variable, key } => {
                let Some(text) = self.env.var(variable) else { return Ok(()) };
                let text = key.map_or_else(|| text.to_owned(), |key| format!("{{\"{key}\": {text}\n}}"));
                self.add(&JsonDocument::new(variable, &text), &self.place.directory.clone(), ConfigLevel::User)?;
            }
            ConfigSource::Folder(folder) if self.folders.contains(folder) => {}
            ConfigSource::Folder(folder) => {
                self.folders.push(folder.clone());
                self.layers.push(ConfigLayer::Folder(folder.clone()));
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path, level: ConfigLevel) -> Result<bool, ConfigError> {
        let Some(document) = JsonDocument::read(path)? else { return Ok(false) };
        self.files.push(path.to_owned());
        self.add(&document, path.parent().unwrap_or(path), level).map(|()| true)
    }

    pub(crate) fn add(&mut self, document: &JsonDocument, base: &Path, level: ConfigLevel) -> Result<(), ConfigError> {
        let mut layer = document.parse()?;
        check::drop_nulls(&mut layer);
        legacy::modernize(&mut layer);
        let translation = opencode2::translate(&mut layer).map_err(|problem| problem.within(document))?;
        self.warnings
            .extend(document.warnings.iter().cloned().chain(opencode2::warnings(&translation.unenforced, document)));
        self.unused_keys.extend(opencode2::warnings(&translation.unused, document));
        layer.get("hooks").into_iter().for_each(|hooks| self.add_hooks(hooks, &document.source, base, level));
        let withholds = level == ConfigLevel::Project && self.trust == Trust::Untrusted;
        if level == ConfigLevel::Project {
            let (harmless, sensitive) = trust::split(layer.clone());
            if withholds {
                self.denials.keep_from(&sensitive, self.env.home());
                layer = harmless;
            }
            self.sensitive.push((document.source.clone(), sensitive));
        }
        // Hooks are not merged, and their commands get no placeholders, whose values a shell would run as code.
        layer.shift_remove("hooks");
        if !withholds && document.source != Path::new(PLUGINS) {
            Filler { env: &self.env, document, base, filled: &mut self.filled, warnings: &mut self.warnings }
                .fill(&mut layer)?;
            check::drop_nulls(&mut layer);
        }
        self.warnings.extend(check::skip_invalid_servers(&mut layer, document));
        let typed = check::config(&layer).map_err(|problem| problem.within(document))?;
        self.warnings.extend(check::drop_unknown(&mut layer, &typed, document));
        for (section, typo) in typos::in_rules(&layer) {
            self.warnings.push(Warning::new(document.origin_of(&[section.to_owned()]), typo));
        }
        self.unused_keys.extend(unused::keys(&layer, document));
        anchor_plugins(&mut layer, base, self.env.home());

        let section = |key| layer.get(key).and_then(Value::as_object).cloned().unwrap_or_default();
        let source = document.source.clone();
        let (agents, commands, appends_rules) = (section("agent"), section("command"), translation.appends_rules);
        self.layers.push(ConfigLayer::Json { source, level, agents, commands, appends_rules });

        if appends_rules {
            opencode2::append_rules(&mut self.merged, &mut layer);
        }
        // A variant belongs to the model that it was written with.
        if layer.contains_key("model") {
            self.merged.shift_remove("variant");
        }
        extend_list(&self.merged, &mut layer, "plugin");
        // Among opencode's global files, the last `instructions` list replaces the others. Any other file adds to it.
        if level != ConfigLevel::Global || base != self.env.opencode_dirs().config {
            extend_list(&self.merged, &mut layer, "instructions");
        }
        self.forbids_sharing |=
            level == ConfigLevel::Project && layer.get("share").is_some_and(|share| share == "disabled");
        if self.forbids_sharing {
            layer.insert("share".into(), "disabled".into());
        }
        level.merge(&mut self.merged, layer);
        Ok(())
    }

    fn add_hooks(&mut self, hooks: &Value, source: &Path, base: &Path, level: ConfigLevel) {
        let (in_project, root) = (level == ConfigLevel::Project, self.place.root());
        let is_in_config_folder = sources::FOLDER_NAMES.iter().any(|name| base.ends_with(name));
        let folder = if in_project { base.parent().filter(|_| is_in_config_folder).unwrap_or(base) } else { root };
        self.hook_settings.add_hooks(hooks, &SettingsFile { source, in_project, folder, root, env: &self.env });
    }

    fn apply_flags(&mut self) {
        let sharing_is_off = self.merged.get("share").is_some_and(|share| share == "disabled");
        let flags = [
            ("DISABLE_AUTOCOMPACT", "compaction", json!({ "auto": false })),
            ("DISABLE_PRUNE", "compaction", json!({ "prune": false })),
            ("DISABLE_AUTOUPDATE", "autoupdate", json!(false)),
            ("AUTO_SHARE", "share", json!(if sharing_is_off { "disabled" } else { "auto" })),
        ];
        for (flag, key, value) in flags {
            if self.env.flag(flag) {
                merge(&mut self.merged, Object::from_iter([(key.to_owned(), value)]));
            }
        }
    }
}

impl ConfigLevel {
    /// Merges a layer of this level into `base`. An administrator's keys are put last, so that no permission rule of
    /// the user's can follow and override them. Plugins get the user's rules, and choose the order of all rules.
    pub(crate) fn merge(self, base: &mut Object, mut over: Object) {
        if self == Self::Plugins {
            merge_last(base, over.shift_remove_entry("permission").into_iter().collect());
        }
        if self == Self::Administrator { merge_last(base, over) } else { merge(base, over) }
    }
}

/// Makes plugin paths absolute. They are relative to the file that names them, which is unknown after merging.
fn anchor_plugins(layer: &mut Object, base: &Path, home: &Path) {
    for plugin in layer.get_mut("plugin").and_then(Value::as_array_mut).into_iter().flatten() {
        let spec = if plugin.is_array() { plugin.get_mut(0) } else { Some(plugin) };
        if let Some(Value::String(spec)) = spec
            && ["./", "../", "~/"].iter().any(|start| spec.starts_with(start))
        {
            *spec = absolute(&spec, base, home).to_string_lossy().into_owned();
        }
    }
}
