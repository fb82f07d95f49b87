//! A temporary git folder with a copy of a reftable, in which git reads and changes refs without touching the original.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use tempfile::TempDir;

use super::super::formats::{HEAD, ReflogEntry, SYMBOLIC, Value, branch_named};
use super::super::reflogs::{AUTHOR_EMAIL, AUTHOR_NAME, MESSAGE};
use super::super::stash;
use crate::Environment;
use crate::git::{Error, GitCall};

/// The files of a `reftable` folder, by name.
pub(super) type Tables = BTreeMap<OsString, Vec<u8>>;

/// Copying a reflog runs git once for each entry. So of a branch's reflog, only this many of the newest are copied.
const MOST_COPIED_ENTRIES: usize = 1000;

/// A reftable's refs and stash entries.
pub(super) struct RefState {
    /// By name, including `HEAD` and refs such as `CHERRY_PICK_HEAD`.
    pub(super) values: BTreeMap<PathBuf, BString>,
    /// Without the entries whose commits git has pruned.
    pub(super) stashes: Vec<ReflogEntry>,
    pub(super) is_newest_stash_pruned: bool,
}

impl RefState {
    pub(super) fn value(&self, name: &Path) -> Value {
        self.values.get(name).cloned()
    }

    pub(super) fn branch(&self) -> Option<PathBuf> {
        branch_named(&self.value(HEAD.as_ref()))
    }

    /// The commit that is checked out.
    pub(super) fn commit(&self) -> Option<&BString> {
        self.values.get(&self.branch().unwrap_or_else(|| HEAD.into()))
    }
}

pub(super) struct TableCopy<'a> {
    environment: &'a Environment,
    folder: TempDir,
}

impl<'a> TableCopy<'a> {
    /// It has no tables yet, and sees the objects of the git folder `original`.
    pub(super) fn new(environment: &'a Environment, original: &Path) -> Result<Self, Error> {
        let format = GitCall::new(environment, original, "rev-parse").in_git_folder().args(["--show-object-format"]);
        let config = format!(
            "[core]\nrepositoryFormatVersion = 1\nlogAllRefUpdates = true\n\
             [extensions]\nrefStorage = reftable\nobjectFormat = {}\n\
             [user]\nname = {AUTHOR_NAME}\nemail = {AUTHOR_EMAIL}\n",
            format.output_blocking()?.trim().as_bstr(),
        );
        let folder = tempfile::tempdir()?;
        let path = |name| folder.path().join(name);
        fs::write(path("config"), config)?;
        fs::write(path(HEAD), "ref: refs/heads/.invalid\n")?;
        for name in ["objects/info", "refs", "reftable"] {
            fs::create_dir_all(path(name))?;
        }
        fs::write(path("objects/info/alternates"), original.join("objects").as_os_str().as_bytes())?;
        Ok(Self { environment, folder })
    }

    /// `name` is a file's path in a git folder.
    pub(super) fn add_object(&self, name: &Path, content: &[u8]) -> Result<(), Error> {
        let path = self.folder.path().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, content)?)
    }

    pub(super) fn replace_tables(&self, tables: &Tables) -> Result<(), Error> {
        let folder = self.folder.path().join("reftable");
        fs::remove_dir_all(&folder)?;
        fs::create_dir(&folder)?;
        Ok(tables.iter().try_for_each(|(name, content)| fs::write(folder.join(name), content))?)
    }

    pub(super) fn tables(&self) -> Result<Tables, Error> {
        let files = self.folder.path().join("reftable").read_dir()?;
        Ok(files
            .map(|file| file.and_then(|it| Ok((it.file_name(), fs::read(it.path())?))))
            .collect::<Result<_, _>>()?)
    }

    /// If git has pruned the newest stash, this adds an entry to the copy's stash. Replace the tables before moving refs.
    pub(super) fn read(&self) -> Result<RefState, Error> {
        let format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listed = self.git("for-each-ref").args(["--include-root-refs", format]).output_blocking()?;
        let refs = listed.lines().filter_map(|line| line.split_once_str(" "));
        let mut values: BTreeMap<_, _> =
            refs.map(|(name, value)| (PathBuf::from(OsStr::from_bytes(name)), value.into())).collect();
        values.insert(HEAD.into(), self.head()?);

        let (name, mut stashes, mut is_newest_stash_pruned) = (Path::new(stash::REF), Vec::new(), false);
        if let Some(newest) = values.get(name) {
            let found = self.git("cat-file").args(["--batch-check"]).input(newest).output_blocking()?;
            is_newest_stash_pruned = found.trim().ends_with(b"missing");
            if is_newest_stash_pruned {
                // Git lists no reflog whose ref names a missing commit.
                self.set(name, &Some(self.empty_commit()?), MESSAGE)?;
                stashes = self.reflog(name)?;
                stashes.pop();
            } else {
                stashes = self.reflog(name)?;
                // The ref remains when its reflog has expired.
                if stashes.last().is_none_or(|last| last.commit != *newest) {
                    let details = format!("{AUTHOR_NAME} <{AUTHOR_EMAIL}> 0 +0000\t{MESSAGE}").into();
                    stashes.push(ReflogEntry { commit: newest.clone(), details });
                }
            }
        }
        Ok(RefState { values, stashes, is_newest_stash_pruned })
    }

    /// This also works on a branch that has no commit yet, which `for-each-ref` leaves out.
    fn head(&self) -> Result<BString, Error> {
        match self.git("symbolic-ref").args(["--quiet", "--no-recurse", HEAD]).output_blocking() {
            Ok(branch) => Ok([SYMBOLIC, branch.trim()].concat().into()),
            Err(Error::Failed { code: Some(1), .. }) => {
                Ok(self.git("rev-parse").args([HEAD]).output_blocking()?.trim().into())
            }
            Err(error) => Err(error),
        }
    }

    fn empty_commit(&self) -> Result<BString, Error> {
        let tree = self.git("mktree").output_blocking()?;
        Ok(self.git("commit-tree").args([OsStr::from_bytes(tree.trim())]).output_blocking()?.trim().into())
    }

    /// Oldest first, without the entries whose commits git has pruned.
    pub(super) fn reflog(&self, name: &Path) -> Result<Vec<ReflogEntry>, Error> {
        let format = "--format=%H%x00%gn <%ge>%x00%gd%x00%gs";
        let options = ["--walk-reflogs", "--no-show-signature", "--encoding=UTF-8", "--date=raw", format];
        let listed = self.git("log").args(options).args([name]).args(["--"]).output_blocking()?;
        let entry = |line: &[u8]| {
            let [commit, author, selector, message] = line.splitn_str(4, "\0").collect::<Vec<_>>().try_into().ok()?;
            let time = selector.rsplit_once_str("@{")?.1.strip_suffix(b"}")?;
            Some(ReflogEntry { commit: commit.into(), details: [author, b" ", time, b"\t", message].concat().into() })
        };
        Ok(listed.lines().rev().filter_map(entry).collect())
    }

    /// Moves a ref to the commit of each entry in turn, so that its reflog gets these entries.
    pub(super) fn add_entries(&self, name: &Path, entries: &[ReflogEntry]) -> Result<(), Error> {
        let is_stash = name == Path::new(stash::REF);
        for entry in entries.iter().skip(if is_stash { 0 } else { entries.len().saturating_sub(MOST_COPIED_ENTRIES) }) {
            let (signature, message) = entry.details.split_once_str("\t").unwrap_or_default();
            let (author, rest) = signature.split_once_str(" <").unwrap_or_default();
            let (email, time) = rest.split_once_str("> ").unwrap_or_default();
            let call = self.git("update-ref").committer([author, email, &[b"@", time].concat()].map(OsStr::from_bytes));
            let call = call.args(["--no-deref", "--create-reflog"]);
            let call = if message.is_empty() { call } else { call.args(["-m"]).args([OsStr::from_bytes(message)]) };
            call.args([name.as_os_str(), OsStr::from_bytes(&entry.commit)]).output_blocking()?;
        }
        Ok(())
    }

    /// Sets or deletes one ref. `message` is for its reflog.
    pub(super) fn set(&self, name: &Path, value: &Value, message: &str) -> Result<(), Error> {
        let (git, options) = (|command| self.git(command), ["--no-deref", "-m", message]);
        let name = name.as_os_str();
        let call = match value.as_ref().map(|value| (value, value.strip_prefix(SYMBOLIC))) {
            None => git("update-ref").args(["--no-deref", "-d"]).args([name]),
            Some((_, Some(target))) => {
                git("symbolic-ref").args(["-m", message]).args([name, OsStr::from_bytes(target)])
            }
            Some((id, None)) => git("update-ref").args(options).args([name, OsStr::from_bytes(id)]),
        };
        call.output_blocking().map(drop)
    }

    fn git(&self, command: &'static str) -> GitCall<'_> {
        GitCall::new(self.environment, self.folder.path(), command).in_git_folder()
    }
}
