//! The current time, and time-based seeds for ids.

use std::time::{SystemTime, UNIX_EPOCH};

use cairn_protocol::{IdSeed, Millis};
use parking_lot::Mutex;

pub(crate) fn now() -> Millis {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Millis::try_from(elapsed.as_millis()).unwrap_or(Millis::MAX)
}

/// The date in the user's time zone. This uses `chrono`, which reads one file for it, since `jiff` first lists the
/// system's whole database of zones.
pub(crate) fn today() -> chrono::NaiveDate {
    chrono::Local::now().date_naive()
}

/// Returns seeds for ids that sort in the order in which they were made.
pub(crate) struct Ids(Mutex<(u64, fastrand::Rng)>);

impl Ids {
    pub(crate) fn new() -> Self {
        // Processes that start together must get different seeds. Ids are not secret, so the fallback is good enough.
        let seed = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
        Self(Mutex::new((0, fastrand::Rng::with_seed(seed))))
    }

    pub(crate) fn seed(&self) -> IdSeed {
        let (tick, random) = &mut *self.0.lock();
        *tick = IdSeed::next_tick(*tick, now());
        IdSeed { tick: *tick, random: random.u128(..) }
    }
}
