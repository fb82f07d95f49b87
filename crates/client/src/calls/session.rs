//! Sessions.

use std::collections::BTreeMap;

use cairn_protocol::{CreateSession, ListSessions, Session, SessionId, SessionStatus, Todo, UpdateSession};
use http::Method;

use crate::{Client, Result};

impl Client {
    /// Newest first.
    pub async fn sessions(&self, filter: &ListSessions) -> Result<Vec<Session>> {
        self.get("/session").query(filter).json().await
    }

    pub async fn create_session(&self, input: &CreateSession) -> Result<Session> {
        self.post("/session").body(input).json().await
    }

    pub async fn session(&self, id: &SessionId) -> Result<Session> {
        self.get(format!("/session/{id}")).json().await
    }

    pub async fn update_session(&self, id: &SessionId, input: &UpdateSession) -> Result<Session> {
        self.call(Method::PATCH, format!("/session/{id}")).body(input).json().await
    }

    pub async fn delete_session(&self, id: &SessionId) -> Result<()> {
        self.call(Method::DELETE, format!("/session/{id}")).done().await
    }

    /// Idle sessions are left out.
    pub async fn session_status(&self) -> Result<BTreeMap<SessionId, SessionStatus>> {
        self.get("/session/status").json().await
    }

    /// The sessions of its subagents, and its forks.
    pub async fn children(&self, id: &SessionId) -> Result<Vec<Session>> {
        self.get(format!("/session/{id}/children")).json().await
    }

    pub async fn todos(&self, id: &SessionId) -> Result<Vec<Todo>> {
        self.get(format!("/session/{id}/todo")).json().await
    }
}
