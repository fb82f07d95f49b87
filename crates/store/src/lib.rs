//! Cairn's SQLite store: the log, blobs, checkpoints and indexes.
//!
//! Every call blocks. Any number of threads and processes may use one database at once, and a [`SessionLock`]
//! decides which of them writes to a session.

mod activity;
mod append;
mod archive;
mod blob;
mod checkpoint;
mod checksum;
mod codec;
mod connect;
mod connection;
mod damage;
mod delete;
mod error;
mod fact_compression;
mod files;
mod folder;
mod folder_lock;
mod gc;
mod identity;
mod inherited;
mod listing;
mod lock;
mod log;
mod message;
mod names;
mod race;
mod records;
mod reindex;
mod replacement;
mod reserve;
mod revision;
mod salvage;
mod schema;
mod scratch;
mod search;
mod session;
mod share;
mod verify;
mod writes;

pub mod jsonl;
pub mod opencode;

pub use archive::{Archive, Restored};
pub use connection::Store;
pub use error::{Result, StoreError};
pub use folder::FolderLocation;
pub use gc::{GcOptions, GcReport};
pub use inherited::InheritedValues;
pub use listing::SessionFilter;
pub use lock::SessionLock;
pub use message::MessageSelection;
pub use race::{RaceOutcome, StoredAttempt, StoredRace};
pub use salvage::{Loss, Salvage, SessionLoss};
pub use scratch::{Scratch, ScratchKind};
pub use search::MessageHit;
pub use verify::{VerifyProblem, VerifyReport, describe_events};
pub use writes::FileWrite;

fn now() -> cairn_protocol::Millis {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// SQLite's integers are signed, so a bound such as `u64::MAX` has to be brought into their range.
fn clamp(value: u64) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX)
}
