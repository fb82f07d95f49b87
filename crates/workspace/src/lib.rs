//! Access to the machine that Cairn works on: paths, files, git, search and child processes.
//!
//! This crate knows nothing of sessions or models. It is the only one that makes calls which are special to Unix.

mod coverage;
mod environment;
mod ignored;
mod journal;
mod listener;
mod operation;
mod program;
mod size;

pub mod blob;
pub mod blocking;
pub mod changes;
pub mod detach;
pub mod file;
pub mod folder;
pub mod folder_identity;
pub mod fuzzy;
pub mod git;
pub mod http;
pub mod local_socket;
pub mod locked;
pub mod memory;
pub mod mount;
pub mod path;
pub mod peer;
pub mod places;
pub mod ports;
pub mod process;
pub mod pty;
pub mod record;
pub mod sandbox;
pub mod search;
pub mod search_filter;
pub mod signal;
pub mod snapshot;
pub mod stdio;
pub mod worktree;

pub use coverage::Disposable;
pub use environment::{Dirs, Environment};
