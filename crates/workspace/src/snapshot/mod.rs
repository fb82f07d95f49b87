//! File snapshots: finding what changed, and undoing it.
//!
//! A [`Tracker`] turns what happens to files into [`Change`]s, whose contents it keeps in [`Blobs`](crate::blob::Blobs).
//! [`diff`] shows changes; [`plan`] works out how to reverse them around the user's own edits, and [`apply`] does it.
//! Redo is the same again, over the changes that the undo made.
//!
//! Every call blocks. A version holds content, permission bits and link targets, but no times, owners or extended
//! attributes.

mod apply;
mod arrival;
mod cache;
mod diff;
mod error;
mod index;
mod left;
mod merge;
mod options;
mod plan;
mod read;
mod rules;
mod tracker;
mod tree;
mod version;
mod visit;
mod walk;
mod watch;

pub use apply::{Report, apply};
pub use arrival::mark_moved_in;
pub use diff::{FileDiff, MAX_DIFF_BYTES, MAX_PATCH_BYTES, Omitted, diff};
pub use error::{Error, Warning};
pub use left::{Left, Reason};
pub use merge::MAX_TEXT_BYTES;
pub use options::{MAX_FILE_BYTES, MAX_TREE_BYTES, MAX_TREE_FILES, Options};
pub use plan::{Conflicts, Plan, plan};
pub use tracker::{PendingWrite, Scan, Tracker};
pub use version::{Change, Skip, Version, net};
