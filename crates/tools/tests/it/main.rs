#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod definitions;
mod edit;
mod generated;
mod patch;
mod permission;
mod reading;
mod shell;
mod webfetch;
mod world;
mod writing;
