//! The result of a tool call, and its failure.

use std::io;
use std::path::Path;
use std::time::Duration;

use cairn_kernel::Attachment;
use cairn_protocol::Object;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub status: Status,
    /// One line for people.
    pub title: String,
    /// What the model is sent; for a failure, its cause and the next step.
    pub output: String,
    /// For clients. A tool that bounds its own output says so by setting `truncated`; any other output is cut to the
    /// [limits](crate::OutputLimits).
    pub metadata: Object,
    pub attachments: Vec<Attachment>,
    /// Set by [`Prepared::run`](crate::Prepared::run).
    pub duration: Duration,
}

impl ToolResult {
    /// Adds a remark of Cairn's own to a command's output.
    pub(crate) fn add_note(&mut self, note: &str) {
        let gap = if self.output.is_empty() || self.output.ends_with('\n') { "" } else { "\n" };
        self.output += &format!("{gap}[{note}]");
    }

    /// A completed call.
    pub fn new(title: impl Into<String>, output: impl Into<String>) -> Self {
        Self { title: title.into(), output: output.into(), ..Self::default() }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata.insert(key.to_owned(), value.into());
        self
    }
}

/// Why a call did not do its work, worded for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ToolFailure {
    cause: String,
    hint: Option<String>,
    is_cancelled: bool,
}

impl ToolFailure {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: None, is_cancelled: false }
    }

    pub fn cancelled() -> Self {
        Self { is_cancelled: true, ..Self::new("The call was cancelled.") }
    }

    /// "Cannot `verb` `path`: `error`."
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Self {
        let hint =
            (error.kind() == io::ErrorKind::FileTooLarge).then(|| "Use a shell command for this file.".to_owned());
        Self { hint, ..Self::new(format!("Cannot {verb} {}: {error}.", path.display())) }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn hint(&self) -> Option<String> {
        self.hint.clone()
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }
}

impl From<ToolFailure> for ToolResult {
    fn from(failure: ToolFailure) -> Self {
        let status = if failure.is_cancelled { Status::Cancelled } else { Status::Failed };
        let output = match failure.hint {
            Some(hint) => format!("{}\n{hint}", failure.cause),
            None => failure.cause,
        };
        Self { status, ..Self::new("", output) }
    }
}
