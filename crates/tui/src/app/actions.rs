//! What each action does outside dialogs.

use cairn_protocol::MergeSession;

use super::{App, PendingKey};
use crate::action::{Action, Group};
use crate::dialog::{Field, List, Purpose};
use crate::effect::{Effect, Request, Resource};
use crate::transcript::Search;

impl App {
    /// Returns false if the action does not apply now, so that the next action with the same key is tried.
    pub(super) fn act(&mut self, action: Action) -> bool {
        match action.spec().group {
            Group::Editing => self.edit(action),
            Group::Prompt => self.act_on_prompt(action),
            Group::Session => self.act_on_session(action),
            Group::Agent => self.act_on_agent(action),
            Group::Transcript => self.act_on_transcript(action),
            Group::Interface => self.act_on_interface(action),
            Group::Dialog | Group::Timeline | Group::Review | Group::Board | Group::Job => false,
        }
    }

    fn act_on_session(&mut self, action: Action) -> bool {
        match action {
            Action::NewSession => self.go_home(),
            Action::Sessions => {
                self.load(&[Resource::Sessions]);
                self.open_list(List::Sessions);
                self.search_sessions();
            }
            Action::Jobs => {
                self.load(&[Resource::Jobs]);
                self.open_list(List::Jobs);
            }
            Action::Review => self.open_review(),
            Action::Board => self.find_race(),
            Action::Interrupt if self.prompt.draft.shell && !self.is_busy() => self.prompt.draft.shell = false,
            Action::Interrupt if !self.is_busy() || self.in_subagent() => return false,
            Action::Resume if !self.session().is_some_and(|session| session.interrupted) => return false,
            Action::NextChild | Action::PreviousChild | Action::Parent if !self.in_subagent() => return false,
            _ => self.act_on_open_session(action),
        }
        true
    }

    fn act_on_open_session(&mut self, action: Action) {
        let Some(session) = self.session().cloned() else {
            return self.inform("There is no session yet. Send a prompt first.");
        };
        match action {
            Action::Timeline => self.open_timeline(Default::default()),
            Action::Merge => {
                let root = self.ui.sessions.lineage(&session.id).last().unwrap_or(&session.id).clone();
                self.merge(root, MergeSession::DRY_RUN);
            }
            Action::Context => self.request(Request::Context(session.id)),
            Action::Export | Action::CopySession => {
                self.request(Request::Document { session: session.id, to_file: action == Action::Export });
            }
            Action::Share => self.request(Request::Share(session.id)),
            Action::Unshare if session.share.is_none() => self.inform("This session is not shared."),
            Action::Unshare => self.request(Request::Unshare(session.id)),
            Action::Undo => self.undo(Default::default()),
            Action::Redo => self.request(Request::Redo(session.id)),
            Action::Background => self.send_to_background(session.id),
            Action::ApprovePlan | Action::EditPlan if !self.has_plan() => self.inform("There is no finished plan."),
            Action::ApprovePlan => self.approve_plan(),
            Action::EditPlan => self.edit_plan(),
            Action::Fork => {
                self.fetch_older(true);
                self.open_list(List::Fork);
            }
            Action::Compact if let Some(model) = self.model() => self.request(Request::Compact(session.id, model)),
            Action::Rename => self.dialog = Some(Field::new(Purpose::Rename(session.id), &session.title).into()),
            Action::Interrupt if self.confirm(PendingKey::Interrupt) => self.interrupt(),
            Action::Resume => {
                self.prompted.insert(session.id.clone());
                self.request(Request::Resume(session.id));
            }
            Action::EnterChild => match self.ui.sessions.children(&session.id).last() {
                Some(child) => self.open((*child).clone()),
                None => self.inform("This session has no subagents."),
            },
            Action::NextChild => self.cycle_sibling(&session, 1),
            Action::PreviousChild => self.cycle_sibling(&session, -1),
            Action::Parent if let Some(parent) = session.parent_id => self.open_by_id(parent),
            _ => {}
        }
    }

    fn act_on_agent(&mut self, action: Action) -> bool {
        match action {
            Action::Models if !self.lacks_model() => self.open_list(List::Models),
            Action::Models | Action::Connect => {
                self.load(&[Resource::AllProviders]);
                self.open_list(List::Providers);
            }
            Action::NextModel => self.cycle_model(self.ui.prefs.recent_models.clone(), 1),
            Action::PreviousModel => self.cycle_model(self.ui.prefs.recent_models.clone(), -1),
            Action::NextFavorite => self.cycle_model(self.ui.prefs.favorite_models.clone(), 1),
            Action::Variants => self.open_list(List::Variants),
            Action::NextVariant => self.cycle_variant(),
            Action::Agents => self.open_list(List::Agents),
            Action::NextAgent => self.cycle_agent(1),
            Action::PreviousAgent => self.cycle_agent(-1),
            Action::Mcp => {
                self.load(&[Resource::Mcp]);
                self.open_list(List::Mcp);
            }
            Action::SavedPermissions => {
                self.load(&[Resource::SavedPermissions]);
                self.open_list(List::SavedPermissions);
            }
            Action::Trust => self.open_trust(),
            Action::Skills => self.open_list(List::Skills),
            Action::AutoApprove => self.auto_approve = !self.auto_approve,
            _ => return false,
        }
        true
    }

    fn act_on_transcript(&mut self, action: Action) -> bool {
        match action {
            Action::Search if self.conversation.is_some() => {
                self.fetch_older(true);
                (self.search, self.screen) = (Some(Search::default()), None);
            }
            Action::CopyAnswer => self.copy_answer(),
            Action::Details => {
                self.transcript.reset_toggles();
                self.change_prefs(|prefs| prefs.details ^= true);
            }
            Action::Thinking => self.change_prefs(|prefs| prefs.thinking ^= true),
            Action::Timestamps => self.change_prefs(|prefs| prefs.timestamps ^= true),
            Action::Conceal => self.change_prefs(|prefs| prefs.markers ^= true),
            _ => return self.transcript.act(action),
        }
        true
    }

    fn act_on_interface(&mut self, action: Action) -> bool {
        match action {
            Action::Palette => self.open_list(List::Palette),
            Action::Help => self.open_list(List::Help),
            Action::Status => self.open_status(),
            Action::Themes => self.open_list(List::Themes),
            Action::ToggleMode => self.toggle_mode(),
            Action::Sidebar => {
                let shown = self.shows_sidebar;
                self.change_prefs(|prefs| prefs.sidebar = Some(!shown));
            }
            Action::Mouse => {
                self.captures_mouse ^= true;
                self.effects.push(Effect::CaptureMouse(self.captures_mouse));
                self.inform(if self.captures_mouse { "Cairn has the mouse." } else { "The terminal has the mouse." });
            }
            Action::Redraw => self.effects.push(Effect::Redraw),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Exit => self.quit(),
            _ => return false,
        }
        true
    }
}
