//! The index of which events changed which files, and the hashes of each version's lines.
//!
//! The hashes are computed from a version's content. They are stored only when garbage collection drops that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cairn_kernel::fact::FileVersion;
use cairn_kernel::{Event, Fact, Seq};
use cairn_protocol::{Millis, SessionId};
use cairn_workspace::blob::{BlobId, Blobs};
use cairn_workspace::changes::{LineHashes, MAX_TEXT_BYTES};
use cairn_workspace::path;
use rusqlite::{Connection, Params, params};

use crate::error::{DbError, DbResult};
use crate::log::StoredLog;
use crate::session::{self, Key};
use crate::{Result, Store, records};

/// How many other files are looked at for the origin of a file's lines.
const MOST_COMPARED: usize = 32;
/// The kind of record that names a session whose earlier changes are not in the index yet.
const UNINDEXED: &str = "unindexed";
/// The kind of record that names, for a version, the blob with the hashes of its lines.
const LINE_HASHES: &str = "line_hashes";

/// One event's change of one file. A version is `None` where there was no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileWrite {
    pub session: SessionId,
    pub seq: Seq,
    /// The file's absolute path.
    pub file: PathBuf,
    /// An undo or a redo made it.
    pub is_restore: bool,
    pub before: Option<BlobId>,
    pub after: Option<BlobId>,
    is_by_subagent: bool,
    key: Key,
    time: Millis,
    ordered: Millis,
}

impl Store {
    /// The changes that any session made to any of these files, the latest first. Each is listed once, though a fork and
    /// the parent of a subagent log it too.
    pub fn writes_to(&self, files: &[PathBuf]) -> Result<Vec<FileWrite>> {
        self.index_earlier_writes()?;
        let mut found = Vec::new();
        self.read(|db| {
            // A log names a file relative to its session's worktree, which may be any folder above it.
            for file in files {
                let names = file.ancestors().skip(1).filter_map(|folder| file.strip_prefix(folder).ok());
                for name in names.chain([file.as_path()]) {
                    let rows = select(db, "path = ?", [name.as_os_str().as_encoded_bytes()])?;
                    found.extend(rows.into_iter().filter(|write| write.file == *file));
                }
            }
            Ok(())
        })?;
        found.sort_by_key(FileWrite::order);
        let mut seen = HashSet::new();
        // A fork's copy has the number and time of its original. By chance, a subagent's event may have those of its parent's.
        found.retain(|write| seen.insert((write.seq, write.time, write.after)) || write.is_by_subagent);
        // Of a subagent and its parent, the subagent's session is the newer one.
        found.dedup_by(|later, kept| {
            let is_same = (later.before, later.after) == (kept.before, kept.after) && later.key != kept.key;
            if is_same && later.key > kept.key {
                std::mem::swap(later, kept);
            }
            is_same
        });
        found.reverse();
        Ok(found)
    }

    /// The file that `write` has moved, with its content then. The same event deleted it, and the new file has most of its
    /// lines.
    pub fn moved_from(&self, write: &FileWrite) -> Result<Option<(PathBuf, BlobId)>> {
        let Some(created) = write.after.filter(|_| write.before.is_none()) else { return Ok(None) };
        let (events, info) = (self.events(&write.session, write.seq..=write.seq)?, self.info(&write.session)?);
        let gone = events.iter().flat_map(|event| event.fact.file_changes()).filter(|change| !change.after.is_file());
        let mut deleted: Vec<_> = gone.filter_map(|change| Some((&change.path, content(&change.before)??))).collect();
        let has_same_name = |name: &[u8]| path::from_bytes(name).file_name() == write.file.file_name();
        deleted.sort_by_cached_key(|(name, content)| (*content != created, !has_same_name(name.as_bytes())));
        let (lines, mut best) = (self.line_hashes(created)?.unwrap_or_default(), None);
        for (name, content) in deleted.into_iter().take(MOST_COMPARED) {
            let share = self.line_hashes(content)?.map_or(0.0, |old| old.share_in(&lines));
            if share >= 0.5 && best.is_none_or(|(_, _, most)| share > most) {
                best = Some((name, content, share));
            }
        }
        let root = info.map(|info| PathBuf::from(info.place.worktree)).unwrap_or_default();
        Ok(best.map(|(name, content, _)| (root.join(path::from_bytes(name.as_bytes())), content)))
    }

    /// Where sessions of this project have changed the file `name` in copies under `folder`, the latest first.
    pub fn copies_of(&self, project: &str, name: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
        let (condition, name) = ("path = ? AND project = ? ORDER BY ordered DESC", name.as_os_str().as_encoded_bytes());
        let (mut writes, mut seen) = (self.read(|db| select(db, condition, params![name, project]))?, HashSet::new());
        writes.retain(|write| write.file.starts_with(folder) && seen.insert(write.file.clone()));
        Ok(writes.into_iter().take(MOST_COMPARED).map(|write| write.file).collect())
    }

    /// The files that were given exactly this content, the latest first. This reads the whole index.
    pub fn files_that_had(&self, content: BlobId) -> Result<Vec<PathBuf>> {
        self.read(|db| {
            Ok(select(db, "after = ? ORDER BY ordered DESC, writes.seq DESC LIMIT 1000", [content.0])?
                .into_iter()
                .map(|write| write.file)
                .collect())
        })
    }

    /// `None` for a binary file, and for a version that this database has never had.
    pub fn line_hashes(&self, version: BlobId) -> Result<Option<LineHashes>> {
        if let Ok(content) = self.get(version) {
            return Ok(LineHashes::of(&content));
        }
        let stored = self.read(|db| stored_hashes(db, version))?;
        Ok(stored.and_then(|blob| self.get(blob).ok()).map(|bytes| LineHashes::from_bytes(&bytes)))
    }

    /// Indexes the sessions that were stored before there was an index.
    fn index_earlier_writes(&self) -> Result<()> {
        let behind = "SELECT key FROM records WHERE kind = ? LIMIT 100";
        if self.read(|db| session::ids(db, behind, [UNINDEXED]))?.is_empty() {
            return Ok(());
        }
        self.write_in_steps(|db| {
            let ids = session::ids(db, behind, [UNINDEXED])?;
            ids.iter().try_for_each(|id| index_session(db, id))?;
            Ok(!ids.is_empty())
        })
    }

    /// Indexes this session, if it was stored before there was an index.
    pub(crate) fn index_earlier_writes_of(&self, id: &SessionId) -> Result<()> {
        match self.read(|db| records::get(db, UNINDEXED, id.as_str()))? {
            Some(_) => self.write(|db| index_session(db, id)),
            None => Ok(()),
        }
    }
}

fn index_session(db: &Connection, id: &SessionId) -> DbResult<()> {
    let log = StoredLog::of(db, id)?;
    let index_event = |seq: Seq| index(db, log.key, &log.events(seq..=seq)?);
    match log.state().and_then(|state| state.file_events.into_iter().try_for_each(index_event)) {
        Err(DbError::Damaged(cause)) => tracing::warn!(session = %id, cause, "not all changes are indexed"),
        other => other?,
    }
    mark_indexed(db, id)
}

impl FileWrite {
    /// Whether it was made before `other`.
    pub fn precedes(&self, other: &Self) -> bool {
        self.order() < other.order()
    }

    fn order(&self) -> (Millis, Key, Seq) {
        (self.ordered, self.key, self.seq)
    }
}

/// Adds events that are stored together. Copies of older events count as made at the time of the event before them.
pub(crate) fn index(db: &Connection, key: Key, events: &[Event]) -> DbResult<()> {
    let mut ordered = 0;
    for event in events {
        ordered = event.time.max(ordered);
        for (path, is_restore, [before, after]) in rows_of(event) {
            db.prepare_cached("INSERT OR IGNORE INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![key, event.seq, path, event.time, ordered, is_restore, before, after])?;
        }
    }
    Ok(())
}

/// Whether the index has each change of `event` as the log has it, or the session is yet to be indexed.
pub(crate) fn agrees(log: StoredLog<'_>, event: &Event) -> DbResult<bool> {
    let mut paths = HashSet::new();
    for (path, is_restore, [before, after]) in rows_of(event).filter(|(path, ..)| paths.insert(*path)) {
        let mut select = log.db.prepare_cached(
            "SELECT 1 FROM writes WHERE path = ? AND session = ? AND seq = ?
                 AND time = ? AND is_restore = ? AND before IS ? AND after IS ?",
        )?;
        if !select.exists(params![path, log.key, event.seq, event.time, is_restore, before, after])? {
            return Ok(records::get(log.db, UNINDEXED, log.id.as_str())?.is_some());
        }
    }
    Ok(true)
}

/// For each change that is indexed: its path, whether an undo or a redo made it, and the hashes before and after it.
fn rows_of(event: &Event) -> impl Iterator<Item = (&[u8], bool, [Option<[u8; 32]>; 2])> {
    let is_restore = !matches!(event.fact, Fact::FilesChanged { .. });
    event.fact.file_changes().iter().filter(|change| !change.ignored).filter_map(move |change| {
        let (before, after) = (content(&change.before)?, content(&change.after)?);
        (before != after).then(|| (change.path.as_bytes(), is_restore, [before, after].map(|it| it.map(|blob| blob.0))))
    })
}

/// Has the next query index a session anew.
pub(crate) fn mark_unindexed(log: StoredLog<'_>) -> DbResult<()> {
    log.db.execute("DELETE FROM writes WHERE session = ?", [log.key])?;
    records::set(log.db, UNINDEXED, log.id.as_str(), "")
}

pub(crate) fn mark_indexed(db: &Connection, id: &SessionId) -> DbResult<()> {
    records::remove(db, UNINDEXED, id.as_str())
}

/// Forgets the line hashes that no session needs any more.
pub(crate) fn drop_unused_hashes(db: &Connection) -> DbResult<()> {
    let delete = "DELETE FROM records WHERE kind = ?1 AND NOT EXISTS (SELECT 1 FROM records WHERE kind = ?2)
        AND key NOT IN (SELECT lower(hex(before)) FROM writes UNION SELECT lower(hex(after)) FROM writes)";
    db.execute(delete, [LINE_HASHES, UNINDEXED])?;
    Ok(())
}

/// The versions that the index names.
pub(crate) fn versions(db: &Connection) -> DbResult<HashSet<BlobId>> {
    let mut select = db.prepare("SELECT before FROM writes UNION SELECT after FROM writes")?;
    let versions = select.query_map([], |row| Ok(row.get::<_, Option<_>>(0)?.map(BlobId)))?;
    Ok(versions.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// The blobs that hold line hashes.
pub(crate) fn hash_blobs(db: &Connection) -> DbResult<Vec<BlobId>> {
    Ok(records::all(db, LINE_HASHES)?.iter().filter_map(|(_, blob)| blob.parse().ok()).collect())
}

/// The outer `None` is for a version whose lines cannot be known, and the inner one for no file.
fn content(version: &FileVersion) -> Option<Option<BlobId>> {
    match version {
        FileVersion::File { blob, size, .. } if *size <= MAX_TEXT_BYTES => blob.parse().ok().map(Some),
        FileVersion::File { .. } | FileVersion::Skipped { .. } => None,
        _ => Some(None),
    }
}

pub(crate) fn set_stored_hashes(db: &Connection, version: BlobId, hashes: BlobId) -> DbResult<()> {
    records::set(db, LINE_HASHES, &version.to_string(), &hashes.to_string())
}

/// The blob with the hashes of a version's lines, if garbage collection has stored them.
pub(crate) fn stored_hashes(db: &Connection, version: BlobId) -> DbResult<Option<BlobId>> {
    Ok(records::get_if_intact(db, LINE_HASHES, &version.to_string())?.and_then(|blob| blob.parse().ok()))
}

fn select(db: &Connection, condition: &str, values: impl Params) -> DbResult<Vec<FileWrite>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT sessions.id, writes.seq, path, is_restore, before, after, key, time, ordered,
             CASE WHEN json_valid(info) THEN info ->> '$.place.worktree' END, parent IS NOT NULL AND forked_from IS NULL
         FROM writes JOIN sessions ON key = session WHERE {condition}"
    ))?;
    let write = |row: &rusqlite::Row<'_>| {
        let root = row.get::<_, Option<String>>(9)?.unwrap_or_default();
        Ok(FileWrite {
            session: session::id_in(row)?,
            seq: row.get(1)?,
            file: Path::new(&root).join(path::from_bytes(row.get::<_, Vec<u8>>(2)?)),
            is_restore: row.get(3)?,
            before: row.get::<_, Option<_>>(4)?.map(BlobId),
            after: row.get::<_, Option<_>>(5)?.map(BlobId),
            is_by_subagent: row.get(10)?,
            key: row.get(6)?,
            time: row.get(7)?,
            ordered: row.get(8)?,
        })
    };
    select.query_and_then(values, write)?.collect()
}
