//! Keeps the outcomes of the latest actions. A page that missed one, because it was reloaded or its connection broke,
//! asks for it again by the action's key, and so neither loses nor repeats what the user typed.

use std::collections::VecDeque;

use axum::http::StatusCode;
use cairn_protocol::{FilePart, MessageId};
use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use serde::Serialize;

use super::{PageError, Result};

const MOST_KEPT: usize = 32;

/// What the page is to do next.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActionOutcome {
    /// The session that the first prompt has started.
    pub(super) created: Option<String>,
    pub(super) go: Option<String>,
    /// The page of a session that was merged. Its draft and unsent comments move to the page `go`.
    pub(super) merged: Option<String>,
    /// A page that shows this message scrolls to it, and does not follow `go`.
    pub(super) reveal: Option<MessageId>,
    /// No event may tell of the change, so the page connects again, which fetches everything.
    pub(super) reconnects: bool,
    /// The prompt that an undo or a fork offers for editing. It is empty after a redo that leaves nothing undone.
    pub(super) draft: Option<String>,
    /// Withdrawn prompts. They are no longer stored anywhere, so the page adds them to the input box.
    pub(super) withdrawn: Option<String>,
    /// The attachments of those prompts.
    pub(super) files: Vec<FilePart>,
    /// The input was of a kind that takes no attachments, so they return to the input box.
    pub(super) ignores_files: bool,
    /// The engine has chosen the agent and the model, so the page drops the user's choices.
    pub(super) resets_choices: bool,
    /// The input, if it is a side question. It has not been asked yet.
    pub(super) side_question: Option<String>,
    /// With `go`, the next page shows it.
    pub(super) notice: Option<String>,
    /// HTML that asks the user something before the action can go on.
    pub(super) question: Option<String>,
}

impl ActionOutcome {
    pub(super) fn ask(question: maud::Markup) -> Self {
        Self { question: Some(question.into_string()), ..Self::default() }
    }

    pub(super) fn go(address: impl Into<String>) -> Self {
        Self { go: Some(address.into()), ..Self::default() }
    }

    pub(super) fn reconnect() -> Self {
        Self { reconnects: true, ..Self::default() }
    }
}

type Pending = Shared<BoxFuture<'static, Result<ActionOutcome>>>;

#[derive(Default)]
pub(super) struct Outcomes(Mutex<VecDeque<(String, Pending)>>);

impl Outcomes {
    /// The action runs to its end even if the page goes away.
    pub(super) fn start(&self, key: String, action: BoxFuture<'static, Result<ActionOutcome>>) -> Pending {
        let failed = |_| Err(PageError::new(StatusCode::INTERNAL_SERVER_ERROR, "The action stopped unexpectedly."));
        let pending = tokio::spawn(action).unwrap_or_else(failed).boxed().shared();
        let mut kept = self.0.lock();
        kept.push_front((key, pending.clone()));
        kept.truncate(MOST_KEPT);
        pending
    }

    pub(super) fn find(&self, key: &str) -> Result<Pending> {
        let found = self.0.lock().iter().find(|(known, _)| known == key).map(|(_, pending)| pending.clone());
        found.ok_or_else(|| PageError::new(StatusCode::GONE, "That did not reach Cairn. Try again."))
    }
}
