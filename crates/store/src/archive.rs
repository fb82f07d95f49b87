//! Archives sessions to compressed JSONL files, and restores them.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_kernel::Seq;
use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;
use cairn_workspace::file::{create_private_folder, if_found};
use rusqlite::Connection;
use tempfile::NamedTempFile;

use crate::append::{files_of, import};
use crate::codec::to_json;
use crate::error::{DbError, DbResult};
use crate::jsonl::{self, ArchivedRecords, FILE_CONTENT, FOLDERS, Logs, RECORDS};
use crate::log::StoredLog;
use crate::session::{self, Key};
use crate::{Result, Store, StoreError, blob, delete, files, identity, now, race, writes};

const EXTENSION: &str = ".jsonl.zst";
const LEVEL: i32 = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    pub session: SessionId,
    pub path: PathBuf,
    /// Includes the large files in the folder beside it.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    pub sessions: Vec<SessionId>,
    /// Where the archive is now, if it was kept because some of its saved files could not be read.
    pub damaged: Option<PathBuf>,
}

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
            session::family(db, id)?.iter().try_for_each(|member| delete::remove(StoredLog::of(db, member)?))
        })?;
        let bytes = size(&path).map_err(|error| StoreError::io(&path, &error))?;
        Ok(Archive { session: id.clone(), path, bytes })
    }

    /// Brings back all of an archive's sessions or none, and removes the file.
    pub fn restore(&self, id: &SessionId) -> Result<Restored> {
        let path = self.archive_path(id);
        let input = File::open(&path).and_then(zstd::Decoder::new).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => StoreError::NoArchive { path: path.clone() },
            _ => StoreError::io(&path, &error),
        })?;
        let bad = |cause| StoreError::BadArchive { path: path.clone(), cause };
        let mut input = input.single_frame();
        let logs = self.read_frame(&mut input)?.map_err(bad)?;
        if logs.sessions.is_empty() {
            return Err(bad("it is cut off".into()));
        }
        let mut rest = input.finish();
        let has_rest = !rest.fill_buf().map_err(|error| StoreError::io(&path, &error))?.is_empty();
        let contents = zstd::Decoder::with_buffer(rest).map_err(|error| StoreError::io(&path, &error))?;
        let is_damaged = has_rest && self.read_frame(contents)?.is_err();

        let folder = files_beside(&path);
        for file in files::paths_in(&folder).map_err(|error| StoreError::io(&folder, &error))? {
            let Some(id) = files::id_of(&file) else { continue };
            self.keep_file(id, &file).map_err(|error| StoreError::io(&file, &error))?;
        }
        self.prepare_import(&logs.sessions)?;
        self.write(|db| {
            import(db, &logs.sessions)?;
            logs.records.race.iter().try_for_each(|race| race::restore(db, race))?;
            for (version, hashes) in &logs.records.line_hashes {
                let ids = version.parse().ok().zip(hashes.parse().ok());
                let (version, hashes) = ids.ok_or_else(|| bad(format!("{version:?} or {hashes:?} is not a hash")))?;
                writes::set_stored_hashes(db, version, hashes)?;
            }
            // Restore the archived folder identities, since a different folder may now be at a session's path.
            logs.sessions.iter().map(|batch| &batch.state().info.id).try_for_each(|id| {
                identity::set(db, StoredLog::of(db, id)?.key, logs.folders.get(id).map_or("", String::as_str))
            })
        })?;
        self.flush()?;
        let damaged = is_damaged.then(|| path.with_extension(format!("zst.damaged-{}", now())));
        let kept = damaged.iter().try_for_each(|kept| fs::copy(&path, kept).map(drop));
        kept.and_then(|()| remove(&path)).map_err(|error| StoreError::io(&path, &error))?;
        Ok(Restored { sessions: logs.sessions.iter().map(|batch| batch.state().info.id.clone()).collect(), damaged })
    }

    /// Reads lines, and stores the file contents among them. The inner error says why the lines cannot be read.
    fn read_frame(&self, input: impl Read) -> Result<Result<Logs, String>> {
        let (mut failure, mut previous) = (None, None);
        let logs = jsonl::read_with(BufReader::new(input), |json| {
            let content = BASE64_STANDARD.decode(json.trim_matches('"')).map_err(|error| error.to_string())?;
            let id = BlobId::of(&content);
            self.put_revised(id, &content, previous.replace(id).unwrap_or(id))
                .map_err(|error| failure.insert(error).to_string())
        });
        let whole = |logs: Logs| if logs.torn_line.is_none() { Ok(logs) } else { Err("it is cut off".to_owned()) };
        failure.map_or(Ok(logs.map_err(|error| error.to_string()).and_then(whole)), Err)
    }

    /// The archives, sorted by session id.
    pub fn archives(&self) -> Result<Vec<Archive>> {
        let folder = self.archive_folder();
        Ok(if_found(list(&folder)).map_err(|error| StoreError::io(&folder, &error))?.unwrap_or_default())
    }

    fn archive_folder(&self) -> PathBuf {
        self.folder().join("archive")
    }

    fn archive_path(&self, id: &SessionId) -> PathBuf {
        self.archive_folder().join(format!("{id}{EXTENSION}"))
    }

    /// Writes the archive to a temporary file. Also returns the large contents, which are not written into it.
    ///
    /// The file contents get a zstd frame of their own, so that damage to them does not cost the sessions.
    fn write_archive(&self, db: &Connection, id: &SessionId) -> DbResult<(NamedTempFile, Vec<(BlobId, PathBuf)>)> {
        create_private_folder(self.archive_folder())?;
        let mut out = start_frame(NamedTempFile::new_in(self.archive_folder())?)?;
        // The versions of a file follow each other, so that a restore can store their differences.
        let (mut versions, mut written) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
        let mut folders = BTreeMap::new();
        for member in session::family(db, id)? {
            let log = StoredLog::of(db, &member)?;
            folders.insert(member.clone(), identity::get(db, log.key)?);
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
        let records = ArchivedRecords { race: race::of_attempt(db, id)?, line_hashes };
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

/// The folder for an archive's large files: `ID.files` beside `ID.jsonl.zst`.
fn files_beside(archive: &Path) -> PathBuf {
    archive.with_extension("").with_extension("files")
}

fn link_all(large: &[(BlobId, PathBuf)], folder: &Path) -> io::Result<()> {
    for (id, file) in large {
        files::link(file, folder, *id)?;
    }
    if large.is_empty() { Ok(()) } else { files::sync_with_parent(folder) }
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
