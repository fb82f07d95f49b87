#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod jobs;
mod sandbox;
mod sessions;
mod support;
