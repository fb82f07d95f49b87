//! Commands that run in the background.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, SessionId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: String,
    /// The session that started it.
    #[serde(rename = "sessionID")]
    pub session_id: SessionId,
    pub command: String,
    pub pid: u32,
    pub status: JobStatus,
    /// For a job that exited by itself, the status as a shell would report it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    pub time: JobTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobStatus {
    Running,
    Exited,
    /// By the model, the user or its time limit.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct JobTime {
    pub start: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Millis>,
}
