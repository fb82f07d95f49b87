//! Starts the program and watches what it prints.
//!
//! `world.cairn(&["run", "Hi"])` runs it to its end. For anything else, adjust `world.program(..)` and hand it to
//! [`Running::start`].

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cairn_testkit::{ScriptedModel, Step, World};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::Value;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_cairn");
/// Generous, since it only bounds a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn scripted(steps: impl IntoIterator<Item = Step>) -> (ScriptedModel, World) {
    let model = ScriptedModel::start(steps);
    let world = World::new(&model);
    (model, world)
}

pub(crate) fn http_client(world: &World) -> reqwest::Client {
    let environment = cairn_workspace::Environment::new(world.variables(), world.home(), world.project());
    cairn_provider::Transport::new(&environment).client().unwrap()
}

pub(crate) trait Cairn {
    /// The program with both outputs piped, not yet started.
    fn program(&self, arguments: &[&str]) -> Command;

    fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.program(arguments))
    }

    fn cairn(&self, arguments: &[&str]) -> Ended {
        self.start(arguments).wait()
    }

    fn cairn_with_input(&self, arguments: &[&str], input: &str) -> Ended {
        let mut running = Running::start(self.program(arguments).stdin(Stdio::piped()));
        running.send(input);
        running.close_input();
        running.wait()
    }

    /// As `session list` gives them.
    fn sessions(&self) -> Vec<Value> {
        serde_json::from_str(&self.cairn(&["session", "list", "--format", "json"]).success().stdout).unwrap()
    }
}

impl Cairn for World {
    fn program(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(PROGRAM);
        command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// What has been read from one stream so far.
#[derive(Default)]
struct Tap {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Tap {
    fn new(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn is_closed(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

/// Killed when dropped.
pub(crate) struct Running {
    child: Child,
    input: Option<Box<dyn Write>>,
    stdout: Tap,
    stderr: Tap,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = child.stdout.take().map(Tap::new).unwrap_or_default();
        let stderr = child.stderr.take().map(Tap::new).unwrap_or_default();
        Self { input: child.stdin.take().map(|stdin| Box::new(stdin) as _), child, stdout, stderr }
    }

    /// With all three streams on a terminal. What it shows counts as standard output.
    pub(crate) fn on_terminal(mut command: Command) -> Self {
        let controller = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let name = ptsname(&controller, Vec::new()).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let device = || rustix::fs::open(&name, flags, rustix::fs::Mode::empty()).unwrap();
        let child = command.stdin(device()).stdout(device()).stderr(device()).spawn().unwrap();
        let stdout = Tap::new(controller.try_clone().unwrap());
        Self { child, input: Some(Box::new(controller)), stdout, stderr: Tap::default() }
    }

    pub(crate) fn send(&mut self, text: &str) {
        self.input.as_mut().expect("its input is open").write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn close_input(&mut self) {
        self.input = None;
    }

    /// The resident memory that belongs to no file, in KB.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub(crate) fn own_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Standard output so far.
    pub(crate) fn printed(&self) -> String {
        self.stdout.text()
    }

    pub(crate) fn has_closed_output(&self) -> bool {
        self.stdout.is_closed()
    }

    /// Waits for `text` on either output, and returns all of that output so far.
    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) -> String {
        let taps = [&self.stdout, &self.stderr];
        let found = || taps.map(Tap::text).into_iter().find(|output| output.contains(text));
        eventually(text, || found().is_some() || taps.iter().all(|tap| tap.is_closed()));
        found().unwrap_or_else(|| panic!("it ended without printing {text:?}: {:#?}", taps.map(Tap::text)))
    }

    /// The address in the line with which a server starts.
    #[track_caller]
    pub(crate) fn address(&self) -> String {
        let output = self.wait_for("listening on ");
        output.split_once("listening on ").unwrap().1.split_whitespace().next().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Ended {
        eventually("the program to end", || self.child.try_wait().unwrap().is_some());
        eventually("its outputs to close", || self.stdout.is_closed() && self.stderr.is_closed());
        Ended { code: self.child.wait().unwrap().code(), stdout: self.stdout.text(), stderr: self.stderr.text() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Ended {
    /// `None` if a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is missing: {self:#?}");
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
