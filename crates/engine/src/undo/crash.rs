//! What a dead process left of an undo, or of a call that was changing files.

use std::path::Path;

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Fact, Phase, Seq};
use cairn_protocol::Millis;
use cairn_workspace::snapshot::{Change, Options};

use super::watch::untracked;
use super::{others, restore, snapshots, stored, summary};
use crate::Result;
use crate::commons::Commons;
use crate::session::Log;

/// Any other tool may change files. A subagent's call counts, since its changes are logged in the parent too.
const HARMLESS_TOOLS: [&str; 10] =
    ["read", "glob", "grep", "list", "webfetch", "websearch", "todowrite", "question", "skill", "job"];

const CUT_OFF: &str = "Cairn stopped while a call ran, so some of that call's changes may not be known";

/// For the first holder of the session after the crash, once the commands that were left running have been ended.
pub(crate) fn after_crash(commons: &Commons, log: &mut Log) -> Result<()> {
    let store = commons.store()?;
    if let Some(plan) = log.state().restoring {
        let left = restore::carry_out(store, log.state(), plan)?;
        for file in &left {
            log.notify(format!("An undo that was cut off has left {} as it is: {}.", file.path, file.reason));
        }
        log.push(Some(plan), Fact::FilesRestored { left })?;
        let count = summary::count_session(store, log.state());
        summary::announce(log, count)?;
    }
    if let Some((call, since)) = changing_call(log) {
        let changes = changes_since(commons, &log.state().info.place.worktree, since).unwrap_or_else(|error| {
            tracing::warn!(%error, "the changes of an interrupted call are not known");
            Vec::new()
        });
        let facts = stored::changed(Certainty::Unattributed, &changes).into_iter().chain([untracked(CUT_OFF)]);
        log.commit(|batch| batch.push_all(Some(call), facts))?;
    }
    Ok(())
}

/// A call that was running and may have changed files, and when it started.
fn changing_call(log: &Log) -> Option<(Seq, Millis)> {
    let open = &log.state().turn.as_ref()?.step.as_ref()?.calls;
    let running = open.iter().filter(|call| call.phase == Phase::Running);
    let call = running
        .filter_map(|call| log.transcript().call(call.seq))
        .find(|call| !HARMLESS_TOOLS.contains(&&*call.made.tool))?;
    Some((call.seq, call.started?))
}

/// The cache was saved just before the last command began.
fn changes_since(commons: &Commons, worktree: &str, since: Millis) -> Result<Vec<Change>> {
    let tracker =
        snapshots::tracker(commons, Path::new(worktree), Options { watch_from: usize::MAX, ..Options::default() })?;
    if !tracker.has_cache() {
        return Ok(Vec::new());
    }
    let changes = tracker.scan(&commons.shutdown)?.changes;
    Ok(others::subtract(commons.store()?, worktree, None, since, changes)?)
}
