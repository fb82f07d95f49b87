#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bench;
mod bus;
mod compaction;
mod crash;
mod fork;
mod inputs;
mod permissions;
mod retries;
mod sessions;
mod turns;
