//! Runs blocking work off the async threads, without starting a thread for each piece of a burst.
//!
//! Tokio starts another thread whenever none is idle. With many busy sessions that is dozens of threads, which take memory
//! and only compete for the same processors. So work first waits briefly for one of a few permits. If none becomes free,
//! the work that holds them is slow or is waiting for something, and the new work gets a thread anyway.
//!
//! Work with a permit runs in a pool of its own, with at most one thread per permit. A thread becomes idle only a
//! moment after its work has ended, so a pool without that limit would still grow.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinError;

const PERMITS: usize = 8;
/// Work that has held its permit for this long counts as slow. If all of it is slow, new work does not wait.
const SLOW: Duration = Duration::from_millis(25);
/// An idle thread keeps its stack and its cache of freed memory, and starting a new one is quick.
pub const LONGEST_IDLE_THREAD: Duration = Duration::from_millis(500);
/// A turn's nested futures make large frames in a debug build. Only what is touched costs memory.
pub const STACK_BYTES: usize = 8 << 20;

/// Only its blocking threads are used.
static POOL: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(PERMITS)
        .thread_keep_alive(LONGEST_IDLE_THREAD)
        .thread_stack_size(STACK_BYTES)
        .thread_name("cairn-blocking")
        .build()
});

/// Once `work` has started, it runs to its end even if the future is dropped. Fails if it panics.
pub fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = Result<T, JoinError>> {
    // With a box, the callers' futures stay small whatever `work` holds, and fewer copies of Tokio's code are compiled.
    run_boxed(Box::new(work))
}

async fn run_boxed<T: Send + 'static>(work: Box<dyn FnOnce() -> T + Send>) -> Result<T, JoinError> {
    static FREE: Semaphore = Semaphore::const_new(PERMITS);
    static LAST_TAKEN: Mutex<Option<Instant>> = Mutex::new(None);
    let longest_wait = LAST_TAKEN.lock().map_or(SLOW, |taken| SLOW.saturating_sub(taken.elapsed()));
    let permit = tokio::time::timeout(longest_wait, FREE.acquire()).await;
    if permit.is_ok() {
        *LAST_TAKEN.lock() = Some(Instant::now());
    }
    let caller = Handle::current();
    let pool =
        POOL.as_ref().ok().filter(|_| permit.is_ok()).map_or_else(|| caller.clone(), |pool| pool.handle().clone());
    let work = move || {
        // The tasks that the work spawns belong to the caller's runtime.
        let _held = (permit, caller.enter());
        work()
    };
    pool.spawn_blocking(work).await
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[tokio::test]
    async fn work_that_waits_for_later_work_does_not_keep_it_from_starting() {
        let all_started = Arc::new(Barrier::new(3 * PERMITS));
        let start = |barrier: Arc<Barrier>| tokio::spawn(run(move || barrier.wait().is_leader()));
        let mut leaders = 0;
        for task in Vec::from_iter(std::iter::repeat_n(all_started, 3 * PERMITS).map(start)) {
            leaders += usize::from(task.await.unwrap().unwrap());
        }
        assert_eq!(leaders, 1);
    }
}
