//! Where a page reads a share from.

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::ShareId;

/// A hub's storage, or the sessions of a listening Cairn.
pub trait Source: Send + Sync + 'static {
    /// The chunks from `from` on, in order: none if there is nothing new. A long run may be cut short, so ask again
    /// until none comes. If the share has another revision by now, they are the chunks of that, from its first.
    fn chunks<'a>(&'a self, id: &'a ShareId, from: Position) -> BoxFuture<'a, Result<Chunks, SourceError>>;
}

/// Within a revision, a chunk never changes once it was given. A new revision replaces all chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub revision: u64,
    pub chunk: u64,
}

impl Position {
    /// The chunk at which a reader goes on, if `revision` is the share's current one.
    pub fn chunk_in(self, revision: u64) -> u64 {
        if self.revision == revision { self.chunk } else { 0 }
    }
}

pub struct Chunks {
    pub revision: u64,
    pub chunks: Vec<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    /// It never was, was unshared or has expired. Visitors are not told which.
    #[error("there is no such share")]
    Gone,
    /// Asking again later may work. The cause is for the log, not for visitors.
    #[error("{0}")]
    Unavailable(String),
}
