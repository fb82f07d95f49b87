//! Hides the values of withheld variables in a command's output. A command can still find one elsewhere, as in a
//! shell's start-up file.

use bstr::ByteSlice;

const SHORTEST_MASKED: usize = 16;
const REPLACEMENT: &str = "[withheld key]";

#[derive(Clone, Default)]
pub(crate) struct KeyMask {
    keys: Vec<String>,
    /// The end of the stream so far, if that is how a key starts.
    held: Vec<u8>,
}

impl KeyMask {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let keys = values.filter(|value| value.len() >= SHORTEST_MASKED).map(str::to_owned).collect();
        Self { keys, held: Vec::new() }
    }

    /// Call this before the text is cut, which could leave a part of a key.
    pub(crate) fn apply(&self, text: String) -> String {
        self.keys.iter().fold(text, |text, key| if text.contains(key) { text.replace(key, REPLACEMENT) } else { text })
    }

    /// Masks the next bytes of a stream, and returns those that no later bytes can change.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut text = self.flush();
        text.extend_from_slice(bytes);
        for key in &self.keys {
            if text.contains_str(key) {
                text = text.replace(key, REPLACEMENT);
            }
        }
        let begun = |key: &String| (1..key.len()).rfind(|length| text.ends_with(&key.as_bytes()[..*length]));
        self.held = text.split_off(text.len() - self.keys.iter().filter_map(begun).max().unwrap_or(0));
        text
    }

    pub(crate) fn held(&self) -> &[u8] {
        &self.held
    }

    pub(crate) fn flush(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_masked_however_it_is_split() {
        let text = "sk-sk-0123456789abcdef and sk-0123456789abcdefsk-0123456789abcdef, but not sk-0123";
        for length in 1..=text.len() {
            let mut mask = KeyMask::new(["sk-0123456789abcdef"].into_iter());
            let mut masked: Vec<_> = text.as_bytes().chunks(length).flat_map(|piece| mask.push(piece)).collect();
            masked.extend(mask.flush());
            assert_eq!(masked.as_bstr(), "sk-[withheld key] and [withheld key][withheld key], but not sk-0123");
        }
    }
}
