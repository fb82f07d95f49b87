use cairn_kernel::fact::{Creation, Origin};
use cairn_kernel::{Batch, Fact, State};
use cairn_store::{MessageSelection, SessionFilter, Store, StoreError};

use crate::support::{TestStore, Writer, id, place};

fn names(store: &Store, filter: SessionFilter) -> String {
    let sessions = store.sessions(&filter).unwrap();
    sessions.iter().map(|info| &info.id.as_str()[4..]).collect::<Vec<_>>().join(" ")
}

fn fill(store: &Store) {
    let at = |project, directory, title: &str| Creation {
        place: place(project, directory),
        title: title.into(),
        ..Creation::default()
    };
    let mut root = Writer::with(store, "root", 10, at("p", "/p", "Fix the ÉCLAIR"));
    Writer::with(store, "child", 20, Creation { parent: Some(id("root")), ..at("p", "/p", "100% done") });
    Writer::with(store, "grandchild", 25, Creation { parent: Some(id("child")), ..at("p", "/p", "") });
    let forked_from = Some(Origin { session: id("root"), before: None });
    Writer::with(store, "fork", 30, Creation { forked_from, ..at("p", "/p/sub", "100 things") });
    Writer::with(store, "other", 40, at("q", "/q", ""));
    root.time = 50;
    root.turn("hello", "hi");
}

#[test]
fn sessions_are_filtered_and_listed_newest_first() {
    let store = TestStore::new();
    fill(&store);
    let all = SessionFilter::default;
    assert_eq!(names(&store, all()), "root other fork grandchild child");
    assert_eq!(names(&store, SessionFilter { limit: Some(2), ..all() }), "root other");
    assert_eq!(names(&store, SessionFilter { project: Some("p".into()), roots: true, ..all() }), "root fork");
    assert_eq!(names(&store, SessionFilter { directory: Some("/p/sub".into()), ..all() }), "fork");
    assert_eq!(names(&store, SessionFilter { parent: Some(id("root")), ..all() }), "child");
    assert_eq!(names(&store, SessionFilter { forked_from: Some(id("root")), ..all() }), "fork");
    assert_eq!(names(&store, SessionFilter { since: Some(30), before: Some(50), ..all() }), "other fork");
    assert_eq!(names(&store, SessionFilter { since: Some(u64::MAX), limit: Some(usize::MAX), ..all() }), "");
    assert_eq!(names(&store, SessionFilter { search: Some("éClair".into()), ..all() }), "root");
    assert_eq!(names(&store, SessionFilter { search: Some("100%".into()), ..all() }), "child");
}

#[test]
fn the_order_is_that_of_activity_although_the_clock_is_set_back() {
    let store = TestStore::new();
    let create = |name, time| Writer::with(&store, name, time, Creation::default());
    let listed = || names(&store, SessionFilter::default());
    let (mut a, mut b) = (create("a", 9000), create("b", 5000));
    assert_eq!(listed(), "b a");
    a.time = 100;
    a.prompt("go");
    let call = a.start_command("running", "sleep 9");
    b.turn("hello", "hi");

    // Neither recovery from a crash, nor a repair, nor an old import is activity.
    a.time = 20_000;
    a.finish_command(call, "cut off");
    a.push(None, Fact::Interrupted {});
    store.tamper("UPDATE sessions SET title = 'wrong'");
    store.repair(None).unwrap();
    let mut old = Batch::new(State::new(id("old")), 3000);
    old.push(None, Fact::SessionCreated(Box::default()));
    store.append_all(&[old]).unwrap();
    assert_eq!(listed(), "b a old");

    store.archive(&b.id).unwrap();
    store.delete(&a.id).unwrap();
    create("c", 1);
    store.restore(&b.id).unwrap();
    assert_eq!(listed(), "c b old");
}

#[test]
fn the_end_of_each_log_of_a_project_is_known() {
    let store = TestStore::new();
    fill(&store);
    let mut ends = store.log_ends("p").unwrap();
    ends.sort();
    let root = store.last_seq(&id("root")).unwrap().unwrap();
    assert_eq!(ends, [(id("child"), 1), (id("fork"), 1), (id("grandchild"), 1), (id("root"), root)]);
}

#[test]
fn deleting_takes_subagents_and_leaves_forks() {
    let store = TestStore::new();
    fill(&store);
    assert_eq!(store.delete(&id("root")).unwrap(), [id("grandchild"), id("child"), id("root")]);
    assert_eq!(names(&store, SessionFilter::default()), "other fork");
    assert_eq!(store.state(&id("root")).unwrap(), None);
    assert!(matches!(store.transcript(&id("root"), MessageSelection::From(0)), Err(StoreError::NoSession(_))));
    assert!(matches!(store.delete(&id("root")), Err(StoreError::NoSession(_))));
    assert_eq!(store.verify(None).unwrap().problems, []);
}

#[test]
fn a_new_session_inherits_nothing_from_a_deleted_one() {
    let store = TestStore::new();
    let mut old = Writer::new(&store, "a");
    (0..20).for_each(|_| _ = old.turn("hello", "hi"));
    store.delete(&old.id).unwrap();
    let new = Writer::new(&store, "a");
    assert_eq!(store.state(&new.id).unwrap(), Some(new.state));
    assert!(store.transcript(&new.id, MessageSelection::From(0)).unwrap().ordered().is_empty());
}

#[test]
fn settings_are_kept_and_replaced() {
    let store = TestStore::new();
    store.set_setting("theme", "dark").unwrap();
    store.set_setting("theme", "light").unwrap();
    assert_eq!(store.setting("theme").unwrap().as_deref(), Some("light"));
    assert_eq!(store.project("theme").unwrap(), None);
}

#[test]
fn a_change_is_the_subagents_even_if_its_parent_logs_it_with_the_same_number_and_time() {
    let store = TestStore::new();
    let (mut parent, content) = (Writer::new(&store, "parent"), store.put_text("new"));
    let mut subagent = parent.subagent("subagent");
    subagent.make_file(content);
    parent.make_file(content);
    let writes = store.writes_to(&["/code/file".into()]).unwrap();
    assert_eq!(writes.iter().map(|write| &write.session).collect::<Vec<_>>(), [&subagent.id]);
}
