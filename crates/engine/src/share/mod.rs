//! Shared sessions.
//!
//! The log holds a share's link, and a `publication` in the store all else. `lines` turns the log into masked chunks,
//! which `upload` sends to a hub whenever the `publisher` finds that there is more, and `local` serves without one.
//! Both go only as far as the `scanner` has come, and leave out what `omissions` says. When that changes for events
//! that were sent, `withdrawal` has the hub delete them.

mod api;
mod lines;
mod local;
mod omissions;
mod publication;
mod publisher;
mod scanner;
mod settings;
mod upload;
mod withdrawal;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cairn_protocol::SessionId;
use cairn_share::wire::{Reason, Refusal};
use parking_lot::Mutex;

pub use api::ShareReport;

use crate::commons::Commons;
use crate::instance::Instances;
use crate::session::Sessions;
use crate::{EngineError, ErrorKind};

pub struct Shares {
    commons: Arc<Commons>,
    instances: Arc<Instances>,
    sessions: Arc<Sessions>,
    /// The sessions that have a publisher, and whether each has changed since that last looked.
    changed: Mutex<HashMap<SessionId, bool>>,
    listener: OnceLock<local::Listener>,
    scanner: scanner::Scanner,
    outlines: Arc<omissions::OutlineCache>,
    /// Ends the wait of the publishers that have failed, since something is to be withdrawn.
    taken_back: tokio::sync::Notify,
}

impl Shares {
    pub(crate) fn new(commons: Arc<Commons>, instances: Arc<Instances>, sessions: Arc<Sessions>) -> Arc<Self> {
        let (changed, listener, scanner, outlines, taken_back) = Default::default();
        let shares = Arc::new(Self { commons, instances, sessions, changed, listener, scanner, outlines, taken_back });
        shares.commons.follower.get_or_init(|| Arc::<Self>::downgrade(&shares));
        shares
    }
}

impl From<Refusal> for EngineError {
    fn from(refusal: Refusal) -> Self {
        let is_passing = matches!(refusal.reason, Reason::Unavailable | Reason::TooFast);
        let kind = if is_passing { ErrorKind::Unavailable } else { ErrorKind::Invalid };
        Self::new(kind, refusal.cause).with_hint(refusal.hint)
    }
}

fn reworded(error: &EngineError, cause: String, further_hint: &str) -> EngineError {
    let hints: Vec<_> = error.hint().into_iter().chain([further_hint]).collect();
    EngineError::new(error.kind().clone(), cause).with_hint(hints.join(" "))
}
