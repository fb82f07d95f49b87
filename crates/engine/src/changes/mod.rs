//! How changes to files are stored in a log, and how they are read back.
//!
//! `history` reads them from a log, `diff` shows them and `restore` reverses them. Nothing here writes to a session.

pub(crate) mod author;
pub(crate) mod branches;
mod cache;
pub(crate) mod copies;
pub(crate) mod count;
pub(crate) mod diff;
pub(crate) mod history;
mod imported;
pub(crate) mod interrupted;
pub(crate) mod keep;
pub(crate) mod others;
pub(crate) mod point;
pub(crate) mod recorders;
pub(crate) mod report;
pub(crate) mod restore;
pub(crate) mod review;
pub(crate) mod steps;
pub(crate) mod stored;
pub(crate) mod target;
pub(crate) mod turns;
mod undone;
pub(crate) mod why;
