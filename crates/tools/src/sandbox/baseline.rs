//! Without a guard, changes to protected files are found after the command, and the user is asked whether to keep them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use cairn_workspace::file;
use tokio_util::sync::CancellationToken;

use super::guard::LARGEST_CONFIG;
use super::is_under;
use super::protected::{Protected, Protection};
use crate::{Asker, Context};

const MOST_FILES: usize = 1000;

#[derive(PartialEq)]
enum Content {
    File(Vec<u8>, fs::Permissions),
    Link(PathBuf),
}

/// The protected files that a command could write, as they were before it.
pub(super) struct Baseline {
    protected: Protected,
    places: Vec<PathBuf>,
    before: BTreeMap<PathBuf, Content>,
    context: Context,
    asker: Option<Arc<dyn Asker>>,
}

impl Baseline {
    pub(super) fn take(context: &Context, writable: &[PathBuf]) -> Self {
        let (asker, context) = (context.host.asker(&context.policy), context.detached());
        let protected = Protected::new(&context, |folder| is_under(folder, writable));
        let places = protected.places().filter(|place| is_under(place, writable)).collect();
        let mut baseline = Self { protected, places, before: BTreeMap::new(), context, asker };
        baseline.before = baseline.read();
        baseline
    }

    fn read(&self) -> BTreeMap<PathBuf, Content> {
        let (mut ahead, mut found) = (self.places.clone(), BTreeMap::new());
        while let Some(path) = ahead.pop().filter(|_| found.len() < MOST_FILES) {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let content = if self.protected.kind_of(&path).is_none() || path.ends_with("node_modules") {
                None
            } else if metadata.is_dir() {
                ahead.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
                None
            } else if metadata.is_symlink() {
                path.read_link().ok().map(Content::Link)
            } else {
                let bytes = file::read(&path, LARGEST_CONFIG).ok().flatten();
                bytes.map(|bytes| Content::File(bytes, metadata.permissions()))
            };
            found.extend(content.map(|content| (path, content)));
        }
        found
    }

    /// Blocks while the user is asked. Reverts each change that they refuse, and returns a sentence about it.
    pub(super) fn review(self, waiting: &CancellationToken) -> Vec<String> {
        let mut notes = Vec::new();
        let now = self.read();
        for path in self.before.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (self.before.get(path), now.get(path));
            let Some(kind) = self.protected.kind_of(path).filter(|_| before != after) else { continue };
            let settings = match (before, after) {
                (_, None) => (kind == Protection::Config && path.symlink_metadata().is_err()).then(Vec::new),
                (None, Some(Content::File(after, _))) if kind == Protection::GitConfig => {
                    self.protected.new_git_programs(b"", after)
                }
                (Some(Content::File(before, _)), Some(Content::File(after, _))) if kind == Protection::GitConfig => {
                    self.protected.new_git_programs(before, after)
                }
                _ => Some(Vec::new()),
            };
            let Some(settings) = settings else { continue };
            let need = kind.need(path, &settings, &self.context);
            let reason = need.metadata["reason"].as_str().unwrap_or_default().to_owned()
                + " It has changed while the command ran, and is put back unless you agree.";
            if self.asker.as_ref().is_some_and(|asker| asker.allows(need.with("reason", reason), waiting)) {
                continue;
            }
            let outcome = match self.put_back(path, before, after) {
                Ok(Some(copy)) => format!("was moved to {}", copy.display()),
                Ok(None) => "was taken back".to_owned(),
                Err(error) => format!("could not be taken back: {error}"),
            };
            notes.push(format!("The change to {} was not agreed to, and {outcome}.", path.display()));
        }
        notes
    }

    /// Restores `before`. Returns the path at which a copy of `after` was saved.
    fn put_back(&self, path: &Path, before: Option<&Content>, after: Option<&Content>) -> io::Result<Option<PathBuf>> {
        let copy = after.map(|after| self.move_aside(path, after)).transpose()?;
        path.parent().map(fs::create_dir_all).transpose()?;
        match before {
            Some(Content::File(bytes, mode)) => {
                fs::write(path, bytes).and_then(|()| fs::set_permissions(path, mode.clone()))?
            }
            Some(Content::Link(target)) => file::symlink(target, path)?,
            None => {}
        }
        Ok(copy)
    }

    /// Moves the refused version into the tool output folder, since the user may have made the change themselves.
    fn move_aside(&self, path: &Path, content: &Content) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.context.saved_outputs.folder)?;
        let (_, copy) =
            tempfile::Builder::new().prefix("refused-").tempfile_in(&self.context.saved_outputs.folder)?.keep()?;
        match content {
            Content::File(bytes, _) => fs::write(&copy, bytes)?,
            Content::Link(target) => fs::write(&copy, target.as_os_str().as_encoded_bytes())?,
        }
        fs::remove_file(path).map(|()| copy)
    }
}
