//! Keeps `write` from replacing an edit that the model has not seen.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cairn_kernel::Call;
use cairn_kernel::fact::{Certainty, ToolStatus};
use cairn_tools::{Context, ToolFailure};
use serde_json::Value;

use crate::changes::stored;
use crate::session::Log;

const CHANGED: &str =
    "The file has changed since you last read or wrote it, perhaps by the user, so it was not replaced.";

/// Refuses only once in a row, since the file system's clock may be wrong.
pub(super) fn check(log: &Log, file: &Path, context: &Context) -> Result<(), ToolFailure> {
    let Ok(modified) = file.metadata().and_then(|it| it.modified()) else { return Ok(()) };
    for entry in log.transcript().ordered().into_iter().rev() {
        let calls = entry.calls().filter(|call| has_changed(call, file, context) || names(call, file, context));
        let outcomes = calls.filter_map(|call| call.finished.as_ref());
        let telling = outcomes.filter(|(_, it)| it.status == ToolStatus::Completed || it.output.starts_with(CHANGED));
        let Some((time, outcome)) = telling.max_by_key(|(time, _)| *time) else { continue };
        // A call's time is rounded down.
        let is_newer = modified > UNIX_EPOCH + Duration::from_millis(time.saturating_add(1));
        if is_newer && outcome.status == ToolStatus::Completed {
            return Err(ToolFailure::new(CHANGED).with_hint("Read it again, and keep what you find there."));
        }
        break;
    }
    Ok(())
}

fn has_changed(call: &Call, file: &Path, context: &Context) -> bool {
    let own = call.changes.iter().filter(|(certainty, _)| *certainty != Certainty::Unattributed);
    own.map(|(_, change)| context.worktree.join(stored::path(&change.path))).any(|changed| changed == file)
}

fn names(call: &Call, file: &Path, context: &Context) -> bool {
    let arguments = &call.made.arguments;
    // Most calls need not be parsed.
    file.file_name().is_some_and(|name| arguments.contains(&*name.to_string_lossy()))
        && serde_json::from_str::<Value>(arguments).is_ok_and(|it| {
            it["filePath"].as_str().is_some_and(|given| context.resolve(given).is_ok_and(|it| it == file))
        })
}
