//! The store, tested on real files.
#![allow(clippy::unwrap_used, clippy::panic)]

mod log;
mod support;
