//! Sessions whose folder has been moved, copied or deleted.

use std::fs;

use cairn_testkit::{ScriptedModel, Step, World};

use crate::support::{Cairn, Ended, Running, scripted};

/// A world whose folder `top/app` has a session that ran `command`. The folder's file `a` held "old".
struct Moved {
    world: World,
    id: String,
    _model: ScriptedModel,
}

impl Moved {
    fn new(command: &str) -> Self {
        let steps = [Step::bash(command), Step::says("Done"), Step::bash("echo later > b"), Step::says("Done")];
        let (_model, world) = scripted(steps);
        let mut this = Self { world: world.file("top/app/a", "old\n"), id: String::new(), _model };
        this.cairn("top/app", &["run", "--auto", "--title", "Moved", "Go"]).success();
        this.shell("mkdir far");
        let db = rusqlite::Connection::open(this.world.home().join(".local/share/cairn/cairn.db")).unwrap();
        this.id = db.query_row("SELECT id FROM sessions", [], |row| row.get(0)).unwrap();
        this
    }

    fn cairn(&self, folder: &str, arguments: &[&str]) -> Ended {
        let mut program = self.world.program(arguments);
        let config = self.world.read("opencode.json");
        let folder = self.world.path(folder);
        Running::start(program.current_dir(&folder).env("PWD", &folder).env("CAIRN_CONFIG_CONTENT", config)).wait()
    }

    fn session(&self, folder: &str, command: &str) -> Ended {
        self.cairn(folder, &["session", command, &self.id])
    }

    fn shell(&self, script: &str) {
        assert!(self.world.command("sh").args(["-ec", script]).status().unwrap().success());
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.world.path(file)).unwrap_or_default()
    }
}

const EDIT: &str = "echo new > a";

#[test]
fn undo_and_redo_follow_the_folder_and_leave_a_copy_at_its_old_path() {
    for (script, from, now) in [
        ("mv top/app top/app2", "../home", "top/app2"),
        ("mv top/app top/app2; cp -a top/app2 top/app", "top/app", "top/app2"),
        ("mv top top2; cp -a top2 top", "../home", "top2/app"),
        ("mv top/app far/other; cp -a far/other top/app", "far/other", "far/other"),
    ] {
        for is_archived in [false, true] {
            let it = Moved::new(EDIT);
            if is_archived {
                it.session("top/app", "archive").success();
            }
            it.shell(script);
            let at_old_path = it.world.path("top/app").exists().then(|| it.read("top/app/a"));
            if is_archived {
                it.session("../home", "restore").success();
            }
            assert!(it.session(from, "diff").success().stdout.contains("+new"));
            for (command, content) in [("undo", "old\n"), ("redo", "new\n")] {
                it.session(from, command).success();
                assert_eq!(it.read(&format!("{now}/a")), content, "{script}");
                assert_eq!(it.world.path("top/app").exists().then(|| it.read("top/app/a")), at_old_path, "{script}");
            }
        }
    }
}

#[test]
fn a_session_goes_on_in_its_moved_folder() {
    let it = Moved::new(EDIT);
    it.shell("mv top/app top/app2; mkdir top/app");
    it.cairn("../home", &["run", "--auto", "--session", &it.id, "More"]).success();
    assert_eq!([it.read("top/app2/b"), it.read("top/app/b")], ["later\n", ""]);
}

#[test]
fn a_folder_that_cannot_be_found_is_refused_until_the_user_names_it() {
    let it = Moved::new(EDIT);
    it.shell("cp -a top/app far/backup; rm -r top/app");
    it.session("far", "undo").exits(1).says("is gone").says("cairn session move");
    it.cairn("far", &["run", "--session", &it.id, "More"]).exits(1);
    assert!(!it.world.path("top/app").exists());

    it.shell("cp -a far/backup top/app");
    it.session("top/app", "undo").exits(1).says("is not the one");
    assert_eq!(it.read("top/app/a"), "new\n");
    it.cairn("far", &["session", "move", &it.id, "absent"]).exits(1).says("not a folder");
    for folder in ["top/app", "far/backup"] {
        it.cairn(".", &["session", "move", &it.id, folder]).success();
        it.session("../home", "undo").success();
        assert_eq!(it.read(&format!("{folder}/a")), "old\n");
        it.session("../home", "redo").success();
    }
}

#[test]
fn a_session_can_go_on_in_a_fresh_copy_at_its_path() {
    let it = Moved::new(EDIT);
    it.shell("cp -a top/app far/backup; rm -r top/app; cp -a far/backup top/app");
    it.cairn("top/app", &["run", "--auto", "--continue", "More"]).success().says("was replaced");
    it.session("top/app", "undo").success();
    assert_eq!([it.read("top/app/a"), it.read("top/app/b")], ["new\n", ""]);
}

#[test]
fn a_root_that_the_agent_deleted_is_restored() {
    for command in [r#"rm -rf "$PWD""#, r#"rm -rf "$PWD"; mkdir "$PWD""#] {
        let it = Moved::new(command);
        for (command, content) in [("undo", "old\n"), ("redo", ""), ("undo", "old\n")] {
            it.session("far", command).success();
            assert_eq!(it.read("top/app/a"), content);
        }
    }
}
