//! Facts about a request to the model, and the tool calls in its answer.

use cairn_protocol::{MessageId, Millis, Object};
use serde::{Deserialize, Serialize};

use super::Offsets;
use crate::model::{Opaque, Text};
use crate::value::is_default;
use crate::{Attachment, Finish, Model, Usage};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepStart {
    pub message: MessageId,
    /// The user message that this step answers.
    pub prompt: MessageId,
    pub agent: String,
    pub model: Model,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Answer,
    Summary,
    /// The step holds the user's own calls, and no model was asked.
    Direct,
    /// The step holds the command of the prompt's `until`, and no model was asked.
    Check,
}

impl Purpose {
    pub fn asks_model(self) -> bool {
        matches!(self, Self::Answer | Self::Summary)
    }
}

/// A whole block of text or reasoning. Deltas are never logged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextBlock {
    /// The index among the step's blocks.
    pub index: u32,
    pub text: Text,
    pub span: Offsets,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The index among the step's blocks.
    pub index: u32,
    pub id: Text,
    pub tool: Text,
    /// Exactly as the model wrote them, so that the model is later sent the same bytes.
    pub arguments: Text,
    /// Why the model made the call, in its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

const LONGEST_INTENT: usize = 200;

/// A call's `description` argument, else the last line of the text just before it.
pub fn intent_of(arguments: &str, text_before: Option<&str>) -> Option<String> {
    #[derive(Deserialize)]
    struct Described {
        description: String,
    }
    let described = serde_json::from_str::<Described>(arguments).ok().map(|arguments| arguments.description);
    let stated = described.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let intent = stated.or_else(|| text_before?.lines().map(str::trim).rfind(|line| !line.is_empty()))?;
    Some(intent.chars().take(LONGEST_INTENT).collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepAnswer {
    pub finish: Finish,
    pub usage: Usage,
    /// In US dollars.
    #[serde(default, skip_serializing_if = "is_no_cost")]
    pub cost: f64,
}

/// JSON has no infinity and no NaN. Written as `null`, such a cost could not be read back.
fn is_no_cost(cost: &f64) -> bool {
    *cost == 0.0 || !cost.is_finite()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionReply {
    Once,
    Always,
    Reject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolOutcome {
    pub status: ToolStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The text that the model is sent, which is the error message if the call failed.
    pub output: Text,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default)]
    pub duration: Millis,
}

impl ToolOutcome {
    /// Whether a check with this outcome has passed. `None` if it did not run to its end.
    pub(crate) fn has_passed(&self) -> Option<bool> {
        let has_run = matches!(self.status, ToolStatus::Completed | ToolStatus::Failed);
        has_run.then(|| self.metadata.get("exit").is_some_and(|exit| exit == 0))
    }

    pub fn new(status: ToolStatus, output: impl Into<Text>) -> Self {
        let output = output.into();
        Self { status, title: String::new(), output, metadata: Object::new(), attachments: Vec::new(), duration: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobEnding {
    pub job: String,
    /// `None` unless it exited by itself.
    pub exit: Option<i32>,
    /// A sentence for the model.
    pub text: Text,
    /// It was stopped on purpose, and so has not failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// The end of what it printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Completed,
    /// The model is sent the error, and the turn continues.
    Failed,
    /// The user refused it, which ends the turn.
    Rejected,
    /// It was stopped while running, so it may have had effects.
    Interrupted,
    /// The turn ended before it started.
    Skipped,
}
