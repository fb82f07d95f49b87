//! Turns a logged event into the bus events that clients receive.

use cairn_protocol::{EventKind, Millis, Part};

use super::part::{closing, opening, part};
use crate::fact::TurnOutcome;
use crate::{Event, Fact, MessageRecord, PartContent, PartRecord, Scope, State, Transcript};

/// Applies `event` to `transcript`, and returns the bus events that bring a client's copy up to date.
/// `state` is the state after the event's whole batch.
pub fn announce(state: &State, transcript: &mut Transcript, event: &Event) -> Vec<EventKind> {
    let mut out = BusEvents { state, time: event.time, events: Vec::new() };
    out.removals(transcript, event);
    let subject = if matches!(event.fact.scope(), Scope::Opens(_)) { Some(event.seq) } else { event.parent };
    let is_completed = |entry: &MessageRecord| entry.step().is_some_and(|step| step.completed.is_some());
    let was_completed = subject.and_then(|seq| transcript.owner(seq)).is_some_and(is_completed);
    let is_edit = matches!(event.fact, Fact::PartRemoved { .. } | Fact::PartReplaced { .. });
    let edited = subject.and_then(|seq| transcript.owner(seq)).filter(|_| is_edit);
    let closed_with = edited.map(|entry| closing(state, entry)).unwrap_or_default();
    transcript.apply(event);
    if let Some(entry) = subject.and_then(|seq| transcript.owner(seq)) {
        out.pieces(entry, event);
        // A step's closing parts depend on its calls, so editing a call can change them.
        if is_completed(entry) && (!was_completed || is_edit) {
            out.replace_parts(closed_with, closing(state, entry));
            out.message(entry);
        } else if matches!(
            event.fact,
            Fact::Answered(_)
                | Fact::StepFailed(_)
                | Fact::TurnCounted { .. }
                | Fact::Retried { fallback: Some(_), .. }
        ) {
            out.message(entry);
        }
    }
    out.next_prompt(transcript, event);
    out.pruned(transcript, event);
    out.session(event);
    out.events
}

struct BusEvents<'a> {
    state: &'a State,
    time: Millis,
    events: Vec<EventKind>,
}

impl BusEvents<'_> {
    fn removals(&mut self, transcript: &Transcript, event: &Event) {
        let session_id = &self.state.info.id;
        let removed = |entry: &MessageRecord| EventKind::MessageRemoved {
            session_id: session_id.clone(),
            message_id: entry.id.clone(),
        };
        let parent = event.parent.and_then(|seq| transcript.get(seq));
        match &event.fact {
            Fact::MessageRemoved {} => self.events.extend(parent.map(removed)),
            Fact::Dropped { from } => {
                let dropped = transcript.ordered().into_iter().filter(|entry| entry.position >= Some(*from));
                self.events.extend(dropped.map(removed));
            }
            Fact::PartRemoved { index } => self.events.extend(parent.map(|entry| EventKind::PartRemoved {
                session_id: session_id.clone(),
                message_id: entry.id.clone(),
                part_id: entry.part_id(*index),
            })),
            _ => {}
        }
    }

    fn pieces(&mut self, entry: &MessageRecord, event: &Event) {
        let state = self.state;
        let shown = |piece: &PartRecord| part(state, entry, piece);
        let of_calls = |wanted: &dyn Fn(&crate::CallRecord) -> bool| -> Vec<Part> {
            let is_wanted = |piece: &&PartRecord| matches!(&piece.body, PartContent::Call(call) if wanted(call));
            entry.pieces.iter().filter(is_wanted).filter_map(shown).collect()
        };
        match &event.fact {
            Fact::PromptQueued(_) | Fact::StepStarted(_) | Fact::CompactionStarted(_) | Fact::MessageImported(_) => {
                self.message(entry);
                self.parts(opening(state, entry));
            }
            Fact::Compacted(_) => self.parts(opening(state, entry)),
            Fact::PromptPart(_) | Fact::PartImported(_) | Fact::Said(_) | Fact::Thought(_) | Fact::ToolCalled(_) => {
                self.parts(entry.pieces.last().and_then(shown));
            }
            Fact::PartReplaced { index, .. } => {
                self.parts(entry.pieces.iter().find(|piece| piece.index == *index).and_then(shown));
            }
            Fact::ArgumentsChanged { .. }
            | Fact::PermissionAsked { .. }
            | Fact::ToolStarted {}
            | Fact::ToolFinished(_)
            | Fact::JobEnded(_) => {
                self.parts(of_calls(&|call| Some(call.seq) == event.parent));
            }
            Fact::Interrupted {} | Fact::Resumed {} => {
                self.parts(of_calls(&|call| call.finished.is_none()));
                self.message(entry);
            }
            _ => {}
        }
    }

    /// These facts can change whether the next prompt has to wait, which its message shows.
    fn next_prompt(&mut self, transcript: &Transcript, event: &Event) {
        use Fact::{CompactionStarted, Interrupted, MessageRemoved, PromptDelivered, Resumed, TurnEnded};
        if let PromptDelivered(_)
        | CompactionStarted(_)
        | TurnEnded(_)
        | MessageRemoved {}
        | Interrupted {}
        | Resumed {} = event.fact
            && let Some(entry) = self.state.next_prompt().and_then(|next| transcript.get(next.seq))
        {
            self.message(entry);
        }
    }

    /// Updates the calls whose output this event prunes. Calls that an earlier event pruned are up to date.
    fn pruned(&mut self, transcript: &Transcript, event: &Event) {
        let Fact::Pruned { before, .. } = event.fact else { return };
        let state = self.state;
        let earlier = state.prunes.iter().filter(|prune| prune.at < event.seq).map(|prune| prune.before).max();
        let is_newly_pruned = |entry: &&MessageRecord| (earlier.unwrap_or(0)..before).contains(&entry.seq);
        for entry in transcript.ordered().into_iter().filter(is_newly_pruned) {
            let calls = entry.pieces.iter().filter(|piece| matches!(piece.body, PartContent::Call(_)));
            self.parts(calls.filter_map(|piece| part(state, entry, piece)));
        }
    }

    fn session(&mut self, event: &Event) {
        let info = &self.state.info;
        let session_id = info.id.clone();
        let updated = || EventKind::SessionUpdated(super::session(info).into());
        let todos = || EventKind::TodoUpdated {
            session_id: info.id.clone(),
            todos: self.state.todos.iter().map(Into::into).collect(),
        };
        let events = match &event.fact {
            Fact::SessionCreated(_) => vec![EventKind::SessionCreated(super::session(info).into()), updated()],
            Fact::TodosSet { .. } => vec![todos()],
            Fact::Reverted(_) | Fact::Unreverted { .. } => vec![todos()],
            // New work that overtakes prompts from before a restart clears the `interrupted` flag.
            Fact::PromptQueued(_) | Fact::CompactionStarted(_) if self.state.queue.iter().any(|it| it.held) => {
                vec![updated()]
            }
            Fact::Compacted(_) => vec![EventKind::SessionCompacted { session_id }],
            Fact::TurnEnded(TurnOutcome::Failed(failure)) => {
                let error = super::error(failure, &info.model.clone().unwrap_or_default());
                vec![EventKind::SessionError { session_id, error }, updated()]
            }
            Fact::SessionChanged(_)
            | Fact::SessionMoved(_)
            | Fact::PromptDelivered(_)
            | Fact::MessageRemoved {}
            | Fact::Answered(_)
            | Fact::SubagentSpent { .. }
            | Fact::TurnEnded(_)
            | Fact::PlanFinished {}
            | Fact::LimitReached { .. }
            | Fact::Interrupted {}
            | Fact::Resumed {}
            | Fact::FilesRestored { .. }
            | Fact::SessionCounted(_)
            | Fact::Dropped { .. } => vec![updated()],
            _ => return,
        };
        self.events.extend(events);
    }

    fn message(&mut self, entry: &MessageRecord) {
        let session_id = self.state.info.id.clone();
        self.events.extend(super::info(self.state, entry).map(|info| EventKind::MessageUpdated { session_id, info }));
    }

    fn replace_parts(&mut self, old: Vec<Part>, new: Vec<Part>) {
        for Part { id, session_id, message_id, .. } in old {
            if new.iter().all(|part| part.id != id) {
                self.events.push(EventKind::PartRemoved { session_id, message_id, part_id: id });
            }
        }
        self.parts(new);
    }

    fn parts(&mut self, parts: impl IntoIterator<Item = Part>) {
        let time = self.time;
        let updated = |part: Part| EventKind::PartUpdated { session_id: part.session_id.clone(), part, time };
        self.events.extend(parts.into_iter().map(updated));
    }
}
