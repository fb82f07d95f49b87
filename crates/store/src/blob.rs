//! Compressed content, kept once under its hash.

use std::io;

use cairn_workspace::blob::{BlobId, Blobs};
use rusqlite::{Connection, OptionalExtension, params};

use crate::codec::{compress, decompress};
use crate::error::Outcome;
use crate::{Store, now};

/// A row of `contents`.
pub(crate) type ContentId = i64;

impl Blobs for Store {
    fn put(&self, blobs: &[(BlobId, &[u8])]) -> io::Result<()> {
        // Compressing takes longer than writing, so it is done before other writers are held up.
        let frames: Vec<Option<Vec<u8>>> = self.read(|db| {
            let frame = |&(id, content)| Ok(find(db, id)?.is_none().then(|| compress(content)).transpose()?);
            blobs.iter().map(frame).collect()
        })?;
        Ok(self.write(|db| {
            blobs.iter().zip(frames).try_for_each(|(&(id, content), frame)| put(db, id, content, frame).map(drop))
        })?)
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
        let pins: Vec<u8> = pinned.iter().flat_map(|id| pin(&id.0)).collect();
        Ok(self.write(|db| {
            db.prepare_cached("INSERT OR REPLACE INTO caches (key, saved, pins, data) VALUES (?, ?, ?, ?)")?
                .execute(params![key, now(), pins, frame])?;
            Ok(())
        })?)
    }
}

/// Two hashes that begin alike only keep a blob for longer than is needed.
pub(crate) fn pin(hash: &[u8; 32]) -> [u8; 8] {
    std::array::from_fn(|at| hash[at])
}

pub(crate) fn find(db: &Connection, id: BlobId) -> Outcome<Option<ContentId>> {
    Ok(db.prepare_cached("SELECT content FROM blobs WHERE hash = ?")?.query_row([id.0], |row| row.get(0)).optional()?)
}

/// Finds a blob and marks it as used, so that a collection under way spares it.
pub(crate) fn touch(db: &Connection, id: BlobId) -> Outcome<Option<ContentId>> {
    let found = find(db, id)?;
    if found.is_some() {
        db.prepare_cached("UPDATE blobs SET used = ? WHERE hash = ?")?.execute(params![now(), id.0])?;
    }
    Ok(found)
}

/// `frame` is `content` compressed, if that has been done.
pub(crate) fn put(db: &Connection, id: BlobId, content: &[u8], frame: Option<Vec<u8>>) -> Outcome<ContentId> {
    if let Some(found) = touch(db, id)? {
        return Ok(found);
    }
    let frame = frame.map_or_else(|| compress(content), Ok)?;
    let row = db.prepare_cached("INSERT INTO contents (data) VALUES (?)")?.insert([frame])?;
    db.prepare_cached("INSERT INTO blobs (hash, content, used) VALUES (?, ?, ?)")?.execute(params![
        id.0,
        row,
        now()
    ])?;
    Ok(row)
}
