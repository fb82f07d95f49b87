//! Finds the objects that a repository will lack once the plan has been applied.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use tempfile::TempDir;

use super::commits::Commits;
use super::common_folder;
use super::formats::SHALLOW;
use crate::changes::draft::UndoDraft;
use crate::changes::{MAX_FILE_BYTES, Version, large};
use crate::git;

/// The file in an object folder that names other folders in which git looks for objects.
const ALTERNATES: &str = "info/alternates";

impl Commits<'_> {
    /// The objects among `ids` that will be missing after the plan, or that will refer to a missing object.
    pub(super) fn missing<'a>(&self, draft: &UndoDraft<'_>, ids: impl Iterator<Item = &'a BStr>) -> HashSet<BString> {
        let ids = Vec::from_iter(ids.map(BString::from));
        if ids.is_empty() || !self.absolute.join("HEAD").exists() {
            return HashSet::new();
        }
        self.or_note_failure(self.find_missing(draft, &ids))
    }

    fn find_missing(&self, draft: &UndoDraft<'_>, ids: &[BString]) -> Result<HashSet<BString>, git::Error> {
        let shallow = self.shallow_commits(draft)?;
        // The restored objects are copied only if the present ones are not enough.
        if self.not_found(None, ids)?.is_empty() && self.walk(None, ids, &shallow).is_ok() {
            return Ok(HashSet::new());
        }
        let objects = self.eventual_objects(draft)?;
        // If a walk of no objects fails, the cause is not a missing object.
        self.walk(objects, &[], &[])?;
        let mut missing = self.not_found(objects, ids)?;
        let found: Vec<_> = ids.iter().filter(|id| !missing.contains(*id)).cloned().collect();
        missing.extend(self.incomplete(objects, &found, &shallow)?);
        Ok(missing)
    }

    /// The commits whose parents a shallow repository is allowed to lack after the plan.
    fn shallow_commits(&self, draft: &UndoDraft<'_>) -> io::Result<Vec<BString>> {
        let path = common_folder(self.folder).join(SHALLOW);
        let content = draft.eventual(&path).and_then(|version| draft.content(&path, &version));
        Ok(content.map_err(io::Error::other)?.lines().map(Into::into).collect())
    }

    /// Fails if one of `ids` refers to a missing object. The walk stops at the present refs and at `shallow`.
    fn walk(&self, objects: Option<&Path>, ids: &[BString], shallow: &[BString]) -> Result<(), git::Error> {
        let options =
            ["--objects", "--quiet", "--ignore-missing", "--missing=allow-promisor", "--stdin", "--not", "--all"];
        let excluded = shallow.iter().map(|id| BString::from(format!("^{id}")));
        let revisions: Vec<_> = ids.iter().cloned().chain(excluded).collect();
        self.git_with_objects(objects, "rev-list", &options, &revisions).map(drop)
    }

    fn not_found(&self, objects: Option<&Path>, ids: &[BString]) -> Result<HashSet<BString>, git::Error> {
        let answers = self.git_with_objects(objects, "cat-file", &["--batch-check"], ids)?;
        Ok(answers.lines().filter_map(|line| line.strip_suffix(b" missing")).map(Into::into).collect())
    }

    /// The objects among `ids` that refer to a missing one, such as a commit whose parent was pruned. Git says only
    /// whether there is any, so this halves the list until it has found them.
    fn incomplete(
        &self,
        objects: Option<&Path>,
        ids: &[BString],
        shallow: &[BString],
    ) -> Result<Vec<BString>, git::Error> {
        match self.walk(objects, ids, shallow) {
            Ok(()) => Ok(Vec::new()),
            Err(git::Error::Failed { .. }) if ids.len() <= 1 => Ok(ids.to_vec()),
            Err(git::Error::Failed { .. }) => {
                let (first, second) = ids.split_at(ids.len() / 2);
                Ok([self.incomplete(objects, first, shallow)?, self.incomplete(objects, second, shallow)?].concat())
            }
            Err(error) => Err(error),
        }
    }

    /// A temporary object folder with the present objects and the restored ones. `None` if the plan restores none.
    pub(super) fn eventual_objects(&self, draft: &UndoDraft<'_>) -> io::Result<Option<&Path>> {
        if self.eventual_objects.get().is_none() {
            let copy = copy_restored(draft, &common_folder(self.folder).join("objects"))?;
            self.eventual_objects.get_or_init(|| copy);
        }
        Ok(self.eventual_objects.get().and_then(Option::as_ref).map(TempDir::path))
    }
}

fn copy_restored(draft: &UndoDraft<'_>, objects: &Path) -> io::Result<Option<TempDir>> {
    let restored = draft.paths_in(objects).into_iter().filter_map(|path| {
        let wanted = draft.changes.get(&path).map(|(_, wanted)| wanted).filter(|wanted| wanted.is_file())?;
        Some((path.strip_prefix(objects).ok()?.to_owned(), wanted))
    });
    let restored: Vec<_> = restored.collect();
    if restored.is_empty() {
        return Ok(None);
    }
    let (copy, original) = (tempfile::tempdir()?, draft.root.join(objects));
    let mut alternates = vec![original.clone()];
    for (name, wanted) in &restored {
        let (path, target) = (objects.join(name), copy.path().join(name));
        if name == Path::new(ALTERNATES) {
            let content = draft.content(&path, wanted).map_err(io::Error::other)?;
            alternates.extend(content.lines().filter_map(|line| Some(original.join(line.to_path().ok()?))));
        } else if !name.starts_with("info") && !name.ends_with("multi-pack-index") {
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            copy_version(draft, &path, wanted, &target)?;
        }
    }
    // Git reads a pack only if its index is in the same folder, and the plan may restore just one of the two.
    let in_packs = restored.iter().map(|(name, _)| name).filter(|name| name.starts_with("pack"));
    for name in in_packs.flat_map(|name| ["pack", "idx"].map(|extension| name.with_extension(extension))) {
        if original.join(&name).exists() && !copy.path().join(&name).exists() {
            std::os::unix::fs::symlink(original.join(&name), copy.path().join(&name))?;
        }
    }
    fs::create_dir_all(copy.path().join("info"))?;
    fs::write(copy.path().join(ALTERNATES), bstr::join("\n", alternates.iter().map(|it| it.as_os_str().as_bytes())))?;
    Ok(Some(copy))
}

fn copy_version(draft: &UndoDraft<'_>, path: &Path, version: &Version, target: &Path) -> io::Result<()> {
    match version.blob().filter(|_| version.size() > MAX_FILE_BYTES) {
        Some(blob) => {
            let mut stored = large::open(draft.blobs, path, blob).map_err(io::Error::other)?;
            io::Seek::rewind(&mut stored)?;
            io::copy(&mut stored, &mut File::create(target)?).map(drop)
        }
        None => fs::write(target, draft.content(path, version).map_err(io::Error::other)?),
    }
}
