use std::fs;
use std::path::Path;

use cairn_workspace::file::{self, SetAside, Staged};

fn names(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_commit_leaves_a_file_that_changed_after_it_was_read() {
    let folder = tempfile::tempdir().unwrap();
    let [plain, linked, new, deleted] = ["plain", "linked", "new", "deleted"].map(|name| folder.path().join(name));
    [&plain, &linked, &deleted].iter().for_each(|path| fs::write(path, "old").unwrap());
    fs::hard_link(&linked, folder.path().join("second")).unwrap();
    for (path, before) in [(&plain, Some(&b"old"[..])), (&linked, Some(b"old")), (&new, None)] {
        let mut staged = Staged::new(path, b"agent", None).unwrap();
        staged.write_ahead().unwrap();
        assert!(!file::temporary_name(path).exists());
        fs::write(path, "own").unwrap();
        assert!(!staged.commit_if(before).unwrap());
        assert!(SetAside::new_if(path, b"old").unwrap().is_none());
        assert_eq!(fs::read(path).unwrap(), b"own");

        assert!(Staged::new(path, b"agent", None).unwrap().commit_if(Some(b"own")).unwrap());
        assert_eq!(fs::read(path).unwrap(), b"agent");
    }
    let staged = Staged::new(&deleted, b"agent", None).unwrap();
    fs::remove_file(&deleted).unwrap();
    assert!(!staged.commit_if(Some(b"old")).unwrap());
    assert_eq!(names(folder.path()), 4);
}

#[test]
fn a_file_that_another_program_keeps_open_is_still_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let _open = fs::File::create(&path).unwrap();
    assert!(Staged::new(&path, b"new", None).unwrap().commit_if(Some(b"")).unwrap());
}

#[test]
fn the_next_write_or_deletion_removes_what_a_crash_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("n".repeat(255));
    fs::write(file::temporary_name(&path), "left").unwrap();
    file::replace(&path, b"new").unwrap();
    assert_eq!(names(folder.path()), 1);
    fs::write(file::temporary_name(&path), "left").unwrap();
    SetAside::new_if(&path, b"new").unwrap().unwrap().delete().unwrap();
    assert_eq!(names(folder.path()), 0);
}

#[test]
fn writers_that_hold_no_lock_share_the_temporary_name_safely() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|_| file::replace(&path, b"content").unwrap()));
        }
    });
    assert_eq!((fs::read(&path).unwrap(), names(folder.path())), (b"content".into(), 1));
}
