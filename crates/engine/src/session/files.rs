//! Settles what a dead process left of an undo, or of a call that was changing files.

use std::path::Path;

use cairn_kernel::fact::{Certainty, FileVersion, Name};
use cairn_kernel::{Fact, Phase, Seq};
use cairn_protocol::{Millis, SessionId};
use cairn_store::{Scratch, ScratchKind, Store};
use cairn_workspace::blob::Blobs;
use cairn_workspace::snapshot::{Change, Options, PendingWrite, Skip, Version};
use serde_json::json;

use super::Log;
use crate::Result;
use crate::changes::{diff, others, restore, snapshots, stored};
use crate::commons::Commons;

/// Any other tool may change files. A subagent's call counts, since its changes are logged in the parent too.
const HARMLESS_TOOLS: [&str; 10] =
    ["read", "glob", "grep", "list", "webfetch", "websearch", "todowrite", "question", "skill", "job"];

const CUT_OFF: &str = "Cairn stopped while a call ran, so some of that call's changes may not be known";

/// For the first holder of the session after the crash, once the commands that were left running have been ended.
pub(super) fn after_crash(commons: &Commons, log: &mut Log, scratch: &[Scratch]) -> Result<()> {
    let store = commons.store()?;
    if let Some(plan) = log.state().restoring {
        let left = restore::carry_out(store, &commons.snapshots, log.state(), plan)?;
        for file in &left {
            log.notify(format!("An undo that was cut off has left {} as it is: {}.", file.path, file.reason));
        }
        log.push(Some(plan), Fact::FilesRestored { left })?;
        log.announce_count(diff::count_session(store, log.state()))?;
    }
    let calls = changing_calls(log);
    let Some(&(first, since)) = calls.first() else { return Ok(()) };
    let pending: Vec<_> = calls.iter().filter_map(|(call, _)| pending_write(store, scratch, *call)).collect();
    let has_command = pending.len() < calls.len();
    let changes = changes_since(commons, &log.state().info.place.worktree, since, pending, has_command)
        .inspect_err(|error| tracing::warn!(%error, "the changes of an interrupted call are not known"));
    let gap = (has_command || changes.is_err()).then(|| stored::untracked(CUT_OFF));
    let facts = stored::changed(Certainty::Unattributed, &changes.unwrap_or_default()).into_iter().chain(gap);
    log.commit(|batch| batch.push_all(Some(first), facts))
}

/// Notes what a file tool is about to write over. No scan could tell that afterwards of an ignored file.
pub(crate) fn note_pending_writes(
    store: &Store,
    session: &SessionId,
    call: Seq,
    pending: &[PendingWrite],
) -> Result<()> {
    let files = pending.iter().flat_map(|pending| &pending.0);
    let files: Vec<_> = files.map(|(path, version)| (stored::name(path), stored::write_one(version))).collect();
    let row = Scratch { owner: call, slot: 0, kind: ScratchKind::Files, text: format!("{}\n", json!(files)) };
    Ok(store.add_scratch(session, &[row])?)
}

fn pending_write(store: &Store, scratch: &[Scratch], call: Seq) -> Option<PendingWrite> {
    let row = scratch.iter().find(|row| row.owner == call && row.kind == ScratchKind::Files)?;
    // A call that was resumed before it started has a line for each attempt.
    let files: Vec<(Name, FileVersion)> = serde_json::from_str(row.text.lines().last()?).ok()?;
    // No event held the content, so it may have been collected.
    let if_kept = |version: Version| match version.blob() {
        Some(blob) if store.get(blob).is_err() => Skip::Unreadable.into(),
        _ => version,
    };
    let read = |(name, version): &(Name, FileVersion)| (stored::path(name), if_kept(stored::read_one(version)));
    Some(PendingWrite(files.iter().map(read).collect()))
}

/// The calls that were running and may have changed files, and when each started.
fn changing_calls(log: &Log) -> Vec<(Seq, Millis)> {
    let open = log.state().turn.iter().flat_map(|turn| &turn.step).flat_map(|step| &step.calls);
    let running = open.filter(|call| call.phase == Phase::Running).filter_map(|call| log.transcript().call(call.seq));
    let changing = running.filter(|call| !HARMLESS_TOOLS.contains(&&*call.made.tool));
    changing.filter_map(|call| Some((call.seq, call.started?))).collect()
}

fn changes_since(
    commons: &Commons,
    worktree: &str,
    since: Millis,
    pending: Vec<PendingWrite>,
    has_command: bool,
) -> Result<Vec<Change>> {
    let (store, unwatched) = (commons.store()?, Options { watch_from: usize::MAX, ..Options::default() });
    let tracker = snapshots::tracker(&commons.environment, store, Path::new(worktree), unwatched);
    let mut changes = Vec::new();
    for write in pending {
        changes.extend(tracker.after_write(write)?);
    }
    // The cache was saved just before the last command began.
    if has_command && tracker.has_cache() {
        changes.extend(tracker.scan(&commons.shutdown)?.changes);
    }
    Ok(others::subtract(store, worktree, None, since, changes)?)
}
