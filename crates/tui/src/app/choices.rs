//! What keys do in dialogs.

use cairn_protocol::{Auth, McpStatus, PermissionRule, RevokePermissions, TrustDecision};
use crossterm::event::KeyCode;

use super::App;
use crate::action::{Action, Group};
use crate::dialog::{Choice, Dialog, Field, List, Menu, Page, Purpose, SignIn, Topic};
use crate::editor::Draft;
use crate::effect::{Effect, Request, Resource};
use crate::keys::Key;

impl App {
    pub(super) fn press_in_dialog(&mut self, key: Key) {
        use Action::{Accept, Close};
        let action = self.ui.keymap.dialog_action(key);
        let keymap = &self.ui.keymap;
        match (&mut self.dialog, action) {
            (Some(Dialog::Field(Field { editor, .. }) | Dialog::SignIn(SignIn { editor, .. })), _)
                if !matches!(action, Some(Accept | Close)) =>
            {
                editor.press(key, keymap);
            }
            (_, Some(action)) => self.act_in_dialog(action),
            (Some(Dialog::Page(page)), None) if matches!(key.code, KeyCode::Left | KeyCode::Right) => {
                page.act(if key.code == KeyCode::Left { Action::PreviousTab } else { Action::NextTab })
            }
            (Some(Dialog::Picker(picker)), None) => {
                let before = picker.query.revision;
                picker.query.press(key, keymap);
                if picker.query.revision != before {
                    self.query_changed();
                }
            }
            _ => {}
        }
    }

    pub(super) fn query_changed(&mut self) {
        let Some(Dialog::Picker(picker)) = &mut self.dialog else { return };
        (picker.menu, picker.pending_delete) = (Menu::default(), None);
        self.search_sessions();
        self.refill_dialog();
        self.preview_theme();
    }

    pub(super) fn act_in_dialog(&mut self, action: Action) {
        match (self.dialog.take(), action) {
            (Some(Dialog::Picker(picker)), Action::Close) if picker.list == List::Themes => {
                self.show_theme(&self.chosen_theme());
            }
            (Some(Dialog::Page(Page { topic: Topic::Trust(trust, trusted), .. })), Action::Accept) => {
                self.awaited.push(Resource::Trust);
                self.request(Request::DecideTrust(TrustDecision { trusted, fingerprint: trust.fingerprint }));
            }
            (Some(Dialog::Page(Page { topic: Topic::UndoQuestion(question), .. })), Action::Accept) => {
                question.chosen().into_iter().for_each(|undo| self.undo(undo));
            }
            (Some(Dialog::Page(Page { topic: Topic::QuitQuestion(question), .. })), Action::Accept) => {
                self.effects.extend(question.chosen().map(Effect::End));
            }
            (Some(Dialog::Page(Page { topic: Topic::Merge(session, agreed, _, true), .. })), Action::Accept) => {
                self.merge(session, agreed);
            }
            // A stray key or click must not discard a comment.
            (Some(Dialog::Field(field @ Field { purpose: Purpose::Comment(_), .. })), Action::Close)
                if !field.editor.is_empty() =>
            {
                self.accept_field(field);
            }
            (Some(Dialog::SignIn(dialog)), _) => self.act_in_sign_in(dialog, action),
            (_, Action::Close) | (None, _) | (Some(Dialog::Page(_)), Action::Accept) => {}
            (Some(Dialog::Field(field)), Action::Accept) => self.accept_field(field),
            (Some(Dialog::Field(field)), _) => self.dialog = Some(field.into()),
            (Some(Dialog::Page(mut page)), _) => {
                page.act(action);
                self.dialog = Some(Dialog::Page(page));
            }
            (Some(Dialog::Picker(mut picker)), _) => {
                let (list, pending_delete) = (picker.list, picker.pending_delete.take());
                let has_moved = picker.menu.act(action);
                let choice = picker.menu.selected().map(|entry| entry.choice.clone());
                let is_final = matches!(list, List::Sessions) || matches!(choice, Some(Choice::Comment(_)));
                if action == Action::Remove && is_final && pending_delete != choice {
                    picker.pending_delete.clone_from(&choice);
                }
                let waits = picker.pending_delete.is_some();
                self.dialog = Some(picker.into());
                match choice {
                    _ if has_moved => self.preview_theme(),
                    _ if action == Action::Providers && list == List::Models => _ = self.act(Action::Connect),
                    Some(choice) if action == Action::Accept => self.choose(list, choice),
                    Some(choice) if !waits => self.change_entry(list, choice, action),
                    _ => {}
                }
            }
        }
    }

    fn preview_theme(&mut self) {
        if let Some(Dialog::Picker(picker)) = &self.dialog
            && picker.list == List::Themes
            && let Some(name) = picker.menu.selected().map(|entry| entry.label.clone())
        {
            self.show_theme(&name);
        }
    }

    fn choose(&mut self, list: List, choice: Choice) {
        if let (List::Mcp, Choice::Name(name)) = (list, &choice) {
            let on = self.ui.setup.mcp.get(name) != Some(&McpStatus::Connected);
            return self.request(Request::SwitchMcp { name: name.clone(), on });
        }
        self.dialog = None;
        match (list, choice) {
            (_, Choice::Action(Action::Interrupt)) => self.interrupt(),
            (_, Choice::Action(action)) if action.spec().group != Group::Editing => _ = self.act(action),
            (_, Choice::Session(id)) => self.open_or_go_home(Some(id)),
            (_, Choice::Match(session, word)) => {
                self.open(*session);
                self.act(Action::Search);
                self.paste_text(&word);
            }
            (_, Choice::Model(model)) => self.choose_model(model),
            (_, Choice::Prompt(draft)) => self.offer(Some(draft)),
            (List::Jobs, Choice::Name(id)) if let Some(job) = self.ui.jobs.get(&id) => self.open_job(job.clone()),
            (List::Variants, Choice::Name(name)) => self.choose_variant(name),
            (List::Agents, Choice::Name(name)) => self.agent = Some(name),
            (List::Themes, Choice::Name(name)) => {
                self.show_theme(&name);
                // Choosing the theme that `tui.json` names clears the preference, so that the file decides again.
                let differs = self.settings.config.theme.as_ref() != Some(&name);
                self.change_prefs(|prefs| prefs.theme = differs.then_some(name));
            }
            (List::Skills, Choice::Name(name)) => self.prompt.restore(&Draft::plain(&format!("/{name} "))),
            (List::Providers, Choice::Name(id)) => self.connect(&id),
            (List::ConnectMethods, Choice::Name(id)) => self.ask_for_key(&id),
            (_, Choice::SignIn(method)) => self.begin_sign_in(method),
            (_, Choice::Rewind(to)) => {
                self.screen = None;
                self.undo(to);
            }
            (List::Fork | List::Rewind, Choice::Point(before)) => {
                let draft = before.as_ref().and_then(|before| self.draft_of(before));
                self.fork(before, draft, false);
            }
            (_, Choice::PointWithFiles(before)) => self.fork(Some(before.clone()), self.draft_of(&before), true),
            (_, Choice::Branch(number)) if let Some(session) = self.session_id().cloned() => {
                self.screen = None;
                self.request(Request::RestoreBranch(session, number));
            }
            (_, Choice::Comment(comment)) => self.edit_comment(comment),
            (_, Choice::SendComments) => self.send_comments(),
            (List::Queue, choice) if let Some(at) = self.position_of(&choice) => self.withdraw(at, true),
            _ => {}
        }
    }

    fn change_entry(&mut self, list: List, choice: Choice, action: Action) {
        match (action, choice) {
            (Action::Remove, Choice::Session(id)) => self.request(Request::Delete(id)),
            (Action::Remove, choice)
                if list == List::Queue
                    && let Some(at) = self.position_of(&choice) =>
            {
                self.withdraw(at, false);
            }
            (Action::Remove, Choice::Comment(comment)) => self.set_comment(comment, String::new()),
            (Action::Remove, Choice::Name(id)) if list == List::Jobs => self.request(Request::StopJob(id)),
            (Action::Remove, Choice::Permission(PermissionRule { permission, pattern, .. })) => {
                self.request(Request::Revoke(RevokePermissions {
                    permission: Some(permission),
                    pattern: Some(pattern),
                }));
            }
            (Action::RenameEntry, Choice::Session(id)) if let Some(session) = self.ui.sessions.get(&id) => {
                self.dialog = Some(Field::new(Purpose::Rename(id), &session.title).into());
            }
            (Action::Favorite, Choice::Session(id)) => {
                self.change_prefs(|prefs| toggle(&mut prefs.pinned_sessions, id))
            }
            (Action::Favorite, Choice::Model(model)) => {
                self.change_prefs(|prefs| toggle(&mut prefs.favorite_models, model.to_string()));
            }
            _ => {}
        }
        self.refill_dialog();
    }

    fn position_of(&self, choice: &Choice) -> Option<usize> {
        let Choice::Point(Some(message)) = choice else { return None };
        self.conversation.as_ref()?.position(message)
    }

    fn accept_field(&mut self, field: Field) {
        let text = field.editor.draft.expanded().trim().to_owned();
        match field.purpose {
            Purpose::Connect { provider, mut answers } if answers.len() < provider.questions.len() => {
                answers.insert(provider.questions[answers.len()].0.clone(), text);
                self.dialog = Some(Field::new(Purpose::Connect { provider, answers }, "").into());
            }
            Purpose::Comment(comment) => self.set_comment(comment, text),
            _ if text.is_empty() => self.dialog = Some(field.into()),
            Purpose::Rename(session) => self.request(Request::Rename(session, text)),
            Purpose::LocalServer { id, .. } => self.request(Request::AddLocalServer { provider: id, address: text }),
            Purpose::Connect { provider, mut answers } => {
                answers.retain(|_, answer| !answer.is_empty());
                self.request(Request::SetKey {
                    provider: provider.id,
                    auth: Auth::Api { key: text, metadata: answers },
                });
            }
        }
    }
}

fn toggle<T: PartialEq>(list: &mut Vec<T>, item: T) {
    match list.iter().position(|known| *known == item) {
        Some(at) => _ = list.remove(at),
        None => list.push(item),
    }
}
