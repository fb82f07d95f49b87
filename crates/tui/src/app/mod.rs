//! The interface's state, and its update step. Nothing here does I/O or reads a clock.

mod actions;
mod appearance;
mod choices;
mod comments;
mod completion;
mod connect;
mod events;
mod folders;
mod jobs;
mod keyboard;
mod lists;
mod live_lists;
mod merge;
mod model;
mod mouse;
mod pages;
mod plan;
mod prompt;
mod quit;
mod races;
mod replies;
mod review;
mod screens;
mod session;
mod session_list;
mod side_question;
mod timeline;
mod undo;

use std::collections::{HashMap, HashSet, VecDeque};

use cairn_config::{DiffStyle, LoadedTui};
use cairn_protocol::{Delivery, Millis, ModelRef, Object, Session, SessionId, ToastVariant};
use jiff::tz::TimeZone;

pub(crate) use completion::Completion;
pub(crate) use mouse::Selection;

use crate::ask::Asks;
use crate::dialog::Dialog;
use crate::editor::{Draft, Editor};
use crate::effect::{Effect, Input, ProviderChoice, Request, Resource};
use crate::keys::Keymap;
use crate::screen::Screen;
use crate::state::{Comments, Conversation, History, Prefs, UiState};
use crate::theme::{self, Theme};
use crate::transcript::{Extent, Search, Transcript};
use crate::{ColorDepth, Start};

/// The time between two frames of the spinner.
pub(crate) const SPINNER_MILLIS: Millis = 120;
/// The welcome is shown only once, and for long, because the question of trust may come first.
const WELCOME_MILLIS: Millis = 30_000;
/// How long a key that must be pressed twice waits for its second press.
const CONFIRM_MILLIS: Millis = 3000;
/// The keys that can follow the leader are listed only after this delay.
const LEADER_HELP_MILLIS: Millis = 400;
const MOST_TOASTS: usize = 4;

/// What was read from the disk at the start.
#[derive(Debug, Default)]
pub(crate) struct Saved {
    pub prefs: Prefs,
    pub history: Vec<Draft>,
    pub draft: Draft,
    pub comments: Comments,
}

pub(crate) struct Toast {
    pub variant: ToastVariant,
    pub message: String,
    until: Millis,
}

/// A key that has been pressed once, and waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PendingKey {
    Leader,
    Interrupt,
    StopRace,
}

pub(crate) struct App {
    pub ui: UiState,
    pub conversation: Option<Conversation>,
    pub transcript: Transcript,
    pub search: Option<Search>,
    pub prompt: Editor,
    pub completion: Option<Completion>,
    pub asks: Asks,
    pub side_question: Option<side_question::SideQuestion>,
    confirmation: Option<keyboard::Confirmation>,
    pub dialog: Option<Dialog>,
    pub screen: Option<Screen>,
    pub toasts: VecDeque<Toast>,
    pub selection: Option<Selection>,
    pub pending_key: Option<(PendingKey, Millis)>,
    /// Why the server cannot be reached.
    pub disconnected: Option<String>,
    pub auto_approve: bool,
    /// Whether the last frame showed the sidebar.
    pub shows_sidebar: bool,
    history: History,
    found: session_list::SearchResults,
    outbox: prompt::Outbox,
    job_control: jobs::JobControl,
    is_sending_comments: bool,
    /// `None` until the worker has named the folder.
    whereabouts: Option<folders::Whereabouts>,
    /// The sessions that this interface has sent a prompt to, or resumed.
    prompted: HashSet<SessionId>,
    agent: Option<String>,
    /// The models that the user has chosen, by agent. The empty name holds the latest choice for any agent.
    models: HashMap<String, ModelRef>,
    /// The resources that must be loaded before a prompt is sent.
    awaited: Vec<Resource>,
    live_lists: live_lists::LiveLists,
    providers: Vec<ProviderChoice>,
    /// The provider whose ways to connect were listed last.
    connecting: String,
    settings: LoadedTui,
    /// The name and file of the theme on screen. While the user browses themes, it is only a preview.
    theme: (String, Object),
    colors: ColorDepth,
    captures_mouse: bool,
    worker_pid: Option<u32>,
    /// `None` if the terminal does not report its focus.
    has_focus: Option<bool>,
    pressed_at: Millis,
    title: String,
    effects: Vec<Effect>,
}

impl App {
    /// The effects that load the initial data are returned by the first [`Self::update`].
    pub(crate) fn new(
        start: Start,
        settings: LoadedTui,
        saved: Saved,
        colors: ColorDepth,
        now: Millis,
        zone: fn() -> TimeZone,
    ) -> Self {
        let (keymap, key_warnings) = Keymap::new(&settings.config.keybinds);
        let mut app = Self {
            ui: UiState {
                theme: Theme::default(),
                keymap,
                prefs: Prefs { configured_mode: crate::theme::Mode::configured(&settings.config), ..saved.prefs },
                setup: Default::default(),
                sessions: Default::default(),
                jobs: Default::default(),
                races: Default::default(),
                comments: saved.comments,
                now,
                zone,
                split_diffs: settings.config.diff_style != Some(DiffStyle::Stacked),
                revision: 0,
                highlights: Default::default(),
                hits: Default::default(),
            },
            conversation: None,
            transcript: Transcript::default(),
            search: None,
            prompt: Editor::default(),
            completion: None,
            asks: Asks::default(),
            side_question: None,
            confirmation: None,
            dialog: None,
            screen: None,
            toasts: VecDeque::new(),
            selection: None,
            pending_key: None,
            disconnected: None,
            auto_approve: start.auto_approve,
            shows_sidebar: false,
            history: History::new(saved.history),
            found: Default::default(),
            outbox: Default::default(),
            job_control: Default::default(),
            is_sending_comments: false,
            whereabouts: None,
            prompted: HashSet::new(),
            agent: None,
            models: HashMap::new(),
            awaited: vec![
                Resource::Paths,
                Resource::Config,
                Resource::Agents,
                Resource::Providers,
                Resource::Commands,
                Resource::Trust,
            ],
            live_lists: Default::default(),
            providers: Vec::new(),
            connecting: String::new(),
            theme: Default::default(),
            colors,
            captures_mouse: settings.config.mouse(),
            worker_pid: start.worker_pid,
            has_focus: None,
            pressed_at: 0,
            title: String::new(),
            effects: Vec::new(),
            settings,
        };
        app.show_theme(theme::DEFAULT);
        app.show_theme(&app.chosen_theme());
        app.load_setup();
        app.prompt.set(&saved.draft);
        if let Some(session) = start.session {
            app.open(session);
        }
        app.agent = start.agent.or(app.agent.take());
        if let Some(model) = start.model {
            app.models =
                HashMap::from([(app.agent.clone().unwrap_or_default(), model.clone()), (String::new(), model)]);
        }
        app.outbox.waiting.extend(start.prompt.map(|text| (Draft::plain(&text), Delivery::Steer)));
        if let Some(welcome) = start.welcome {
            app.toast_for(ToastVariant::Info, welcome, WELCOME_MILLIS);
        }
        let warnings: Vec<_> = app.settings.warnings.iter().map(ToString::to_string).chain(key_warnings).collect();
        if !warnings.is_empty() {
            app.toast(ToastVariant::Warning, warnings.join("\n"));
        }
        app
    }

    pub(crate) fn update(&mut self, input: Input, now: Millis) -> Vec<Effect> {
        self.ui.now = now;
        self.toasts.retain(|toast| toast.until > now);
        self.pending_key.take_if(|(_, until)| *until <= now);
        let edits = self.prompt.revision;
        match input {
            Input::Key(key) => self.press(key),
            Input::Paste(text) => self.paste(text),
            Input::PastedText(text) => self.paste_text(&text),
            Input::Mouse(event) => self.point(event),
            Input::Focus(has_focus) => {
                self.has_focus = Some(has_focus);
                self.effects.extend(has_focus.then_some(Effect::SyncComments));
            }
            Input::Comments(saved) => self.take_saved_comments(saved),
            Input::Background(mode) => self.follow_background(mode),
            Input::Tick => {}
            Input::Server(update) => self.handle_update(*update),
            Input::Answer(answer) => self.take_reply(*answer),
            Input::Failed(request, error) => self.take_failure(*request, &error),
            Input::Highlighted(batch) => self.ui.highlights.get_mut().add(batch),
            Input::Edited(text) => self.prompt.set(&self.prompt.draft.rewritten(&text)),
            Input::Attached(chip) => self.prompt.insert_chip(None, chip),
            Input::Theme(name, file) => self.apply_theme(name, file),
            Input::Notice(variant, message) => self.toast(variant, message),
        }
        self.after_edits(self.prompt.revision != edits);
        self.send_waiting();
        self.present_ask();
        self.refresh_screen();
        self.follow_folders();
        self.retitle();
        std::mem::take(&mut self.effects)
    }

    /// Returns the effects that the last frame needs, such as highlighting and loading older messages.
    pub(crate) fn after_frame(&mut self) -> Vec<Effect> {
        if let Some(batch) = self.ui.highlights.get_mut().next_batch() {
            self.effects.push(Effect::Highlight(batch));
        }
        self.copy_selection();
        self.resize_job();
        if self.transcript.is_near_first() && self.screen.is_none() {
            self.fetch_older(self.transcript.seeks_first());
        }
        std::mem::take(&mut self.effects)
    }

    /// When the screen will next change by itself. An idle interface sleeps until something happens.
    pub(crate) fn next_wake(&self) -> Option<Millis> {
        let spins = self.is_busy() && !self.asks.is_shown() && self.disconnected.is_none();
        let spinner = spins.then(|| (self.ui.now / SPINNER_MILLIS + 1) * SPINNER_MILLIS);
        let toasts = self.toasts.iter().map(|toast| toast.until);
        let others = [spinner, self.pending_key.map(|(_, until)| until), self.outbox.save_at, self.ask_held_until()];
        let leader_help = self.leader_help_at().filter(|at| *at > self.ui.now);
        others.into_iter().flatten().chain(leader_help).chain(self.board_tick()).chain(toasts).min()
    }

    pub(crate) fn leader_help_at(&self) -> Option<Millis> {
        matches!(self.pending_key, Some((PendingKey::Leader, _))).then_some(self.pressed_at + LEADER_HELP_MILLIS)
    }

    pub(crate) fn session_id(&self) -> Option<&SessionId> {
        self.conversation.as_ref().map(|conversation| &conversation.id)
    }

    pub(crate) fn session(&self) -> Option<&Session> {
        self.ui.sessions.get(self.session_id()?)
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.session_id().is_some_and(|id| self.ui.sessions.is_busy(id))
    }

    /// Whether the open session is a subagent's, which takes no prompts.
    pub(crate) fn in_subagent(&self) -> bool {
        self.session().is_some_and(|session| session.parent_id.is_some())
    }

    /// Whether the session, or one that it is a subagent of, is open here, was prompted from here or is an attempt of
    /// the user's race. Events also come from the sessions of other windows and scripts.
    fn is_users_session(&self, session: &SessionId) -> bool {
        let sessions = &self.ui.sessions;
        let open = self.session_id().and_then(|id| sessions.lineage(id).last());
        sessions.lineage(session).any(|id| Some(id) == open || self.prompted.contains(id) || self.is_users_attempt(id))
    }

    /// The messages that have not been undone.
    pub(crate) fn extent(&self) -> Extent {
        let Some(conversation) = &self.conversation else { return Extent::default() };
        let end = match self.session().and_then(|session| session.revert.as_ref()) {
            Some(revert) => conversation.position(&revert.message_id).unwrap_or(0),
            None => conversation.entries.len(),
        };
        Extent { end, is_busy: self.is_busy() }
    }

    pub(crate) fn captures_mouse(&self) -> bool {
        self.captures_mouse
    }

    fn request(&mut self, request: Request) {
        self.effects.push(request.into());
    }

    fn load(&mut self, resources: &[Resource]) {
        let needed = resources.iter().filter(|resource| self.live_lists.begin(**resource));
        self.effects.extend(needed.map(|resource| Request::Load(*resource).into()));
    }

    fn load_setup(&mut self) {
        use Resource::*;
        // `Vcs` is last because it runs git, and the prompt does not wait for it.
        self.load(&[Paths, Config, Agents, Providers, Trust, Commands, Status, Permissions, Questions, Jobs, Mcp, Vcs]);
    }

    /// Shows a toast for a time that grows with its length.
    fn toast(&mut self, variant: ToastVariant, message: impl Into<String>) {
        let message: String = message.into();
        let millis = if variant == ToastVariant::Error { 6000 } else { 2000 } + 30 * message.len().min(400) as Millis;
        self.toast_for(variant, message, millis);
    }

    fn toast_for(&mut self, variant: ToastVariant, message: String, millis: Millis) {
        self.withdraw_toast(&message);
        self.toasts.push_back(Toast { variant, message, until: self.ui.now.saturating_add(millis) });
        self.toasts.drain(..self.toasts.len().saturating_sub(MOST_TOASTS));
    }

    fn withdraw_toast(&mut self, message: &str) {
        self.toasts.retain(|toast| toast.message != message);
    }

    fn inform(&mut self, message: impl Into<String>) {
        self.toast(ToastVariant::Info, message);
    }

    /// For a key that must be pressed twice. Returns true on the second press.
    fn confirm(&mut self, what: PendingKey) -> bool {
        let is_second = self.pending_key.take().is_some_and(|(pending_key, _)| pending_key == what);
        self.pending_key = (!is_second).then_some((what, self.ui.now + CONFIRM_MILLIS));
        is_second
    }

    fn change_prefs(&mut self, change: impl FnOnce(&mut Prefs)) {
        change(&mut self.ui.prefs);
        self.ui.revision += 1;
        self.effects.push(Effect::SavePrefs(Box::new(self.ui.prefs.clone())));
    }

    /// Notifies the user, unless the terminal is known to have the focus or alerts are turned off.
    fn alert(&mut self, message: String) {
        let is_off = self.settings.config.attention.get("enabled").is_some_and(|enabled| *enabled == false);
        if !is_off && self.has_focus != Some(true) {
            self.effects.push(Effect::Alert(message));
        }
    }

    fn retitle(&mut self) {
        let title = self.session().map_or_else(|| "Cairn".to_owned(), |session| format!("Cairn: {}", session.title));
        if title != self.title {
            self.title.clone_from(&title);
            self.effects.push(Effect::Title(title));
        }
    }
}
