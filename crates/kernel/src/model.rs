//! What a model is sent, in a form that is independent of the provider.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::value::Text;
use crate::value::{Attachment, Model};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Arc<Value>,
}

/// One message of the history, as it happened. The provider crate repairs whatever its target would reject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    User {
        content: Vec<Content>,
    },
    /// An answer by `model`. Its opaque data may be sent back only to that model.
    Assistant {
        model: Model,
        blocks: Vec<Block>,
    },
    /// The results of the calls in the message before, in the same order.
    Tool {
        results: Vec<CallResult>,
    },
}

impl Message {
    pub fn user_text(text: impl Into<Text>) -> Self {
        Self::User { content: vec![Content::Text { text: text.into() }] }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Content {
    Text { text: Text },
    Media(Attachment),
}

/// A block of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Block {
    Text {
        text: Text,
        #[serde(skip_serializing_if = "Option::is_none")]
        opaque: Option<Opaque>,
    },
    Reasoning {
        text: Text,
        #[serde(skip_serializing_if = "Option::is_none")]
        opaque: Option<Opaque>,
    },
    Call {
        id: Text,
        name: Text,
        /// As the model wrote them, so not always JSON.
        arguments: Text,
        #[serde(skip_serializing_if = "Option::is_none")]
        opaque: Option<Opaque>,
    },
}

/// What a provider wants back unchanged with a block: a signature, encrypted reasoning, an item's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    /// The wire protocol that produced it.
    pub protocol: String,
    pub data: Arc<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub id: Text,
    pub name: Text,
    pub output: Text,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}
