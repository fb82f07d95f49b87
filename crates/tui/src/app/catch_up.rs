//! Keeping up with other processes. What they write to a session is not announced here, so it has to be looked for.

use cairn_protocol::{Session, ToastVariant};

use super::App;
use crate::effect::{Effect, Progress, Request, Seen};

const OVERTAKEN: &str = "The session had changed elsewhere, so nothing was done. This is how it stands now.";

impl App {
    /// The effect that finds out whether the session on screen is out of date.
    pub(crate) fn look_again(&self) -> Option<Effect> {
        Some(Effect::LookAgain(Box::new(self.seen().filter(|_| self.disconnected.is_none())?)))
    }

    /// For what depends on how the session stands. It is carried out only if that is what the user sees.
    pub(super) fn request_if_current(&mut self, request: Request) {
        match self.seen() {
            Some(seen) => self.effects.push(Effect::RequestIfCurrent(Box::new(seen), Box::new(request))),
            None => self.request(request),
        }
    }

    /// The same, for what sets the agent going.
    pub(super) fn request_work(&mut self, request: Request) {
        self.request_if_current(request);
        self.conversation.iter_mut().for_each(|conversation| conversation.awaits_work = true);
    }

    /// Absent while there is nothing to compare, and while the worker holds the session, so that no other can write.
    fn seen(&self) -> Option<Seen> {
        let conversation = self.conversation.as_ref().filter(|it| !it.awaits_work && !self.is_busy())?;
        let last = conversation.entries.last().map(|entry| Progress::at(&entry.info));
        let session = self.session().filter(|_| last.is_some() || !conversation.is_loading())?;
        Some(Seen { session: session.clone(), last })
    }

    pub(super) fn catch_up(&mut self, session: Session, refused: Option<Request>) {
        let is_shown = self.session_id() == Some(&session.id);
        self.scene.sessions.learn(session);
        if is_shown {
            self.fetch_session();
        }
        if let Some(request) = refused {
            self.stop_awaiting_work();
            if let Request::Send { draft, .. } = request {
                self.return_unsent(Some(draft));
            }
            self.toast(ToastVariant::Warning, OVERTAKEN);
        }
    }

    pub(super) fn stop_awaiting_work(&mut self) {
        self.conversation.iter_mut().for_each(|conversation| conversation.awaits_work = false);
    }
}
