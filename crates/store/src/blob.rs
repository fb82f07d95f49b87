//! Stores compressed blobs, each once under the hash of its content.

use std::io;
use std::path::{Path, PathBuf};

use cairn_protocol::Millis;
use cairn_workspace::blob::{BlobId, Blobs};
use rusqlite::{Connection, OptionalExtension, params};

use crate::codec::{compress, decompress, decompress_against, quick_compressor};
use crate::error::{DbError, DbResult};
use crate::{Result, Store, StoreError, now};

/// A row of `contents`.
pub(crate) type ContentId = i64;

/// The first bytes of a hash, by which a cache entry keeps a blob from being collected. A collision only keeps another
/// blob for longer than necessary.
pub(crate) type Pin = [u8; 8];

/// The condition that a row of `blobs` has its content in the database, and not only in a file.
pub(crate) const IS_INLINE: &str = "(file_size IS NULL OR (SELECT length(data) FROM contents WHERE id = content) > 0)";

impl Store {
    pub(crate) fn put_blobs(&self, blobs: &[(BlobId, &[u8])]) -> Result<()> {
        self.replace_damaged(blobs)?;
        // Compressing takes longer than writing, so it is done before other writers are held up.
        let frames: Vec<Option<Vec<u8>>> = self.read(|db| {
            let mut compressor = quick_compressor()?;
            let frame = |&(id, content)| {
                Ok(find_inline(db, id)?.is_none().then(|| compressor.compress(content)).transpose()?)
            };
            blobs.iter().map(frame).collect()
        })?;
        self.write(|db| {
            for (&(id, content), frame) in blobs.iter().zip(frames) {
                match (find_inline(db, id)?, frame) {
                    (Some(_), _) => mark_used(db, pin(&id.0))?,
                    (None, frame) => _ = insert(db, id, None, &frame.map_or_else(|| compress(content), Ok)?, now())?,
                }
            }
            Ok(())
        })
    }

    /// Stores anew those of `blobs` whose stored copy is damaged. Call it before relying on a copy that is already there.
    ///
    /// The damaged row is left for a repair, since SQLite refuses to commit a transaction that has met a damaged page.
    pub(crate) fn replace_damaged(&self, blobs: &[(BlobId, &[u8])]) -> Result<()> {
        let damaged = self.read(|db| {
            let mut damaged = Vec::new();
            for &(id, content) in blobs {
                let Some(row) = find_inline(db, id)? else { continue };
                match load(db, row) {
                    Ok(stored) if stored == content => {}
                    Err(error) if !error.is_damage() => return Err(error),
                    _ => damaged.push((id, content, row)),
                }
            }
            Ok(damaged)
        })?;
        damaged.into_iter().try_for_each(|(id, content, old)| {
            tracing::warn!(%id, "a damaged blob is stored again");
            let frame = compress(content).map_err(|error| StoreError::io(self.path(), &error))?;
            self.write(|db| {
                // The id must not be that of a lost row, to which another blob still refers.
                let insert = "INSERT INTO contents (id, data)
                    SELECT max(max(content), coalesce((SELECT max(id) FROM contents), 0)) + 1, ? FROM blobs";
                let new = db.prepare(insert)?.insert([frame])?;
                db.execute("UPDATE blobs SET content = ?, used = ? WHERE hash = ?", params![new, now(), id.0])?;
                let hold = "INSERT OR IGNORE INTO holds SELECT session, ?, time FROM holds WHERE content = ?";
                Ok(db.execute(hold, [new, old]).map(drop)?)
            })
        })
    }
}

impl Blobs for Store {
    fn put(&self, blobs: &[(BlobId, &[u8])]) -> io::Result<()> {
        Ok(self.put_blobs(blobs)?)
    }

    fn put_revision(&self, id: BlobId, content: &[u8], earlier: BlobId) -> io::Result<()> {
        Ok(self.put_revised(id, content, earlier)?)
    }

    fn get(&self, id: BlobId) -> io::Result<Vec<u8>> {
        let content = self.read(|db| find_inline(db, id)?.map(|row| load(db, row)).transpose())?;
        match content {
            Some(content) => Ok(content),
            None if self.file(id)?.is_some() => {
                Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("the content {id} is too large to load")))
            }
            None => Err(io::Error::new(io::ErrorKind::NotFound, format!("the content {id} is no longer stored"))),
        }
    }

    fn staging_folder(&self) -> PathBuf {
        self.folder().join("journal")
    }

    fn put_file(&self, id: BlobId, source: &Path) -> io::Result<()> {
        self.keep_file(id, source)
    }

    fn file(&self, id: BlobId) -> io::Result<Option<PathBuf>> {
        Ok(self.read(|db| self.kept_file(db, id))?)
    }

    fn contains(&self, id: BlobId) -> io::Result<bool> {
        Ok(self.read(|db| Ok(find_inline(db, id)?.is_some() || self.kept_file(db, id)?.is_some()))?)
    }

    fn load_cache(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.read(|db| {
            db.prepare_cached("SELECT data FROM caches WHERE key = ?")?
                .query_row([key], |row| Ok(decompress(row.get_ref(0)?.as_blob()?)))
                .optional()?
                .transpose()
        })?)
    }

    fn save_cache(&self, key: &str, content: &[u8], pinned: &[BlobId]) -> io::Result<()> {
        let frame = compress(content)?;
        let mut pins: Vec<Pin> = pinned.iter().map(|id| pin(&id.0)).collect();
        pins.sort_unstable();
        Ok(self.write(|db| {
            // A file's old content is unpinned when the file changes, before any event refers to it. Mark it as used so
            // that it survives until then.
            for lost in pins_of(db, key)?.into_iter().filter(|old| pins.binary_search(old).is_err()) {
                mark_used(db, lost)?;
            }
            db.prepare_cached("INSERT OR REPLACE INTO caches (key, saved, pins, data) VALUES (?, ?, ?, ?)")?
                .execute(params![key, now(), pins.as_flattened(), frame])?;
            Ok(())
        })?)
    }
}

pub(crate) fn pin(hash: &[u8; 32]) -> Pin {
    std::array::from_fn(|at| hash[at])
}

/// The row of a content, whether it is in the database or kept as a file.
pub(crate) fn find(db: &Connection, id: BlobId) -> DbResult<Option<ContentId>> {
    Ok(db.prepare_cached("SELECT content FROM blobs WHERE hash = ?")?.query_row([id.0], |row| row.get(0)).optional()?)
}

/// The row of a content that [`load`] can read.
pub(crate) fn find_inline(db: &Connection, id: BlobId) -> DbResult<Option<ContentId>> {
    let mut select = db.prepare_cached(&format!("SELECT content FROM blobs WHERE hash = ? AND {IS_INLINE}"))?;
    Ok(select.query_row([id.0], |row| row.get(0)).optional()?)
}

pub(crate) fn put(db: &Connection, id: BlobId, content: &[u8]) -> DbResult<ContentId> {
    put_with(db, id, || compress(content))
}

/// `frame` compresses the content, and is called only if that is not stored yet.
pub(crate) fn put_with(
    db: &Connection,
    id: BlobId,
    frame: impl FnOnce() -> io::Result<Vec<u8>>,
) -> DbResult<ContentId> {
    if let Some(found) = find_inline(db, id)? {
        return Ok(found);
    }
    insert(db, id, None, &frame()?, 0)
}

pub(crate) fn load(db: &Connection, row: ContentId) -> DbResult<Vec<u8>> {
    with_frame(db, "SELECT data, base FROM contents WHERE id = ?", row, |frame, base| match base {
        Some(base) => decompress_against(&load_base(db, base)?, frame),
        None => decompress(frame),
    })
    .or_else(|error| load_spare(db, row).or(Err(error)))
}

fn load_base(db: &Connection, row: ContentId) -> DbResult<Vec<u8>> {
    load_first_copy(db, row).or_else(|error| load_spare(db, row).or(Err(error)))
}

/// Loads a base without falling back to its spare.
pub(crate) fn load_first_copy(db: &Connection, base: ContentId) -> DbResult<Vec<u8>> {
    with_frame(db, "SELECT data, NULL FROM contents WHERE id = ?", base, |frame, _| decompress(frame))
}

pub(crate) fn load_spare(db: &Connection, base: ContentId) -> DbResult<Vec<u8>> {
    with_frame(db, "SELECT data, NULL FROM spares WHERE content = ?", base, |frame, _| decompress(frame))
}

/// `query` selects a row's compressed data and its base.
fn with_frame(
    db: &Connection,
    query: &str,
    row: ContentId,
    read: impl FnOnce(&[u8], Option<ContentId>) -> DbResult<Vec<u8>>,
) -> DbResult<Vec<u8>> {
    let mut select = db.prepare_cached(query)?;
    let mut rows = select.query([row])?;
    let row = rows.next()?.ok_or_else(|| DbError::Damaged("its content is missing".into()))?;
    read(row.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?, row.get(1)?)
}

pub(crate) fn insert(
    db: &Connection,
    id: BlobId,
    base: Option<ContentId>,
    frame: &[u8],
    used: Millis,
) -> DbResult<ContentId> {
    // A content that is stored as a file already has a row. Reuse it, since sessions may refer to it.
    if let Some(row) = find(db, id)? {
        db.prepare_cached("UPDATE contents SET base = ?, data = ? WHERE id = ?")?.execute(params![base, frame, row])?;
        return mark_used(db, pin(&id.0)).map(|()| row);
    }
    let row = db.prepare_cached("INSERT INTO contents (base, data) VALUES (?, ?)")?.insert(params![base, frame])?;
    db.prepare_cached("INSERT INTO blobs (hash, content, used) VALUES (?, ?, ?)")?.execute(params![id.0, row, used])?;
    Ok(row)
}

/// Protects a blob from garbage collection for the grace period, even if nothing refers to it.
pub(crate) fn mark_used(db: &Connection, pin: Pin) -> DbResult<()> {
    let highest = [&pin[..], &[u8::MAX; 24]].concat();
    db.prepare_cached("UPDATE blobs SET used = ? WHERE hash BETWEEN ? AND ?")?.execute(params![now(), pin, highest])?;
    Ok(())
}

pub(crate) fn pins_of(db: &Connection, cache: &str) -> DbResult<Vec<Pin>> {
    let mut select = db.prepare_cached("SELECT pins FROM caches WHERE key = ?")?;
    let pins: Option<Vec<u8>> = select.query_row([cache], |row| row.get(0)).optional()?;
    Ok(pins.unwrap_or_default().as_chunks().0.to_vec())
}
