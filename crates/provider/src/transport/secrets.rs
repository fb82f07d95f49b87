//! The credentials of one request, so that they can be kept out of messages and recordings.

use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::ProviderError;

pub(super) const REMOVED: &str = "[removed]";
/// Anything shorter is a placeholder such as `none`, and removing it would garble ordinary words.
const SHORTEST: usize = 8;

pub(super) struct RequestSecrets(Vec<String>);

pub(super) fn is_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    value.is_sensitive() || names_a_secret(name.as_str())
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "key", "token", "secret", "password", "cookie", "sig"].iter().any(|word| name.contains(word))
}

/// A configured header often has an ordinary word as its value, which must not be removed from prompts and messages.
fn is_like_token(word: &str) -> bool {
    word.len() >= 2 * SHORTEST && word.bytes().any(|byte| byte.is_ascii_digit())
}

impl RequestSecrets {
    pub(super) fn of(url: &Url, headers: &HeaderMap) -> Self {
        let in_headers = headers.iter().filter_map(|(name, value)| {
            let word = value.to_str().ok()?.rsplit(' ').next()?;
            let is_wanted = names_a_secret(name.as_str()) || (value.is_sensitive() && is_like_token(word));
            is_wanted.then(|| word.to_owned())
        });
        let in_query = url.query_pairs().filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value.into_owned());
        let all = in_headers.chain(in_query).chain(url.password().map(str::to_owned));
        let mut all: Vec<_> = all.filter(|secret| secret.len() >= SHORTEST).collect();
        // Removing a secret that is part of a longer one would leave the rest of that one.
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(all)
    }

    pub(super) fn longest(&self) -> usize {
        self.0.iter().map(String::len).max().unwrap_or(0)
    }

    pub(super) fn remove_from(&self, bytes: &mut Vec<u8>) {
        for secret in &self.0 {
            let places: Vec<usize> = memchr::memmem::find_iter(bytes, secret).collect();
            for at in places.into_iter().rev() {
                bytes.splice(at..at + secret.len(), REMOVED.bytes());
            }
        }
    }

    /// Removes the secrets from an error's message, since servers often quote a key that they refuse.
    pub(super) fn clean(&self, mut error: ProviderError) -> ProviderError {
        for secret in &self.0 {
            error.message = error.message.replace(secret, REMOVED);
        }
        error
    }
}
