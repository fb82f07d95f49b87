//! A temporary git folder with a copy of a reftable, in which git reads and changes refs without touching the original.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use tempfile::TempDir;

use super::super::reflogs::{AUTHOR_EMAIL, AUTHOR_NAME};
use super::super::refs::{HEAD, SYMBOLIC, Value};
use super::super::stash::{self, Stash};
use crate::Environment;
use crate::git::{Error, GitCall};

/// The files of a `reftable` folder, by name.
pub(super) type Tables = BTreeMap<OsString, Vec<u8>>;

/// What a reftable holds, without its other reflogs.
pub(super) struct RefState {
    /// By name, including `HEAD`.
    pub(super) values: BTreeMap<PathBuf, BString>,
    /// Their details are their messages.
    pub(super) stashes: Vec<Stash>,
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
             [committer]\nname = {AUTHOR_NAME}\nemail = {AUTHOR_EMAIL}\n",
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

    pub(super) fn read(&self) -> Result<RefState, Error> {
        let format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listed = self.git("for-each-ref").args([format]).output_blocking()?;
        let refs = listed.lines().filter_map(|line| line.split_once_str(" "));
        let mut values: BTreeMap<_, _> =
            refs.map(|(name, value)| (PathBuf::from(OsStr::from_bytes(name)), value.into())).collect();
        values.insert(HEAD.into(), head(self.environment, self.folder.path())?);

        let mut stashes = Vec::new();
        if values.contains_key(Path::new(stash::REF)) {
            let options = ["--walk-reflogs", "--no-show-signature", "--format=%H %gs", stash::REF, "--"];
            let listed = self.git("log").args(options).output_blocking()?;
            let entries = listed.lines().rev().filter_map(|line| line.split_once_str(" "));
            stashes.extend(entries.map(|(commit, message)| Stash { commit: commit.into(), details: message.into() }));
        }
        Ok(RefState { values, stashes })
    }

    /// Sets or deletes one ref. `message` is for its reflog.
    pub(super) fn set(&self, name: &Path, value: &Value, message: &[u8]) -> Result<(), Error> {
        let (name, message) = (name.as_os_str(), OsStr::from_bytes(message));
        let call = match value.as_ref().map(|value| (value, value.strip_prefix(SYMBOLIC))) {
            None => self.git("update-ref").args(["--no-deref", "-d"]).args([name]),
            Some((_, Some(target))) => {
                self.git("symbolic-ref").args(["-m"]).args([message, name, OsStr::from_bytes(target)])
            }
            Some((id, None)) => {
                let options = ["--no-deref", "--create-reflog", "-m"];
                self.git("update-ref").args(options).args([message, name, OsStr::from_bytes(id)])
            }
        };
        call.output_blocking().map(drop)
    }

    fn git(&self, command: &'static str) -> GitCall<'_> {
        GitCall::new(self.environment, self.folder.path(), command).in_git_folder()
    }
}

/// The value of `HEAD` in the git folder `folder`.
pub(super) fn head(environment: &Environment, folder: &Path) -> Result<BString, Error> {
    let git = |command| GitCall::new(environment, folder, command).in_git_folder();
    match git("symbolic-ref").args(["--quiet", "--no-recurse", HEAD]).output_blocking() {
        Ok(branch) => Ok([SYMBOLIC, branch.trim()].concat().into()),
        Err(Error::Failed { code: Some(1), .. }) => Ok(git("rev-parse").args([HEAD]).output_blocking()?.trim().into()),
        Err(error) => Err(error),
    }
}
