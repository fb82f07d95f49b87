//! Undo: recording what calls do to files, and going back to an earlier point of the log.
//!
//! A [`Watch`] surrounds each call and logs its changes. The `ledger` reads them back, for `diff` to show and for
//! `restore` to reverse.

mod api;
mod books;
mod crash;
mod diff;
mod ledger;
mod others;
mod point;
mod report;
mod restore;
mod snapshots;
mod stored;
mod summary;
mod watch;

pub(crate) use api::make_final;
pub(crate) use crash::after_crash;
pub(crate) use diff::{LONGEST_UNDONE_PATCH, diffs_of};
pub(crate) use snapshots::{Registry, Snapshots, job_changed, prepare};
pub(crate) use summary::end_turn;
pub(crate) use watch::{Reach, Watch};
