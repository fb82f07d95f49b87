//! The question before an undo reverses changes that were only inferred.

use std::fmt::Display;

use cairn_client::Client;
use cairn_protocol::{RestoredFile, RestoredSession, RevertSession, SessionId, fingerprint};
use cairn_render::undo::{CANCEL, EXPLANATION, KEEP_THESE, QUESTION, UNDO_ALL, question_rows};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::Result;

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// A hash of the files that the question listed. The answer holds for no others.
    listed: String,
    /// Leave those files, and undo the rest.
    keep: bool,
}

pub(super) struct Question {
    request: RevertSession,
    inferred: Vec<RestoredFile>,
}

pub(super) enum Progress {
    Asks(Question),
    Done(Box<RestoredSession>),
}

/// Carries out the undo, unless its dry run finds inferred changes that `answer` is not about.
pub(super) async fn attempt(
    client: &Client,
    id: &SessionId,
    request: RevertSession,
    answer: Option<Answer>,
) -> Result<Progress> {
    let plan = client.revert(id, &RevertSession { dry_run: true, ..request.clone() }).await?;
    let mut request = match plan.target {
        Some(target) => request.confirmed(target),
        None => request,
    };
    let inferred = plan.restored.inferred_writes();
    match answer.filter(|answer| answer.listed == hash(&inferred)) {
        None if !inferred.is_empty() => return Ok(Progress::Asks(Question { request, inferred })),
        Some(Answer { keep: true, .. }) => request.keep.extend(inferred.into_iter().map(|file| file.file)),
        _ => {}
    }
    Ok(Progress::Done(Box::new(client.revert(id, &request).await?)))
}

fn hash(files: &[RestoredFile]) -> String {
    format!("{:x}", fingerprint(files.iter().map(|file| file.file.as_str())))
}

impl Question {
    /// `action` makes what a button sends.
    pub(super) fn draw<A: Display>(&self, action: impl Fn(RevertSession, Answer) -> A) -> Markup {
        let send = |keep| action(self.request.clone(), Answer { listed: hash(&self.inferred), keep }).to_string();
        html! {
            section.ask aria-label="Undo" {
                h2 { (QUESTION) }
                p { (EXPLANATION) }
                ul.subjects.files tabindex="0" {
                    @for row in question_rows(&self.inferred) {
                        li { span { (row.planned_verb()) } " " code { (row.subject) } }
                    }
                }
                div.buttons {
                    button.primary type="button" data-action=(send(false)) { (UNDO_ALL) }
                    button.outlined type="button" data-action=(send(true)) { (KEEP_THESE) }
                    button.outlined type="button" data-cancel { (CANCEL) }
                }
            }
        }
    }
}
