//! What calls have done to files: finding it, storing it in a log, and reading it back.
//!
//! `snapshots` finds changes, and the `ledger` reads them from a log, for `diff` to show and for `restore` to reverse.
//! Nothing here writes to a session.

mod books;
pub(crate) mod diff;
pub(crate) mod keep;
pub(crate) mod ledger;
pub(crate) mod others;
pub(crate) mod point;
pub(crate) mod report;
pub(crate) mod restore;
pub(crate) mod snapshots;
pub(crate) mod stored;
pub(crate) mod target;
pub(crate) mod turns;
mod undone;

pub(crate) use books::Window;
