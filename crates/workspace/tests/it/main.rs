#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod file;
mod fuzzy;
mod git;
mod process;
mod pty;
mod snapshot;
