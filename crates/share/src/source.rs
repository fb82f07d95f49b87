//! Where a page reads a share from.

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::ShareId;

/// A hub's storage, or the sessions of a listening Cairn.
pub trait Source: Send + Sync + 'static {
    /// The chunks from number `from` on, in order: none if there is nothing new. A long run may be cut short, so
    /// ask again until none comes. A chunk never changes once it was given.
    fn chunks<'a>(&'a self, id: &'a ShareId, from: u64) -> BoxFuture<'a, Result<Vec<Bytes>, SourceError>>;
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
