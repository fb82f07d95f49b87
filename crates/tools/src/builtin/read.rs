use std::io::{self, BufRead, BufReader, ErrorKind, Read as _};
use std::path::Path;

use bstr::ByteSlice;
use cairn_protocol::text::{BYTES_REPLACED, is_utf16};
use cairn_workspace::file;
use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::files::excerpt::{self, LONGEST_LINE};
use crate::files::{Target, missing};
use crate::{Context, Footprint, OutputLimits, Prepared, Tool, ToolFailure, ToolResult, media, output, text};

/// The lines of a larger file are not counted to its end.
const LARGEST_COUNTED: u64 = 32 << 20;
const LARGEST_MEDIA: u64 = 20 << 20;
const MOST_ENTRIES: usize = 200_000;
const PREVIEW: OutputLimits = OutputLimits { max_lines: 5, max_bytes: 300 };

pub(super) struct Read;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Args {
    file_path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Most lines (default 2000)
    limit: Option<usize>,
}

impl Tool for Read {
    type Args = Args;

    fn name(&self) -> &str {
        "read"
    }

    fn description(&self) -> &str {
        include_str!("read.md")
    }

    fn footprint(&self, args: &Args, context: &Context) -> Footprint {
        Target::reading(&args.file_path, context)
    }

    async fn prepare(&self, args: Args, context: &Context) -> Result<Prepared, ToolFailure> {
        let target = Target::new(&args.file_path, context)?;
        Ok(Prepared::new(target.read_needs(context), async move |context| {
            let path = target.real.clone();
            let mut result = context.blocking(move |context| read(&target, &args, context)).await?;
            let mut loaded = Vec::new();
            for found in context.cancellable(context.host.instructions_for(&path)).await? {
                let (from, text) = (found.path.to_string_lossy().into_owned(), found.text.trim_end());
                result.output +=
                    &format!("\n\n<system-reminder>\nInstructions from {from}:\n{text}\n</system-reminder>");
                loaded.push(from);
            }
            Ok(result.with("loaded", loaded))
        }))
    }
}

fn read(target: &Target, args: &Args, context: &Context) -> Result<ToolResult, ToolFailure> {
    target.require_unmoved()?;
    let path = &target.real;
    let failed = |error: io::Error| match error.kind() {
        _ if context.cancel.is_cancelled() => ToolFailure::cancelled(),
        ErrorKind::NotFound => missing(path, context),
        _ => ToolFailure::io("read", path, &error),
    };
    let mut page = Page::new(args, context.limits);
    if path.is_dir() {
        return list(path, &mut page).map_err(failed).and_then(|()| page.into_listing(path, context));
    }
    let file = file::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let start = reader.fill_buf().map_err(failed)?;
    if let Some(mime) = media::sniff(start) {
        let content = file::read(path, LARGEST_MEDIA).map_err(failed)?.ok_or_else(|| missing(path, context))?;
        let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
        return Ok(media::result(context.relative(path), mime, &content, name));
    }
    if is_utf16(start) {
        page.encoding_note = Some("The file is encoded as UTF-16, so edit and write cannot change it.".to_owned());
    }
    // Only UTF-16 is converted here. Other bytes pass through, so that `scan` can tell if they are invalid.
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut sample = Vec::new();
    let mut decoded = BufReader::new(decoded);
    decoded.by_ref().take(text::SAMPLE as u64).read_to_end(&mut sample).map_err(failed)?;
    text::require_text(&sample)?;
    scan(&mut sample.as_slice().chain(decoded), &mut page, size <= LARGEST_COUNTED, context).map_err(failed)?;
    page.into_text(path, context)
}

fn list(folder: &Path, page: &mut Page) -> io::Result<()> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let slash = if entry.path().is_dir() { "/" } else { "" };
        names.push(format!("{}{slash}", entry.file_name().to_string_lossy()));
        if names.len() > MOST_ENTRIES {
            return Err(io::Error::other(format!("it has more than {MOST_ENTRIES} entries")));
        }
    }
    names.sort();
    names.into_iter().for_each(|name| page.offer(|_| name));
    Ok(())
}

fn scan(reader: &mut impl BufRead, page: &mut Page, counts_all: bool, context: &Context) -> io::Result<()> {
    let mut line = Vec::new();
    while next_line(reader, &mut line, context)? {
        let (bytes, shown_before) = (ByteSlice::lines(line.as_slice()).next().unwrap_or_default(), page.shown);
        page.offer(|number| format!("{number}: {}", excerpt::shown_line(bytes)));
        if page.shown > shown_before && page.encoding_note.is_none() && shows_invalid_bytes(bytes) {
            page.encoding_note = Some(format!("{BYTES_REPLACED} To read them, use a command such as iconv."));
        }
        if page.is_full {
            page.is_counted = counts_all;
            page.seen += if counts_all { count_lines(reader)? } else { 0 };
            break;
        }
    }
    Ok(())
}

fn count_lines(reader: &mut impl BufRead) -> io::Result<usize> {
    let (mut count, mut is_in_line) = (0, false);
    loop {
        let ahead = reader.fill_buf()?;
        let Some(last) = ahead.last() else { return Ok(count + usize::from(is_in_line)) };
        is_in_line = *last != b'\n';
        count += memchr::memchr_iter(b'\n', ahead).count();
        let length = ahead.len();
        reader.consume(length);
    }
}

/// What lies beyond the part that is shown does not count, since a character may have been split there.
fn shows_invalid_bytes(line: &[u8]) -> bool {
    line.to_str().is_err_and(|error| line[..error.valid_up_to()].chars().count() < LONGEST_LINE)
}

/// Keeps only as much of a line as can be shown, however long it is.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>, context: &Context) -> io::Result<bool> {
    line.clear();
    reader.by_ref().take(4 * (LONGEST_LINE as u64 + 1)).read_until(b'\n', line)?;
    let mut has_ended = line.ends_with(b"\n");
    loop {
        if context.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        if has_ended {
            return Ok(!line.is_empty());
        }
        let ahead = reader.fill_buf()?;
        let (newline, length) = (ahead.find_byte(b'\n'), ahead.len());
        has_ended = newline.is_some() || length == 0;
        reader.consume(newline.map_or(length, |at| at + 1));
    }
}

/// The lines or entries that were asked for and fit.
struct Page {
    first: usize,
    limits: OutputLimits,
    body: String,
    shown: usize,
    seen: usize,
    /// Whether any line after the page was left out.
    is_full: bool,
    is_counted: bool,
    /// Set for a file that is not UTF-8.
    encoding_note: Option<String>,
}

impl Page {
    fn new(args: &Args, limits: OutputLimits) -> Self {
        let max_lines = args.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX).min(limits.max_lines);
        let (first, limits) = (args.offset.unwrap_or(1).max(1), OutputLimits { max_lines, ..limits });
        Self {
            first,
            limits,
            body: String::new(),
            shown: 0,
            seen: 0,
            is_full: false,
            is_counted: true,
            encoding_note: None,
        }
    }

    fn offer(&mut self, render: impl FnOnce(usize) -> String) {
        self.seen += 1;
        if self.seen < self.first || self.is_full {
            return;
        }
        let line = render(self.seen);
        self.is_full = self.shown > 0
            && (self.shown >= self.limits.max_lines || self.body.len() + line.len() >= self.limits.max_bytes);
        if !self.is_full {
            self.body.extend([&line, "\n"]);
            self.shown += 1;
        }
    }

    fn last(&self) -> usize {
        self.first - 1 + self.shown
    }

    fn into_text(self, path: &Path, context: &Context) -> Result<ToolResult, ToolFailure> {
        let mut display = json!({
            "type": "file", "path": path.to_string_lossy(), "lineStart": self.first, "lineEnd": self.last(),
            "truncated": self.is_full,
        });
        if self.is_counted {
            display["totalLines"] = self.seen.into();
        }
        Ok(self.result(path, ["file", "content", "lines"], context)?.with("display", display))
    }

    fn into_listing(self, path: &Path, context: &Context) -> Result<ToolResult, ToolFailure> {
        let display = json!({
            "type": "directory", "path": path.to_string_lossy(), "offset": self.first, "totalEntries": self.seen,
            "truncated": self.is_full,
        });
        Ok(self.result(path, ["directory", "entries", "entries"], context)?.with("display", display))
    }

    fn result(&self, path: &Path, [kind, tag, items]: [&str; 3], context: &Context) -> Result<ToolResult, ToolFailure> {
        let (first, last, seen) = (self.first, self.last(), self.seen);
        if first > seen.max(1) {
            return Err(ToolFailure::new(format!("offset {first} is past the end: the {kind} has {seen} {items}.")));
        }
        let total = if self.is_counted { format!(" of {seen}") } else { String::new() };
        let footer = match seen {
            0 => format!("The {kind} is empty."),
            _ if self.is_full => format!("Showing {items} {first}-{last}{total}. Continue with offset={}.", last + 1),
            _ => format!("End of {kind}: {seen} in all."),
        };
        let footer = self.encoding_note.iter().fold(footer, |footer, note| format!("{footer} {note}"));
        let (name, body) = (path.display(), &self.body);
        let output = format!("<path>{name}</path>\n<type>{kind}</type>\n<{tag}>\n{body}\n({footer})\n</{tag}>");
        let unnumbered = |line| str::split_once(line, ": ").filter(|_| kind == "file").map_or(line, |(_, text)| text);
        let preview: Vec<_> = output::head(body, PREVIEW).lines().map(unnumbered).collect();
        let result = ToolResult::new(context.relative(path), output);
        Ok(result.with("preview", preview.join("\n")).with("truncated", self.is_full))
    }
}
