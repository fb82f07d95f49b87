//! Gives the absolute form of a path that `read` or `edit` is judged by, for the rules whose patterns are absolute.

use std::path::{Component, Path, PathBuf};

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
        let mut path = self.original.as_ref().filter(|_| is_inside).unwrap_or(&self.path).clone();
        for component in Path::new(value).components() {
            match component {
                Component::ParentDir => _ = path.pop(),
                Component::CurDir => {}
                other => path.push(other),
            }
        }
        path.to_string_lossy().into_owned() + if value.ends_with('/') { "/" } else { "" }
    }
}
