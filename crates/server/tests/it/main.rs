#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod bad_input;
mod browser;
mod events;
mod files;
mod jobs;
mod sandbox;
mod sessions;
mod settings;
mod support;
mod terminals;
mod worker;
