use cairn_workspace::blob::{BlobId, Blobs};
use cairn_workspace::snapshot::{self, Conflicts, Error, Reason};

use super::{Project, both_ways, left, name, names};

#[test]
fn any_name_kind_and_mode_comes_back() {
    let setup = r#"for n in 日本語 🪨 'a b' 'q"'"'" -dash "$(printf 'new\nline')"; do printf 'x\r\n\0' > "./$n"; done
        mkdir -p d/e empty; echo 1 > d/e/f; chmod 750 d; chmod 4755 d/e/f; ln -s d link; echo 1 > file"#;
    both_ways(setup, |project| {
        let before = project.listing();
        let changes = project.agent("rm -r ./*; mkdir file link; echo 2 > link/e; ln -s file d; : > empty");
        let after = project.listing();
        let undo = project.undo(&changes);
        assert_eq!((project.listing(), left(&undo)), (before, vec![]));
        project.undo(&undo.changes);
        assert_eq!(project.listing(), after);
    });
}

#[test]
fn a_later_edit_is_merged_around() {
    let project = Project::new(r"printf '1\r\n2\r\n3\r\n\351' > a");
    let changes = project.agent(r"printf 'agent\r\n2\r\n3\r\n\351' > a");
    project.sh(r"printf 'agent\r\n2\r\nuser\r\n\351' > a; chmod 700 a");
    let undo = project.undo(&changes);
    let expected = super::Node::File(b"1\r\n2\r\nuser\r\n\xe9".into(), 0o700);
    assert_eq!(project.listing().into_values().collect::<Vec<_>>(), [expected]);
    assert_eq!(undo.merged.iter().map(|path| name(path)).collect::<Vec<_>>(), ["a"]);
}

#[test]
fn an_edit_between_two_changes_survives() {
    let project = Project::new(r"printf '1\n2\n3\n' > a");
    let mut changes = project.write("a", "one\n2\n3\n");
    project.sh(r"printf 'one\nuser\n3\n' > a");
    changes.extend(project.write("a", "one\nuser\nthree\n"));
    project.undo(&changes);
    assert_eq!(project.text("a").unwrap(), "1\nuser\n3\n");
}

#[test]
fn a_conflict_is_left_or_overwritten_with_a_copy_kept() {
    let project = Project::new("echo old > a");
    let changes = project.agent("echo agent > a");
    project.sh("echo user > a");
    assert_eq!(left(&project.undo(&changes)), [("a", Reason::Conflict)]);
    assert_eq!(project.text("a").unwrap(), "user\n");

    let forced = project.apply(snapshot::plan(&*project.blobs, &project.root, &changes, Conflicts::Overwrite).unwrap());
    assert_eq!((project.text("a").unwrap().as_str(), forced.overwritten.len()), ("old\n", 1));
    assert_eq!(project.blobs.get(forced.changes[0].before.blob().unwrap()).unwrap(), b"user\n");
}

#[test]
fn a_new_folder_stays_for_the_files_of_others() {
    let project = Project::new("");
    let changes = project.write("d/e/a", "agent");
    project.sh("echo user > d/mine");
    let undo = project.undo(&changes);
    assert_eq!((names(&undo.changes), left(&undo)), (vec!["d/e", "d/e/a"], vec![("d", Reason::NotEmpty)]));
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
fn a_missing_or_damaged_copy_stops_the_whole_undo() {
    let project = Project::new("echo 1 > a; echo 2 > b");
    let changes = project.agent("rm a b; echo 3 > c");
    let plan = || snapshot::plan(&*project.blobs, &project.root, &changes, Conflicts::Leave);
    project.blobs.blobs.lock().insert(BlobId::of(b"2\n"), b"damaged".into());
    assert!(matches!(plan(), Err(Error::Missing { path, .. }) if name(&path) == "b"));
    project.blobs.blobs.lock().remove(&BlobId::of(b"2\n"));
    assert!(matches!(plan(), Err(Error::Missing { .. })));
}

#[test]
fn ignored_linked_and_outside_files_of_a_file_tool_come_back() {
    let project = Project::new("echo .env > .gitignore; echo 1 > .env; echo 2 > ../outside; ln -s ../outside link");
    let changes = [project.write(".env", "x"), project.write("link", "y"), project.agent(": > .gitignore")].concat();
    project.undo(&changes);
    assert_eq!([project.text(".env").unwrap(), project.text("link").unwrap()], ["1\n", "2\n"]);
    assert!(project.root.join("link").is_symlink());
}

#[test]
fn nothing_is_written_through_a_link_that_took_a_folders_place() {
    let project = Project::new("mkdir d ../elsewhere; echo 1 > d/a");
    let changes = project.agent("rm d/a");
    project.sh("rmdir d; ln -s ../elsewhere d");
    assert_eq!(left(&project.undo(&changes)), [("d/a", Reason::SymlinkedParent)]);
    assert_eq!(project.text("../elsewhere/a"), None);
}

#[test]
fn a_file_saved_after_planning_is_left() {
    let project = Project::new("echo 1 > a");
    let plan = project.plan(&project.agent("echo 2 > a; echo 2 > b"));
    project.sh("echo user > a; echo user > b");
    let saved = project.listing();
    let report = snapshot::apply(&*project.blobs, &project.root, &plan.changes);
    assert_eq!((report.left.len(), project.listing()), (2, saved));
}
