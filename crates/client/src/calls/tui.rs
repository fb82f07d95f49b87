//! Remote control of the terminal interfaces that are attached to this directory.

use cairn_protocol::{SessionId, Toast};
use serde_json::json;

use crate::{Client, Result};

impl Client {
    pub async fn append_prompt(&self, text: &str) -> Result<()> {
        self.post("/tui/append-prompt").body(&json!({"text": text})).done().await
    }

    /// `command` is such as `prompt.submit` or `session.list`.
    pub async fn execute_tui_command(&self, command: &str) -> Result<()> {
        self.post("/tui/execute-command").body(&json!({"command": command})).done().await
    }

    pub async fn show_toast(&self, toast: &Toast) -> Result<()> {
        self.post("/tui/show-toast").body(toast).done().await
    }

    pub async fn select_session(&self, id: &SessionId) -> Result<()> {
        self.post("/tui/select-session").body(&json!({"sessionID": id})).done().await
    }
}
