//! Stores a version of a file as its difference from an earlier version, which is then called its base.
//!
//! Many versions may depend on one base, so each base has a spare copy.

use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::MAX_FILE_BYTES;
use rusqlite::{Connection, OptionalExtension, params};

use crate::blob::{ContentId, find_inline, insert, mark_used, pin, put};
use crate::codec::{compress_against, content_size, decompress};
use crate::error::DbResult;
use crate::{Result, Store, now};

const LARGEST: usize = MAX_FILE_BYTES as usize;

impl Store {
    pub(crate) fn put_revised(&self, id: BlobId, content: &[u8], earlier: BlobId) -> Result<()> {
        // If the earlier version is damaged, store the new one in full.
        match self.read(|db| Difference::find(db, id, content, earlier)).ok().flatten() {
            Some(difference) => self.write(|db| put_with_difference(db, id, content, Some(&difference))),
            None => self.put_blobs(&[(id, content)]),
        }
    }

    /// Gives a spare to each base that has none, and deletes the spares of contents that are no longer bases.
    pub(crate) fn update_spares(&self) -> Result<()> {
        let unused = "DELETE FROM spares WHERE NOT EXISTS (SELECT 1 FROM contents WHERE base = spares.content)";
        self.write(|db| Ok(db.execute(unused, [])?))?;
        self.read(bases_without_spare)?.into_iter().try_for_each(|base| self.write(|db| add_spare(db, base)))
    }
}

/// As [`Store::put_revised`], within the caller's transaction.
pub(crate) fn put_against(db: &Connection, id: BlobId, content: &[u8], earlier: Option<BlobId>) -> DbResult<()> {
    let difference = earlier.map(|earlier| Difference::find(db, id, content, earlier)).transpose()?.flatten();
    put_with_difference(db, id, content, difference.as_ref())
}

fn put_with_difference(db: &Connection, id: BlobId, content: &[u8], difference: Option<&Difference>) -> DbResult<()> {
    // Garbage collection may have deleted the base meanwhile, and its row id may have been reused.
    let mut same = db.prepare_cached("SELECT 1 FROM contents WHERE id = ? AND base IS NULL AND data = ?")?;
    if let Some(Difference { base, base_frame, frame }) = difference
        && find_inline(db, id)?.is_none()
        && same.exists(params![base, base_frame])?
    {
        add_spare(db, *base)?;
        insert(db, id, Some(*base), frame, now())?;
    }
    put(db, id, content)?;
    mark_used(db, pin(&id.0))
}

pub(crate) fn bases_without_spare(db: &Connection) -> DbResult<Vec<ContentId>> {
    let mut select =
        db.prepare("SELECT base FROM contents WHERE base IS NOT NULL EXCEPT SELECT content FROM spares")?;
    Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub(crate) fn add_spare(db: &Connection, base: ContentId) -> DbResult<()> {
    let copy = "INSERT INTO spares SELECT id, data FROM contents
        WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM spares WHERE content = ?1)";
    db.prepare_cached(copy)?.execute([base])?;
    Ok(())
}

/// A content that is compressed against a base: an earlier version, or the base of that version.
struct Difference {
    base: ContentId,
    base_frame: Vec<u8>,
    frame: Vec<u8>,
}

impl Difference {
    /// `None` unless storing a difference saves a lot of space.
    fn find(db: &Connection, id: BlobId, content: &[u8], earlier: BlobId) -> DbResult<Option<Self>> {
        if content.len() > LARGEST || find_inline(db, id)?.is_some() {
            return Ok(None);
        }
        let mut select = db.prepare_cached(
            "SELECT id, data FROM contents WHERE length(data) <= ?
             AND id = (SELECT coalesce(base, id) FROM blobs JOIN contents ON id = content WHERE hash = ?)",
        )?;
        let found: Option<(ContentId, Vec<u8>)> =
            select.query_row(params![LARGEST, earlier.0], |row| row.try_into()).optional()?;
        let fits = |size| size <= LARGEST && size < content.len() * 2;
        let Some((base, base_frame)) = found.filter(|(_, frame)| content_size(frame).is_some_and(fits)) else {
            return Ok(None);
        };
        let frame = compress_against(&decompress(&base_frame)?, content)?;
        Ok((frame.len() * 4 < base_frame.len()).then_some(Self { base, base_frame, frame }))
    }
}
