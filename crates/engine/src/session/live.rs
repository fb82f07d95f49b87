//! Handles output that is still streaming: the model's answer and the output of running calls.
//!
//! It goes to the bus at once, to the store's scratch rows within a second, and to the log only when it is complete.

use cairn_kernel::fact::{Offsets, TextBlock};
use cairn_kernel::{Fact, MessageRecord, PartContent, Seq, UnloggedOutput, conversation};
use cairn_protocol::{
    EventKind, MessageWithParts, Object, Part, PartBody, ReasoningPart, Span, TextPart, ToolPart, ToolState,
};
use cairn_store::{Scratch, ScratchKind};
use cairn_workspace::process::ProcessId;

use super::SessionLog;
use super::unlogged::{BlockDraft, DraftBody};
use crate::Result;
use crate::clock::now;

/// How much of a running call's output is shown to clients, and to the model after an interruption.
const SHOWN_OUTPUT: usize = 16 << 10;
/// How much of a running call's output is saved in case of a crash.
const SAVED_OUTPUT: usize = 256 << 10;

pub(super) fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_OUTPUT))..]
}

impl SessionLog {
    pub(crate) fn stream_text(&mut self, index: u32, delta: String) {
        self.stream(index, DraftBody::Text, delta);
    }

    pub(crate) fn stream_reasoning(&mut self, index: u32, delta: String) {
        self.stream(index, DraftBody::Reasoning, delta);
    }

    pub(crate) fn stream_call(&mut self, index: u32, id: String, tool: String) {
        self.stream(index, DraftBody::Call { id, tool }, String::new());
    }

    fn stream(&mut self, index: u32, body: DraftBody, delta: String) {
        let time = now();
        if !self.live.drafts.contains_key(&index) {
            let thought = self.live.drafts.last_key_value().filter(|(_, it)| matches!(it.body, DraftBody::Reasoning));
            let thought = thought.map(|(index, _)| *index);
            self.live
                .drafts
                .insert(index, BlockDraft { body, text: String::new(), saved: 0, started: time, last_grew: time });
            self.announce(thought.into_iter().chain([index]).filter_map(|index| self.draft_part(index)));
        }
        let Some(draft) = self.live.drafts.get_mut(&index).filter(|_| !delta.is_empty()) else { return };
        draft.text.push_str(&delta);
        draft.last_grew = time;
        self.live.unsaved.notify_one();
        self.publish(self.streaming().map(|step| EventKind::PartDelta {
            session_id: self.id().clone(),
            message_id: step.id.clone(),
            part_id: step.part_id(MessageRecord::index_of_block(index)),
            field: "text".to_owned(),
            delta,
        }));
    }

    /// When a block of the streaming step began and ended.
    pub(crate) fn offsets(&self, index: u32) -> Offsets {
        let created = self.streaming().map_or(0, |step| step.created);
        let times = self.live.drafts.get(&index).map_or([now(); 2], |draft| [draft.started, draft.last_grew]);
        times.map(|time| time.saturating_sub(created))
    }

    /// Forgets the streamed blocks. Those from index `kept` on will not be logged, so clients are told to remove them.
    pub(crate) fn end_drafts(&mut self, kept: u32) {
        let drafts = std::mem::take(&mut self.live.drafts);
        self.remove_parts(drafts.into_keys().filter(|index| *index >= kept));
    }

    /// Takes the streamed output, for the caller to log. An incomplete tool call is useless, so it is removed.
    pub(crate) fn take_unlogged(&mut self) -> UnloggedOutput {
        let (mut passages, mut calls) = (Vec::new(), Vec::new());
        for (&index, draft) in &self.live.drafts {
            let passage =
                TextBlock { index, text: draft.text.as_str().into(), span: self.offsets(index), opaque: None };
            match draft.body {
                DraftBody::Text => passages.push(Fact::Said(passage)),
                DraftBody::Reasoning => passages.push(Fact::Thought(passage)),
                DraftBody::Call { .. } => calls.push(index),
            }
        }
        self.remove_parts(calls);
        self.live.drafts.clear();
        let (mut running, withheld) = (std::mem::take(&mut self.live.calls), std::mem::take(&mut self.live.withheld));
        running.retain(|call, _| !withheld.contains(call));
        let output = running.into_iter().map(|(seq, call)| (seq, call.output + &call.screen)).collect();
        UnloggedOutput { passages, output }
    }

    pub(crate) fn call_progress(&mut self, call: Seq, title: Option<&str>, new_output: &str) {
        let running = self.live.calls.entry(call).or_default();
        running.title = title.map(str::to_owned).or(running.title.take());
        running.output.push_str(new_output);
        running.output.drain(..running.output.len() - tail(&running.output).len());
        if !new_output.is_empty() && running.taken_to_save < SAVED_OUTPUT && !self.live.withheld.contains(&call) {
            running.taken_to_save += tail(new_output).len();
            running.unsaved.push_str(tail(new_output));
            self.live.unsaved.notify_one();
        }
        self.announce(self.running_part(call));
    }

    /// Clients see it with the call's next progress.
    pub(crate) fn call_screen(&mut self, call: Seq, screen: String) {
        self.live.calls.entry(call).or_default().screen = screen;
    }

    /// Adds to what clients see of a call while it runs.
    pub(crate) fn call_metadata(&mut self, call: Seq, metadata: Object) {
        self.live.calls.entry(call).or_default().metadata.extend(metadata);
        self.announce(self.running_part(call));
    }

    /// If this call ends without a result, as in a crash, its output so far is not logged.
    pub(crate) fn withhold_live_output(&mut self, call: Seq) {
        self.live.withheld.insert(call);
    }

    pub(crate) fn is_output_withheld(&self, call: Seq) -> bool {
        self.live.withheld.contains(&call)
    }

    pub(crate) fn call_ended(&mut self, call: Seq) {
        self.live.withheld.remove(&call);
        self.live.calls.remove(&call);
    }

    pub(crate) fn process_started(&self, call: Seq, process: ProcessId) -> Result<()> {
        let row = Scratch { owner: call, slot: 1, kind: ScratchKind::Process, text: process_line(process) };
        Ok(self.shared.store()?.add_scratch(self.id(), &[row])?)
    }

    /// Saves the output that is new since the last save, and returns whether there was any. It does not flush.
    pub(crate) fn save_live(&mut self) -> Result<bool> {
        let mut rows = Vec::new();
        if let Some(owner) = self.streaming().map(|step| step.seq) {
            for (&slot, draft) in self.live.drafts.iter_mut().filter(|(_, draft)| draft.saved < draft.text.len()) {
                let is_text = matches!(draft.body, DraftBody::Text);
                let kind = if is_text { ScratchKind::Text } else { ScratchKind::Reasoning };
                rows.push(Scratch { owner, slot, kind, text: draft.text[draft.saved..].to_owned() });
                draft.saved = draft.text.len();
            }
        }
        for (&owner, call) in self.live.calls.iter_mut().filter(|(_, call)| !call.unsaved.is_empty()) {
            rows.push(Scratch { owner, slot: 0, kind: ScratchKind::Output, text: std::mem::take(&mut call.unsaved) });
        }
        if !rows.is_empty() {
            self.shared.store()?.add_scratch(self.id(), &rows)?;
        }
        Ok(!rows.is_empty())
    }

    /// Adds the parts that are still streaming to a logged message.
    pub(crate) fn overlay(&self, message: &mut MessageWithParts) {
        let drafts = self.live.drafts.keys().filter_map(|index| self.draft_part(*index));
        let calls = self.live.calls.keys().filter_map(|call| self.running_part(*call));
        for part in drafts.chain(calls).filter(|part| part.message_id == *message.info.id()) {
            match message.parts.iter_mut().find(|logged| logged.id == part.id) {
                Some(logged) => *logged = part,
                None => message.parts.push(part),
            }
        }
    }

    fn streaming(&self) -> Option<&MessageRecord> {
        let step = self.state.turn.as_ref()?.step.as_ref().filter(|step| step.streaming)?;
        self.transcript.get(step.seq)
    }

    fn draft_part(&self, index: u32) -> Option<Part> {
        let (step, draft) = (self.streaming()?, self.live.drafts.get(&index)?);
        let text = draft.text.as_str().into();
        let body = match &draft.body {
            DraftBody::Text => {
                PartBody::Text(TextPart { text, time: Some(Span::new(draft.started, None)), ..TextPart::default() })
            }
            DraftBody::Reasoning => {
                let is_followed = self.live.drafts.last_key_value().is_some_and(|(last, _)| *last > index);
                let time = Span::new(draft.started, is_followed.then_some(draft.last_grew));
                PartBody::Reasoning(ReasoningPart { text, time })
            }
            DraftBody::Call { id, tool } => {
                let state = ToolState::Pending { input: Object::new().into(), raw: String::new() };
                PartBody::Tool(ToolPart { call_id: id.clone(), tool: tool.clone(), state, metadata: None })
            }
        };
        let id = step.part_id(MessageRecord::index_of_block(index));
        Some(Part { id, session_id: self.id().clone(), message_id: step.id.clone(), body })
    }

    fn running_part(&self, seq: Seq) -> Option<Part> {
        let (step, running) = (self.transcript.owner(seq)?, self.live.calls.get(&seq)?);
        let piece =
            step.pieces.iter().find(|piece| matches!(&piece.body, PartContent::Call(call) if call.seq == seq))?;
        let mut part = conversation::part(&self.state, step, piece)?;
        let PartBody::Tool(ToolPart { state: ToolState::Running { title, metadata, .. }, .. }) = &mut part.body else {
            return None;
        };
        title.clone_from(&running.title);
        metadata.extend(running.metadata.clone());
        metadata.insert("output".into(), [running.output.as_str(), &running.screen].concat().into());
        Some(part)
    }

    fn announce(&self, parts: impl IntoIterator<Item = Part>) {
        let time = now();
        self.publish(parts.into_iter().map(|part| EventKind::PartUpdated {
            session_id: self.id().clone(),
            part,
            time,
        }));
    }

    fn remove_parts(&self, indexes: impl IntoIterator<Item = u32>) {
        let Some(step) = self.streaming() else { return };
        self.publish(indexes.into_iter().map(|index| EventKind::PartRemoved {
            session_id: self.id().clone(),
            message_id: step.id.clone(),
            part_id: step.part_id(MessageRecord::index_of_block(index)),
        }));
    }
}

fn process_line(process: ProcessId) -> String {
    format!("{} {}\n", process.pid, process.started)
}

pub(super) fn process_id(line: &str) -> Option<ProcessId> {
    let (pid, started) = line.split_once(' ')?;
    Some(ProcessId { pid: pid.parse().ok()?, started: started.parse().ok()? })
}
