//! Notices when another branch is checked out.

use std::io;
use std::time::Duration;

use super::Repository;

/// How often `HEAD` is read where the system does not report changes.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Follows a working tree's branch. It has no thread or task: it works only while [`changed`](Self::changed) is awaited.
pub struct BranchWatcher {
    repository: Repository,
    branch: Option<String>,
    events: Option<Events>,
}

impl BranchWatcher {
    /// Must be called inside a Tokio runtime.
    pub fn new(repository: Repository) -> Self {
        let events = Events::new(&repository).inspect_err(|error| tracing::debug!(%error, "polling the branch")).ok();
        Self { branch: repository.branch(), repository, events }
    }

    /// The branch as last seen.
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// Waits until the branch differs from the one last seen, and gives it. Safe to cancel.
    pub async fn changed(&mut self) -> Option<String> {
        loop {
            let branch = self.repository.branch();
            if branch != self.branch {
                self.branch.clone_from(&branch);
                return branch;
            }
            match &mut self.events {
                Some(events) => {
                    if let Err(error) = events.next().await {
                        tracing::debug!(%error, "polling the branch");
                        self.events = None;
                    }
                }
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}

/// An inotify descriptor, which reads like a pipe.
#[cfg(target_os = "linux")]
struct Events(tokio::net::unix::pipe::Receiver);

#[cfg(target_os = "linux")]
impl Events {
    fn new(repository: &Repository) -> io::Result<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        // Git replaces HEAD by a rename, so the watch is on its folder.
        inotify::add_watch(&inotify, repository.git_dir(), WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE)?;
        tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(inotify).map(Self)
    }

    async fn next(&mut self) -> io::Result<()> {
        tokio::io::AsyncReadExt::read(&mut self.0, &mut [0; 4096]).await.map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
enum Events {}

#[cfg(not(target_os = "linux"))]
impl Events {
    fn new(_: &Repository) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn next(&mut self) -> io::Result<()> {
        match *self {}
    }
}
