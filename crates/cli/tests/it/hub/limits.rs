use std::fs;

use super::*;

const LARGEST_CHUNK: usize = 32 << 20;

#[tokio::test]
async fn a_sender_of_too_much_is_told_the_limit() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let share = hub.create().await;
    hub.put(&share, 0, vec![b'\n'; LARGEST_CHUNK + 1]).await.refuses(413, "too_large", "32 MiB");
    let unannounced = futures_util::stream::iter((0..33).map(|_| std::io::Result::Ok(vec![b'\n'; 1 << 20])));
    hub.put(&share, 0, reqwest::Body::wrap_stream(unannounced)).await.refuses(413, "too_large", "32 MiB");
    hub.put(&share, 50_000, line("a")).await.refuses(413, "too_large", "50000 chunks");
}

#[tokio::test]
async fn a_shares_size_counts_across_replicas() {
    let world = World::empty();
    let (hub, replica) = (Hub::start(&world, &[]), Hub::start(&world, &[]));
    let share = hub.create().await;
    hub.put(&share, 0, line("a")).await.is(204);
    // Stands in for a quarter of a gigabyte of uploads.
    let nearly_full = (256 << 20) - 2 * line("a").len();
    fs::write(&stored(&world, &["chunks"])[0], format!("{nearly_full:015}\n{}", line("a"))).unwrap();
    replica.put(&share, 1, line("b")).await.is(204);
    hub.put(&share, 2, line("cc")).await.refuses(413, "too_large", "256 MiB");
    hub.put(&share, 2, line("c")).await.is(204);
    replica.put(&share, 2, line("c")).await.is(204);
    assert_eq!(hub.log(&share).await.text, ["a", "b", "c"].map(line).concat());
}

#[tokio::test]
async fn past_the_rate_the_hub_says_how_long_to_wait_and_still_deletes() {
    let world = World::empty();
    let hub = Hub::start(&world, &["--rate", "2"]);
    let (share, other) = (hub.create().await, hub.create().await);
    // A minute may end between two requests, but not between all of these.
    let creations = [hub.try_create().await, hub.try_create().await, hub.try_create().await];
    let refused = creations.into_iter().find(|answer| answer.status != 201).unwrap();
    let refused = refused.refuses(429, "too_fast", "2 new shares a minute");
    assert!((1..=61).contains(&refused.headers["retry-after"].to_str().unwrap().parse::<u8>().unwrap()));

    let answers = futures_util::future::join_all((0..5).map(|_| hub.put(&share, 0, line("a")))).await;
    answers.into_iter().find(|answer| answer.status != 204).unwrap().refuses(429, "too_fast", "2 chunks a minute");
    for _ in 0..2 {
        hub.put(&Share { id: other.id.clone(), ..share.clone() }, 0, line("a")).await.is(403);
    }
    hub.put(&other, 0, line("a")).await.is(204);
    hub.delete(&share).await.is(204);
}

#[tokio::test]
async fn uploads_in_progress_are_bounded_and_hold_up_no_reader() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let share = hub.create().await;
    let mut stalled: Vec<_> = (0..8).map(|_| hub.begin_upload(&share, 0, LARGEST_CHUNK)).collect();
    hub.put(&share, 0, line("a")).await.refuses(429, "too_fast", "256 MiB at a time");
    hub.log(&share).await.is(200);
    let given_up = stalled.pop().unwrap().0;
    given_up.shutdown(std::net::Shutdown::Write).unwrap();
    let _ = std::io::read_to_string(given_up);
    hub.put(&share, 0, line("a")).await.is(204);
}
