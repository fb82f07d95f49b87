//! Carries out the kernel's decisions, and owns the runtime state: instances, running sessions and the event bus.
//!
//! A request enters at a method of [`Engine`] (`api`), which appends events to a session (`session`). A driver (`turn`)
//! then does what the kernel says until the session is idle. Every change is published on the [`Bus`].
//!
//! Sharing, import and export, and terminals are built on top of this crate. What they need of it is in `access`.

mod access;
mod api;
mod budget;
mod bus;
mod changes;
mod clock;
mod commands;
mod engine;
mod error;
mod instance;
mod pending;
mod replay;
mod session;
mod shared;
mod turn;
mod undo;

pub use api::{LONGEST_TITLE, MessagePage};
pub use bus::{Bus, Envelope, EventReach, Missed, Origin, Subscription};
pub use cairn_config::McpConfig;
pub use cairn_extensions::mcp::McpError;
pub use cairn_store::{GcOptions, Loss, Salvage, VerifyProblem, describe_events};
pub use changes::diff::{LONGEST_UNDONE_PATCH, diffs_of};
#[cfg(any(feature = "fuzzing", clippy))]
pub use commands::fuzzing;
pub use engine::Engine;
pub use error::{EngineError, ErrorKind, Result};
pub use instance::{ApplyRefusal, Instance, InstanceSetup, for_plugin, trusted_config};
pub use replay::{LoadedLog, ReplayedSession, TurnName};
pub use session::{Claim, Sessions};
pub use shared::{Options, Publisher, Removal, TrustMode};
