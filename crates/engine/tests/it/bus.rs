use std::sync::Arc;

use cairn_engine::{Bus, Envelope, Missed, Subscription};
use cairn_protocol::EventKind;
use cairn_testkit::World;

use crate::bench::engine_in;

fn publish(bus: &Bus, count: usize, size: usize) {
    bus.publish(None, (0..count).map(|n| EventKind::Notice { session_id: None, message: format!("{n:0size$}") }));
}

async fn read(subscription: &mut Subscription, count: usize) {
    let mut seen = 0;
    while seen < count {
        seen += subscription.next().await.unwrap().len();
    }
    assert_eq!(seen, count);
}

#[tokio::test]
async fn a_reader_that_comes_back_gets_what_it_missed_or_is_told_so() {
    let world = World::empty();
    let bus = engine_in(&world).bus().clone();
    bus.keep_for_replay();
    let cursor = bus.subscribe().cursor();
    publish(&bus, 3, 10);
    read(&mut bus.resume(&cursor).unwrap(), 3).await;
    let (mut reader, mut first_time) = (bus.subscribe(), Vec::new());
    let (start, shown) = (reader.cursor(), |it: &Arc<Envelope>| (it.cursor.clone(), it.json.clone()));
    for size in [10, 5000, 0, 70] {
        publish(&bus, 1, size);
        first_time.extend(reader.next().await.unwrap().iter().map(shown));
    }
    for (had, cursor) in [(2, &first_time[1].0), (0, &start)] {
        let again = bus.resume(cursor).unwrap().next().await.unwrap();
        assert_eq!(Vec::from_iter(again.iter().map(shown)), first_time[had..]);
    }
    drop(reader);

    assert!(engine_in(&world).bus().resume(&cursor).is_err(), "of another process");
    assert!(["", "x-1", "-", &format!("{cursor}9")].iter().all(|bad| bus.resume(bad).is_err()));
    publish(&bus, 200, 10_000);
    assert!(bus.resume(&cursor).is_err(), "too old");
}

#[tokio::test]
async fn a_reader_that_stalls_is_dropped_and_others_lose_nothing() {
    let bus = engine_in(&World::empty()).bus().clone();
    let (mut stalled, mut keen) = (bus.subscribe(), bus.subscribe());
    for _ in 0..4 {
        publish(&bus, 200, 50_000);
        read(&mut keen, 200).await;
    }
    assert_eq!(stalled.next().await.unwrap_err(), Missed);
}
