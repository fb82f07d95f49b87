use std::fs;
use std::time::Duration;

use cairn_store::{GcOptions, SessionFilter, StoreError};
use cairn_workspace::blob::Blobs;

use crate::support::{TestStore, Writer, id};

#[test]
fn a_session_leaves_with_its_subagents_and_files_and_comes_back_the_same() {
    let store = TestStore::new();
    let collect = || store.gc(&GcOptions { grace: Duration::ZERO, ..GcOptions::default() }).unwrap();
    let file = store.put_text("content");
    let mut session = Writer::new(&store, "a");
    session.turn("hello", "hi");
    let mut child = session.subagent("child");
    child.make_file(file);

    let archive = store.archive(&session.id).unwrap();
    assert_eq!(store.archives().unwrap(), std::slice::from_ref(&archive));
    assert_eq!(store.sessions(&SessionFilter::default()).unwrap(), []);
    assert_eq!(collect().blobs, 1);
    let text = zstd::decode_all(fs::File::open(&archive.path).unwrap()).unwrap();
    assert_eq!(cairn_store::jsonl::read(&text[..]).unwrap().sessions.len(), 2);

    assert_eq!(store.restore(&session.id).unwrap().sessions, [id("a"), id("child")]);
    collect();
    assert_eq!(store.get(file).unwrap(), b"content");
    assert_eq!(store.events(&session.id, ..).unwrap(), session.log);
    assert_eq!(store.events(&child.id, ..).unwrap(), child.log);
    assert_eq!(store.archives().unwrap(), []);
    assert!(matches!(store.restore(&session.id), Err(StoreError::NoArchive { .. })));
}

#[test]
fn a_session_stays_while_a_subagent_is_in_use() {
    let store = TestStore::new();
    let child = Writer::new(&store, "a").subagent("child");
    let _lock = store.lock(&child.id).unwrap();
    assert!(matches!(store.archive(&id("a")), Err(StoreError::InUse(session)) if session == child.id));
    assert_eq!(store.sessions(&SessionFilter::default()).unwrap().len(), 2);
}

#[test]
fn neither_an_archive_nor_a_session_is_overwritten() {
    let store = TestStore::new();
    Writer::new(&store, "a").turn("first", "one");
    let archive = store.archive(&id("a")).unwrap();
    let bytes = fs::read(&archive.path).unwrap();
    let mut second = Writer::new(&store, "a");
    second.turn("second", "two");

    assert!(matches!(store.archive(&id("a")), Err(StoreError::ArchiveExists { .. })));
    assert!(matches!(store.restore(&id("a")), Err(StoreError::Exists(_))));
    assert_eq!(fs::read(&archive.path).unwrap(), bytes);
    assert_eq!(store.events(&id("a"), ..).unwrap(), second.log);

    // The same session in both places is what a crash halfway leaves.
    store.delete(&id("a")).unwrap();
    Writer::new(&store, "a").turn("first", "one");
    assert_eq!(store.archive(&id("a")).unwrap(), archive);
    assert_eq!(archive.path.parent().unwrap().read_dir().unwrap().count(), 1);
}

#[test]
fn damage_to_an_archives_saved_files_does_not_cost_its_sessions() {
    let store = TestStore::new();
    let mut session = Writer::new(&store, "a");
    session.make_file(store.put_text(&crate::support::noise(1, 50_000)));
    let path = store.archive(&session.id).unwrap().path;
    let mut damaged = fs::read(&path).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    fs::write(&path, &damaged).unwrap();

    let kept = store.restore(&session.id).unwrap().damaged.unwrap();
    assert!(fs::read(kept).unwrap() == damaged && store.archives().unwrap().is_empty());
    assert_eq!(store.events(&session.id, ..).unwrap(), session.log);
}

#[test]
fn a_damaged_archive_restores_nothing_and_is_kept() {
    let store = TestStore::new();
    Writer::new(&store, "a").turn("hello", "hi");
    let path = store.archive(&id("a")).unwrap().path;
    let whole = fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() - 1], &whole[..whole.len() / 2], &flipped, &[]] {
        fs::write(&path, damaged).unwrap();
        assert!(matches!(store.restore(&id("a")), Err(StoreError::BadArchive { .. })));
        assert!(path.exists() && store.state(&id("a")).unwrap().is_none());
    }
}
