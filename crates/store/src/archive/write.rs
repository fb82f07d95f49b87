//! Moves sessions from the database into an archive.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;
use cairn_workspace::file::create_private_folder;
use rusqlite::Connection;
use tempfile::NamedTempFile;

use super::{Archive, files_beside, remove, size};
use crate::append::files_of;
use crate::codec::to_json;
use crate::error::{DbError, DbResult};
use crate::jsonl::{self, ArchivedRecords, FILE_CONTENT, FOLDERS, RECORDS};
use crate::log::StoredLog;
use crate::session::{self, Key};
use crate::{InheritedValues, Result, Store, StoreError, blob, delete, files, identity, inherited, race, writes};

const LEVEL: i32 = 9;

impl Store {
    /// Moves a session into an archive file, with its subagents' sessions and the file contents that their undo needs.
    /// Large contents are hard-linked into a folder beside it. The archive is synced to disk before anything is deleted
    /// from the database. The caller must not hold the locks of these sessions.
    pub fn archive(&self, id: &SessionId) -> Result<Archive> {
        let family = self.read(|db| session::family(db, id))?;
        let lock = |id| self.lock(id)?.ok_or_else(|| StoreError::InUse(SessionId::clone(id)));
        let _locks = family.iter().map(lock).collect::<Result<Vec<_>>>()?;
        let path = self.archive_path(id);
        let ((file, large), written) = self.read(|db| {
            let file = self.write_archive(db, id).map_err(|error| match error {
                DbError::Io(error) => StoreError::io(&path, &error).into(),
                other => other,
            })?;
            Ok((file, extent(db, id)?))
        })?;
        put_in_place(file, &path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => StoreError::ArchiveExists { path: path.clone() },
            _ => StoreError::io(&path, &error),
        })?;
        self.write(|db| {
            let completed = if extent(db, id)? == written {
                link_all(&large, &files_beside(&path)).map_err(|error| StoreError::io(&path, &error))
            } else {
                Err(StoreError::InUse(id.clone()))
            };
            if let Err(error) = completed {
                remove(&path)?;
                return Err(error.into());
            }
            let removed = session::family(db, id)?;
            removed.iter().try_for_each(|member| delete::remove(StoredLog::of(db, member)?))?;
            Ok(removed)
        })
        .map(|removed| self.delete_caches(&removed))?;
        let bytes = size(&path).map_err(|error| StoreError::io(&path, &error))?;
        Ok(Archive { session: id.clone(), path, bytes })
    }

    /// Writes the archive to a temporary file. Also returns the large contents, which are not written into it.
    ///
    /// The file contents get a zstd frame of their own, so that damage to them does not cost the sessions.
    fn write_archive(&self, db: &Connection, id: &SessionId) -> DbResult<(NamedTempFile, Vec<(BlobId, PathBuf)>)> {
        create_private_folder(self.archive_folder())?;
        let mut out = start_frame(NamedTempFile::new_in(self.archive_folder())?)?;
        // The versions of a file follow each other, so that a restore can store their differences.
        let (mut versions, mut written) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
        let (mut folders, mut records) = (BTreeMap::new(), ArchivedRecords::default());
        for member in session::family(db, id)? {
            let log = StoredLog::of(db, &member)?;
            folders.insert(member.clone(), identity::get(db, log.key)?);
            let InheritedValues { values, is_incomplete } = inherited::get(db, &member)?;
            records.inherited_values.extend((!values.is_empty()).then(|| (member.clone(), values)));
            records.inherited_values_lost.extend(is_incomplete.then(|| member.clone()));
            log.for_each(1..=Seq::MAX, |event| {
                for change in event.fact.file_changes() {
                    versions.entry(change.path.to_string()).or_default().extend(files_of(change));
                }
                Ok(jsonl::write(&mut out, &event)?)
            })?;
        }
        writeln!(out, r#"{{"type":"{FOLDERS}","data":{}}}"#, to_json(&folders)?)?;
        let (mut large, mut contents, mut line_hashes) = (Vec::new(), Vec::new(), BTreeMap::new());
        for file in versions.into_values().flatten().filter(|file| written.insert(*file)) {
            large.extend(self.kept_file(db, file)?.map(|path| (file, path)));
            // The content is not in the database if it is stored as a file, was dropped by the cap on snapshots, or
            // belongs to a log from another machine.
            if let Some(row) = blob::find_inline(db, file)? {
                contents.push(row);
            } else if let Some(hashes) = writes::stored_hashes(db, file)? {
                contents.extend(blob::find_inline(db, hashes)?);
                line_hashes.insert(file.to_string(), hashes.to_string());
            }
        }
        let sizes = large.iter().map(|(file, path)| Ok((file.to_string(), path.metadata()?.len())));
        let (race, large_files) = (race::of_attempt(db, id)?, sizes.collect::<io::Result<_>>()?);
        let records = ArchivedRecords { race, line_hashes, contents: contents.len(), large_files, ..records };
        writeln!(out, r#"{{"type":"{RECORDS}","data":{}}}"#, to_json(&records)?)?;
        if !contents.is_empty() {
            out = start_frame(end_frame(out)?)?;
        }
        for row in contents {
            writeln!(out, r#"{{"type":"{FILE_CONTENT}","data":"{}"}}"#, BASE64_STANDARD.encode(blob::load(db, row)?))?;
        }
        Ok((end_frame(out)?, large))
    }
}

type FrameWriter = BufWriter<zstd::Encoder<'static, NamedTempFile>>;

fn start_frame(file: NamedTempFile) -> io::Result<FrameWriter> {
    let mut encoder = zstd::Encoder::new(file, LEVEL)?;
    encoder.include_checksum(true)?;
    Ok(BufWriter::new(encoder))
}

fn end_frame(out: FrameWriter) -> io::Result<NamedTempFile> {
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

/// The key and last sequence number of a session and of each of its subagents' sessions.
fn extent(db: &Connection, id: &SessionId) -> DbResult<Vec<Option<(Key, Seq)>>> {
    session::family(db, id)?.iter().map(|member| session::find(db, member)).collect()
}

/// Moves the file to `path` and syncs it. Fails if a file with different content is already there.
fn put_in_place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    if let Err(refused) = file.persist_noclobber(path) {
        // An identical file is fine: an earlier attempt may have crashed just after this step.
        if !path.exists() || fs::read(path)? != fs::read(refused.file.path())? {
            return Err(refused.error);
        }
    }
    path.parent().map_or(Ok(()), files::sync_with_parent)
}

fn link_all(large: &[(BlobId, PathBuf)], folder: &Path) -> io::Result<()> {
    for (id, file) in large {
        files::link(file, folder, *id)?;
    }
    if large.is_empty() { Ok(()) } else { files::sync_with_parent(folder) }
}
