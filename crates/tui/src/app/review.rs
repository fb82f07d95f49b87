//! The diff view: keeping hunks, taking them back, and going from a line to the step that wrote it.

use cairn_protocol::{PartBody, ReviewDecision, SessionId, ToastVariant, Why};
use cairn_render::figures::counted;
use cairn_render::text::visible;
use cairn_render::trace::{NOT_BY_AGENT, UNCERTAIN};

use super::App;
use crate::action::Action;
use crate::dialog::{List, Report, Topic};
use crate::effect::{DiffSource, Effect, Request};
use crate::screen::{Review, Screen, Timeline, Trace};

const ONLY_IN_SESSION: &str = "Keeping, taking back and commenting work on the session's changes, in the tab Session.";
const NOT_IN_TIMELINE: &str = "This step wrote the line. It is no longer part of its session's conversation.";

impl App {
    pub(super) fn review(&mut self) -> Option<&mut Review> {
        if let Some(Screen::Review(review)) = &mut self.screen { Some(review) } else { None }
    }

    /// Opens the diff view on the session's changes, or on the working tree if the session changed nothing.
    pub(super) fn open_review(&mut self) {
        let (mut sources, mut first) = (Vec::new(), DiffSource::WorkingTree);
        if let Some(conversation) = &self.conversation {
            let last = conversation.answers(self.extent().end).next();
            sources.extend(last.map(|last| DiffSource::Turn(conversation.id.clone(), last.parent_id.clone())));
            sources.push(DiffSource::Session(conversation.id.clone()));
            // Just after a turn, its patch parts arrive before the list of changes does.
            let mut parts = conversation.entries[..self.extent().end].iter().flat_map(|entry| &entry.parts);
            if !conversation.changes.is_empty()
                || parts.any(|part| matches!(part.body, PartBody::Patch { .. }))
                || self.ui.comments.of(&conversation.id).next().is_some()
            {
                first = DiffSource::Session(conversation.id.clone());
            }
        }
        sources.extend([DiffSource::WorkingTree, DiffSource::Branch]);
        self.screen = Some(Screen::Review(Box::new(Review::new(sources, first))));
        self.effects.push(Effect::SyncComments);
    }

    /// Loads the session's changes again, if the diff view shows them.
    pub(super) fn reload_review(&mut self, session: &SessionId) {
        if let Some(review) = self.review().filter(|review| review.session() == Some(session)) {
            review.changes.is_stale = true;
        }
    }

    pub(super) fn act_in_review(&mut self, action: Action) -> bool {
        let Some(review) = self.review() else { return false };
        match (action, review.session().cloned()) {
            (Action::Close | Action::CloseReview, _) => self.screen = None,
            (Action::Source | Action::NextTab | Action::PreviousTab, _) => {
                let (count, shown) = (review.sources.len(), &review.changes.source);
                let at = review.sources.iter().position(|source| source == shown).unwrap_or(0);
                self.show_tab((at + if action == Action::PreviousTab { count - 1 } else { 1 }) % count);
            }
            (Action::KeepHunk | Action::Reviewed, Some(session)) => {
                let keep = review.hunk_ids(action == Action::Reviewed);
                review.mark_kept(&keep);
                review.act(if action == Action::Reviewed { Action::NextFile } else { Action::NextHunk });
                self.decide(session, ReviewDecision { keep, take_back: Vec::new() });
            }
            (Action::TakeBackHunk | Action::TakeBackFile, Some(session)) => {
                let mut take_back = review.hunk_ids(action == Action::TakeBackFile);
                take_back.retain(|id| review.taken_back.insert(id.clone()));
                self.decide(session, ReviewDecision { keep: Vec::new(), take_back });
            }
            (Action::Comment, Some(session)) => self.comment_on_line(session),
            (Action::SendComments, _) => self.open_list(List::Comments),
            (Action::KeepHunk | Action::TakeBackHunk | Action::TakeBackFile | Action::Comment, None) => {
                self.inform(ONLY_IN_SESSION);
            }
            (Action::Why, _) => match review.file().zip(review.row()) {
                Some((file, row)) if let Some(line) = row.new_number => {
                    let request = Request::Why { file: file.summary.file.clone(), line, code: row.text.clone() };
                    self.request(request);
                }
                _ => self.inform("Only a line that is in the file now can be traced."),
            },
            _ => return review.act(action),
        }
        true
    }

    fn decide(&mut self, session: SessionId, decision: ReviewDecision) {
        if decision != ReviewDecision::default() {
            self.request(Request::Decide(session, decision));
        }
    }

    /// Runs after a decision, whether it has worked or not.
    pub(super) fn finish_decision(&mut self, session: &SessionId, decision: &ReviewDecision, has_worked: bool) {
        self.reload_review(session);
        if !has_worked {
            self.review().into_iter().for_each(|review| review.taken_back.clear());
        } else if !decision.take_back.is_empty() {
            let message = format!("Took back {}. /undo reverses that.", counted(decision.take_back.len(), "hunk"));
            self.toast(ToastVariant::Success, message);
        }
    }

    /// `code` is the text that the diff has for the line.
    pub(super) fn take_why(&mut self, file: &str, code: &str, why: Why) {
        // The user may have gone on to something else, such as writing a comment.
        let is_awaited = self.dialog.is_none() && self.review().is_some();
        let Some(line) = why.lines.first().filter(|_| is_awaited) else { return };
        // Only one of the two may have the file's byte order mark.
        let mark = visible("\u{feff}");
        if visible(&line.text).trim_start_matches(&*mark) != code.trim_start_matches(&*mark) {
            return self.inform("The file has changed since this diff, so the line cannot be traced from here.");
        }
        let Some(step) = line.step.and_then(|at| why.steps.get(at)).cloned() else { return self.inform(NOT_BY_AGENT) };
        let Some(Screen::Review(review)) = self.screen.take() else { return };
        let (origin, place) = ((self.session_id().cloned(), review), format!("{file}:{}", line.number));
        if self.session_id() != Some(&step.session_id) {
            self.open_by_id(step.session_id.clone());
        }
        self.open_timeline(Timeline::tracing(Trace { step, place, is_uncertain: line.uncertain, origin }));
    }

    /// Leaves the timeline for the diff view that it was opened from.
    pub(super) fn end_trace(&mut self, trace: Trace) {
        let (session, mut review) = trace.origin;
        if self.session_id() != session.as_ref() {
            self.open_or_go_home(session);
        }
        // A reply that came meanwhile was dropped.
        (review.changes.is_awaited, review.changes.is_stale) = (false, true);
        self.screen = Some(Screen::Review(review));
    }

    /// Describes a traced step that its session's timeline does not have, as after an undo.
    pub(super) fn describe_trace(&mut self, trace: Trace) {
        let headline = if trace.is_uncertain { UNCERTAIN } else { NOT_IN_TIMELINE };
        self.dialog = Some(Topic::Report(Report::of_step(trace.place.clone(), headline.into(), &trace.step)).into());
        self.end_trace(trace);
    }
}
