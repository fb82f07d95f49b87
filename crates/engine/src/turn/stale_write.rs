//! Stops the `write` tool from overwriting an edit that the model has not seen.
//!
//! The log has the hash of what a call wrote, but only the time of a read. When in doubt the write is allowed, because
//! an undo can bring the edit back.

use std::path::Path;
use std::time::UNIX_EPOCH;

use cairn_kernel::fact::{Certainty, FileChange, FileVersion, Input, ToolStatus};
use cairn_kernel::{CallRecord, MessageRecord, PartContent};
use cairn_protocol::Millis;
use cairn_tools::{Context, ToolFailure};
use cairn_workspace::blob::BlobId;
use serde_json::Value;

use crate::changes::stored;
use crate::clock::now;
use crate::session::{Claim, SessionLog};

const CHANGED: &str =
    "The file has changed since you last read or wrote it, perhaps by the user, so it was not replaced.";
/// File times come from a coarser clock than the times of calls.
const CLOCK_LAG: Millis = 10;

struct CurrentFile<'a> {
    path: &'a Path,
    modified: Millis,
    hash: String,
    context: &'a Context,
}

pub(super) async fn check(claim: &Claim, path: &Path, context: &Context) -> Result<(), ToolFailure> {
    let owned = path.to_owned();
    let look = move || {
        let modified = owned.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some((modified.as_millis().try_into().ok()?, BlobId::of(&std::fs::read(&owned).ok()?).to_string()))
    };
    let Some((modified, hash)) = context.blocking(move |_| Ok(look())).await? else { return Ok(()) };
    if (CurrentFile { path, modified, hash, context }).is_known(&claim.log()) {
        return Ok(());
    }
    Err(ToolFailure::new(CHANGED).with_hint("Read it again, and keep what you find there."))
}

impl CurrentFile<'_> {
    fn is_known(&self, log: &SessionLog) -> bool {
        let entries = log.transcript().ordered();
        let mut calls = entries.iter().flat_map(|entry| entry.calls());
        calls.any(|call| self.was_refused_by(call) || self.may_be_work_of(call)) || self.follows_from(&entries)
    }

    /// Whether the file's content results from what the model last read or wrote, plus the session's own edits.
    fn follows_from(&self, entries: &[&MessageRecord]) -> bool {
        let (mut hash, mut is_edited) = (Some(&*self.hash), false);
        for entry in entries.iter().rev() {
            let is_answered = entry.step().is_none_or(|step| step.completed.is_some());
            for call in entry.calls().collect::<Vec<_>>().into_iter().rev() {
                if let Some(change) = self.change_by(call) {
                    let is_as_left =
                        hash_of(&change.after) == hash || matches!(change.after, FileVersion::Skipped { .. });
                    if !is_as_left || *call.made.tool == *"write" {
                        return is_as_left;
                    }
                    (hash, is_edited) = (hash_of(&change.before), true);
                } else if let Some(time) = self.read_by(call).filter(|_| is_answered) {
                    return is_edited || self.modified <= time;
                }
            }
            if self.is_attached_to(entry) {
                return is_edited || self.modified <= entry.created;
            }
        }
        true
    }

    /// A write is refused only once for each change. A modification time in the future counts as the same change.
    fn was_refused_by(&self, call: &CallRecord) -> bool {
        let Some((time, outcome)) = &call.finished else { return false };
        outcome.output.starts_with(CHANGED)
            && (self.modified <= *time || self.modified > now())
            && self.is_named_by(call)
    }

    /// Whether the file changed while this command ran. The log lacks changes to ignored files, and reverted ones.
    fn may_be_work_of(&self, call: &CallRecord) -> bool {
        let Some((start, (end, _))) = call.started.zip(call.finished.as_ref()) else { return false };
        *call.made.tool == *"bash" && (start.saturating_sub(CLOCK_LAG)..=*end).contains(&self.modified)
    }

    fn change_by<'c>(&self, call: &'c CallRecord) -> Option<&'c FileChange> {
        let mut own =
            call.changes.iter().filter(|(certainty, _)| *certainty != Certainty::Unattributed).map(|it| &it.1);
        own.rfind(|change| self.context.worktree.join(stored::path(&change.path)) == self.path)
    }

    /// When this call read the file. A file tool whose change is not logged counts as a read too.
    fn read_by(&self, call: &CallRecord) -> Option<Millis> {
        let (time, outcome) = call.finished.as_ref()?;
        (outcome.status == ToolStatus::Completed && self.is_named_by(call)).then_some(*time)
    }

    fn is_named_by(&self, call: &CallRecord) -> bool {
        let arguments = call.arguments();
        let leads_here = |given: &str| self.context.resolve(given).is_ok_and(|real| real == self.path);
        // Checking for the name first avoids parsing most calls.
        self.path.file_name().is_some_and(|name| arguments.contains(&*name.to_string_lossy()))
            && serde_json::from_str::<Value>(arguments).is_ok_and(|it| it["filePath"].as_str().is_some_and(leads_here))
    }

    fn is_attached_to(&self, entry: &MessageRecord) -> bool {
        let has_its_name = |name: &str| Path::new(name).file_name() == self.path.file_name();
        entry.pieces.iter().any(|piece| match &piece.body {
            PartContent::Input(input) => {
                matches!(&**input, Input::File { filename: Some(name), .. } if has_its_name(name))
            }
            _ => false,
        })
    }
}

fn hash_of(version: &FileVersion) -> Option<&str> {
    if let FileVersion::File { blob, .. } = version { Some(blob) } else { None }
}
