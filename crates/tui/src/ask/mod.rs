//! What the agent asks the user. The panel takes the place of the prompt.

mod permission;
mod question;

use cairn_protocol::{PermissionReply, PermissionRequest, QuestionRequest, Reply, SessionId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::editor::Editor;
use crate::effect::Request;
use crate::keys::{Key, Keymap};
use crate::state::Scene;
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
    /// Of all sessions, oldest first.
    waiting: Vec<Ask>,
    /// With the id of its request.
    panel: Option<(String, Panel)>,
}

impl Asks {
    pub(crate) fn add(&mut self, ask: Ask) {
        if !self.waiting.iter().any(|known| known.id() == ask.id()) {
            self.waiting.push(ask);
        }
    }

    pub(crate) fn retain(&mut self, keep: impl FnMut(&Ask) -> bool) {
        self.waiting.retain(keep);
        self.panel.take_if(|(id, _)| !self.waiting.iter().any(|ask| ask.id() == id));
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

    pub(crate) fn concerns(&self, session: &SessionId) -> bool {
        self.waiting.iter().any(|ask| ask.session() == session)
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.panel.is_some()
    }

    /// Keeps the panel on a request of a session that `is_ours` accepts.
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

    pub(crate) fn approve_all(&mut self) -> Vec<Request> {
        let mut replies = Vec::new();
        self.retain(|ask| {
            let Ask::Permission(request) = ask else { return true };
            replies.push(Request::Permit(request.id.clone(), PermissionReply { reply: Reply::Once, message: None }));
            false
        });
        replies
    }

    /// False if the key means nothing here.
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

    /// The user's answer, once there is one. The request is then done with.
    pub(crate) fn take_reply(&mut self) -> Option<Request> {
        let (id, panel) = self.panel.as_mut()?;
        let reply = match panel {
            Panel::Permission(panel) => panel.reply.take(),
            Panel::Question(panel) => panel.reply.take(),
        }?;
        let id = id.clone();
        self.remove(&id);
        Some(reply)
    }

    /// Draws at the foot of `area`. Returns the rows that it took, and the cursor's place.
    pub(crate) fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) -> (u16, Option<Position>) {
        match &mut self.panel {
            Some((_, Panel::Permission(panel))) => panel.draw(area, buffer, scene),
            Some((_, Panel::Question(panel))) => panel.draw(area, buffer, scene),
            None => (0, None),
        }
    }
}

/// The last rows of `area`, for so many rows of content in a border.
fn foot(area: Rect, rows: usize) -> Rect {
    crate::dialog::below(area, usize::from(area.height).saturating_sub(rows + 2))
}

/// A panel's title, which names a subagent if one is asking.
fn title(what: &str, session: &SessionId, scene: &Scene) -> String {
    match scene.sessions.get(session).filter(|session| session.parent_id.is_some()) {
        Some(subagent) => format!("{what} · {}", subagent.title),
        None => what.to_owned(),
    }
}
