use cairn_testkit::{Step, World};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::import::{assistant, text, user};
use crate::support::{Cairn, Running, scripted};

const IMPORT: &[&str] = &["import", "--opencode-db"];

/// A database with the columns that matter, held open as by a running opencode: its rows are in the WAL alone.
struct Opencode {
    db: Connection,
    directory: String,
}

impl Opencode {
    fn new(world: &World) -> Self {
        let folder = world.home().join(".local/share/opencode");
        std::fs::create_dir_all(&folder).unwrap();
        let db = Connection::open(folder.join("opencode.db")).unwrap();
        db.execute_batch(
            "PRAGMA journal_mode = wal; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = off;
             CREATE TABLE session (id, project_id, parent_id, directory, title, time_created, time_updated);
             CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
             CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
             CREATE TABLE todo (session_id, content, status, priority, position);",
        )
        .unwrap();
        Self { db, directory: world.project().to_str().unwrap().to_owned() }
    }

    fn session(&self, id: &str, parent: Option<&str>) {
        let insert = "INSERT INTO session VALUES (?1, 'global', ?2, ?3, ?1, 1000, 5000)";
        self.db.execute(insert, params![id, parent, self.directory]).unwrap();
    }

    /// Adds or replaces a message. A later `time` sorts it later.
    fn put(&self, session: &str, time: u32, message: &Value) {
        let id = message["info"]["id"].as_str().unwrap();
        let insert = "INSERT OR REPLACE INTO message VALUES (?, ?, ?, ?, ?)";
        self.db.execute(insert, params![id, session, time, time, message["info"].to_string()]).unwrap();
        for part in message["parts"].as_array().unwrap() {
            let values = params![part["id"].as_str(), id, session, time, part.to_string()];
            self.db.execute("INSERT OR REPLACE INTO part VALUES (?, ?, ?, ?, ?)", values).unwrap();
        }
    }

    fn files(&self) -> [Vec<u8>; 2] {
        ["", "-wal"].map(|suffix| {
            // Closing the file in this process would drop SQLite's locks on it.
            let path = format!("{}{suffix}", self.db.path().unwrap());
            std::process::Command::new("cat").arg(path).output().unwrap().stdout
        })
    }
}

fn texts(world: &World, id: &str) -> Vec<String> {
    let export = world.cairn(&["export", id]).success().json();
    let parts = export["messages"].as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap());
    parts.filter_map(|part| Some(part["text"].as_str()?.to_owned())).collect()
}

#[test]
fn a_live_database_is_only_read_and_its_sessions_go_on() {
    let (model, world) = scripted([Step::says("Welcome")]);
    let opencode = Opencode::new(&world);
    opencode.session("ses_0child", Some("ses_a"));
    opencode.session("ses_a", None);
    opencode.put("ses_0child", 1, &user("msg_c", vec![text("Errand")]));
    opencode.put("ses_a", 1, &user("msg_ff", vec![text("Question")]));
    let mut answer = assistant("msg_00", "msg_ff", vec![text("First HALF"), text("Second")]);
    (answer["parts"][0]["id"], answer["parts"][1]["id"]) = ("prt_ff".into(), "prt_00".into());
    opencode.put("ses_a", 2, &answer);
    let more = r"UPDATE part SET data = replace(data, 'HALF', '\ud83d');
                 INSERT INTO todo VALUES ('ses_a', 'Pack', 'pending', 'low', 0);";
    opencode.db.execute_batch(more).unwrap();

    let before = opencode.files();
    let screen = Running::on_terminal(world.program(IMPORT)).wait().success().stdout;
    assert!(screen.contains("] 1/2 sessions") && screen.contains("2 sessions: 2 imported"), "{screen}");
    let again = world.cairn(IMPORT).success();
    assert_eq!((&*again.stdout, &*again.stderr), ("2 sessions: 0 imported, 0 updated, 2 unchanged, 0 skipped\n", ""));
    assert!(opencode.files() == before);

    assert_eq!(texts(&world, "ses_a"), ["Question", "First \u{fffd}", "Second"]);
    let export = world.cairn(&["export"]).success().json();
    assert_eq!([&export["children"][0]["info"]["id"], &export["todos"][0]["content"]], ["ses_0child", "Pack"]);
    world.cairn(&["run", "--continue", "Go on"]).success();
    assert!(model.request(0).mentions("Second"));
}

#[test]
fn a_later_import_follows_what_opencode_did_meanwhile() {
    let (_model, world) = scripted([Step::says("Made here")]);
    let opencode = Opencode::new(&world);
    opencode.session("ses_a", None);
    opencode.put("ses_a", 1, &user("msg_1", vec![text("Question")]));
    let mut streaming = assistant("msg_2", "msg_1", vec![text("Ans")]);
    streaming["info"]["time"] = json!({"created": 2000});
    opencode.put("ses_a", 2, &streaming);
    world.cairn(IMPORT).success();

    opencode.put("ses_a", 3, &assistant("msg_2", "msg_1", vec![text("Answer")]));
    opencode.put("ses_a", 4, &user("msg_3", vec![text("Regretted")]));
    assert!(world.cairn(IMPORT).success().stdout.contains("1 updated"));
    assert_eq!(texts(&world, "ses_a"), ["Question", "Answer", "Regretted"]);

    opencode.db.execute("DELETE FROM message WHERE id = 'msg_3'", []).unwrap();
    opencode.put("ses_a", 5, &user("msg_4", vec![text("Better")]));
    world.cairn(IMPORT).success();
    world.cairn(&["run", "--continue", "Go on"]).success();
    opencode.put("ses_a", 6, &user("msg_5", vec![text("There")]));
    world.cairn(IMPORT).exits(1).says("gone on differently");
    assert_eq!(texts(&world, "ses_a"), ["Question", "Answer", "Better", "Go on", "Made here"]);
    world.cairn(&["session", "verify"]).success();

    world.cairn(&["session", "archive", "ses_a"]).success();
    assert!(world.cairn(IMPORT).success().stdout.contains("1 unchanged"));
}

#[test]
fn a_broken_session_is_reported_and_leaves_nothing_while_the_rest_come() {
    let world = World::empty();
    let opencode = Opencode::new(&world);
    // Long enough to be stored in pieces.
    let long = "word ".repeat(1 << 20);
    for session in ["ses_broken", "ses_sound"] {
        opencode.session(session, None);
        opencode.put(session, 1, &user(&format!("msg_1{session}"), vec![text(&long)]));
        opencode.put(session, 2, &user(&format!("msg_2{session}"), vec![text("Middle")]));
        opencode.put(session, 3, &user(&format!("msg_3{session}"), vec![text("End")]));
    }
    opencode.session("ses_child", Some("ses_broken"));
    opencode.db.execute("UPDATE part SET data = '{\"ty' WHERE message_id = 'msg_3ses_broken'", []).unwrap();

    let ended = world.cairn(IMPORT).exits(1).says("Skipped ses_broken: the part prt_msg_3ses_broken_0");
    assert_eq!(ended.says("Skipped ses_child").stdout, "3 sessions: 1 imported, 0 updated, 0 unchanged, 2 skipped\n");
    assert_eq!(world.sessions().len(), 1);
    assert!(texts(&world, "ses_sound") == [long.as_str(), "Middle", "End"]);
}

#[test]
fn what_is_no_such_database_is_refused() {
    let world = World::empty().file("notes.txt", "Not a database at all");
    world.cairn(IMPORT).exits(1).says("opencode/opencode.db").says("opencode db path");
    world.cairn(&["import", "--opencode-db", "notes.txt"]).exits(1).says("not a database");
    Connection::open(world.path("other.db")).unwrap().execute_batch("CREATE TABLE other (a)").unwrap();
    world.cairn(&["import", "--opencode-db", "other.db"]).exits(1).says("no such table");
    world.cairn(&["import", "other.db"]).exits(1).says("--opencode-db");
    world.cairn(&["import"]).exits(2);
}

#[test]
fn a_later_import_applies_an_undo_that_changed_no_message() {
    let (_model, world) = scripted([]);
    let opencode = Opencode::new(&world);
    opencode.session("ses_a", None);
    opencode.put("ses_a", 1, &user("msg_1", vec![text("Regretted")]));
    world.cairn(IMPORT).success();
    let undo = r#"ALTER TABLE session ADD COLUMN revert; UPDATE session SET revert = '{"messageID": "msg_1"}'"#;
    opencode.db.execute_batch(undo).unwrap();
    assert!(world.cairn(IMPORT).success().stdout.contains("1 updated"));
    assert_eq!(world.cairn(&["export", "ses_a"]).success().json()["info"]["revert"]["messageID"], "msg_1");
}
