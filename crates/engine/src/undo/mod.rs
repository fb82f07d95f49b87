//! Records changes during a turn, so that they can be undone. A [`Watch`] logs the changes of one call, `lingering`
//! those of processes that it leaves running, and `recover` those that a crash left unlogged.

mod attribution;
mod finish;
mod lingering;
mod recover;
mod repeats;
mod summary;
mod tracked;
mod watch;

pub(crate) use finish::{drop_undone, make_final};
pub(crate) use lingering::catch_up;
pub(crate) use recover::recover;
pub(crate) use summary::{count_session, end_turn};
pub(crate) use watch::{Watch, WatchedCall, work_of};
