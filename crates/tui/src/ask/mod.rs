//! Permission requests and questions from the agent. Their panel replaces the input box.

mod permission;
mod question;

use cairn_protocol::{PermissionReply, PermissionRequest, QuestionRequest, Reply, SessionId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::editor::Editor;
use crate::effect::Request;
use crate::keys::{Key, Keymap};
use crate::state::UiState;
use permission::PermissionPanel;
use question::QuestionPanel;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ask {
    Permission(PermissionRequest),
    Question(QuestionRequest),
}

impl Ask {
    fn id(&self) -> &str {
        match self {
            Self::Permission(request) => request.id.as_str(),
            Self::Question(request) => request.id.as_str(),
        }
    }

    pub(crate) fn session(&self) -> &SessionId {
        match self {
            Self::Permission(request) => &request.session_id,
            Self::Question(request) => &request.session_id,
        }
    }
}

enum Panel {
    Permission(Box<PermissionPanel>),
    Question(Box<QuestionPanel>),
}

#[derive(Default)]
pub(crate) struct Asks {
    /// The pending requests of all sessions, oldest first.
    waiting: Vec<Ask>,
    /// The open panel, with the id of its request.
    panel: Option<(String, Panel)>,
    /// Set when the panel has closed without the user's answer: what they had typed into it, which may be nothing.
    unanswered: Option<String>,
}

impl Asks {
    pub(crate) fn add(&mut self, ask: Ask) {
        if !self.waiting.iter().any(|known| known.id() == ask.id()) {
            self.waiting.push(ask);
        }
    }

    pub(crate) fn retain(&mut self, keep: impl FnMut(&Ask) -> bool) {
        self.waiting.retain(keep);
        if self.panel.as_ref().is_some_and(|(id, _)| !self.waiting.iter().any(|ask| ask.id() == id)) {
            self.unanswered = Some(self.field().map(|field| field.draft.expanded()).unwrap_or_default());
            self.panel = None;
        }
    }

    pub(crate) fn take_unanswered(&mut self) -> Option<String> {
        self.unanswered.take()
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.retain(|ask| ask.id() != id);
    }

    pub(crate) fn forget_session(&mut self, session: &SessionId) {
        self.retain(|ask| ask.session() != session);
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The session of each pending request.
    pub(crate) fn sessions(&self) -> impl Iterator<Item = &SessionId> {
        self.waiting.iter().map(Ask::session)
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.panel.is_some()
    }

    /// Closes the panel unless `is_ours` accepts its session. With `may_open`, opens the oldest accepted request.
    pub(crate) fn present(&mut self, may_open: bool, is_ours: impl Fn(&SessionId) -> bool) {
        let mut ours = self.waiting.iter().filter(|ask| is_ours(ask.session()));
        self.panel.take_if(|(id, _)| !ours.clone().any(|ask| ask.id() == id));
        if let Some(ask) = ours.next().filter(|_| may_open && self.panel.is_none()) {
            let panel = match ask.clone() {
                Ask::Permission(request) => Panel::Permission(PermissionPanel::new(request).into()),
                Ask::Question(request) => Panel::Question(QuestionPanel::new(request).into()),
            };
            self.panel = Some((ask.id().to_owned(), panel));
        }
    }

    /// Approves the permission requests of these sessions.
    pub(crate) fn approve(&mut self, sessions: &[SessionId]) -> Vec<Request> {
        let mut replies = Vec::new();
        self.retain(|ask| {
            let Ask::Permission(request) = ask else { return true };
            if !sessions.contains(&request.session_id) {
                return true;
            }
            replies.push(Request::Permit(request.id.clone(), PermissionReply { reply: Reply::Once, message: None }));
            false
        });
        replies
    }

    /// Returns false if the panel does not handle the key.
    pub(crate) fn press(&mut self, key: Key, keymap: &Keymap) -> bool {
        match &mut self.panel {
            Some((_, Panel::Permission(panel))) => panel.press(key, keymap),
            Some((_, Panel::Question(panel))) => panel.press(key, keymap),
            None => false,
        }
    }

    pub(crate) fn click(&mut self, index: usize) {
        match &mut self.panel {
            Some((_, Panel::Permission(panel))) => panel.choose(index),
            Some((_, Panel::Question(panel))) => panel.choose(index),
            None => {}
        }
    }

    /// False if the panel has nothing to scroll.
    pub(crate) fn scroll(&mut self, lines: isize) -> bool {
        match &mut self.panel {
            Some((_, Panel::Permission(panel))) => panel.scroll(lines),
            _ => false,
        }
    }

    /// The text that the user is typing as an answer.
    pub(crate) fn field(&mut self) -> Option<&mut Editor> {
        match &mut self.panel.as_mut()?.1 {
            Panel::Permission(panel) => panel.field(),
            Panel::Question(panel) => panel.field(),
        }
    }

    /// Like [`Self::field`], but first moves to that field.
    pub(crate) fn open_field(&mut self) -> Option<&mut Editor> {
        match &mut self.panel.as_mut()?.1 {
            Panel::Permission(panel) => Some(panel.open_field()),
            Panel::Question(panel) => panel.open_field(),
        }
    }

    /// Takes the user's answer, if there is one, and removes its request.
    pub(crate) fn take_reply(&mut self) -> Option<Request> {
        let reply = match &mut self.panel.as_mut()?.1 {
            Panel::Permission(panel) => panel.reply.take(),
            Panel::Question(panel) => panel.reply.take(),
        }?;
        let (id, _) = self.panel.take()?;
        self.remove(&id);
        Some(reply)
    }

    /// Draws at the bottom of `area`. Returns the number of rows used, and the cursor's position.
    pub(crate) fn draw(&mut self, area: Rect, buffer: &mut Buffer, ui: &UiState) -> (u16, Option<Position>) {
        match &mut self.panel {
            Some((_, Panel::Permission(panel))) => panel.draw(area, buffer, ui),
            Some((_, Panel::Question(panel))) => panel.draw(area, buffer, ui),
            None => (0, None),
        }
    }
}

/// A panel's title, which names a subagent if one is asking.
fn title(what: &str, session: &SessionId, ui: &UiState) -> String {
    match ui.sessions.get(session).filter(|session| session.parent_id.is_some()) {
        Some(subagent) => format!("{what} · {}", subagent.title),
        None => what.to_owned(),
    }
}
