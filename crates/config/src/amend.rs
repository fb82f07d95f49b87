//! What plugins change in the config.

use cairn_protocol::Object;
use serde_json::{Value, json};

use crate::document::Document;
use crate::load::PLUGINS;
use crate::places::{Level, Source};
use crate::{ConfigError, Loaded, check};

impl Loaded {
    /// The merged files, secrets included, with the keys that plugins take for granted.
    pub fn for_plugins(&self) -> Object {
        let mut config = self.merged.clone();
        for (key, empty) in [("agent", json!({})), ("command", json!({})), ("plugin", json!([]))] {
            config.entry(key).or_insert(empty);
        }
        config
    }

    /// What `edited` adds to or changes in [`for_plugins`](Self::for_plugins).
    pub fn amendment(&self, edited: Object) -> Object {
        differences(&self.for_plugins(), edited)
    }

    /// Lays `amendment` over the user's files, and the administrator's over that.
    pub fn amended(mut self, amendment: &Object) -> Result<Self, ConfigError> {
        if amendment.is_empty() {
            return Ok(self);
        }
        let document = Document::new(PLUGINS, &json!(amendment).to_string());
        self.add(&document, &self.place.directory.clone(), Level::User)?;
        let (files, warnings) = (self.files.len(), self.warnings.len());
        for source in self.sources.clone() {
            if matches!(source, Source::File(_, Level::Administrator)) {
                self.read(&source)?;
            }
        }
        // Those files are listed and warned of already.
        self.files.truncate(files);
        self.warnings.truncate(warnings);
        self.config = check::typed(&self.merged).map_err(|problem| problem.at(PLUGINS.into()))?;
        Ok(self)
    }
}

fn differences(before: &Object, after: Object) -> Object {
    let changed = |(key, value): (String, Value)| match (before.get(&key), value) {
        (Some(Value::Object(before)), Value::Object(after)) => {
            Some(differences(before, after)).filter(|inner| !inner.is_empty()).map(|inner| (key, inner.into()))
        }
        // JavaScript writes 1.0 as 1.
        (Some(Value::Number(before)), Value::Number(after)) if before.as_f64() == after.as_f64() => None,
        (before, after) => (before != Some(&after)).then_some((key, after)),
    };
    after.into_iter().filter_map(changed).collect()
}
