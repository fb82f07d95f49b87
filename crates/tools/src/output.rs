//! Truncates tool results to the output limits, and saves the full output in a file.

use std::io::{self, Write};

use crate::{SavedOutputs, ToolResult};

pub(crate) const LARGEST_SAVED: usize = 64 << 20;

/// How much of one result the model is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimits {
    pub max_lines: usize,
    pub max_bytes: usize,
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self { max_lines: 2000, max_bytes: 50 * 1024 }
    }
}

/// The start of `text` that fits, ending with a whole line where there is one.
pub(crate) fn head(text: &str, limits: OutputLimits) -> &str {
    let mut end = 0;
    for line in text.split_inclusive('\n').take(limits.max_lines) {
        if end + line.len() > limits.max_bytes {
            // Dropping a long line whole would waste most of the room.
            if end < limits.max_bytes / 2 {
                end = text.floor_char_boundary(limits.max_bytes);
            }
            break;
        }
        end += line.len();
    }
    &text[..end]
}

/// Sets `truncated` for a result that lacks some items, without exempting its output from the limits.
pub(crate) fn mark_incomplete(result: ToolResult, is_incomplete: bool, limits: OutputLimits) -> ToolResult {
    let fits = head(&result.output, limits).len() == result.output.len();
    if is_incomplete && fits { result.with("truncated", true) } else { result }
}

/// Cuts the output to `limits`, and saves the whole of it.
pub(crate) async fn bound(mut result: ToolResult, limits: OutputLimits, outputs: &SavedOutputs) -> ToolResult {
    // Some providers refuse an empty result.
    if result.output.trim().is_empty() {
        result.output = "(no output)".to_owned();
    }
    if result.metadata.contains_key("truncated") {
        return result;
    }
    let kept = head(&result.output, limits);
    if kept.len() == result.output.len() {
        return result.with("truncated", false);
    }
    let kept = kept.to_owned();
    let whole = std::mem::take(&mut result.output);
    let cut = format!("{kept}\n[Output cut after {} of {} bytes.", kept.len(), whole.len());
    let extent = if whole.len() > LARGEST_SAVED { "The first 64 MB are" } else { "All of it is" };
    let outputs = outputs.clone();
    let saved = tokio::task::spawn_blocking(move || {
        let (mut file, path) = outputs.create()?;
        file.write_all(&whole.as_bytes()[..whole.floor_char_boundary(LARGEST_SAVED)]).map(|()| path)
    });
    match saved.await.unwrap_or_else(|error| Err(io::Error::other(error))) {
        Ok(path) => {
            result.output = format!("{cut} {extent} in {}: use grep, or read with an offset.]", path.display());
            result = result.with("outputPath", path.to_string_lossy());
        }
        Err(error) => result.output = format!("{cut} The rest could not be saved: {error}.]"),
    }
    result.with("truncated", true)
}
