//! Programs that run in a pseudo-terminal.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use portable_pty::{CommandBuilder, PtyPair, PtySize, native_pty_system};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::process::{Child, Children, ProcessError, Program};

/// Our end of a terminal, which starts with 24 rows of 80 columns. Dropping it hangs the terminal up.
#[derive(Debug)]
pub struct Terminal(AsyncFd<OwnedFd>);

impl Terminal {
    /// Starts `program` as the leader of a session that the new terminal controls. Needs a Tokio runtime.
    pub fn open(program: &Program, children: &Children) -> Result<(Self, Child), ProcessError> {
        let pair = native_pty_system().openpty(PtySize::default()).map_err(io::Error::other)?;
        let terminal = Self::take_over(&pair)?;
        let child = children.start_with(program, |executable| spawn(&pair, executable, program))?;
        Ok((terminal, child))
    }

    /// The library's own reader and writer block, and would need two threads for each terminal.
    #[allow(unsafe_code, reason = "the library gives its descriptor only as a number")]
    fn take_over(pair: &PtyPair) -> io::Result<Self> {
        let raw = pair.master.as_raw_fd().ok_or_else(|| io::Error::other("the terminal has no descriptor"))?;
        // SAFETY: `pair` keeps the descriptor open while it is borrowed.
        let master = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        // SAFETY: an `OwnedFd` stays open and the same until it is dropped.
        Ok(Self(unsafe { AsyncFd::register(master) }?))
    }

    /// Gives zero once no process has the terminal open. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = |master: &OwnedFd| match rustix::io::read(master, &mut *buffer) {
            Err(Errno::IO) => Ok(0),
            other => Ok(other?),
        };
        self.0.async_io(Interest::READABLE, read).await
    }

    /// Types `input`. Waits while the program is not reading.
    pub async fn write(&self, mut input: &[u8]) -> io::Result<()> {
        while !input.is_empty() {
            let mut ready = self.0.writable().await?;
            // A terminal that was hung up stays ready for ever, and may never take another byte.
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|master| Ok(rustix::io::write(master, input)?)) {
                input = &input[written?..];
            }
        }
        Ok(())
    }

    pub fn resize(&self, rows: u16, columns: u16) -> io::Result<()> {
        Ok(tcsetwinsize(&self.0, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?)
    }
}

fn spawn(pair: &PtyPair, executable: &Path, program: &Program) -> io::Result<Pid> {
    let mut command = CommandBuilder::new(executable);
    command.args(&program.args);
    command.cwd(&program.directory);
    command.env_clear();
    for (name, value) in program.variables() {
        command.env(name, value);
    }
    let child = pair.slave.spawn_command(command).map_err(io::Error::other)?;
    let pid = child.process_id().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
    pid.ok_or_else(|| io::Error::other("the system gave no process id"))
}
