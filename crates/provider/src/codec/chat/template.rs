//! Reads an event that differs from an earlier one only in its text, without parsing the rest again.
//!
//! Most servers send a few characters at a time, each time inside the same few hundred bytes of JSON.

use crate::codec::json::Str;

/// An event that had text and nothing else to act on, as the JSON before and after the text's string.
#[derive(Default)]
pub(super) struct TextEventTemplate {
    before: String,
    after: String,
}

impl TextEventTemplate {
    /// Does nothing unless `text` is a slice of `json`, which it is if its string has no escapes.
    pub(super) fn learn(&mut self, json: &str, text: &str) {
        let start = text.as_ptr().addr().wrapping_sub(json.as_ptr().addr());
        let before = json.get(..start).and_then(|before| before.strip_suffix('"'));
        let after = json.get(start.wrapping_add(text.len())..).and_then(|after| after.strip_prefix('"'));
        if let Some((before, after)) = before.zip(after) {
            before.clone_into(&mut self.before);
            after.clone_into(&mut self.after);
        }
    }

    /// The text of `json`, if that is the template with one string in the place of its text.
    pub(super) fn text_of<'a>(&self, json: &'a str) -> Option<Str<'a>> {
        let string = json.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        string.starts_with('"').then(|| serde_json::from_str(string).ok())?
    }
}
