//! Decides whose a change is, from what was running when a scan found it.

use std::collections::{BTreeSet, HashMap};

use cairn_protocol::SessionId;
use cairn_workspace::snapshot::{Change, net};

/// The time in which one command runs. Later ones have higher numbers.
pub(crate) type Window = u64;

#[derive(Default)]
pub(super) struct Books {
    newest: Window,
    open: BTreeSet<Window>,
    /// Found while commands ran, each with the newest window of that moment. The first of them to close takes it.
    unclaimed: Vec<(Window, Change)>,
    jobs: HashMap<SessionId, Jobs>,
}

#[derive(Default)]
struct Jobs {
    running: BTreeSet<String>,
    changes: Vec<Change>,
}

impl Books {
    /// Whether a change found now would be anyone's but the user's.
    pub(super) fn is_watching(&self) -> bool {
        !self.open.is_empty() || self.jobs.values().any(|jobs| !jobs.running.is_empty())
    }

    pub(super) fn enter(&mut self, changes: Vec<Change>) {
        if !self.open.is_empty() {
            self.unclaimed.extend(changes.into_iter().map(|change| (self.newest, change)));
            return;
        }
        for jobs in self.jobs.values_mut().filter(|jobs| !jobs.running.is_empty()) {
            jobs.changes = net(jobs.changes.iter().chain(&changes));
        }
    }

    pub(super) fn open(&mut self) -> Window {
        self.newest += 1;
        self.open.insert(self.newest);
        self.newest
    }

    /// Gives the window's changes, oldest first.
    pub(super) fn close(&mut self, window: Window) -> Vec<Change> {
        if !self.open.remove(&window) {
            return Vec::new();
        }
        self.unclaimed.extract_if(.., |(newest, _)| *newest >= window).map(|(_, change)| change).collect()
    }

    pub(super) fn job_started(&mut self, session: &SessionId, job: &str) {
        self.jobs.entry(session.clone()).or_default().running.insert(job.to_owned());
    }

    pub(super) fn job_ended(&mut self, session: &SessionId, job: &str) {
        if let Some(jobs) = self.jobs.get_mut(session) {
            jobs.running.remove(job);
        }
    }

    pub(super) fn has_jobs(&self, session: &SessionId) -> bool {
        self.jobs.contains_key(session)
    }

    /// What changed between calls while the session's jobs ran.
    pub(super) fn take_from_jobs(&mut self, session: &SessionId) -> Vec<Change> {
        let changes = self.jobs.get_mut(session).map(|jobs| std::mem::take(&mut jobs.changes));
        self.jobs.retain(|_, jobs| !jobs.running.is_empty() || !jobs.changes.is_empty());
        changes.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use cairn_workspace::snapshot::Version;

    use super::*;

    fn made(name: &str) -> Vec<Change> {
        vec![Change { path: name.into(), before: Version::Absent, after: Version::Directory { mode: 0o755 } }]
    }

    #[test]
    fn a_change_goes_to_one_command_that_was_running() {
        let mut books = Books::default();
        books.enter(made("before both"));
        let long = books.open();
        books.enter(made("before the short one"));
        let short = books.open();
        books.enter(made("during both"));
        assert_eq!(books.close(short), made("during both"));
        assert_eq!(books.close(long), made("before the short one"));
        assert!(!books.is_watching());
    }
}
