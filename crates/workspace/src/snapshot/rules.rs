//! The ignore rules in force in a folder.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::read;

pub(super) const GIT_FOLDER: &str = ".git";

/// The later one wins.
const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];
const MAX_RULE_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Rules(Option<Arc<Layer>>);

struct Layer {
    folder: PathBuf,
    matcher: Gitignore,
    outer: Rules,
}

impl Rules {
    /// Whether a change to a file of this name can change the rules.
    pub(super) fn depend_on(name: &OsStr) -> bool {
        name == GIT_FOLDER || RULE_FILES.iter().any(|file| name == *file)
    }

    /// The rules inside `path`, a folder that is open as `folder` and holds the sorted `names`.
    pub(super) fn enter(&self, path: &Path, folder: &OwnedFd, names: &[Box<OsStr>]) -> Self {
        let holds = |wanted: &str| names.binary_search_by(|name| (**name).cmp(OsStr::new(wanted))).is_ok();
        // As in git, a nested repository has only its own rules.
        let outer = if holds(GIT_FOLDER) { Self::default() } else { self.clone() };
        if !RULE_FILES.into_iter().any(holds) {
            return outer;
        }
        // A rule that cannot be read or parsed ignores nothing, so more is covered rather than less.
        let mut builder = GitignoreBuilder::new(".");
        for file in RULE_FILES {
            let content = read::content(folder, file.as_ref(), 0, MAX_RULE_BYTES).unwrap_or_default();
            for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
                if let Err(error) = builder.add_line(None, line) {
                    tracing::debug!(%error, folder = %path.display(), "passing over an ignore rule");
                }
            }
        }
        match builder.build() {
            Ok(matcher) => Self(Some(Arc::new(Layer { folder: path.to_owned(), matcher, outer }))),
            Err(error) => {
                tracing::warn!(%error, folder = %path.display(), "passing over a folder's ignore rules");
                outer
            }
        }
    }

    pub(super) fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(self.0.as_deref(), |layer| layer.outer.0.as_deref())
            .map(|layer| layer.matcher.matched(path.strip_prefix(&layer.folder).unwrap_or(path), is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
