//! Why a request failed, and whether to try it again.

use std::time::Duration;

use cairn_kernel::{Failure, FailureKind};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: ErrorKind,
    /// The cause, with the provider's own words where it gave any.
    pub message: String,
    pub status: Option<u16>,
    /// How long the provider asks clients to wait before retrying.
    pub retry_after: Option<Duration>,
    hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// There are no credentials, or the provider refuses them.
    Auth,
    /// The account's money or allowance is spent.
    Quota,
    RateLimited,
    /// The provider is overloaded or has a fault.
    Unavailable,
    /// No connection could be made.
    Unreachable,
    /// The server was silent for too long.
    TimedOut,
    /// The answer ended before it was complete.
    Cut,
    ContextOverflow,
    /// The provider refuses earlier reasoning. The same history should be accepted without its opaque data.
    ReasoningRefused,
    /// The provider's filter blocked the prompt.
    Filtered,
    /// The provider refuses the request, and would again.
    Refused,
    /// The reply is not an answer in this protocol, or is too large.
    Malformed,
    /// The request could not be made, for instance from a bad address.
    Setup,
}

impl ProviderError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None, retry_after: None, hint: None }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::{Cut, RateLimited, TimedOut, Unavailable, Unreachable};
        matches!(self.kind, RateLimited | Unavailable | Unreachable | TimedOut | Cut)
    }

    /// Whether the provider is down or out of quota, so that a fallback model is worth trying.
    pub fn calls_for_fallback(&self) -> bool {
        self.is_retryable() || self.kind == ErrorKind::Quota
    }

    /// Whether the refusal mentions an image or a PDF, so that the history may be accepted without attachments.
    pub fn blames_attachment(&self) -> bool {
        const SIGNS: [&str; 9] =
            ["image", "images", "pdf", "pdfs", "document", "documents", "media", "multimodal", "vision"];
        // Errors with these phrases name a model or a tool, and that name may contain one of the words above.
        const OTHER_CAUSES: [&str; 3] = ["not found", "does not exist", "schema"];
        let message = self.message.to_lowercase();
        self.kind == ErrorKind::Refused
            && message.split(|letter: char| !letter.is_alphabetic()).any(|word| SIGNS.contains(&word))
            && !OTHER_CAUSES.iter().any(|cause| message.contains(cause))
    }

    pub fn hint(&self) -> Option<String> {
        if let (None, Some(wait)) = (&self.hint, self.retry_after)
            && self.is_retryable()
            && wait > LONGEST_ASKED_WAIT
        {
            let minutes = wait.as_secs().div_ceil(60);
            return Some(format!(
                "The provider asks you to wait {minutes} minutes. Try again then, or choose another model."
            ));
        }
        let usual = match self.kind {
            ErrorKind::Auth => "Check the key, or set a new one with `cairn auth login`.",
            ErrorKind::Quota => "Add credit or raise the limit in the provider's account, or choose another model.",
            ErrorKind::RateLimited | ErrorKind::Unavailable | ErrorKind::Cut => {
                "Try again later, or choose another model."
            }
            ErrorKind::Unreachable => {
                "Check your network and proxy, that the server is running, and the provider's `baseURL` option."
            }
            ErrorKind::TimedOut => "For a slow model, raise the provider's `chunkTimeout` option.",
            ErrorKind::ContextOverflow => "Compact the session, or choose a model with a larger context.",
            ErrorKind::ReasoningRefused => "Compact the session, or start a new one.",
            ErrorKind::Filtered => "Reword the prompt, or choose another model.",
            ErrorKind::Refused => "Check the model's options. If it persists, undo the last message or switch model.",
            ErrorKind::Malformed => "Check that the provider's `baseURL` and `npm` settings match the server.",
            ErrorKind::Setup => return self.hint.clone(),
        };
        Some(self.hint.clone().unwrap_or_else(|| usual.to_owned()))
    }

    pub fn to_failure(&self) -> Failure {
        let kind = match self.kind {
            ErrorKind::Auth => FailureKind::Auth,
            ErrorKind::ContextOverflow => FailureKind::ContextOverflow,
            ErrorKind::Filtered => FailureKind::Filtered,
            _ if self.is_retryable() => FailureKind::Unavailable,
            _ => FailureKind::Refused,
        };
        Failure { hint: self.hint(), status: self.status, ..Failure::new(kind, &self.message) }
    }
}

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// If a provider asks for a longer wait, the retries would run out before it recovers, so none is made.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(300);

/// How long to wait after failed attempt number `attempt`, counted from 1, or `None` to give up.
///
/// `jitter` is a random number from 0 to 1.
pub fn retry_delay(error: &ProviderError, attempt: u32, jitter: f64) -> Option<Duration> {
    let (retries, first_wait_ms) = match error.kind {
        ErrorKind::RateLimited => (8, 2000),
        ErrorKind::Unavailable => (6, 1000),
        ErrorKind::Cut => (4, 500),
        // A closed port seldom opens by itself, and each time-out has already cost minutes.
        ErrorKind::Unreachable | ErrorKind::TimedOut => (2, 400),
        _ => return None,
    };
    if attempt > retries {
        return None;
    }
    if let Some(asked) = error.retry_after {
        return (asked <= LONGEST_ASKED_WAIT).then_some(asked.min(LONGEST_WAIT));
    }
    let wait = Duration::from_millis(first_wait_ms << attempt.saturating_sub(1)).min(LONGEST_WAIT);
    let jitter = if (0.0..=1.0).contains(&jitter) { jitter } else { 0.0 };
    Some(wait.mul_f64(1.0 - jitter / 4.0))
}
