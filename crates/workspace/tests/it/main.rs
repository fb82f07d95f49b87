#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod changes;
mod file;
mod fuzzy;
mod git;
mod process;
mod pty;
#[cfg(target_os = "linux")]
mod sandbox;
