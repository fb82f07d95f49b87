//! The threads that receive and answer a command's stopped system calls.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread::{self, JoinHandle};
use std::{fs, io};

use bstr::ByteSlice;
use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::RenameFlags;
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

use super::resolve::Resolver;
use super::{Watchers, call, filter, sys};
use crate::changes::read::{self, PathLookup};
use crate::journal::{Blocked, Caller, KeepRequest, NotKept};
use crate::operation::{Operation, RenameKind};
use crate::sandbox::{Decision, on_own_thread};

/// The length of the queue of slow calls. When it is full, the receiving thread waits too.
const MAX_SLOW_CALLS: usize = 4096;
const MAX_REFUSALS: usize = 100;

/// Checks that this process can watch its commands, and returns the reason if not. The first call tries out a filter.
pub(crate) fn check() -> Result<(), String> {
    static VERDICT: LazyLock<Result<(), String>> = LazyLock::new(|| {
        let system = rustix::system::uname();
        let release = system.release().to_bytes().split_str(".").map(|part| part.to_str().ok()?.parse::<u32>().ok());
        // Only since Linux 5.8 does the listener report that the last process has exited.
        if release.take(2).lt([Some(5), Some(8)]) {
            return Err("watching a command's writes needs Linux 5.8 or later".to_owned());
        }
        if !sys::may_read_children() {
            return Err("this system does not let Cairn read the file names that a command passes".to_owned());
        }
        on_own_thread(|| filter::install(&Watchers::default()).map(drop)).map_err(|error| {
            match Errno::from_io_error(&error) {
                Some(Errno::BUSY) => "another program is watching Cairn's own system calls".to_owned(),
                _ => format!("this system refuses a seccomp listener ({error})"),
            }
        })
    });
    VERDICT.clone()
}

/// Watches one command.
#[derive(derive_more::Debug)]
#[debug("Listener {{ .. }}")]
pub(crate) struct Listener {
    shared: Arc<ListenerState>,
    receiver: Mutex<Option<JoinHandle<()>>>,
}

struct ListenerState {
    listener: OwnedFd,
    /// Becomes readable to end the receiving thread.
    stop: OwnedFd,
    watchers: Watchers,
    answers: Mutex<Answers>,
    interrupted: AtomicU64,
    ended: CancellationToken,
}

/// The user's answers about changes for which no copy can be saved.
#[derive(Default)]
struct Answers {
    allowed: HashSet<PathBuf>,
    /// For a cause such as a full disk, one answer applies to all further files.
    allows_all: bool,
    refused: Vec<NotKept>,
}

struct Stopped {
    id: u64,
    caller: Caller,
    operation: Operation,
}

impl Listener {
    /// Watches the processes that `spawn` starts. Both closures run on one new thread, and `spawn` must open no file.
    pub(crate) fn start<T: Send>(
        watchers: Watchers,
        confine: impl FnOnce() -> io::Result<()> + Send,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<(Self, T)> {
        let (stop, (hand_over, handed)) =
            (eventfd(0, EventfdFlags::CLOEXEC)?, mpsc::sync_channel::<Arc<ListenerState>>(1));
        // The receiving thread is started first, so that the command's first call need not wait for it.
        let receiver = thread::Builder::new().name("listener".into()).spawn(move || {
            sys::ask_for_prompt_wake_ups();
            if let Ok(shared) = handed.recv() {
                shared.receive_all();
            }
        })?;
        let (listener, spawned) =
            on_own_thread(|| confine().and_then(|()| Ok((filter::install(&watchers)?, spawn()?))))?;
        let (answers, interrupted, ended) = Default::default();
        let shared = Arc::new(ListenerState { listener, stop, watchers, answers, interrupted, ended });
        hand_over.send(shared.clone()).map_err(io::Error::other)?;
        Ok((Self { shared, receiver: Mutex::new(Some(receiver)) }, spawned))
    }

    pub(crate) fn is_running(&self) -> bool {
        let mut polled = [PollFd::new(&self.shared.listener, PollFlags::empty())];
        poll(&mut polled, Some(&Timespec::default())).is_err() || !polled[0].revents().contains(PollFlags::HUP)
    }

    /// Cancelled when no process is left.
    pub(crate) fn ended(&self) -> CancellationToken {
        self.shared.ended.clone()
    }

    /// The changes that failed because the user did not allow them.
    pub(crate) fn refused(&self) -> Vec<NotKept> {
        self.shared.answers.lock().refused.clone()
    }

    /// How many stopped calls a signal interrupted. Most programs then make the call again.
    pub(crate) fn interrupted_calls(&self) -> u64 {
        self.shared.interrupted.load(Relaxed)
    }

    /// Lets the processes that still run go on unwatched.
    pub(crate) fn release(&self) {
        let Some(receiver) = self.receiver.lock().take().filter(|_| self.is_running()) else { return };
        if rustix::io::write(&self.shared.stop, &1_u64.to_ne_bytes()).is_ok() && receiver.join().is_err() {
            tracing::warn!("the thread that watches a command has panicked");
        }
        // Once the listener is closed, every write of a daemon that the command left would fail.
        if let Err(error) = sys::answer_in_background(&self.shared.listener) {
            tracing::warn!(%error, "a process that outlives Cairn will be unable to write files");
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.release();
    }
}

impl ListenerState {
    fn receive_all(self: Arc<Self>) {
        let _ended = self.ended.drop_guard_ref();
        let (mut resolver, mut slow, mut last_id) = (Resolver::default(), None, None::<u64>);
        for number in 1.. {
            let mut polled = [PollFd::new(&self.listener, PollFlags::IN), PollFd::new(&self.stop, PollFlags::IN)];
            match poll(&mut polled, None) {
                Ok(_) if polled[0].revents().contains(PollFlags::IN) && polled[1].revents().is_empty() => {}
                Err(Errno::INTR) => continue,
                _ => return,
            }
            // This fails if a signal has interrupted the call meanwhile.
            let Ok(call) = sys::receive(&self.listener) else { continue };
            // The kernel numbers calls consecutively, so a gap in the ids counts the interrupted ones.
            let missed = last_id.replace(call.id).map_or(0, |last| call.id.wrapping_sub(last).saturating_sub(1));
            self.interrupted.fetch_add(missed, Relaxed);

            let caller = Caller { thread: call.pid, number };
            self.watchers.journal.iter().for_each(|(journal, _)| journal.note_call(caller));
            let operation = match call::decode(&call, &mut resolver) {
                Ok(Some(operation)) => operation,
                Err(error) if Errno::from_io_error(&error) == Some(Errno::NOSYS) => {
                    self.answer(call.id, caller, Some(Err(Errno::NOSYS)));
                    continue;
                }
                unknown => {
                    unknown.err().inspect(|error| self.note_unseen(call.pid, error));
                    self.answer(call.id, caller, None);
                    continue;
                }
            };
            if matches!(operation, Operation::Rename { .. } | Operation::Remove(_)) {
                resolver.forget(&operation);
            }
            let stopped = Stopped { id: call.id, caller, operation };
            match self.guard(&stopped, false) {
                Decision::Allow if self.keep(&stopped, false).is_ok() => self.allow(&stopped),
                Decision::Refuse => self.answer(stopped.id, caller, Some(Err(Errno::ACCESS))),
                _ => self.hand_over(&mut slow, stopped),
            }
        }
    }

    fn hand_over(self: &Arc<Self>, slow: &mut Option<mpsc::SyncSender<Stopped>>, stopped: Stopped) {
        let slow = slow.get_or_insert_with(|| {
            let ((sender, calls), shared) = (mpsc::sync_channel(MAX_SLOW_CALLS), self.clone());
            let work = move || calls.into_iter().for_each(|stopped| shared.prepare_slowly(&stopped));
            if let Err(error) = thread::Builder::new().name("journal-copy".into()).spawn(work) {
                tracing::warn!(%error, "long copies will hold up all of a command's writes");
            }
            sender
        });
        if let Err(mpsc::SendError(stopped)) = slow.send(stopped) {
            self.prepare_slowly(&stopped);
        }
    }

    fn guard(&self, stopped: &Stopped, may_wait: bool) -> Decision {
        let guard = self.watchers.guard.as_ref();
        guard.map_or(Decision::Allow, |guard| guard.check(&stopped.operation, may_wait.then_some(&self.ended)))
    }

    fn keep(&self, stopped: &Stopped, may_wait: bool) -> Result<(), Blocked> {
        let Some((journal, _)) = &self.watchers.journal else { return Ok(()) };
        let is_allowed = |not_kept: &NotKept| {
            let answers = self.answers.lock();
            (answers.allows_all && not_kept.cause.is_general()) || answers.allowed.contains(&not_kept.path)
        };
        let request = KeepRequest { caller: Some(stopped.caller), may_wait, is_allowed: &is_allowed };
        journal.prepare(&stopped.operation, request)
    }

    fn prepare_slowly(&self, stopped: &Stopped) {
        if self.guard(stopped, true) != Decision::Allow {
            return self.answer(stopped.id, stopped.caller, Some(Err(Errno::ACCESS)));
        }
        while let Err(Blocked::NotKept(not_kept)) = self.keep(stopped, true) {
            let is_like = |other: &NotKept| {
                other.path == not_kept.path || (other.cause == not_kept.cause && other.cause.is_general())
            };
            let answers = self.answers.lock();
            let was_refused = answers.refused.len() >= MAX_REFUSALS || answers.refused.iter().any(is_like);
            drop(answers);
            if was_refused || !self.watchers.journal.as_ref().is_some_and(|(_, ask)| ask(&not_kept, &self.ended)) {
                self.answers.lock().refused.extend((!was_refused).then_some(not_kept));
                return self.answer(stopped.id, stopped.caller, Some(Err(Errno::PERM)));
            }
            let mut answers = self.answers.lock();
            answers.allows_all |= not_kept.cause.is_general();
            answers.allowed.insert(not_kept.path);
        }
        self.allow(stopped);
    }

    fn allow(&self, stopped: &Stopped) {
        let outcome = match &stopped.operation {
            Operation::Rename { from, to, kind }
                if self.watchers.listener_options.makes_moves && from.parent() != to.parent() =>
            {
                Some(rename(from, to, *kind))
            }
            _ => None,
        };
        self.answer(stopped.id, stopped.caller, outcome);
    }

    /// Lets the call go on, or has it return `outcome` without running.
    fn answer(&self, id: u64, caller: Caller, outcome: Option<Result<(), Errno>>) {
        match sys::answer(&self.listener, id, outcome) {
            // The process was killed meanwhile.
            Ok(()) | Err(Errno::NOENT) => {}
            Err(error) => tracing::warn!(%error, "a stopped call was not answered"),
        }
        self.watchers.journal.iter().for_each(|(journal, _)| journal.note_answer(caller));
    }

    fn note_unseen(&self, thread: u32, error: &io::Error) {
        if let (Some((journal, _)), Ok(name)) = (&self.watchers.journal, fs::read(format!("/proc/{thread}/comm"))) {
            journal.note_gap(format!("what `{}` wrote was not recorded: {error}", name.trim().as_bstr()));
        }
    }
}

/// Renames on the command's behalf. No link is followed, so it acts on exactly the paths that the guard allowed.
fn rename(from: &Path, to: &Path, kind: RenameKind) -> Result<(), Errno> {
    let flags = match kind {
        RenameKind::Replace => RenameFlags::empty(),
        RenameKind::NoReplace => RenameFlags::NOREPLACE,
        RenameKind::Exchange => RenameFlags::EXCHANGE,
    };
    match [from, to].map(|path| read::locate(Path::new("/"), path)) {
        [Ok(PathLookup::In(old_folder, old)), Ok(PathLookup::In(new_folder, new))] => {
            rustix::fs::renameat_with(old_folder, old, new_folder, new, flags)
        }
        _ => Err(Errno::NOENT),
    }
}
