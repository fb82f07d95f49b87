//! Writes one table of a reftable, in the format that [`decode`](super::decode) reads.
//!
//! The table has no index blocks and shortens no keys. Git adds both when it next merges the tables.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::super::formats::{SYMBOLIC, Value};
use super::state::RefState;

/// Git's default. A table with a larger record gets larger blocks.
const BLOCK_SIZE: usize = 4096;
/// The room in each block for headers, the block's end, and what zlib adds to data that it cannot compress.
const BLOCK_OVERHEAD: usize = 128;

/// By key, the type and the value of each record.
type Records = BTreeMap<Vec<u8>, (usize, Vec<u8>)>;

/// A table to add on top of those that make up `present`. Its methods return `None` for what the format cannot hold.
pub(super) struct NewTable<'a> {
    present: &'a RefState,
    refs: Records,
    logs: Records,
    first_update_index: u64,
    last_update_index: u64,
}

impl<'a> NewTable<'a> {
    pub(super) fn new(present: &'a RefState) -> Option<Self> {
        let (next, refs, logs) = (present.last_update_index.checked_add(1)?, Records::new(), Records::new());
        Some(Self { present, refs, logs, first_update_index: next, last_update_index: next })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.refs.is_empty() && self.logs.is_empty()
    }

    /// Sets or deletes a ref. `peeled` maps the id of an annotated tag to the id of the object that it tags.
    pub(super) fn set_ref(&mut self, name: &Path, value: &Value, peeled: &HashMap<&BString, &BString>) -> Option<()> {
        let (kind, value) = match value.as_ref().map(|value| (value, value.strip_prefix(SYMBOLIC), peeled.get(value))) {
            None => (0, Vec::new()),
            Some((id, None, None)) => (1, self.id(id)?),
            Some((tag, None, Some(tagged))) => (2, [self.id(tag)?, self.id(tagged)?].concat()),
            Some((_, Some(target), _)) => (3, text(target)),
        };
        // The ref's update index comes first, counted from the table's first.
        self.refs.insert(name.as_os_str().as_bytes().to_vec(), (kind, [varint(0), value].concat()));
        Some(())
    }

    /// Replaces the entries of a reflog, from the first that differs. `content` is that of a reflog's file.
    pub(super) fn set_log(&mut self, name: &Path, content: &[u8]) -> Option<()> {
        let key = |index: u64| [name.as_os_str().as_bytes(), b"\0", &(!index).to_be_bytes()].concat();
        let present = || self.present.logs.get(name).into_iter().flatten();
        let kept = present().zip(content.lines_with_terminator()).take_while(|((_, old), new)| old == new).count();
        self.logs.extend(present().skip(kept).map(|(index, _)| (key(*index), (0, Vec::new()))));
        for (number, line) in content.lines().skip(kept).enumerate() {
            let index = self.first_update_index.checked_add(number as u64)?;
            self.logs.insert(key(index), (1, self.log_entry(line)?));
            self.last_update_index = self.last_update_index.max(index);
        }
        Some(())
    }

    fn log_entry(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (old, rest) = line.split_once_str(" ")?;
        let (new, rest) = rest.split_once_str(" ")?;
        let (author, rest) = rest.split_once_str(" <")?;
        let (email, rest) = rest.split_once_str("> ")?;
        let (time, message) = rest.split_once_str("\t")?;
        let (seconds, zone) = time.to_str().ok()?.split_once(' ')?;
        let time = [&varint(seconds.parse().ok()?)[..], &zone.parse::<i16>().ok()?.to_be_bytes()].concat();
        Some([self.id(old)?, self.id(new)?, text(author), text(email), time, text(&[message, b"\n"].concat())].concat())
    }

    fn id(&self, hex: &[u8]) -> Option<Vec<u8>> {
        let bytes = hex.chunks(2).map(|pair| u8::from_str_radix(pair.to_str().ok()?, 16).ok());
        bytes.collect::<Option<_>>().filter(|_| hex.len() == 2 * self.present.id_size)
    }

    /// The file's name and its content.
    pub(super) fn finish(self) -> Option<(String, Vec<u8>)> {
        let [refs, logs] = [&self.refs, &self.logs].map(|records| records.iter().map(record).collect::<Vec<_>>());
        let block_size = refs.iter().chain(&logs).map(|it| it.len() + BLOCK_OVERHEAD).fold(BLOCK_SIZE, usize::max);
        let (version, hash): (u8, &[u8]) = if self.present.id_size == 20 { (1, b"") } else { (2, b"s256") };
        let (first, last) = (self.first_update_index, self.last_update_index);
        let header =
            [&b"REFT"[..], &[version], &three_bytes(block_size)?, &first.to_be_bytes(), &last.to_be_bytes(), hash]
                .concat();

        let mut table = header.clone();
        for (number, records) in fill_blocks(&refs, block_size).iter().enumerate() {
            // Each block of refs starts at a multiple of the block size.
            table.resize(table.len().max(number * block_size), 0);
            table.extend(block(b'r', records, if number == 0 { header.len() } else { 0 })?);
        }
        let log_position = if refs.is_empty() || logs.is_empty() { 0 } else { table.len() as u64 };
        for records in fill_blocks(&logs, block_size) {
            let block = block(b'g', &records, if table.len() == header.len() { header.len() } else { 0 })?;
            let (type_and_length, content) = block.split_at(4);
            table.extend(type_and_length);
            let mut encoder = ZlibEncoder::new(&mut table, Compression::default());
            encoder.write_all(content).and_then(|()| encoder.finish()).ok()?;
        }
        let footer = [header, [0, 0, 0, log_position, 0].map(u64::to_be_bytes).concat()].concat();
        table.extend(footer.iter().chain(&crc32fast::hash(&footer).to_be_bytes()));
        Some((format!("0x{first:012x}-0x{last:012x}-{:.8}.ref", blake3::hash(&table).to_hex().as_str()), table))
    }
}

fn record((key, (kind, value)): (&Vec<u8>, &(usize, Vec<u8>))) -> Vec<u8> {
    [&varint(0)[..], &varint((key.len() << 3) | kind), key, value].concat()
}

/// Joins the records into runs that each fit in a block.
fn fill_blocks(records: &[Vec<u8>], block_size: usize) -> Vec<Vec<u8>> {
    let mut blocks: Vec<Vec<u8>> = Vec::new();
    for record in records {
        match blocks.last_mut().filter(|block| block.len() + record.len() + BLOCK_OVERHEAD <= block_size) {
            Some(block) => block.extend(record),
            None => blocks.push(record.clone()),
        }
    }
    blocks
}

/// A block whose only restart point is its first record. The first block of a table counts the table's header in its
/// length and offsets, so `header_size` is 0 for the others.
fn block(kind: u8, records: &[u8], header_size: usize) -> Option<Vec<u8>> {
    let first_record = header_size + 4;
    let end = [&three_bytes(first_record)?[..], &1_u16.to_be_bytes()].concat();
    Some([&[kind][..], &three_bytes(first_record + records.len() + end.len())?, records, &end].concat())
}

fn three_bytes(number: usize) -> Option<[u8; 3]> {
    let [high, rest @ ..] = u32::try_from(number).ok()?.to_be_bytes();
    (high == 0).then_some(rest)
}

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = vec![(number & 0x7f) as u8];
    while number >= 0x80 {
        number = (number >> 7) - 1;
        bytes.insert(0, 0x80 | (number & 0x7f) as u8);
    }
    bytes
}

fn text(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len()), bytes].concat()
}
