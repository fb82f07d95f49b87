use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn chunks_are_stored_once_in_order_and_outlive_the_hub() {
    let world = World::empty();
    let hub = Hub::start(&world, &["--public-url", "https://Share.example.com/"]);
    let share = hub.create().await;
    assert_eq!(share.url, format!("https://share.example.com/s/{}", share.id));
    assert_eq!(hub.log(&share).await.is(200).text, "");

    hub.put(&share, 0, line("a") + &line("b")).await.is(204);
    let early = hub.put(&share, 5, line("early")).await.refuses(409, "gap", "Chunk 1 must come first");
    assert_eq!(early.json()["expected"], 1);
    hub.put(&share, 0, line("another")).await.is(204);
    let mut expected = line("a") + &line("b");
    for number in 1..40 {
        hub.put(&share, number, line(number)).await.is(204);
        expected += &line(number);
    }
    drop(hub);
    assert_eq!(Hub::start(&world, &[]).log(&share).await.is(200).text, expected);
}

#[tokio::test]
async fn replicas_that_race_for_a_chunk_agree_on_one() {
    let world = World::empty();
    let hubs = [Hub::start(&world, &[]), Hub::start(&world, &[])];
    let share = hubs[0].create().await;
    let mut so_far = String::new();
    for number in 0..10 {
        let rivals = hubs.iter().cycle().zip(0..6).map(async |(hub, rival)| {
            hub.put(&share, number, line(format!("{number} {rival}"))).await.is(204);
            hub.log(&share).await.is(200).text
        });
        let seen = join_all(rivals).await;
        assert!(seen.iter().all(|log| *log == seen[0]), "{seen:#?}");
        assert!((0..6).any(|rival| seen[0] == so_far.clone() + &line(format!("{number} {rival}"))), "{seen:#?}");
        so_far.clone_from(&seen[0]);
    }
}

#[tokio::test]
async fn publishing_needs_the_token_and_a_change_the_shares_own_secret() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let (share, other) = (hub.create().await, hub.create().await);
    let path = format!("/api/v1/share/{}", share.id);
    let changes = [(Method::PUT, format!("{path}/chunks/0")), (Method::DELETE, path)];
    for (method, path) in changes.iter().chain([&(Method::POST, "/api/v1/share".into())]) {
        let request = || hub.request(method.clone(), path).header(SECRET_HEADER, &share.secret);
        for request in [request(), request().bearer_auth(&TOKEN[1..]), request().bearer_auth(&share.secret)] {
            send(request).await.refuses(401, "token", "CAIRN_HUB_TOKEN");
        }
    }
    for (method, path) in changes {
        let request = || hub.request(method.clone(), &path).bearer_auth(TOKEN).body(line("a"));
        for request in [request(), request().header(SECRET_HEADER, &other.secret)] {
            send(request).await.refuses(403, "secret", "secret");
        }
    }
    assert_eq!(hub.log(&share).await.is(200).text, "");
}

#[tokio::test]
async fn the_folder_is_private_and_holds_no_id_or_secret() {
    let world = World::empty();
    fs::create_dir(world.path("stored")).unwrap();
    fs::set_permissions(world.path("stored"), fs::Permissions::from_mode(0o755)).unwrap();
    let hub = Hub::start(&world, &["--expire", "1d"]);
    let share = hub.create().await;
    hub.put(&share, 0, line("kept")).await.is(204);

    assert_eq!(world.path("stored").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let describe = |path: &PathBuf| format!("{} {}", path.display(), fs::read_to_string(path).unwrap_or_default());
    let all: String = stored(&world, &[""]).iter().map(describe).collect();
    assert!(all.contains("kept") && ![&share.id, &share.secret, TOKEN].iter().any(|text| all.contains(text)), "{all}");
}

#[tokio::test]
async fn a_malformed_request_stores_nothing() {
    let world = World::empty();
    let hub = Hub::start(&world, &[]);
    let share = hub.create().await;
    hub.put(&share, 0, "").await.refuses(400, "invalid", "line break");
    hub.put(&share, 0, line("a").trim().to_owned()).await.refuses(400, "invalid", "line break");
    hub.put(&share, 0, line("a") + "{\"type\":\n").await.refuses(400, "invalid", "Line 2");
    hub.put(&share, 0, b"\xff\xfe\n".to_vec()).await.refuses(400, "invalid", "Line 1");
    send(hub.change(Method::PUT, &share, "/chunks/-1").body(line("a"))).await.refuses(400, "invalid", "number");
    hub.delete(&Share { id: "..%2Fhub.json".into(), ..share.clone() }).await.refuses(400, "invalid", "id");
    hub.get("/api/v2/share").await.refuses(404, "invalid", "route");
    hub.get("/api/v1/share").await.refuses(405, "invalid", "method");

    let upload = hub.begin_upload(&share, 0, 1000);
    (&upload.0).write_all(line("cut").as_bytes()).unwrap();
    upload.0.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(!std::io::read_to_string(upload.0).unwrap_or_default().contains("204"));
    assert_eq!(hub.log(&share).await.is(200).text, "");
}
