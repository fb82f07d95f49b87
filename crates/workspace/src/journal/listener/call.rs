//! Reads what a stopped system call is about to do from its arguments.

use std::io;

use libc::{AT_FDCWD, c_int};

use super::filter::{self, Syscall, WRITING};
use super::resolve::Resolver;
use super::sys;
use crate::journal::keep::{Operation, RenameKind};

/// Nothing if the call changes no file, or is going to fail. An error means that it cannot be seen.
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
    let set_mode = |index: usize| move |path| Operation::SetMode { path, mode: arguments[index] as u32 };

    let (folder, name, flags) = match syscall {
        Syscall::Open => (None, 0, int(1)),
        Syscall::Openat => (Some(0), 1, int(2)),
        Syscall::Openat2 => (Some(0), 1, sys::read_flags(thread, arguments[2])?),
        Syscall::Creat | Syscall::Truncate => (None, 0, libc::O_WRONLY),
        Syscall::Unlink => return Ok(path(None, 0, false)?.map(Operation::Remove)),
        Syscall::Unlinkat => return Ok(path(Some(0), 1, false)?.map(Operation::Remove)),
        Syscall::Mkdir | Syscall::Mknod => return Ok(path(None, 0, false)?.map(create(syscall == Syscall::Mkdir))),
        Syscall::Mkdirat | Syscall::Mknodat => {
            return Ok(path(Some(0), 1, false)?.map(create(syscall == Syscall::Mkdirat)));
        }
        Syscall::Link => return Ok(path(None, 1, false)?.map(create(false))),
        Syscall::Linkat => return Ok(path(Some(2), 3, false)?.map(create(false))),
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
    if flags & WRITING == 0 || flags & (libc::O_DIRECTORY | libc::O_PATH) != 0 {
        return Ok(None);
    }
    let is_exclusive = flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL;
    let only_creates = is_exclusive || flags & WRITING == libc::O_CREAT;
    let path = path(folder, name, !is_exclusive && flags & libc::O_NOFOLLOW == 0)?;
    Ok(path
        .map(|path| if only_creates { Operation::Create { path, is_folder: false } } else { Operation::Write(path) }))
}
