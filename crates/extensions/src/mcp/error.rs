//! What can go wrong with an MCP server.

use std::error::Error;
use std::time::Duration;

use cairn_tools::ToolFailure;
use rmcp::transport::streamable_http_client::StreamableHttpError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum McpError {
    #[error("there is no MCP server named `{name}`")]
    UnknownServer { name: String, near: Option<String> },
    #[error("no connected MCP server has the prompt `{0}`")]
    UnknownPrompt(String),
    /// The config or the arguments are wrong.
    #[error("{0}")]
    Invalid(String),
    #[error("the MCP server `{server}` is not connected: {reason}")]
    NotConnected { server: String, reason: String },
    #[error("the MCP server `{server}` wants you to sign in")]
    NeedsAuth { server: String },
    #[error("the MCP server `{server}` gave no answer within {limit:?}")]
    TimedOut { server: String, limit: Duration },
    #[error("the MCP server `{server}` failed: {reason}")]
    Failed { server: String, reason: String },
    #[error("the MCP server `{server}` does not use OAuth")]
    NoOAuth { server: String },
    #[error("the MCP server `{server}` did not let Cairn register itself: {reason}")]
    NeedsRegistration { server: String, reason: String },
    #[error("signing in to the MCP server `{server}` failed: {reason}")]
    SignIn { server: String, reason: String },
    /// The server gave no page to sign in at, so trying again would fail in the same way.
    #[error("signing in to the MCP server `{server}` failed: {reason}")]
    NoSignInPage { server: String, reason: String },
}

impl McpError {
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::UnknownServer { near: Some(near), .. } => format!("Did you mean `{near}`?"),
            Self::UnknownServer { .. } | Self::UnknownPrompt(_) => "`cairn mcp list` shows the servers.".to_owned(),
            Self::NotConnected { server, .. } => format!("`cairn mcp debug {server}` tries it afresh."),
            Self::NeedsAuth { server } => format!("Run `cairn mcp auth {server}`."),
            Self::SignIn { server, .. } => format!("`cairn mcp auth {server}` starts the sign-in again."),
            Self::NoSignInPage { server, .. } => format!(
                "Check its address, and that it is running and offers a sign-in. `cairn mcp debug {server}` tests the \
                 connection."
            ),
            Self::TimedOut { server, .. } => format!("`mcp.{server}.timeout` in the config sets this limit."),
            Self::NoOAuth { .. } => "Only a remote server does, and not with `\"oauth\": false`.".to_owned(),
            Self::NeedsRegistration { server, .. } => {
                format!("Register a client with its provider, and set `mcp.{server}.oauth.clientId`.")
            }
            Self::Invalid(_) | Self::Failed { .. } => return None,
        })
    }
}

impl From<McpError> for ToolFailure {
    fn from(error: McpError) -> Self {
        let failure = Self::new(format!("The call failed: {error}"));
        match error.hint() {
            Some(hint) => failure.with_hint(format!("For the user: {hint}")),
            None => failure,
        }
    }
}

/// Why there is no connection.
pub(super) enum ConnectError {
    NeedsAuth,
    Failed(String),
}

impl From<McpError> for ConnectError {
    fn from(error: McpError) -> Self {
        Self::Failed(error.to_string())
    }
}

const LONGEST_REASON: usize = 1000;

/// The innermost cause. The outer ones name Rust types, or an address that may hold a key.
pub(super) fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    loop {
        error = match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
            (Some(StreamableHttpError::Client(inner)), _) => inner,
            (_, Some(source)) => source,
            _ => break,
        };
    }
    let mut reason = error.to_string();
    if let Some(url) = error.downcast_ref::<reqwest::Error>().and_then(reqwest::Error::url) {
        reason = reason.replace(url.as_str(), url.host_str().unwrap_or_default());
    }
    reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
    reason
}
