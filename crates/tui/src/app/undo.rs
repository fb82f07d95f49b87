//! Undo and redo. Every undo starts as a dry run, so that the user can be asked before an inferred change is reversed.

use cairn_protocol::{MessageId, RestoredSession, RevertScope, RevertSession, ToastVariant};
use cairn_render::undo::{needs_reading, summary, undo_headline};

use super::App;
use crate::dialog::{Topic, UndoQuestion};
use crate::editor::Draft;
use crate::effect::Request;

impl App {
    pub(super) fn undo(&mut self, undo: RevertSession) {
        let Some(session) = self.session_id().cloned() else { return };
        self.request_if_current(Request::PlanUndo { session, undo, queued: self.queued_drafts() });
    }

    pub(super) fn redo(&mut self) {
        let Some(session) = self.session_id().cloned() else { return };
        self.drop_undone_prompt();
        self.request_if_current(Request::Redo(session));
    }

    pub(super) fn take_undo_plan(&mut self, undo: RevertSession, plan: RestoredSession) {
        let RestoredSession { session, restored, target } = plan;
        let Some(target) = target.filter(|_| self.session_id() == Some(&session.id)) else { return };
        let (undo, inferred) = (undo.confirmed(target), restored.inferred_writes());
        if inferred.is_empty() {
            self.make_room_for_prompt(&undo);
            self.request(Request::Undo(session.id, undo));
        } else {
            self.dialog = Some(Topic::UndoQuestion(UndoQuestion::new(undo, inferred, self.last_answer())).into());
        }
    }

    pub(super) fn answer_undo_question(&mut self, question: &UndoQuestion) {
        let Some(undo) = question.chosen() else { return };
        let Some(session) = self.session_id().cloned() else { return };
        // The answer covers only the files that were shown. If another client has gone on since, the undo starts over.
        if question.last_answer != self.last_answer() {
            return self.undo(undo);
        }
        self.make_room_for_prompt(&undo);
        self.request_if_current(Request::Undo(session, undo));
    }

    /// The newest answer. Prompts do not count, since those that were queued go when a turn is stopped.
    fn last_answer(&self) -> Option<MessageId> {
        let entries = &self.conversation.as_ref()?.entries;
        entries.iter().rfind(|entry| !entry.is_prompt()).map(|entry| entry.info.id().clone())
    }

    pub(super) fn take_restored(&mut self, RestoredSession { session, restored, target }: RestoredSession) {
        let moved_messages = target.as_ref().filter(|target| target.scope != RevertScope::Files);
        let draft = moved_messages.and_then(|target| self.draft_of(&target.message_id));
        if needs_reading(&restored) {
            self.dialog = Some(Topic::Restored(restored).into());
        } else {
            // The transcript does not show an undo of files alone.
            let files_only = target.filter(|target| target.scope == RevertScope::Files);
            let headline = files_only.map(|target| undo_headline(&target, &restored, false));
            let lines: Vec<_> = headline.into_iter().chain(summary(&restored)).collect();
            if !lines.is_empty() {
                self.toast(ToastVariant::Success, lines.join("\n"));
            }
        }
        self.request(Request::Changes(session.id.clone()));
        self.scene.sessions.learn(session);
        self.transcript.follow();
        self.offer(draft);
    }

    /// An undo of messages puts their prompt in the box, in the place of the one that the last undo put there.
    fn make_room_for_prompt(&mut self, undo: &RevertSession) {
        if undo.scope != RevertScope::Files {
            self.drop_undone_prompt();
        }
    }

    /// Clears the prompt if it holds just what the last undo put there.
    pub(super) fn drop_undone_prompt(&mut self) {
        let undone = self.session().and_then(|session| self.draft_of(&session.revert.as_ref()?.message_id));
        if undone.is_some_and(|undone| undone.expanded() == self.prompt.draft.expanded()) {
            self.prompt.set(&Draft::default());
        }
    }
}
