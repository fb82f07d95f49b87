use std::collections::BTreeSet;

use cairn_kernel::fact::{StepAnswer, TurnOutcome};
use cairn_kernel::{Batch, Event, Fact, Failure, Finish, State, Transcript, UnloggedOutput, Usage};
use cairn_kernel::{context, conversation, next};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::generate::{Simulation, nonsense};

fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Replays the stored form of `events` from nothing, and from the stored form of every state on the way.
fn check_replay(events: &[Event], live: &State, seed: u64) {
    let events: Vec<_> = events.iter().map(|event| Event { fact: stored(&event.fact), ..event.clone() }).collect();
    let mut state = State::new(live.info.id.clone());
    for (at, event) in events.iter().enumerate() {
        let mut resumed = stored(&state);
        assert_eq!(resumed, state, "seed {seed}, checkpoint {at}");
        events[at..].iter().for_each(|event| resumed.apply(event));
        assert_eq!(resumed, *live, "seed {seed}, from checkpoint {at}");
        state.apply(event);
    }
    assert_eq!(state, *live, "seed {seed}");
}

#[test]
fn replay_from_nothing_and_from_any_checkpoint_gives_the_live_state() {
    for seed in 0..20 {
        let session = Simulation::after(seed, 120);
        check_replay(&session.events(), &session.state, seed);
        let senseless = nonsense(seed);
        check_replay(senseless.events(), senseless.state(), seed);
    }
}

#[test]
fn every_fact_comes_back_from_its_stored_form() {
    for seed in 0..30 {
        for event in nonsense(seed).events() {
            assert_eq!(stored(&event.fact), event.fact, "seed {seed}");
        }
    }
}

#[test]
fn a_cost_that_is_no_number_leaves_the_log_readable() {
    for cost in [f64::NAN, f64::INFINITY] {
        let answer = StepAnswer { finish: Finish::Stop, usage: Usage::default(), cost };
        assert_eq!(stored(&answer), StepAnswer { cost: 0.0, ..answer });
    }
}

#[test]
fn no_log_makes_the_kernel_panic_or_leaves_a_turn_that_cannot_end() {
    for seed in 0..100 {
        let log = nonsense(seed);
        let (mut state, mut transcript) = (State::new(log.state().info.id.clone()), Transcript::default());
        for event in log.events() {
            state.apply(event);
            assert_eq!(state.seq, event.seq);
            conversation::announce(&state, &mut transcript, event);
            context::messages(&state, &transcript);
            next(&state);

            let mut batch = Batch::new(state.clone(), 0);
            batch.end_turn(
                TurnOutcome::Failed(Failure::aborted()),
                UnloggedOutput::default(),
                "msg_spare".parse().unwrap(),
            );
            assert_eq!(batch.state().turn, None, "seed {seed}, event {}", event.seq);
        }
        transcript.ordered().iter().for_each(|entry| _ = conversation::message(&state, entry));
    }
}

/// The properties prove little about facts that are never generated.
#[test]
fn the_generator_reaches_every_kind_of_work() {
    let kind = |fact: &Fact| serde_json::to_value(fact).unwrap()["type"].as_str().unwrap().to_owned();
    let kinds: BTreeSet<_> =
        (0..30).flat_map(|seed| Simulation::after(seed, 120).events()).map(|event| kind(&event.fact)).collect();
    let wanted = "answered compacted dropped epoch_started files_changed interrupted message_imported message_removed \
                  noted part_removed part_replaced permission_answered pruned resumed retried reverted step_failed \
                  structured thought todos_set tool_finished turn_ended unreverted arguments_changed";
    let missing: Vec<_> = wanted.split(' ').filter(|kind| !kinds.contains(*kind)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
