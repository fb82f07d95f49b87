use cairn_share::SourceError;

use crate::pages::{PAGE, Share};

#[tokio::test]
async fn a_poll_brings_only_what_is_new_and_no_chunk_is_read_twice() {
    let mut share = Share::new();
    share.exchange("First prompt", "First answer");
    assert!(share.get(PAGE).await.text.contains("First answer"));
    let since = format!("since={}", share.events);
    assert_eq!(share.get(&format!("{PAGE}/view?{since}")).await.status, 204);

    share.exchange("Second prompt", "Second answer");
    let news = share.region("conversation", &since).await;
    assert!(news.contains("Second answer") && !news.contains("First"), "{news}");
    let earlier = share.region("conversation", "at=4").await;
    assert!(earlier.contains("First prompt") && !earlier.contains("answer"), "{earlier}");
    assert_eq!(*share.source.given.lock(), share.source.all.lock().len());
}

#[tokio::test]
async fn a_page_starts_with_the_last_messages() {
    let mut share = Share::new();
    for turn in 0..30 {
        share.exchange("Go", &format!("Answer {turn}."));
    }
    let first = share.region("conversation", "").await;
    assert!(first.contains("Answer 10.") && !first.contains("Answer 9.") && first.contains("data-last=\"80\""));
    let all = share.region("conversation", "last=80").await;
    assert!(all.contains("Answer 0.") && !all.contains("data-last"));
}

#[tokio::test]
async fn the_log_is_every_chunk_in_order() {
    let mut share = Share::new();
    share.exchange("Go", "Done");
    let log = share.get(&format!("{PAGE}/log.jsonl")).await;
    assert_eq!(log.text.as_bytes(), share.source.all.lock().concat());
    assert_eq!(log.headers["cache-control"], "no-store");
}

#[tokio::test]
async fn no_route_shows_a_cached_share_once_its_source_fails() {
    for (failure, status) in [(SourceError::Gone, 404), (SourceError::Unavailable("bucket-7 is down".into()), 503)] {
        let mut share = Share::new();
        share.exchange("Go", "Confidential");
        assert_eq!(share.get(PAGE).await.status, 200);
        *share.source.failure.lock() = Some(failure);
        for route in ["", "/view", "/view?at=8", "/view?since=8", "/log.jsonl"] {
            let answer = share.get(&format!("{PAGE}{route}")).await;
            assert_eq!(answer.status, status, "{route}");
            assert!(!answer.text.contains("Confidential") && !answer.text.contains("bucket-7"));
        }
    }
}

#[tokio::test]
async fn a_damaged_log_is_shown_up_to_the_damage() {
    let mut share = Share::new();
    share.exchange("Go", "Before");
    share.write("{broken");
    share.exchange("Go", "After");
    let html = share.region("conversation", "").await;
    assert!(html.contains("Before") && html.contains("damaged at line 9") && !html.contains("After"), "{html}");
}

#[tokio::test]
async fn odd_requests_and_an_empty_share_are_answered() {
    let share = Share::new();
    let most = usize::MAX;
    for (path, status) in [
        ("/s/nonsense".to_owned(), 404),
        (PAGE.replace('0', "f"), 404),
        (format!("{PAGE}?at=0&last=0"), 200),
        (format!("{PAGE}/view?at={most}&last={most}&since={most}"), 200),
        (format!("{PAGE}?session=ses_other"), 200),
        (format!("{PAGE}?at=-1"), 400),
    ] {
        assert_eq!(share.get(&path).await.status, status, "{path}");
    }
    let empty = Share::new();
    empty.source.all.lock().clear();
    assert!(empty.get(PAGE).await.text.contains("There is nothing here yet."));
}
