//! What is found in folders, on request.

mod commands;
mod instructions;
mod markdown;
mod scripts;
mod skills;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

pub use commands::Command;
pub use instructions::{Instruction, Instructions};
pub(crate) use markdown::Markdown;
pub use scripts::Plugin;
pub use skills::Skill;

use crate::places::{self, Source};
use crate::{Folder, Loaded, Warning, files};

/// What loaded, and why the rest did not.
#[derive(Clone, Debug, PartialEq)]
pub struct Found<T> {
    pub items: Vec<T>,
    pub warnings: Vec<Warning>,
}

/// A kind of sub-folder in a config folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Agent,
    Mode,
    Command,
    Plugin,
    Tool,
}

impl Kind {
    /// Each file, with its path in the sub-folder less the extension.
    fn files(self, folder: &Folder, warnings: &mut Vec<Warning>) -> Vec<(String, PathBuf)> {
        const SCRIPTS: &[&str] = &["js", "ts", "mjs", "mts"];
        let (name, depth, extensions): (_, _, &[&str]) = match self {
            Self::Agent => ("agent", 8, &["md"]),
            Self::Mode => ("mode", 1, &["md"]),
            Self::Command => ("command", 8, &["md"]),
            Self::Plugin => ("plugin", 1, SCRIPTS),
            Self::Tool => ("tool", 1, SCRIPTS),
        };
        let mut found = Vec::new();
        for root in [folder.path.join(name), folder.path.join(format!("{name}s"))] {
            for path in files::list(&root, depth, |path| files::has_extension(path, extensions), warnings) {
                let name = path.strip_prefix(&root).unwrap_or(&path).with_extension("").to_string_lossy().into_owned();
                // Editors and macOS leave hidden companions beside real files.
                if !name.split('/').any(|part| part.starts_with('.')) {
                    found.push((name, path));
                }
            }
        }
        found
    }
}

impl Loaded {
    /// Changes when a config file, agent, command, skill, plugin or tool is added, changed or removed. Opens no file.
    pub fn sources_stamp(&self) -> u64 {
        let ignored = &mut Vec::new();
        let mut paths = Vec::new();
        for source in &self.sources {
            if let Source::File(path, _) | Source::Named(path) = source {
                paths.push(path.clone());
            }
        }
        for folder in self.folders.iter().chain(&self.claude_folders()).filter(|folder| folder.path.is_dir()) {
            for kind in [Kind::Agent, Kind::Mode, Kind::Command, Kind::Plugin, Kind::Tool] {
                paths.extend(kind.files(folder, ignored).into_iter().map(|(_, path)| path));
            }
        }
        paths.extend(self.skill_folders().iter().flat_map(|folder| skills::files_in(folder, ignored)));
        let mut hasher = DefaultHasher::new();
        for path in paths {
            if let Ok(metadata) = path.metadata() {
                (path, metadata.len(), metadata.modified().ok()).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    pub(crate) fn markdown_in(&self, folder: &Folder, kind: Kind, warnings: &mut Vec<Warning>) -> Vec<Markdown> {
        let mut found = Vec::new();
        for (name, path) in kind.files(folder, warnings) {
            if self.admits(&path, folder.in_project, warnings) {
                match Markdown::read(name, &path) {
                    Ok(file) => found.push(file),
                    Err(error) => warnings.push(error.into()),
                }
            }
        }
        found
    }

    pub(crate) fn claude_folders(&self) -> Vec<Folder> {
        if self.claude.agents_and_commands { self.shared_folders(".claude") } else { Vec::new() }
    }

    /// Another program's folders: the user's, then the project's from the root down.
    fn shared_folders(&self, name: &str) -> Vec<Folder> {
        let home = self.env.home();
        let project = places::project_folders(&self.env, &self.place).into_iter().rev().filter(|path| *path != home);
        let parents = [(home, false)].into_iter().chain(project.map(|parent| (parent, true)));
        parents.map(|(parent, in_project)| Folder { path: parent.join(name), in_project }).collect()
    }
}
