//! Why a sign-in, or its renewal, failed.

use std::sync::Arc;

use crate::credentials::CredentialsError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum SignInError {
    #[error("{0} offers no sign-in that Cairn can use")]
    NotOffered(String),
    /// The provider is unknown, turned off or closed to Cairn.
    #[error("{cause}")]
    Unusable { cause: String, hint: Option<String> },
    #[error("the method {method} of {provider} is not a sign-in")]
    NoSuchMethod { provider: String, method: usize },
    #[error("CAIRN_SIGN_IN_URL is not an http address on loopback")]
    BadTestServer,
    #[error("cannot listen on loopback for the browser: {0}")]
    Listen(String),
    #[error("that is not the address at which this sign-in ends")]
    WrongAddress,
    #[error("the sign-in was cancelled")]
    Cancelled,
    #[error("the sign-in was not completed within ten minutes")]
    TimedOut,
    #[error("the sign-in was declined: {0}")]
    Declined(String),
    #[error("the ChatGPT account did not allow Cairn to use its plan")]
    NoPlanUsage,
    /// OpenAI answers so for an account whose plan cannot be shared, and for a code that has expired.
    #[error("ChatGPT did not accept the sign-in (invalid_grant)")]
    NotAccepted,
    #[error("the ChatGPT sign-in has expired or was revoked")]
    Ended,
    /// `code` is the OAuth error code, or empty. `words` is the server's description, or else the code.
    #[error("the sign-in server answered {status}{}{words}", if words.is_empty() { "" } else { ": " })]
    Refused { status: u16, code: String, words: String },
    #[error("cannot reach the sign-in server: {0}")]
    Unreachable(String),
    #[error("the sign-in server's answer {0}")]
    BadAnswer(&'static str),
    #[error(transparent)]
    Credentials(Arc<CredentialsError>),
}

impl From<CredentialsError> for SignInError {
    fn from(error: CredentialsError) -> Self {
        Self::Credentials(Arc::new(error))
    }
}

impl SignInError {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotOffered(provider) => {
                return Some(format!(
                    "Save an API key with `cairn auth login {provider}`. A sign-in works for openai and openrouter."
                ));
            }
            Self::Unusable { hint, .. } => return hint.clone(),
            Self::NoSuchMethod { .. } => "Give the index of an `oauth` method in GET /provider/auth.",
            Self::BadTestServer => "Unset it. It is only for tests.",
            Self::Listen(_) => "Check that the loopback interface is up, or use an API key.",
            Self::WrongAddress => {
                "After you have signed in, copy the whole address from the browser, even if its page does not load. \
                 It starts with http://127.0.0.1."
            }
            Self::Cancelled | Self::TimedOut | Self::Declined(_) => "Start the sign-in again, or use an API key.",
            Self::NoPlanUsage => {
                "Sign in again and allow it, or use an API key. If you were not asked, first run \
                 `cairn auth logout openai`."
            }
            Self::NotAccepted => {
                "Check that the account has a plan that OpenAI lets other programs use, such as Plus or Pro, and sign \
                 in again."
            }
            Self::Ended => "Sign in again with `cairn auth login openai`, or with /connect in the terminal interface.",
            Self::Refused { code, .. } if code == "invalid_client" => {
                "Run `cairn auth logout openai`, and then sign in again."
            }
            Self::Refused { .. } | Self::BadAnswer(_) => "Try again later, or sign in again with `cairn auth login`.",
            Self::Unreachable(_) => "Check your network and proxy, and try again.",
            Self::Credentials(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
