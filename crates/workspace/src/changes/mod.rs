//! Changes to files: showing them and reversing them.
//!
//! A [`Change`] names two versions of a path, whose contents are in [`Blobs`](crate::blob::Blobs). [`diff`] shows
//! changes. [`plan`] works out how to reverse them while keeping other people's edits, and [`apply`] does it. A redo
//! reverses the changes that the undo made.
//!
//! All functions block. A version has content, permission bits and link targets, but no times, owners or extended
//! attributes.

mod apply;
mod diff;
mod draft;
mod error;
mod folders;
mod hunks;
mod left;
mod line_diff;
mod lines;
mod links;
pub(crate) mod merge;
mod moves;
mod plan;
mod restores;
mod resume;
mod version;
mod writer;

pub(crate) mod codec;
pub(crate) mod disk_space;
pub(crate) mod git;
pub(crate) mod large;
pub(crate) mod read;

pub use apply::{ApplyReport, apply};
pub use diff::{FileDiff, MAX_DIFF_BYTES, MAX_PATCH_BYTES, Omitted, diff};
pub use disk_space::free_space;
pub use draft::Conflicts;
pub use error::Error;
pub use hunks::{FileHunks, Hunk};
pub use large::MAX_FILE_BYTES;
pub use left::{LeftPath, Reason};
pub use line_diff::{LineDiff, LineHunk};
pub use lines::{LineHashes, Pairing};
pub use merge::MAX_TEXT_BYTES;
pub use plan::{PlanContext, UndoPlan, plan, plan_with};
pub use read::stable_stamp;
pub use resume::resume;
pub use version::{Change, Inode, Skip, Version, net};
