//! Leaves out the instruction files that come with the result of a `read`, as those in the system prompt are.

use serde_json::Value;

use super::MARKER;

/// The key of a result's metadata that lists them.
const LOADED: &str = "loaded";
/// What they begin with, here and in opencode. A file's own lines are numbered, so they cannot look like it.
const START: &str = "\n\n<system-reminder>\nInstructions from";

/// `result` is a call's outcome, or the state of an imported one.
pub(super) fn leave_out_instructions(result: &mut Value) {
    let Some(Value::Array(loaded)) = result.get_mut("metadata").and_then(|metadata| metadata.get_mut(LOADED)) else {
        return;
    };
    // Whoever imports the share and goes on is then sent their own copy of these files.
    if !std::mem::take(loaded).is_empty()
        && let Some(Value::String(output)) = result.get_mut("output")
    {
        match output.find(START) {
            Some(start) => output.truncate(start),
            // A plugin has rewritten it, and they may be anywhere.
            None => MARKER.clone_into(output),
        }
    }
}
