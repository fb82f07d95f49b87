//! Asks the kernel whether a file is open for writing.

use std::fs::File;

/// Whether any process has the file open for writing or mapped so. Nothing if that cannot be told, as for another
/// user's file.
///
/// The kernel grants a read lease only if there is no such process. The lease is given back at once.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "leases have no safe wrapper")]
pub(crate) fn has_writers(file: &File) -> Option<bool> {
    const F_SETSIG: libc::c_int = 10;
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: these requests take plain numbers. A writer that arrives meanwhile would raise SIGIO, which ends a
    // process, so the signal is first changed to one that is ignored.
    let is_granted = unsafe {
        libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) == 0
            && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_UNLCK) == 0
    };
    match is_granted {
        true => Some(false),
        false => (std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock).then_some(true),
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_writers(_: &File) -> Option<bool> {
    None
}
