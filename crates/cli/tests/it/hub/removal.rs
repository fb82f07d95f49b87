use std::fs;

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn a_deletion_removes_one_share_from_every_replica() {
    let world = World::empty();
    let (hub, replica) = (Hub::start(&world, &["--expire", "1d"]), Hub::start(&world, &[]));
    let other = hub.create().await;
    hub.put(&other, 0, line("other")).await.is(204);
    let before = stored(&world, ALL);
    let share = hub.create().await;
    hub.put(&share, 0, line("a")).await.is(204);
    replica.log(&share).await.is(200);

    hub.delete(&share).await.is(204);
    assert_eq!(stored(&world, ALL), before);
    let (deleted, unknown) = (replica.log(&share).await, replica.get(&format!("/s/{UNKNOWN_ID}/log.jsonl")).await);
    assert_eq!(deleted.refuses(404, "gone", "not shared").text, unknown.is(404).text);
    replica.put(&share, 1, line("late")).await.refuses(404, "gone", "no such share");
    replica.delete(&share).await.refuses(404, "gone", "no such share");
    assert_eq!(replica.log(&other).await.text, line("other"));
}

#[tokio::test]
async fn an_upload_that_a_deletion_overtakes_leaves_nothing() {
    let world = World::empty();
    let (hub, replica) = (Hub::start(&world, &[]), Hub::start(&world, &[]));
    let share = hub.create().await;
    let upload = hub.begin_upload(&share, 0, line("late").len());
    replica.delete(&share).await.is(204);
    assert!(upload.finish(&line("late")).contains("\"gone\""));
    hub.log(&share).await.is(404);
    assert_eq!(stored(&world, ALL), Vec::<PathBuf>::new());
}

#[tokio::test]
async fn a_deletion_that_was_cut_short_is_finished_by_the_next_or_by_a_sweep() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let shares = [hub.create().await, hub.create().await, hub.create().await];
    for share in &shares {
        hub.put(share, 0, line("a")).await.is(204);
    }
    // A deletion's first step.
    stored(&world, &["shares"]).iter().for_each(|entry| fs::write(entry, "").unwrap());
    hub.log(&shares[0]).await.is(404);
    hub.delete(&shares[0]).await.refuses(404, "gone", "");
    assert_eq!(stored(&world, &["chunks"]).iter().filter(|path| path.is_file()).count(), 2);
    // As when a writer dies just after a deletion has overtaken it.
    fs::remove_file(&stored(&world, &["shares"])[0]).unwrap();

    let live = hub.create().await;
    hub.put(&live, 0, line("live")).await.is(204);
    Hub::start(&world, &[]).running.wait_for("\"swept\"");
    assert_eq!(stored(&world, ALL).len(), 3);
    assert_eq!(hub.log(&live).await.text, line("live"));
}

#[tokio::test]
async fn an_expired_share_is_gone_before_any_sweep() {
    let world = World::empty();
    let hub = Hub::start(&world, &["--expire", "30d"]);
    let share = hub.create().await;
    hub.put(&share, 0, line("a")).await.is(204);
    hub.log(&share).await.is(200);

    let path = &stored(&world, &["shares"])[0];
    let mut entry: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let days = (entry["expires"].as_f64().unwrap() - entry["created"].as_f64().unwrap()) / 86_400_000.0;
    assert_eq!(days.round(), 30.0);
    entry["expires"] = entry["created"].clone();
    fs::write(path, entry.to_string()).unwrap();
    hub.log(&share).await.is(404);
    hub.put(&share, 1, line("b")).await.refuses(404, "gone", "");
}

#[tokio::test]
async fn a_sweep_removes_expired_shares_and_spares_those_made_to_last() {
    let world = World::empty();
    let (brief, lasting) = (Hub::start(&world, &["--expire", "1s"]), Hub::start(&world, &["--expire", "1d"]));
    let kept = lasting.create().await;
    let before = stored(&world, ALL);
    let share = brief.create().await;
    // On a loaded machine the share has expired by now.
    assert!([204, 404].contains(&brief.put(&share, 0, line("a")).await.status));
    eventually("the sweep", || stored(&world, ALL) == before);
    brief.log(&kept).await.is(200);
}

#[tokio::test]
async fn storage_that_has_vanished_is_not_taken_for_a_deletion() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let share = hub.create().await;
    hub.get("/health").await.is(200);
    fs::rename(world.path("stored"), world.path("away")).unwrap();
    for answer in [hub.delete(&share).await, hub.put(&share, 0, line("a")).await, hub.try_create().await] {
        answer.refuses(503, "unavailable", "storage");
    }
    hub.get("/health").await.is(503);
    hub.log(&share).await.is(503);
    fs::rename(world.path("away"), world.path("stored")).unwrap();
    hub.get("/health").await.is(200);
    hub.delete(&share).await.is(204);
}

#[tokio::test]
async fn a_new_revision_removes_the_earlier_chunks_for_every_replica_and_refuses_late_ones() {
    let world = World::empty();
    let (one, other) = (Hub::start(&world, &[]), Hub::start(&world, &[]));
    let share = one.create().await;
    let line = |title: &str| {
        let data = serde_json::json!({"title": title});
        format!(
            "{}\n",
            serde_json::json!({"seq": 1, "session": "ses_a", "time": 1, "type": "session_created", "data": data})
        )
    };
    one.put(&share, 0, line("Withdrawn")).await.is(204);
    let page = format!("/s/{}", share.id);
    assert!(other.get(&page).await.text.contains("Withdrawn"));

    let stranger = Share { secret: "wrong".into(), ..share.clone() };
    send(one.change(Method::PUT, &stranger, "/revisions/1")).await.is(403);
    send(one.change(Method::PUT, &share, "/revisions/10000")).await.is(413);
    for _ in 0..2 {
        send(one.change(Method::PUT, &share, "/revisions/1")).await.is(204);
    }
    other.put(&share, 0, line("Withdrawn")).await.is(409);
    send(other.change(Method::PUT, &share, "/revisions/1/chunks/0").body(line("Revised"))).await.is(204);
    for text in [other.get(&page).await.text, other.log(&share).await.text] {
        assert!(text.contains("Revised") && !text.contains("Withdrawn"));
    }
    other.delete(&share).await.is(204);
    send(one.change(Method::PUT, &share, "/revisions/2")).await.is(404);
}
