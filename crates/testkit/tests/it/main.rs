#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod client;
mod rules;
mod script;
mod world;
