//! The latest events that all readers have had, kept for a client that reconnects.
//!
//! Their text is in one buffer. As thousands of small allocations they would fragment the heap, and take twice the memory.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Envelope, EventReach, Origin};

const MOST_BYTES: usize = 1 << 20;

pub(super) struct Replay {
    text: VecDeque<u8>,
    /// Oldest first, each with the length of its text.
    events: VecDeque<(Option<Arc<Origin>>, EventReach, usize)>,
}

impl Replay {
    pub(super) fn new() -> Self {
        Self { text: VecDeque::with_capacity(MOST_BYTES), events: VecDeque::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.events.len()
    }

    /// Drops the oldest events to make room. An event that is too long leaves the buffer empty.
    pub(super) fn push(&mut self, Envelope { origin, reach, json, .. }: &Envelope) {
        while self.text.len() + json.len() > MOST_BYTES {
            let Some((.., length)) = self.events.pop_front() else { return };
            self.text.drain(..length);
        }
        self.text.extend(json.as_bytes());
        self.events.push_back((origin.clone(), *reach, json.len()));
    }

    /// Takes the newest event out, and gives it this cursor.
    pub(super) fn pop(&mut self, cursor: String) -> Option<Envelope> {
        let (origin, reach, length) = self.events.pop_back()?;
        let json = String::from_utf8(self.text.drain(self.text.len() - length..).collect()).ok()?;
        Some(Envelope { cursor, origin, reach, json })
    }
}
