//! Tells whether a command is done with a file: its system call has returned, and the file is closed.

use std::fs::File;

/// What a thread that was stopped is doing now.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum ThreadState {
    /// It has ended, or sleeps in another call.
    Elsewhere,
    /// It may still be in the call. It has run in user mode for so many ticks in all.
    Busy { user_ticks: u64 },
}

pub(super) fn thread_state(thread: u32) -> ThreadState {
    let busy = || {
        let line = std::fs::read(format!("/proc/{thread}/task/{thread}/stat")).ok()?;
        // The program's name comes first, in brackets, and may hold any byte.
        let mut fields = str::from_utf8(bstr::ByteSlice::rsplit_once_str(&line[..], ") ")?.1).ok()?.split(' ');
        fields.next().filter(|state| matches!(*state, "R" | "D" | "T" | "t"))?;
        Some(ThreadState::Busy { user_ticks: fields.nth(10)?.parse().ok()? })
    };
    busy().unwrap_or(ThreadState::Elsewhere)
}

/// Whether any process has the file open for writing or mapped so, or that cannot be told.
///
/// The kernel grants a read lease only if there is no such process. The lease is given back at once.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "leases have no safe wrapper")]
pub(super) fn has_writers(file: &File) -> bool {
    const F_SETSIG: libc::c_int = 10;
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: these requests take plain numbers. A writer that arrives meanwhile would raise SIGIO, which ends a
    // process, so the signal is first changed to one that is ignored.
    unsafe {
        libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) != 0
            || libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
            || libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_UNLCK) != 0
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_writers(_: &File) -> bool {
    true
}
