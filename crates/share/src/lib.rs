//! Masks a session's secrets, publishes it to a hub, and fetches it back.
//!
//! A share is the JSONL log of a session and its subagents, cut into numbered chunks of whole lines.

mod credentials;
mod labels;
mod mask;
mod omit;
mod record;
mod remote;
mod source;

pub mod wire;

pub use credentials::WITHHELD;
pub use mask::{MARKER, MOST_COUNTED, Masker};
pub use omit::{Omissions, Outlines, PrivateEvents, SharedEvent};
pub use record::{Diffs, Record};
pub use remote::{Hub, fetch};
pub use source::{Chunks, Position, ShareSource, SourceError};
pub use wire::ShareId;
