//! Turns imported messages into events, and skips those that the session already has.

use std::collections::{HashMap, HashSet};

use cairn_engine::{EngineError, LONGEST_UNDONE_PATCH, Result};
use cairn_kernel::estimate;
use cairn_kernel::fact::{Change, Compaction, Imported, Revert, Tail};
use cairn_kernel::{Batch, Event, Fact, Scope, Seq, State};
use cairn_protocol::{MessageId, Millis, PartId, Todo};
use cairn_store::Store;

use super::content::StoredContent;
use super::incoming::{IncomingMessage, IncomingSession};
use super::{ImportOutcome, conflict, diverged};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MessageSource {
    /// An exported file, which may be one of many copies.
    File,
    /// The database in which the session is kept. A message that is missing there was undone.
    Original,
}

pub(super) struct Merge {
    head: IncomingSession,
    source: MessageSource,
    batch: Batch,
    pub(super) outcome: ImportOutcome,
    stored: Stored,
    /// Empty for [`MessageSource::Original`], whose messages a later release may convert differently.
    content: StoredContent,
    /// How many of the stored messages have been matched or skipped so far.
    passed: usize,
    /// The position of each incoming message that the session holds.
    positions: HashMap<MessageId, Seq>,
    /// Compactions that wait for their summary, each with the start of its tail.
    compactions: HashMap<MessageId, Option<MessageId>>,
    written_todos: Option<Vec<Todo>>,
}

impl Merge {
    /// The caller holds the session's lock.
    pub(super) fn begin(store: &Store, head: IncomingSession, source: MessageSource) -> Result<Self> {
        let (mut stored, mut content) = (Stored::default(), StoredContent::default());
        let (batch, outcome) = match store.state(&head.id)? {
            Some(state) => {
                store.for_each_event(&head.id, .., |event| {
                    stored.apply(&event);
                    Ok::<_, EngineError>(())
                })?;
                stored.messages.sort_by_key(|message| message.position);
                if source == MessageSource::File {
                    content = StoredContent::read(store, &head.id)?;
                }
                (Batch::new(state, head.updated), ImportOutcome::Unchanged)
            }
            None => {
                let mut batch = Batch::new(State::new(head.id.clone()), head.updated);
                batch.push_at(head.created, None, Fact::SessionCreated(Box::new(head.creation.clone())));
                (batch, ImportOutcome::New)
            }
        };
        let (positions, compactions, written_todos) = Default::default();
        Ok(Self { head, source, batch, outcome, stored, content, passed: 0, positions, compactions, written_todos })
    }

    pub(super) fn add(&mut self, message: IncomingMessage) -> Result<()> {
        let id = message.id().clone();
        if self.positions.contains_key(&id) {
            return Err(EngineError::invalid(format!("the message {id} is there twice")));
        }
        self.compactions.extend(message.compaction().map(|tail| (id.clone(), tail)));
        self.written_todos = message.todos().or(self.written_todos.take());
        if self.outcome == ImportOutcome::Unchanged && self.pass(&message)? {
            return Ok(());
        }
        let (summary, time) = (message.summary(), message.created);
        let seq = self.batch.push_at(time, None, Fact::MessageImported(Box::new(message.opening)));
        for part in message.parts {
            self.batch.push_at(time, Some(seq), Fact::PartImported(part));
        }
        self.positions.insert(id, seq);
        if let Some((request, text)) = summary
            && let (Some(tail), Some(&at)) = (self.compactions.remove(&request), self.positions.get(&request))
        {
            let tail = tail.and_then(|message| Some(Tail { position: *self.positions.get(&message)?, message }));
            let compaction = Compaction { tail, carried: "".into(), tokens: estimate::text(&text) };
            self.batch.push_at(time, Some(at), Fact::Compacted(compaction));
        }
        Ok(())
    }

    /// The events so far, for a session that is too large to store at once.
    pub(super) fn take_events(&mut self) -> Batch {
        let next = Batch::new(self.batch.state().clone(), self.head.updated);
        std::mem::replace(&mut self.batch, next)
    }

    pub(super) fn finish(mut self) -> (Batch, ImportOutcome) {
        let has_new_messages = self.outcome != ImportOutcome::Unchanged;
        if !has_new_messages && !self.has_later_undo_or_redo() {
            return (self.batch, self.outcome);
        }
        let is_undo_ignored = self.head.revert.as_ref().is_some_and(|undo| {
            let target = (undo.message_id.clone(), undo.part_id.clone());
            let is_redone = self.stored.redone_here.iter().any(|(redone, _)| *redone == target);
            self.covers_own_messages(&undo.message_id) || (is_redone && !has_new_messages)
        });
        self.head.revert.take_if(|_| is_undo_ignored);
        let outcome = match self.head.revert {
            _ if is_undo_ignored => ImportOutcome::UndoIgnored { has_grown: has_new_messages },
            _ if has_new_messages => self.outcome,
            Some(_) => ImportOutcome::Undone,
            None => ImportOutcome::Redone,
        };
        let Self { head, mut batch, .. } = self;
        if is_undo_ignored && !has_new_messages {
            return (batch, outcome);
        }
        if !has_new_messages && batch.state().info.revert.is_some() {
            let seq = batch.push(None, Fact::Unreverted { plan: Vec::new(), left: Vec::new() });
            batch.push(Some(seq), Fact::FilesRestored { left: Vec::new(), unreported: false });
        }
        let todos: Vec<_> = head.todos.or(self.written_todos).into_iter().flatten().map(Into::into).collect();
        // An undo sets the list itself, and keeps the present one for a redo.
        if todos != batch.state().todos && outcome != ImportOutcome::Undone {
            batch.push(None, Fact::TodosSet { todos: todos.clone() });
        }
        batch.push_all(None, head.totals.map(Fact::SessionCounted));
        if let Some(undo) = head.revert
            && let Some(&from) = self.positions.get(&undo.message_id)
        {
            let revert = Revert {
                message: undo.message_id,
                part: undo.part_id,
                from,
                conversation: true,
                files_from: None,
                imported: true,
                plan: vec![],
                left: vec![],
                found_back: vec![],
                todos,
                diff: undo.diff.filter(|patch| patch.len() <= LONGEST_UNDONE_PATCH),
            };
            let seq = batch.push(None, Fact::Reverted(Box::new(revert)));
            batch.push(Some(seq), Fact::FilesRestored { left: Vec::new(), unreported: false });
        }
        // Even when it changes nothing else, this event sets the session's update time.
        let title = Some(head.creation.title).filter(|title| *title != batch.state().info.title);
        let change = Change { title, archived: head.archived, ..Change::default() };
        let change = if has_new_messages { change } else { Change::default() };
        batch.push(None, Fact::SessionChanged(Box::new(change)));
        (batch, outcome)
    }

    /// Whether an undo back to `message` would take back messages that were written here. An imported undo restores no
    /// files, so it would hide such turns and leave their changes.
    fn covers_own_messages(&self, message: &MessageId) -> bool {
        let Some(from) = self.positions.get(message) else { return false };
        self.stored.messages[..self.passed].iter().any(|stored| stored.copy.is_none() && stored.position >= *from)
    }

    /// Whether the source has undone or redone turns since the session was last imported, and the session has not
    /// gone on here. An undo that was made here stays, since only a redo here can reverse what it did to the files.
    fn has_later_undo_or_redo(&self) -> bool {
        let (state, there) = (self.batch.state(), self.head.revert.as_ref());
        let here = state.info.revert.as_ref();
        here.map(|undo| (&undo.message, &undo.part)) != there.map(|undo| (&undo.message_id, &undo.part_id))
            && there.is_none_or(|undo| self.positions.contains_key(&undo.message_id))
            && here.is_none_or(|undo| self.stored.last_own_undo < undo.first)
            && self.head.updated >= self.stored.changed_at
            && self.passed == self.stored.messages.len()
            && !state.is_open()
    }

    /// Whether the session already has this message. If not, drops the stored messages that the import replaces.
    fn pass(&mut self, message: &IncomingMessage) -> Result<bool> {
        let ahead = &self.stored.messages[self.passed..];
        let is_replaceable = |stored: &[StoredMessage]| stored.iter().all(|message| message.copy.is_some());
        let undo = self.batch.state().info.revert.as_ref().filter(|undo| undo.conversation && undo.part.is_none());
        let is_undone = |stored: &StoredMessage| undo.is_some_and(|undo| stored.position >= undo.from);
        let replaced = match ahead.iter().position(|stored| stored.id == *message.id()) {
            Some(at) if ahead[at].is_behind(message) && is_replaceable(&ahead[at..]) => ahead.get(at),
            Some(_) if self.content.differs_from(message) => {
                return Err(conflict(&self.head.id, &format!("its message {} has other content", message.id())));
            }
            Some(at) => {
                self.positions.insert(message.id().clone(), ahead[at].position);
                self.passed += at + 1;
                return Ok(true);
            }
            // It was deleted or undone here.
            None if self.stored.ever.contains(message.id()) => return Ok(true),
            None if ahead.iter().all(is_undone)
                || (self.source == MessageSource::Original && is_replaceable(ahead)) =>
            {
                ahead.first()
            }
            None => return Err(diverged(&self.head.id)),
        };
        let state = self.batch.state();
        if state.turn.is_some() || !state.queue.is_empty() {
            return Err(diverged(&self.head.id));
        }
        if replaced.is_some() || state.info.revert.is_some() {
            let from = replaced.map_or(state.seq + 1, |message| message.position);
            self.batch.push(None, Fact::Dropped { from });
        }
        self.outcome = ImportOutcome::Grown;
        Ok(false)
    }
}

/// The messages of a session that is here already, without their content.
#[derive(Default)]
struct Stored {
    messages: Vec<StoredMessage>,
    ever: HashSet<MessageId>,
    /// The time of the last undo, redo or import. An import has the time of the last change in its source.
    changed_at: Millis,
    /// The latest message was imported, and the `SessionChanged` event that ends each import has not followed yet.
    is_in_import: bool,
    /// The last undo that did not come with an import.
    last_own_undo: Seq,
    /// The imported undo that is in effect.
    imported_undo: Option<UndoTarget>,
    /// The imported undos that the user has redone, each with the time of the redo.
    redone_here: Vec<(UndoTarget, Millis)>,
}

/// The message, or the part of it, that an undo goes back to.
type UndoTarget = (MessageId, Option<PartId>);

struct StoredMessage {
    id: MessageId,
    seq: Seq,
    position: Seq,
    /// How complete the message was when it was imported. `None` for one that was created here.
    copy: Option<Progress>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Progress {
    is_completed: bool,
    parts: usize,
}

impl Progress {
    fn of(message: &Imported) -> Self {
        let is_completed = message.info.get("time").is_some_and(|time| time["completed"].is_number());
        Self { is_completed, parts: message.part_ids.len() }
    }
}

impl StoredMessage {
    /// Whether this was imported while it was still being written, and `message` is a more complete copy.
    fn is_behind(&self, message: &IncomingMessage) -> bool {
        self.copy.is_some_and(|copy| !copy.is_completed && copy < Progress::of(&message.opening))
    }
}

impl Stored {
    fn apply(&mut self, event: &Event) {
        match (event.fact.scope(), &event.fact) {
            (Scope::Opens(id), fact) => {
                let copy = if let Fact::MessageImported(it) = fact { Some(Progress::of(it)) } else { None };
                let position = if matches!(fact, Fact::PromptQueued(_)) { Seq::MAX } else { event.seq };
                self.messages.push(StoredMessage { id: id.clone(), seq: event.seq, position, copy });
                self.ever.insert(id.clone());
                self.is_in_import = copy.is_some();
            }
            (_, Fact::SessionChanged(_)) if self.is_in_import => {
                (self.changed_at, self.is_in_import) = (event.time, false);
            }
            // An imported redo has the same time as the event that ends its import.
            (_, Fact::SessionChanged(_)) => self.redone_here.retain(|(_, time)| *time != event.time),
            (_, Fact::Reverted(undo)) => {
                self.changed_at = event.time;
                match undo.imported {
                    true => self.imported_undo = Some((undo.message.clone(), undo.part.clone())),
                    false => self.last_own_undo = event.seq,
                }
            }
            (_, Fact::Unreverted { .. }) => {
                self.changed_at = event.time;
                self.redone_here.extend(self.imported_undo.take().map(|target| (target, event.time)));
            }
            (_, Fact::PromptDelivered(_)) => {
                if let Some(prompt) = self.messages.iter_mut().rfind(|message| Some(message.seq) == event.parent) {
                    prompt.position = event.seq;
                }
            }
            (_, Fact::MessageRemoved {}) => self.messages.retain(|message| Some(message.seq) != event.parent),
            (_, Fact::Dropped { from }) => {
                self.imported_undo = None;
                self.messages.retain(|it| it.position < *from || it.position == Seq::MAX);
            }
            _ => {}
        }
    }
}
