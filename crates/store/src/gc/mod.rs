//! Garbage collection. It uses short transactions, so that turns in any process can continue meanwhile.

mod cap;
mod checksums;
mod hashes;
mod schedule;

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cairn_protocol::{Millis, SessionId};
use cairn_workspace::blob::BlobId;
use rusqlite::{Connection, params};

use crate::blob::{self, ContentId, Pin};
use crate::connect::wait_for_lock;
use crate::error::DbResult;
use crate::{Result, Store, StoreError, now, session, writes};

/// How many blobs, holds or pages one transaction deletes.
const STEP: usize = 1000;
/// The same on a full disk, where the changed pages must fit the space that was kept in reserve.
const SMALL_STEP: usize = 4;

/// The bytes that a row of `blobs` takes, joined with its row of `contents`.
const STORED_SIZE: &str = "coalesce(file_size, 0)
    + coalesce(length(data), 0) * (1 + EXISTS (SELECT 1 FROM spares WHERE spares.content = blobs.content))";
/// The condition that an event, a session's undo or a later version needs a row of `blobs`.
const IS_REFERRED_TO: &str = "EXISTS (SELECT 1 FROM events WHERE events.content = blobs.content)
    OR EXISTS (SELECT 1 FROM holds WHERE holds.content = blobs.content)
    OR EXISTS (SELECT 1 FROM contents AS other WHERE other.base = blobs.content)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GcOptions {
    /// The most stored bytes to keep for file snapshots. Above this, the oldest are deleted first.
    pub snapshot_cap: u64,
    /// A file content that a session has used within this time is kept even above the cap.
    pub kept_for: Option<Duration>,
    /// A folder's snapshot is deleted when no change has been seen in the folder for this long.
    pub cache_age: Duration,
    /// How long a file's content is kept while nothing refers to it. Snapshots in progress rely on the default.
    pub grace: Duration,
    /// Contents that something outside the database needs. They are kept even above the cap.
    pub needed: Vec<BlobId>,
}

impl Default for GcOptions {
    fn default() -> Self {
        Self {
            snapshot_cap: 2 << 30,
            kept_for: None,
            cache_age: Duration::from_hours(30 * 24),
            grace: Duration::from_hours(1),
            needed: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GcReport {
    /// How many blobs were dropped, and the space that this has freed.
    pub blobs: u64,
    pub blob_bytes: u64,
    /// The space that the line hashes of the dropped versions take.
    pub hash_bytes: u64,
    /// How many versions were dropped without their line hashes, because the disk was full.
    pub untraceable_versions: u64,
    /// The size of the unreferenced blobs that are still within their grace period. A later run frees them.
    pub spared_bytes: u64,
    /// The sessions of which saved file contents were deleted to meet the cap. Their logs are intact.
    pub sessions_over_cap: Vec<SessionId>,
    /// The number of folders whose snapshots were deleted. They are taken again when next needed.
    pub caches: u64,
    /// The size of the database with its WAL, and of the contents that are kept as files and have no other hard link.
    pub size_before: u64,
    pub size_after: u64,
}

impl Store {
    /// Drops what nothing refers to, enforces the cap on snapshots, and shrinks the file.
    pub fn gc(&self, options: &GcOptions) -> Result<GcReport> {
        let mut report = GcReport { size_before: self.size()?, ..GcReport::default() };
        let collected = self.with_reserve(|is_full| {
            self.is_short_of_room.store(is_full, Ordering::Relaxed);
            self.collect(options, &mut report)
        });
        self.is_short_of_room.store(false, Ordering::Relaxed);
        collected?;
        Ok(GcReport { size_after: self.size()?, ..report })
    }

    fn collect(&self, options: &GcOptions, report: &mut GcReport) -> Result<()> {
        let expired = self.read(|db| cap::expired(db, options))?;
        let is_full = self.is_short_of_room.load(Ordering::Relaxed);
        for (id, contents) in expired.holds {
            // A session that is in use keeps its contents.
            let Some(_lock) = self.lock(&id)? else { continue };
            // The index says which contents need the hashes of their lines kept.
            match self.index_earlier_writes_of(&id) {
                Err(error @ StoreError::DiskFull { .. }) if is_full => {
                    tracing::warn!(%error, session = %id, "saved files stay until there is room to index them");
                    continue;
                }
                indexed => indexed?,
            }
            self.release(&id, &contents)?;
            report.sessions_over_cap.push(id);
        }
        for keys in expired.caches {
            keys.iter().try_for_each(|key| self.write(|db| drop_cache(db, key)))?;
            report.caches += 1;
        }
        self.write(writes::drop_unused_hashes)?;
        self.delete_unused(options, report)?;
        // The deleted blobs may have been the last differences that needed a base, which can now be deleted too.
        if report.blobs > 0 {
            self.delete_unused(options, report)?;
        }
        // These need room, so on a full disk they are left for the next run.
        if !is_full {
            self.tidy_search()?;
            self.update_spares()?;
            self.add_missing_checksums()?;
        }
        self.shrink()?;
        self.sweep_locks().map_err(|error| StoreError::io(self.folder(), &error))
    }

    fn delete_unused(&self, options: &GcOptions, report: &mut GcReport) -> Result<()> {
        self.sweep(options, report)?;
        self.sweep_files()?;
        self.replace_with_hashes(options, report)?;
        self.sweep_files()
    }

    /// Call this before the content's file is removed.
    fn count_deleted(&self, id: BlobId, size: u64, report: &mut GcReport) {
        report.blobs += 1;
        report.blob_bytes += size.saturating_sub(self.linked_size(id));
    }

    fn step(&self) -> usize {
        if self.is_short_of_room.load(Ordering::Relaxed) { SMALL_STEP } else { STEP }
    }

    fn size(&self) -> Result<u64> {
        let database = ["", "-wal"].iter().filter_map(|suffix| self.beside(suffix).metadata().ok());
        Ok(self.size_of_files()? + database.map(|file| file.len()).sum::<u64>())
    }

    /// Ends a session's holds on these contents.
    fn release(&self, id: &SessionId, contents: &[ContentId]) -> Result<()> {
        for contents in contents.chunks(self.step()) {
            self.write(|db| {
                let Some((key, _)) = session::find(db, id)? else { return Ok(()) };
                let mut delete = db.prepare_cached("DELETE FROM holds WHERE session = ? AND content = ?")?;
                Ok(contents.iter().try_for_each(|content| delete.execute([key, *content]).map(drop))?)
            })?;
        }
        Ok(())
    }

    /// Deletes unreferenced blobs, except the versions that `why` can trace. Pins are read only once, which is safe
    /// because a blob that is pinned later was stored just before, and so is within its grace period.
    fn sweep(&self, options: &GcOptions, report: &mut GcReport) -> Result<()> {
        let spared_after = ago(options.grace);
        let (pinned, traced) = self.read(|db| Ok((pins(db, options)?, writes::versions(db)?)))?;
        let mut after = Vec::new();
        report.spared_bytes = 0;
        self.write_in_steps(|db| {
            let mut select = db.prepare_cached(&format!(
                "SELECT hash, content, used, {STORED_SIZE}, {IS_REFERRED_TO}
                 FROM blobs LEFT JOIN contents ON id = content WHERE hash > ? ORDER BY hash LIMIT ?"
            ))?;
            let rows: Vec<([u8; 32], ContentId, Millis, u64, bool)> =
                select.query_map(params![after, STEP], |row| row.try_into())?.collect::<Result<_, _>>()?;
            let most = report.blobs + self.step() as u64;
            for &(hash, content, used, size, is_referred_to) in &rows {
                if report.blobs == most {
                    return Ok(true);
                }
                after = hash.to_vec();
                if is_referred_to || pinned.contains(&blob::pin(&hash)) {
                    continue;
                }
                let id = BlobId(hash);
                if used > spared_after {
                    report.spared_bytes += size.saturating_sub(self.linked_size(id));
                } else if !traced.contains(&id) {
                    delete_blob(db, id, content)?;
                    self.count_deleted(id, size, report);
                }
            }
            Ok(rows.len() == STEP)
        })
    }

    fn shrink(&self) -> Result<()> {
        self.write_in_steps(|db| {
            // The pragma frees one page for each result row that is read.
            let mut vacuum = db.prepare(&format!("PRAGMA incremental_vacuum({})", self.step()))?;
            let freed = vacuum.query_map([], |_| Ok(()))?.collect::<Result<Vec<()>, _>>()?;
            Ok(freed.len() == self.step())
        })?;
        self.with_connection(|db| {
            // Do not wait for readers, since that would block every writer. If there are any, a later checkpoint
            // shrinks the file.
            db.busy_handler(Some(|_| false))?;
            let result = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            db.busy_handler(Some(wait_for_lock))?;
            Ok(result?)
        })?;
        // `start_wal` relies on an empty WAL being empty on the disk too.
        self.flush()
    }
}

fn ago(span: Duration) -> Millis {
    now().saturating_sub(span.as_millis().try_into().unwrap_or(Millis::MAX))
}

/// Deletes a cache entry. A running process may have just loaded it, so its blobs get a new grace period.
fn drop_cache(db: &Connection, key: &str) -> DbResult<()> {
    blob::pins_of(db, key)?.into_iter().try_for_each(|pin| blob::mark_used(db, pin))?;
    db.execute("DELETE FROM caches WHERE key = ?", [key])?;
    Ok(())
}

/// Each entry's key, and when it was saved.
fn caches(db: &Connection) -> DbResult<Vec<(String, Millis)>> {
    Ok(db.prepare("SELECT key, saved FROM caches")?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

fn delete_blob(db: &Connection, id: BlobId, content: ContentId) -> DbResult<()> {
    db.prepare_cached("DELETE FROM blobs WHERE hash = ?")?.execute([id.0])?;
    db.prepare_cached("DELETE FROM contents WHERE id = ?")?.execute([content])?;
    db.prepare_cached("DELETE FROM spares WHERE content = ?")?.execute([content])?;
    Ok(())
}

/// The blobs that are kept although no row refers to their content.
fn pins(db: &Connection, options: &GcOptions) -> DbResult<HashSet<Pin>> {
    let mut pins: HashSet<_> =
        writes::hash_blobs(db)?.iter().chain(&options.needed).map(|id| blob::pin(&id.0)).collect();
    for (key, _) in caches(db)? {
        pins.extend(blob::pins_of(db, &key)?);
    }
    Ok(pins)
}
