//! A turn's part in undo: a [`Watch`] surrounds each call and logs its changes, the turn's end counts them, and new
//! work makes an earlier undo final.

mod finish;
mod summary;
mod watch;

pub(crate) use finish::make_final;
pub(crate) use summary::{end_turn, log_jobs};
pub(crate) use watch::{Reach, Watch};
