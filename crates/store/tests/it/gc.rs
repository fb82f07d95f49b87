use std::io::ErrorKind;
use std::time::Duration;

use cairn_store::{GcOptions, SessionFilter};
use cairn_workspace::blob::{BlobId, Blobs};
use serde_json::json;

use crate::support::{TestStore, Writer, id, noise};

fn at_once() -> GcOptions {
    GcOptions { grace: Duration::ZERO, ..GcOptions::default() }
}

#[test]
fn deleting_a_session_and_collecting_shrinks_the_file() {
    let store = TestStore::new();
    let empty = store.size();
    let (mut gone, mut kept) = (Writer::new(&store, "gone"), Writer::new(&store, "kept"));
    gone.prompt("go");
    gone.commit(|batch| (0..1100).for_each(|seed| _ = batch.push(None, crate::support::said(&noise(seed, 16_000)))));
    gone.answer(&noise(7, 16_000));
    kept.turn("shared", &noise(7, 16_000));
    store.delete(&gone.id).unwrap();

    let report = store.gc(&GcOptions::default()).unwrap();
    assert_eq!(report.blobs, 1099);
    assert!(report.blob_bytes > 8_000_000 && report.size_before > report.blob_bytes, "{report:?}");
    assert!(report.size_after < empty + 30_000, "{report:?}");
    assert_eq!(store.size(), report.size_after);
    assert_eq!(store.events(&kept.id, ..).unwrap(), kept.log);
}

#[test]
fn a_file_is_kept_while_it_is_held_pinned_or_new() {
    let store = TestStore::new();
    let [held, pinned, loose] = ["held", "pinned", "loose"].map(|content| store.put_text(content));
    Writer::new(&store, "a").make_file(held);
    store.save_cache("snapshot/root/1", b"index", &[pinned]).unwrap();

    let report = store.gc(&GcOptions::default()).unwrap();
    assert!(report.blobs == 0 && report.spared_bytes > 0, "{report:?}");
    assert_eq!(store.gc(&at_once()).unwrap().blobs, 1);
    assert_eq!(store.get(loose).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!([held, pinned].map(|blob| store.get(blob).unwrap()), [&b"held"[..], b"pinned"]);
    assert_eq!(store.load_cache("snapshot/root/1").unwrap().unwrap(), b"index");
}

#[test]
fn an_old_blob_gets_a_new_grace_when_it_is_stored_again_or_loses_its_pin() {
    let store = TestStore::new();
    let [unpinned, again, _forgotten] = ["unpinned", "again", "forgotten"].map(|content| store.put_text(content));
    store.save_cache("index", b"", &[unpinned]).unwrap();
    store.tamper("UPDATE blobs SET used = 1");
    store.save_cache("index", b"", &[]).unwrap();
    store.put_text("again");
    assert_eq!(store.gc(&GcOptions::default()).unwrap().blobs, 1);
    assert!(store.get(unpinned).is_ok() && store.get(again).is_ok());
}

#[test]
fn past_the_cap_the_oldest_snapshots_go_unless_they_are_needed() {
    let store = TestStore::new();
    let names = ["undone", "working", "locked", "old", "new"];
    let files = [0, 1, 2, 3, 4].map(|seed| store.put_text(&noise(seed, 200_000)));
    for ((name, file), time) in names.into_iter().zip(files).zip(2000..) {
        let mut session = Writer::new(&store, name);
        session.time = time;
        session.make_file(file);
        if name == "working" {
            session.prompt("go on");
        } else if name == "undone" {
            let data = json!({ "message": "msg_1", "from": 2, "conversation": true, "plan": [], "todos": [] });
            let undo = session.push(None, serde_json::from_value(json!({ "type": "reverted", "data": data })).unwrap());
            session.push(Some(undo), cairn_kernel::Fact::FilesRestored { left: Vec::new(), unreported: false });
        }
    }
    let _lock = store.lock(&id("locked")).unwrap();

    let report = store.gc(&GcOptions { snapshot_cap: 350_000, ..at_once() }).unwrap();
    assert_eq!(report.sessions_over_cap, [id("old")]);
    assert_eq!(files.map(|file| store.get(file).is_ok()), [true, true, true, false, true]);
    assert_eq!(store.sessions(&SessionFilter::default()).unwrap().len(), 5);
    assert_eq!(store.verify(None).unwrap().problems, []);
}

/// Stores a file of about 100 KB for each name, in a turn of the session with that name.
fn files_in_turns<const N: usize>(store: &TestStore, names: [&str; N]) -> [BlobId; N] {
    let (mut sessions, mut seed) = (std::collections::HashMap::new(), 0);
    names.map(|name| {
        seed += 1;
        let file = store.put_text(&noise(seed, if name == "huge" { 900_000 } else { 190_000 }));
        sessions.entry(name).or_insert_with(|| Writer::new(store, name)).make_file(file);
        file
    })
}

#[test]
fn the_oldest_copies_expire_first_whichever_session_they_belong_to() {
    let store = TestStore::new();
    let files = files_in_turns(&store, ["small", "large", "large", "large", "small", "large"]);
    store.gc(&GcOptions { snapshot_cap: 350_000, ..at_once() }).unwrap();
    assert_eq!(files.map(|file| store.contains(file).unwrap()), [false, false, false, true, true, true]);
}

#[test]
fn a_file_above_the_whole_cap_expires_alone_and_not_while_it_is_recent() {
    let store = TestStore::new();
    let files = files_in_turns(&store, ["old", "huge"]);
    store.tamper("UPDATE holds SET time = unixepoch() * 1000 WHERE session = 2");
    let options = GcOptions { snapshot_cap: 350_000, ..at_once() };
    store.gc(&GcOptions { kept_for: Some(Duration::from_hours(24)), ..options.clone() }).unwrap();
    assert_eq!(files.map(|file| store.contains(file).unwrap()), [true, true]);
    store.gc(&options).unwrap();
    assert_eq!(files.map(|file| store.contains(file).unwrap()), [true, false]);
}

#[test]
fn a_folders_snapshot_goes_when_all_of_it_is_stale() {
    let store = TestStore::new();
    let keys = ["snapshot/used/1", "snapshot/used/2", "snapshot/stale/1", "snapshot/stale/2"];
    let files = keys.map(|key| store.put_text(key));
    keys.iter().zip(files).for_each(|(key, file)| store.save_cache(key, b"", &[file]).unwrap());
    store.tamper("UPDATE caches SET saved = 1 WHERE key <> 'snapshot/used/2'");
    assert_eq!(store.gc(&at_once()).unwrap().caches, 1);
    assert_eq!(keys.map(|key| store.load_cache(key).unwrap().is_some()), [true, true, false, false]);
    assert_eq!(files.map(|file| store.get(file).is_ok()), [true, true, false, false]);
}
