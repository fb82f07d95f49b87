//! Compresses facts.
//!
//! Much of a fact is names that all facts share. So it is compressed against a dictionary of those.

use std::io;

use parking_lot::Mutex;
use zstd::bulk::Compressor;

use crate::codec::{self, ZSTD_MAGIC, decompress};
use crate::error::DbResult;

const LEVEL: i32 = 4;
/// The dictionary saves next to nothing in a longer fact, and the shared compressor would keep its larger tables.
const LONGEST_WITH_DICTIONARY: usize = 16 << 10;

/// A zstd frame for a fact that is stored as a blob.
pub(crate) fn compress(json: &[u8]) -> io::Result<Vec<u8>> {
    if json.len() > LONGEST_WITH_DICTIONARY { codec::compress(json) } else { with_dictionary(json, true) }
}

/// For a fact that is stored in its event's row: a zstd frame without its first four bytes, which are always the same.
/// It has no checksum, since its event has one.
pub(crate) fn pack(json: &[u8]) -> io::Result<Vec<u8>> {
    Ok(with_dictionary(json, false)?.split_off(ZSTD_MAGIC.len()))
}

fn with_dictionary(json: &[u8], has_checksum: bool) -> io::Result<Vec<u8>> {
    static COMPRESSOR: Mutex<Option<Compressor<'static>>> = Mutex::new(None);
    let mut kept = COMPRESSOR.lock();
    let compressor = kept.take().map_or_else(|| Compressor::with_dictionary(LEVEL, &codec::dictionary()), Ok)?;
    let compressor = kept.insert(compressor);
    compressor.include_dictid(false)?;
    compressor.include_checksum(has_checksum)?;
    compressor.compress(json)
}

pub(crate) fn unpack(packed: &[u8]) -> DbResult<Vec<u8>> {
    decompress(&[&ZSTD_MAGIC, packed].concat())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_dictionary_has_not_changed() {
        assert_eq!(crc32fast::hash(&crate::codec::dictionary()), 0x03a2_719d);
    }
}
