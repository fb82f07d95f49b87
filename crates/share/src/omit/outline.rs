//! The outline of a log: which message and part each event belongs to, and whether those were removed or replaced.

use std::collections::{BTreeMap, BTreeSet};

use cairn_kernel::fact::{Input, Purpose};
use cairn_kernel::{Event, Fact, Scope, Seq};
use cairn_protocol::{Millis, Object, SessionId};
use serde_json::Value;

use crate::credentials::quotes_credentials;

#[derive(Default)]
pub(super) struct Outline {
    /// One for each event, in order.
    pub(super) entries: Vec<EventOutline>,
    pub(super) messages: Vec<MessageOutline>,
    /// The position from which an undo that can still be redone hides the messages.
    pub(super) undone_from: Option<Seq>,
    /// The calls that started or continued a subagent.
    pub(super) tasks: Vec<TaskCall>,
    /// The subagents that answered its calls. In a fork, those are another session's.
    pub(super) subagents: BTreeSet<SessionId>,
    pub(super) parent: Option<SessionId>,
    pub(super) called_by: Option<Seq>,
    /// For a fork, the session that it was copied from.
    pub(super) source: Option<SessionId>,
    /// For a fork, when it was made.
    pub(super) forked: Option<Millis>,
    pub(super) is_imported: bool,
    /// It was created without a title, so its first prompt gave it one.
    pub(super) was_untitled: bool,
    /// The message that began the running turn.
    turn: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct EventOutline {
    pub(super) kind: EventRole,
    pub(super) time: Millis,
    /// An index into `messages`.
    pub(super) message: Option<usize>,
    pub(super) part: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EventRole {
    Created,
    Title,
    Opening,
    /// A part of a prompt or of an imported message. Its index is its place among the others.
    Input,
    /// Text or reasoning of a step.
    Passage,
    Call,
    /// It ends a call or a step.
    Result,
    Replacement,
    TurnDiff,
    Todos,
    Undo {
        from: Seq,
    },
    Restored {
        undo: Option<Seq>,
    },
    /// The event holds no conversation content, and a replay needs it.
    Structure,
    Other,
}

#[derive(Default)]
pub(super) struct MessageOutline {
    pub(super) time: Millis,
    /// `None` for a prompt that was never delivered.
    pub(super) position: Option<Seq>,
    /// The message that began its turn, which may be itself.
    pub(super) turn: usize,
    pub(super) is_private: bool,
    /// One of its parts quotes a credential file.
    pub(super) quotes_credentials: bool,
    /// It hands a subagent a task that quotes a credential file.
    pub(super) delegates_credentials: bool,
    pub(super) asks_model: bool,
    /// It is a summary, or the request for one.
    pub(super) is_summary: bool,
    /// The event that removed it, or made its undo final.
    pub(super) gone_at: Option<Seq>,
    /// The last event that removed or replaced one of its parts.
    pub(super) edited_at: Option<Seq>,
    pub(super) removed_parts: BTreeSet<u32>,
    /// The last replacement of each part.
    pub(super) replaced_parts: BTreeMap<u32, Seq>,
    inputs: u32,
}

pub(super) struct TaskCall {
    pub(super) call: Seq,
    pub(super) session: String,
}

impl Outline {
    pub(super) fn entry(&self, seq: Seq) -> Option<&EventOutline> {
        self.entries.get(usize::try_from(seq.checked_sub(1)?).ok()?)
    }

    /// `event` must be the next one of the session.
    pub(super) fn add(&mut self, event: &Event) {
        let above = event.parent.and_then(|parent| self.entry(parent)).copied();
        let (mut message, mut part) = above.map_or((None, None), |above| (above.message, above.part));
        if let Scope::Opens(_) = event.fact.scope() {
            (message, part) = (Some(self.open(event)), None);
        } else if let Some(began) = event.fact.began() {
            // Changes that were logged after their call's result belong to the step of that call.
            let earlier = self.entries.iter().take(usize::try_from(began).unwrap_or(usize::MAX));
            message = earlier.rev().find(|entry| entry.kind == EventRole::Call).and_then(|call| call.message);
        }
        let kind = self.follow_session(event);
        if let Some(index) = message {
            part = self.follow_message(index, event).or(part);
        }
        let task = task_in(&event.fact).map(|session| TaskCall { call: event.seq, session });
        self.tasks.extend(task);
        self.entries.push(EventOutline { kind, time: event.time, message, part });
    }

    fn open(&mut self, event: &Event) -> usize {
        let index = self.messages.len();
        let mut message = MessageOutline { time: event.time, position: Some(event.seq), ..MessageOutline::default() };
        match &event.fact {
            Fact::PromptQueued(prompt) => {
                (message.position, message.is_private, message.asks_model) = (None, prompt.private, prompt.reply);
            }
            Fact::StepStarted(step) => message.is_summary = step.purpose == Purpose::Summary,
            Fact::CompactionStarted(_) => message.is_summary = true,
            Fact::MessageImported(imported) => {
                message.is_summary = imported.info.get("summary") == Some(&Value::Bool(true));
                message.asks_model = imported.info.get("role").is_some_and(|role| role == "user");
                self.turn = if message.asks_model { Some(index) } else { self.turn };
            }
            _ => {}
        }
        message.turn = self.turn.filter(|_| message.position.is_some()).unwrap_or(index);
        self.messages.push(message);
        index
    }

    /// Returns the index of the part that the event adds or replaces.
    fn follow_message(&mut self, index: usize, event: &Event) -> Option<u32> {
        let message = &mut self.messages[index];
        match &event.fact {
            Fact::PromptPart(_) | Fact::PartImported(_) => {
                if let Some((_, is_ignored)) = text_metadata(&event.fact).filter(|(it, _)| quotes_credentials(it)) {
                    message.quotes_credentials = true;
                    // A subtask has no metadata, so an extra part, marked as ignored, lists the commands whose output
                    // its prompt quotes. Here one of those commands names a credential file.
                    message.delegates_credentials |= is_ignored;
                }
                message.inputs = message.inputs.saturating_add(1);
                return Some(message.inputs - 1);
            }
            Fact::Said(it) | Fact::Thought(it) => return Some(cairn_kernel::MessageRecord::index_of_block(it.index)),
            Fact::ToolCalled(call) => return Some(cairn_kernel::MessageRecord::index_of_block(call.index)),
            Fact::PartReplaced { index, .. } => {
                message.edited_at = Some(event.seq);
                message.replaced_parts.insert(*index, event.seq);
                return Some(*index);
            }
            Fact::PartRemoved { index } => {
                message.edited_at = Some(event.seq);
                message.removed_parts.insert(*index);
            }
            Fact::PromptDelivered(_) => {
                message.position.get_or_insert(event.seq);
                self.turn = Some(index);
            }
            Fact::MessageRemoved {} => message.gone_at = message.gone_at.or(Some(event.seq)),
            Fact::Compacted(_) => message.is_summary = true,
            _ => {}
        }
        None
    }

    fn follow_session(&mut self, event: &Event) -> EventRole {
        match &event.fact {
            Fact::SessionCreated(creation) => {
                (self.parent, self.called_by) = (creation.parent.clone(), creation.called_by);
                self.source = creation.forked_from.as_ref().map(|origin| origin.session.clone());
                self.forked = creation.forked_from.as_ref().map(|_| event.time);
                (self.is_imported, self.was_untitled) = (creation.imported.is_some(), creation.untitled);
            }
            Fact::ToolFinished(outcome) => {
                self.subagents.extend(outcome.metadata.get("sessionId").and_then(|id| id.as_str()?.parse().ok()));
            }
            Fact::PartImported(_) => self.subagents.extend(task_in(&event.fact).and_then(|id| id.parse().ok())),
            Fact::TurnEnded(_) => self.turn = None,
            Fact::Reverted(revert) => self.undone_from = revert.conversation.then_some(revert.from),
            Fact::Unreverted { .. } => self.undone_from = None,
            Fact::Dropped { from } => {
                self.undone_from = None;
                for message in self.messages.iter_mut().filter(|message| message.position >= Some(*from)) {
                    message.gone_at.get_or_insert(event.seq);
                }
            }
            _ => {}
        }
        kind_of(event)
    }
}

fn kind_of(event: &Event) -> EventRole {
    match &event.fact {
        fact if matches!(fact.scope(), Scope::Opens(_)) => EventRole::Opening,
        Fact::SessionCreated(_) => EventRole::Created,
        Fact::SessionChanged(change) if change.title.is_some() => EventRole::Title,
        Fact::PromptPart(_) | Fact::PartImported(_) => EventRole::Input,
        Fact::Said(_) | Fact::Thought(_) => EventRole::Passage,
        Fact::ToolCalled(_) => EventRole::Call,
        Fact::ToolFinished(_) | Fact::Answered(_) | Fact::StepFailed(_) | Fact::Compacted(_) => EventRole::Result,
        Fact::PartReplaced { .. } => EventRole::Replacement,
        Fact::TurnCounted { .. } => EventRole::TurnDiff,
        Fact::TodosSet { .. } => EventRole::Todos,
        Fact::Reverted(revert) => EventRole::Undo { from: revert.files_from.unwrap_or(revert.from).min(revert.from) },
        Fact::FilesRestored { .. } => EventRole::Restored { undo: event.parent },
        Fact::PromptDelivered(_)
        | Fact::TurnEnded(_)
        | Fact::PartRemoved { .. }
        | Fact::Unreverted { .. }
        | Fact::Dropped { .. } => EventRole::Structure,
        _ => EventRole::Other,
    }
}

/// The metadata of a prompt's text or of an imported part, and whether that part is kept from the model.
fn text_metadata(fact: &Fact) -> Option<(&Object, bool)> {
    match fact {
        Fact::PromptPart(input) if let Input::Text { ignored, metadata, .. } = &**input => {
            Some((metadata.as_ref()?, *ignored))
        }
        Fact::PartImported(part) => {
            Some((part.get("metadata")?.as_object()?, part.get("ignored") == Some(&Value::Bool(true))))
        }
        _ => None,
    }
}

/// The subagent session that a call continues, or that an imported call ran. A new subagent's log names its own call.
fn task_in(fact: &Fact) -> Option<String> {
    match fact {
        Fact::ToolCalled(call) if &*call.tool == "task" => {
            Some(serde_json::from_str::<Object>(&call.arguments).ok()?.get("task_id")?.as_str()?.to_owned())
        }
        Fact::PartImported(part) => Some(part.get("state")?.pointer("/metadata/sessionId")?.as_str()?.to_owned()),
        _ => None,
    }
}
