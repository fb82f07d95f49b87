//! Builds the history that the model is sent. Within an epoch it only grows at its end, which keeps prompt caches and
//! reasoning signatures valid.

mod attachments;
mod cache;
mod raw;
mod rewrite;

pub use cache::HistoryCache;
pub use rewrite::{JsonMessage, as_json, rewritten};

use crate::estimate;
use crate::fact::{Compaction, Input, Note, Purpose, ToolStatus};
use crate::model::{Block, CallResult, Content, Message, Opaque};
use crate::{CallRecord, MessageRecord, Model, PartContent, PartRecord, Role, Seq, State, Transcript, Turn};

const PRUNED: &str = "[This output was removed to save room. Run the call again if you need it.]";
const NO_RESULT: &str = "This call has no result: it was interrupted, or is still running.";

/// The history to send. `transcript` must hold every message from [`State::context_start`] on.
pub fn messages(state: &State, transcript: &Transcript) -> Vec<Message> {
    let mut messages = Vec::from_iter(summary(state, transcript));
    for entry in verbatim(state, transcript) {
        messages.extend(of_entry(state, entry));
    }
    messages
}

/// The messages that are sent as they are, and not through a summary.
pub fn verbatim<'a>(state: &State, transcript: &'a Transcript) -> Vec<&'a MessageRecord> {
    let hidden_from = state.info.revert.as_ref().filter(|revert| revert.conversation).map_or(Seq::MAX, |it| it.from);
    let range = state.context_start()..hidden_from;
    let mut entries = transcript.ordered();
    entries.retain(|entry| entry.position.is_some_and(|at| range.contains(&at)) && !is_about_compaction(entry));
    entries
}

/// The latest note on a topic that the model can still see.
pub fn last_note<'a>(state: &State, transcript: &'a Transcript, topic: &str) -> Option<&'a Note> {
    verbatim(state, transcript).into_iter().flat_map(|entry| &entry.notes).rfind(|note| note.topic == topic)
}

/// The summary that replaces the messages before the verbatim ones.
pub fn summary(state: &State, transcript: &Transcript) -> Option<Message> {
    summary_parts(state, transcript).map(|(_, _, text)| Message::user_text(text))
}

/// The request for the latest summary, the answer to it, and the text that the model is sent.
fn summary_parts<'a>(
    state: &State,
    transcript: &'a Transcript,
) -> Option<(&'a MessageRecord, Option<&'a MessageRecord>, String)> {
    let request = transcript.get(state.summaries.last()?.at)?;
    let (Role::Compaction { result: Some(Compaction { carried, .. }), .. }
    | Role::Imported { result: Some(Compaction { carried, .. }), .. }) = &request.role
    else {
        return None;
    };
    let answers_request = |entry: &&MessageRecord| match &entry.role {
        Role::Step(step) => step.start.prompt == request.id && step.failure.is_none(),
        Role::Imported { info, .. } => {
            raw::is_summary(info) && info.get("parentID").is_some_and(|id| id == request.id.as_str())
        }
        _ => false,
    };
    let answer = transcript.ordered().into_iter().filter(|entry| is_about_compaction(entry)).rfind(answers_request);
    let words = answer.map(words).unwrap_or_default();
    let text = format!("The earlier part of this session was replaced by this summary:\n\n{words}\n\n{carried}");
    Some((request, answer, text.trim_end().to_owned()))
}

/// What the user typed or the model said in a message, without reasoning, calls or added text.
pub fn words(entry: &MessageRecord) -> String {
    let texts = entry.pieces.iter().filter_map(|piece| match &piece.body {
        PartContent::Input(input) => match &**input {
            Input::Text { text, synthetic: false, ignored: false, .. } => Some(&**text),
            _ => None,
        },
        PartContent::Said(passage) => Some(&*passage.text),
        PartContent::Raw(part) => raw::words(part),
        PartContent::Thought(_) | PartContent::Call(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// What is left out of a message because of later events. Nothing else in the state affects how a message is sent.
#[derive(Clone, Copy, PartialEq)]
struct Omissions {
    /// A provider has refused its attachments.
    attachments: bool,
    /// Its reasoning signatures are from an earlier epoch.
    signatures: bool,
    /// Its calls' outputs were pruned to make room.
    outputs: bool,
}

impl Omissions {
    fn of(state: &State, entry: &MessageRecord) -> Self {
        let attempted = entry.step().map_or(entry.seq, |step| step.attempted);
        Self {
            attachments: entry.position.is_some_and(|at| state.refused.iter().any(|refused| refused.contains(&at))),
            signatures: state.epoch.as_ref().is_none_or(|epoch| epoch.seq >= attempted),
            outputs: state.pruned_at(entry.seq).is_some(),
        }
    }
}

/// What one message adds to the history.
pub fn of_entry(state: &State, entry: &MessageRecord) -> Vec<Message> {
    with_notes(Omissions::of(state, entry), entry)
}

fn with_notes(omit: Omissions, entry: &MessageRecord) -> Vec<Message> {
    let own = of_pieces(omit, entry, &entry.pieces);
    if is_answer(entry) { own.into_iter().chain(notes(entry)).collect() } else { notes(entry).chain(own).collect() }
}

/// What some of a message's parts add to the history.
fn of_pieces(omit: Omissions, entry: &MessageRecord, pieces: &[PartRecord]) -> Vec<Message> {
    let mut messages = as_logged(omit, entry, pieces);
    if omit.attachments {
        messages.iter_mut().for_each(attachments::leave_out);
    }
    messages
}

/// After a provider refuses an attachment: the position from which to leave attachments out. `None` if there are none.
///
/// Attachments that no model has answered yet are the likely cause. If there are none of those, all are suspected.
pub fn suspect_attachments(state: &State, transcript: &Transcript) -> Option<Seq> {
    // A refused request for a summary is repeated with the history as plain text.
    if state.turn.as_ref().is_some_and(Turn::is_summarising) {
        return None;
    }
    let entries = verbatim(state, transcript);
    let is_answer = |entry: &&MessageRecord| {
        entry.step().is_some_and(|step| step.start.purpose == Purpose::Answer && step.answer.is_some())
    };
    let (seen, unseen) = entries.split_at(entries.iter().rposition(is_answer).unwrap_or(0));
    let has_any = |entry: &&&MessageRecord| of_entry(state, entry).iter().any(attachments::are_in);
    unseen.iter().chain(seen).find(has_any)?.position
}

fn as_logged(omit: Omissions, entry: &MessageRecord, pieces: &[PartRecord]) -> Vec<Message> {
    match &entry.role {
        Role::Step(step) => assistant(omit, pieces, step.start.model.clone(), step.answer.is_some()),
        Role::Imported { info, .. } if raw::is_assistant(info) => {
            assistant(omit, pieces, raw::model(info), !info.contains_key("error"))
        }
        _ if raw::was_never_sent(entry) => Vec::new(),
        _ => Vec::from_iter(user(pieces)),
    }
}

/// A message's notes. They follow an answer, and come before a prompt.
fn notes(entry: &MessageRecord) -> impl Iterator<Item = Message> {
    let notes = entry.notes.iter().filter(|_| !raw::was_never_sent(entry));
    notes.map(|note| Message::user_text(format!("<system-reminder>{}</system-reminder>", note.text)))
}

fn is_answer(entry: &MessageRecord) -> bool {
    entry.step().is_some() || matches!(&entry.role, Role::Imported { info, .. } if raw::is_assistant(info))
}

fn is_about_compaction(entry: &MessageRecord) -> bool {
    match &entry.role {
        Role::Prompt(_) => false,
        Role::Step(step) => step.start.purpose == Purpose::Summary,
        Role::Compaction { .. } => true,
        Role::Imported { info, result } => result.is_some() || raw::is_summary(info),
    }
}

fn user(pieces: &[PartRecord]) -> Option<Message> {
    let content = pieces.iter().filter_map(|piece| match &piece.body {
        PartContent::Input(input) => match &**input {
            Input::Text { text, ignored: false, .. } => Some(Content::Text { text: text.clone() }),
            Input::Media { attachment, .. } => Some(Content::Media(attachment.clone())),
            _ => None,
        },
        PartContent::Raw(part) => raw::content(part),
        _ => None,
    });
    let content: Vec<_> = content.collect();
    (!content.is_empty()).then_some(Message::User { content })
}

/// If an answer was cut off, its text is kept and its reasoning is dropped.
fn assistant(omit: Omissions, pieces: &[PartRecord], model: Model, is_whole: bool) -> Vec<Message> {
    let signed = |opaque: &Option<Opaque>| opaque.clone().filter(|_| !omit.signatures);
    let (mut blocks, mut results) = (Vec::new(), Vec::new());
    for piece in pieces {
        let (block, result) = match &piece.body {
            PartContent::Said(it) => (Some(Block::Text { text: it.text.clone(), opaque: signed(&it.opaque) }), None),
            PartContent::Thought(it) => {
                (Some(Block::Reasoning { text: it.text.clone(), opaque: signed(&it.opaque) }), None)
            }
            PartContent::Call(call) => {
                let (id, name, arguments) = (call.made.id.clone(), call.made.tool.clone(), call.made.arguments.clone());
                (Some(Block::Call { id, name, arguments, opaque: signed(&call.made.opaque) }), Some(result_of(call)))
            }
            PartContent::Raw(part) => raw::block(part),
            PartContent::Input(_) => (None, None),
        };
        blocks.extend(block.filter(|block| is_whole || !matches!(block, Block::Reasoning { .. })));
        results.extend(result);
    }
    if omit.outputs {
        results.iter_mut().for_each(prune);
    }
    let answer = (!blocks.is_empty()).then_some(Message::Assistant { model, blocks });
    answer.into_iter().chain((!results.is_empty()).then_some(Message::Tool { results })).collect()
}

fn result_of(call: &CallRecord) -> CallResult {
    let outcome = call.finished.as_ref().map(|(_, outcome)| outcome);
    CallResult {
        id: call.made.id.clone(),
        name: call.made.tool.clone(),
        output: outcome.map_or_else(|| NO_RESULT.into(), |outcome| outcome.output.clone()),
        is_error: outcome.is_none_or(|outcome| outcome.status != ToolStatus::Completed),
        attachments: outcome.map(|outcome| outcome.attachments.clone()).unwrap_or_default(),
    }
}

/// Skills and the user's answers are never pruned: they are instructions, which the model cannot simply fetch again.
fn prune(result: &mut CallResult) {
    if !matches!(&*result.name, "skill" | "question")
        && (result.output.len() > PRUNED.len() || !result.attachments.is_empty())
    {
        result.output = PRUNED.into();
        result.attachments.clear();
    }
}

/// An estimate of the tokens that pruning this result saves.
pub fn freed_by_pruning(result: &CallResult) -> u64 {
    let size = |result: &CallResult| estimate::result(&result.output, &result.attachments);
    let mut pruned = result.clone();
    prune(&mut pruned);
    size(result).saturating_sub(size(&pruned))
}
