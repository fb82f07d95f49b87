//! Truncates a result whose whole output the hooks had to see first.

use crate::capture::Capture;
use crate::output::{LEFT_OUT, fill_if_empty};
use crate::{Context, ToolResult};

/// Keeps the start and the end of the output, since a result's notes are at its end. For a command the end gets three
/// quarters of the room, and for any other tool the start does.
pub async fn truncate_after_hooks(mut result: ToolResult, is_of_command: bool, context: &Context) -> ToolResult {
    fill_if_empty(&mut result);
    if result.metadata.contains_key("truncated") {
        return result;
    }
    let (whole, limits, outputs) = (std::mem::take(&mut result.output), context.limits, context.saved_outputs.clone());
    let truncate = move || {
        let mut truncated = Capture::truncate(&whole, if is_of_command { 1 } else { 3 }, limits, outputs);
        // Otherwise the model would take the saved file for the whole output.
        if whole.contains(LEFT_OUT) && !truncated.output.contains(LEFT_OUT) {
            truncated.add_note(LEFT_OUT);
        }
        truncated
    };
    let truncated = tokio::task::spawn_blocking(truncate).await;
    let truncated = truncated.unwrap_or_else(|error| ToolResult::new("", format!("[The output is lost: {error}.]")));
    result.metadata.extend(truncated.metadata);
    ToolResult { output: truncated.output, ..result }
}
