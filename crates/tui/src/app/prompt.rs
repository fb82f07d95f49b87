//! Writing a prompt, and sending it.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;

use cairn_protocol::{Delivery, Millis, PartInput, SessionId, Submission};

use super::App;
use super::races::RACE;
use crate::action::Action;
use crate::dialog::{Dialog, List};
use crate::editor::{Chip, Draft};
use crate::effect::{Effect, Request, Resource};
use crate::state::Conversation;

/// A paste of more lines or bytes than this is folded.
const PASTE_LINES: usize = 3;
const PASTE_BYTES: usize = 800;
/// The longest that a change to the draft waits to be saved.
const SAVE_MILLIS: Millis = 300;

/// Prompts waiting to be sent to the worker. They are sent one at a time, so that they arrive in order.
#[derive(Default)]
pub(super) struct Outbox {
    pub waiting: VecDeque<(Draft, Delivery)>,
    pub is_sending: bool,
    pub edited_at: Millis,
    pub save_at: Option<Millis>,
    /// The undone prompt at the start of the input box, in the draft's own notation and with any line break after it.
    pub undone: String,
    /// The input box as the last undo or redo left it.
    pub restored: Draft,
}

impl App {
    pub(super) fn edit(&mut self, action: Action) -> bool {
        if action == Action::Backspace && self.prompt.draft.shell && self.prompt.cursor() == 0 {
            self.prompt.draft.shell = false;
            return true;
        }
        self.prompt.act(action)
    }

    pub(super) fn type_char(&mut self, character: char) {
        if character == '!' && self.prompt.is_empty() && !self.prompt.draft.shell {
            self.prompt.draft.shell = true;
        } else {
            self.prompt.type_char(character);
        }
    }

    pub(super) fn act_on_prompt(&mut self, action: Action) -> bool {
        match action {
            Action::Submit => return self.submit(Delivery::Steer),
            Action::SubmitQueued => return self.submit(Delivery::Queue),
            Action::HistorySearch => self.open_list(List::History),
            Action::Newline => self.prompt.insert("\n"),
            Action::Clear if !self.prompt.is_empty() || self.prompt.draft.shell => self.prompt.set(&Draft::default()),
            Action::Paste => self.effects.push(Effect::ReadClipboard),
            Action::ExpandPaste => return self.prompt.expand_pastes(),
            Action::HistoryPrevious
                if let Some(last) = self
                    .conversation
                    .as_ref()
                    .filter(|_| self.prompt.is_empty())
                    .and_then(Conversation::newest_waiting) =>
            {
                self.withdraw(last, true);
            }
            Action::HistoryPrevious if let Some(draft) = self.history.previous(&self.prompt.draft) => {
                self.recall(&draft)
            }
            Action::HistoryNext if let Some(draft) = self.history.next(&self.prompt.draft) => self.recall(&draft),
            Action::Editor => self.effects.push(Effect::EditPrompt(self.prompt.draft.expanded())),
            Action::Queue => self.open_list(List::Queue),
            _ => return false,
        }
        true
    }

    /// A recalled command must not open its completions, which would take the arrow keys.
    fn recall(&mut self, draft: &Draft) {
        self.prompt.set(draft);
        self.dismiss_completion();
    }

    pub(super) fn paste(&mut self, text: String) {
        let has_prompt =
            self.dialog.is_none() && self.screen.is_none() && self.search.is_none() && !self.asks.is_shown();
        match attachable_path(&text).filter(|_| has_prompt && !self.prompt.draft.shell) {
            Some(path) => self.effects.push(Effect::Attach { path, text }),
            None => self.paste_text(&text),
        }
    }

    pub(super) fn paste_text(&mut self, text: &str) {
        // Terminals send a pasted line break as a carriage return.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if self.dialog.is_none() && self.job_screen().is_some() {
            return self.type_into_job(&text);
        }
        let on_one_line = || text.trim().replace('\n', " ");
        match (&mut self.dialog, &mut self.search) {
            (Some(Dialog::Field(field)), _) => field.editor.insert(&on_one_line()),
            (Some(Dialog::SignIn(sign_in)), _) => sign_in.editor.insert(&on_one_line()),
            (Some(Dialog::Picker(picker)), _) => {
                picker.query.insert(&on_one_line());
                self.query_changed();
            }
            (Some(_), _) => {}
            (None, Some(search)) => {
                search.query.insert(&on_one_line());
                search.restart();
            }
            _ if let Some(field) = self.asks.open_field() => field.insert(&on_one_line()),
            _ if text.lines().count() > PASTE_LINES || text.len() > PASTE_BYTES => {
                self.prompt.insert_chip(None, Chip::Paste { text: text.into() });
            }
            _ => self.prompt.insert(&text),
        }
    }

    fn submit(&mut self, delivery: Delivery) -> bool {
        let text = self.prompt.draft.expanded();
        if text.trim().is_empty() {
            return self.lacks_model() && self.act(Action::Connect);
        }
        if self.run_command_after_undone_prompt(&text) {
            return true;
        }
        let built_in = command(&text).filter(|(name, _)| !self.prompt.draft.shell && !self.has_command(name));
        let action = |(name, arguments)| match (name, arguments) {
            // The board needs no session, and the worker would make one for this input.
            (RACE, "") => Some((Action::Board, "")),
            _ => Some((Action::for_command(name)?, arguments)),
        };
        match built_in.and_then(action) {
            Some((action, arguments)) if self.run_built_in(action, arguments) => {}
            _ if self.lacks_model() && !self.prompt.draft.shell => _ = self.act(Action::Connect),
            _ if self.conversation.is_none()
                && !self.is_sending()
                && self.side_question_in(&self.prompt.draft).is_some() =>
            {
                self.inform("There is no session to ask about yet.");
            }
            _ => {
                let (draft, set_aside) = (self.prompt.take(), self.history.unsent().cloned());
                self.offer(set_aside);
                if self.history.add(draft.for_history()) {
                    self.effects.push(Effect::AddToHistory(draft.for_history()));
                }
                self.effects.push(Effect::SaveDraft(self.unsent_draft()));
                self.outbox.waiting.push_back((draft, delivery));
                self.transcript.follow();
            }
        }
        true
    }

    /// Returns false if the command takes no arguments but was given some. The worker then interprets the text.
    fn run_built_in(&mut self, action: Action, arguments: &str) -> bool {
        let takes_words = matches!(
            action,
            Action::Rename | Action::Search | Action::Sessions | Action::Models | Action::HistorySearch
        );
        if !arguments.is_empty() && !takes_words {
            return false;
        }
        self.prompt.take();
        match self.session_id().cloned() {
            Some(session) if action == Action::Rename && !arguments.is_empty() => {
                self.request(Request::Rename(session, arguments.to_owned()));
            }
            _ if self.act(action) && !arguments.is_empty() => self.paste_text(arguments),
            _ => {}
        }
        true
    }

    pub(super) fn has_command(&self, name: &str) -> bool {
        self.ui.setup.commands.iter().any(|command| command.name == name)
    }

    pub(super) fn send_waiting(&mut self) {
        while let Some((next, delivery)) =
            self.outbox.waiting.front().filter(|(it, _)| !self.outbox.is_sending && self.can_send(it))
        {
            let input = self.submission(next, *delivery);
            let Some(session) = self.session_id().cloned() else {
                self.outbox.is_sending = true;
                return self.request(Request::CreateSession(input));
            };
            if let Some((draft, _)) = self.outbox.waiting.pop_front() {
                self.send(session, input, draft);
            }
        }
    }

    fn send(&mut self, session: SessionId, input: Submission, draft: Draft) {
        self.outbox.save_at.get_or_insert(self.ui.now + SAVE_MILLIS);
        if let Some(question) = self.side_question_in(&draft) {
            return self.ask_side_question(question, session, input, draft);
        }
        if draft.shell {
            self.job_control.expect_command(session.clone(), &input.text);
        }
        self.outbox.is_sending = true;
        self.prompted.insert(session.clone());
        self.ui.races.expect_reply();
        self.request(Request::Send { session, input, draft });
    }

    /// The list of commands loads only after MCP servers start, so only text that may be a command waits for it.
    fn can_send(&self, draft: &Draft) -> bool {
        let may_be_command = !draft.shell && draft.expanded().starts_with('/');
        !self.is_asking_trust() && self.awaited.iter().all(|it| *it == Resource::Commands && !may_be_command)
    }

    pub(crate) fn is_sending(&self) -> bool {
        self.outbox.is_sending
    }

    /// A prompt that cannot go out until the worker has finished starting.
    pub(crate) fn held_prompt(&self) -> Option<&Draft> {
        self.outbox.waiting.front().map(|(next, _)| next).filter(|next| !self.can_send(next))
    }

    fn submission(&self, draft: &Draft, delivery: Delivery) -> Submission {
        let (text, model) = (draft.expanded(), self.model());
        Submission {
            parts: [vec![PartInput::text(text.as_str())], draft.attachments()].concat(),
            text,
            shell: Some(draft.shell),
            agent: self.agent().map(|agent| agent.name.clone()),
            variant: model.as_ref().and_then(|model| model.variant.clone()),
            model,
            delivery: Some(delivery),
            ..Submission::default()
        }
    }

    /// Puts what could not be sent back into the prompt, with all that waited behind it.
    pub(super) fn return_unsent(&mut self, failed: Option<Draft>) {
        self.outbox.is_sending = false;
        for draft in std::mem::take(&mut self.outbox.waiting).into_iter().rev().map(|(draft, _)| draft).chain(failed) {
            self.prompt.restore(&draft);
        }
        self.dismiss_completion();
    }

    /// The positions of the queued prompts.
    pub(crate) fn queued(&self) -> Range<usize> {
        self.conversation.as_ref().map_or(0..0, |it| it.queue_start()..it.entries.len())
    }

    pub(super) fn withdraw(&mut self, at: usize, edit: bool) {
        let Some(conversation) = &self.conversation else { return };
        let entry = &conversation.entries[at];
        let edit = edit.then(|| entry.draft());
        self.request(Request::Withdraw { session: conversation.id.clone(), message: entry.info.id().clone(), edit });
    }

    pub(super) fn after_edits(&mut self, is_changed: bool) {
        let now = self.ui.now;
        if is_changed {
            self.outbox.edited_at = now;
            self.outbox.save_at.get_or_insert(now + SAVE_MILLIS);
        }
        self.complete();
        if self.outbox.save_at.take_if(|at| *at <= now).is_some() {
            self.effects.push(Effect::SaveDraft(self.unsent_draft()));
        }
    }

    /// All text that has not been sent, which is saved so that it survives an exit.
    pub(crate) fn unsent_draft(&self) -> Draft {
        let waiting = self.outbox.waiting.iter().map(|(draft, _)| draft);
        Draft::joined(waiting.chain([self.history.unsent().unwrap_or(&self.prompt.draft)]))
    }
}

/// The name and the arguments of `/name arguments`.
pub(super) fn command(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    Some((name, arguments.trim()))
}

/// Terminals paste a dropped file as its path: quoted, escaped or as a `file:` address.
fn attachable_path(pasted: &str) -> Option<PathBuf> {
    let text = pasted.trim().trim_matches(['\'', '"']);
    let path = match text.starts_with("file://") {
        true => url::Url::parse(text).ok()?.to_file_path().ok()?,
        false => PathBuf::from(text.replace("\\ ", " ")),
    };
    let extension = path.extension()?.to_str()?.to_lowercase();
    (path.is_absolute() && ["png", "jpg", "jpeg", "gif", "webp", "pdf"].contains(&extension.as_str())).then_some(path)
}
