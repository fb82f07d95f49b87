//! Keeps the full output of truncated results in files, until they are old or their session is deleted.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cairn_protocol::{SessionId, fingerprint};
use cairn_workspace::file::{create_private_folder, if_found};

const PREFIX: &str = "tool_";
/// Saved outputs are deleted at this age, or sooner, oldest first, to keep their folder within this size.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const LARGEST_FOLDER: u64 = 512 << 20;

/// One session's files, in a folder that all sessions share.
#[derive(Clone, Debug)]
pub struct SavedOutputs {
    /// It need not exist.
    pub folder: PathBuf,
    session: u64,
}

impl SavedOutputs {
    pub fn new(folder: PathBuf, session: &SessionId) -> Self {
        Self { folder, session: fingerprint([session.as_str()]) }
    }

    /// A new file that only the user can read.
    pub(crate) fn create(&self) -> io::Result<(File, PathBuf)> {
        create_private_folder(&self.folder)?;
        Self::prune(&self.folder)?;
        Ok(tempfile::Builder::new().prefix(&self.prefix()).tempfile_in(&self.folder)?.keep()?)
    }

    /// Deletes the session's files.
    pub fn delete(&self) -> io::Result<()> {
        let files = starting_with(&self.folder, &self.prefix())?;
        files.iter().try_for_each(|file| if_found(fs::remove_file(file.path())).map(drop))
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
        Ok(())
    }

    fn prefix(&self) -> String {
        format!("{PREFIX}{:016x}", self.session)
    }
}

fn starting_with(folder: &Path, prefix: &str) -> io::Result<Vec<DirEntry>> {
    let mut entries = if_found(folder.read_dir())?.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    Ok(entries)
}
