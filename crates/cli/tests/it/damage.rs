//! Commands on a database that is damaged, or whose disk is full or read-only.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cairn_testkit::{Step, World};

use crate::support::{Cairn, eventually, scripted};

pub(crate) fn database(world: &World) -> PathBuf {
    let paths = world.cairn(&["debug", "paths"]).success().stdout;
    PathBuf::from(paths.lines().find_map(|line| line.strip_prefix("data")).unwrap().trim()).join("cairn.db")
}

fn latest(world: &World) -> String {
    world.sessions()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_session_with_any_one_damaged_event_can_still_be_used() {
    let steps = [Step::bash("echo one > file"), Step::says("Done")];
    let (_model, world) = scripted(steps.into_iter().chain(std::iter::repeat_with(|| Step::says("Again")).take(40)));
    world.cairn(&["run", "Write the file"]).success();
    let (id, path) = (latest(&world), database(&world));
    let whole = fs::read(&path).unwrap();
    for seq in 1..=world.cairn(&["log", &id, "--jsonl"]).success().json_lines().len() {
        fs::write(&path, &whole).unwrap();
        let damage = "UPDATE events SET time = time + 1 WHERE seq = ?";
        rusqlite::Connection::open(&path).unwrap().execute(damage, [seq]).unwrap();
        eprintln!("event {seq}");
        world.cairn(&["session", "verify"]).exits(1).says("--repair");
        for command in [&["export", &id][..], &["session", "search", "file"], &["stats"], &["session", "fork", &id]] {
            world.cairn(command).success();
        }
        assert!(world.cairn(&["run", "-s", &id, "Go on"]).success().stdout.contains("Again"));
        let exported = world.cairn(&["export", &id]).success().json();
        for message in exported["messages"].as_array().unwrap().iter().filter(|it| it["info"]["role"] == "assistant") {
            let mut states = message["parts"].as_array().unwrap().iter().map(|part| &part["state"]["status"]);
            let is_unfinished = states.any(|status| status == "running" || status == "pending");
            assert!(message["info"]["time"]["completed"].is_number() && !is_unfinished, "{message}");
        }
        world.cairn(&["undo", &id]).success();
        world.cairn(&["session", "delete", &id]).success();
    }
}

#[test]
fn a_repair_names_what_was_lost_and_undo_says_that_it_may_miss_something() {
    let (_model, world) = scripted([Step::bash("echo one > a"), Step::bash("echo two > b"), Step::says("Done")]);
    world.cairn(&["run", "Write the files"]).success();
    let (id, path) = (latest(&world), database(&world));
    let db = rusqlite::Connection::open(&path).unwrap();
    let seq: u64 = db.query_row("SELECT min(seq) FROM writes", [], |row| row.get(0)).unwrap();
    db.execute("DELETE FROM events WHERE seq = ?", [seq]).unwrap();
    drop(db);
    let mut file = fs::read(&path).unwrap();
    file[..4096].fill(0);
    fs::write(&path, file).unwrap();

    world.cairn(&["session", "list"]).exits(1).says("cairn session verify --repair");
    let report = world.cairn(&["session", "verify", "--repair"]).success().stdout;
    assert!(report.contains("cairn.db.damaged-") && report.contains(&format!("): event {seq}.")), "{report}");
    world.cairn(&["export", &id]).success().says("lost to damage");
    let undone = world.cairn(&["undo"]);
    assert!(format!("{}{}", undone.stdout, undone.stderr).contains("not reversed"), "{undone:?}");
    assert_eq!(["a", "b"].map(|name| world.path(name).exists()), [true, false]);
}

#[test]
fn garbage_is_collected_once_a_day_without_being_asked_for() {
    let (_model, world) = scripted([Step::says("One"), Step::says("Two")]);
    world.cairn(&["run", "Hello"]).success();
    let path = database(&world);
    let (stamp, stray) = (path.with_file_name("cairn.db-gc"), path.with_file_name("files/stray"));
    fs::create_dir_all(stray.parent().unwrap()).unwrap();
    fs::write(&stray, "").unwrap();
    let yesterday = SystemTime::now() - Duration::from_hours(25);
    fs::File::create(&stamp).unwrap().set_modified(yesterday).unwrap();

    world.cairn(&["run", "Again"]).success();
    eventually("the collection", || !stray.exists() && !path.with_file_name("cairn.db-wal").exists());
    assert!(stamp.metadata().unwrap().modified().unwrap() > yesterday + Duration::from_hours(24));
}

/// Runs `script` with the data folder copied to a disk of its own, which is mounted at `$D`. `$0` is the program.
#[cfg(target_os = "linux")]
fn on_own_disk(world: &World, script: &str) -> Option<crate::support::Ended> {
    use std::process::{Command, Stdio};
    if !Command::new("unshare").args(["-rm", "true"]).status().is_ok_and(|status| status.success()) {
        cairn_testkit::skip("this system gives no mount namespace");
        return None;
    }
    let (disk, program) = (tempfile::tempdir().unwrap(), world.program(&[]));
    let script = format!(r#"set -e; mount -t tmpfs -o size=12m none "$D"; cp -a "$1/." "$D"; {script}"#);
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-c", &script, crate::support::PROGRAM]).arg(database(world).parent().unwrap());
    command.env_clear().envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("D", disk.path()).env("CAIRN_DATA_DIR", disk.path()).current_dir(world.path(""));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Some(crate::support::Running::start(&mut command).wait())
}

#[cfg(target_os = "linux")]
#[test]
fn sessions_are_listed_and_exported_from_a_full_or_read_only_disk() {
    let (_model, world) = scripted([Step::says("The answer"), Step::says("The next")]);
    world.cairn(&["run", "Hello"]).success();
    let id = latest(&world);
    let read = format!(r#""$0" session list; "$0" export {id}; "$0" log {id} --jsonl; "$0" stats"#);
    for limit in [r#"cat /dev/zero > "$D/filler" || true"#, r#"mount -o remount,ro "$D""#] {
        let Some(ended) = on_own_disk(&world, &format!("{limit}; {read}")) else { return };
        assert!(ended.success().stdout.contains("The answer"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn gc_frees_space_on_a_full_disk() {
    // Small files are kept in the database. A large one that was deleted is kept as a file, beside a small database.
    for command in ["for n in $(seq 40); do head -c 100000 /dev/urandom > file$n; done", "rm large"] {
        let (_model, world) = scripted([Step::bash(command), Step::says("Done")]);
        world.write("large", "a line\n".repeat(600_000));
        // The rest is a hole, which takes no space.
        fs::File::options().write(true).open(world.path("large")).unwrap().set_len(65 << 20).unwrap();
        world.cairn(&["run", "Fill"]).success();
        let script = r#"cat /dev/zero > "$D/filler" || true; "$0" gc --now --snapshot-cap 0; "$0" session verify
            head -c 3000000 /dev/zero > "$D/more""#;
        let Some(ended) = on_own_disk(&world, script) else { return };
        assert!(ended.success().stdout.contains("all is in order"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn why_traces_the_versions_that_expired_on_a_full_disk() {
    let fill = "for n in $(seq 40); do head -c 100000 /dev/urandom > file$n; done";
    let steps = [Step::bash("echo first > a"), Step::says("Done"), Step::bash(&format!("echo second >> a; {fill}"))];
    let (_model, world) = scripted(steps.into_iter().chain([Step::says("Done")]));
    world.cairn(&["run", "Start the file"]).success();
    world.cairn(&["run", "-c", "Extend it"]).success();
    let script = r#"cat /dev/zero > "$D/filler" || true; "$0" gc --now --snapshot-cap 0; "$0" why a:1"#;
    let Some(ended) = on_own_disk(&world, script) else { return };
    let shown = ended.success().stdout;
    assert!(shown.contains("Start the file"), "{shown}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_gc_that_frees_nothing_on_a_full_disk_leaves_room_for_the_next() {
    let fill = "for n in $(seq 40); do head -c 100000 /dev/urandom | base64 -w 30 > file$n; done";
    let (_model, world) = scripted([Step::bash(fill), Step::says("Done")]);
    world.cairn(&["run", "Fill"]).success();
    let script = r#"cat /dev/zero > "$D/filler" || true; "$0" gc --snapshot-cap 0; "$0" gc --now
        head -c 3000000 /dev/zero > "$D/more""#;
    let Some(ended) = on_own_disk(&world, script) else { return };
    ended.success();
}

#[cfg(target_os = "linux")]
#[test]
fn why_traces_the_versions_that_expired_while_nothing_could_be_freed() {
    let fill = "for n in $(seq 40); do head -c 100000 /dev/urandom | base64 -w 30 > file$n; done";
    let steps = [Step::bash("echo first > a"), Step::says("Done"), Step::bash(&format!("echo second >> a; {fill}"))];
    let (_model, world) = scripted(steps.into_iter().chain([Step::says("Done")]));
    world.cairn(&["run", "Start the file"]).success();
    world.cairn(&["run", "-c", "Extend it"]).success();
    let script = r#"cat /dev/zero > "$D/filler" || true; "$0" gc --snapshot-cap 0; "$0" gc --now
        head -c 2000000 /dev/zero > "$D/more"; "$0" why a:1"#;
    let Some(ended) = on_own_disk(&world, script) else { return };
    let shown = ended.success().stdout;
    assert!(shown.contains("Start the file"), "{shown}");
}

#[cfg(target_os = "linux")]
#[test]
fn gc_on_a_full_disk_drops_the_versions_whose_line_hashes_do_not_fit_and_says_so() {
    // The hashes of one of these files are larger than the reserve.
    let fill = "for n in 1 2 3; do head -c 900000 /dev/urandom | base64 -w 16 > file$n; done";
    let edit = || [Step::bash("for f in file*; do echo end >> $f; done"), Step::says("Done")];
    let (_model, world) = scripted([Step::bash(fill), Step::says("Done")].into_iter().chain(edit()).chain(edit()));
    world.cairn(&["run", "Fill"]).success();
    (0..2).for_each(|_| _ = world.cairn(&["run", "-c", "Extend them"]).success());
    let script = r#"cat /dev/zero > "$D/filler" || true; "$0" gc --now --snapshot-cap 0; "$0" session verify
        for n in 1 2 3; do "$0" why file$n:1 || true; done; head -c 3000000 /dev/zero > "$D/more""#;
    let Some(ended) = on_own_disk(&world, script) else { return };
    let shown = ended.success().stdout;
    assert!(shown.contains("`cairn why` cannot trace 3 expired versions") && shown.contains("Fill"), "{shown}");
}

#[test]
fn a_session_is_deleted_despite_a_zeroed_page_of_its_events_and_a_repair_does_not_bring_it_back() {
    let steps = (0..25).map(|n| Step::bash(&format!("echo {n}"))).chain(["Done", "Other"].map(Step::says));
    let (_model, world) = scripted(steps.chain(std::iter::repeat_with(|| Step::says("New")).take(40)));
    world.cairn(&["run", "Count"]).success();
    let (id, path) = (latest(&world), database(&world));
    world.cairn(&["run", "Another"]).success();
    let db = rusqlite::Connection::open(&path).unwrap();
    let leaves = "SELECT pageno FROM dbstat WHERE name = 'events' AND pagetype = 'leaf' ORDER BY path";
    let pages: Result<Vec<usize>, _> = db.prepare(leaves).unwrap().query_map([], |row| row.get(0)).unwrap().collect();
    drop(db);
    let (whole, pages) = (fs::read(&path).unwrap(), pages.unwrap());
    assert!(pages.len() > 2);
    for page in &pages[..pages.len() - 1] {
        let mut damaged = whole.clone();
        damaged[(page - 1) * 4096..][..4096].fill(0);
        fs::write(&path, damaged).unwrap();
        world.cairn(&["session", "delete", &id]).success().says("--repair");
        assert_eq!(world.sessions().len(), 1);
        // A new session must not get the events that were left.
        world.cairn(&["session", "delete", &latest(&world)]).success();
        world.cairn(&["run", "Begin"]).success();
        world.cairn(&["session", "verify", "--repair"]).success();
        assert_eq!(world.sessions().len(), 1);
        assert!(!world.cairn(&["export"]).success().stdout.contains("Count"));
    }
}

#[test]
fn a_fork_that_fails_leaves_no_references_to_saved_outputs() {
    let (_model, world) = scripted([Step::bash("seq 1 100000"), Step::says("Done")]);
    world.cairn(&["run", "Count"]).success();
    let path = database(&world);
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON sessions BEGIN SELECT raise(ABORT, 'refused'); END";
    rusqlite::Connection::open(&path).unwrap().execute_batch(refuse).unwrap();
    world.cairn(&["session", "fork", &latest(&world)]).exits(1).says("refused");
    assert_eq!(path.with_file_name("tool-output").read_dir().unwrap().count(), 1);
}

#[test]
fn an_archive_whose_large_file_is_cut_off_is_named_and_kept() {
    let (_model, world) = scripted([Step::bash("rm large"), Step::says("Done")]);
    fs::File::create(world.path("large")).unwrap().set_len(65 << 20).unwrap();
    world.cairn(&["run", "Remove it"]).success();
    let id = latest(&world);
    world.cairn(&["session", "archive", &id]).success();
    world.cairn(&["gc", "--now"]).success();
    world.cairn(&["session", "verify"]).success();
    let folder = database(&world).with_file_name(format!("archive/{id}.files"));
    fs::write(folder.read_dir().unwrap().next().unwrap().unwrap().path(), "short").unwrap();
    world.cairn(&["session", "verify"]).exits(1).says("backup");
    world.cairn(&["session", "restore", &id]).success().says("lacks some saved files");
}

#[test]
fn verify_names_a_damaged_archive() {
    let (_model, world) = scripted([Step::bash("echo one > a"), Step::says("Done")]);
    world.cairn(&["run", "Write the file"]).success();
    let id = latest(&world);
    world.cairn(&["session", "archive", &id]).success();
    world.cairn(&["session", "verify"]).success();
    let path = database(&world).with_file_name(format!("archive/{id}.jsonl.zst"));
    let whole = fs::read(&path).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let second_frame = whole.windows(4).rposition(|bytes| bytes == &whole[..4]).unwrap();
    for damaged in [
        whole[..second_frame].to_vec(),
        flipped(100),
        flipped(whole.len() - 8),
        whole[..whole.len() - 1].to_vec(),
        Vec::new(),
    ] {
        fs::write(&path, damaged).unwrap();
        for command in [&["session", "verify"][..], &["session", "verify", "--repair"]] {
            let ended = world.cairn(command).exits(1).says("backup");
            assert!(ended.stdout.contains(path.to_str().unwrap()), "{ended:?}");
        }
    }
}

#[test]
fn the_copies_of_a_journal_that_names_no_call_are_kept_and_reported() {
    let (_model, world) = scripted([Step::bash("echo one > a"), Step::says("Done")]);
    world.cairn(&["run", "Write the file"]).success();
    let data = database(&world).parent().unwrap().to_owned();
    // After a power cut, a new file can be empty or hold zeros.
    for (name, log) in [("call-empty", &[][..]), ("call-zeros", &[0; 200])] {
        let journal = data.join("journal").join(name);
        fs::create_dir_all(&journal).unwrap();
        fs::write(journal.join("log"), log).unwrap();
        fs::write(journal.join("1"), "precious").unwrap();
        let kept = data.join("journal.damaged").join(name);
        world.cairn(&["undo", "--dry-run"]).success().says(kept.to_str().unwrap());
        assert_eq!((fs::read_to_string(kept.join("1")).unwrap().as_str(), journal.exists()), ("precious", false));
    }
}

#[test]
fn saved_outputs_go_with_their_session_or_when_they_are_old() {
    let (_model, world) = scripted((0..2).flat_map(|_| [Step::bash("seq 100000"), Step::says("Done")]));
    let folder = database(&world).with_file_name("tool-output");
    let saved = || folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    world.cairn(&["run", "One"]).success();
    let first = saved();
    world.cairn(&["run", "Two"]).success();
    assert_eq!((first.len(), saved().len()), (1, 2));
    world.cairn(&["session", "delete", &latest(&world)]).success();
    world.cairn(&["gc"]).success();
    assert_eq!(saved(), first);

    fs::File::open(&first[0]).unwrap().set_modified(SystemTime::now() - Duration::from_hours(8 * 24)).unwrap();
    world.cairn(&["gc"]).success();
    assert!(saved().is_empty());
}

#[test]
fn a_saved_output_stays_until_the_last_session_that_names_it_is_deleted() {
    for order in [[0, 1, 2], [1, 0, 2], [2, 1, 0]] {
        let (_model, world) = scripted([Step::bash("seq 100000"), Step::says("Done")]);
        world.cairn(&["run", "One"]).success();
        let folder = database(&world).with_file_name("tool-output");
        let output = folder.read_dir().unwrap().next().unwrap().unwrap().path();
        let mut sessions = vec![latest(&world)];
        for source in 0..2 {
            world.cairn(&["session", "fork", &sessions[source]]).success();
            sessions.push(latest(&world));
        }
        for deleted in order {
            assert!(output.exists(), "{order:?}");
            world.cairn(&["session", "delete", &sessions[deleted]]).success();
        }
        assert_eq!(folder.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn importing_an_archive_says_how_to_restore_it() {
    let (_model, world) = scripted([Step::says("Done")]);
    world.cairn(&["run", "Hello"]).success();
    let id = latest(&world);
    world.cairn(&["session", "archive", &id]).success();
    let archive = database(&world).with_file_name(format!("archive/{id}.jsonl.zst"));
    world.cairn(&["import", archive.to_str().unwrap()]).exits(1).says("cairn session restore");
}
