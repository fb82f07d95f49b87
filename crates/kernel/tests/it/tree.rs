use cairn_kernel::{Event, Fact, execution_tree};

use crate::generate::Simulation;

#[test]
fn a_turn_is_timed_from_its_delivery_and_not_from_its_place_in_the_queue() {
    let mut waits = 0;
    for seed in 0..20 {
        let batches = Simulation::after(seed, 150).batches;
        let events = batches.iter().flat_map(|batch| batch.events());
        let events: Vec<_> = events.map(|event| Event { time: event.seq, ..event.clone() }).collect();
        let tree = execution_tree(&events[0].session, &events);
        for delivery in events.iter().filter(|event| matches!(event.fact, Fact::PromptDelivered(_))) {
            let turn = tree.iter().find(|node| Some(node.seq) == delivery.parent).unwrap();
            assert_eq!(turn.time, delivery.time, "seed {seed}");
            waits += 1;
        }
    }
    assert!(waits > 0);
}
