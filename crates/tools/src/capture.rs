//! Captures output of any length in bounded memory. It keeps the start and the end, and saves long output to a file.
//!
//! Clients get the output as it arrives. The model gets it without colour codes and lines that were drawn over.

use std::borrow::Cow;
use std::io::{self, Read, Seek, Write};

use bstr::ByteSlice;
use cairn_protocol::text::{BYTES_REPLACED, decode, is_utf16};
use tempfile::NamedTempFile;

use crate::output::{self, LARGEST_FOR_HOOKS, LARGEST_SAVED};
use crate::text::redraw::{RedrawFilter, incomplete_end};
use crate::{OutputLimits, SavedOutputs, ToolResult, Truncation};

const LARGEST_REPORT: usize = 16 * 1024;
const CONTROLS_REMOVED: &str = "Colour codes and text that was drawn over are left out. `| cat -v` shows them.";

pub(crate) struct Capture {
    limits: OutputLimits,
    outputs: SavedOutputs,
    /// Each holds at least `limits.max_bytes`, if the stream is that long.
    head: Vec<u8>,
    tail: Vec<u8>,
    length: u64,
    filter: RedrawFilter,
    /// The end of what has not been reported, unfiltered. It is longer than [`LARGEST_REPORT`] if the whole of that is.
    unreported: Vec<u8>,
    /// The file for the full output, which is created when `head` is full. It is kept only if a result names it.
    saved: Option<io::Result<NamedTempFile>>,
}

impl Capture {
    pub(crate) fn new(limits: OutputLimits, outputs: SavedOutputs) -> Self {
        let (head, tail, unreported, filter) = Default::default();
        Self { limits, outputs, head, tail, length: 0, filter, unreported, saved: None }
    }

    /// Truncates a text that is already complete. Its start gets `start_quarters` fourths of the room. Blocks.
    pub(crate) fn truncate(
        text: &str,
        start_quarters: usize,
        limits: OutputLimits,
        outputs: SavedOutputs,
    ) -> ToolResult {
        let mut capture = Self::new(limits, outputs);
        capture.keep(text.as_bytes());
        capture.within_limits("", start_quarters)
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.unreported.extend_from_slice(bytes);
        if self.unreported.len() / 4 > LARGEST_REPORT {
            self.unreported.drain(..self.unreported.len() - 2 * LARGEST_REPORT);
        }
        let settled = self.filter.push(bytes);
        self.keep(&settled);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.head.len() <= self.limits.max_bytes {
            self.head.extend_from_slice(bytes);
        } else {
            self.save(bytes);
        }
        let kept = self.limits.max_bytes.max(LARGEST_REPORT);
        self.tail.extend_from_slice(bytes);
        if self.tail.len() / 4 > kept {
            self.tail.drain(..self.tail.len() - kept);
        }
        self.length += bytes.len() as u64;
    }

    fn save(&mut self, bytes: &[u8]) {
        let saved = self.saved.get_or_insert_with(|| {
            let mut file = self.outputs.create()?;
            file.write_all(&self.head).map(|()| file)
        });
        let room = LARGEST_SAVED.saturating_sub(usize::try_from(self.length).unwrap_or(usize::MAX));
        if let Ok(file) = saved
            && let Err(error) = file.write_all(&bytes[..bytes.len().min(room)])
        {
            *saved = Err(error);
        }
    }

    /// The end of what has been captured.
    pub(crate) fn end(&self) -> Cow<'_, str> {
        let mut end = self.tail.to_str_lossy();
        end.to_mut().push_str(&self.filter.unfinished().to_str_lossy());
        end
    }

    /// The text since the last call, or only its end if it is long. An incomplete character is kept for the next call.
    pub(crate) fn take_new_output(&mut self) -> String {
        let rest = self.unreported.split_off(self.unreported.len() - incomplete_end(&self.unreported));
        let new_output = std::mem::replace(&mut self.unreported, rest);
        let is_cut = new_output.len() > LARGEST_REPORT;
        let text = String::from_utf8_lossy(&new_output[new_output.len().saturating_sub(LARGEST_REPORT)..]);
        if is_cut { format!("\n[...]\n{}", text.trim_start_matches('\u{fffd}')) } else { text.into_owned() }
    }

    /// Takes everything captured so far. With `more_follows`, an incomplete character at the end stays behind.
    pub(crate) fn take(&mut self, more_follows: bool) -> Self {
        let unfinished = self.filter.flush(more_follows);
        self.keep(&unfinished);
        let mut taken = std::mem::replace(self, Self::new(self.limits, self.outputs.clone()));
        std::mem::swap(&mut self.filter, &mut taken.filter);
        taken.filter.has_removed = std::mem::take(&mut self.filter.has_removed);
        taken
    }

    /// The output as a result. Lines that say what was truncated or changed do not count towards the limits.
    pub(crate) fn finish(mut self, title: &str, truncation: Truncation) -> ToolResult {
        let unfinished = self.filter.flush(false);
        self.keep(&unfinished);
        let (has_removed, has_invalid_bytes) = (self.filter.has_removed, self.has_invalid_bytes());
        let mut result = match truncation {
            Truncation::AfterHooks if self.whole_text().is_none() => self.for_hooks(title),
            // The end gets more room, since that is where builds and tests report.
            _ => self.within_limits(title, 1),
        };
        if has_removed {
            result.add_note(CONTROLS_REMOVED);
        }
        if has_invalid_bytes && result.output.contains(char::REPLACEMENT_CHARACTER) {
            result.add_note(BYTES_REPLACED);
        }
        result
    }

    /// A character that is split where `head` ends or `tail` starts does not count.
    fn has_invalid_bytes(&self) -> bool {
        let split_at_end = if self.length > self.head.len() as u64 { incomplete_end(&self.head) } else { 0 };
        let split_at_start = self.tail.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        !self.head[..self.head.len() - split_at_end].is_utf8() || !self.tail[split_at_start..].is_utf8()
    }

    fn start(&self) -> Cow<'_, str> {
        if is_utf16(&self.head) { decode(&self.head) } else { self.head.to_str_lossy() }
    }

    /// `None` if it exceeds the limits.
    fn whole_text(&self) -> Option<Cow<'_, str>> {
        let start = self.start();
        (self.length == self.head.len() as u64 && output::head(&start, self.limits).len() == start.len())
            .then_some(start)
    }

    /// The output up to [`LARGEST_FOR_HOOKS`], and then its end. The saved file is deleted.
    fn for_hooks(mut self, title: &str) -> ToolResult {
        if let Some(Ok(file)) = &mut self.saved {
            let mut start = Vec::new();
            match file.rewind().and_then(|()| file.take(LARGEST_FOR_HOOKS as u64).read_to_end(&mut start)) {
                Ok(_) => self.head = start,
                Err(error) => tracing::warn!(%error, "a saved output could not be read back"),
            }
        }
        let mut text = self.start().into_owned();
        let missing = usize::try_from(self.length).unwrap_or(usize::MAX).saturating_sub(self.head.len());
        match self.tail.len().checked_sub(missing) {
            Some(from) => text += &self.tail[from..].to_str_lossy(),
            None => {
                let OutputLimits { max_lines, max_bytes } = self.limits;
                text += &output::not_saved_note(self.length);
                text += tail(&self.tail.to_str_lossy(), max_lines / 2, max_bytes.min(LARGEST_FOR_HOOKS) / 2);
            }
        }
        ToolResult::new(title, text)
    }

    fn within_limits(mut self, title: &str, start_quarters: usize) -> ToolResult {
        if let Some(text) = self.whole_text() {
            return ToolResult::new(title, text).with("truncated", false);
        }
        self.save(&[]);
        let (OutputLimits { max_lines, max_bytes }, start) = (self.limits, self.start().into_owned());
        let share = |limit: usize| limit / 4 * start_quarters;
        let start = output::head(&start, OutputLimits { max_lines: share(max_lines), max_bytes: share(max_bytes) });
        let end = String::from_utf8_lossy(&self.tail);
        let end = tail(&end, max_lines - start.lines().count(), max_bytes - start.len());

        let mut result = ToolResult::new(title, "").with("truncated", true);
        let whereabouts = match self.saved.map(|file| Ok::<_, io::Error>(file?.keep()?.1)).transpose() {
            Ok(path) => {
                let path = path.unwrap_or_default();
                result = result.with("outputPath", path.to_string_lossy());
                let extent = if self.length > LARGEST_SAVED as u64 { "The first 64 MB are" } else { "All of it is" };
                format!("{extent} in {}: use grep, or read with an offset", path.display())
            }
            Err(error) => format!("It could not be saved: {error}"),
        };
        let gap = if start.ends_with('\n') { "" } else { "\n" };
        result.output = format!("{start}{gap}[Output cut here: it has {} bytes. {whereabouts}.]\n{end}", self.length);
        result
    }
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
