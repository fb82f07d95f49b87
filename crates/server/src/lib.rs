//! Cairn's HTTP API, and the [`Worker`] that runs it.
//!
//! One router answers both calls in the same process and requests from a socket. Only the latter pass the checks of
//! `net`. The handlers in `routes` turn HTTP into calls on the engine, and hold no logic of their own.

mod api;
mod app;
mod extract;
mod failure;
mod net;
mod plugins;
mod processes;
mod router;
mod routes;
mod service;
mod shares;
mod terminal;
mod tickets;
mod worker;

pub use net::{Limits, Links, Listen, ListenError, Listening, Port};
pub use worker::Worker;
