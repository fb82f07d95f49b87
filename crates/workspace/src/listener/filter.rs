//! The seccomp filter that stops the system calls which open a file for writing, or change a name or a mode. It stops a
//! few more if the sandbox has a guard.

use std::io;
use std::os::fd::OwnedFd;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::{Watchers, sys};

/// A system call, named as in its manual page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "newer processors have only the `…at` calls"))]
pub(super) enum Syscall {
    Open,
    Openat,
    Openat2,
    Creat,
    Truncate,
    Unlink,
    Unlinkat,
    Rename,
    Renameat,
    Renameat2,
    Mkdir,
    Mkdirat,
    Mknod,
    Mknodat,
    Link,
    Symlink,
    Linkat,
    Symlinkat,
    Chmod,
    Fchmod,
    Fchmodat,
    Fchmodat2,
    Setxattr,
    /// `chown`, `utimes` and the like, which take a path first.
    SetAttributes,
    /// The same for `lchown` and others that do not follow a link.
    SetLinkAttributes,
    Fchownat,
    Utimensat,
    Connect,
    /// `ptrace` and other calls that access another process. They are held until the thread that started the command
    /// has ended, since that thread belongs to Cairn but is inside the sandbox.
    Trace,
    /// `chroot` and `setns`, after which an absolute path may mean another file than it does to Cairn.
    ChangeRoot,
}

use Syscall::*;

/// An `AUDIT_ARCH_…` value, and the numbers of the calls there.
type Table = (u32, &'static [(libc::c_long, Syscall)]);

/// These have one number on every processor.
const NEWER: [(libc::c_long, Syscall); 3] = [(437, Openat2), (452, Fchmodat2), (438, Trace)];
const IO_URING_SETUP: u32 = 425;
/// On x86-64 each call has a second number with this bit set, which no program of today uses.
const X32: u32 = 1 << 30;

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const TABLES: &[Table] = &[
    (0xc000_003e, &[
        (libc::SYS_openat, Openat), (libc::SYS_open, Open), (libc::SYS_creat, Creat), (libc::SYS_truncate, Truncate),
        (libc::SYS_unlink, Unlink), (libc::SYS_rmdir, Unlink), (libc::SYS_unlinkat, Unlinkat),
        (libc::SYS_rename, Rename), (libc::SYS_renameat, Renameat), (libc::SYS_renameat2, Renameat2),
        (libc::SYS_mkdir, Mkdir), (libc::SYS_mkdirat, Mkdirat), (libc::SYS_mknod, Mknod), (libc::SYS_mknodat, Mknodat),
        (libc::SYS_link, Link), (libc::SYS_symlink, Symlink), (libc::SYS_linkat, Linkat), (libc::SYS_symlinkat, Symlinkat),
        (libc::SYS_chmod, Chmod), (libc::SYS_fchmod, Fchmod), (libc::SYS_fchmodat, Fchmodat),
        (libc::SYS_chown, SetAttributes), (libc::SYS_utime, SetAttributes), (libc::SYS_utimes, SetAttributes),
        (libc::SYS_setxattr, Setxattr), (libc::SYS_removexattr, SetAttributes), (libc::SYS_lchown, SetLinkAttributes),
        (libc::SYS_lsetxattr, SetLinkAttributes), (libc::SYS_lremovexattr, SetLinkAttributes),
        (libc::SYS_fchownat, Fchownat), (libc::SYS_utimensat, Utimensat), (libc::SYS_connect, Connect),
        (libc::SYS_ptrace, Trace), (libc::SYS_process_vm_writev, Trace), (libc::SYS_chroot, ChangeRoot),
        (libc::SYS_setns, ChangeRoot),
    ]),
    // 32-bit programs.
    (0x4000_0003, &[
        (295, Openat), (5, Open), (8, Creat), (92, Truncate), (193, Truncate), (10, Unlink), (40, Unlink),
        (301, Unlinkat), (38, Rename), (302, Renameat), (353, Renameat2), (39, Mkdir), (296, Mkdirat), (14, Mknod),
        (297, Mknodat), (9, Link), (83, Symlink), (303, Linkat), (304, Symlinkat), (15, Chmod), (94, Fchmod), (306, Fchmodat),
        (298, Fchownat), (320, Utimensat), (362, Connect), (26, Trace), (348, Trace), (61, ChangeRoot), (346, ChangeRoot),
    ]),
];

#[cfg(target_arch = "aarch64")]
#[rustfmt::skip]
const TABLES: &[Table] = &[(0xc000_00b7, &[
    (56, Openat), (45, Truncate), (35, Unlinkat), (38, Renameat), (276, Renameat2), (34, Mkdirat), (33, Mknodat),
    (37, Linkat), (36, Symlinkat), (52, Fchmod), (53, Fchmodat),
    (5, Setxattr), (14, SetAttributes), (6, SetLinkAttributes), (15, SetLinkAttributes), (54, Fchownat),
    (88, Utimensat), (203, Connect), (117, Trace), (271, Trace), (51, ChangeRoot), (268, ChangeRoot),
])];

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const TABLES: &[Table] = &[];

/// An `open` without any of these changes nothing.
pub(super) const WRITING: libc::c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// Where the kernel's `seccomp_data` has the call's number, the processor, and the lower half of the first argument.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

pub(super) fn syscall(data: &libc::seccomp_data) -> Option<Syscall> {
    let (_, calls) = TABLES.iter().find(|(architecture, _)| *architecture == data.arch)?;
    calls.iter().chain(&NEWER).find(|(number, _)| *number == libc::c_long::from(data.nr)).map(|(_, call)| *call)
}

/// Installs the filter on the calling thread and its future children, and returns the listener's descriptor.
pub(super) fn install(watchers: &Watchers) -> io::Result<OwnedFd> {
    if TABLES.is_empty() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    sys::install(&program(watchers))
}

fn program(watchers: &Watchers) -> Vec<sock_filter> {
    let step =
        |code: u32, k, skipped_if_false: usize| sock_filter { code: code as u16, jt: 0, jf: skipped_if_false as u8, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let give = |action| step(BPF_RET | BPF_K, action, 0);
    let when_equal =
        |value, body: Vec<sock_filter>| [vec![step(BPF_JMP | BPF_JEQ | BPF_K, value, body.len())], body].concat();
    let (allow, stop) = (give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF));
    let if_writing = |argument: u32| {
        vec![load(ARGUMENTS + 8 * argument), step(BPF_JMP | BPF_JSET | BPF_K, WRITING.unsigned_abs(), 1), stop, allow]
    };

    // With no path, `utimensat` acts on a descriptor, as it does for every file that `tar` unpacks.
    let if_named =
        [when_equal(0, vec![load(ARGUMENTS + 12), step(BPF_JMP | BPF_JEQ | BPF_K, 0, 1), allow]), vec![stop]].concat();
    let missing = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.unsigned_abs());

    let mut program = vec![load(ARCHITECTURE)];
    for (architecture, calls) in TABLES {
        let mut block = vec![load(NUMBER), step(BPF_JMP | BPF_JSET | BPF_K, X32, 1), missing];
        for (number, call) in calls.iter().chain(&NEWER) {
            let body = match call {
                SetAttributes | SetLinkAttributes | Fchownat | Utimensat | Trace if watchers.guard.is_none() => {
                    continue;
                }
                Connect if !watchers.listener_options.stops_connections => continue,
                ChangeRoot if !watchers.listener_options.stops_reads => continue,
                Open | Openat if watchers.listener_options.stops_reads => vec![stop],
                Utimensat => [&[load(ARGUMENTS + 8)], &if_named[..]].concat(),
                Open => if_writing(1),
                Openat => if_writing(2),
                _ => vec![stop],
            };
            block.extend(when_equal(*number as u32, body));
        }
        // The filter cannot see io_uring operations, so it is refused. Programs fall back to plain system calls.
        block.extend(when_equal(IO_URING_SETUP, vec![missing]));
        block.push(allow);
        program.extend(when_equal(*architecture, block));
    }
    program.push(allow);
    program
}
