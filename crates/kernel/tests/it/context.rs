use std::sync::Arc;

use cairn_kernel::context::HistoryCache;
use cairn_kernel::model::{Block, Message};
use cairn_kernel::{Fact, Next, Seq, context, next};

use crate::generate::Simulation;

/// Calls `check` at each request of a session, with the history that is sent.
fn at_each_request(seed: u64, mut check: impl FnMut(&Simulation, Vec<Message>)) {
    let mut session = Simulation::new(seed);
    for _ in 0..400 {
        if matches!(next(&session.state), Next::CallModel { .. }) && session.state.epoch.is_some() {
            check(&session, context::messages(&session.state, &session.transcript));
        }
        session.advance();
    }
}

#[test]
fn within_an_epoch_each_request_extends_the_one_before() {
    let mut compared = 0;
    for seed in 0..150 {
        // Where in the log each request of the epoch was made, and its history.
        let mut requests: Vec<(Seq, Vec<Message>)> = Vec::new();
        at_each_request(seed, |session, history| {
            let epoch = session.state.epoch.as_ref().unwrap().seq;
            // An undo goes back to an earlier request, and the history must extend that one.
            for event in session.batches.iter().flat_map(|batch| batch.events()) {
                if let Fact::Dropped { from } = event.fact {
                    requests.retain(|(at, _)| !(from..event.seq).contains(at));
                }
            }
            if let Some((_, earlier)) = requests.last().filter(|(at, _)| *at >= epoch) {
                assert!(history.starts_with(earlier), "seed {seed}, event {}", session.state.seq);
                compared += 1;
            }
            requests.push((session.state.seq, history));
        });
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn the_cache_gives_the_same_history_and_converts_only_what_is_new() {
    let (mut shared, mut all) = (0, 0);
    for seed in 0..60 {
        let (mut session, mut cache, mut last) = (Simulation::new(seed), HistoryCache::default(), Vec::new());
        for _ in 0..300 {
            session.advance();
            let cached = cache.messages(&session.state, &session.transcript);
            let fresh = context::messages(&session.state, &session.transcript);
            assert!(cached.iter().map(|it| &**it).eq(&fresh), "seed {seed}, event {}", session.state.seq);
            shared += cached.iter().zip(&last).filter(|(now, before)| Arc::ptr_eq(now, before)).count();
            all += cached.len();
            last = cached;
        }
    }
    assert!(shared > all / 2, "{shared} of {all}");
}

#[test]
fn each_call_is_followed_by_its_result() {
    for seed in 0..100 {
        at_each_request(seed, |_, history| {
            let mut waiting = Vec::new();
            for message in history {
                let answered = match &message {
                    Message::Tool { results } => results.iter().map(|result| result.id.clone()).collect(),
                    _ => Vec::new(),
                };
                assert_eq!(answered, std::mem::take(&mut waiting), "seed {seed}");
                if let Message::Assistant { blocks, .. } = message {
                    for block in blocks {
                        if let Block::Call { id, .. } = block {
                            waiting.push(id);
                        }
                    }
                }
            }
            assert!(waiting.is_empty(), "seed {seed}");
        });
    }
}

#[test]
fn the_context_needs_no_message_before_its_start() {
    for seed in 0..100 {
        at_each_request(seed, |session, history| {
            let mut recent = session.transcript.clone();
            recent.forget_before(session.state.context_start());
            assert_eq!(context::messages(&session.state, &recent), history, "seed {seed}");
        });
    }
}

#[test]
fn no_signature_outlives_its_epoch() {
    for seed in 0..100 {
        at_each_request(seed, |session, history| {
            if session.state.epoch.as_ref().is_some_and(|epoch| epoch.seq == session.state.seq) {
                assert!(!serde_json::to_string(&history).unwrap().contains("signature"), "seed {seed}");
            }
        });
    }
}
