//! Logs as they are read, sent and archived: an event a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use cairn_kernel::{Batch, Event, Fact, Seq, State};
use cairn_protocol::{Millis, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::codec::from_json;

const LONGEST_LINE: u64 = 256 << 20;
const DEEPEST_NESTING: usize = 160;

/// The last millisecond of the year 9999.
pub const LATEST_TIME: Millis = 253_402_300_799_999;

/// A log that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct BadLine {
    pub line: usize,
    pub cause: String,
}

#[derive(Debug, Default)]
pub struct Logs {
    /// Each session's whole log and final state, in order of appearance, ready for `Store::append_all`.
    pub sessions: Vec<Batch>,
    /// The number of the last line, if it was cut off and is left out.
    pub torn_line: Option<usize>,
}

/// An event in the shape of its line, for any serialiser.
pub fn line(event: &Event) -> impl Serialize {
    #[derive(Serialize)]
    struct Line<'a> {
        seq: Seq,
        id: String,
        parent: Option<String>,
        session: &'a SessionId,
        time: Millis,
        #[serde(flatten)]
        fact: &'a Fact,
    }
    let Event { session, seq, time, fact, .. } = event;
    Line { seq: *seq, id: event.id(), parent: event.parent_id(), session, time: *time, fact }
}

pub fn write(out: &mut impl Write, event: &Event) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &line(event))?;
    out.write_all(b"\n")
}

/// Reads the logs of any number of sessions. Each must be whole from its first event.
pub fn read(input: impl BufRead) -> Result<Logs, BadLine> {
    read_with(input, |_| Ok(()))
}

/// The type of an archive's lines that carry a file's content, and are no events.
pub(crate) const FILE_CONTENT: &str = "file_content";

#[derive(Deserialize)]
struct Typed<'a> {
    r#type: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

pub(crate) fn read_with(
    mut input: impl BufRead,
    mut on_file: impl FnMut(&str) -> Result<(), String>,
) -> Result<Logs, BadLine> {
    let (mut logs, mut places) = (Logs::default(), HashMap::new());
    for line in 1.. {
        let bad = |cause: String| BadLine { line, cause };
        let mut bytes = Vec::new();
        match (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(length) if length as u64 == LONGEST_LINE => return Err(bad("it is longer than 256 MB".into())),
            Ok(_) => {}
            Err(error) => return Err(bad(error.to_string())),
        }
        let is_last = !bytes.ends_with(b"\n");
        let json = prepare(&mut bytes).map_err(bad)?;
        match serde_json::from_slice::<Typed<'_>>(json) {
            _ if json.is_empty() => {}
            Ok(Typed { r#type, data: Some(data) }) if r#type == FILE_CONTENT => on_file(data.get()).map_err(bad)?,
            Ok(_) => parse_prepared(json).and_then(|event| logs.add(event, &mut places)).map_err(bad)?,
            Err(error) if error.is_eof() && is_last => logs.torn_line = Some(line),
            Err(error) => return Err(bad(without_line(&error))),
        }
    }
    Ok(logs)
}

/// Reads one event, wherever it stands in its log.
pub fn parse(json: &str) -> Result<Event, String> {
    parse_prepared(prepare(&mut json.as_bytes().to_vec())?)
}

/// Reads JSON of any number of lines as tolerantly as a log: with a BOM, or with half a surrogate pair.
pub fn parse_document(mut json: Vec<u8>) -> Result<serde_json::Value, String> {
    prepare(&mut json)?;
    let mut reader = serde_json::Deserializer::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json));
    // `prepare` has bounded the nesting.
    reader.disable_recursion_limit();
    let value = Deserialize::deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    value.map_err(|error| format!("it is not valid JSON: {error}"))
}

fn parse_prepared(json: &[u8]) -> Result<Event, String> {
    #[derive(Deserialize)]
    struct Head {
        seq: Seq,
        parent: Option<String>,
        session: SessionId,
        time: Millis,
    }
    let Head { seq, parent, session, time } = from_json(json).map_err(|error| without_line(&error))?;
    let fact = from_json(json).map_err(|error| without_line(&error))?;
    if time > LATEST_TIME {
        return Err(format!("{time} is not a time in milliseconds"));
    }
    let mut event = Event { session, seq, time, parent: None, fact };
    // A first event's parent is in another session, and its fact says which.
    if let Some(parent) = parent.filter(|_| !matches!(event.fact, Fact::SessionCreated(_))) {
        event.parent = parent.rsplit('_').next().and_then(|seq| seq.parse().ok()).filter(|parent| *parent < seq);
        if event.parent_id().as_ref() != Some(&parent) {
            return Err(format!("the parent {parent:?} is not an earlier event of this session"));
        }
    }
    Ok(event)
}

impl Logs {
    fn add(&mut self, event: Event, places: &mut HashMap<SessionId, usize>) -> Result<(), String> {
        let Event { session, seq, time, parent, fact } = event;
        let place = *places.entry(session.clone()).or_insert_with(|| {
            self.sessions.push(Batch::new(State::new(session.clone()), 0));
            self.sessions.len() - 1
        });
        let batch = &mut self.sessions[place];
        let expected = batch.state().seq + 1;
        if seq != expected {
            return Err(format!("expected event {expected} of session {session}, and found event {seq}"));
        }
        if (seq == 1) != matches!(fact, Fact::SessionCreated(_)) {
            return Err("a session's first event, and no other, has the type \"session_created\"".into());
        }
        batch.push_at(time, parent, fact);
        Ok(())
    }
}

/// The parser sees one line, so its own count of lines would mislead.
fn without_line(error: &impl ToString) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}

/// Trims a line, bounds its nesting, and turns each escaped half of a surrogate pair into U+FFFD.
fn prepare(json: &mut [u8]) -> Result<&[u8], String> {
    let (mut at, mut depth, mut is_in_string) = (0, 0_usize, false);
    while let Some(&byte) = json.get(at) {
        match byte {
            b'\\' => match (escaped_unit(json, at), escaped_unit(json, at + 6)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 11,
                (Some(0xd800..0xe000), _) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
                _ => at += 1,
            },
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST_NESTING {
            return Err(format!("it is nested more than {DEEPEST_NESTING} levels deep"));
        }
        at += 1;
    }
    Ok(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json).trim_ascii())
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
