use cairn_workspace::blob::{BlobId, Blobs};
use cairn_workspace::changes::{self, Conflicts, MAX_FILE_BYTES, Reason};

use super::{Project, both_mechanisms, left, name, names};

#[test]
fn any_name_kind_and_mode_comes_back() {
    let setup = r#"for n in 日本語 🪨 'a b' 'q"'"'" -dash "$(printf 'new\nline')"; do printf 'x\r\n\0' > "./$n"; done
        mkdir -p d/e empty; echo 1 > d/e/f; chmod 750 d; chmod 4755 d/e/f; ln -s d link; echo 1 > file"#;
    both_mechanisms(setup, |project| {
        project.assert_undone_and_redone("rm -r ./*; mkdir file link; echo 2 > link/e; ln -s file d; : > empty");
    });
}

#[test]
fn a_later_edit_is_merged_around() {
    both_mechanisms(r"printf '1\r\n2\r\n3\r\n\351' > a", |project| {
        let changes = project.agent(r"printf 'agent\r\n2\r\n3\r\n\351' > a");
        project.sh(r"printf 'agent\r\n2\r\nuser\r\n\351' > a; chmod 700 a");
        let undo = project.undo(&changes);
        let expected = super::Node::File(b"1\r\n2\r\nuser\r\n\xe9".into(), 0o700);
        assert_eq!(project.listing().into_values().collect::<Vec<_>>(), [expected]);
        assert_eq!(undo.merged.iter().map(|path| name(path)).collect::<Vec<_>>(), ["a"]);
    });
}

#[test]
fn an_edit_between_two_changes_survives() {
    both_mechanisms(r"printf '1\n2\n3\n' > a", |project| {
        let mut changes = project.write("a", "one\n2\n3\n");
        project.sh(r"printf 'one\nuser\n3\n' > a");
        changes.extend(project.write("a", "one\nuser\nthree\n"));
        project.undo(&changes);
        assert_eq!(project.text("a").unwrap(), "1\nuser\n3\n");
    });
}

#[test]
fn a_conflict_is_left_or_overwritten_with_a_copy_kept() {
    both_mechanisms("echo old > a", |project| {
        let changes = project.agent("echo agent > a");
        project.sh("echo user > a");
        assert_eq!(left(&project.undo(&changes)), [("a", Reason::Conflict)]);
        assert_eq!(project.text("a").unwrap(), "user\n");

        let forced = project.apply(project.try_plan(std::slice::from_ref(&changes), Conflicts::Overwrite).unwrap());
        assert_eq!((project.text("a").unwrap().as_str(), forced.overwritten.len()), ("old\n", 1));
        assert_eq!(project.blobs.get(forced.changes[0].before.blob().unwrap()).unwrap(), b"user\n");
    });
}

#[test]
fn a_new_folder_stays_for_the_files_of_others() {
    both_mechanisms("", |project| {
        let changes = project.write("d/e/a", "agent");
        project.sh("echo user > d/mine");
        let undo = project.undo(&changes);
        assert_eq!((names(&undo.changes), left(&undo)), (vec!["d/e", "d/e/a"], vec![("d", Reason::NotEmpty)]));
    });
}

#[test]
fn a_moved_file_stays_when_its_old_name_is_taken() {
    for command in ["mv a b", "mv a b; echo new > a"] {
        for setup in ["echo original > a", "echo original > a; echo other > b"] {
            let project = Project::new(setup);
            let changes = project.agent(command);
            project.sh("echo another > a");
            assert_eq!(left(&project.undo(&changes)), [("a", Reason::Conflict), ("b", Reason::OnlyCopy)]);
            assert_eq!(project.text("b").unwrap(), "original\n");
        }
    }
}

#[test]
fn a_missing_or_damaged_copy_leaves_only_its_own_file_and_those_that_may_have_been_made_from_it() {
    for damaged in [None, Some(b"damaged".to_vec())] {
        both_mechanisms("echo 1 > a; echo 2 > b; echo 4 > d", |project| {
            let changes = project.agent("tr 2 3 < b > c; rm a b; echo 5 >> d");
            project.blobs.blobs.lock().remove(&BlobId::of(b"2\n"));
            project.blobs.blobs.lock().extend(damaged.clone().map(|content| (BlobId::of(b"2\n"), content)));
            let undo = project.undo(&changes);
            let is_reported = match damaged {
                Some(_) => matches!(left(&undo)[..], [("b", Reason::CopyLost(_)), ("c", Reason::OnlyCopy)]),
                None => matches!(left(&undo)[..], [("b", Reason::CopyExpired), ("c", Reason::OnlyCopy)]),
            };
            assert!(is_reported, "{:?}", undo.left);
            assert_eq!(project.sh("ls; cat a d"), "a\nc\nd\n1\n4\n");
        });
    }
}

#[test]
fn ignored_linked_and_outside_files_of_a_file_tool_come_back() {
    both_mechanisms("echo .env > .gitignore; echo 1 > .env; echo 2 > ../outside; ln -s ../outside link", |project| {
        let changes =
            [project.write(".env", "x"), project.write("link", "y"), project.agent(": > .gitignore")].concat();
        project.undo(&changes);
        assert_eq!([project.text(".env").unwrap(), project.text("link").unwrap()], ["1\n", "2\n"]);
        assert!(project.root.join("link").is_symlink());
    });
}

#[test]
fn nothing_is_written_through_a_link_that_took_a_folders_place() {
    both_mechanisms("mkdir d ../elsewhere; echo 1 > d/a", |project| {
        let changes = project.agent("rm d/a");
        project.sh("rmdir d; ln -s ../elsewhere d");
        assert_eq!(left(&project.undo(&changes)), [("d/a", Reason::SymlinkedParent)]);
        assert_eq!(project.text("../elsewhere/a"), None);
    });
}

#[test]
fn a_file_saved_after_planning_is_left() {
    both_mechanisms("echo 1 > a", |project| {
        let plan = project.plan(&project.agent("echo 2 > a; echo 2 > b"));
        project.sh("echo user > a; echo user > b");
        let saved = project.listing();
        let report = changes::apply(&*project.blobs, &project.root, &plan.changes);
        assert_eq!((report.left.len(), project.listing()), (2, saved));
    });
}

#[test]
fn a_small_file_that_grew_large_comes_back_and_the_large_one_is_saved() {
    both_mechanisms("echo small > a", |project| {
        let undo = project.undo(&project.agent(&format!("dd if=/dev/null of=a bs=1 seek={}", MAX_FILE_BYTES + 1)));
        assert_eq!(project.text("a").unwrap(), "small\n");
        project.undo(&undo.changes);
        assert_eq!(project.root.join("a").metadata().unwrap().len(), MAX_FILE_BYTES + 1);
    });
}

#[test]
fn ignored_files_and_repositories_move_back_with_their_folder() {
    let setup =
        "echo .env > .gitignore; mkdir sub; cd sub; echo key > .env; git init -q; git commit -qm One --allow-empty";
    both_mechanisms(setup, |project| {
        project.assert_undone_and_redone("mv sub pkg");
    });
}

#[test]
fn no_file_or_link_is_lost_when_a_move_from_outside_is_undone() {
    both_mechanisms("mkdir ../lib; cd ../lib; echo 1 > a; ln a hard; ln -s a soft; sleep 0.05", |project| {
        project.undo(&project.agent("mv ../lib lib"));
        let listed = project
            .sh("cd ../lib 2> /dev/null || cd lib; cat a hard soft; readlink soft; find . -links 2 -type f | sort");
        assert_eq!(listed, "1\n1\n1\na\n./a\n./hard\n");
    });
}

#[test]
fn hard_links_come_back_as_links_with_the_content_that_they_shared() {
    let commands = [
        "echo 2 >> a",
        "echo 2 >> a; echo 3 >> d/b; echo 4 >> a",
        "rm a",
        "rm a d/b",
        "echo 2 > new; mv new a",
        "echo 2 >> a; rm a",
        "rm d/b; echo 2 >> a",
        "echo 2 >> a; mv a c",
        "ln a c; echo 2 >> c",
        "echo 2 > other; ln -f other a",
        "chmod 700 a",
        "ln a c; echo 2 >> a",
        "echo 2 >> a; mv a t; mv e a; mv t e",
        "ln e c; echo 2 >> e",
        "ln -f e a",
        "ln -f e a; echo 2 >> e",
        "mv e c; ln c e; echo 2 >> e",
        "echo 2 > c; ln -f c a; ln -f c d/b",
        "rm e; ln a e; echo 2 >> a",
        "ln a c; ln -f e a",
    ];
    for command in commands {
        both_mechanisms("mkdir d; echo 1 > a; ln a d/b; echo e > e", |project| {
            let before = project.listing();
            let changes = project.agent(command);
            let with_links = || (project.listing(), project.sh("find . -type f -links +1 | sort"));
            let after = with_links();
            let undo = project.undo(&changes);
            assert_eq!((project.listing(), left(&undo)), (before, vec![]), "{command}");
            assert_eq!(project.sh("[ ! a -ef d/b ] || echo linked"), "linked\n", "{command}");
            let again = project.try_plan(&[changes, undo.changes.clone()], Conflicts::Leave).unwrap();
            assert_eq!((&again.changes, left(&again)), (&vec![], vec![]), "{command}");
            project.undo(&undo.changes);
            assert_eq!(with_links(), after, "{command}");
        });
    }
}
