//! The types that cross Cairn's API, in the shapes that opencode's clients expect.
//!
//! This crate does no I/O. Ids are made from a time and random bits that the caller supplies.

mod ask;
mod error;
mod event;
mod id;
mod input;
mod message;
mod part;
mod project;
mod provider;
mod session;
mod suggest;

pub use ask::*;
pub use error::*;
pub use event::*;
pub use id::*;
pub use input::*;
pub use message::*;
pub use part::*;
pub use project::*;
pub use provider::*;
pub use session::*;
pub use suggest::nearest;

/// A JSON object whose keys are not fixed.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// The version that Cairn reports of itself.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
