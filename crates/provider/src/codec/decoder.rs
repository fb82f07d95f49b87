//! Turns a response's bytes into chunks. Where the bytes are split makes no difference to the answer.

use serde_json::value::RawValue;

use super::classify::{excerpt, in_stream};
use super::draft::Draft;
use super::frames::{Frames, UNFRAMED};
use super::warnings::Sent;
use crate::json_text::Surrogates;
use crate::{Answer, Chunk, ErrorKind, Protocol, ProviderError};

const MAX_ANSWER_BYTES: usize = 64 << 20;
pub(super) const MAX_BLOCKS: usize = 10_000;

/// One protocol's reading of events.
pub(super) trait Dialect: Send + Sync {
    /// `json` is an object. A whole reply from a server that does not stream arrives as one event.
    fn event(&mut self, name: &str, json: &str, draft: &mut Draft) -> Result<(), Fault>;

    /// Writes out what was held back.
    fn end(&mut self, _: &mut Draft) {}
}

pub(super) enum Fault {
    NotJson,
    /// The event is the provider's report of an error.
    Reported,
    Other(ProviderError),
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::NotJson
    }
}

/// The decoder of one answer.
pub struct Decoder {
    frames: Frames,
    reader: Reader,
    done: bool,
}

struct Reader {
    protocol: Protocol,
    dialect: Box<dyn Dialect>,
    draft: Draft,
    surrogates: Surrogates,
    sent: Sent,
    skipped_event: bool,
}

impl Decoder {
    /// A decoder that knows nothing of the request, as for playing back a recording.
    pub fn new(protocol: Protocol) -> Self {
        Self::after(protocol, Draft::default(), Sent::default())
    }

    pub(super) fn after(protocol: Protocol, draft: Draft, sent: Sent) -> Self {
        let dialect = super::dialect(protocol);
        let reader = Reader { protocol, dialect, draft, surrogates: Surrogates::default(), sent, skipped_event: false };
        Self { frames: Frames::default(), reader, done: false }
    }

    pub(crate) fn seed_ids(&mut self, seed: u64) {
        self.reader.draft.id_seed = seed;
    }

    /// Reads more of the body. Chunks that came before an error are still to be had.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), ProviderError> {
        let mut is_over = self.reader.draft.ended;
        let read = self.frames.push(bytes, &mut |name, data| {
            self.reader.frame(name, data)?;
            is_over = self.reader.draft.ended;
            Ok(())
        });
        // A fault after the last event would go unseen if it came in a later read, so it never counts.
        if is_over { self.conclude() } else { read }
    }

    /// Says that the body is over.
    pub fn end(&mut self) -> Result<(), ProviderError> {
        self.frames.end(&mut |name, data| self.reader.frame(name, data))?;
        self.conclude()
    }

    /// The chunks since the last call, with adjacent deltas joined.
    pub fn take_chunks(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.reader.draft.chunks)
    }

    /// Whether [`Chunk::Done`] has been given.
    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether the model has stopped, so that at most the usage is still to come.
    pub(crate) fn has_finished(&self) -> bool {
        self.reader.draft.finish.is_some()
    }

    fn conclude(&mut self) -> Result<(), ProviderError> {
        if self.done {
            return Ok(());
        }
        let Reader { protocol, dialect, draft, sent, skipped_event, .. } = &mut self.reader;
        dialect.end(draft);
        draft.ended = true;
        let finish = draft
            .finish
            .ok_or_else(|| ProviderError::new(ErrorKind::Cut, "the answer ended before it was complete"))?;
        let blocks = draft.take_blocks(*protocol);
        let mut warnings = sent.warnings(&blocks, &draft.usage);
        if *skipped_event {
            warnings.push("The server sent an event that is not valid JSON, so the answer may have a gap.".to_owned());
        }
        draft.chunks.push(Chunk::Done(Answer {
            blocks,
            finish,
            usage: draft.usage,
            reported_cost: draft.cost,
            warnings,
        }));
        self.done = true;
        Ok(())
    }
}

impl Reader {
    fn frame(&mut self, name: &str, data: &[u8]) -> Result<(), ProviderError> {
        if self.draft.ended {
            return Ok(());
        }
        let text = str::from_utf8(data).map_or_else(|_| String::from_utf8_lossy(data), Into::into);
        let text = self.surrogates.mend(&text);
        match name {
            "error" => Err(in_stream(&text)),
            UNFRAMED => self.plain_body(text.trim()),
            _ => self.event(name, &text),
        }
    }

    fn event(&mut self, name: &str, text: &str) -> Result<(), ProviderError> {
        if !text.starts_with('{') {
            self.draft.ended |= text == "[DONE]";
            return Ok(());
        }
        match self.dialect.event(name, text, &mut self.draft) {
            Ok(()) => {}
            // Arguments with a gap may still be valid, and would then write a wrong file.
            Err(Fault::NotJson) if self.draft.has_calls() && self.draft.finish.is_none() => {
                return Err(ProviderError::new(ErrorKind::Cut, "the answer broke off inside a tool call"));
            }
            Err(Fault::NotJson) => self.skipped_event |= self.draft.finish.is_none(),
            Err(Fault::Reported) => return Err(in_stream(text)),
            Err(Fault::Other(error)) => return Err(error),
        }
        if self.draft.size > MAX_ANSWER_BYTES || self.draft.len() > MAX_BLOCKS {
            let message = format!("the answer is longer than {} MB or {MAX_BLOCKS} blocks", MAX_ANSWER_BYTES >> 20);
            return Err(ProviderError::new(ErrorKind::Malformed, message).with_hint("Ask for less at a time."));
        }
        Ok(())
    }

    /// One reply, several in a row, or an array of them.
    fn plain_body(&mut self, text: &str) -> Result<(), ProviderError> {
        let values: Result<Vec<&RawValue>, _> = if text.starts_with('[') {
            serde_json::from_str(text)
        } else {
            serde_json::Deserializer::from_str(text).into_iter().collect()
        };
        let is_cut = values.as_ref().is_err_and(serde_json::Error::is_eof);
        for value in values.unwrap_or_default() {
            self.event("", value.get())?;
        }
        if self.draft.finish.is_none() && self.draft.len() == 0 && !is_cut {
            let message = format!("the server's reply is not a model's answer: {}", excerpt(text));
            return Err(ProviderError::new(ErrorKind::Malformed, message));
        }
        Ok(())
    }
}
