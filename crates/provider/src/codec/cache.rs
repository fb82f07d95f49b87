//! Keeps the encoded start of a history from one request to the next, so that a request costs time only for its new
//! messages.
//!
//! A history is split before its second-to-last answer. The *recent* messages after that point carry the provider's
//! cache marks, and are encoded again for each request. The *settled* messages before it are encoded once. The cache
//! compares them with each request's messages, so the body is always the same as it would be without a cache.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use cairn_kernel::model::Message;
use parking_lot::Mutex;

use super::body::{HistoryWriter, WrittenIds};
use crate::Target;
use crate::repair::{HistoryEntry, HistoryFormat, HistoryRepair, RepairedTools, is_answer};

/// Holds the body and the tools of the last request that was encoded with it.
#[derive(Default, derive_more::Debug)]
#[debug("RequestCache")]
pub struct RequestCache {
    history: Mutex<Option<SettledHistory>>,
    pub(super) tools: Mutex<Option<RepairedTools>>,
}

struct SettledHistory {
    messages: Vec<Arc<Message>>,
    /// The state of the repair and of the encoder after `messages`.
    repair: HistoryRepair,
    written: WrittenIds,
    /// The last request's body, and where `messages` are in it.
    body: Bytes,
    range: Range<usize>,
}

/// A request's history after its repair, ready to be written.
pub(super) struct RepairedHistory {
    /// `newly_settled` is already counted in its `messages` and `repair`, but is not written to its `body` yet.
    settled: SettledHistory,
    newly_settled: Vec<HistoryEntry>,
    recent: Vec<HistoryEntry>,
    /// The state after the last message.
    pub(super) repair: HistoryRepair,
}

impl SettledHistory {
    fn empty(repair: HistoryRepair) -> Self {
        Self { messages: Vec::new(), repair, written: WrittenIds::default(), body: Bytes::new(), range: 0..0 }
    }

    /// Whether this can be reused for `messages`, whose recent part begins at the index `recent`. They must begin with
    /// the settled messages, and an answer must follow those, since a history can be split only before an answer.
    fn is_start_of(&self, messages: &[Arc<Message>], recent: usize) -> bool {
        let count = self.messages.len();
        (1..=recent).contains(&count)
            && is_answer(&messages[count])
            && self.messages.iter().zip(messages).all(|(kept, given)| Arc::ptr_eq(kept, given) || kept == given)
    }

    fn repair_rest(mut self, target: &Target, messages: &[Arc<Message>], recent: usize) -> RepairedHistory {
        let new = &messages[self.messages.len()..recent];
        let newly_settled = if new.is_empty() { Vec::new() } else { self.repair.extend(target, new) };
        self.messages.extend_from_slice(new);
        let mut repair = self.repair.clone();
        let recent = repair.extend(target, &messages[recent..]);
        RepairedHistory { settled: self, newly_settled, recent, repair }
    }
}

impl RequestCache {
    /// Repairs the messages that are not in the cache. The cache is empty until [`RepairedHistory::write`] succeeds.
    pub(super) fn repair(&self, target: &Target, format: &HistoryFormat, messages: &[Arc<Message>]) -> RepairedHistory {
        let recent = (0..messages.len()).rev().filter(|at| is_answer(&messages[*at])).nth(1).unwrap_or(0);
        let from_start = |left_out| SettledHistory::empty(HistoryRepair::new(format.clone(), left_out));
        let kept =
            self.history.lock().take().filter(|it| it.repair.format == *format && it.is_start_of(messages, recent));
        let history = kept.unwrap_or_else(|| from_start(0)).repair_rest(target, messages, recent);
        match history.repair.corrected_left_out(target) {
            Some(left_out) => from_start(left_out).repair_rest(target, messages, recent),
            None => history,
        }
    }
}

impl RepairedHistory {
    /// Returns the whole body, and keeps it in `cache`. `head` is a JSON object whose last field is the list to which
    /// `write_turns` appends the history.
    pub(super) fn write(
        self,
        head: &[u8],
        write_turns: impl Fn(&[HistoryEntry], &mut HistoryWriter<'_>) -> serde_json::Result<()>,
        cache: &RequestCache,
    ) -> serde_json::Result<Bytes> {
        const END: &[u8] = b"]}";
        let SettledHistory { messages, repair, mut written, body, range } = self.settled;
        let head = &head[..head.len() - END.len()];
        let separator = if head.ends_with(b"[") { "" } else { "," };
        let start = head.len() + separator.len();

        // This takes over the last body's memory, unless that request is still being sent.
        let mut bytes = Vec::from(body);
        bytes.truncate(range.end);
        bytes.splice(..range.start, [head, separator.as_bytes()].concat());
        // Escapes and field names usually add less than a quarter to the text.
        let expected = start + self.repair.text_bytes / 4 * 5;
        bytes.reserve(expected.saturating_sub(bytes.len()));

        let mut writer = HistoryWriter { bytes: &mut bytes, start, ids: &mut written, is_end: false };
        write_turns(&self.newly_settled, &mut writer)?;
        let range = start..bytes.len();
        write_turns(
            &self.recent,
            &mut HistoryWriter { bytes: &mut bytes, start, ids: &mut written.clone(), is_end: true },
        )?;
        bytes.extend_from_slice(END);

        let body = Bytes::from(bytes);
        *cache.history.lock() = Some(SettledHistory { messages, repair, written, body: body.clone(), range });
        Ok(body)
    }
}
