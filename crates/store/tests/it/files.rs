//! Large contents, which are kept as plain files.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use cairn_store::GcOptions;
use cairn_workspace::blob::{BlobId, Blobs};

use crate::support::{TestStore, Writer, id};

fn at_once() -> GcOptions {
    GcOptions { grace: Duration::ZERO, ..GcOptions::default() }
}

/// Keeps `content` under the id `name`, which is not its hash.
fn keep(store: &TestStore, name: &str, content: &str) -> BlobId {
    let (id, source) = (BlobId::of(name.as_bytes()), store.staging_folder().join("staged"));
    fs::create_dir_all(store.staging_folder()).unwrap();
    fs::write(&source, content).unwrap();
    store.put_file(id, &source).unwrap();
    fs::remove_file(source).unwrap();
    id
}

fn content_of(store: &TestStore, id: BlobId) -> Option<String> {
    store.file(id).unwrap().map(|path| fs::read_to_string(path).unwrap())
}

#[test]
fn a_file_is_linked_into_a_private_folder_and_left_as_it_is() {
    let store = TestStore::new();
    let (id, source) = (BlobId::of(b"id"), store.folder.path().join("source"));
    assert_eq!(store.put_file(id, &source).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!store.contains(id).unwrap());
    fs::write(&source, "large").unwrap();
    let before = source.metadata().unwrap();
    store.put_file(id, &source).unwrap();
    store.put_file(id, &source).unwrap();
    store.flush().unwrap();

    let path = store.file(id).unwrap().unwrap();
    let kept = path.metadata().unwrap();
    assert_eq!((kept.ino(), kept.mode(), kept.nlink()), (before.ino(), before.mode(), 2));
    assert_eq!(kept.modified().unwrap(), before.modified().unwrap());
    assert_eq!(path.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    assert!(store.contains(id).unwrap() && store.get(id).is_err());

    keep(&store, "id", "replaced");
    assert_eq!(content_of(&store, id).unwrap(), "replaced");
    assert_eq!(store.verify(None).unwrap().problems, []);
}

#[test]
fn a_content_can_be_kept_both_ways_in_either_order() {
    let store = TestStore::new();
    let first = store.put_text("first");
    assert!(store.contains(first).unwrap() && store.file(first).unwrap().is_none());
    keep(&store, "first", "first");
    let second = keep(&store, "second", "second");
    Writer::new(&store, "a").make_file(second);
    store.put_text("second");
    for (id, text) in [(first, "first"), (second, "second")] {
        assert_eq!((store.get(id).unwrap(), content_of(&store, id).unwrap()), (text.into(), text.into()));
    }

    store.gc(&at_once()).unwrap();
    fs::remove_file(store.file(second).unwrap().unwrap()).unwrap();
    assert_eq!(store.repair(None).unwrap().problems, []);
    assert_eq!(store.get(second).unwrap(), b"second");
}

#[test]
fn a_file_is_collected_unless_it_is_held_pinned_or_new() {
    let store = TestStore::new();
    let [held, pinned, loose] = ["held", "pinned", "loose"].map(|name| keep(&store, name, "12345"));
    Writer::new(&store, "a").make_file(held);
    store.save_cache("snapshot/root/1", b"index", &[pinned]).unwrap();
    let path = store.file(loose).unwrap().unwrap();
    let strays = [path.with_extension("new"), path.with_file_name(BlobId::of(b"stray").to_string())];
    let journal = store.staging_folder().join("own");
    strays.iter().chain([&journal]).for_each(|path| fs::write(path, "").unwrap());

    assert_eq!(store.gc(&GcOptions::default()).unwrap().spared_bytes, 5);
    assert!(path.exists() && journal.exists() && !strays.iter().any(|stray| stray.exists()));
    assert_eq!(store.gc(&at_once()).unwrap().blob_bytes, 5);
    assert_eq!([held, pinned, loose].map(|id| store.contains(id).unwrap()), [true, true, false]);
    assert!(!path.exists());
}

#[test]
fn files_count_towards_the_cap() {
    let store = TestStore::new();
    let files = ["old", "new"].map(|name| {
        let file = keep(&store, name, &"x".repeat(1000));
        Writer::new(&store, name).make_file(file);
        file
    });
    let report = store.gc(&GcOptions { snapshot_cap: 1500, ..at_once() }).unwrap();
    assert_eq!(report.sessions_over_cap, [id("old")]);
    assert_eq!(files.map(|file| store.contains(file).unwrap()), [false, true]);
}

#[test]
fn a_missing_or_resized_file_is_found_and_forgotten() {
    let store = TestStore::new();
    let [whole, missing, resized] = ["whole", "missing", "resized"].map(|name| keep(&store, name, "12345"));
    fs::remove_file(store.file(missing).unwrap().unwrap()).unwrap();
    fs::write(store.file(resized).unwrap().unwrap(), "123").unwrap();
    assert_eq!(store.verify(None).unwrap().problems.len(), 2);
    let verdict = store.repair(None).unwrap();
    assert_eq!((verdict.repaired.len(), verdict.problems.len()), (2, 0));
    assert_eq!([whole, missing, resized].map(|id| store.contains(id).unwrap()), [true, false, false]);
}

#[test]
fn a_file_leaves_with_an_archive_and_comes_back() {
    let store = TestStore::new();
    let file = keep(&store, "large", "12345");
    Writer::new(&store, "a").make_file(file);
    let archive = store.archive(&id("a")).unwrap();
    assert_eq!(archive.bytes, archive.path.metadata().unwrap().len() + 5);
    assert_eq!(store.archives().unwrap(), std::slice::from_ref(&archive));
    store.gc(&at_once()).unwrap();
    assert!(!store.contains(file).unwrap());

    store.restore(&id("a")).unwrap();
    store.gc(&at_once()).unwrap();
    assert_eq!(content_of(&store, file).unwrap(), "12345");
    assert_eq!(archive.path.parent().unwrap().read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_that_an_archive_still_has_does_not_count_as_freed() {
    let store = TestStore::new();
    Writer::new(&store, "a").make_file(keep(&store, "archived", &"x".repeat(5_000_000)));
    keep(&store, "unused", &"x".repeat(2_000_000));
    store.archive(&id("a")).unwrap();
    assert_eq!(store.gc(&GcOptions::default()).unwrap().spared_bytes, 2_000_000);
    let report = store.gc(&at_once()).unwrap();
    let freed = [report.blob_bytes, report.size_before - report.size_after];
    assert!(freed.iter().all(|bytes| (1_900_000..3_000_000).contains(bytes)), "{report:?}");
}
