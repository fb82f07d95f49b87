//! The typed calls, in a file for each group of routes.

mod ask;
mod export;
mod extension;
mod file;
mod history;
mod instance;
mod job;
mod message;
mod provider;
mod pty;
mod session;
mod setup;
mod share;
mod stats;
mod travel;
mod trust;
mod tui;
mod turn;
mod undo;

pub use message::MessagePage;
