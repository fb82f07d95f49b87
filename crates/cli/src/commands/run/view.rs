//! What `run` prints of a turn. Each part is shown once, however often it is reported.

use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal};

use cairn_protocol::{
    Message, MessageError, MessageId, MessageWithParts, Millis, Part, PartBody, PartId, Session, SessionId, ToolPart,
    ToolState, split_hint,
};
use cairn_render::text::visible;
use cairn_render::tool;
use serde_json::{Value, json};

use super::RunFormat;
use crate::failure::{Failure, Result};
use crate::output::{self, Style};
use crate::text::one_line;

const THINKING: &str = "Thinking: ";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Out,
    Err,
}

/// Text that is shown as it arrives.
#[derive(Default)]
struct Streamed {
    prefix: &'static str,
    received: String,
    /// How many bytes of `received` were printed. Trailing blanks are held back, since the text may end there.
    shown: usize,
}

pub(super) struct TurnPrinter {
    session: SessionId,
    directory: String,
    format: RunFormat,
    shows_reasoning: bool,
    /// Whether text is printed as it arrives, which is so only on a terminal. A file or a pipe gets finished parts, and
    /// therefore nothing from an attempt that is retried.
    streams: bool,
    /// The assistant's messages, except for compaction summaries.
    answers: HashSet<MessageId>,
    summaries: HashSet<MessageId>,
    shown: HashSet<PartId>,
    streamed: HashMap<PartId, Streamed>,
    /// The part whose last line is unfinished.
    open_line: Option<PartId>,
    header: String,
    pending: Vec<(Stream, String)>,
    write_failure: Option<Failure>,
}

impl TurnPrinter {
    pub(super) fn new(session: &Session, format: RunFormat, shows_reasoning: bool) -> Self {
        Self {
            session: session.id.clone(),
            directory: session.directory.clone(),
            format,
            shows_reasoning,
            streams: format == RunFormat::Default && io::stdout().is_terminal(),
            answers: HashSet::new(),
            summaries: HashSet::new(),
            shown: HashSet::new(),
            streamed: HashMap::new(),
            open_line: None,
            header: String::new(),
            pending: Vec::new(),
            write_failure: None,
        }
    }

    pub(super) fn whole(&mut self, message: &MessageWithParts) {
        self.message(&message.info);
        message.parts.iter().for_each(|part| self.part(part));
    }

    pub(super) fn message(&mut self, message: &Message) {
        let Some(message) = message.as_assistant() else { return };
        if message.summary {
            if self.summaries.insert(message.id.clone()) {
                self.print_notice(Style::Dim.paint("Summarising the conversation to make room.") + "\n");
            }
            return;
        }
        self.answers.insert(message.id.clone());
        let header = format!("> {} · {}/{}", message.agent, message.provider_id, message.model_id);
        if self.format == RunFormat::Default && header != self.header {
            self.print_notice(Style::Dim.paint(&one_line(&header, 200)) + "\n");
            self.header = header;
        }
    }

    pub(super) fn part(&mut self, part: &Part) {
        if self.format == RunFormat::Answer || !self.answers.contains(&part.message_id) || self.shown.contains(&part.id)
        {
            return;
        }
        let (kind, is_finished) = match &part.body {
            PartBody::StepStart {} => ("step_start", true),
            PartBody::StepFinish { .. } => ("step_finish", true),
            PartBody::Text(text) => ("text", text.time.is_none_or(|time| time.end.is_some())),
            PartBody::Reasoning(text) if self.shows_reasoning => ("reasoning", text.time.end.is_some()),
            PartBody::Tool(call) => {
                ("tool_use", matches!(call.state, ToolState::Completed { .. } | ToolState::Error { .. }))
            }
            _ => return,
        };
        if is_finished {
            self.shown.insert(part.id.clone());
        }
        match (self.format, &part.body) {
            (RunFormat::Json, _) if is_finished => self.json(kind, "part", json!(part)),
            (RunFormat::Json, _) => {}
            (_, PartBody::Text(text)) => self.text(&part.id, "", &text.text, is_finished),
            (_, PartBody::Reasoning(text)) => self.text(&part.id, THINKING, &text.text, is_finished),
            (_, PartBody::Tool(call)) if is_finished => self.print_notice(tool_line(call, &self.directory)),
            _ => {}
        }
    }

    pub(super) fn delta(&mut self, id: &PartId, delta: &str) {
        let Some(part) = self.streamed.get_mut(id) else { return };
        part.received.push_str(delta);
        self.print_new_text(id);
    }

    fn text(&mut self, id: &PartId, prefix: &'static str, text: &str, is_finished: bool) {
        if !is_finished && !self.streams {
            return;
        }
        let part = self.streamed.entry(id.clone()).or_insert_with(|| Streamed { prefix, ..Streamed::default() });
        let was_shown = &part.received[..part.shown];
        if !text.starts_with(was_shown) {
            if !is_finished {
                return;
            }
            // Some deltas were lost, so print the text again in full.
            part.shown = 0;
        }
        text.clone_into(&mut part.received);
        self.print_new_text(id);
        if is_finished {
            self.streamed.remove(id);
            self.end_line();
        }
    }

    fn print_new_text(&mut self, id: &PartId) {
        let Some(part) = self.streamed.get_mut(id) else { return };
        let (is_first, new_text) = (part.shown == 0, part.received[part.shown..].trim_end());
        if new_text.is_empty() {
            return;
        }
        let text = if is_first {
            part.prefix.to_owned() + new_text.trim_start_matches(['\r', '\n'])
        } else {
            new_text.to_owned()
        };
        part.shown += new_text.len();
        if is_first || self.open_line.as_ref() != Some(id) {
            self.end_line();
        }
        self.open_line = Some(id.clone());
        self.push(Stream::Out, visible(&text).into_owned());
    }

    /// Prints the turn's answer, unless it has been printed as it came.
    pub(super) fn final_answer(&mut self, last: &MessageWithParts) {
        let texts = last.parts.iter().filter_map(|part| match &part.body {
            PartBody::Text(part) => Some(part.text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        });
        match (last.info.as_assistant().and_then(|message| message.structured.as_ref()), self.format) {
            (Some(value), RunFormat::Json) => self.json("structured", "value", value.clone()),
            (Some(value), _) => self.push(Stream::Out, format!("{value}\n")),
            (None, RunFormat::Answer) => self.answer(&texts.collect::<Vec<_>>().join("\n\n")),
            (None, _) => {}
        }
    }

    pub(super) fn answer(&mut self, text: &str) {
        match self.format {
            RunFormat::Json => self.json("answer", "text", text.into()),
            _ if text.is_empty() => {}
            _ => self.push(Stream::Out, format!("{}\n", visible(text))),
        }
    }

    /// Prints the session's id in place of anything else that is still to be printed as output.
    pub(super) fn session_id(&mut self) {
        self.pending.retain(|(stream, _)| *stream == Stream::Err);
        match self.format {
            RunFormat::Json => self.json("detached", "pid", std::process::id().into()),
            _ => self.push(Stream::Out, format!("{}\n", self.session)),
        }
    }

    pub(super) fn job_ended(&mut self, sentence: &str, has_failed: bool) {
        if self.format == RunFormat::Default {
            self.print_notice(format!("{} {sentence}\n", mark(has_failed)));
        }
    }

    pub(super) fn retry(&mut self, attempt: u32, message: &str, next: Millis) {
        let seconds = next.saturating_sub(now()).div_ceil(1000);
        let line = format!("in {seconds} s (attempt {attempt}): {}", one_line(split_hint(message).0, 300));
        self.print_notice(output::labelled("Retrying", Style::Yellow, &line));
    }

    pub(super) fn warn(&mut self, message: &str) {
        self.print_notice(output::labelled("Warning:", Style::Yellow, message));
    }

    /// Prints the error in JSON format only. In the default format it is printed when the command ends.
    pub(super) fn error(&mut self, error: &MessageError) {
        if self.format == RunFormat::Json {
            self.json("error", "error", json!(error));
        }
    }

    fn json(&mut self, kind: &str, key: &str, value: Value) {
        let line = json!({"type": kind, "timestamp": now(), "sessionID": self.session, key: value});
        self.push(Stream::Out, format!("{line}\n"));
    }

    fn print_notice(&mut self, line: String) {
        self.end_line();
        self.push(Stream::Err, line);
    }

    fn end_line(&mut self) {
        if self.open_line.take().is_some() {
            self.push(Stream::Out, "\n".to_owned());
        }
    }

    fn push(&mut self, stream: Stream, text: String) {
        match self.pending.last_mut() {
            Some((last, pending)) if *last == stream => pending.push_str(&text),
            _ => self.pending.push((stream, text)),
        }
    }

    /// Writes on another thread, so that Ctrl-C works while the reader is stalled. [`Self::finish`] reports a failure.
    pub(super) async fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        if pending.is_empty() {
            return;
        }
        let write = move || {
            let mut outcome = Ok(());
            for (stream, text) in pending {
                match stream {
                    Stream::Out => outcome = outcome.and_then(|()| output::print(&text)),
                    Stream::Err => output::eprint(&text),
                }
            }
            outcome
        };
        if let Err(failure) = tokio::task::spawn_blocking(write).await.map_err(Failure::new).flatten() {
            self.write_failure.get_or_insert(failure);
        }
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        self.end_line();
        self.flush().await;
        self.write_failure.map_or(Ok(()), Err)
    }
}

fn tool_line(call: &ToolPart, directory: &str) -> String {
    let (summary, error) = (tool::summarize(call, directory), tool::error(call));
    let mark = mark(error.is_some() || summary.status == tool::Status::Failed);
    let failure = error.and_then(|error| Some(one_line(error.trim_start().lines().next()?, 200)));
    let remarks = summary.remarks(failure.as_deref());
    let result = remarks.strip_prefix(' ').map(|it| format!(" {}", Style::Dim.paint(it))).unwrap_or_default();
    format!("{mark} {}{result}\n", one_line(&format!("{} {}", summary.verb, summary.subject), 140))
}

fn mark(has_failed: bool) -> String {
    if has_failed { Style::Red.paint("✗") } else { Style::Cyan.paint("•") }
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}
