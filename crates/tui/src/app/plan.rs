//! Approves or edits a finished plan.

use cairn_protocol::{Delivery, Session};

use super::App;
use crate::action::Action;
use crate::editor::Draft;

const APPROVE: &str = "/approve";

impl App {
    pub(crate) fn has_plan(&self) -> bool {
        self.session().is_some_and(|session| session.plan_ready)
            && !self.is_busy()
            && !self.is_sending()
            && !self.in_subagent()
    }

    pub(super) fn approve_plan(&mut self) {
        self.outbox.waiting.push_back((Draft::plain(APPROVE), Delivery::Steer));
        self.transcript.follow();
    }

    /// Puts the approval into the input box with the plan's text, and opens that in the user's editor.
    pub(super) fn edit_plan(&mut self) {
        let plan = self.last_answer().unwrap_or_default();
        self.screen = None;
        if !self.prompt.draft.text.starts_with(APPROVE) {
            self.offer(Some(Draft::plain(&format!("{APPROVE}\n{}", plan.trim()))));
        }
        self.act(Action::Editor);
    }

    /// Selects the session's agent and model when a plan is finished, so that a prompt discusses it. Does so again when
    /// it is approved, since the engine chooses who carries it out.
    pub(super) fn follow_plan(&mut self, updated: &Session) {
        let has_changed = self.session().is_some_and(|it| it.id == updated.id && it.plan_ready != updated.plan_ready);
        if has_changed && updated.revert.is_none() {
            self.adopt_choices(updated);
        }
    }
}
