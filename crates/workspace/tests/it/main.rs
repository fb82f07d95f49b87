#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fuzzy;
mod git;
mod process;
mod pty;
mod snapshot;
