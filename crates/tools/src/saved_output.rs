//! Keeps the full output of truncated results in files, until they are old or their sessions are deleted.
//!
//! A file's name starts with a hash of the session that made it. Once a fork names the file too, each session that uses
//! it has a *reference*: an empty file, whose name is made of the session's hash and the output's name.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cairn_protocol::{SessionId, fingerprint};
use cairn_workspace::file::{create_private_folder, if_found, private_options};

const PREFIX: &str = "tool_";
const REFERENCE_PREFIX: &str = "ref_";
/// Saved outputs are deleted at this age, or sooner, oldest first, to keep their folder within this size.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const LARGEST_FOLDER: u64 = 512 << 20;

/// One session's files, in a folder that all sessions share.
#[derive(Clone, Debug)]
pub struct SavedOutputs {
    /// It need not exist.
    pub folder: PathBuf,
    /// A hash of the session's id, in hexadecimal.
    session: String,
}

impl SavedOutputs {
    pub fn new(folder: PathBuf, session: &SessionId) -> Self {
        Self { folder, session: format!("{:016x}", fingerprint([session.as_str()])) }
    }

    /// Makes a new file that only the user can read. If `write` fails, the file is removed.
    pub(crate) fn save(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<PathBuf> {
        create_private_folder(&self.folder)?;
        Self::prune(&self.folder)?;
        let mut file = tempfile::Builder::new().prefix(&self.prefix()).tempfile_in(&self.folder)?;
        write(file.as_file_mut())?;
        Ok(file.keep()?.1)
    }

    /// A file without a name, for output that hooks may still redact. No tool can read it, and a crash removes it.
    pub(crate) fn unnamed_file(&self) -> io::Result<File> {
        create_private_folder(&self.folder)?;
        tempfile::tempfile_in(&self.folder)
    }

    /// The file names of the saved outputs that `text` may mention.
    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        text.match_indices(PREFIX).map(|(at, _)| {
            let rest = text[at + PREFIX.len()..].bytes().take_while(u8::is_ascii_alphanumeric).count();
            &text[at..at + PREFIX.len() + rest]
        })
    }

    /// Keeps these outputs for this session too. Names of files that do not exist are ignored.
    pub fn keep(&self, names: &BTreeSet<String>) -> io::Result<()> {
        let references = references(&self.folder)?;
        for name in names.iter().filter(|name| self.folder.join(name).is_file()) {
            // A file without references belongs to the session that made it.
            if references.iter().all(|reference| reference.output != *name)
                && let Some(maker) = name.get(PREFIX.len()..self.prefix().len())
            {
                self.add_reference(maker, name)?;
            }
            self.add_reference(&self.session, name)?;
        }
        Ok(())
    }

    /// Deletes the files that the session made or kept, except those that another session uses.
    pub fn delete(&self) -> io::Result<()> {
        let (own, others): (Vec<_>, Vec<_>) =
            references(&self.folder)?.into_iter().partition(|reference| reference.session == self.session);
        let made = starting_with(&self.folder, &self.prefix())?.into_iter().map(|file| file.path());
        for file in made.chain(own.iter().map(|reference| self.folder.join(&reference.output))) {
            if !others.iter().any(|reference| file.ends_with(&reference.output)) {
                remove(&file)?;
            }
        }
        for reference in &own {
            remove(&reference.path)?;
            // A file that only its maker uses needs no reference.
            if let [last] = others.iter().filter(|other| other.output == reference.output).collect::<Vec<_>>()[..]
                && last.output.starts_with(&format!("{PREFIX}{}", last.session))
            {
                remove(&last.path)?;
            }
        }
        Ok(())
    }

    /// Deletes the files of any session that are too old, or that do not fit the folder's limit.
    pub fn prune(folder: &Path) -> io::Result<()> {
        let describe = |entry: &DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), entry.path()))
        };
        let mut files: Vec<_> = starting_with(folder, PREFIX)?.iter().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (age, size, path) in files {
            total += size;
            if (age > KEPT_FOR || total > LARGEST_FOLDER)
                && let Err(error) = fs::remove_file(&path)
            {
                tracing::debug!(%error, ?path, "could not delete a saved result");
            }
        }
        for reference in references(folder)? {
            if !folder.join(&reference.output).try_exists()? {
                remove(&reference.path)?;
            }
        }
        Ok(())
    }

    fn prefix(&self) -> String {
        format!("{PREFIX}{}", self.session)
    }

    fn add_reference(&self, session: &str, output: &str) -> io::Result<()> {
        private_options().create(true).open(self.folder.join(format!("{REFERENCE_PREFIX}{session}_{output}"))).map(drop)
    }
}

struct Reference {
    path: PathBuf,
    session: String,
    /// The name of the output's file.
    output: String,
}

fn references(folder: &Path) -> io::Result<Vec<Reference>> {
    let parse = |entry: &DirEntry| {
        let name = entry.file_name();
        let (session, output) = name.to_str()?.strip_prefix(REFERENCE_PREFIX)?.split_once('_')?;
        Some(Reference { path: entry.path(), session: session.to_owned(), output: output.to_owned() })
    };
    Ok(starting_with(folder, REFERENCE_PREFIX)?.iter().filter_map(parse).collect())
}

fn remove(file: &Path) -> io::Result<()> {
    if_found(fs::remove_file(file)).map(drop)
}

fn starting_with(folder: &Path, prefix: &str) -> io::Result<Vec<DirEntry>> {
    let mut entries = if_found(folder.read_dir())?.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    Ok(entries)
}
