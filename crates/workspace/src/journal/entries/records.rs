//! Encodes a journal's entries as the records of its log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{After, Before, Id, JournalEntry};
use crate::changes::Inode;
use crate::changes::codec::{ByteReader, write_name, write_version};

/// The paths that the records of a log show as changed or being changed.
pub(in crate::journal) fn changed_paths(records: &[u8]) -> Vec<PathBuf> {
    let (mut all, mut input) = (BTreeMap::new(), ByteReader(records));
    while read_record(&mut input, &mut all).is_some() {}
    let changed = all.into_values().filter(|entry| entry.after.as_ref().is_none_or(|after| after.version.is_some()));
    changed.map(|entry| entry.path).collect()
}

pub(super) fn write_entry(out: &mut Vec<u8>, id: Id, entry: &JournalEntry) {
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
}

pub(super) fn write_result(out: &mut Vec<u8>, id: Id, entry: &JournalEntry) {
    let Some(after) = &entry.after else { return };
    out.push(if after.version.is_some() { b'A' } else { b'U' });
    out.extend(id.to_le_bytes());
    after.version.iter().for_each(|version| write_version(out, version));
}

pub(super) fn read_record(input: &mut ByteReader<'_>, all: &mut BTreeMap<Id, JournalEntry>) -> Option<()> {
    let mut rest = ByteReader(input.0);
    match (rest.byte()?, rest.u64()?) {
        (b'E', id) => {
            let (path, unread) = (rest.name()?.into(), Some(rest.u64()?).filter(|inode| *inode != 0));
            let before = match rest.byte()? {
                b'k' => Before::Known(rest.version()?),
                _ => Before::Copy {
                    number: rest.u64()?,
                    mode: rest.u32()?,
                    inode: Inode { id: rest.u64()?, is_shared: rest.byte()? != 0 },
                    linked: None,
                },
            };
            all.insert(id, JournalEntry { unread, ..JournalEntry::new(path, before) });
        }
        (b'A', id) => all.get_mut(&id)?.after = Some(After { version: Some(rest.version()?), stamp: None }),
        (b'U', id) => all.get_mut(&id)?.after = Some(After { version: None, stamp: None }),
        (b'T', id) => all.get_mut(&id)?.after = None,
        _ => return None,
    }
    input.0 = rest.0;
    Some(())
}
