//! Decides what a share leaves out: messages that were undone, removed or written while sharing was disabled, and
//! everything derived from them.
//!
//! A later event can undo an earlier one, so this is decided from the whole log. [`Outlines`] follows the logs of a
//! session and its subagents, and computes the current [`Omissions`]. A placeholder replaces each event that is left
//! out, because events refer to each other by number.

mod decide;
mod edit;
mod outline;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use cairn_kernel::{Event, Fact, Seq, line};
use cairn_protocol::{Millis, SessionId, fingerprint};
use serde_json::{Value, json};

use self::decide::{Edit, Edits, Reasons, decide};
use self::outline::Outline;
use crate::Diffs;
use crate::credentials::Reads;
use crate::record::LEFT_OUT;

/// For each session, the events that were logged while sharing was disabled.
pub type PrivateEvents = BTreeMap<SessionId, Vec<RangeInclusive<Seq>>>;

#[derive(Default)]
pub struct Outlines {
    sessions: BTreeMap<SessionId, (Outline, Reads)>,
}

impl Outlines {
    /// The last event of the session that was added.
    pub fn end(&self, session: &SessionId) -> Seq {
        self.sessions.get(session).map_or(0, |(outline, _)| outline.entries.len() as Seq)
    }

    /// Each session's events must come in order, from its first.
    pub fn add(&mut self, event: &Event) {
        let (outline, reads) = self.sessions.entry(event.session.clone()).or_default();
        outline.add(event);
        reads.add(event);
    }

    /// The sessions that may have passed text to this one: its parent, the source of a fork, and the subagents that
    /// answered its calls.
    pub fn related_to(&self, session: &SessionId) -> Vec<SessionId> {
        let outline = self.sessions.get(session).map(|(outline, _)| outline);
        outline.into_iter().flat_map(|it| it.parent.iter().chain(&it.source).chain(&it.subagents)).cloned().collect()
    }

    /// Forgets the other sessions.
    pub fn keep_only(&mut self, kept: &[SessionId]) {
        self.sessions.retain(|session, _| kept.contains(session));
    }

    /// `family` is a session and then its subagents, parents first. Without `private`, what was said while sharing was
    /// disabled stays in. The values from credential files are those of all sessions that were added.
    pub fn omissions(&self, family: &[SessionId], private: Option<&PrivateEvents>) -> Omissions {
        let values = self.sessions.values().flat_map(|(_, reads)| &reads.values).cloned().collect();
        let mut omissions = Omissions { values, ..Omissions::default() };
        for (index, session) in family.iter().enumerate() {
            let Some((outline, reads)) = self.sessions.get(session) else { continue };
            let times = if index == 0 { Some(Vec::new()) } else { self.hidden_work(session, outline, &omissions) };
            let Some(times) = times else { continue };
            let private = private.map(|all| all.get(session).map_or(&[][..], Vec::as_slice));
            let edits = decide(outline, &Reasons { private, times });
            omissions.sessions.insert(session.clone(), (edits, reads.clone()));
        }
        omissions
    }

    /// The periods in which a subagent worked for calls that are left out. `None` if its first call is left out.
    fn hidden_work(&self, session: &SessionId, outline: &Outline, known: &Omissions) -> Option<Vec<Range<Millis>>> {
        let parent = outline.parent.as_ref()?;
        let ((above, _), (edits, _)) = (self.sessions.get(parent)?, known.sessions.get(parent)?);
        let tasks = above.tasks.iter().filter(|task| task.session == session.as_str()).map(|task| task.call);
        let is_hidden = |call| edits.get(&call).is_some_and(|edit| *edit != Edit::Trim);
        let calls = outline.called_by.into_iter().chain(tasks);
        let calls: Vec<_> = calls.filter_map(|call| Some((above.entry(call)?.time, is_hidden(call)))).collect();
        if calls.first().is_some_and(|(_, is_hidden)| *is_hidden) {
            return None;
        }
        let next = |start| calls.iter().map(|(time, _)| *time).find(|time| *time > start).unwrap_or(Millis::MAX);
        Some(calls.iter().filter(|(_, is_hidden)| *is_hidden).map(|(start, _)| *start..next(*start)).collect())
    }
}

#[derive(Default)]
pub struct Omissions {
    /// A session that is not here is left out whole.
    sessions: BTreeMap<SessionId, (Edits, Reads)>,
    values: BTreeSet<String>,
}

/// The form that an event takes in a share.
pub enum SharedEvent {
    /// The event has not been masked yet.
    Event(Event),
    /// A complete line. A reader that does not know placeholders reads it as an empty session change.
    Placeholder(Value),
    Nothing,
}

impl Omissions {
    pub fn apply(&self, mut event: Event) -> SharedEvent {
        let Some((edits, reads)) = self.sessions.get(&event.session) else { return SharedEvent::Nothing };
        match edits.get(&event.seq) {
            Some(Edit::Omit) => {
                let empty = Event { parent: None, fact: Fact::SessionChanged(Box::default()), ..event };
                let mut line = json!(line::of(&empty));
                line[LEFT_OUT] = true.into();
                return SharedEvent::Placeholder(line);
            }
            Some(Edit::Blank) => edit::blank(&mut event.fact),
            Some(Edit::Trim) => edit::trim(&mut event.fact),
            None => {}
        }
        edit::remove_undo_details(&mut event.fact);
        reads.withhold(&mut event);
        SharedEvent::Event(event)
    }

    /// Withholds the diffs of possible copies of credential files. The masker handles those recognised by name.
    pub fn withhold_diffs(&self, diffs: &mut Diffs) {
        if let Some((_, reads)) = self.sessions.get(&diffs.session) {
            reads.withhold_diffs(diffs);
        }
    }

    /// Adds values that were read by sessions whose logs are gone.
    pub fn add_credential_values(&mut self, values: BTreeSet<String>) {
        self.values.extend(values);
    }

    /// The values that the sessions read in credential files, which may have been repeated anywhere.
    pub fn credential_values(&self) -> impl Iterator<Item = String> {
        self.values.iter().cloned()
    }

    /// A hash of what is left out up to the events `ends`, and of the calls there that a later event has caused to be
    /// withheld. It is 0 if there is neither.
    pub fn fingerprint(&self, ends: &BTreeMap<SessionId, Seq>) -> u64 {
        let mut changes = Vec::new();
        for (session, end) in ends {
            match self.sessions.get(session) {
                Some((edits, reads)) => {
                    changes.extend(reads.withheld_late.range(..=end).map(|seq| format!("{session} {seq} withheld")));
                    changes.extend(edits.range(..=end).map(|(seq, edit)| format!("{session} {seq} {}", *edit as u8)));
                }
                None => changes.push(session.to_string()),
            }
        }
        if changes.is_empty() { 0 } else { fingerprint(changes.iter().map(String::as_str)) }
    }
}
