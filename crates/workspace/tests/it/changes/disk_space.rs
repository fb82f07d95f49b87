//! Recording and undoing on a disk that is nearly full.

use std::process::Command;

use cairn_workspace::blob::Blobs;
use cairn_workspace::changes::{self, Reason};

use super::Project;

const ON_SMALL_DISK: &str = "CAIRN_TEST_ON_SMALL_DISK";

/// Runs the calling test again in a process whose temporary folder is a disk of 30 MB. Says whether this is that process.
fn is_on_small_disk() -> bool {
    if std::env::var_os(ON_SMALL_DISK).is_some() {
        return true;
    }
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &std::ffi::OsStr| {
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", r#"mount -t tmpfs -o size=30m small "$TMPDIR" && exec "$@""#, "sh"]);
        command.arg(program).args(["--exact", std::thread::current().name().unwrap()]);
        command.env("TMPDIR", folder.path()).env(ON_SMALL_DISK, "1").output()
    };
    if !run("true".as_ref()).is_ok_and(|output| output.status.success()) {
        cairn_testkit::skip("this system lets no test mount a disk");
        return false;
    }
    let printed = String::from_utf8(run(std::env::current_exe().unwrap().as_ref()).unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    false
}

impl Project {
    /// In MB, as if the contents that are in memory were on the disk.
    fn room(&self) -> i64 {
        let disk = rustix::fs::statvfs(&self.root).unwrap();
        let stored: usize = self.blobs.blobs.lock().values().map(Vec::len).sum();
        ((disk.f_bavail * disk.f_frsize) as i64 - stored as i64) >> 20
    }
}

#[test]
fn deleted_files_are_kept_without_filling_the_disk_and_an_undo_leaves_room_too() {
    if !is_on_small_disk() {
        return;
    }
    let project = Project::new("echo key > .env; for n in $(seq 20); do head -c 1M /dev/urandom > $n; done");
    let (before, room) = (project.listing(), project.room());
    let changes = project.agent("rm .env ./*");
    assert!(project.room() >= room - 1, "{} MB of {room} are left", project.room());

    let plan = project.plan(&changes);
    assert_ne!(changes::apply(&*project.blobs, &project.root, &plan.changes).left, []);
    assert!(project.room() >= 1);
    assert_eq!(project.text(".env").unwrap(), "key\n");
    for change in &changes {
        let kept = project.blobs.file(change.before.blob().unwrap()).unwrap().unwrap();
        assert!(matches!(&before[&change.path], super::Node::File(it, _) if *it == std::fs::read(kept).unwrap()));
    }
}

#[test]
fn results_that_do_not_fit_are_not_stored_and_do_not_stop_a_diff_or_an_undo() {
    if !is_on_small_disk() {
        return;
    }
    let project = Project::new("echo key > .env; head -c 14M /dev/zero > ../filler");
    let changes = project.agent("rm .env; head -c 7M /dev/urandom > a; head -c 5M /dev/urandom > b");
    assert!(project.room() >= 3, "{} MB are left", project.room());
    assert_eq!(changes::diff(&*project.blobs, &changes, 3).unwrap().len(), 3);
    assert_eq!(super::left(&project.undo(&changes)), [("a", Reason::NoRoom), ("b", Reason::NoRoom)]);
    assert_eq!(project.text(".env").unwrap(), "key\n");
}

#[test]
fn a_deleted_file_that_a_server_holds_open_is_kept_without_room_for_a_copy() {
    if !is_on_small_disk() {
        return;
    }
    let project = Project::new("echo 1 > log; head -c 24M /dev/zero > ../filler");
    let _server = std::fs::File::options().append(true).open(project.root.join("log")).unwrap();
    project.undo(&project.agent("rm log"));
    assert_eq!(project.text("log").unwrap(), "1\n");
}

#[test]
fn a_reftable_stays_readable_if_its_new_table_does_not_fit() {
    if !is_on_small_disk() {
        return;
    }
    let project = Project::new("git init -q --ref-format=reftable || git init -q; git commit -qm 1 --allow-empty");
    project.sh("seq -f 'create refs/tags/t%g HEAD' 3000 | git update-ref --stdin; git pack-refs --all");
    let changes = project.agent("git tag -d $(git tag) > /dev/null");
    let (before, plan) = (project.sh("git branch mine; git for-each-ref"), project.plan(&changes));
    project.sh("cat /dev/zero > ../filler || truncate -s -2100K ../filler");
    assert_ne!(changes::apply(&*project.blobs, &project.root, &plan.changes).left, []);
    assert_eq!(project.sh("rm ../filler; git for-each-ref"), before);
    project.undo(&changes);
    assert_eq!(project.sh("git tag").lines().count(), 3000);
}
