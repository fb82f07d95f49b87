//! Files and variables in, one resolved value out.
//!
//! This crate knows nothing of sessions, and never uses the network.

mod keys;

pub use keys::*;
