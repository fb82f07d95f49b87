//! Compressed content, kept once under its hash.

use std::io;

use cairn_workspace::blob::{BlobId, Blobs};
use rusqlite::{Connection, OptionalExtension, params};

use crate::codec::{compress, decompress};
use crate::error::Outcome;
use crate::{Result, Store, now};

/// A row of `contents`.
pub(crate) type ContentId = i64;

/// The start of a hash. Two hashes that begin alike only keep a blob for longer than is needed.
pub(crate) type Pin = [u8; 8];

impl Store {
    pub(crate) fn put_blobs(&self, blobs: &[(BlobId, &[u8])]) -> Result<()> {
        // Compressing takes longer than writing, so it is done before other writers are held up.
        let frames: Vec<Option<Vec<u8>>> = self.read(|db| {
            let frame = |&(id, content)| Ok(find(db, id)?.is_none().then(|| compress(content)).transpose()?);
            blobs.iter().map(frame).collect()
        })?;
        self.write(|db| {
            for (&(id, content), frame) in blobs.iter().zip(frames) {
                put(db, id, content, frame)?;
                mark_used(db, pin(&id.0))?;
            }
            Ok(())
        })
    }
}

impl Blobs for Store {
    fn put(&self, blobs: &[(BlobId, &[u8])]) -> io::Result<()> {
        Ok(self.put_blobs(blobs)?)
    }

    fn get(&self, id: BlobId) -> io::Result<Vec<u8>> {
        let content = self.read(|db| {
            db.prepare_cached("SELECT data FROM blobs JOIN contents ON id = content WHERE hash = ?")?
                .query_row([id.0], |row| Ok(decompress(row.get_ref(0)?.as_blob()?)))
                .optional()?
                .transpose()
        })?;
        content.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, format!("the content {id} is no longer stored")))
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
            // A file's old content loses its pin when the file changes, which is before an event holds it.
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

pub(crate) fn find(db: &Connection, id: BlobId) -> Outcome<Option<ContentId>> {
    Ok(db.prepare_cached("SELECT content FROM blobs WHERE hash = ?")?.query_row([id.0], |row| row.get(0)).optional()?)
}

/// `frame` is `content` compressed, if that has been done.
pub(crate) fn put(db: &Connection, id: BlobId, content: &[u8], frame: Option<Vec<u8>>) -> Outcome<ContentId> {
    if let Some(found) = find(db, id)? {
        return Ok(found);
    }
    let frame = frame.map_or_else(|| compress(content), Ok)?;
    let row = db.prepare_cached("INSERT INTO contents (data) VALUES (?)")?.insert([frame])?;
    db.prepare_cached("INSERT INTO blobs (hash, content, used) VALUES (?, ?, 0)")?.execute(params![id.0, row])?;
    Ok(row)
}

/// Makes collections spare a blob for a while, though nothing may refer to it.
pub(crate) fn mark_used(db: &Connection, pin: Pin) -> Outcome<()> {
    let highest = [&pin[..], &[u8::MAX; 24]].concat();
    db.prepare_cached("UPDATE blobs SET used = ? WHERE hash BETWEEN ? AND ?")?.execute(params![now(), pin, highest])?;
    Ok(())
}

pub(crate) fn pins_of(db: &Connection, cache: &str) -> Outcome<Vec<Pin>> {
    let mut select = db.prepare_cached("SELECT pins FROM caches WHERE key = ?")?;
    let pins: Option<Vec<u8>> = select.query_row([cache], |row| row.get(0)).optional()?;
    Ok(pins.unwrap_or_default().as_chunks().0.to_vec())
}
