//! Keeps archived sessions in compressed JSONL files beside the database.

mod restore;
mod write;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use cairn_protocol::SessionId;
use cairn_workspace::file::if_found;

pub use self::restore::Restored;
use crate::jsonl::{ArchivedRecords, FILE_CONTENT, RECORDS};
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

    /// The archives that fail their checksums, or that lack some of their saved files.
    pub fn damaged_archives(&self) -> Result<Vec<Archive>> {
        // An archive that is gone has been restored meanwhile.
        Ok(self.archives()?.into_iter().filter(|archive| !is_whole(&archive.path) && archive.path.exists()).collect())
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

fn is_whole(archive: &Path) -> bool {
    let check = || {
        let (mut records, mut contents, mut is_empty) = (ArchivedRecords::default(), 0, true);
        let [of_records, of_content] = [RECORDS, FILE_CONTENT].map(|kind| format!(r#"{{"type":"{kind}","data":"#));
        for line in BufReader::new(zstd::Decoder::new(File::open(archive)?)?).split(b'\n') {
            let line = line?;
            if let Some(data) = line.strip_prefix(of_records.as_bytes()).and_then(|rest| rest.strip_suffix(b"}")) {
                records = serde_json::from_slice(data)?;
            }
            (contents, is_empty) = (contents + usize::from(line.starts_with(of_content.as_bytes())), false);
        }
        Ok::<_, io::Error>(!is_empty && lacks_nothing(archive, &records, contents))
    };
    check().inspect_err(|error| tracing::warn!(%error, ?archive, "an archive cannot be read")).unwrap_or(false)
}

/// Whether an archive in which this many `contents` were found has all the saved files that its records name.
fn lacks_nothing(archive: &Path, records: &ArchivedRecords, contents: usize) -> bool {
    let has_file = |(name, size): (&String, &u64)| has_size(&files_beside(archive).join(name), *size);
    contents >= records.contents && records.large_files.iter().all(has_file)
}

fn has_size(file: &Path, size: u64) -> bool {
    file.metadata().is_ok_and(|file| file.len() == size)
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
