//! Tracing a line or a failure to the step that caused it, and the branches that undos have left.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{FileDiff, MessageId, Millis, SessionId};

/// A tool call that changed files, with the reasons that the log gives for it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TracedStep {
    #[serde(rename = "sessionID")]
    pub session_id: SessionId,
    /// The session's title.
    pub title: String,
    #[serde(rename = "messageID")]
    pub message_id: MessageId,
    /// The event of the call.
    pub seq: u64,
    /// The number of its turn. It is absent if that turn was undone.
    pub turn: Option<usize>,
    pub prompt: String,
    /// Why the model made the call, in its own words.
    pub intent: Option<String>,
    /// As `provider/model`. It is absent if no model made the change.
    pub model: Option<String>,
    /// The tool and its subject, such as `edit src/app.py`. It is absent for a merge, and for hunks that were taken back.
    pub call: Option<String>,
    /// A hook changed the model's arguments. `call` has the changed ones.
    #[serde(rename = "changedByHook", default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_by_hook: bool,
    pub time: Millis,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WhyQuery {
    /// Absolute, or relative to the request's directory.
    pub path: String,
    /// Only this line, counted from 1.
    pub line: Option<u32>,
    /// The path is relative to the root of the project, as it is in a diff.
    pub root: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Why {
    pub lines: Vec<TracedLine>,
    pub steps: Vec<TracedStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TracedLine {
    pub number: u32,
    pub text: String,
    /// An index into `steps`. It is null if no step is known to have written the line.
    pub step: Option<usize>,
    /// The line appeared during that step, but someone else may have written it.
    pub uncertain: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Bisect {
    /// A shell command that exits with 0 where all is well.
    pub command: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bisection {
    pub outcome: BisectOutcome,
    /// The step after which the check first fails.
    pub step: Option<TracedStep>,
    /// What that step changed.
    pub diff: Vec<FileDiff>,
    /// What the check printed after that step, or else at its last run.
    pub output: String,
    /// How many steps changed files.
    pub steps: usize,
    /// How often the check was run.
    pub runs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum BisectOutcome {
    Found,
    PassesNow,
    FailedFromStart,
}

/// Turns that were undone, and then replaced by a new prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Branch {
    /// From 1. It never changes.
    pub number: usize,
    /// The number that its first turn had.
    pub turn: usize,
    /// The first line of each of its prompts.
    pub prompts: Vec<String>,
    /// The event with which it began.
    pub from: u64,
    /// Its last event. A replay up to this event shows the branch, and a diff from the next one compares it with now.
    pub to: u64,
    pub time: Millis,
}
