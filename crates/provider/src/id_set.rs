//! The ids that a history has used, in a form that is cheap to copy for each request.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Holds only a hash of each id. If two ids had the same hash, the second would be treated like any repeated id, which
/// is harmless.
#[derive(Clone, Default)]
pub(crate) struct IdSet(HashSet<u64>);

impl IdSet {
    /// Returns whether the id is new.
    pub(crate) fn insert(&mut self, id: &str) -> bool {
        self.0.insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(id))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}
