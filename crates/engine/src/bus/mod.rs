//! The event bus. Every client gets the events in the same order, and a publisher never waits for a client.

mod replay;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cairn_protocol::{Event, EventId, EventKind};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::replay::Replay;
use crate::clock::Ids;

/// A reader that is further behind than this is dropped...
const BACKLOG_BYTES: usize = 32 << 20;
/// ...unless it is only a few events behind, and those are huge.
const BACKLOG_EVENTS: usize = 64;
const LARGEST_READ: usize = 256;

/// The instance that an event is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub directory: String,
    pub project: String,
}

/// A published event. It is serialised once, however many subscribers read it.
#[derive(Debug)]
pub struct Envelope {
    /// Pass this to [`Bus::resume`] to continue after this event.
    pub cursor: String,
    /// `None` for an event about the whole process.
    pub origin: Option<Arc<Origin>>,
    pub reach: EventReach,
    /// An [`Event`], on one line.
    pub json: String,
}

/// Which Cairn processes get an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventReach {
    ThisProcess,
    /// It happened here, and is to be sent to the other processes.
    AllProcesses,
    /// Another process has sent it.
    Received,
}

/// Events were dropped before the reader got to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("events were missed")]
pub struct Missed;

#[derive(Clone)]
pub struct Bus(Arc<BusState>);

struct BusState {
    /// A random number that distinguishes this process's cursors from those of an earlier process.
    boot: u64,
    ids: Ids,
    ring: Mutex<Ring>,
    /// Holds whether the bus is closed, and wakes subscribers on every event.
    changed: watch::Sender<bool>,
}

#[derive(Default)]
struct Ring {
    /// The number of the first event in `events`.
    first: u64,
    /// The events that some reader has not had yet.
    events: VecDeque<Arc<Envelope>>,
    bytes: usize,
    /// The events just before `first`.
    replay: Option<Replay>,
    /// The number of the next event that each reader wants.
    readers: Vec<Weak<AtomicU64>>,
}

impl Bus {
    pub(crate) fn new() -> Self {
        let ids = Ids::new();
        let boot = ids.seed().random as u64;
        Self(Arc::new(BusState { boot, ids, ring: Mutex::default(), changed: watch::Sender::new(false) }))
    }

    /// Gives `kind` an id, for an event that only one client is sent.
    pub fn event(&self, kind: EventKind) -> Event {
        Event { id: EventId::new(self.0.ids.seed()), kind }
    }

    pub fn publish(&self, origin: Option<&Arc<Origin>>, kinds: impl IntoIterator<Item = EventKind>) {
        for kind in kinds {
            let reach = if kind.is_about_session() { EventReach::AllProcesses } else { EventReach::ThisProcess };
            match serde_json::to_string(&self.event(kind)) {
                Ok(json) => self.push(origin.cloned(), reach, json),
                Err(error) => tracing::error!(%error, "an event cannot be serialised"),
            }
        }
        self.0.changed.send_modify(|_| {});
    }

    /// Publishes an event of another process, as that process has serialised it.
    pub fn publish_received(&self, origin: Arc<Origin>, json: String) {
        self.push(Some(origin), EventReach::Received, json);
        self.0.changed.send_modify(|_| {});
    }

    fn push(&self, origin: Option<Arc<Origin>>, reach: EventReach, mut json: String) {
        // The ring's limits count only the length.
        json.shrink_to_fit();
        let mut ring = self.0.ring.lock();
        let cursor = self.0.cursor(ring.end() + 1);
        ring.push(Envelope { cursor, origin, reach, json });
    }

    /// Keeps the latest events from now on, for [`Self::resume`]. Without them, a client that reconnects is told to fetch
    /// everything again, which is rare and cheap for one in this process.
    pub fn keep_for_replay(&self) {
        self.0.ring.lock().replay.get_or_insert_with(Replay::new);
    }

    /// Subscribes to the events from now on.
    pub fn subscribe(&self) -> Subscription {
        let mut ring = self.0.ring.lock();
        let end = ring.end();
        self.reader(&mut ring, end)
    }

    /// Subscribes to the events after `cursor`. Fails if some of them have been dropped.
    pub fn resume(&self, cursor: &str) -> Result<Subscription, Missed> {
        let (boot, next) = cursor.split_once('-').ok_or(Missed)?;
        let next: u64 = next.parse().map_err(|_| Missed)?;
        let mut ring = self.0.ring.lock();
        let oldest = ring.first - ring.replay.as_ref().map_or(0, Replay::len) as u64;
        if u64::from_str_radix(boot, 16) != Ok(self.0.boot) || !(oldest..=ring.end()).contains(&next) {
            return Err(Missed);
        }
        while ring.first > next {
            let cursor = self.0.cursor(ring.first);
            let envelope = ring.replay.as_mut().and_then(|replay| replay.pop(cursor)).ok_or(Missed)?;
            (ring.first, ring.bytes) = (ring.first - 1, ring.bytes + envelope.json.len());
            ring.events.push_front(Arc::new(envelope));
        }
        Ok(self.reader(&mut ring, next))
    }

    /// Subscriptions end once they have read what was published so far.
    pub(crate) fn close(&self) {
        self.0.changed.send_replace(true);
    }

    fn reader(&self, ring: &mut Ring, next: u64) -> Subscription {
        let next = Arc::new(AtomicU64::new(next));
        ring.readers.retain(|reader| reader.strong_count() > 0);
        ring.readers.push(Arc::downgrade(&next));
        Subscription { state: self.0.clone(), next, changed: self.0.changed.subscribe() }
    }
}

impl BusState {
    fn cursor(&self, next: u64) -> String {
        format!("{:x}-{next}", self.boot)
    }
}

impl Ring {
    fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    fn push(&mut self, envelope: Envelope) {
        self.bytes += envelope.json.len();
        self.events.push_back(Arc::new(envelope));
        self.trim();
    }

    fn trim(&mut self) {
        while self.bytes > BACKLOG_BYTES && self.events.len() > BACKLOG_EVENTS {
            self.pop();
        }
        let wanted = self.readers.iter().filter_map(Weak::upgrade).map(|next| next.load(Ordering::Relaxed));
        let oldest_wanted = wanted.filter(|next| *next >= self.first).min().unwrap_or(self.end());
        while self.first < oldest_wanted {
            self.pop();
        }
    }

    fn pop(&mut self) {
        if let Some(envelope) = self.events.pop_front() {
            self.bytes -= envelope.json.len();
            self.first += 1;
            self.replay.iter_mut().for_each(|replay| replay.push(&envelope));
        }
    }
}

pub struct Subscription {
    state: Arc<BusState>,
    next: Arc<AtomicU64>,
    changed: watch::Receiver<bool>,
}

impl Subscription {
    /// Pass this to [`Bus::resume`] to continue after the events read so far.
    pub fn cursor(&self) -> String {
        self.state.cursor(self.next.load(Ordering::Relaxed))
    }

    /// The next events, or none once the engine has shut down. After [`Missed`] it continues with new events.
    ///
    /// Safe to use in `select!`.
    pub async fn next(&mut self) -> Result<Vec<Arc<Envelope>>, Missed> {
        loop {
            let is_closed = *self.changed.borrow_and_update();
            let events = self.read()?;
            if !events.is_empty() || is_closed || self.changed.changed().await.is_err() {
                return Ok(events);
            }
        }
    }

    fn read(&self) -> Result<Vec<Arc<Envelope>>, Missed> {
        let mut ring = self.state.ring.lock();
        let Some(offset) = self.next.load(Ordering::Relaxed).checked_sub(ring.first) else {
            self.next.store(ring.end(), Ordering::Relaxed);
            return Err(Missed);
        };
        let events: Vec<_> = ring.events.range(offset as usize..).take(LARGEST_READ).cloned().collect();
        self.next.fetch_add(events.len() as u64, Ordering::Relaxed);
        ring.trim();
        Ok(events)
    }
}
