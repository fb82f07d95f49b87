use std::fs;

use cairn_kernel::Fact;
use cairn_store::{GcOptions, Loss, MessageSelection, SessionFilter, Store, StoreError};
use cairn_workspace::blob::{BlobId, Blobs};

use crate::support::{TestStore, Writer, differences, id, lost_events, noise};

fn fill(store: &Store) -> Writer<'_> {
    let mut session = Writer::new(store, "a");
    (0..12).for_each(|seed| _ = session.turn("hello", &noise(seed, 2000)));
    session
}

#[test]
fn whatever_is_computed_from_the_log_is_checked_and_rebuilt() {
    let changes = [
        "DELETE FROM messages WHERE seq = 2",
        "UPDATE messages SET last = seq",
        "UPDATE messages SET position = NULL WHERE seq = 2",
        "UPDATE events SET message = NULL WHERE seq = 3",
        "UPDATE sessions SET open = 1",
        "UPDATE sessions SET seq = 5",
        "UPDATE sessions SET parent = 'ses_x'",
        "UPDATE sessions SET info = '{'",
        "UPDATE checkpoints SET state = x'00'",
        "UPDATE checkpoints SET state = (SELECT state FROM checkpoints WHERE session = 2) WHERE session = 1",
    ];
    for change in changes {
        let store = TestStore::new();
        let session = fill(&store);
        let mut other = Writer::new(&store, "b");
        (0..12).for_each(|_| _ = other.turn("other", "words"));
        let before = store.transcript(&session.id, MessageSelection::From(0)).unwrap();
        store.tamper(change);

        let problems = store.verify(Some(&session.id)).unwrap().problems;
        assert_eq!(problems.len(), 1, "{change}");
        let verdict = store.repair(Some(&session.id)).unwrap();
        assert_eq!((verdict.repaired, verdict.problems), (problems, vec![]), "{change}");
        assert_eq!(verdict.salvage, None, "{change}");
        assert_eq!(store.state(&session.id).unwrap().as_ref(), Some(&session.state), "{change}");
        assert_eq!(store.transcript(&session.id, MessageSelection::From(0)).unwrap(), before, "{change}");
    }
}

#[test]
fn the_index_of_changed_files_is_checked_and_rebuilt() {
    for change in ["DELETE FROM writes", "UPDATE writes SET after = zeroblob(32)", "UPDATE writes SET seq = seq + 1"] {
        let store = TestStore::new();
        let mut session = Writer::new(&store, "a");
        session.make_file(store.put_text("one\n"));
        let writes =
            || store.files_that_had(store.put_text("one\n")).and_then(|files| store.writes_to(&files)).unwrap();
        let before = writes();
        assert_eq!(before.len(), 1);
        store.tamper(change);

        let verdict = store.repair(None).unwrap();
        assert_eq!((verdict.repaired.len(), verdict.problems, verdict.salvage), (1, vec![], None), "{change}");
        assert_eq!(store.writes_to(&[before[0].file.clone()]).unwrap(), before, "{change}");
        assert_eq!(store.verify(None).unwrap().problems, [], "{change}");
    }
}

#[test]
fn unreadable_copies_fall_back_to_the_log() {
    let store = TestStore::new();
    let session = fill(&store);
    store.tamper("UPDATE checkpoints SET state = x'00'; UPDATE sessions SET info = '{}'");
    assert_eq!(store.state(&session.id).unwrap().as_ref(), Some(&session.state));
    assert_eq!(store.sessions(&SessionFilter::default()).unwrap(), [session.state.info]);
}

#[test]
fn a_damaged_event_costs_only_itself() {
    for change in [
        "DELETE FROM events WHERE seq = 6",
        "UPDATE events SET data = '{\"type\":\"unheard_of\"}' WHERE seq = 6",
        "UPDATE events SET time = time + 1 WHERE seq = 6",
        "DELETE FROM contents WHERE id = 1",
        "UPDATE contents SET data = substr(data, 1, 500) WHERE id = 1",
        "UPDATE events SET content = 2 WHERE seq = 6",
    ] {
        let store = TestStore::new();
        let session = fill(&store);
        store.tamper(change);
        let events = store.events(&session.id, ..).unwrap();
        assert_eq!(differences(&events, &session.log), [6], "{change}");
        assert_eq!(events[5].fact, Fact::Lost {});
        assert!(store.damage_warnings()[0].contains("ses_a"));
        assert_eq!(store.transcript(&session.id, MessageSelection::From(0)).unwrap().ordered().len(), 24);
        assert_eq!(store.search("hello", &SessionFilter::default()).unwrap().len(), 12);
        let problems = store.verify(None).unwrap().problems;
        assert!(problems.iter().any(|problem| problem.cause == "event 6 cannot be read"), "{change}: {problems:?}");

        let verdict = store.repair(None).unwrap();
        assert_eq!((lost_events(&verdict), verdict.problems), (vec![(id("a"), 6)], vec![]), "{change}");
        assert_eq!(store.events(&session.id, ..).unwrap(), events);
    }
}

#[test]
fn a_changed_letter_in_a_small_fact_is_found_also_in_an_event_from_before_checksums() {
    let store = TestStore::new();
    fill(&store);
    let part = r#"{"type":"prompt_part","data":{"kind":"text","text":"hello"}}"#;
    store.tamper(&format!("UPDATE events SET data = '{part}' WHERE seq = 3"));
    store.tamper("UPDATE events SET checksum = NULL; INSERT INTO records VALUES ('unchecked', 'ses_a', '', NULL)");
    store.gc(&GcOptions::default()).unwrap();
    assert_eq!(store.verify(None).unwrap().problems, []);
    store.tamper("UPDATE events SET data = replace(data, 'hello', 'jello') WHERE seq = 3");
    assert_eq!(store.verify(None).unwrap().problems[0].cause, "event 3 cannot be read");
}

#[test]
fn no_lost_event_leaves_work_that_would_be_done_again() {
    let store = TestStore::new();
    let mut session = Writer::new(&store, "a");
    session.make_file(store.put_text("content"));
    let data = serde_json::json!({ "message": "msg_1", "from": 2, "conversation": true, "plan": [], "todos": [] });
    let undo = serde_json::from_value(serde_json::json!({ "type": "reverted", "data": data })).unwrap();
    let undo = session.push(None, undo);
    session.push(Some(undo), Fact::FilesRestored { left: Vec::new(), unreported: false });
    session.push(None, Fact::Dropped { from: 2 });
    session.turn("again", "done");
    for event in &session.log {
        store.tamper(&format!("UPDATE events SET time = time + 1 WHERE seq = {}", event.seq));
        let state = store.state(&session.id).unwrap().unwrap();
        assert!(!state.is_open() && !state.info.interrupted && state.info.revert.is_none(), "{event:?}");
        assert_eq!(state.info.place, session.state.info.place);
        let transcript = store.transcript(&session.id, MessageSelection::From(0)).unwrap();
        assert!(transcript.ordered().iter().all(|message| message.position.is_some()), "{event:?}");
        store.tamper(&format!("UPDATE events SET time = time - 1 WHERE seq = {}", event.seq));
    }
}

#[test]
fn after_a_repair_a_damaged_file_content_can_be_stored_again() {
    let store = TestStore::new();
    let file = store.put_text("content");
    Writer::new(&store, "a").make_file(file);
    store.save_cache("index", b"", &[file]).unwrap();
    store.tamper("UPDATE contents SET data = x'28b52ffd'");
    assert!(store.get(file).is_err());
    let verdict = store.repair(None).unwrap();
    assert_eq!(verdict.repaired.len(), 1);
    assert!(matches!(&verdict.salvage.unwrap().losses[..], [Loss::Session(lost)] if lost.files.iter().eq(["file"])));
    assert_eq!(store.load_cache("index").unwrap(), None);
    store.put_text("content");
    assert_eq!(store.get(file).unwrap(), b"content");
}

#[test]
fn what_is_stored_again_does_not_rely_on_a_damaged_copy() {
    let wrong_row = "UPDATE blobs SET content = content % (SELECT max(id) FROM contents) + 1";
    for change in ["UPDATE contents SET data = x'28b52ffd'; DELETE FROM spares", "DELETE FROM contents", wrong_row] {
        let store = TestStore::new();
        let (text, edited, answer) = (noise(1, 9000), noise(1, 9000) + "more", noise(2, 2000));
        let write = |name| {
            let (file, revision) = (store.put_text(&text), BlobId::of(edited.as_bytes()));
            store.put_revision(revision, edited.as_bytes(), file).unwrap();
            let mut session = Writer::new(&store, name);
            session.turn("hello", &answer);
            (session, [file, revision])
        };
        write("a");
        store.tamper(change);

        let (session, files) = write("b");
        assert_eq!(differences(&store.events(&session.id, ..).unwrap(), &session.log), [0; 0], "{change}");
        assert!(files.map(|file| store.get(file).unwrap()) == [text.as_bytes(), edited.as_bytes()], "{change}");
    }
}

#[test]
fn a_damaged_record_is_found_and_costs_only_itself() {
    let store = TestStore::new();
    for name in ["a", "b"] {
        store.change_share(&id(name), |share| *share = Some(serde_json::json!({ "id": name }))).unwrap();
        store.set_setting(name, "allow").unwrap();
    }
    store.tamper("UPDATE records SET value = replace(replace(value, ':', '*'), 'allow', 'alloW') WHERE key LIKE '%a'");
    assert_eq!(store.session_shared_as("b").unwrap(), Some(id("b")));
    assert!(matches!(store.setting("a"), Err(StoreError::Damaged { .. })));

    let verdict = store.repair(None).unwrap();
    assert_eq!((verdict.repaired.len(), verdict.problems), (2, vec![]));
    assert_eq!(verdict.salvage.unwrap().losses, [Loss::Records]);
    assert_eq!(["a", "b"].map(|name| store.setting(name).unwrap()), [None, Some("allow".into())]);
    assert_eq!(store.shared_sessions().unwrap(), [id("b")]);
}

#[test]
fn a_damaged_record_of_a_folder_is_made_again() {
    let store = TestStore::new();
    store.remember_folder(store.folder.path()).unwrap();
    store.tamper("UPDATE records SET value = value || 'x'");
    assert_eq!(store.remember_folder(store.folder.path()).unwrap(), None);
    assert_eq!(store.verify(None).unwrap().problems, []);
}

#[test]
fn a_repair_names_a_share_that_can_no_longer_be_revoked() {
    let (store, url) = (TestStore::new(), "https://hub.example/s/1");
    let mut session = Writer::new(&store, "a");
    let linked = serde_json::json!({ "type": "session_changed", "data": { "share": url } });
    session.push(None, serde_json::from_value(linked).unwrap());
    store.change_share(&session.id, |share| *share = Some("secret".to_owned())).unwrap();
    store.tamper("UPDATE records SET value = value || 'x'");
    let losses = store.repair(None).unwrap().salvage.unwrap().losses;
    assert_eq!(losses, [Loss::Records, Loss::Share { session: id("a"), url: url.into() }]);
}

#[test]
fn an_older_record_gets_its_checksum_from_garbage_collection() {
    let store = TestStore::new();
    store.tamper("INSERT INTO records (kind, key, value) VALUES ('setting', 'old', 'one')");
    store.gc(&GcOptions::default()).unwrap();
    assert_eq!(store.setting("old").unwrap().unwrap(), "one");
    store.tamper("UPDATE records SET value = 'two'");
    assert_eq!(store.verify(None).unwrap().problems.len(), 1);
}

#[test]
fn the_file_is_not_replaced_while_it_is_open_elsewhere() {
    let store = TestStore::new();
    fill(&store);
    store.tamper("DELETE FROM events WHERE seq = 6");
    let other = Store::open(store.path()).unwrap();
    assert!(matches!(store.repair(None), Err(StoreError::OpenElsewhere { .. })));
    drop(other);
    assert!(store.repair(None).unwrap().salvage.is_some());
}

#[test]
fn a_repair_keeps_what_is_only_in_the_wal() {
    let (source, store) = (TestStore::new(), TestStore::new());
    let session = fill(&source);
    source.tamper("DELETE FROM events WHERE seq = 6");
    store.close();
    for suffix in ["", "-wal"] {
        fs::copy(format!("{}{suffix}", source.path().display()), format!("{}{suffix}", store.path().display()))
            .unwrap();
    }
    assert_eq!(lost_events(&store.repair(None).unwrap()), [(id("a"), 6)]);
    assert_eq!(differences(&store.events(&session.id, ..).unwrap(), &session.log), [6]);
}
