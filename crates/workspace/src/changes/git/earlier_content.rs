//! Finds the commits that hold the earlier content of a file which the undo leaves.
//!
//! If a command moved uncommitted work into a stash or onto a branch, and the file cannot get that work back, then
//! removing the stash or the branch would leave the work in no file and no ref.
//!
//! Git may store a file in another form than it has on the disk. A clean filter is a program that the repository names,
//! so it is never run here. The forms for line endings and Git LFS are computed. Under any other conversion, every
//! version of the file counts as its earlier content, unless that content is found in a commit that stays.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use sha2::{Digest, Sha256};

use super::commits::{Commits, EarlierContents};
use super::{History, common_folder};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, MAX_FILE_BYTES, Reason, Version, read};
use crate::git::{self, GitCall, Repository};
use crate::path;

/// The attributes that make git convert more than a file's line endings.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

impl Commits<'_> {
    pub(super) fn why_stash_is_needed(&self, draft: &UndoDraft<'_>, commit: &BStr) -> Option<Reason> {
        self.why_needed(draft, commit, &[format!("^{commit}^").into()])
    }

    /// Why `commit` must stay reachable, if it must. `staying` excludes the commits that stay reachable anyway.
    pub(super) fn why_needed(&self, draft: &UndoDraft<'_>, commit: &BStr, staying: &[BString]) -> Option<Reason> {
        let earlier = self.earlier_contents(draft);
        if earlier.ids.is_empty() {
            return None;
        }
        let revisions = [&[commit.into()], staying].concat();
        let converted = self.or_note_failure(self.converted_and_uncommitted(earlier, staying));
        let names = if converted.is_empty() { "--no-object-names" } else { "--object-names" };
        let options = ["--objects", names, "--missing=allow-any"];
        let objects = self.or_note_failure(self.rev_list(draft, &options, &revisions));
        let held = objects.lines().find_map(|line| {
            let (id, name) = line.split_once_str(" ").unwrap_or((line, b""));
            earlier.ids.get(id.as_bstr()).or_else(|| converted.get(name.as_bstr()))
        });
        held.cloned().map(Reason::HoldsEarlierContent)
    }

    /// The converted files, without those whose earlier contents are all in the commits that `staying` excludes.
    fn converted_and_uncommitted(
        &self,
        earlier: &EarlierContents,
        staying: &[BString],
    ) -> Result<HashMap<BString, PathBuf>, git::Error> {
        let mut converted = earlier.converted.clone();
        if converted.is_empty() {
            return Ok(converted);
        }
        let commits = staying.iter().filter_map(|it| it.strip_prefix(b"^"));
        let files = commits.flat_map(|commit| converted.keys().map(move |name| [commit, b":", name].concat().into()));
        let found = self.git("cat-file", &["--batch-check=%(objectname)"], &files.collect::<Vec<_>>())?;
        let committed: HashSet<_> = found.lines().collect();
        let uncommitted = earlier.versions.iter().filter(|(_, ids)| !ids.iter().any(|id| committed.contains(&id[..])));
        let uncommitted: HashSet<_> = uncommitted.map(|(path, _)| path).collect();
        converted.retain(|_, path| uncommitted.contains(path));
        Ok(converted)
    }

    pub(super) fn earlier_contents(&self, draft: &UndoDraft<'_>) -> &EarlierContents {
        self.earlier_contents.get_or_init(|| self.or_note_failure(self.hash_earlier_contents(draft)))
    }

    fn hash_earlier_contents(&self, draft: &UndoDraft<'_>) -> Result<EarlierContents, git::Error> {
        let versions = self.unrestored_versions(draft);
        if versions.is_empty() || !self.absolute.join("HEAD").exists() {
            return Ok(EarlierContents::default());
        }
        let (folder, mut copies, mut paths, mut counts) = (tempfile::tempdir()?, Vec::new(), Vec::new(), Vec::new());
        for (path, version) in versions {
            let content = match draft.content(path, version) {
                // The file's own row in the report says that its content is lost.
                Err(Error::Missing { .. }) => continue,
                content => content.map_err(std::io::Error::other)?,
            };
            let with_lf = content.contains_str("\r\n").then(|| content.replace("\r\n", "\n"));
            let forms: Vec<_> = [lfs_pointer(&content), content].into_iter().chain(with_lf).collect();
            paths.push(path.to_owned());
            counts.push(forms.len());
            for content in forms {
                let copy = folder.path().join(copies.len().to_string());
                std::fs::write(&copy, content)?;
                copies.push(BString::from(copy.as_os_str().as_bytes()));
            }
        }
        let ids = self.git("hash-object", &["--no-filters", "--stdin-paths"], &copies)?;
        let converted = self.converted(draft.root, &paths)?;
        let mut ids = ids.lines().map(BString::from);
        let forms = counts.into_iter().map(|count| ids.by_ref().take(count).collect::<Vec<_>>());
        let versions: Vec<_> = paths.into_iter().zip(forms).collect();
        let ids = versions.iter().flat_map(|(path, ids)| ids.iter().map(|id| (id.clone(), path.clone()))).collect();
        Ok(EarlierContents { ids, versions, converted })
    }

    /// Those of `paths` that have an attribute in [`CONVERSIONS`], other than the filter of Git LFS.
    fn converted(&self, root: &Path, paths: &[PathBuf]) -> Result<HashMap<BString, PathBuf>, git::Error> {
        // By working tree, its git folder and its files.
        let mut trees = HashMap::<PathBuf, (PathBuf, HashMap<BString, &PathBuf>)>::new();
        let common = path::real(&root.join(common_folder(self.folder)))?;
        for path in paths {
            let whole = root.join(path);
            let found = whole.ancestors().skip(1).find(|folder| folder.is_dir()).and_then(Repository::discover);
            if let Some(repository) = found.filter(|it| it.common_dir() == common)
                && let Ok(name) = whole.strip_prefix(repository.root())
            {
                let tree = trees.entry(repository.root().into());
                let (_, files) = tree.or_insert_with(|| (repository.git_dir().into(), HashMap::new()));
                files.insert(name.as_os_str().as_bytes().into(), path);
            }
        }
        let mut converted = HashMap::new();
        for (tree, (git_folder, files)) in trees {
            let input: Vec<u8> = files.keys().flat_map(|name| name.iter().copied().chain([0])).collect();
            let call = GitCall::new(self.environment, &tree, "check-attr").with_git_folder(&git_folder);
            let output = call.args(["-z", "--stdin"]).args(CONVERSIONS).input(&input).output_blocking()?;
            let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
            for [name, _, value] in fields.as_chunks().0 {
                if !matches!(*value, b"unspecified" | b"unset" | b"lfs") {
                    converted.extend(files.get(name.as_bstr()).map(|path| (BString::from(*name), (*path).clone())));
                }
            }
        }
        Ok(converted)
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

/// What git stores for `content` under Git LFS.
fn lfs_pointer(content: &[u8]) -> Vec<u8> {
    let (hash, size) = (Sha256::digest(content), content.len());
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash:x}\nsize {size}\n").into_bytes()
}
