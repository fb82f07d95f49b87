//! Applies the worker's events.

use cairn_client::Update;
use cairn_protocol::{
    Event, EventKind, MessageError, Millis, Part, PartBody, SessionId, SessionStatus, ToastVariant, ToolState,
};
use cairn_render::tool::{changes_tree, summarize};

use super::App;
use crate::action::Action;
use crate::ask::Ask;
use crate::dialog::List;
use crate::effect::{Request, Resource};

const NEEDS_YOU: &str = "The agent needs your answer.";
const WATCHING_MILLIS: Millis = 10_000;

impl App {
    pub(super) fn handle_update(&mut self, update: Update<Event>) {
        match update {
            Update::Event(event) => self.apply(event.kind),
            Update::Lost(error) => self.disconnected = Some(error.to_string()),
            Update::Restored => {
                self.disconnected = None;
                self.reopen_job();
                self.toasts.retain(|toast| toast.variant != ToastVariant::Error);
            }
        }
    }

    fn apply(&mut self, event: EventKind) {
        self.live_lists.note(&event);
        if changes_tree(&event) {
            self.mark_tree_stale();
        }
        match event {
            EventKind::MessageUpdated { ref session_id, .. }
            | EventKind::MessageRemoved { ref session_id, .. }
            | EventKind::PartUpdated { ref session_id, .. }
            | EventKind::PartDelta { ref session_id, .. }
            | EventKind::PartRemoved { ref session_id, .. } => {
                let session = session_id.clone();
                if let EventKind::PartUpdated { part, .. } = &event {
                    self.note_subagent_call(part);
                }
                if let Some(conversation) = self.shown(&session) {
                    conversation.apply(event);
                }
            }
            EventKind::SessionCreated(created) | EventKind::SessionUpdated(created) => {
                self.follow_plan(&created.info);
                self.ui.sessions.take_event(*created.info);
                self.refill(List::Sessions);
            }
            EventKind::SessionDeleted(deleted) => {
                if self.session_id() == Some(&deleted.session_id) {
                    self.go_home();
                }
                self.ui.sessions.forget(&deleted.session_id);
                self.change_comments(|comments| comments.retain(|comment| comment.session != deleted.session_id));
                self.refill(List::Sessions);
            }
            EventKind::SessionStatus { session_id, status } => self.set_status(session_id, status),
            EventKind::SessionError { session_id, error } => self.show_error(&session_id, &error),
            EventKind::TodoUpdated { session_id, todos } if let Some(it) = self.shown(&session_id) => it.todos = todos,
            EventKind::SessionDiff { session_id, .. } if self.session_id() == Some(&session_id) => {
                self.reload_review(&session_id);
                self.request(Request::Changes(session_id));
            }
            EventKind::PermissionAsked(request) => self.add_ask(Ask::Permission(request)),
            EventKind::QuestionAsked(request) => self.add_ask(Ask::Question(request)),
            EventKind::JobUpdated { info } => self.take_job(info),
            EventKind::RaceUpdated { info } => self.take_race_event(*info),
            EventKind::PermissionReplied { request_id, .. } => self.remove_ask(request_id.as_str()),
            EventKind::QuestionReplied { request_id, .. } | EventKind::QuestionRejected { request_id, .. } => {
                self.remove_ask(request_id.as_str());
            }
            EventKind::ServerReload {}
            | EventKind::TrustUpdated { .. }
            | EventKind::InstanceDisposed { .. }
            | EventKind::GlobalDisposed {} => {
                self.ui.sessions.note_missed_events();
                self.load_setup();
                self.fetch_session();
                self.reload_races();
            }
            EventKind::Notice { session_id: Some(session), .. } if !self.is_users_session(&session) => {}
            EventKind::Notice { message, .. } => self.toast(ToastVariant::Warning, message),
            EventKind::BranchUpdated { .. } => self.load(&[Resource::Vcs]),
            EventKind::LspUpdated {} => self.load(&[Resource::Lsp]),
            EventKind::McpToolsChanged { .. } => self.load(&[Resource::Mcp, Resource::Commands]),
            EventKind::UpdateAvailable { version } => self.inform(format!("Cairn {version} is out.")),
            remote => self.handle_remote(remote),
        }
    }

    /// Handles the events that the `/tui` routes send.
    fn handle_remote(&mut self, event: EventKind) {
        match event {
            EventKind::TuiPromptAppend(append) => {
                self.prompt.act(Action::TextEnd);
                self.prompt.insert(&append.text);
                self.dismiss_completion();
            }
            EventKind::TuiCommandExecute(execute) => match Action::for_remote(&execute.command) {
                // A program needs no second press, which only guards against a mistyped key.
                Some(Action::Interrupt) => self.interrupt(),
                Some(action) => _ = self.act(action),
                None => self.toast(ToastVariant::Warning, format!("There is no command `{}`.", execute.command)),
            },
            EventKind::TuiToastShow(toast) => {
                let message = toast.title.map(|title| title + "\n").unwrap_or_default() + &toast.message;
                self.toast_for(toast.variant, message, toast.duration.unwrap_or(5000));
            }
            EventKind::TuiSessionSelect(select) => self.open_by_id(select.session_id),
            _ => {}
        }
    }

    fn set_status(&mut self, session: SessionId, status: SessionStatus) {
        if status != SessionStatus::Idle {
            self.ui.sessions.status.insert(session, status);
        } else if self.ui.sessions.status.remove(&session).is_some() {
            self.asks.forget_session(&session);
            if !self.is_sending() {
                self.job_control.forget_commands(&session);
            }
            if self.session_id() == Some(&session) && !self.in_subagent() {
                // Where the terminal does not report its focus, a recent key shows that the user is there.
                if self.has_focus.is_some() || self.ui.now > self.pressed_at + WATCHING_MILLIS {
                    self.alert("The agent has finished.".into());
                }
                self.reload_review(&session);
                self.request(Request::Changes(session));
                self.load(&[Resource::Vcs]);
            }
        }
        self.refill(List::Sessions);
        self.refill(List::Queue);
    }

    /// Shows an error as a toast, unless it belongs to an answer and so is drawn in the transcript.
    fn show_error(&mut self, session: &SessionId, error: &MessageError) {
        let conversation = self.conversation.as_ref().filter(|conversation| conversation.id == *session);
        let last = conversation.and_then(|conversation| conversation.entries.last()?.info.as_assistant());
        let has_place = last.is_some_and(|last| last.time.completed.is_none() || last.error.is_some());
        let is_subagent = self.ui.sessions.get(session).is_some_and(|session| session.parent_id.is_some());
        if !has_place
            && !is_subagent
            && self.is_users_session(session)
            && !matches!(error, MessageError::Aborted { .. })
        {
            self.toast(ToastVariant::Error, error.message());
        }
    }

    pub(super) fn add_ask(&mut self, ask: Ask) {
        if self.ui.sessions.get(ask.session()).is_none() {
            self.request(Request::Session(ask.session().clone()));
        }
        if self.is_users_session(ask.session()) && !(self.auto_approve && matches!(ask, Ask::Permission(_))) {
            self.alert(NEEDS_YOU.into());
            // A view that takes the whole screen has no room for the request. A board shows which attempt waits.
            let is_on_board =
                self.board_race().is_some_and(|race| race.attempts.iter().any(|it| it.session_id == *ask.session()));
            if self.screen.is_some() && !is_on_board {
                self.toast(ToastVariant::Warning, NEEDS_YOU);
            }
        }
        self.asks.add(ask);
        self.refill(List::Sessions);
    }

    fn remove_ask(&mut self, id: &str) {
        self.asks.remove(id);
        self.refill(List::Sessions);
    }

    fn note_subagent_call(&mut self, part: &Part) {
        let is_subagent = self.ui.sessions.get(&part.session_id).is_some_and(|session| session.parent_id.is_some());
        if let PartBody::Tool(call) = &part.body
            && is_subagent
        {
            let summary = summarize(call, self.ui.setup.directory());
            let has_ended = matches!(call.state, ToolState::Completed { .. } | ToolState::Error { .. });
            let activity = self.ui.sessions.activity.entry(part.session_id.clone()).or_default();
            activity.calls += usize::from(has_ended);
            activity.latest = format!("{} {}", summary.verb, summary.subject);
        }
    }
}
