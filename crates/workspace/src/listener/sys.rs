//! The listener's calls into the system that have no safe wrapper.
#![allow(unsafe_code, reason = "no maintained crate wraps seccomp's listener without the C library libseccomp")]

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::{c_int, c_ulong};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, waitpid};

const PAGE: u64 = 4096;
/// Most paths are shorter, and reading less is quicker.
const USUAL_PATH: u64 = 256;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the stopped thread and the listener hand one processor back and forth.
const SYNC_WAKE_UP: c_ulong = 1;

fn last_errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}

pub(super) fn install(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // From Linux 5.19 on, only a fatal signal interrupts a call that has been received.
    let mut flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let mut has_privileges = true;
    loop {
        // SAFETY: `program` points to as many instructions as it says, and the kernel only reads them.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener >= 0 {
            // SAFETY: the call has just opened this descriptor. The request takes its flags by value, and fails
            // harmlessly before Linux 6.6.
            return Ok(unsafe {
                libc::ioctl(listener as RawFd, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP);
                OwnedFd::from_raw_fd(listener as RawFd)
            });
        }
        match last_errno() {
            Errno::INVAL if flags & libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV != 0 => {
                flags &= !libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
            }
            // An ordinary user can install a filter only with `no_new_privs`, which disables programs such as `sudo`.
            Errno::ACCESS if has_privileges => {
                rustix::thread::set_no_new_privs(true)?;
                has_privileges = false;
            }
            error => return Err(error.into()),
        }
    }
}

pub(super) fn receive(listener: &impl AsRawFd) -> Result<libc::seccomp_notif, Errno> {
    // SAFETY: the structure is plain numbers, which the kernel wants zeroed and fills in.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        let result = libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call);
        if result == 0 { Ok(call) } else { Err(last_errno()) }
    }
}

/// Lets the call go on, or has it return `outcome` without running.
pub(super) fn answer(listener: &impl AsRawFd, id: u64, outcome: Option<Result<(), Errno>>) -> Result<(), Errno> {
    let error = outcome.and_then(Result::err);
    let flags = if outcome.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let mut response = libc::seccomp_notif_resp { id, val: 0, error: error.map_or(0, |it| -it.raw_os_error()), flags };
    loop {
        // SAFETY: the kernel reads one such structure.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) } == 0 {
            return Ok(());
        }
        match last_errno() {
            Errno::INTR => {}
            error => return Err(error),
        }
    }
}

/// Fills `buffer` from another process's memory, and says whether that memory exists.
pub(super) fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> io::Result<bool> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the other process's address itself.
    match unsafe { libc::process_vm_readv(thread as libc::pid_t, &raw const local, 1, &raw const remote, 1, 0) } {
        -1 if !matches!(last_errno(), Errno::FAULT | Errno::SRCH) => {
            Err(io::Error::other("it does not let Cairn read its file names"))
        }
        length => Ok(length == buffer.len() as isize),
    }
}

/// `None` if there is no valid path at the address, in which case the call fails.
pub(super) fn read_path(thread: u32, mut address: u64) -> io::Result<Option<PathBuf>> {
    let mut path = Vec::new();
    while path.len() < libc::PATH_MAX as usize {
        let (start, length) = (path.len(), (PAGE - address % PAGE).min(USUAL_PATH));
        path.resize(start + length as usize, 0);
        if !read_memory(thread, address, &mut path[start..])? {
            break;
        }
        if let Some(end) = path[start..].iter().position(|byte| *byte == 0) {
            path.truncate(start + end);
            return Ok(Some(OsString::from_vec(path).into()));
        }
        address = address.wrapping_add(length);
    }
    Ok(None)
}

/// The `flags` and `resolve` fields of an `open_how`.
pub(super) fn read_open_how(thread: u32, address: u64) -> io::Result<(c_int, u64)> {
    let mut fields = [[0; 8]; 3];
    let is_valid = read_memory(thread, address, fields.as_flattened_mut())?;
    let [flags, _mode, resolve] = fields.map(u64::from_ne_bytes);
    Ok(if is_valid { (flags as c_int, resolve) } else { (0, 0) })
}

/// Yama's limit on reading other processes: 0 for none, 1 for descendants only, 2 for root only, 3 for nobody.
pub(super) fn ptrace_scope() -> u8 {
    let setting = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    setting.ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

/// Whether this process may read the memory of its descendants, and finds them under `/proc`.
pub(super) fn may_read_children() -> bool {
    let (own, sample) = (std::process::id(), [1_u8]);
    let allowed_scope = if rustix::process::geteuid().is_root() { 2 } else { 1 };
    ptrace_scope() <= allowed_scope
        && std::fs::read_link("/proc/self").is_ok_and(|name| name.as_os_str() == own.to_string().as_str())
        && read_memory(own, sample.as_ptr() as u64, &mut [0]).unwrap_or(false)
}

/// Asks for short time slices, with which Linux 6.12 and later run the calling thread sooner on a busy machine.
pub(super) fn ask_for_prompt_wake_ups() {
    // SAFETY: the structure is plain numbers and states its own size. A refusal changes nothing.
    unsafe {
        let (mut attributes, size) = (std::mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0 {
            (attributes.sched_runtime, attributes.sched_flags) = (100_000, libc::SCHED_FLAG_RESET_ON_FORK as u64);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// Leaves a process behind that lets every stopped call go on, and that ends with the last of the watched processes.
pub(super) fn answer_in_background(listener: &OwnedFd) -> io::Result<()> {
    // SAFETY: the children of a process with threads may make only async-signal-safe calls. These make nothing but
    // system calls, allocate nothing, and never return. The second fork spares this process a child to collect.
    let child = unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 if libc::setsid() >= 0 && libc::fork() == 0 => answer_for_ever(listener.as_raw_fd()),
            0 => libc::_exit(0),
            child => child,
        }
    };
    Ok(waitpid(Pid::from_raw(child), WaitOptions::empty()).map(drop)?)
}

unsafe fn answer_for_ever(listener: RawFd) -> ! {
    // SAFETY: as for the caller. Every other descriptor is closed, so that no lock, port or pipe of Cairn's lives on.
    unsafe {
        libc::dup2(listener, 0);
        if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
            (1..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 1 << 20))
                .for_each(|other| _ = libc::close(other as c_int));
        }
        libc::chdir(c"/".as_ptr());
        libc::prctl(libc::PR_SET_NAME, c"cairn-listener".as_ptr());
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        loop {
            let mut polled = libc::pollfd { fd: 0, events: libc::POLLIN, revents: 0 };
            if libc::poll(&raw mut polled, 1, -1) > 0 && polled.revents & libc::POLLIN == 0 {
                libc::_exit(0);
            }
            if polled.revents != 0 {
                receive(&0).and_then(|call| answer(&0, call.id, None)).ok();
            }
        }
    }
}
