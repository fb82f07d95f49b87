//! Writes comments on lines of the diff view, and sends them as one prompt. They are saved until they are sent.

use cairn_protocol::{ReviewComments, SessionId, ToastVariant};
use cairn_render::figures::counted;

use super::App;
use crate::dialog::{Choice, Field, MenuItem, Purpose};
use crate::effect::{Effect, Request};
use crate::screen::{ChangedFile, Screen};
use crate::state::{Comment, Comments};

impl App {
    /// Edits the comment on the cursor's line, or begins one.
    pub(super) fn comment_on_line(&mut self, session: SessionId) {
        let Some(Screen::Review(review)) = &self.screen else { return };
        let Some((file, row)) = review.file().zip(review.row()) else {
            return self.inform("There is no line here to comment on.");
        };
        let name = &file.summary.file;
        let known = self.ui.comments.of(&session).find(|it| it.file == *name && it.is_on(row)).cloned();
        if known.is_none() && self.ui.comments.of(&session).count() >= Comments::MOST_IN_A_SESSION {
            let message = format!("One prompt takes {} comments. Send these first.", Comments::MOST_IN_A_SESSION);
            return self.toast(ToastVariant::Warning, message);
        }
        self.edit_comment(known.unwrap_or_else(|| Comment::new(session, name.clone(), row)));
    }

    pub(super) fn edit_comment(&mut self, comment: Comment) {
        let text = comment.text.clone();
        self.dialog = Some(Field::new(Purpose::Comment(comment), &text).into());
    }

    /// An empty text deletes the comment.
    pub(super) fn set_comment(&mut self, comment: Comment, text: String) {
        let known = self.ui.comments.position(&comment);
        self.change_comments(|comments| match known {
            Some(at) if text.is_empty() => _ = comments.remove(at),
            Some(at) => comments[at].text = text,
            None => comments.extend((!text.is_empty()).then_some(Comment { text, ..comment })),
        });
    }

    /// Moves each comment to where its line is now.
    pub(super) fn place_comments(&mut self, session: &SessionId, files: &[ChangedFile]) {
        self.change_comments(|comments| {
            for comment in comments.iter_mut().filter(|comment| comment.session == *session) {
                let file = files.iter().find(|file| file.summary.file == comment.file);
                comment.follow(file.into_iter().flat_map(|file| file.patch.rows()));
            }
        });
    }

    pub(super) fn change_comments(&mut self, change: impl FnOnce(&mut Vec<Comment>)) {
        let before = self.ui.comments.clone();
        change(&mut self.ui.comments.0);
        if self.ui.comments != before {
            self.effects.push(Effect::SyncComments);
            self.review().into_iter().for_each(|review| review.lay_out_again());
        }
    }

    pub(crate) fn comments(&self) -> &Comments {
        &self.ui.comments
    }

    pub(super) fn take_saved_comments(&mut self, saved: Comments) {
        self.ui.comments = saved;
        self.review().into_iter().for_each(|review| review.lay_out_again());
    }

    pub(super) fn comment_entries(&self) -> Vec<MenuItem> {
        let comments: Vec<&Comment> = self.session_id().into_iter().flat_map(|id| self.ui.comments.of(id)).collect();
        let send =
            MenuItem::new(format!("Send {} as one prompt", counted(comments.len(), "comment")), Choice::SendComments);
        let entries = comments.iter().map(|comment| {
            let place =
                format!("{}:{}{}", comment.file, comment.line, if comment.is_outdated { " (outdated)" } else { "" });
            MenuItem::new(&comment.text, Choice::Comment((*comment).clone())).aside(place).group("Not sent yet")
        });
        (!comments.is_empty()).then_some(send).into_iter().chain(entries).collect()
    }

    pub(super) fn send_comments(&mut self) {
        let Some(session) = self.session_id().cloned().filter(|_| !self.is_sending_comments) else { return };
        let comments: Vec<Comment> = self.ui.comments.of(&session).cloned().collect();
        let input = ReviewComments {
            comments: comments.iter().map(Comment::for_sending).collect(),
            agent: self.agent().map(|agent| agent.name.clone()),
            model: self.model(),
        };
        self.is_sending_comments = true;
        self.prompted.insert(session.clone());
        self.request(Request::SendComments { session, input, comments });
    }

    /// Forgets these comments, and shows the turn that answers them.
    pub(super) fn take_sent_comments(&mut self, sent: Vec<Comment>) {
        self.is_sending_comments = false;
        let mut left = self.ui.comments.clone();
        sent.iter().for_each(|comment| _ = left.take(comment));
        self.change_comments(|comments| *comments = left.0);
        self.screen.take_if(|screen| matches!(screen, Screen::Review(_)));
        self.transcript.follow();
    }
}
