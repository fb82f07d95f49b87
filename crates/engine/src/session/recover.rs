//! Recovers a session whose process died during a turn, a job or an undo.

use std::collections::BTreeMap;

use cairn_kernel::fact::{JobEnding, TextBlock};
use cairn_kernel::{Fact, UnloggedOutput};
use cairn_protocol::{EventKind, SessionStatus};
use cairn_store::{FolderLocation, Scratch, ScratchKind};

use super::SessionLog;
use super::live::{process_id, tail};
use crate::Result;
use crate::changes::interrupted::{self, Resumed};
use crate::changes::{count, history};

impl SessionLog {
    /// Call this right after taking the session's lock: any unfinished work then belongs to a process that died.
    pub(super) fn recover(&mut self) -> Result<()> {
        for (call, job) in self.state.running_jobs.clone() {
            let text = format!("Job {job} is gone, and how it ended is not known.").into();
            let ending = JobEnding { job, exit: None, text, stopped: false, output: String::new() };
            self.push(Some(call), Fact::JobEnded(ending))?;
        }
        if !self.state.is_open() {
            return Ok(());
        }
        let scratch = self.shared.store()?.scratch(self.id())?;
        for row in scratch.iter().filter(|row| row.kind == ScratchKind::Process) {
            for process in row.text.lines().filter_map(process_id) {
                process.end_if_same();
            }
        }
        self.finish_restoring()?;
        self.live = Default::default();
        self.commit(|batch| batch.interrupt(unlogged(scratch)))?;
        // Clients that followed the process that died still show the session as busy.
        let session_id = self.id().clone();
        let status = EventKind::SessionStatus { session_id: session_id.clone(), status: SessionStatus::Idle };
        self.publish([status, EventKind::SessionIdle { session_id }]);
        Ok(())
    }

    /// Finishes an undo that the crash interrupted.
    fn finish_restoring(&mut self) -> Result<()> {
        let (Some(plan), shared) = (self.state.restoring, self.shared.clone()) else { return Ok(()) };
        let store = shared.store()?;
        let folder = match store.locate(self.id(), shared.environment.cwd())? {
            Some(FolderLocation::Moved { to, .. }) => Some(to),
            Some(FolderLocation::Replaced(_) | FolderLocation::Missing(_)) => None,
            Some(FolderLocation::InPlace) | None => Some(history::root(&self.state)),
        };
        let left = interrupted::finish(store, &self.state, &shared.environment, plan, folder.as_deref())?;
        self.push(Some(plan), Fact::FilesRestored { left, unreported: true })?;
        Resumed::unreported(store, &self.state)?.iter().flat_map(Resumed::notices).for_each(|it| self.notify(it));
        let count = count::of_session(store, &self.state, &mut self.counts);
        self.announce_count(count)
    }
}

fn unlogged(mut scratch: Vec<Scratch>) -> UnloggedOutput {
    scratch.sort_by_key(|row| row.slot);
    let (mut passages, mut output) = (Vec::new(), BTreeMap::new());
    for Scratch { owner, slot, kind, text } in scratch {
        let passage = || TextBlock { index: slot, text: text.as_str().into(), span: [0, 0], opaque: None };
        match kind {
            ScratchKind::Text => passages.push(Fact::Said(passage())),
            ScratchKind::Reasoning => passages.push(Fact::Thought(passage())),
            ScratchKind::Output => drop(output.insert(owner, tail(&text).to_owned())),
            ScratchKind::Process => {}
        }
    }
    UnloggedOutput { passages, output }
}
