//! Keeps archived sessions in compressed JSONL files beside the database.

mod restore;
mod write;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cairn_protocol::SessionId;
use cairn_workspace::file::if_found;

pub use self::restore::Restored;
use crate::{Result, Store, StoreError, files};

const EXTENSION: &str = ".jsonl.zst";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    pub session: SessionId,
    pub path: PathBuf,
    /// Includes the large files in the folder beside it.
    pub bytes: u64,
}

impl Store {
    /// The archives, sorted by session id.
    pub fn archives(&self) -> Result<Vec<Archive>> {
        let folder = self.archive_folder();
        Ok(if_found(list(&folder)).map_err(|error| StoreError::io(&folder, &error))?.unwrap_or_default())
    }

    /// The archives that cannot be read to their end, or that fail their checksums.
    pub fn damaged_archives(&self) -> Result<Vec<Archive>> {
        let decode = |path: &Path| io::copy(&mut zstd::Decoder::new(File::open(path)?)?, &mut io::sink());
        // An archive that is gone has been restored meanwhile.
        let is_damaged = |archive: &Archive| !if_found(decode(&archive.path)).is_ok_and(|length| length != Some(0));
        Ok(self.archives()?.into_iter().filter(is_damaged).collect())
    }

    fn archive_folder(&self) -> PathBuf {
        self.folder().join("archive")
    }

    fn archive_path(&self, id: &SessionId) -> PathBuf {
        self.archive_folder().join(format!("{id}{EXTENSION}"))
    }
}

/// The folder for an archive's large files: `ID.files` beside `ID.jsonl.zst`.
fn files_beside(archive: &Path) -> PathBuf {
    archive.with_extension("").with_extension("files")
}

/// Removes an archive. Its large files are deleted first, so that a crash in between leaves no orphaned folder.
fn remove(archive: &Path) -> io::Result<()> {
    if_found(fs::remove_dir_all(files_beside(archive)))?;
    fs::remove_file(archive)
}

fn size(archive: &Path) -> io::Result<u64> {
    let large = files::paths_in(&files_beside(archive))?;
    large.iter().map(PathBuf::as_path).chain([archive]).map(|file| Ok(file.metadata()?.len())).sum()
}

fn list(folder: &Path) -> io::Result<Vec<Archive>> {
    let mut archives = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(session) = entry.file_name().to_str().and_then(|name| name.strip_suffix(EXTENSION)?.parse().ok()) {
            archives.push(Archive { session, path: entry.path(), bytes: size(&entry.path())? });
        }
    }
    archives.sort_by(|one, other| one.session.cmp(&other.session));
    Ok(archives)
}
