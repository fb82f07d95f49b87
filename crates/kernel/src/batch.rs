//! Events that are stored together or not at all.

use cairn_protocol::Millis;

use crate::{Event, Fact, Seq, State};

/// Numbers new events, and keeps the state that will hold once they are stored.
#[derive(Clone, Debug)]
pub struct Batch {
    state: State,
    time: Millis,
    events: Vec<Event>,
}

impl Batch {
    pub fn new(state: State, time: Millis) -> Self {
        Self { state, time, events: Vec::new() }
    }

    pub fn push(&mut self, parent: Option<Seq>, fact: Fact) -> Seq {
        self.push_at(self.time, parent, fact)
    }

    pub fn push_all(&mut self, parent: Option<Seq>, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.push(parent, fact);
        }
    }

    /// For a fact from the past, such as an imported one.
    pub fn push_at(&mut self, time: Millis, parent: Option<Seq>, fact: Fact) -> Seq {
        let event = Event { session: self.state.info.id.clone(), seq: self.state.seq + 1, time, parent, fact };
        self.state.apply(&event);
        self.events.push(event);
        self.state.seq
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn finish(self) -> (State, Vec<Event>) {
        (self.state, self.events)
    }
}
