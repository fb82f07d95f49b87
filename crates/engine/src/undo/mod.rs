//! A turn's part in undo. A [`Watch`] surrounds each call and logs its changes. `lingering` logs those of what a call
//! leaves running, and `recover` those that a crash left unlogged. The turn's end counts them, and new work makes an
//! earlier undo final.

mod author;
mod finish;
mod lingering;
mod recover;
mod summary;
mod tracked;
mod watch;

pub(crate) use finish::make_final;
pub(crate) use lingering::catch_up;
pub(crate) use recover::recover;
pub(crate) use summary::end_turn;
pub(crate) use watch::{Watch, WatchedCall, work_of};
