//! Finds which changed paths are inside a git folder, and what git uses each of them for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::changes::Change;

/// A folder is checked for being a git folder when a changed path has one of these names directly inside it.
const LANDMARKS: [&str; 7] = ["HEAD", "index", "logs", "objects", "packed-refs", "refs", "reftable"];

/// What git uses a path in its folder for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// An object, or another file that is named by its content and that a later commit or index may need.
    Object,
    Shallow,
    Ref,
    PackedRefs,
    Reflog,
    /// Anything under `reftable`, where newer repositories keep all their refs and reflogs.
    Reftable,
    Head,
    Index,
    /// What a person edits: the config, hooks and excludes.
    Setting,
    /// Git's internal state, such as `ORIG_HEAD`, a lock or the progress of a rebase.
    Other,
}

/// The git folders that some changes touch. Their paths are relative or absolute as those of the changes are.
pub(crate) struct GitFolders(pub(super) BTreeSet<PathBuf>);

impl GitFolders {
    pub(crate) fn find(root: &Path, changes: &[Change]) -> Self {
        let changed: HashSet<&Path> = changes.iter().map(|change| &*change.path).collect();
        // A deleted git folder is recognised by the files that were deleted from it.
        let holds = |folder: &Path, name| {
            let path = folder.join(name);
            changed.contains(&*path) || root.join(path).exists()
        };
        let is_git_folder = |folder: &Path| {
            folder.ends_with(".git")
                || (holds(folder, "HEAD")
                    && (holds(folder, "commondir") || (holds(folder, "objects") && holds(folder, "refs"))))
        };
        let mut verdicts = HashMap::new();
        for path in changes.iter().flat_map(|change| change.path.ancestors()) {
            if let Some(folder) = path.parent()
                && (folder.ends_with(".git") || LANDMARKS.iter().any(|name| path.ends_with(name)))
            {
                verdicts.entry(folder).or_insert_with(|| is_git_folder(folder));
            }
        }
        Self(verdicts.into_iter().filter(|(_, is_one)| *is_one).map(|(folder, _)| folder.to_owned()).collect())
    }

    pub(crate) fn hold(&self, path: &Path) -> bool {
        self.role(path).is_some()
    }

    /// The innermost git folder that is or contains `path`, the path relative to that folder, and the path's role.
    pub(super) fn role<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'a Path, Role)> {
        let folder = path.ancestors().take_while(|_| !self.0.is_empty()).find(|folder| self.0.contains(*folder))?;
        let name = path.strip_prefix(folder).ok()?;
        let role = match name.iter().next().and_then(|first| first.to_str()) {
            _ if name.extension().is_some_and(|extension| extension == "lock") => Role::Other,
            Some("objects") => Role::Object,
            Some("lfs") if name.starts_with("lfs/objects") => Role::Object,
            Some(first) if first.starts_with("sharedindex.") => Role::Object,
            Some("shallow") => Role::Shallow,
            Some("refs") => Role::Ref,
            Some("packed-refs") => Role::PackedRefs,
            Some("logs") => Role::Reflog,
            Some("reftable") => Role::Reftable,
            Some("HEAD") => Role::Head,
            Some("index") => Role::Index,
            Some("config" | "config.worktree" | "hooks") => Role::Setting,
            Some("info") if !name.ends_with("refs") => Role::Setting,
            _ => Role::Other,
        };
        Some((folder, name, role))
    }
}
