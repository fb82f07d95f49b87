//! Tells whether a system call that was stopped has returned.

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
