//! Decodes the arguments of a stopped system call into an [`Operation`].

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use libc::{AT_FDCWD, c_int};

use super::filter::{self, Syscall, WRITING};
use super::resolve::Resolver;
use super::sys;
use crate::operation::{Operation, RenameKind};

/// `cp -a` and `mv` set a folder's mode through this extended attribute.
const ACCESS_LIST: &str = "system.posix_acl_access";

/// `None` if the call changes no file, or is going to fail. An error means that its arguments cannot be inspected. If that
/// error is `ENOSYS`, the call must fail with it.
pub(super) fn decode(call: &libc::seccomp_notif, resolver: &mut Resolver) -> io::Result<Option<Operation>> {
    let Some(syscall) = filter::syscall(&call.data) else { return Ok(None) };
    let (thread, arguments) = (call.pid, call.data.args);
    let int = |index: usize| arguments[index] as c_int;
    // `folder` and `name` are the indexes of arguments.
    let mut path =
        |folder: Option<usize>, name: usize, follows_links: bool| match sys::read_path(thread, arguments[name])? {
            Some(name) => resolver.resolve(thread, folder.map_or(AT_FDCWD, int), &name, follows_links),
            None => Ok(None),
        };
    let create = |is_folder| move |path| Operation::Create { path, is_folder };
    let set_mode = |index: usize| move |path| Operation::SetMode { path, mode: Some(arguments[index] as u32) };

    let (folder, name, flags) = match syscall {
        Syscall::Open => (None, 0, int(1)),
        Syscall::Openat => (Some(0), 1, int(2)),
        Syscall::Openat2 => match sys::read_open_how(thread, arguments[2])? {
            // This flag gives paths another meaning. A program then uses `openat`, as it does on an older system.
            (_, resolve) if resolve & libc::RESOLVE_IN_ROOT != 0 => return Err(rustix::io::Errno::NOSYS.into()),
            (flags, _) => (Some(0), 1, flags),
        },
        Syscall::Creat | Syscall::Truncate => (None, 0, libc::O_WRONLY),
        Syscall::Unlink => return Ok(path(None, 0, false)?.map(Operation::Remove)),
        Syscall::Unlinkat => return Ok(path(Some(0), 1, false)?.map(Operation::Remove)),
        Syscall::Mkdir | Syscall::Mknod => return Ok(path(None, 0, false)?.map(create(syscall == Syscall::Mkdir))),
        Syscall::Mkdirat | Syscall::Mknodat => {
            return Ok(path(Some(0), 1, false)?.map(create(syscall == Syscall::Mkdirat)));
        }
        Syscall::Symlink => return Ok(path(None, 1, false)?.map(create(false))),
        Syscall::Link | Syscall::Linkat => {
            let (from, to) = match syscall {
                Syscall::Link => (path(None, 0, false)?, path(None, 1, false)?),
                _ => (path(Some(0), 1, int(4) & libc::AT_SYMLINK_FOLLOW != 0)?, path(Some(2), 3, false)?),
            };
            return Ok(to.map(|to| Operation::Link { from: from.unwrap_or_else(|| to.clone()), to }));
        }
        Syscall::Setxattr => {
            let sets_mode = sys::read_path(thread, arguments[1])?.is_some_and(|name| name.as_os_str() == ACCESS_LIST);
            let operation =
                |path| if sets_mode { Operation::SetMode { path, mode: None } } else { Operation::SetAttributes(path) };
            return Ok(path(None, 0, true)?.map(operation));
        }
        Syscall::SetAttributes => return Ok(path(None, 0, true)?.map(Operation::SetAttributes)),
        Syscall::SetLinkAttributes => return Ok(path(None, 0, false)?.map(Operation::SetAttributes)),
        Syscall::Fchownat | Syscall::Utimensat => {
            let flags = int(if syscall == Syscall::Fchownat { 4 } else { 3 });
            return Ok(path(Some(0), 1, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?.map(Operation::SetAttributes));
        }
        Syscall::Connect => return connection(thread, arguments[1], arguments[2], resolver),
        Syscall::Trace => return Ok(None),
        Syscall::ChangeRoot => {
            resolver.may_have_other_root = true;
            return Ok(None);
        }
        Syscall::Symlinkat => return Ok(path(Some(1), 2, false)?.map(create(false))),
        Syscall::Chmod => return Ok(path(None, 0, true)?.map(set_mode(1))),
        Syscall::Fchmodat => return Ok(path(Some(0), 1, true)?.map(set_mode(2))),
        Syscall::Fchmodat2 => return Ok(path(Some(0), 1, int(3) & libc::AT_SYMLINK_NOFOLLOW == 0)?.map(set_mode(2))),
        Syscall::Fchmod => return Ok(resolver.resolve(thread, int(0), "".as_ref(), true)?.map(set_mode(1))),
        Syscall::Rename | Syscall::Renameat | Syscall::Renameat2 => {
            let kind = match if syscall == Syscall::Renameat2 { arguments[4] as u32 } else { 0 } {
                libc::RENAME_NOREPLACE => RenameKind::NoReplace,
                libc::RENAME_EXCHANGE => RenameKind::Exchange,
                _ => RenameKind::Replace,
            };
            let (from, to) = match syscall {
                Syscall::Rename => (path(None, 0, false)?, path(None, 1, false)?),
                _ => (path(Some(0), 1, false)?, path(Some(2), 3, false)?),
            };
            return Ok(from.zip(to).map(|(from, to)| Operation::Rename { from, to, kind }));
        }
    };
    // A file made with `O_TMPFILE`, which includes `O_DIRECTORY`, has no name until it is linked.
    if flags & (libc::O_DIRECTORY | libc::O_PATH) != 0 {
        return Ok(None);
    }
    if flags & WRITING == 0 {
        let Some(name) = sys::read_path(thread, arguments[name])? else { return Ok(None) };
        let path = resolver.resolve_read(thread, folder.map_or(AT_FDCWD, int), name)?;
        return Ok(path.map(|path| Operation::Read { path, thread }));
    }
    let is_exclusive = flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL;
    let only_creates = is_exclusive || flags & WRITING == libc::O_CREAT;
    let path = path(folder, name, !is_exclusive && flags & libc::O_NOFOLLOW == 0)?;
    Ok(path
        .map(|path| if only_creates { Operation::Create { path, is_folder: false } } else { Operation::Write(path) }))
}

/// Reads the `sockaddr` of a `connect`.
fn connection(thread: u32, address: u64, length: u64, resolver: &mut Resolver) -> io::Result<Option<Operation>> {
    let mut buffer = vec![0; (length as u32 as usize).min(size_of::<libc::sockaddr_un>())];
    if !sys::read_memory(thread, address, &mut buffer)? {
        return Ok(None);
    }
    let Some((family, rest)) = buffer.split_first_chunk() else { return Ok(None) };
    Ok(match c_int::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET | libc::AF_INET6 => {
            rest.first_chunk().map(|port| Operation::ConnectToPort(u16::from_be_bytes(*port)))
        }
        libc::AF_UNIX => {
            let Some(name) = rest.split(|byte| *byte == 0).next().filter(|name| !name.is_empty()) else {
                return Ok(None);
            };
            resolver.resolve(thread, AT_FDCWD, OsStr::from_bytes(name).as_ref(), true)?.map(Operation::ConnectToSocket)
        }
        _ => None,
    })
}
