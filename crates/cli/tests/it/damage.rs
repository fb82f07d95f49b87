//! Commands on a database that is damaged, or whose disk is full or read-only.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cairn_testkit::{Step, World};

use crate::support::{Cairn, eventually, scripted};

fn database(world: &World) -> PathBuf {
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

#[test]
fn importing_an_archive_says_how_to_restore_it() {
    let (_model, world) = scripted([Step::says("Done")]);
    world.cairn(&["run", "Hello"]).success();
    let id = latest(&world);
    world.cairn(&["session", "archive", &id]).success();
    let archive = database(&world).with_file_name(format!("archive/{id}.jsonl.zst"));
    world.cairn(&["import", archive.to_str().unwrap()]).exits(1).says("cairn session restore");
}
