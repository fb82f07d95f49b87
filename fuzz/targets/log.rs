//! Events in any order fold and project, come back from their stored form, and leave a turn that can be ended.

#![no_main]

use cairn_kernel::{Batch, Event, State, Transcript, context, conversation, estimate, execution_tree, line, next};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    cairn_fuzz::json::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut batch = Batch::new(State::new("ses_fuzz".parse().unwrap()), 0);
    let mut transcript = Transcript::default();
    for event in text.lines().filter_map(|json| line::parse(json).ok()) {
        assert_eq!(line::parse(&serde_json::to_string(&line::of(&event)).unwrap()).as_ref(), Ok(&event));
        // Events are numbered anew, so that lines can move. Each keeps its distance from its parent.
        let seq = batch.state().seq + 1;
        let parent = event.parent.and_then(|parent| seq.checked_sub(event.seq - parent));
        if line::check_order(&Event { seq, ..event.clone() }, seq - 1).is_ok() {
            batch.push_at(event.time, parent, event.fact);
            conversation::announce(batch.state(), &mut transcript, batch.events().last().unwrap());
            next(batch.state());
        }
    }
    let state = batch.state();
    assert_eq!(serde_json::from_str::<State>(&serde_json::to_string(state).unwrap()).unwrap(), *state);
    context::messages(state, &transcript).iter().for_each(|message| _ = estimate::message(message));
    transcript.ordered().iter().for_each(|entry| _ = conversation::message(state, entry));
    execution_tree(&state.info.id, batch.events());

    batch.abandon("msg_spare".parse().unwrap());
    assert_eq!(batch.state().turn, None);
});
