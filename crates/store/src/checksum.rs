//! The checksums of events and records, which show damage that SQLite does not notice.

use cairn_kernel::Seq;
use cairn_protocol::Millis;

use crate::session::Key;

/// It is signed, so that SQLite stores it in four bytes.
pub(crate) fn of(session: Key, seq: Seq, time: Millis, parent: Option<Seq>, json: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update([session.cast_unsigned(), seq, time, parent.unwrap_or(0)].map(u64::to_le_bytes).as_flattened());
    hasher.update(json);
    hasher.finalize().cast_signed()
}

pub(crate) fn of_record(kind: &str, key: &str, value: &str) -> i32 {
    crc32fast::hash([kind, key, value].join("\0").as_bytes()).cast_signed()
}
