//! The actions that the page's buttons and forms send to the server.

use std::fmt;

use cairn_protocol::{
    Delivery, FilePart, ForkSession, LineComment, MessageId, ModelRef, PartInput, PartInputBody, PermissionId,
    QuestionId, Reply, RevertSession, ReviewDecision, SessionId, Submission,
};
use serde::{Deserialize, Serialize};

/// A button carries one as JSON. A form adds its fields to it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub(super) enum Action {
    Send(PromptForm),
    Stop,
    Withdraw {
        message: MessageId,
    },
    Resume,
    SendToBackground,
    StopJob {
        job: String,
    },
    Permit {
        request: PermissionId,
        reply: Reply,
        reason: String,
    },
    Answer {
        request: QuestionId,
        answers: Vec<Vec<String>>,
    },
    Dismiss {
        request: QuestionId,
    },
    Trust {
        trusted: bool,
        fingerprint: String,
    },
    /// Shows the question of trust again.
    ReviewTrust,
    /// Lists what was allowed with "always".
    ReviewPermissions,
    Revoke {
        permission: String,
        pattern: String,
    },
    Undo(RevertSession),
    Redo,
    Share,
    Unshare,
    AskForTitle,
    Rename {
        title: String,
    },
    AskToDelete,
    Delete,
    /// Asks whether the fork is to have a worktree.
    AskToFork(ForkSession),
    Fork(ForkSession),
    /// Shows what a merge would do.
    AskToMerge {
        source: SessionId,
    },
    Merge {
        source: SessionId,
        /// The fingerprint of the changes that the user was shown.
        previewed: Option<String>,
    },
    StopRace {
        race: SessionId,
    },
    ResumeRace {
        race: SessionId,
    },
    RestoreBranch {
        number: usize,
    },
    Decide(ReviewDecision),
    SendComments {
        comments: Vec<LineComment>,
        agent: String,
        model: String,
    },
    Why {
        file: String,
        line: u32,
    },
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// The fields of the prompt form. If the agent, model or variant is empty, the worker chooses it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PromptForm {
    text: String,
    agent: String,
    model: String,
    variant: String,
    delivery: Option<Delivery>,
    files: Vec<FilePart>,
}

impl PromptForm {
    pub(super) fn saying(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl From<PromptForm> for Submission {
    fn from(PromptForm { text, agent, model, variant, delivery, files }: PromptForm) -> Self {
        let words = (!files.is_empty() && !text.trim().is_empty()).then(|| PartInput::text(text.as_str()));
        let parts = words.into_iter().chain(files.into_iter().map(|file| PartInputBody::File(file).into())).collect();
        let (agent, model, variant) = (given(&agent), ModelRef::parse(&model), given(&variant));
        Self { text, parts, agent, model, variant, delivery, ..Self::default() }
    }
}

pub(super) fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
