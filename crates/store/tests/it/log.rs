use cairn_kernel::{Batch, Fact, State};
use cairn_store::{Selection, Store, StoreError};

use crate::support::{TestStore, Writer, id, noise, said};

#[test]
fn a_session_comes_back_after_reopening() {
    let store = TestStore::new();
    let mut session = Writer::new(&store, "a");
    session.prompt("go");
    for step in 0..100 {
        let call = session.start_command("reading", "cat file");
        session.finish_command(call, &noise(step, 2000));
    }
    store.flush().unwrap();
    store.close();

    let again = Store::open(store.path()).unwrap();
    assert_eq!(again.state(&session.id).unwrap().as_ref(), Some(&session.state));
    assert_eq!(again.info(&session.id).unwrap().as_ref(), Some(&session.state.info));
    assert_eq!(again.last_seq(&session.id).unwrap(), Some(session.state.seq));
    assert_eq!(again.open_sessions().unwrap(), [session.id.clone()]);
    assert_eq!(again.transcript(&session.id, Selection::From(0)).unwrap().ordered().len(), 101);
    assert_eq!(again.events(&session.id, ..).unwrap(), session.log);
    assert_eq!(again.events(&session.id, 3..5).unwrap(), session.log[2..4]);
    let mut visited = Vec::new();
    let visit = |event| {
        visited.push(event);
        Ok::<_, StoreError>(())
    };
    again.for_each_event(&session.id, 2.., visit).unwrap();
    assert_eq!(visited, session.log[1..]);
}

#[test]
fn a_stale_writer_conflicts_and_stores_nothing() {
    let store = TestStore::new();
    let mut session = Writer::new(&store, "a");
    let mut stale = Batch::new(session.state.clone(), 0);
    session.push(None, Fact::Resumed {});
    stale.push(None, said("one"));
    stale.push(None, said("two"));
    assert!(matches!(store.append(stale.state(), stale.events()), Err(StoreError::Conflict { seq: 2, .. })));
    assert_eq!(store.events(&session.id, ..).unwrap(), session.log);
}

#[test]
fn the_log_takes_no_gaps() {
    let store = TestStore::new();
    let session = Writer::new(&store, "a");
    let mut batch = Batch::new(session.state.clone(), 0);
    batch.push(None, said("one"));
    batch.push(None, said("two"));
    assert!(matches!(store.append(batch.state(), &batch.events()[1..]), Err(StoreError::Conflict { .. })));
    assert!(matches!(store.append(batch.state(), &batch.events()[..1]), Err(StoreError::Invalid(_))));
    assert!(matches!(store.append(&State::new(id("b")), batch.events()), Err(StoreError::Invalid(_))));
    store.delete(&session.id).unwrap();
    assert!(matches!(store.append(batch.state(), batch.events()), Err(StoreError::NoSession(_))));
}

#[test]
fn an_answer_of_many_megabytes_is_stored_once_and_comes_back_whole() {
    let store = TestStore::new();
    let text = noise(1, 4_000_000);
    let mut session = Writer::new(&store, "a");
    session.turn("write", &text);
    let once = store.size();
    Writer::new(&store, "b").turn("write", &text);
    assert!(store.events(&session.id, ..).unwrap() == session.log);
    assert!(once < 2_500_000, "{once}");
    assert!(store.size() - once < 20_000);
}

#[test]
fn json_as_deep_as_a_parser_takes_comes_back() {
    let store = TestStore::new();
    let value = serde_json::from_str(&("[".repeat(127) + &"]".repeat(127))).unwrap();
    let mut session = Writer::new(&store, "a");
    session.push(None, Fact::Structured { value });
    assert_eq!(store.events(&session.id, ..).unwrap(), session.log);
}
