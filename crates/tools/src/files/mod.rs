//! Shared by the file tools: permission checks for paths, and safe changes to files.

pub(crate) mod change;
mod commit;
pub(crate) mod diff;
pub(crate) mod excerpt;
mod lock;
pub(crate) mod search;
mod target;

pub use target::Target;
pub(crate) use target::{missing, shown};
