//! This process's own memory.

/// Hands freed memory back to the system. It takes milliseconds, so it is for the end of a burst.
///
/// By itself, glibc gives back only the top of its heap, which one small live block can pin.
pub fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "no safe interface reaches the allocator")]
    // SAFETY: the call has no preconditions, and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
