//! Replaces the expired versions of files with the hashes of their lines, so that `why` can still trace those.
//!
//! One transaction deletes a file's versions and then stores their hashes, which reuse the pages that were just freed.
//! If the hashes do not fit a full disk even so, the versions are deleted without them.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;

use cairn_protocol::Millis;
use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::free_space;
use rusqlite::{Connection, params};

use super::{GcOptions, GcReport, IS_REFERRED_TO, STORED_SIZE, ago, delete_blob, pins};
use crate::blob::{self, ContentId};
use crate::error::DbResult;
use crate::{Result, Store, StoreError, revision, writes};

/// The space that is left free for the other pages of a transaction, and for the transactions that follow.
const MARGIN: u64 = 64 << 10;
/// A file whose versions have more hashes than this takes several transactions.
const MOST_HASH_BYTES_AT_ONCE: usize = 16 << 20;

/// A version of a file that nothing needs, except perhaps as the base of other such versions.
struct Unused {
    version: BlobId,
    content: ContentId,
    size: u64,
    is_difference: bool,
}

/// A version with the line hashes to store for it. It has none if it is not text, or if they are stored already.
type WithHashes<'a> = (&'a Unused, Option<(BlobId, Vec<u8>)>);

impl Store {
    pub(super) fn replace_with_hashes(&self, options: &GcOptions, report: &mut GcReport) -> Result<()> {
        let spared_after = ago(options.grace);
        let mut postponed = Vec::new();
        for versions in self.read(|db| unused_by_file(db, options, spared_after))? {
            if !self.replace_versions(&versions, spared_after, report)? {
                postponed.push(versions);
            }
        }
        for versions in postponed {
            // The files that were deleted meanwhile may have made room.
            self.shrink()?;
            if !self.replace_versions(&versions, spared_after, report)? {
                self.delete_without_hashes(&versions, spared_after, report)?;
            }
        }
        Ok(())
    }

    /// Replaces the versions of one file. Returns false if the disk is full and their hashes do not fit.
    fn replace_versions(&self, versions: &[Unused], spared_after: Millis, report: &mut GcReport) -> Result<bool> {
        let (mut versions, mut previous) = (versions.iter().peekable(), None);
        while versions.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(unused) = versions.next_if(|_| bytes < MOST_HASH_BYTES_AT_ONCE) {
                let hashes = self.hashes_to_store(unused.version)?;
                bytes += hashes.as_ref().map_or(0, |(_, hashes)| hashes.len());
                batch.push((unused, hashes));
            }
            match self.write(|db| self.replace_batch(db, &batch, spared_after, &mut previous, report)) {
                Err(StoreError::DiskFull { .. }) if self.is_short_of_room.load(Ordering::Relaxed) => return Ok(false),
                replaced => *report = replaced?,
            }
        }
        Ok(true)
    }

    fn hashes_to_store(&self, version: BlobId) -> Result<Option<(BlobId, Vec<u8>)>> {
        if self.read(|db| writes::stored_hashes(db, version))?.is_some() {
            return Ok(None);
        }
        let Some(bytes) = self.line_hashes(version)?.map(|hashes| hashes.to_bytes()) else { return Ok(None) };
        let id = BlobId::of(&bytes);
        self.replace_damaged(&[(id, &bytes)])?;
        Ok(Some((id, bytes)))
    }

    /// Each version's hashes are compressed against the `previous` ones. Returns the report with this batch added.
    fn replace_batch(
        &self,
        db: &Connection,
        batch: &[WithHashes<'_>],
        spared_after: Millis,
        previous: &mut Option<BlobId>,
        report: &GcReport,
    ) -> DbResult<GcReport> {
        let (mut report, size_before, mut to_store) = (report.clone(), database_size(db)?, Vec::new());
        for (unused, hashes) in batch {
            if delete_if_unused(db, unused, spared_after)? {
                self.count_deleted(unused.version, unused.size, &mut report);
                to_store.extend(hashes.as_ref().map(|(id, bytes)| (unused.version, *id, bytes)));
            }
        }
        let ids: HashSet<_> = to_store.iter().map(|(_, id, _)| *id).collect();
        let stored_before = stored_size(db, &ids)?;
        for (version, id, bytes) in to_store {
            revision::put_against(db, id, bytes, previous.replace(id))?;
            writes::set_stored_hashes(db, version, id)?;
        }
        let added = stored_size(db, &ids)?.saturating_sub(stored_before);
        report.hash_bytes += added;
        if added > 0 {
            // On a full disk, at least a quarter of the deleted bytes must become free.
            if self.is_short_of_room.load(Ordering::Relaxed) && report.hash_bytes > report.blob_bytes / 4 * 3 {
                return Err(StoreError::DiskFull { path: self.path().to_owned() }.into());
            }
            self.require_room(added, database_size(db)?.saturating_sub(size_before))?;
        }
        Ok(report)
    }

    fn delete_without_hashes(&self, versions: &[Unused], spared_after: Millis, report: &mut GcReport) -> Result<()> {
        for unused in versions {
            let has_hashes = self.read(|db| writes::stored_hashes(db, unused.version))?.is_some();
            if self.write(|db| delete_if_unused(db, unused, spared_after))? {
                self.count_deleted(unused.version, unused.size, report);
                report.untraceable_versions += u64::from(!has_hashes);
            }
        }
        Ok(())
    }

    /// Fails unless the disk has room for the `written` bytes in the WAL, and also for the database's `growth`. A
    /// transaction that fits only the WAL would succeed, and then make every later one fail.
    fn require_room(&self, written: u64, growth: u64) -> DbResult<()> {
        // On a full disk, each transaction writes the WAL from its start.
        let wal = self.beside("-wal").metadata().ok().filter(|_| self.is_short_of_room.load(Ordering::Relaxed));
        if written.saturating_sub(wal.map_or(0, |wal| wal.len())) + growth + MARGIN > free_space(self.folder())? {
            return Err(StoreError::DiskFull { path: self.path().to_owned() }.into());
        }
        Ok(())
    }
}

/// Returns false if the version is in use again, or is still the base of another.
fn delete_if_unused(db: &Connection, unused: &Unused, spared_after: Millis) -> DbResult<bool> {
    let mut select = db.prepare_cached(&format!(
        "SELECT 1 FROM blobs WHERE hash = ? AND content = ? AND used <= ? AND NOT ({IS_REFERRED_TO})"
    ))?;
    let is_unused = select.exists(params![unused.version.0, unused.content, spared_after])?;
    if is_unused {
        delete_blob(db, unused.version, unused.content)?;
    }
    Ok(is_unused)
}

/// The unused versions of each file. The files that free the most come first, and a base comes after its differences.
fn unused_by_file(db: &Connection, options: &GcOptions, spared_after: Millis) -> DbResult<Vec<Vec<Unused>>> {
    let mut select = db.prepare(&format!(
        "SELECT path, hash, content, {STORED_SIZE}, base IS NOT NULL
         FROM writes CROSS JOIN blobs ON hash IN (before, after) LEFT JOIN contents ON id = content
         WHERE used <= ? AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.content = blobs.content)
             AND NOT EXISTS (SELECT 1 FROM events WHERE events.content = blobs.content)
             AND NOT EXISTS (SELECT 1 FROM contents AS other JOIN holds ON holds.content = other.id
                             WHERE other.base = blobs.content)
         ORDER BY ordered, seq"
    ))?;
    let (pinned, mut seen, mut files) = (pins(db, options)?, HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    for row in select.query_map([spared_after], |row| row.try_into())? {
        let (path, hash, content, size, is_difference): (Vec<u8>, [u8; 32], _, _, _) = row?;
        if !pinned.contains(&blob::pin(&hash)) && seen.insert(hash) {
            files.entry(path).or_default().push(Unused { version: BlobId(hash), content, size, is_difference });
        }
    }
    let mut files: Vec<_> = files.into_values().collect();
    files.iter_mut().for_each(|versions| versions.sort_by_key(|unused| !unused.is_difference));
    files.sort_by_cached_key(|versions| std::cmp::Reverse(versions.iter().map(|unused| unused.size).sum::<u64>()));
    Ok(files)
}

/// The bytes that these blobs take, with their spare copies.
fn stored_size(db: &Connection, ids: &HashSet<BlobId>) -> DbResult<u64> {
    let mut select = db.prepare_cached(&format!(
        "SELECT coalesce(sum({STORED_SIZE}), 0) FROM blobs LEFT JOIN contents ON id = content WHERE hash = ?"
    ))?;
    ids.iter().map(|id| Ok(select.query_row([id.0], |row| row.get::<_, u64>(0))?)).sum()
}

fn database_size(db: &Connection) -> DbResult<u64> {
    let mut select = db.prepare_cached("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")?;
    Ok(select.query_row([], |row| row.get(0))?)
}
