//! Plugins and custom tools. They are only found here, never run.

use std::path::PathBuf;

use super::{Found, Kind};
use crate::{Loaded, PluginConfig};

/// A package's name, a `file://` URL or an absolute path, with its options.
pub type Plugin = PluginConfig;

impl Loaded {
    /// The plugins in the order of their hooks: those that the config names, then the files in config folders.
    pub fn plugins(&self) -> Found<Plugin> {
        let Found { items: files, warnings } = self.scripts(Kind::Plugin);
        let files = files.iter().map(|path| Plugin::Spec(path.to_string_lossy().into_owned()));
        let mut items: Vec<Plugin> = Vec::new();
        for plugin in self.config.plugin.iter().cloned().chain(files) {
            match items.iter_mut().find(|earlier| identity(earlier.spec()) == identity(plugin.spec())) {
                // A file that the config also names keeps the options given there.
                Some(earlier) if plugin.options().is_none() && earlier.spec() == plugin.spec() => {}
                Some(earlier) => *earlier = plugin,
                None => items.push(plugin),
            }
        }
        Found { items, warnings }
    }

    /// The files that define custom tools, lowest priority first.
    pub fn tool_files(&self) -> Found<PathBuf> {
        self.scripts(Kind::Tool)
    }

    fn scripts(&self, kind: Kind) -> Found<PathBuf> {
        let mut warnings = Vec::new();
        let folders = self.folders.iter().filter(|folder| !self.withholds(folder.in_project));
        let items = folders.flat_map(|folder| kind.files(folder, &mut warnings)).map(|(_, path)| path).collect();
        Found { items, warnings }
    }
}

/// Two versions of a package are one plugin.
fn identity(spec: &str) -> &str {
    match spec.strip_prefix("file://").unwrap_or(spec) {
        path if path.starts_with('/') || path.contains("://") => path,
        package => package.rfind('@').filter(|at| *at > 0).map_or(package, |at| &package[..at]),
    }
}
