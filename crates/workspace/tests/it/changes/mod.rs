mod diff;
#[cfg(target_os = "linux")]
mod disk_space;
mod git;
#[cfg(target_os = "linux")]
mod journal;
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
use std::time::Duration;

use cairn_workspace::Environment;
use cairn_workspace::changes::{self, Change, Conflicts, Error, Reason, UndoPlan};
use cairn_workspace::process::{self, Children, CommandOutcome, Exit, Shell};
use cairn_workspace::record::{CallKind, NotKept, Recorded, Recorder, Recording};
use cairn_workspace::snapshot::{Options, Scan, Tracker};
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
    environment: Environment,
    tracker: Tracker,
    recorder: Recorder,
    children: Children,
    _folder: tempfile::TempDir,
}

/// Runs a test twice: following events, and walking.
fn both_ways(setup: &str, test: impl Fn(&mut Project)) {
    for watch_from in [0, usize::MAX] {
        test(&mut Project::with(setup, Options { watch_from, ..Options::default() }));
    }
}

/// Runs a test twice: with commands recorded by the journal, and by snapshots.
fn both_mechanisms(setup: &str, test: impl Fn(&mut Project)) {
    for journal in ["1", "0"] {
        let mut project = Project::new(setup);
        project.environment = project.environment.clone().with_var("CAIRN_JOURNAL", journal);
        project.restart();
        eprintln!("CAIRN_JOURNAL={journal}");
        test(&mut project);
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
        let variables = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", root.with_file_name("home").to_string_lossy().into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // Git's maintenance runs in the background, and would change a repository while a test compares it.
            ("GIT_CONFIG_PARAMETERS", "'maintenance.auto=false'".into()),
        ];
        let author = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
            [(format!("GIT_{role}_NAME"), "Test".to_owned()), (format!("GIT_{role}_EMAIL"), "test@example.test".into())]
        });
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(author);
        let environment = Environment::new(variables, root.with_file_name("home"), &root);
        let tracker = Tracker::new(&root, blobs.clone(), &environment, options.clone());
        let recorder = Recorder::new(&root, blobs.clone(), &environment);
        let project = Self {
            root,
            blobs,
            options,
            environment,
            tracker,
            recorder,
            children: Children::default(),
            _folder: folder,
        };
        project.sh(setup);
        project
    }

    fn restart(&mut self) {
        self.tracker = Tracker::new(&self.root, self.blobs.clone(), &self.environment, self.options.clone());
        self.recorder = Recorder::new(&self.root, self.blobs.clone(), &self.environment);
    }

    /// Runs a command as the user, and gives what it printed.
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env_clear().envs(self.environment.vars());
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn scan(&self) -> Scan {
        self.tracker.scan(&CancellationToken::new()).unwrap()
    }

    /// What scans find of a command.
    fn scanned(&self, script: &str) -> Vec<Change> {
        self.scan();
        self.sh(script);
        self.scan().changes
    }

    fn begin(&self, work: CallKind, ask: impl Fn(&NotKept) -> bool + Send + Sync + 'static) -> Recording {
        self.recorder.begin(work, "owner".into(), move |not_kept, _| ask(not_kept), &CancellationToken::new()).unwrap()
    }

    /// Runs a command as the agent, and gives its exit code. `meanwhile` gets each piece of its output.
    fn run(&self, recording: &Recording, script: &str, mut meanwhile: impl FnMut(&str)) -> i32 {
        let shell = Shell::choose(None, &self.environment);
        let program = shell.program(&format!("set -e; {script}"), &self.root, &self.environment);
        let run = async {
            let command = process::Command::start_in(None, Some(recording), &program, &self.children).unwrap();
            let sink = |bytes: &[u8]| {
                eprint!("{}", String::from_utf8_lossy(bytes));
                meanwhile(&String::from_utf8_lossy(bytes));
            };
            command.finish(Duration::from_secs(120), &CancellationToken::new(), sink).await.unwrap()
        };
        match tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run) {
            CommandOutcome::Exited(Exit::Code(code)) => code,
            other => panic!("{script}: {other:?}"),
        }
    }

    fn record(&self, script: &str, meanwhile: impl FnMut(&str)) -> Recorded {
        let recording = self.begin(CallKind::Command, |not_kept| panic!("asked about {not_kept:?}"));
        assert_eq!(self.run(&recording, script, meanwhile), 0, "{script}");
        take(&recording)
    }

    /// Runs a command as the agent.
    fn agent(&self, script: &str) -> Vec<Change> {
        let recorded = self.record(script, |_| {});
        [recorded.exact, recorded.inferred].concat()
    }

    /// Writes a file as a file tool does.
    fn write(&self, path: &str, content: &str) -> Vec<Change> {
        let (path, recording) = (self.root.join(path), self.begin(CallKind::FileTool, |_| false));
        recording.before_write(std::slice::from_ref(&path)).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        recording.after_write(&[]).unwrap();
        take(&recording).exact
    }

    fn try_plan(&self, records: &[Vec<Change>], conflicts: Conflicts) -> Result<UndoPlan, Error> {
        changes::plan(&*self.blobs, &self.root, &self.environment, records, conflicts)
    }

    fn plan(&self, changes: &[Change]) -> UndoPlan {
        self.try_plan(&[changes.to_vec()], Conflicts::Leave).unwrap()
    }

    fn apply(&self, plan: UndoPlan) -> UndoPlan {
        plan.save_large_files(&*self.blobs, &self.root).unwrap();
        assert_eq!(changes::apply(&*self.blobs, &self.root, &plan.changes).left, []);
        plan
    }

    fn undo(&self, changes: &[Change]) -> UndoPlan {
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
                    Node::File(
                        if metadata.is_file() { fs::read(&path).unwrap().into() } else { "special".into() },
                        mode,
                    )
                };
                listing.insert(path.strip_prefix(&self.root).unwrap().to_owned(), node);
            }
        }
        listing
    }

    fn assert_undone_and_redone(&self, command: &str) {
        let before = self.listing();
        let changes = self.agent(command);
        let (after, undo) = (self.listing(), self.undo(&changes));
        assert_eq!((self.listing(), left(&undo)), (before, vec![]), "{command}");
        self.undo(&undo.changes);
        assert_eq!(self.listing(), after, "{command}");
    }
}

fn take(recording: &Recording) -> Recorded {
    let recorded = recording.take(true).unwrap();
    recording.confirm().unwrap();
    recorded
}

fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| name(&change.path)).collect()
}

fn left(plan: &UndoPlan) -> Vec<(&str, Reason)> {
    plan.left.iter().map(|left| (name(&left.path), left.reason.clone())).collect()
}
