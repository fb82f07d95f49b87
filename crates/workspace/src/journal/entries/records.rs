//! Encodes a journal's entries as the records of its log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{After, Before, Id, JournalEntry};
use crate::changes::Inode;
use crate::changes::codec::{ByteReader, write_checked, write_name, write_version};

enum Record {
    Entry(Box<JournalEntry>),
    /// `None` if the path was touched again, so that the earlier result no longer holds.
    Result(Option<After>),
}

/// The paths that the records of a log show as changed or being changed.
pub(in crate::journal) fn changed_paths(records: &[u8]) -> Vec<PathBuf> {
    let is_changed = |entry: &JournalEntry| entry.after.as_ref().is_none_or(|after| after.version.is_some());
    read_entries(records).0.into_values().filter(is_changed).map(|entry| entry.path).collect()
}

pub(super) fn write_entry(out: &mut Vec<u8>, id: Id, entry: &JournalEntry) {
    write_checked(out, |out| {
        out.push(b'E');
        out.extend(id.to_le_bytes());
        write_name(out, &entry.path);
        out.extend(entry.unread.unwrap_or(0).to_le_bytes());
        match &entry.before {
            Before::Known(version) => {
                out.push(b'k');
                write_version(out, version);
            }
            Before::Copy { number, mode, inode, .. } => {
                out.push(b'c');
                out.extend(number.to_le_bytes());
                out.extend(mode.to_le_bytes());
                out.extend(inode.id.to_le_bytes());
                out.push(inode.is_shared.into());
            }
        }
    });
}

/// `None` withdraws the entry's earlier result.
pub(super) fn write_result(out: &mut Vec<u8>, id: Id, after: Option<&After>) {
    write_checked(out, |out| {
        let version = after.and_then(|after| after.version.as_ref());
        out.push(after.map_or(b'T', |_| if version.is_some() { b'A' } else { b'U' }));
        out.extend(id.to_le_bytes());
        version.into_iter().for_each(|version| write_version(out, version));
    });
}

/// The entries of all intact records, and whether any bytes were damaged and so were skipped.
pub(super) fn read_entries(records: &[u8]) -> (BTreeMap<Id, JournalEntry>, bool) {
    let (mut all, mut is_damaged, mut input) = (BTreeMap::new(), false, ByteReader(records));
    while !input.0.is_empty() {
        match input.checked(read_record) {
            Some((id, Record::Entry(entry))) => _ = all.insert(id, *entry),
            Some((id, Record::Result(after))) => _ = all.entry(id).and_modify(|entry| entry.after = after),
            None => (is_damaged, input.0) = (true, &input.0[1..]),
        }
    }
    (all, is_damaged)
}

fn read_record(input: &mut ByteReader<'_>) -> Option<(Id, Record)> {
    let (kind, id) = (input.byte()?, input.u64()?);
    let record = match kind {
        b'E' => {
            let (path, unread) = (input.name()?.into(), Some(input.u64()?).filter(|inode| *inode != 0));
            let before = match input.byte()? {
                b'k' => Before::Known(input.version()?),
                _ => Before::Copy {
                    number: input.u64()?,
                    mode: input.u32()?,
                    inode: Inode { id: input.u64()?, is_shared: input.byte()? != 0 },
                    linked: None,
                },
            };
            Record::Entry(Box::new(JournalEntry { unread, ..JournalEntry::new(path, before) }))
        }
        b'A' => Record::Result(Some(After { version: Some(input.version()?), stamp: None })),
        b'U' => Record::Result(Some(After { version: None, stamp: None })),
        b'T' => Record::Result(None),
        _ => return None,
    };
    Some((id, record))
}
