//! Returns this process's freed memory to the system.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A release takes milliseconds, so one serves all the work that ends within this time.
const PAUSE: Duration = Duration::from_secs(1);

/// Returns freed memory to the system after a short delay. Call it at the end of a piece of work.
pub fn release_soon() {
    static IS_DUE: AtomicBool = AtomicBool::new(false);
    if !IS_DUE.swap(true, Relaxed) {
        tokio::spawn(async {
            tokio::time::sleep(PAUSE).await;
            IS_DUE.store(false, Relaxed);
            tokio::task::spawn_blocking(release);
        });
    }
}

/// Has all threads share one heap. By default glibc gives each its own, which keeps freed memory that no other can use, and
/// which needs a system call for each page by which it grows.
pub fn share_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "no safe interface reaches the allocator")]
    // SAFETY: the call has no preconditions, and takes the allocator's own locks.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// By itself, glibc gives back only the top of its heap, which one small live block can pin.
pub(crate) fn release() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "no safe interface reaches the allocator")]
    // SAFETY: the call has no preconditions, and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
