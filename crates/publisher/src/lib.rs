//! Keeps shared sessions up to date.
//!
//! A session's log holds only its share's link. The rest is a `publication` in the store. `lines` turns the log into
//! masked chunks. `upload` sends them to a hub when a task in `background` finds new events, and `local` serves them if
//! there is no hub. Both stop at the last event that the `scanner` has searched for secrets, and leave out what
//! `omissions` lists. If that list changes for events already sent, `withdrawal` makes the hub delete them.

mod api;
mod background;
mod inheritance;
mod lines;
mod local;
mod omissions;
mod publication;
mod scanner;
mod settings;
mod upload;
mod waiting_calls;
mod withdrawal;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cairn_engine::{Engine, EngineError, ErrorKind};
use cairn_protocol::SessionId;
use cairn_provider::Transport;
use cairn_share::wire::{HubRefusal, Reason};
use parking_lot::Mutex;

pub use api::ShareReport;

pub struct Shares {
    engine: Engine,
    transport: Transport,
    /// The sessions that have a background task, and whether each has changed since its task last looked.
    changed: Mutex<HashMap<SessionId, bool>>,
    listener: OnceLock<local::OwnServer>,
    scanner: scanner::Scanner,
    outlines: Arc<omissions::OutlineCache>,
    /// Wakes the tasks that are waiting to retry, because something must be withdrawn from a hub.
    taken_back: tokio::sync::Notify,
}

impl Shares {
    /// Becomes the engine's publisher, for as long as the result is kept. Keep it until the engine has shut down.
    #[must_use]
    pub fn attach(engine: &Engine) -> Arc<Self> {
        let (engine, transport) = (engine.clone(), Transport::new(engine.environment()));
        let (changed, listener, scanner, outlines, taken_back) = Default::default();
        let shares = Arc::new(Self { engine, transport, changed, listener, scanner, outlines, taken_back });
        shares.engine.set_publisher(Arc::<Self>::downgrade(&shares));
        shares
    }
}

fn refused(refusal: HubRefusal) -> EngineError {
    let is_passing = matches!(refusal.reason, Reason::Unavailable | Reason::TooFast);
    let kind = if is_passing { ErrorKind::Unavailable } else { ErrorKind::Invalid };
    EngineError::new(kind, refusal.cause).with_hint(refusal.hint)
}

fn reworded(error: &EngineError, cause: String, further_hint: &str) -> EngineError {
    let hints: Vec<_> = error.hint().into_iter().chain([further_hint]).collect();
    EngineError::new(error.kind().clone(), cause).with_hint(hints.join(" "))
}
