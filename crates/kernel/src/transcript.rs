//! Groups the log's events into messages. Both `conversation` and `context` read these.
//!
//! A message depends only on its own events, so any set of messages can be loaded without the rest.

use std::collections::BTreeMap;

use cairn_protocol::{MessageId, Millis, Object, PartId};

use crate::fact::{
    Certainty, Compaction, CompactionStart, FileChange, FileCount, Input, JobEnding, Note, Prompt, StepAnswer,
    StepStart, TextBlock, ToolCall, ToolOutcome,
};
use crate::{Event, Fact, Failure, Scope, Seq, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    /// Keyed by the event that opened each message.
    entries: BTreeMap<Seq, MessageRecord>,
    /// The step of each call.
    steps: BTreeMap<Seq, Seq>,
    has_lost_events: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MessageRecord {
    /// The event that opened it.
    pub seq: Seq,
    /// The message's position in the conversation. It is `seq`, except that a prompt's is the event that delivers it.
    pub position: Option<Seq>,
    /// The last event that changed it.
    pub updated: Seq,
    pub id: MessageId,
    pub created: Millis,
    pub role: Role,
    pub pieces: Vec<PartRecord>,
    pub notes: Vec<Note>,
    /// For a prompt, the files that its turn changed.
    pub changed: Vec<FileCount>,
    /// Ids that parts came with, by index.
    part_ids: Vec<Option<PartId>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Prompt(Box<Prompt>),
    Step(Box<StepRecord>),
    Compaction { start: Box<CompactionStart>, result: Option<Compaction> },
    Imported { info: Object, result: Option<Compaction> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepRecord {
    /// The model in it is the one that made the last attempt.
    pub start: StepStart,
    pub answer: Option<StepAnswer>,
    /// The event that started its last attempt.
    pub attempted: Seq,
    pub failure: Option<Failure>,
    pub structured: Option<serde_json::Value>,
    /// The time at which the step had ended and each of its calls had a result.
    pub completed: Option<Millis>,
    /// Since when its unstarted calls have waited for a resume.
    pub interrupted: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartRecord {
    pub index: u32,
    pub body: PartContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PartContent {
    Input(Box<Input>),
    Said(TextBlock),
    Thought(TextBlock),
    Call(Box<CallRecord>),
    /// A part that was imported or replaced, as its JSON.
    Raw(Object),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallRecord {
    pub seq: Seq,
    pub made: ToolCall,
    /// The arguments that a hook put in the place of the model's.
    pub changed_arguments: Option<Text>,
    /// When the call first asked for permission.
    pub asked: Option<Millis>,
    /// When the call began to run, which is after it was permitted.
    pub started: Option<Millis>,
    pub finished: Option<(Millis, ToolOutcome)>,
    pub changes: Vec<(Certainty, FileChange)>,
    /// How the job that it started has ended.
    pub job_ending: Option<JobEnding>,
}

impl Transcript {
    pub fn get(&self, seq: Seq) -> Option<&MessageRecord> {
        self.entries.get(&seq)
    }

    pub fn find(&self, id: &MessageId) -> Option<&MessageRecord> {
        self.entries.values().rev().find(|entry| entry.id == *id)
    }

    /// The message that this event opened, or that holds this call.
    pub fn owner(&self, seq: Seq) -> Option<&MessageRecord> {
        self.get(self.steps.get(&seq).copied().unwrap_or(seq))
    }

    pub fn call(&self, seq: Seq) -> Option<&CallRecord> {
        self.owner(seq)?.calls().find(|call| call.seq == seq)
    }

    /// In the order of the conversation, with undelivered prompts last.
    pub fn ordered(&self) -> Vec<&MessageRecord> {
        let mut entries: Vec<_> = self.entries.values().collect();
        entries.sort_by_key(|entry| entry.position.unwrap_or(Seq::MAX));
        entries
    }

    /// The messages with these positions, in order.
    pub fn within(&self, positions: std::ops::Range<Seq>) -> Vec<&MessageRecord> {
        let is_within = |entry: &&MessageRecord| entry.position.is_some_and(|at| positions.contains(&at));
        let mut entries: Vec<_> = self.entries.values().filter(is_within).collect();
        entries.sort_by_key(|entry| entry.position);
        entries
    }

    /// Whether a [`Fact::Lost`] has been applied.
    pub fn has_lost_events(&self) -> bool {
        self.has_lost_events
    }

    /// Frees the messages before `position`.
    pub fn forget_before(&mut self, position: Seq) {
        self.retain(|entry| entry.position.is_none_or(|at| at >= position));
    }

    /// Never fails: an event about a message that is not loaded changes nothing.
    pub fn apply(&mut self, event: &Event) {
        match (event.fact.scope(), &event.fact) {
            (Scope::Opens(id), _) => {
                self.entries.extend(MessageRecord::open(id, event).map(|entry| (event.seq, entry)))
            }
            (_, Fact::MessageRemoved {}) => self.retain(|entry| Some(entry.seq) != event.parent),
            (_, Fact::Dropped { from }) => self.retain(|entry| entry.position.is_none_or(|at| at < *from)),
            (_, Fact::Lost {}) => self.has_lost_events = true,
            (Scope::Message, fact) => {
                let Some(parent) = event.parent else { return };
                let owner = self.steps.get(&parent).copied().unwrap_or(parent);
                let Some(entry) = self.entries.get_mut(&owner) else { return };
                entry.apply(event);
                if matches!(fact, Fact::ToolCalled(_)) {
                    self.steps.insert(event.seq, owner);
                }
            }
            (Scope::Session, _) => {}
        }
    }

    fn retain(&mut self, keep: impl Fn(&MessageRecord) -> bool) {
        self.entries.retain(|_, entry| keep(entry));
        self.steps.retain(|_, step| self.entries.contains_key(step));
    }
}

impl MessageRecord {
    pub fn part_id(&self, index: u32) -> PartId {
        self.part_ids.get(index as usize).cloned().flatten().unwrap_or_else(|| PartId::of(&self.id, index))
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.pieces.iter().filter_map(|piece| match &piece.body {
            PartContent::Call(call) => Some(&**call),
            _ => None,
        })
    }

    pub fn step(&self) -> Option<&StepRecord> {
        match &self.role {
            Role::Step(step) => Some(step),
            _ => None,
        }
    }

    /// The index of a step's block among its parts. Zero is the part that marks the step's start.
    pub fn index_of_block(block: u32) -> u32 {
        block.saturating_add(1)
    }

    fn open(id: &MessageId, event: &Event) -> Option<Self> {
        let (role, part_ids) = match &event.fact {
            Fact::PromptQueued(prompt) => (Role::Prompt(prompt.clone()), prompt.part_ids.clone()),
            Fact::StepStarted(start) => (Role::Step(Box::new(StepRecord::new(start, event.seq))), Vec::new()),
            Fact::CompactionStarted(start) => (Role::Compaction { start: start.clone(), result: None }, Vec::new()),
            Fact::MessageImported(it) => (Role::Imported { info: it.info.clone(), result: None }, it.part_ids.clone()),
            _ => return None,
        };
        let position = (!matches!(role, Role::Prompt(_))).then_some(event.seq);
        let (seq, created, (pieces, notes, changed)) = (event.seq, event.time, Default::default());
        Some(Self { seq, position, updated: seq, id: id.clone(), created, role, pieces, notes, changed, part_ids })
    }

    fn apply(&mut self, event: &Event) {
        self.updated = event.seq;
        match &event.fact {
            Fact::PromptDelivered(_) if event.parent == Some(self.seq) => {
                self.position = self.position.or(Some(event.seq))
            }
            Fact::Noted(note) => self.notes.push(note.clone()),
            Fact::TurnCounted { files } => self.changed.clone_from(files),
            Fact::PromptPart(input) => self.append(PartContent::Input(input.clone())),
            Fact::PartImported(part) => self.append(PartContent::Raw(part.clone())),
            Fact::Said(passage) => self.add_block(passage.index, PartContent::Said(passage.clone())),
            Fact::Thought(passage) => self.add_block(passage.index, PartContent::Thought(passage.clone())),
            Fact::ToolCalled(made) => {
                let (seq, (asked, started, finished, changes, job_ending)) = (event.seq, Default::default());
                let (index, made, changed_arguments) = (made.index, made.clone(), None);
                let call = CallRecord { seq, made, changed_arguments, asked, started, finished, changes, job_ending };
                self.add_block(index, PartContent::Call(Box::new(call)));
            }
            Fact::PartReplaced { index, part } => {
                for piece in self.pieces.iter_mut().filter(|piece| piece.index == *index) {
                    piece.body = PartContent::Raw(part.clone());
                }
            }
            Fact::PartRemoved { index } => self.pieces.retain(|piece| piece.index != *index),
            Fact::Compacted(compaction) => {
                if let Role::Compaction { result, .. } | Role::Imported { result, .. } = &mut self.role {
                    *result = Some(compaction.clone());
                }
            }
            _ => self.apply_to_step(event),
        }
    }

    fn append(&mut self, body: PartContent) {
        let index = self.pieces.last().map_or(0, |last| last.index.saturating_add(1));
        self.pieces.push(PartRecord { index, body });
    }

    fn add_block(&mut self, block: u32, body: PartContent) {
        self.pieces.push(PartRecord { index: Self::index_of_block(block), body });
    }

    fn apply_to_step(&mut self, event: &Event) {
        let Role::Step(step) = &mut self.role else { return };
        step.apply(event);
        let mut all_finished = true;
        for piece in &mut self.pieces {
            if let PartContent::Call(call) = &mut piece.body {
                if Some(call.seq) == event.parent {
                    call.apply(event);
                }
                all_finished &= call.finished.is_some();
            }
        }
        if all_finished && (step.answer.is_some() || step.failure.is_some()) {
            step.completed.get_or_insert(event.time);
        }
    }
}

impl StepRecord {
    fn new(start: &StepStart, attempted: Seq) -> Self {
        Self {
            start: start.clone(),
            attempted,
            answer: None,
            failure: None,
            structured: None,
            completed: None,
            interrupted: None,
        }
    }

    fn apply(&mut self, event: &Event) {
        match &event.fact {
            Fact::Retried { fallback, .. } => {
                self.attempted = event.seq;
                if let Some(model) = fallback {
                    self.start.model = model.clone();
                }
            }
            Fact::Answered(answer) => self.answer = Some(*answer),
            Fact::StepFailed(failure) => self.failure = Some(failure.clone()),
            Fact::Structured { value } => self.structured = Some(value.clone()),
            Fact::Interrupted {} => self.interrupted = Some(event.time),
            Fact::Resumed {} => self.interrupted = None,
            _ => {}
        }
    }
}

impl CallRecord {
    /// The arguments that the call runs with.
    pub fn arguments(&self) -> &Text {
        self.changed_arguments.as_ref().unwrap_or(&self.made.arguments)
    }

    fn apply(&mut self, event: &Event) {
        event.fact.update_changed_arguments(&mut self.changed_arguments);
        match &event.fact {
            Fact::PermissionAsked { .. } => self.asked = self.asked.or(Some(event.time)),
            Fact::ToolStarted {} => self.started = self.started.or(Some(event.time)),
            Fact::FilesChanged { certainty, changes, .. } => {
                self.changes.extend(changes.iter().map(|change| (*certainty, change.clone())));
            }
            Fact::JobEnded(ending) => self.job_ending = Some(ending.clone()),
            Fact::ToolFinished(outcome) if self.finished.is_none() => {
                self.finished = Some((event.time, ToolOutcome::clone(outcome)));
            }
            _ => {}
        }
    }
}
