//! Keeps the history between the steps of a turn, so that each step converts only the messages that are new or changed.

use std::sync::Arc;

use super::{Omissions, summary, verbatim, with_notes};
use crate::model::Message;
use crate::{Seq, State, Transcript};

/// Use one cache for one session only, since it recognises messages by their sequence numbers.
#[derive(Default)]
pub struct HistoryCache {
    sources: Vec<Source>,
    messages: Vec<Arc<Message>>,
}

/// Identifies a message of the transcript as it was when it was converted.
struct Source {
    updated: Seq,
    omit: Omissions,
    /// The number of converted messages up to and including this one's.
    end: usize,
}

impl HistoryCache {
    /// The same as [`messages`](super::messages). The unchanged start is shared with the result of the last call.
    pub fn messages(&mut self, state: &State, transcript: &Transcript) -> Vec<Arc<Message>> {
        let entries = verbatim(state, transcript);
        // An event changes one message at most, so `updated` also tells messages apart.
        let unchanged = (self.sources.iter().zip(&entries))
            .take_while(|(source, entry)| source.updated == entry.updated && source.omit == Omissions::of(state, entry))
            .count();
        self.sources.truncate(unchanged);
        self.messages.truncate(self.sources.last().map_or(0, |source| source.end));
        for entry in &entries[unchanged..] {
            let omit = Omissions::of(state, entry);
            self.messages.extend(with_notes(omit, entry).into_iter().map(Arc::new));
            self.sources.push(Source { updated: entry.updated, omit, end: self.messages.len() });
        }
        summary(state, transcript).map(Arc::new).into_iter().chain(self.messages.iter().cloned()).collect()
    }
}
