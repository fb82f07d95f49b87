//! The index of messages. It records the range of events of each message, so that a message can be loaded alone.

use std::collections::BTreeSet;

use cairn_kernel::{Event, Fact, MessageRecord, Role, Scope, Seq, Transcript};
use cairn_protocol::{MessageId, SessionId};
use rusqlite::{Connection, OptionalExtension, Params, params};

use crate::error::DbResult;
use crate::log::{EventHeader, StoredLog};
use crate::session::{self, Key};
use crate::{Result, Store, clamp};

/// Which messages to load. Prompts that are not yet delivered count as the newest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MessageSelection {
    /// The messages from this position on. Zero gives all.
    From(Seq),
    /// The newest `limit` messages before the position `before`, or of the whole session if that is `None`. In that
    /// case undelivered prompts are added beyond the limit, so that a page's oldest message always has a position from
    /// which to request the next page.
    Page {
        before: Option<Seq>,
        limit: usize,
    },
    One(MessageId),
}

/// A message's first event and its last.
pub(crate) type Span = (Seq, Seq);

impl Store {
    pub fn transcript(&self, id: &SessionId, selection: MessageSelection) -> Result<Transcript> {
        let transcript = self.read(|db| {
            let log = StoredLog::of(db, id)?;
            load(log, &select(db, log.key, &selection)?, |_| true)
        })?;
        if transcript.has_lost_events() {
            self.damage.note(id);
        }
        Ok(transcript)
    }

    pub fn has_message(&self, id: &SessionId, message: &MessageId) -> Result<bool> {
        self.read(|db| match session::find(db, id)? {
            Some((key, _)) => Ok(!select(db, key, &MessageSelection::One(message.clone()))?.is_empty()),
            None => Ok(false),
        })
    }
}

/// Builds a transcript from the `wanted` events of these messages.
pub(crate) fn load(log: StoredLog<'_>, spans: &[Span], wanted: impl Fn(EventHeader) -> bool) -> DbResult<Transcript> {
    let mut transcript = Transcript::default();
    scan(log, spans, wanted, |event| transcript.apply(&event))?;
    Ok(transcript)
}

/// Visits the `wanted` events of these messages, in order. No other event is decoded.
pub(crate) fn scan(
    log: StoredLog<'_>,
    spans: &[Span],
    wanted: impl Fn(EventHeader) -> bool,
    mut visit: impl FnMut(Event),
) -> DbResult<()> {
    let messages: BTreeSet<Seq> = spans.iter().map(|span| span.0).collect();
    let (Some(&first), Some(last)) = (messages.first(), spans.iter().map(|span| span.1).max()) else { return Ok(()) };
    let is_wanted = |head: EventHeader| head.message.is_some_and(|message| messages.contains(&message)) && wanted(head);
    log.scan(first..=last, is_wanted, |event| {
        visit(event);
        Ok(())
    })
}

pub(crate) fn is_from_user(entry: &MessageRecord) -> bool {
    match &entry.role {
        Role::Prompt(_) | Role::Compaction { .. } => true,
        Role::Step(_) => false,
        Role::Imported { info, .. } => info.get("role").is_some_and(|role| role == "user"),
    }
}

fn select(db: &Connection, key: Key, selection: &MessageSelection) -> DbResult<Vec<Span>> {
    let (mut found, with_undelivered) = match selection {
        MessageSelection::From(from) => (spans(db, "position >= ?", [key, clamp(*from)])?, true),
        MessageSelection::Page { before, limit } => {
            let values = [key, before.map_or(i64::MAX, clamp), clamp(*limit as u64)];
            (spans(db, "position < ? ORDER BY position DESC LIMIT ?", values)?, before.is_none())
        }
        MessageSelection::One(id) => (spans(db, "id = ? ORDER BY seq DESC LIMIT 1", params![key, id.as_str()])?, false),
    };
    if with_undelivered {
        found.extend(spans(db, "position IS NULL", [key])?);
    }
    Ok(found)
}

/// The first of `values` is the session's key.
pub(crate) fn spans(db: &Connection, condition: &'static str, values: impl Params) -> DbResult<Vec<Span>> {
    let mut select = db.prepare_cached(&format!("SELECT seq, last FROM messages WHERE session = ? AND {condition}"))?;
    Ok(select.query_map(values, |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// Updates the index for `event`, as `Transcript::apply` would, and returns the message that the event belongs to.
pub(crate) fn index(db: &Connection, key: Key, event: &Event) -> DbResult<Option<Seq>> {
    let message = match event.fact.scope() {
        Scope::Opens(id) => {
            let position = (!matches!(event.fact, Fact::PromptQueued(_))).then_some(event.seq);
            db.prepare_cached("INSERT INTO messages (session, seq, last, position, id) VALUES (?1, ?2, ?2, ?3, ?4)")?
                .execute(params![key, event.seq, position, id.as_str()])?;
            return Ok(Some(event.seq));
        }
        Scope::Message => message_of(db, key, event.parent.filter(|parent| *parent < event.seq))?,
        Scope::Session => None,
    };
    if let Some(message) = message {
        db.prepare_cached("UPDATE messages SET last = ? WHERE session = ? AND seq = ?")?
            .execute(params![event.seq, key, message])?;
    }
    match &event.fact {
        Fact::PromptDelivered(_) => db
            .prepare_cached("UPDATE messages SET position = ? WHERE session = ? AND seq = ? AND position IS NULL")?
            .execute(params![event.seq, key, event.parent])?,
        Fact::MessageRemoved {} => {
            db.execute("DELETE FROM messages WHERE session = ? AND seq = ?", params![key, event.parent])?
        }
        Fact::Dropped { from } => {
            db.execute("DELETE FROM messages WHERE session = ? AND position >= ?", [key, clamp(*from)])?
        }
        _ => 0,
    };
    Ok(message)
}

fn message_of(db: &Connection, key: Key, seq: Option<Seq>) -> DbResult<Option<Seq>> {
    let mut select = db.prepare_cached("SELECT message FROM events WHERE session = ? AND seq = ?")?;
    Ok(select.query_row(params![key, seq], |row| row.get(0)).optional()?.flatten())
}
