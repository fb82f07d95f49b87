//! Rewrites call ids and tool names to forms that providers accept.

use std::borrow::Cow;

use cairn_kernel::model::Text;

use crate::id_set::IdSet;
use crate::{Protocol, Target};

const MAX_NAME: usize = 64;

/// A hash of `text` as `length` letters and digits, at most 32.
pub(crate) fn digest(text: &str, length: usize) -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let hash = blake3::hash(text.as_bytes());
    hash.as_bytes().iter().take(length).map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])).collect()
}

pub(crate) fn is_portable(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub(super) fn tool_name(name: &str) -> Cow<'_, str> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.len() <= MAX_NAME && name.chars().all(is_portable) {
        return Cow::Borrowed(name);
    }
    let readable = name.chars().map(|c| if is_portable(c) { c } else { '_' });
    let readable: String = (!starts_well).then_some('_').into_iter().chain(readable).take(MAX_NAME - 9).collect();
    Cow::Owned(format!("{readable}_{}", digest(name, 8)))
}

/// Gives each call in a history an id of its own.
pub(super) struct CallIds<'a> {
    target: &'a Target,
    used: &'a mut IdSet,
}

impl<'a> CallIds<'a> {
    pub(super) fn new(target: &'a Target, used: &'a mut IdSet) -> Self {
        Self { target, used }
    }

    /// Returns a valid, unused id for a call. `own` is true if the target model made the call.
    pub(super) fn assign(&mut self, id: &Text, own: bool) -> Text {
        let mut id = id.clone();
        while !self.fits(&id, own) || !self.used.insert(&id) {
            let seed = format!("{} {id}", self.used.len());
            let is_short = self.target.quirks.short_call_ids;
            id = if is_short { digest(&seed, 9) } else { format!("call_{}", digest(&seed, 20)) }.into();
        }
        id
    }

    fn fits(&self, id: &str, own: bool) -> bool {
        if self.target.quirks.short_call_ids {
            return id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
        }
        let is_chat = self.target.protocol == Protocol::Chat;
        // Kimi's ids look like `functions.read:0`, and it does worse without them.
        let allowed = |c| is_portable(c) || (own && is_chat && matches!(c, '.' | ':'));
        (1..=if is_chat { 40 } else { 64 }).contains(&id.len()) && id.chars().all(allowed)
    }
}
