//! Cairn's terminal interface.
//!
//! It stores no sessions and reaches the worker only through a [`cairn_client::Client`], so it works the same with a
//! worker in its own process and attached to a server.
//!
//! `app` is the state and its update step, which does no I/O: an input goes in, effects come out as values. `view`
//! draws that state. `runtime` alone touches the terminal, the client, files and programs.

mod action;
mod app;
mod ask;
mod dialog;
mod editor;
mod effect;
#[doc(hidden)]
pub mod headless;
mod key_bytes;
mod keys;
mod options;
mod runtime;
mod screen;
mod settings;
mod state;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod transcript;
mod view;

pub use options::{Browser, Desktop, Ending, Error, Host, Options, Outcome, Start};
pub use runtime::{delete_comments, run};
pub use settings::check_settings;
pub use theme::ColorDepth;
