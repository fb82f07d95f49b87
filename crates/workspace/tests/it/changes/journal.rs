//! What only the journal can do.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cairn_workspace::Environment;
use cairn_workspace::blob::{BlobId, Blobs};
use cairn_workspace::changes::{Conflicts, MAX_FILE_BYTES, Reason, Skip};
use cairn_workspace::record::{Abandoned, CallKind, MAX_COPY_BYTES, NotKeptCause, check_journal};
use parking_lot::Mutex;
use rustix::thread::CapabilitySet;

use super::{Project, left, name, names, take};

const WAITS: &str = "echo ready; until [ -e ../go ]; do sleep 0.01; done";

/// The bound only ends a test that has already failed.
fn wait_until(is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Project {
    /// Waits until the journal has read a file with this content.
    fn has_read(&self, content: &str) {
        wait_until(|| self.blobs.contains(BlobId::of(content.as_bytes())).unwrap());
    }
}

#[test]
fn this_system_can_watch_commands() {
    assert_eq!(check_journal(&Project::new("").environment), Ok(()));
}

#[test]
fn every_way_of_changing_a_file_is_undone_and_redone() {
    let setup = "mkdir -p d/e; for f in a b d/c d/e/f; do echo $f > $f; done; ln -s d/c link; ln -s d folder; ln -s nowhere dangling";
    let commands = [
        "echo 1 > a; echo 2 >> b; : > d/c; truncate -s 1 d/e/f",
        "echo 1 > link; echo 2 > folder/e/f; echo 3 > dangling; echo 4 > folder/../d/./e/new",
        "exec 3< a; echo 1 > /proc/self/fd/3; echo 2 >> /dev/fd/3; echo 3 > /dev/null; echo 4 > /dev/stderr",
        "cd d; chmod -R go= .; chmod 700 ../link; rm -r e/",
        "sed -i s/a/x/ a; cp -a d copy; ln -sfn a link",
        "mkdir -m 700 private; cp -aT private d",
        "mv a b; echo 1 > b",
        "mv a c; rm c",
        "mv d m; echo 1 >> m/c; rm m/e/f; mkdir d; echo 2 > d/c",
        "mv d tmp; mkdir d; mv tmp d/inner",
        "mv a tmp; mv b a; mv tmp b",
        "rm -r d; ln -s . d; mkdir e",
        "tar cf ../all.tar .; rm -r ./*; mkdir x; tar xf ../all.tar -C x; rm ../all.tar",
        "rm nothing 2> /dev/null || true; rmdir d 2> /dev/null || true; mv a d/e/f/g 2> /dev/null || true; gzip a",
        "t=$(mktemp -d); echo 1 > $t/new; mv $t/new a; mv d $t; rm -r $t",
        "for n in $(seq 30); do echo $n >> a & done; wait",
    ];
    for command in commands {
        Project::new(setup).assert_undone_and_redone(command);
    }
    let project = Project::new("");
    project.undo(&project.agent("mkfifo pipe"));
    assert_eq!(project.listing(), [].into());
}

#[test]
fn what_the_user_saves_while_a_command_runs_is_not_the_commands() {
    let project = Project::new(r"printf '1\n2\n3\n4\n5\n' | tee a > b");
    let command = format!("sed -i s/1/agent/ a; echo agent >> b; {WAITS}; sed -i s/5/again/ a");
    let recorded = project.record(&command, |_| {
        project.has_read("agent\n2\n3\n4\n5\n");
        project.has_read("1\n2\n3\n4\n5\nagent\n");
        project.sh("sed -i s/3/user/ a b; echo user > notes; touch ../go");
    });
    project.undo(&recorded.exact);
    assert_eq!(project.sh("cat a b notes"), "1\n2\nuser\n4\n5\n1\n2\nuser\n4\n5\nuser\n");
}

#[test]
fn a_file_that_is_written_long_after_it_was_opened_is_read_only_when_it_is_closed() {
    let project = Project::new("echo 1 > a");
    let command = format!("exec 3>> a; echo marker > b; {WAITS}; echo late >&3");
    let recorded = project.record(&command, |_| {
        project.has_read("marker\n");
        project.sh("touch ../go");
    });
    project.undo(&recorded.exact);
    assert_eq!(project.text("a").unwrap(), "1\n");
}

#[test]
fn files_outside_the_project_are_covered_and_caches_and_rebuildable_folders_are_not() {
    let setup =
        "mkdir -p ../home/.cache target/debug vendor/node_modules target2; echo 1 > ../home/.bashrc; touch Cargo.toml
        echo 1 > vendor/node_modules/tracked; git init -q; git add vendor; echo dist > .gitignore";
    let project = Project::new(setup);
    let command =
        "echo 2 | tee ~/.bashrc ~/.cache/a target/debug/a vendor/node_modules/tracked target2/a dist $(mktemp)
        mkdir -p node_modules/a out/deep; touch node_modules/a/b out/deep/a out/CACHEDIR.TAG out/b";
    let recorded = project.record(command, |_| {});
    let bashrc = project.root.with_file_name("home/.bashrc");
    assert_eq!(names(&recorded.exact), [name(&bashrc), "vendor/node_modules/tracked", "target2/a", "dist"]);
    assert_eq!(recorded.ignored, [bashrc, "dist".into()].into());
    assert_eq!(recorded.rebuildable, ["node_modules", "out", "target"].map(PathBuf::from).into());
}

#[test]
fn a_project_that_is_the_home_folder_is_covered() {
    let mut project = Project::new("echo 1 > .profile; mkdir .cache");
    project.environment = Environment::new([("PATH", "/usr/bin:/bin")], &project.root, &project.root);
    project.restart();
    assert_eq!(names(&project.agent("rm .profile; touch .cache/a")), [".profile"]);
}

#[test]
fn a_rebuildable_folder_moves_back_with_the_folder_that_holds_it() {
    let project =
        Project::new("mkdir -p sub/node_modules/a; echo 1 | tee sub/b > sub/node_modules/a/c; mkfifo sub/pipe");
    project.assert_undone_and_redone("mv sub pkg");
    assert!(!project.blobs.blobs.lock().is_empty());
}

#[test]
fn a_file_of_any_size_comes_back_after_it_was_deleted_moved_or_written_to() {
    for size in [MAX_FILE_BYTES + 1, 40 << 30] {
        for command in
            ["rm big", "mv big other", "mv big other; rm other", "echo x | dd of=big conv=notrunc", "chmod 700 big"]
        {
            let project = Project::new("");
            let (path, file) = (project.root.join("big"), fs::File::create(project.root.join("big")).unwrap());
            file.write_all_at(b"start", 0).and_then(|()| file.write_all_at(b"end", size - 3)).unwrap();
            drop(file);
            let mode = path.metadata().unwrap().mode();
            assert_eq!(left(&project.undo(&project.agent(command))), [], "{command}");
            assert_eq!(project.sh("ls; head -c 5 big; tail -c 3 big"), "big\nstartend", "{command}");
            let found = path.metadata().unwrap();
            assert_eq!((found.len(), found.mode(), found.nlink()), (size, mode, 1), "{command}");
        }
    }
}

#[test]
fn a_write_of_which_no_copy_can_be_kept_waits_for_an_answer() {
    for is_allowed in [false, true] {
        let project = Project::new("");
        let file = fs::File::create(project.root.join("big")).unwrap();
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, MAX_COPY_BYTES + (1 << 20)).unwrap();
        if rustix::fs::ioctl_ficlone(tempfile::tempfile().unwrap(), &file).is_ok() {
            // A clone has no limit.
            return assert_eq!(project.undo(&project.agent(": > big")).left, []);
        }
        let asked = Arc::new(Mutex::new(Vec::new()));
        let questions = asked.clone();
        let recording = project.begin(CallKind::Command, move |not_kept| {
            questions.lock().push((not_kept.cause.clone(), not_kept.path.metadata().unwrap().len() > 0));
            is_allowed
        });
        let code = project.run(&recording, "echo 1 > big || echo 1 > big", |_| {});
        assert_eq!((code == 0, file.metadata().unwrap().len() == 2), (is_allowed, is_allowed));
        assert_eq!(*asked.lock(), [(NotKeptCause::TooLarge, true)]);
        let expected = Vec::from_iter(is_allowed.then_some(("big", Reason::Skipped(Skip::NotCopied))));
        assert_eq!(left(&project.undo(&take(&recording).exact)), expected);
    }
}

#[test]
fn what_was_not_confirmed_is_recovered_also_after_the_store_was_full() {
    let project = Project::new("for f in a b c; do echo $f > $f; done");
    let (before, recording) = (project.listing(), project.begin(CallKind::Command, |_| false));
    *project.blobs.full.lock() = true;
    project.run(&recording, "rm a; echo 1 > b; mv c d; echo 2 > d", |_| {});
    assert!(recording.take(true).is_err());
    assert!(Abandoned::find(&*project.blobs).unwrap().is_empty());
    drop(recording);
    *project.blobs.full.lock() = false;

    let abandoned = Abandoned::find(&*project.blobs).unwrap().remove(0);
    assert_eq!(abandoned.owner(), Some("owner"));
    let (recording, recorded) = abandoned.recover(&project.recorder).unwrap();
    recording.confirm().unwrap();
    project.undo(&[recorded.exact, recorded.inferred].concat());
    assert_eq!(project.listing(), before);
    assert_eq!(fs::read_dir(project.blobs.staging_folder()).unwrap().count(), 0);
}

#[test]
fn a_flipped_bit_in_a_journal_is_reported_and_costs_no_copy_and_no_other_record() {
    let project = Project::new("echo first > a; echo second > b");
    let recording = project.begin(CallKind::Command, |_| false);
    *project.blobs.full.lock() = true;
    project.run(&recording, "rm a b", |_| {});
    assert!(recording.take(true).is_err());
    drop(recording);
    *project.blobs.full.lock() = false;
    let entries = |folder: &PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let journal = entries(&project.blobs.staging_folder()).remove(0);
    let files: Vec<_> = entries(&journal).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    let log = fs::read(journal.join("log")).unwrap();
    let kept = project.blobs.staging_folder().with_extension("damaged").join(journal.file_name().unwrap());

    for at in 0..log.len() {
        fs::create_dir_all(&journal).unwrap();
        files.iter().for_each(|(content, path)| fs::write(path, content).unwrap());
        fs::write(journal.join("log"), [&log[..at], &[log[at] ^ 2], &log[at + 1..]].concat()).unwrap();
        let abandoned = Abandoned::find(&*project.blobs).unwrap().remove(0);
        let mut recovered = Vec::new();
        if abandoned.owner().is_none() {
            assert_eq!(abandoned.keep_only_copies().unwrap().as_ref(), Some(&kept));
        } else {
            let (recording, recorded) = abandoned.recover(&project.recorder).unwrap();
            recording.confirm().unwrap();
            assert!(recorded.gaps.iter().any(|gap| gap.contains(kept.to_str().unwrap())), "{at}: {:?}", recorded.gaps);
            let changes = [recorded.exact, recorded.inferred].concat();
            assert!(matches!(names(&changes)[..], ["a"] | ["b"]), "{at}: {changes:?}");
            recovered.push(if names(&changes) == ["a"] { "first\n" } else { "second\n" }.to_owned());
        }
        recovered.extend(entries(&kept).iter().map(|copy| fs::read_to_string(copy).unwrap()));
        recovered.sort();
        assert_eq!(recovered, ["first\n", "second\n"], "{at}");
        assert!(!journal.exists());
        fs::remove_dir_all(&kept).unwrap();
    }
}

#[test]
fn the_copies_whose_records_a_power_cut_lost_are_kept() {
    for has_log in [true, false] {
        let project = Project::new("echo precious > a");
        let recording = project.begin(CallKind::Command, |_| false);
        *project.blobs.full.lock() = true;
        project.run(&recording, "rm a", |_| {});
        assert!(recording.take(true).is_err());
        drop(recording);
        *project.blobs.full.lock() = false;
        let only_entry = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
        let journal = only_entry(project.blobs.staging_folder());
        let log = fs::read(journal.join("log")).unwrap();
        fs::remove_file(journal.join("log")).unwrap();
        if has_log {
            // The owner is followed by a zero, the method and the checksum.
            let header = log.windows(5).position(|bytes| bytes == b"owner").unwrap() + 11;
            fs::write(journal.join("log"), &log[..header]).unwrap();
        }
        fs::File::open(&journal).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

        let abandoned = Abandoned::find(&*project.blobs).unwrap().remove(0);
        if has_log {
            let (recording, recorded) = abandoned.recover(&project.recorder).unwrap();
            recording.confirm().unwrap();
            assert_eq!(recorded.gaps.len(), 1);
        } else {
            abandoned.keep_only_copies().unwrap();
        }
        let kept = only_entry(project.blobs.staging_folder().with_extension("damaged"));
        assert_eq!(fs::read_to_string(only_entry(kept)).unwrap(), "precious\n");
    }
}

#[test]
fn a_daemon_is_recorded_while_it_is_watched_and_can_still_write_afterwards() {
    let project = Project::new("");
    let recording = project.begin(CallKind::Command, |_| false);
    let daemon =
        "for n in 1 2; do for try in $(seq 6000); do [ -e ../go$n ] && break; sleep 0.01; done; echo $n > $n; done";
    project.run(&recording, &format!("setsid sh -c '{daemon}' > /dev/null 2>&1 &"), |_| {});
    assert!(recording.is_running());
    project.sh("touch ../go1");
    project.has_read("1\n");
    assert_eq!(names(&take(&recording).exact), ["1"]);
    project.children.end_all_blocking();
    drop(recording);
    project.sh("touch ../go2");
    wait_until(|| project.text("2").is_some_and(|text| text == "2\n"));
}

#[test]
fn refs_are_restored_although_the_user_packed_them_while_the_command_ran() {
    let project = Project::new("git init -q -b main; git commit -qm 1 --allow-empty; git pack-refs --all");
    let before = project.sh("git rev-parse main");
    let recorded =
        project.record(&format!("git commit -qm 2 --allow-empty; echo marker > a; {WAITS}; git branch b"), |_| {
            project.has_read("marker\n");
            project.sh("git tag mine main~; git pack-refs --all; touch ../go");
        });
    assert_eq!(left(&project.undo(&recorded.exact)), []);
    assert_eq!(project.sh("git for-each-ref --format='%(objectname)'"), before.repeat(2));
}

#[test]
fn what_a_server_writes_to_a_file_that_it_holds_open_is_not_the_commands() {
    for (command, seen) in [("echo agent >> log", "1\n2\n3\nagent\n"), (": >> log; sleep 0.1; echo x > a", "x\n")] {
        let project = Project::new("seq 3 > log");
        let server = fs::File::options().write(true).open(project.root.join("log")).unwrap();
        let recorded = project.record(&format!("{command}; {WAITS}"), |_| {
            project.has_read(seen);
            server.write_all_at(b"S", 0).unwrap();
            project.sh("touch ../go");
        });
        project.undo(&recorded.exact);
        assert_eq!(project.text("log").unwrap(), "S\n2\n3\n", "{command}");
    }
}

#[test]
fn a_file_that_a_child_has_inherited_is_waited_for_although_a_server_holds_it_too() {
    let project = Project::new("echo 1 > a");
    let _server = fs::File::options().append(true).open(project.root.join("a")).unwrap();
    let command = format!("exec 3>> a; ({WAITS}; echo late >&3) & exec 3>&-; echo marker > b; wait");
    let recorded = project.record(&command, |_| {
        project.has_read("marker\n");
        project.sh("touch ../go");
    });
    project.undo(&recorded.exact);
    assert_eq!(project.text("a").unwrap(), "1\n");
}

#[test]
fn a_large_file_that_is_written_after_it_lost_its_name_comes_back_as_it_was() {
    let cases = [
        ("true", "rm big", true),
        ("true", "mv big other; rm other", true),
        ("ln big ../second", "rm big", false),
        ("mkdir node_modules", "mv big node_modules", false),
    ];
    for (setup, command, is_held_open) in cases {
        let project = Project::new(&format!("echo start > big; truncate -s 65M big; {setup}"));
        let held = is_held_open.then(|| fs::File::options().write(true).open(project.root.join("big")).unwrap());
        let changes = project.agent(command);
        held.inspect(|file| file.write_all_at(b"later", 0).unwrap());
        project.sh("for f in ../second node_modules/big; do [ ! -e $f ] || echo later >> $f; done");
        assert_eq!(left(&project.undo(&changes)), [], "{command}");
        assert_eq!(project.sh("head -1 big; stat -c %s big"), format!("start\n{}\n", 65 << 20), "{command}");
    }
}

#[test]
fn a_large_file_that_is_written_after_an_undo_removed_it_comes_back_with_a_redo() {
    let project = Project::new("");
    let changes = project.agent("echo start > big; truncate -s 65M big");
    let held = fs::File::options().write(true).open(project.root.join("big")).unwrap();
    let undo = project.undo(&changes);
    held.write_all_at(b"later", 0).unwrap();
    assert_eq!((left(&project.undo(&undo.changes)), project.sh("head -1 big")), (vec![], "start\n".into()));
}

#[test]
fn a_forced_undo_keeps_a_moved_file_that_it_cannot_put_back() {
    for edit in ["echo more >> new", "cp new saved; echo more >> saved; mv saved new"] {
        let project = Project::new("echo start > old; truncate -s 10M old");
        let changes = project.agent("mv old new");
        project.sh(edit);
        let undo = project.apply(project.try_plan(&[changes], Conflicts::Overwrite).unwrap());
        assert_eq!(left(&undo), [("new", Reason::OnlyCopy), ("old", Reason::MovedAway)]);
        assert_eq!(project.sh("ls; head -1 new"), "new\nstart\n");
    }
}

/// Runs a test on a thread for which modes count even if the user is root, and so for all that it starts.
fn bound_by_modes(test: impl FnOnce() + Send + 'static) {
    let bound = || {
        if rustix::process::geteuid().is_root() {
            let mut sets = rustix::thread::capabilities(None).unwrap();
            for power in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
                rustix::thread::remove_capability_from_bounding_set(power).unwrap();
                for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
                    set.remove(power);
                }
            }
            rustix::thread::set_capabilities(None, sets).unwrap();
        }
        test();
    };
    std::thread::spawn(bound).join().unwrap();
}

#[test]
fn a_file_that_its_owner_may_not_read_comes_back_with_its_mode() {
    let cases = [
        ("0", "rm -f a"),
        ("0", "echo 2 > b; mv -f b a"),
        ("0", "mv a b"),
        ("0", "chmod 600 a; echo 2 > a"),
        ("200", "echo 2 > a"),
        ("644", "chmod 200 a"),
        ("644", "echo 2 | tee a > b; chmod 0 a b"),
    ];
    bound_by_modes(move || {
        for (mode, command) in cases {
            let project = Project::new(&format!("echo 1 > a; chmod 0 a; if cat a; then exit 1; fi; chmod {mode} a"));
            assert_eq!(left(&project.undo(&project.agent(command))), [], "{command}");
            assert_eq!(project.sh("ls; stat -c %a a; chmod 600 a; cat a"), format!("a\n{mode}\n1\n"), "{command}");
        }
    });
}

#[test]
fn a_file_in_a_read_only_folder_is_undone_and_redone() {
    bound_by_modes(|| {
        let project = Project::new("mkdir d; echo 1 > d/a; chmod 555 d; if touch d/b; then exit 1; fi");
        project.assert_undone_and_redone("echo 2 > d/a");
        project.sh("chmod 755 d");
    });
}

#[test]
fn a_change_through_a_hard_link_in_a_place_that_is_not_recorded_is_undone() {
    let commands = [
        "t=$(mktemp -d); ln d/a $t/link; echo 2 > $t/link; rm -r $t",
        "t=$(mktemp -d); ln ../outside $t/link; echo 2 > $t/link; rm -r $t",
        "t=$(mktemp -d); ln d/a $t/link; mv d e; echo 2 > $t/link; rm -r $t",
        "echo 2 > node_modules/b",
        "chmod 600 node_modules/b",
    ];
    for command in commands {
        let project = Project::new("mkdir d node_modules; echo 1 | tee d/a d/b > ../outside; ln d/b node_modules/b");
        let before = project.listing();
        assert_eq!(left(&project.undo(&project.agent(command))), [], "{command}");
        assert_eq!((project.listing(), project.text("../outside").unwrap()), (before, "1\n".into()), "{command}");
    }
}

#[test]
fn a_rebuildable_folder_in_which_a_nested_repository_tracks_a_file_is_recorded() {
    let setup = "git init -q; git init -q sub; cd sub; mkdir node_modules; echo 1 > node_modules/a; git add .";
    for command in ["echo 2 > sub/node_modules/a", "rm -rf sub/.git sub"] {
        Project::new(setup).assert_undone_and_redone(command);
    }
}
