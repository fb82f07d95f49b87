use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::json;

use crate::support::{Cairn, Running, scripted};

#[test]
#[cfg(target_os = "linux")]
fn a_journal_that_outlasts_the_logging_of_its_changes_does_not_cut_an_undo_short() {
    let held = "echo 2 >> a; until [ -e go ]; do sleep 0.02; done";
    let (_model, world) = scripted([Step::bash("echo 1 >> a"), Step::bash(held), Step::says("Done")]);
    let world = world.file("a", "0\n");
    let data = cairn_workspace::Environment::new(world.variables(), world.home(), world.project()).dirs().data;
    let copy =
        |from, to| assert!(world.command("cp").args(["-aT", from, to]).current_dir(&data).status().unwrap().success());
    let running = world.start(&["run", "Go"]);
    crate::support::eventually("the second write", || world.read("a") == "0\n1\n2\n");
    copy("journal", "kept");
    world.write("go", "");
    running.wait().success();
    // This is what a crash just before the journal's deletion leaves.
    copy("kept", "journal");
    world.cairn(&["undo"]).success();
    assert_eq!(world.read("a"), "0\n");
    assert_eq!(data.join("journal").read_dir().unwrap().count(), 0);
}

#[test]
fn turns_are_shown_undone_one_by_one_and_redone() {
    let turn = |command| [Step::bash(command), Step::says("Done")];
    let model = ScriptedModel::start([turn("echo 1 > a"), turn("echo 2 > a; echo 2 > b")].into_iter().flatten());
    let world = World::new(&model).file("a", "0\n");
    world.cairn(&["session", "undo"]).exits(1).says("no session");
    world.cairn(&["run", "One"]).success();
    world.cairn(&["run", "--continue", "Two"]).success();
    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+2\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+2\n";
    assert_eq!(world.cairn(&["session", "diff"]).success().stdout, patch);

    let listed = world.cairn(&["session", "undo"]).success().stdout;
    assert!(listed.starts_with("restored    a (saved as") && listed.contains("\nremoved     b"), "{listed}");
    assert_eq!(world.read("a"), "1\n");
    world.cairn(&["session", "undo"]).success();
    assert_eq!(world.read("a"), "0\n");
    world.cairn(&["session", "undo"]).exits(1).says("no turn left");

    world.cairn(&["session", "redo"]).success().says("Brought back turn 1 of 2.");
    assert_eq!(world.read("a"), "1\n");
    world.cairn(&["session", "redo"]).success();
    assert_eq!([world.read("a"), world.read("b")], ["2\n", "2\n"]);
    world.cairn(&["session", "redo"]).exits(1).says("nothing to redo");
    world.cairn(&["redo", "--all"]).exits(1).says("nothing to redo");
}

#[test]
fn an_edit_that_was_overwritten_can_be_printed() {
    let model = ScriptedModel::start([Step::bash("echo agent > a"), Step::says("Done")]);
    let world = World::new(&model).file("a", "old\n");
    world.cairn(&["run", "Go"]).success();
    world.write("a", "mine\r\n");
    world.cairn(&["session", "undo", "--only", "files"]).exits(1).says("--force");
    assert_eq!(world.read("a"), "mine\r\n");

    let report = world.cairn(&["session", "undo", "--force", "--format", "json"]).success().stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let copy = report["files"][0]["saved"].as_str().unwrap();
    assert_eq!(world.read("a"), "old\n");
    assert!(world.cairn(&["session", "saved"]).success().stdout.contains(copy));
    assert_eq!(world.cairn(&["session", "saved", "--print", copy]).success().stdout, "mine\r\n");
}

#[test]
fn a_copy_that_was_saved_several_times_is_listed_once() {
    let (_model, world) = scripted([Step::bash("echo new | tee a b"), Step::says("Done")]);
    let world = world.file("a", "old\n").file("b", "old\n");
    for command in [&["run", "Go"][..], &["undo"], &["redo"], &["undo"], &["redo"], &["undo"]] {
        world.cairn(command).success();
    }
    let copies = world.cairn(&["session", "saved", "--format", "json"]).success().json();
    let files: Vec<_> = copies.as_array().unwrap().iter().map(|copy| &copy["file"]).collect();
    assert_eq!(files, ["a", "b", "a", "b"]);
    assert_eq!(world.cairn(&["session", "saved", "--print", copies[3]["id"].as_str().unwrap()]).stdout, "new\n");
}

#[test]
fn undo_finds_the_same_files_after_a_repository_comes_or_goes_above_them() {
    for commits in [true, false] {
        let turn = |command| [Step::bash(command), Step::says("Done")];
        let turns = [turn("echo 1 > a"), turn("echo 1 | tee b ../top"), turn("echo 1 > c")];
        let model = ScriptedModel::start(turns.into_iter().flatten());
        let world = World::new(&model).file("sub/a", "0\n").file("a", "1\n");
        let config = json!({"permission": "allow"}).to_string();
        let in_sub = |arguments: &[&str]| {
            let mut program = world.program(arguments);
            let output = program.current_dir(world.path("sub")).env("CAIRN_CONFIG_CONTENT", &config).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        };
        let left = || ["sub/b", "top", "sub/c"].map(|path| world.path(path).exists());

        in_sub(&["run", "One"]);
        world.git(&["init", "-q"]);
        if commits {
            world.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
        }
        in_sub(&["run", "--continue", "Two"]);
        (0..2).for_each(|_| in_sub(&["session", "undo"]));
        assert_eq!([world.read("sub/a"), world.read("a")], ["0\n", "1\n"]);
        assert_eq!(left(), [false; 3]);
        in_sub(&["session", "redo", "--all"]);
        assert_eq!(left(), [true, true, false]);

        std::fs::remove_dir_all(world.path(".git")).unwrap();
        in_sub(&["run", "--continue", "--fork", "Three"]);
        (0..3).for_each(|_| in_sub(&["session", "undo"]));
        assert_eq!([world.read("sub/a"), world.read("a")], ["0\n", "1\n"]);
        assert_eq!(left(), [false; 3]);
    }
}

#[test]
fn two_clones_of_a_repository_have_their_own_changes() {
    let turn = |command| [Step::bash(command), Step::says("Done")];
    let model = ScriptedModel::start([turn("echo here > a"), turn("echo there > a; touch b")].into_iter().flatten());
    let world = World::new(&model).file("a", "old\n").with_git();
    world.git(&["clone", "-q", ".", "../clone"]);
    world.write("../clone/a", "uncommitted\n");
    let in_clone = |arguments| Running::start(world.program(arguments).current_dir(world.path("../clone"))).wait();
    world.cairn(&["run", "One"]).success();
    in_clone(&["run", "Two"]).success();

    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+here\n";
    assert_eq!(world.cairn(&["session", "diff"]).success().stdout, patch);
    assert!(in_clone(&["session", "diff"]).success().stdout.contains("\n-uncommitted\n+there\n"));
    world.cairn(&["session", "undo"]).success();
    assert_eq!([world.read("a"), world.read("../clone/a")], ["old\n", "there\n"]);
    in_clone(&["session", "undo"]).success();
    assert_eq!([world.read("a"), world.read("../clone/a")], ["old\n", "uncommitted\n"]);
    assert!(!world.path("../clone/b").exists());
}

#[test]
fn neither_gits_variables_nor_a_stale_lock_lead_a_turn_or_its_undo_to_the_index() {
    let model = ScriptedModel::start([Step::bash("echo new > a; touch b"), Step::says("Done")]);
    let world = World::new(&model).file("a", "old\n").with_git().file(".git/index.lock", "");
    let index = world.path(".git/index");
    let before = std::fs::read(&index).unwrap();
    for arguments in [&["run", "Go"][..], &["session", "diff"], &["session", "undo"]] {
        Running::start(world.program(arguments).env("GIT_INDEX_FILE", &index)).wait().success();
        assert!(std::fs::read(&index).unwrap() == before, "{arguments:?}");
    }
    assert_eq!((world.read("a").as_str(), world.path("b").exists()), ("old\n", false));
}

#[test]
fn an_undo_of_files_that_finds_none_offers_no_redo() {
    let model = ScriptedModel::start([Step::says("Nothing to do")]);
    let world = World::new(&model);
    world.cairn(&["run", "Go"]).success();
    let ended = world.cairn(&["session", "undo", "--only", "files"]).success().says("no file to restore");
    assert!(!ended.stderr.contains("redo"));
}

/// Three turns, of which each writes the file that has its number.
fn three_turns() -> (ScriptedModel, World) {
    let turn = |name| [Step::calls("write", json!({"filePath": name, "content": "x\n"})), Step::says("Done")];
    let model = ScriptedModel::start(["1", "2", "3"].into_iter().flat_map(turn));
    let world = World::new(&model);
    for prompt in ["One", "Two", "Three"] {
        world.cairn(&["run", "--continue", prompt]).success();
    }
    (model, world)
}

/// How many of the turns are shown, and how many have their file.
fn standing(world: &World) -> (usize, usize) {
    let export = world.cairn(&["export"]).success().json();
    let messages = export["messages"].as_array().unwrap().iter().map(|message| &message["info"]);
    let shown = messages.take_while(|message| message["id"] != export["info"]["revert"]["messageID"]);
    let files = ["1", "2", "3"].iter().filter(|name| world.path(name).exists());
    (shown.filter(|message| message["role"] == "user").count(), files.count())
}

#[test]
fn no_undo_takes_back_more_than_one_turn_or_brings_one_back() {
    let (_model, world) = three_turns();
    let (both, conversation, files) = (&[][..], &["--only", "conversation"][..], &["--only", "files"][..]);
    for steps in [
        &[(conversation, (2, 3)), (files, (2, 2)), (both, (1, 1))][..],
        &[(files, (3, 2)), (conversation, (2, 2)), (files, (2, 1))],
        &[(conversation, (2, 3)), (conversation, (1, 3)), (both, (1, 2)), (both, (1, 1)), (both, (0, 0))],
        &[(files, (3, 2)), (files, (3, 1)), (both, (2, 1)), (conversation, (1, 1)), (both, (0, 0))],
        &[(both, (2, 2)), (conversation, (1, 2)), (files, (1, 1)), (files, (1, 0)), (both, (0, 0))],
    ] {
        for (flags, expected) in steps {
            world.cairn(&[&["undo"], *flags].concat()).success();
            assert_eq!(standing(&world), *expected, "{flags:?} in {steps:?}");
        }
        world.cairn(&["redo", "--all"]).success();
        assert_eq!(standing(&world), (3, 3));
    }
}

#[test]
fn a_dry_run_reports_everything_and_changes_nothing() {
    let (_model, world) = three_turns();
    let log = || world.cairn(&["log", "--jsonl"]).success().stdout;
    let before = log();
    let planned = world.cairn(&["undo", "2", "--dry-run"]).success().says("would go back to before turn 2 of 3");
    assert_eq!(planned.stdout, "removed     2\nremoved     3\n");
    assert_eq!((log(), standing(&world)), (before, (3, 3)));

    world.cairn(&["undo", "2"]).success();
    let before = log();
    assert_eq!(world.cairn(&["redo", "--all", "--dry-run"]).success().stdout, "restored    2\nrestored    3\n");
    assert_eq!((log(), standing(&world)), (before, (1, 1)));
}

#[test]
fn an_undo_or_redo_that_can_write_nothing_fails() {
    let (_model, world) = three_turns();
    world.write("3", "mine\n");
    world.cairn(&["undo", "--dry-run"]).exits(1).says("No file can be restored");
    let ended = world.cairn(&["undo", "--format", "json"]).exits(1).says("Only the conversation went back");
    assert_eq!(ended.says("--to 3 --force").json()["files"][0]["outcome"], "left");
    // One file is enough for success.
    world.cairn(&["undo"]).success();
    world.write("2", "mine\n");
    let ended = world.cairn(&["redo"]).exits(1).says("No file could be brought back");
    assert!(!ended.stderr.contains("Brought back"));
    assert_eq!([world.read("2"), world.read("3")], ["mine\n", "mine\n"]);
}

#[test]
fn forcing_a_branch_is_announced_and_the_dropped_commit_is_named_and_stays_in_the_reflog() {
    let commit = "echo p > p; git add p; git -c user.name=A -c user.email=a@example.test commit -qm p";
    for user in [&["commit", "-q", "--allow-empty", "-m", "mine"][..], &["push", "-q", "origin", "main"]] {
        let (_model, world) = scripted([Step::bash(commit), Step::says("Done.")]);
        let world = world.with_git();
        world.git(&["init", "-q", "--bare", "../remote"]);
        world.git(&["remote", "add", "origin", "../remote"]);
        let start = world.git(&["rev-parse", "main"]);
        world.cairn(&["run", "Go"]).success();
        world.git(user);
        let dropped = world.git(&["rev-parse", "main"]);

        world.cairn(&["undo"]).success().says("--force").says("Forcing also resets branch main.").says("your own");
        let report = world.cairn(&["undo", "--force"]).success().stdout;
        assert!(report.contains(&format!("overwritten branch main (it was at {dropped:.10}")), "{report}");
        for name in ["main", "HEAD"] {
            assert_eq!(world.git(&["log", "-g", "-2", "--format=%H", name]), format!("{start}{dropped}"), "{name}");
        }
        world.cairn(&["redo"]).success();
        assert_eq!(world.git(&["rev-parse", "main"]), dropped);
        assert_eq!(world.git(&["log", "-g", "-1", "--format=%H", "main"]), dropped);
    }
}

#[test]
fn force_is_suggested_only_where_it_would_help() {
    let (_model, world) = scripted([Step::bash("echo new > sub/a"), Step::says("Done.")]);
    let world = world.file("sub/a", "old\n");
    world.cairn(&["run", "Go"]).success();
    std::fs::rename(world.path("sub"), world.path("moved")).unwrap();
    std::os::unix::fs::symlink("moved", world.path("sub")).unwrap();
    let ended = world.cairn(&["undo"]).exits(1);
    assert!(ended.stdout.contains("symbolic link") && !ended.stderr.contains("--force"), "{ended:?}");
}

#[test]
fn force_is_not_suggested_for_a_bisection_that_the_user_has_continued() {
    for user in ["good", "bad"] {
        let (_model, world) = scripted([Step::bash("git bisect start HEAD HEAD~8"), Step::says("Done.")]);
        let world = world.with_git();
        (0..8).for_each(|_| drop(world.git(&["commit", "-q", "--allow-empty", "-m", "Work"])));
        world.cairn(&["run", "--auto", "Go"]).success();
        world.git(&["bisect", user]);
        let ended = world.cairn(&["undo"]).exits(1);
        assert!(ended.stdout.contains("bisect") && !ended.stderr.contains("--force"), "{ended:?}");
    }
}

#[test]
fn a_turn_is_named_by_the_number_or_the_short_id_that_log_and_replay_print() {
    let (_model, world) = three_turns();
    let session = world.sessions()[0]["id"].as_str().unwrap()[..12].to_owned();
    let log = world.cairn(&["log"]).success().stdout;
    let short = log.split_once("[turn 2 · ").unwrap().1.split_once("] > Two").unwrap().0;
    assert!(world.cairn(&["replay", &session]).success().stdout.contains(&format!("[turn 2 · {short}]\n> Two")));
    for name in [&["2"][..], &[short], &["--turn", "2"], &[&session, "2"], &[&session, "--turn", short]] {
        let patch = world.cairn(&[&["diff"], name].concat()).success().stdout;
        assert_eq!(patch, "--- /dev/null\n+++ b/2\n@@ -0,0 +1 @@\n+x\n", "{name:?}");
    }
    for number in ["0", "4", "99999999999999999999999"] {
        world.cairn(&["undo", number]).exits(1).says("no turn").says("last turn is 3");
    }
    world.cairn(&["undo", "msg_"]).exits(1).says("9 messages").says("turn 2");
    world.cairn(&["undo", "1", "--to", "2"]).exits(2);
    world.cairn(&["redo", "2"]).exits(2).says("cairn undo 2");
    assert_eq!(standing(&world), (3, 3));
    world.cairn(&["undo", &session, "--to", short]).success();
    assert_eq!(standing(&world), (1, 1));
}

#[test]
fn a_forced_undo_first_finishes_the_turn_whose_files_were_left() {
    for (flags, shown) in [(&[][..], 2), (&["--only", "files"], 3)] {
        let (_model, world) = three_turns();
        world.write("3", "mine\n");
        world.cairn(&[&["undo"], flags].concat()).exits(1);
        world.cairn(&[&["undo", "--force"], flags].concat()).success();
        assert_eq!(standing(&world), (shown, 2));
        world.cairn(&[&["undo", "--force"], flags].concat()).success();
        assert_eq!(standing(&world).1, 1);
    }
}

/// A server whose turn has changed `a`, and has left a program running that is still writing to it.
#[cfg(target_os = "linux")]
fn server_with_writer(is_job: bool) -> (ScriptedModel, World, Running) {
    let writer = "exec 3>> a; echo job >&3; for n in $(seq 6000); do [ -e stop ] && break; sleep 0.01; done";
    let command = if is_job { writer.to_owned() } else { format!("({writer}) &") };
    let start = Step::calls("bash", json!({"command": command, "description": "Job", "background": is_job}));
    let mut steps = [Step::bash("sed -i s/1/agent/ a; touch b"), start].into_iter();
    let model = ScriptedModel::with(move |_| steps.next().unwrap_or_else(|| Step::says("Done")));
    let world = World::new(&model).file("a", "1\n2\n3\n");
    let server = world.start(&["serve", "--port", "0"]);
    world.cairn(&["run", "--attach", &server.address(), "--auto", "Go"]).success();
    crate::support::eventually("the job has written", || world.read("a").ends_with("job\n"));
    (model, world, server)
}

#[cfg(target_os = "linux")]
#[test]
fn the_process_that_runs_a_job_undoes_its_changes_for_another() {
    let (_model, world, _server) = server_with_writer(true);
    world.cairn(&["undo"]).success();
    assert_eq!((world.read("a").as_str(), world.path("b").exists()), ("1\n2\n3\n", false));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_a_leftover_of_another_process_is_changing_is_left_until_that_has_ended() {
    let (_model, world, server) = server_with_writer(false);
    let listed = world.cairn(&["undo"]).success().stdout;
    assert!(listed.contains("a (a job of this session is still changing it"), "{listed}");
    assert_eq!((world.read("a").as_str(), world.path("b").exists()), ("agent\n2\n3\njob\n", false));

    server.signal(rustix::process::Signal::TERM);
    server.wait();
    world.cairn(&["undo", "--force"]).success();
    assert_eq!(world.read("a"), "1\n2\n3\n");
}

#[test]
fn a_lock_of_git_is_named_once_with_the_command_that_finishes_the_undo() {
    let commit =
        "git branch -D old; echo p > p; git add p; git -c user.name=A -c user.email=a@example.test commit -qm p";
    let (_model, world) = scripted([Step::bash(commit), Step::says("Done")]);
    let world = world.with_git();
    world.git(&["branch", "old"]);
    world.git(&["pack-refs", "--all"]);
    let refs = world.git(&["for-each-ref"]);
    world.cairn(&["run", "--auto", "Go"]).success();
    let committed = world.git(&["for-each-ref"]);
    world.write(".git/packed-refs.lock", "");
    let undo = world.cairn(&["undo"]).success().says("once git no longer holds .git/packed-refs.lock");
    let left: Vec<_> = undo.stdout.lines().filter(|line| line.starts_with("left")).collect();
    assert!(matches!(left[..], [row] if row.ends_with("delete .git/packed-refs.lock)")), "{}", undo.stdout);
    assert!(!undo.stderr.contains("--force"), "{}", undo.stderr);
    std::fs::remove_file(world.path(".git/packed-refs.lock")).unwrap();
    world.cairn(&["undo", "--to", "1"]).success();
    assert_eq!(world.git(&["for-each-ref"]), refs);

    world.write(".git/index.lock", "");
    world.cairn(&["redo"]).exits(1).says("git holds .git/index.lock");
    std::fs::remove_file(world.path(".git/index.lock")).unwrap();
    world.cairn(&["redo"]).success();
    assert_eq!(world.git(&["for-each-ref"]), committed);
}
