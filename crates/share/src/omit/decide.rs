//! Decides which events of one session are left out of a share, or lose a part of their content.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use cairn_kernel::Seq;
use cairn_protocol::Millis;

use super::outline::{EventOutline, EventRole, Outline};

/// A session gets its first title from its prompt's first line, and its second from a model. The log cannot distinguish
/// the second from a title that the user gave.
const GENERATED_TITLES: usize = 2;

/// The numbers go into fingerprints, which are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    Omit = 1,
    /// An empty part replaces it, because other events refer to parts by their index.
    Blank = 2,
    /// The event is kept, without the text that it took from something that is left out.
    Trim = 3,
}

pub(super) type Edits = BTreeMap<Seq, Edit>;

/// What is left out for reasons that the session's own messages do not show.
pub(super) struct Reasons<'a> {
    /// The events that were logged while sharing was disabled. `None` if such events are not left out.
    pub(super) private: Option<&'a [RangeInclusive<Seq>]>,
    /// For a subagent: the periods in which it worked for calls that are left out.
    pub(super) times: Vec<Range<Millis>>,
}

impl Reasons<'_> {
    fn is_private(&self, seq: Seq) -> bool {
        self.private.is_some_and(|spans| spans.iter().any(|span| span.contains(&seq)))
    }
}

pub(super) fn decide(outline: &Outline, reasons: &Reasons) -> Edits {
    let messages = Visibility::new(outline, reasons);
    let (mut edits, mut titles, mut last_omitted) = (Edits::new(), 0, 0);
    for (entry, seq) in outline.entries.iter().zip(1..) {
        titles += usize::from(entry.kind == EventRole::Title);
        let is_generated = outline.is_imported || (outline.was_untitled && titles <= GENERATED_TITLES);
        let edit = match entry.kind {
            EventRole::Created => messages.hide_first_title().then_some(Edit::Trim),
            _ if entry.message.is_some_and(|message| messages.hidden[message]) => Some(Edit::Omit),
            EventRole::Structure => None,
            EventRole::Restored { undo } => {
                undo.and_then(|undo| edits.get(&undo).copied()).filter(|it| *it == Edit::Omit)
            }
            _ if reasons.is_private(seq) => Some(Edit::Omit),
            EventRole::Title => (is_generated && messages.hide_title_at(seq)).then_some(Edit::Trim),
            EventRole::Todos if entry.message.is_none() => messages.were_seen_at(seq).then_some(Edit::Omit),
            EventRole::Undo { from } if last_omitted >= from => Some(Edit::Omit),
            EventRole::Undo { .. } => (last_omitted > 0).then_some(Edit::Trim),
            _ => messages.edit_within(entry, seq),
        };
        if let Some(edit) = edit {
            last_omitted = if edit == Edit::Trim { last_omitted } else { seq };
            edits.insert(seq, edit);
        }
    }
    edits
}

struct Visibility<'a> {
    outline: &'a Outline,
    /// For each message: whether it was written while sharing was disabled or for a call that is left out, or belongs
    /// to a turn that passes a credential file to a subagent.
    private: Vec<bool>,
    /// For each message: whether it is left out, for any reason.
    hidden: Vec<bool>,
    /// The turns that have lost a message or a part.
    partial_turns: BTreeSet<usize>,
    /// For each position: the last event at which the model still saw omitted content from that position or earlier.
    seen_until: BTreeMap<Seq, Seq>,
}

impl<'a> Visibility<'a> {
    fn new(outline: &'a Outline, reasons: &Reasons) -> Self {
        use EventRole::{Call, Input, Opening, Passage, Result};
        let mut private = vec![false; outline.messages.len()];
        for (entry, seq) in outline.entries.iter().zip(1..) {
            let is_content = matches!(entry.kind, Opening | Input | Passage | Call | Result);
            if let Some(message) = entry.message.filter(|_| is_content && reasons.is_private(seq)) {
                private[message] = true;
            }
        }
        let mut hidden = Vec::new();
        for (index, message) in outline.messages.iter().enumerate() {
            private[index] |= private[message.turn]
                || message.delegates_credentials
                || (message.is_private && reasons.private.is_some())
                || reasons.times.iter().any(|times| times.contains(&message.time));
            let is_undone = outline.undone_from.is_some_and(|from| message.position >= Some(from));
            hidden.push(private[index] || is_undone || message.gone_at.is_some());
        }

        let delivered = outline.messages.iter().enumerate().filter_map(|(index, it)| Some((it.position?, index)));
        let (mut seen_until, mut until, mut partial_turns) = (BTreeMap::new(), 0, BTreeSet::new());
        for (position, index) in delivered.collect::<BTreeMap<_, _>>() {
            let message = &outline.messages[index];
            hidden[index] |= message.is_summary && until > position;
            let own = if hidden[index] { Some(message.gone_at.unwrap_or(Seq::MAX)) } else { message.edited_at };
            partial_turns.extend(own.map(|_| message.turn));
            until = until.max(own.unwrap_or(0));
            seen_until.insert(position, until);
        }
        Self { outline, private, hidden, partial_turns, seen_until }
    }

    /// Whether something that is left out was still in the conversation at this event.
    fn were_seen_at(&self, seq: Seq) -> bool {
        self.seen_until.range(..seq).next_back().is_some_and(|(_, until)| *until > seq)
    }

    /// The prompt that a generated title is made from.
    fn first_prompt(&self) -> Option<usize> {
        self.outline.messages.iter().position(|message| message.asks_model && message.position.is_some())
    }

    /// Whether the share lacks some of this message's text.
    fn is_cut(&self, index: usize) -> bool {
        let message = &self.outline.messages[index];
        self.hidden[index] || message.edited_at.is_some() || message.quotes_credentials
    }

    fn hide_title_at(&self, seq: Seq) -> bool {
        self.first_prompt().is_some_and(|first| self.is_cut(first) && self.outline.messages[first].position < Some(seq))
    }

    /// A fork or an import comes with a title that was made elsewhere, from the first prompt there.
    fn hide_first_title(&self) -> bool {
        let Outline { forked, is_imported, was_untitled, messages, .. } = self.outline;
        match (self.first_prompt(), forked) {
            (Some(first), Some(forked)) => self.is_cut(first) || messages[first].time > *forked,
            (None, Some(_)) => true,
            (Some(first), None) => (*is_imported && self.is_cut(first)) || (!was_untitled && self.private[first]),
            (None, None) => false,
        }
    }

    /// The edit for an event whose message is not left out.
    fn edit_within(&self, entry: &EventOutline, seq: Seq) -> Option<Edit> {
        let index = entry.message?;
        let message = &self.outline.messages[index];
        let is_removed = entry.part.is_some_and(|part| message.removed_parts.contains(&part));
        let is_replaced =
            entry.part.and_then(|part| message.replaced_parts.get(&part)).is_some_and(|last| *last != seq);
        match entry.kind {
            EventRole::Input if is_removed || is_replaced => Some(Edit::Blank),
            EventRole::Passage | EventRole::Call if is_replaced && !is_removed => Some(Edit::Blank),
            _ if is_removed || is_replaced => Some(Edit::Omit),
            // A call's intent may be the last line of the text before it.
            EventRole::Call => message.edited_at.map(|_| Edit::Trim),
            EventRole::Opening => self.partial_turns.contains(&index).then_some(Edit::Trim),
            EventRole::TurnDiff => self.partial_turns.contains(&message.turn).then_some(Edit::Omit),
            _ => None,
        }
    }
}
