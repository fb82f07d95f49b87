//! What concerns the server as a whole.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Event;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub healthy: bool,
    pub version: String,
}

/// An event of `GET /global/event`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GlobalEvent {
    /// Missing for events of the server itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub payload: Event,
}
