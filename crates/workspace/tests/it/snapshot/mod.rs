mod diff;
mod memory;
mod random;
mod scan;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use cairn_workspace::snapshot::{self, Change, Conflicts, Options, Plan, Reason, Scan, Tracker};
use memory::Memory;
use tokio_util::sync::CancellationToken;

/// What is on the disk, read without the code under test.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Node {
    File(bstr::BString, u32),
    Link(PathBuf),
    Folder(u32),
}

type Listing = BTreeMap<PathBuf, Node>;

struct Project {
    root: PathBuf,
    blobs: Arc<Memory>,
    options: Options,
    tracker: Tracker,
    _folder: tempfile::TempDir,
}

/// Runs a test twice: following events, and walking.
fn both_ways(setup: &str, test: impl Fn(&mut Project)) {
    for watch_from in [0, usize::MAX] {
        test(&mut Project::with(setup, Options { watch_from, ..Options::default() }));
    }
}

impl Project {
    fn new(setup: &str) -> Self {
        Self::with(setup, Options::default())
    }

    fn with(setup: &str, options: Options) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let blobs = Arc::new(Memory::default());
        let tracker = Tracker::new(&root, blobs.clone(), options.clone());
        let project = Self { root, blobs, options, tracker, _folder: folder };
        project.sh(setup);
        project
    }

    fn restart(&mut self) {
        self.tracker = Tracker::new(&self.root, self.blobs.clone(), self.options.clone());
    }

    fn sh(&self, script: &str) {
        if !script.is_empty() {
            let status = Command::new("sh").args(["-ec", script]).current_dir(&self.root).status().unwrap();
            assert!(status.success(), "{script}");
        }
    }

    fn scan(&self) -> Scan {
        self.tracker.scan(&CancellationToken::new()).unwrap()
    }

    /// Runs a command as the agent.
    fn agent(&self, script: &str) -> Vec<Change> {
        self.scan();
        self.sh(script);
        self.scan().changes
    }

    /// Writes a file as a file tool does.
    fn write(&self, path: &str, content: &str) -> Vec<Change> {
        let path = self.root.join(path);
        let pending = self.tracker.before_write(&path).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self.tracker.after_write(pending).unwrap()
    }

    fn plan(&self, changes: &[Change]) -> Plan {
        snapshot::plan(&*self.blobs, &self.root, changes, Conflicts::Leave).unwrap()
    }

    fn apply(&self, plan: Plan) -> Plan {
        assert_eq!(snapshot::apply(&*self.blobs, &self.root, &plan.changes).left, []);
        plan
    }

    fn undo(&self, changes: &[Change]) -> Plan {
        self.apply(self.plan(changes))
    }

    fn text(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    fn listing(&self) -> Listing {
        let (mut listing, mut folders) = (Listing::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let mode = metadata.permissions().mode() & 0o7777;
                let node = if metadata.is_symlink() {
                    Node::Link(path.read_link().unwrap())
                } else if metadata.is_dir() {
                    folders.push(path.clone());
                    Node::Folder(mode)
                } else {
                    Node::File(fs::read(&path).unwrap().into(), mode)
                };
                listing.insert(path.strip_prefix(&self.root).unwrap().to_owned(), node);
            }
        }
        listing
    }
}

fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| name(&change.path)).collect()
}

fn left(plan: &Plan) -> Vec<(&str, Reason)> {
    plan.left.iter().map(|left| (name(&left.path), left.reason.clone())).collect()
}
