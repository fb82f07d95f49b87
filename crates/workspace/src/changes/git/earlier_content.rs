//! Finds the commits that hold the earlier content of a file which the undo leaves.
//!
//! If a command moved uncommitted work into a stash or onto a branch, and the file cannot get that work back, then
//! removing the stash or the branch would leave the work in no file and no ref.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};

use super::History;
use super::commits::{Commits, EarlierContents};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, MAX_FILE_BYTES, Reason, Version, read};
use crate::git;

impl Commits<'_> {
    pub(super) fn why_stash_is_needed(&self, draft: &UndoDraft<'_>, commit: &BStr) -> Option<Reason> {
        self.why_needed(draft, commit, &[format!("^{commit}^").into()])
    }

    /// Why `commit` must stay reachable, if it must. `staying` excludes the commits that stay reachable anyway.
    pub(super) fn why_needed(&self, draft: &UndoDraft<'_>, commit: &BStr, staying: &[BString]) -> Option<Reason> {
        let earlier = self.earlier_contents(draft);
        if earlier.is_empty() {
            return None;
        }
        let revisions = [&[commit.into()], staying].concat();
        let options = ["--objects", "--no-object-names", "--missing=allow-any"];
        let objects = self.or_note_failure(self.rev_list(draft, &options, &revisions));
        objects.lines().find_map(|id| earlier.get(id.as_bstr())).cloned().map(Reason::HoldsEarlierContent)
    }

    pub(super) fn earlier_contents(&self, draft: &UndoDraft<'_>) -> &EarlierContents {
        self.earlier_contents.get_or_init(|| self.or_note_failure(self.hash_earlier_contents(draft)))
    }

    fn hash_earlier_contents(&self, draft: &UndoDraft<'_>) -> Result<EarlierContents, git::Error> {
        let versions = self.unrestored_versions(draft);
        if versions.is_empty() || !self.absolute.join("HEAD").exists() {
            return Ok(EarlierContents::new());
        }
        let (folder, mut copies, mut paths) = (tempfile::tempdir()?, Vec::new(), Vec::new());
        for (path, version) in versions {
            let content = match draft.content(path, version) {
                // The file's own row in the report says that its content is lost.
                Err(Error::Missing { .. }) => continue,
                content => content.map_err(std::io::Error::other)?,
            };
            // Git may have converted the line endings.
            let converted = content.contains_str("\r\n").then(|| content.replace("\r\n", "\n"));
            for content in [content].into_iter().chain(converted) {
                let copy = folder.path().join(copies.len().to_string());
                std::fs::write(&copy, content)?;
                copies.push(BString::from(copy.as_os_str().as_bytes()));
                paths.push(path.to_owned());
            }
        }
        let ids = self.git("hash-object", &["--no-filters", "--stdin-paths"], &copies)?;
        Ok(ids.lines().map(BString::from).zip(paths).collect())
    }

    /// The versions that someone else gave to a file, that the changes replaced, and that the plan does not restore.
    fn unrestored_versions<'d>(&'d self, draft: &'d UndoDraft<'_>) -> Vec<(&'d Path, &'d Version)> {
        let (mut found, mut kept) = (Vec::new(), History::new());
        draft.kept.iter().for_each(|change| kept.entry(&change.path).or_default().push(change));
        let left = draft.left.keys().filter_map(|path| Some((&**path, self.history.get(&**path)?.clone())));
        for (path, changes) in left.chain(kept).filter(|(path, _)| path.iter().all(|name| name != ".git")) {
            let eventual = match draft.changes.get(path) {
                Some((_, wanted)) => wanted.blob(),
                None => read::at(draft.root, path).ok().and_then(|(present, _)| present.blob()),
            };
            let runs = changes.chunk_by(|earlier, later| earlier.after == later.before);
            let versions = runs.filter_map(|run| Some(&run.first()?.before));
            let lost = versions.filter(|it| (1..=MAX_FILE_BYTES).contains(&it.size()) && it.blob() != eventual);
            found.extend(lost.map(|version| (path, version)));
        }
        found
    }
}
