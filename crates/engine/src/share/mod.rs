//! Shared sessions.
//!
//! The log holds a share's link, and a `publication` in the store all else. `lines` turns the log into masked chunks,
//! which `upload` sends to a hub whenever the `publisher` finds that there is more, and `local` serves without one.

mod api;
mod lines;
mod local;
mod publication;
mod publisher;
mod settings;
mod upload;

use cairn_share::wire::{Reason, Refusal};

pub use api::ShareReport;
pub(crate) use publisher::Sharing;

use crate::{EngineError, ErrorKind};

impl From<Refusal> for EngineError {
    fn from(refusal: Refusal) -> Self {
        let is_passing = matches!(refusal.reason, Reason::Unavailable | Reason::TooFast);
        let kind = if is_passing { ErrorKind::Unavailable } else { ErrorKind::Invalid };
        Self::new(kind, refusal.cause).with_hint(refusal.hint)
    }
}
