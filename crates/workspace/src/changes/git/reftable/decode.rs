//! Reads one table of a reftable, in the format that <https://git-scm.com/docs/reftable> describes.
//!
//! A table has a header, blocks of records sorted by key, and a footer. A record replaces or deletes the one with the
//! same key in an older table. Blocks that only speed up searches are skipped.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use flate2::bufread::ZlibDecoder;

use super::super::formats::SYMBOLIC;
use super::state::RefState;

/// The most that the records of one table may take once they are decompressed.
const MAX_DECODED_BYTES: usize = 256 << 20;
/// The footer repeats the header, and adds five positions and a checksum.
const FOOTER_EXTRA_BYTES: usize = 5 * 8 + 4;

/// Applies the table's records to `state`. `None` if the table is damaged, too large or of an unknown version.
pub(super) fn apply(table: &[u8], state: &mut RefState) -> Option<()> {
    let mut header = Reader(table.strip_prefix(b"REFT")?);
    let (version, _block_size, _first_update_index) = (header.number(1)?, header.number(3)?, header.number(8)?);
    state.last_update_index = state.last_update_index.max(header.number(8)?);
    state.id_size = match (version, if version == 2 { header.bytes(4)? } else { b"sha1" }) {
        (1 | 2, b"sha1") => 20,
        (2, b"s256") => 32,
        _ => return None,
    };
    let header_size = table.len() - header.0.len();
    let (blocks, footer) = table.split_at(table.len().checked_sub(header_size + FOOTER_EXTRA_BYTES)?);
    let (footer, checksum) = footer.split_last_chunk()?;
    if !footer.starts_with(&table[..header_size]) || crc32fast::hash(footer) != u32::from_be_bytes(*checksum) {
        return None;
    }

    let (mut rest, mut budget) = (Reader(blocks.get(header_size..)?), MAX_DECODED_BYTES);
    // The length of the first block includes the table's header.
    let mut counted = header_size;
    while !rest.0.is_empty() {
        let kind = rest.bytes(1)?;
        let size = usize::try_from(rest.number(3)?).ok()?.checked_sub(std::mem::take(&mut counted) + 4)?;
        match kind {
            b"r" => read_records(rest.bytes(size)?, state, &mut budget, read_ref)?,
            b"g" => read_records(&rest.inflate(size)?, state, &mut budget, read_log)?,
            b"i" | b"o" => _ = rest.bytes(size)?,
            _ => return None,
        }
        let padding = rest.0.iter().take_while(|byte| **byte == 0).count();
        rest.bytes(padding)?;
    }
    Some(())
}

/// Reads the value of a record, given its key and type.
type ReadValue = fn(&mut Reader<'_>, &[u8], usize, &mut RefState) -> Option<()>;

fn read_records(block: &[u8], state: &mut RefState, budget: &mut usize, read_value: ReadValue) -> Option<()> {
    // A block ends with the three-byte offsets of its restart points, and their count. Only searches need them.
    let (block, count) = block.split_last_chunk()?;
    let mut records = Reader(block.get(..block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?)?);
    *budget = budget.checked_sub(block.len())?;
    let mut key = Vec::new();
    while !records.0.is_empty() {
        // A key shares its start with the key before it.
        let (shared, size_and_type) = (records.varint()?, records.varint()?);
        key = [key.get(..shared)?, records.bytes(size_and_type >> 3)?].concat();
        // The shared bytes are not in the block, but are copied for each key, so a small block can need much memory.
        *budget = budget.checked_sub(shared)?;
        read_value(&mut records, &key, size_and_type & 7, state)?;
    }
    Some(())
}

fn read_ref(record: &mut Reader<'_>, key: &[u8], kind: usize, state: &mut RefState) -> Option<()> {
    let (name, _update_index) = (PathBuf::from(OsStr::from_bytes(key)), record.varint()?);
    match kind {
        0 => state.values.remove(&name),
        1 => state.values.insert(name, record.id(state.id_size)?),
        2 => {
            let tag = record.id(state.id_size)?;
            state.peeled.insert(tag.clone(), record.id(state.id_size)?);
            state.values.insert(name, tag)
        }
        3 => state.values.insert(name, [SYMBOLIC, record.text()?].concat().into()),
        _ => return None,
    };
    Some(())
}

fn read_log(record: &mut Reader<'_>, key: &[u8], kind: usize, state: &mut RefState) -> Option<()> {
    let (name, inverted_index) = key.split_last_chunk()?;
    let entries = state.logs.entry(OsStr::from_bytes(name.strip_suffix(b"\0")?).into()).or_default();
    let update_index = !u64::from_be_bytes(*inverted_index);
    match kind {
        0 => entries.remove(&update_index),
        1 => {
            let (old, new) = (record.id(state.id_size)?, record.id(state.id_size)?);
            let (author, email, seconds) = (record.text()?, record.text()?, record.varint()?);
            let time = format!("{seconds} {:+05}", i16::from_be_bytes(record.bytes(2)?.try_into().ok()?));
            let message = record.text()?;
            let message = message.strip_suffix(b"\n").unwrap_or(message);
            let line = [&old[..], b" ", &new, b" ", author, b" <", email, b"> ", time.as_bytes(), b"\t", message];
            entries.insert(update_index, [&line.concat().replace("\n", " ")[..], b"\n"].concat().into())
        }
        _ => return None,
    };
    Some(())
}

/// The bytes that are still to be read. Each method returns `None` if they do not hold what it reads.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A big-endian number of `size` bytes.
    fn number(&mut self, size: usize) -> Option<u64> {
        Some(self.bytes(size)?.iter().fold(0, |number, byte| (number << 8) | u64::from(*byte)))
    }

    fn varint(&mut self) -> Option<usize> {
        let mut number = 0_usize;
        loop {
            let byte = *self.0.split_off_first()?;
            number |= usize::from(byte & 0x7f);
            if byte < 0x80 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    /// Bytes that follow their own length.
    fn text(&mut self) -> Option<&'a [u8]> {
        let size = self.varint()?;
        self.bytes(size)
    }

    /// An object's id, in hex.
    fn id(&mut self, size: usize) -> Option<BString> {
        let digits = self.bytes(size)?.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        Some(digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]).collect::<Vec<_>>().into())
    }

    /// A zlib stream that decompresses to `size` bytes.
    fn inflate(&mut self, size: usize) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        ZlibDecoder::new(&mut self.0).take(size as u64 + 1).read_to_end(&mut content).ok()?;
        (content.len() == size).then_some(content)
    }
}
