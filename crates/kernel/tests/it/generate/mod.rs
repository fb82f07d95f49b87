//! Seeded logs: sensible ones from a stand-in for the engine, and senseless ones made of the same facts.

mod facts;
mod user;
mod work;

use cairn_kernel::fact::Creation;
use cairn_kernel::{Batch, Event, Fact, Seq, State, Transcript};
use cairn_protocol::MessageId;
use fastrand::Rng;

/// A session in which the model, the tools and the user do whatever they may, and the process may die.
#[derive(Clone)]
pub(crate) struct Simulation {
    pub state: State,
    pub transcript: Transcript,
    /// The log, in the groups in which it would be stored.
    pub batches: Vec<Batch>,
    /// Nothing fails, and the model makes no more calls.
    pub is_calm: bool,
    random: Rng,
}

impl Simulation {
    pub(crate) fn new(seed: u64) -> Self {
        let mut simulation = Self {
            state: State::new(format!("ses_{seed}").parse().unwrap()),
            transcript: Transcript::default(),
            batches: Vec::new(),
            is_calm: false,
            random: Rng::with_seed(seed),
        };
        simulation.push(None, Fact::SessionCreated(Box::new(Creation { untitled: true, ..Creation::default() })));
        simulation
    }

    pub(crate) fn after(seed: u64, moves: usize) -> Self {
        let mut simulation = Self::new(seed);
        (0..moves).for_each(|_| simulation.advance());
        simulation
    }

    /// Lets one thing happen.
    pub(crate) fn advance(&mut self) {
        if self.chance(12) { self.act_as_user() } else { self.work() }
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        self.batches.iter().flat_map(Batch::events).cloned().collect()
    }

    fn commit<T>(&mut self, fill: impl FnOnce(&mut Batch) -> T) -> T {
        // The clock sometimes steps back.
        let time = 1000 + self.state.seq * 10 - self.random.u64(..30);
        let mut batch = Batch::new(self.state.clone(), time);
        let value = fill(&mut batch);
        batch.events().iter().for_each(|event| self.transcript.apply(event));
        self.state = batch.state().clone();
        self.batches.push(batch);
        value
    }

    fn push(&mut self, parent: Option<Seq>, fact: Fact) -> Seq {
        self.commit(|batch| batch.push(parent, fact))
    }

    fn chance(&mut self, percent: u8) -> bool {
        !self.is_calm && self.random.u8(..100) < percent
    }

    /// Ids have no order, so that nothing can get away with sorting by them.
    fn message_id(&mut self) -> MessageId {
        format!("msg_{:026x}", self.random.u128(..) >> 24).parse().unwrap()
    }
}

/// A log of well-formed facts in any order, under any parent, with extreme numbers among them.
pub(crate) fn nonsense(seed: u64) -> Batch {
    let mut random = Rng::with_seed(seed);
    let sensible = Simulation::after(seed, 120).events();
    let extremes = facts::extremes();
    let mut batch = Batch::new(State::new(sensible[0].session.clone()), 0);
    for (at, event) in (1..).zip(&sensible) {
        let (parent, fact) = match random.u8(..10) {
            0 => (event.parent, random.choice(&extremes).unwrap()),
            1 => (Some(random.u64(..at + 3)), random.choice(&extremes).unwrap()),
            2 => (Some(random.u64(..at + 3)), &random.choice(&sensible).unwrap().fact),
            3 => (random.bool().then(|| at - 1), &random.choice(&sensible).unwrap().fact),
            _ => (event.parent, &event.fact),
        };
        batch.push_at(random.u64(..1 << 45), parent, fact.clone());
    }
    batch
}
