#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod sessions;
mod support;
