//! Routes each key press to the component that has the focus.

use cairn_protocol::Millis;

use super::{App, PendingKey};
use crate::action::{Action, Group};
use crate::editor::Draft;
use crate::keys::Key;

/// A request is shown only after the user has stopped typing for this long, so that no stray key answers it.
const TYPING_PAUSE: Millis = 1000;

/// Terminals do not report held keys. This is longer than the delay before a key repeats, and than a double click.
const REPEAT_PAUSE: Millis = 700;

/// The last key or click that confirmed something. If it repeated, it could answer the next request by accident.
#[derive(Clone, Copy)]
pub(super) struct Confirmation {
    at: Millis,
    /// The key, if it has answered a request. Its repeats are dropped.
    answered_with: Option<Key>,
}

const ANYWHERE: [Group; 4] = [Group::Session, Group::Agent, Group::Transcript, Group::Interface];
const AT_THE_PROMPT: [Group; 6] =
    [Group::Editing, Group::Prompt, Group::Session, Group::Agent, Group::Transcript, Group::Interface];

impl App {
    pub(super) fn press(&mut self, key: Key) {
        (self.selection, self.pressed_at) = (None, self.ui.now);
        let now = self.ui.now;
        if let Some(last) = &mut self.confirmation
            && last.answered_with.take() == Some(key)
            && now < last.at + REPEAT_PAUSE
        {
            *last = Confirmation { at: now, answered_with: Some(key) };
            return;
        }
        if self.ui.keymap.dialog_action(key) == Some(Action::Accept) {
            self.confirmation = Some(Confirmation { at: now, answered_with: None });
        }
        if self.ui.keymap.dialog_action(key) == Some(Action::Close) {
            self.toasts.clear();
        }
        if self.pending_key.take_if(|(pending_key, _)| *pending_key == PendingKey::Leader).is_some() {
            match self.job_screen() {
                Some(_) => self.press_in_job(key, true),
                None => _ = self.try_actions(key, true, &AT_THE_PROMPT[1..]),
            }
        } else if self.dialog.is_some() {
            self.press_in_dialog(key);
        } else if Some(key) == self.ui.keymap.leader {
            let timeout = self.settings.config.leader_timeout();
            self.pending_key = Some((PendingKey::Leader, self.ui.now.saturating_add(timeout)));
        } else if self.job_screen().is_some() {
            self.press_in_job(key, false);
        } else if self.screen.is_some() {
            _ = self.press_in_screen(key) || self.try_actions(key, false, &[Group::Interface]);
        } else if self.search.is_some() {
            _ = self.press_in_search(key) || self.try_actions(key, false, &ANYWHERE[2..]);
        } else if !self.press_in_side_question(key) {
            self.press_below_transcript(key);
        }
    }

    /// Gives the key to the input box, or to what has replaced it.
    fn press_below_transcript(&mut self, key: Key) {
        if self.asks.is_shown() {
            _ = self.press_in_ask(key) || self.try_actions(key, false, &ANYWHERE[2..]);
        } else if self.in_subagent() {
            self.try_actions(key, false, &ANYWHERE);
        } else if !self.press_in_completion(key) && !self.try_actions(key, false, &AT_THE_PROMPT) {
            match key.typed() {
                Some(character) => self.type_char(character),
                None => _ = self.prompt.select_with(key, &self.ui.keymap),
            }
        }
    }

    fn try_actions(&mut self, key: Key, after_leader: bool, groups: &[Group]) -> bool {
        self.ui.keymap.actions(key, after_leader, groups).into_iter().any(|action| self.act(action))
    }

    fn press_in_search(&mut self, key: Key) -> bool {
        let action = self.ui.keymap.dialog_action(key);
        let Some(search) = &mut self.search else { return false };
        match action {
            Some(Action::Close) => self.search = None,
            Some(Action::Accept | Action::Previous) => search.step(false),
            Some(Action::Next) => search.step(true),
            _ if search.query.press(key, &self.ui.keymap) => search.restart(),
            _ => return false,
        }
        true
    }

    fn press_in_ask(&mut self, key: Key) -> bool {
        let is_taken = self.asks.press(key, &self.ui.keymap);
        self.send_reply(Some(key));
        is_taken
    }

    /// Sends the user's answer, if there is one. `key` is `None` for a click.
    pub(super) fn send_reply(&mut self, key: Option<Key>) {
        if let Some(reply) = self.asks.take_reply() {
            self.confirmation = Some(Confirmation { at: self.ui.now, answered_with: key });
            self.request(reply);
        }
    }

    /// Shows the oldest pending request of the open session or one of its subagents.
    pub(super) fn present_ask(&mut self) {
        if self.auto_approve {
            let sessions: Vec<_> = self.asks.sessions().filter(|id| self.is_users_session(id)).cloned().collect();
            self.effects.extend(self.asks.approve(&sessions).into_iter().map(Into::into));
        }
        if let Some(typed) = self.asks.take_unanswered() {
            // The user's next key may be meant for the request that is gone.
            self.confirmation = Some(Confirmation { at: self.ui.now, answered_with: None });
            if !typed.is_empty() {
                self.inform("That request is no longer open. What you typed is in the input box.");
                self.offer(Some(Draft::plain(&typed)));
                self.outbox.edited_at = self.ui.now;
            }
        }
        let may_open = self.ask_held_until().is_none() && self.screen.is_none() && self.dialog.is_none();
        let (sessions, conversation) = (&self.ui.sessions, &self.conversation);
        let root = conversation.as_ref().and_then(|conversation| sessions.lineage(&conversation.id).last());
        self.asks.present(may_open, |session| root.is_some() && sessions.lineage(session).last() == root);
    }

    /// The next request stays hidden while the user types, and while a key or a click may still repeat.
    pub(super) fn ask_held_until(&self) -> Option<Millis> {
        let typing = (!self.prompt.is_empty()).then_some(self.outbox.edited_at + TYPING_PAUSE);
        let until = typing.max(self.confirmation.map(|last| last.at + REPEAT_PAUSE))?;
        (self.asks.waiting() > 0 && !self.asks.is_shown() && until > self.ui.now).then_some(until)
    }
}
