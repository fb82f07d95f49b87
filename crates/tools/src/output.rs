//! Truncates tool results to the output limits, and saves the full output in a file.

use std::io::{self, Write};

use crate::{SavedOutputs, ToolResult};

pub(crate) const LARGEST_SAVED: usize = 64 << 20;
/// How much of the start of an output hooks get.
pub(crate) const LARGEST_FOR_HOOKS: usize = 1 << 20;
pub(crate) const LEFT_OUT: &str = "The middle of this output is left out and is not saved, since hooks check only 1 MB";
/// A cut is moved by at most this many bytes to avoid splitting a word, which could be a secret.
const LONGEST_SECRET: usize = 4096;

/// When a long output is truncated and saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Truncation {
    #[default]
    Immediate,
    /// Hooks may remove secrets from the output, so they get it first. The caller then calls `truncate_after_hooks`.
    AfterHooks,
}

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

/// The end of `text` that fits, beginning with a whole line unless that would waste most of the room.
pub(crate) fn tail(text: &str, max_lines: usize, max_bytes: usize) -> &str {
    let mut length = 0;
    for line in text.split_inclusive('\n').rev().take(max_lines) {
        if length + line.len() > max_bytes {
            if length < max_bytes / 2 {
                return &text[text.ceil_char_boundary(text.len() - max_bytes)..];
            }
            break;
        }
        length += line.len();
    }
    &text[text.len() - length..]
}

/// Sets `truncated` for a result that lacks some items, without exempting its output from the limits.
pub(crate) fn mark_incomplete(result: ToolResult, is_incomplete: bool, limits: OutputLimits) -> ToolResult {
    let fits = head(&result.output, limits).len() == result.output.len();
    if is_incomplete && fits { result.with("truncated", true) } else { result }
}

/// Some providers refuse an empty result.
pub(crate) fn fill_if_empty(result: &mut ToolResult) {
    if result.output.trim().is_empty() {
        result.output = "(no output)".to_owned();
    }
}

/// What hooks get of an output that is too long for them. It is cut between lines or words, so that no secret is split.
pub(crate) fn ends_for_hooks<'a>(start: &'a str, end: &'a str) -> String {
    let is_in_word = |character: char| !character.is_whitespace() && !"\"',".contains(character);
    let start = head(start, OutputLimits { max_lines: usize::MAX, max_bytes: LARGEST_FOR_HOOKS });
    // This leaves out the first line of `end`, which may be incomplete.
    let end = tail(end, usize::MAX, end.len().saturating_sub(1).min(LARGEST_FOR_HOOKS / 4));
    // `head` and `tail` cut inside a very long line, so the word at each cut is dropped.
    let or_uncut =
        |whole: &'a str, trimmed: &'a str| if whole.len() - trimmed.len() > LONGEST_SECRET { whole } else { trimmed };
    let (start, end) =
        (or_uncut(start, start.trim_end_matches(is_in_word)), or_uncut(end, end.trim_start_matches(is_in_word)));
    format!("{start}{}[{LEFT_OUT}]\n{end}", if start.ends_with('\n') { "" } else { "\n" })
}

/// Cuts the output to the limits, and saves the whole of it.
pub(crate) async fn bound(
    mut result: ToolResult,
    limits: OutputLimits,
    truncation: Truncation,
    outputs: &SavedOutputs,
) -> ToolResult {
    fill_if_empty(&mut result);
    if result.metadata.contains_key("truncated") {
        return result;
    }
    let kept = head(&result.output, limits);
    if kept.len() == result.output.len() {
        return result.with("truncated", false);
    }
    if truncation == Truncation::AfterHooks {
        // A command's output has been cut by `ends_for_hooks` already. This margin keeps it from being cut again.
        if result.output.len() > LARGEST_FOR_HOOKS * 3 / 2 {
            result.output = ends_for_hooks(&result.output, &result.output);
        }
        return result;
    }
    let kept = kept.to_owned();
    let whole = std::mem::take(&mut result.output);
    let cut = format!("{kept}\n[Output cut after {} of {} bytes.", kept.len(), whole.len());
    let extent = if whole.len() > LARGEST_SAVED { "The first 64 MB are" } else { "All of it is" };
    let outputs = outputs.clone();
    let saved = tokio::task::spawn_blocking(move || {
        outputs.save(|file| file.write_all(&whole.as_bytes()[..whole.floor_char_boundary(LARGEST_SAVED)]))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_get_no_part_of_a_word_from_a_long_line() {
        for offset in 0..8 {
            let line = " ".repeat(offset) + &"secret1 ".repeat(300_000) + &" ".repeat(offset);
            let kept = ends_for_hooks(&line, &line);
            let [start, _note, end] = kept.lines().collect::<Vec<_>>()[..] else { panic!("{offset}") };
            assert!(start.len() > LARGEST_FOR_HOOKS - 8 && !end.is_empty());
            assert!(start.split_whitespace().chain(end.split_whitespace()).all(|word| word == "secret1"));
        }
        let word = "x".repeat(2 * LARGEST_FOR_HOOKS);
        assert!(ends_for_hooks(&word, &word).len() > LARGEST_FOR_HOOKS);
    }
}
