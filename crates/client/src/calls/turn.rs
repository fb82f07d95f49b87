//! Starting and stopping turns.

use cairn_protocol::{InitSession, MessageWithParts, Prompt, RunCommand, SessionId, ShellCommand};

use crate::{Client, Result};

impl Client {
    /// Waits for the turn and returns its last message, which holds the error if the model failed.
    pub async fn prompt(&self, id: &SessionId, prompt: &Prompt) -> Result<MessageWithParts> {
        self.post(format!("/session/{id}/message")).body(prompt).patient().json().await
    }

    /// Returns once the prompt is stored.
    pub async fn prompt_async(&self, id: &SessionId, prompt: &Prompt) -> Result<()> {
        self.post(format!("/session/{id}/prompt_async")).body(prompt).done().await
    }

    /// Runs a slash command, and answers like [`Client::prompt`].
    pub async fn command(&self, id: &SessionId, command: &RunCommand) -> Result<MessageWithParts> {
        self.post(format!("/session/{id}/command")).body(command).patient().json().await
    }

    /// Carries on with an interrupted turn, and answers like [`Client::prompt`].
    pub async fn resume(&self, id: &SessionId) -> Result<MessageWithParts> {
        self.post(format!("/session/{id}/resume")).patient().json().await
    }

    pub async fn shell(&self, id: &SessionId, command: &ShellCommand) -> Result<MessageWithParts> {
        self.post(format!("/session/{id}/shell")).body(command).patient().json().await
    }

    pub async fn init(&self, id: &SessionId, input: &InitSession) -> Result<()> {
        self.post(format!("/session/{id}/init")).body(input).patient().done().await
    }

    pub async fn abort(&self, id: &SessionId) -> Result<()> {
        self.post(format!("/session/{id}/abort")).done().await
    }
}
