//! Replaces the expired versions of files with the hashes of their lines, so that `why` can still trace those.
//!
//! A version is deleted in the transaction that stores its hashes. So the hashes can take its place on a full disk, and
//! a version whose hashes do not fit is not lost.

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

/// A version of a file that nothing needs, except perhaps as the base of other such versions.
struct Unused {
    version: BlobId,
    content: ContentId,
    size: u64,
    is_difference: bool,
}

impl Store {
    /// On a full disk, it leaves the versions whose hashes do not fit, or would take more space than is freed.
    pub(super) fn replace_with_hashes(&self, options: &GcOptions, report: &mut GcReport) -> Result<()> {
        let (spared_after, is_full) = (ago(options.grace), self.is_short_of_room.load(Ordering::Relaxed));
        for versions in self.read(|db| unused_by_file(db, options, spared_after))? {
            // The hashes of several versions are stored as differences, whose base is kept twice.
            let copies = if versions.len() > 1 { 2 } else { 1 };
            let freed: u64 = versions.iter().map(|unused| unused.size).sum();
            let (most, mut previous) = (if is_full { freed / copies } else { u64::MAX }, None);
            for unused in versions {
                match self.replace_version(&unused, most, spared_after, &mut previous) {
                    Ok(true) => self.count_deleted(unused.version, unused.size, report),
                    Ok(false) => {}
                    Err(error @ StoreError::DiskFull { .. }) if is_full => {
                        tracing::info!(%error, "a version is kept until there is room for the hashes of its lines");
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Returns whether it has deleted the version. Its hashes may have up to `most` bytes, and are compressed against
    /// the `previous` ones.
    fn replace_version(
        &self,
        unused: &Unused,
        most: u64,
        spared_after: Millis,
        previous: &mut Option<BlobId>,
    ) -> Result<bool> {
        let is_stored = self.read(|db| writes::stored_hashes(db, unused.version))?.is_some();
        let hashes = if is_stored { None } else { self.line_hashes(unused.version)? };
        let hashes = hashes.map(|hashes| hashes.to_bytes()).map(|bytes| (BlobId::of(&bytes), bytes));
        let size = hashes.as_ref().map_or(0, |(_, bytes)| bytes.len() as u64);
        let mut difference = None;
        if let Some((id, bytes)) = &hashes {
            self.replace_damaged(&[(*id, bytes)])?;
            difference = previous.and_then(|earlier| self.difference(*id, bytes, earlier));
        }
        let is_deleted = self.write(|db| {
            let mut still_unused = db.prepare_cached(&format!(
                "SELECT 1 FROM blobs WHERE hash = ? AND content = ? AND used <= ? AND NOT ({IS_REFERRED_TO})"
            ))?;
            if size > most || !still_unused.exists(params![unused.version.0, unused.content, spared_after])? {
                return Ok(false);
            }
            delete_blob(db, unused.version, unused.content)?;
            if let Some((id, bytes)) = &hashes {
                // The base of a difference gets a spare copy, and may be larger than the new hashes.
                self.require_room(db, if difference.is_some() { 2 * size } else { size })?;
                revision::put_with_difference(db, *id, bytes, difference.as_ref())?;
                writes::set_stored_hashes(db, unused.version, *id)?;
            }
            Ok(true)
        })?;
        *previous = hashes.filter(|_| is_deleted).map(|(id, _)| id).or(*previous);
        Ok(is_deleted)
    }

    /// Fails unless the disk has room for these bytes in the WAL and also in the database. A transaction that fits only
    /// the WAL would succeed, and then make every later one fail.
    fn require_room(&self, db: &Connection, bytes: u64) -> DbResult<()> {
        // On a full disk, each transaction writes the WAL from its start.
        let wal = self.beside("-wal").metadata().ok().filter(|_| self.is_short_of_room.load(Ordering::Relaxed));
        let growth = [wal.map_or(0, |wal| wal.len()), free_bytes(db)?].map(|unused| bytes.saturating_sub(unused));
        if growth.iter().sum::<u64>() + MARGIN > free_space(self.folder())? {
            return Err(StoreError::DiskFull { path: self.path().to_owned() }.into());
        }
        Ok(())
    }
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

/// The size of the database's unused pages.
fn free_bytes(db: &Connection) -> DbResult<u64> {
    let query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
    Ok(db.query_row(query, [], |row| row.get(0))?)
}
