//! Captures output of any length in bounded memory. It keeps the start and the end, and saves long output to a file.
//!
//! Clients get the output as it arrives. The model gets it without colour codes and lines that were drawn over.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use bstr::ByteSlice;
use cairn_protocol::text::{BYTES_REPLACED, decode, is_utf16};

use crate::key_mask::KeyMask;
use crate::output::{self, LARGEST_FOR_HOOKS, LARGEST_SAVED, tail};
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
    /// An unnamed file with the whole output, which is created when `head` is full.
    whole: Option<io::Result<File>>,
    keys: KeyMask,
}

impl Capture {
    pub(crate) fn new(limits: OutputLimits, outputs: SavedOutputs, keys: KeyMask) -> Self {
        let (head, tail, unreported, filter) = Default::default();
        Self { limits, outputs, head, tail, length: 0, filter, unreported, whole: None, keys }
    }

    /// Truncates a text that is already complete. Its start gets `start_quarters` fourths of the room. Blocks.
    pub(crate) fn truncate(
        text: &str,
        start_quarters: usize,
        limits: OutputLimits,
        outputs: SavedOutputs,
    ) -> ToolResult {
        let mut capture = Self::new(limits, outputs, KeyMask::default());
        capture.keep(text.as_bytes());
        capture.within_limits("", start_quarters)
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.unreported.extend_from_slice(bytes);
        if self.unreported.len() / 4 > LARGEST_REPORT {
            self.unreported.drain(..self.unreported.len() - 2 * LARGEST_REPORT);
        }
        let settled = self.keys.push(&self.filter.push(bytes));
        self.keep(&settled);
    }

    /// Keeps what the filter and the mask have held back.
    fn flush(&mut self, more_follows: bool) {
        let rest = [self.keys.push(&self.filter.flush(more_follows)), self.keys.flush()].concat();
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.head.len() <= self.limits.max_bytes {
            self.head.extend_from_slice(bytes);
        } else {
            self.write_to_file(bytes);
        }
        let kept = self.limits.max_bytes.max(LARGEST_REPORT);
        self.tail.extend_from_slice(bytes);
        if self.tail.len() / 4 > kept {
            self.tail.drain(..self.tail.len() - kept);
        }
        self.length += bytes.len() as u64;
    }

    fn write_to_file(&mut self, bytes: &[u8]) {
        let saved = self.whole.get_or_insert_with(|| {
            let mut file = self.outputs.unnamed_file()?;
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
        end.to_mut().extend([self.keys.held().to_str_lossy(), self.filter.unfinished().to_str_lossy()]);
        end
    }

    /// The text since the last call, or only its end if it is long. An incomplete character is kept for the next call.
    pub(crate) fn take_new_output(&mut self) -> String {
        let rest = self.unreported.split_off(self.unreported.len() - incomplete_end(&self.unreported));
        let new_output = std::mem::replace(&mut self.unreported, rest);
        let text = self.keys.apply(new_output.to_str_lossy().into_owned());
        match text.len().checked_sub(LARGEST_REPORT) {
            Some(excess @ 1..) => format!("\n[...]\n{}", &text[text.ceil_char_boundary(excess)..]),
            _ => text,
        }
    }

    /// Takes everything captured so far. With `more_follows`, an incomplete character at the end stays behind.
    pub(crate) fn take(&mut self, more_follows: bool) -> Self {
        self.flush(more_follows);
        let mut taken = std::mem::replace(self, Self::new(self.limits, self.outputs.clone(), self.keys.clone()));
        std::mem::swap(&mut self.filter, &mut taken.filter);
        taken.filter.has_removed = std::mem::take(&mut self.filter.has_removed);
        taken
    }

    /// The output as a result. Lines that say what was truncated or changed do not count towards the limits.
    pub(crate) fn finish(mut self, title: &str, truncation: Truncation) -> ToolResult {
        self.flush(false);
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

    fn start(&self) -> String {
        // The mask of the stream does not recognise a key in UTF-16.
        if is_utf16(&self.head) {
            self.keys.apply(decode(&self.head).into_owned())
        } else {
            self.head.to_str_lossy().into_owned()
        }
    }

    /// `None` if it exceeds the limits.
    fn whole_text(&self) -> Option<String> {
        let start = (self.length == self.head.len() as u64).then(|| self.start())?;
        (output::head(&start, self.limits).len() == start.len()).then_some(start)
    }

    /// The whole output, or its ends if it is longer than [`LARGEST_FOR_HOOKS`]. Nothing is saved.
    fn for_hooks(mut self, title: &str) -> ToolResult {
        if let Some(Ok(file)) = &mut self.whole {
            // It reads a little more, so that the cut can be made at the end of a line.
            let (mut start, length) = (Vec::new(), (LARGEST_FOR_HOOKS + LARGEST_REPORT) as u64);
            match file.rewind().and_then(|()| file.take(length).read_to_end(&mut start)) {
                Ok(_) => self.head = start,
                Err(error) => tracing::warn!(%error, "a long output could not be read back"),
            }
        }
        let missing = usize::try_from(self.length).unwrap_or(usize::MAX).saturating_sub(self.head.len());
        let text = match self.tail.len().checked_sub(missing) {
            Some(from) => {
                self.head.extend_from_slice(&self.tail[from..]);
                self.start()
            }
            None => output::ends_for_hooks(&self.start(), &self.tail.to_str_lossy()),
        };
        ToolResult::new(title, text)
    }

    /// Saves the whole output where the model can read it.
    fn save(&mut self) -> io::Result<PathBuf> {
        let whole = self.whole.take().transpose()?;
        self.outputs.save(|file| match whole {
            Some(mut whole) => whole.rewind().and_then(|()| io::copy(&mut whole, file)).map(drop),
            None => file.write_all(&self.head),
        })
    }

    fn within_limits(mut self, title: &str, start_quarters: usize) -> ToolResult {
        if let Some(text) = self.whole_text() {
            return ToolResult::new(title, text).with("truncated", false);
        }
        let (OutputLimits { max_lines, max_bytes }, start) = (self.limits, self.start());
        let share = |limit: usize| limit / 4 * start_quarters;
        let start = output::head(&start, OutputLimits { max_lines: share(max_lines), max_bytes: share(max_bytes) });
        let end = self.tail.to_str_lossy().into_owned();
        let end = tail(&end, max_lines - start.lines().count(), max_bytes - start.len());

        let mut result = ToolResult::new(title, "").with("truncated", true);
        let whereabouts = match self.save() {
            Ok(path) => {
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
