//! Gives the absolute form of a path that `read` or `edit` is judged by, for the rules whose patterns are absolute.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectRoot {
    /// The real path that the values of `read` and `edit` are relative to.
    pub path: PathBuf,
    /// If that is in a worktree, the folder that it is a copy of. A file in the copy is judged by its path there.
    pub original: Option<PathBuf>,
}

impl ProjectRoot {
    pub(super) fn absolute(&self, value: &str) -> String {
        let is_inside = !Path::new(value).starts_with("..");
        let base = self.original.as_ref().filter(|_| is_inside).unwrap_or(&self.path);
        let path = cairn_workspace::path::without_dots(&base.join(value));
        path.to_string_lossy().into_owned() + if value.ends_with('/') { "/" } else { "" }
    }
}
