//! What snapshots cost among 50,000 files. Blobs are kept in memory, so the store's time is not included.

#![allow(clippy::unwrap_used)]

#[path = "../tests/it/changes/memory.rs"]
mod memory;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use cairn_workspace::Environment;
use cairn_workspace::changes::{self, Conflicts};
use cairn_workspace::snapshot::{Options, Scan, Tracker};
use divan::Bencher;
use memory::Memory;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

const FILES: usize = 50_000;

fn main() {
    divan::main();
}

fn tree() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for n in 0..FILES {
        let folder = root.path().join(format!("p{}/d{}", n % 50, n % 2500));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("f{n}")), format!("line of file {n}\n").repeat(100)).unwrap();
    }
    root
}

fn environment() -> Environment {
    Environment::new([("", ""); 0], "/nowhere", "/")
}

fn scan(tracker: &Tracker) -> Scan {
    tracker.scan(&CancellationToken::new()).unwrap()
}

fn change_a_file(root: &Path) {
    fs::write(root.join("p1/d1/f1"), fastrand::u64(..).to_string()).unwrap();
}

#[divan::bench(sample_count = 5)]
fn first_snapshot(bencher: Bencher) {
    let root = tree();
    bencher.bench(|| scan(&Tracker::new(root.path(), Arc::new(Memory::default()), &environment(), Options::default())));
}

#[divan::bench(sample_count = 10)]
fn first_scan_after_a_restart(bencher: Bencher) {
    let (root, blobs) = (tree(), Arc::new(Memory::default()));
    let start = || scan(&Tracker::new(root.path(), blobs.clone(), &environment(), Options::default()));
    start();
    bencher.bench(start);
}

/// The two scans around a command that changes one file.
#[divan::bench(args = ["watching", "walking"], sample_count = 20)]
fn command(bencher: Bencher, way: &str) {
    let (root, watch_from) = (tree(), if way == "watching" { 0 } else { usize::MAX });
    let tracker = Tracker::new(
        root.path(),
        Arc::new(Memory::default()),
        &environment(),
        Options { watch_from, ..Options::default() },
    );
    scan(&tracker);
    bencher.bench(|| {
        scan(&tracker);
        change_a_file(root.path());
        assert_eq!(scan(&tracker).changes.len(), 1);
    });
}

#[divan::bench(sample_count = 20)]
fn undo_of_one_file(bencher: Bencher) {
    let (root, blobs) = (tree(), Arc::new(Memory::default()));
    let tracker = Tracker::new(root.path(), blobs.clone(), &environment(), Options::default());
    let changed = || {
        scan(&tracker);
        change_a_file(root.path());
        scan(&tracker).changes
    };
    bencher.with_inputs(changed).bench_local_values(|changes| {
        let plan = changes::plan(&*blobs, root.path(), &environment(), &[changes], Conflicts::Leave).unwrap();
        changes::apply(&*blobs, root.path(), &plan.changes)
    });
}
