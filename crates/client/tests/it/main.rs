//! The client over real sockets, against a server that answers with canned bytes.
#![allow(clippy::unwrap_used)]

mod calls;
mod events;
mod server;
