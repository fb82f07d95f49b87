//! The parts of a message.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{MessageId, Millis, ModelRef, Object, PartId, SessionId, Tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    pub id: PartId,
    #[serde(rename = "sessionID")]
    pub session_id: SessionId,
    #[serde(rename = "messageID")]
    pub message_id: MessageId,
    #[serde(flatten)]
    pub body: PartBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum PartBody {
    Text(TextPart),
    Reasoning(ReasoningPart),
    File(FilePart),
    Agent(AgentPart),
    Subtask(SubtaskPart),
    Tool(ToolPart),
    StepStart {},
    StepFinish {
        reason: String,
        cost: f64,
        tokens: Tokens,
    },
    /// The files that a step changed, as absolute paths.
    Patch {
        hash: String,
        files: Vec<String>,
    },
    Compaction {
        auto: bool,
        #[serde(default)]
        overflow: bool,
        /// The first message that the model still sees verbatim.
        #[serde(skip_serializing_if = "Option::is_none")]
        tail_start_id: Option<MessageId>,
    },
    /// A kind that this version does not know. It is never sent.
    #[serde(other)]
    Unknown,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TextPart {
    pub text: Arc<str>,
    /// Added by the program, not typed by the user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub synthetic: bool,
    /// Shown to the user, and not sent to the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    pub time: Option<Span>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReasoningPart {
    pub text: Arc<str>,
    #[serde(default)]
    pub time: Span,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FilePart {
    pub mime: String,
    pub filename: Option<String>,
    /// A `file:` or `data:` address.
    pub url: Arc<str>,
    /// Where in the prompt's text the file was mentioned.
    #[schema(value_type = Option<Object>)]
    pub source: Option<Object>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AgentPart {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub source: Option<Object>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SubtaskPart {
    pub prompt: String,
    pub description: String,
    pub agent: String,
    pub model: Option<ModelRef>,
    pub command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolPart {
    #[serde(rename = "callID")]
    pub call_id: String,
    pub tool: String,
    pub state: ToolState,
    /// Holds `intent`: why the model made the call, in its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum ToolState {
    Pending {
        input: Value,
        #[serde(default)]
        raw: String,
    },
    Running {
        input: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        #[serde(default)]
        #[schema(value_type = Object)]
        metadata: Object,
        time: Span,
    },
    Completed {
        input: Value,
        output: Arc<str>,
        #[serde(default)]
        title: String,
        #[serde(default)]
        #[schema(value_type = Object)]
        metadata: Object,
        time: Span,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[schema(no_recursion)]
        attachments: Vec<Part>,
    },
    Error {
        input: Value,
        error: Arc<str>,
        /// Holds `rejected: true` when the user refused the call, and `interrupted: true` when it was stopped.
        #[serde(default)]
        #[schema(value_type = Object)]
        metadata: Object,
        time: Span,
    },
}

impl ToolState {
    /// The key in a call's metadata for the arguments that a hook put in the place of the model's.
    pub const CHANGED_INPUT: &str = "changedInput";

    /// The arguments that the call really had, if a hook changed them.
    pub fn changed_input(&self) -> Option<&Value> {
        match self {
            Self::Pending { .. } => None,
            Self::Running { metadata, .. } | Self::Completed { metadata, .. } | Self::Error { metadata, .. } => {
                metadata.get(Self::CHANGED_INPUT).filter(|input| input.is_object())
            }
        }
    }

    /// The arguments as the model wrote them.
    pub fn input(&self) -> &Value {
        let (Self::Pending { input, .. }
        | Self::Running { input, .. }
        | Self::Completed { input, .. }
        | Self::Error { input, .. }) = self;
        input
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    pub start: Millis,
    pub end: Option<Millis>,
    /// When a tool's output was pruned from the model's context.
    pub compacted: Option<Millis>,
}

impl Span {
    pub fn new(start: Millis, end: Option<Millis>) -> Self {
        Self { start, end, compacted: None }
    }
}
