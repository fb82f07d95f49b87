//! Hides the values of withheld variables in a command's output. A command can still find one elsewhere, as in a
//! shell's start-up file.

use std::fs::File;
use std::io::{self, Read};

use aho_corasick::AhoCorasick;

const SHORTEST_MASKED: usize = 16;
const REPLACEMENT: &str = "[withheld key]";

#[derive(Clone, Default)]
pub(crate) struct KeyMask(Vec<String>);

impl KeyMask {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        Self(values.filter(|value| value.len() >= SHORTEST_MASKED).map(str::to_owned).collect())
    }

    /// Call this before the text is cut, which could leave a part of a key.
    pub(crate) fn apply(&self, text: impl Into<String>) -> String {
        self.0
            .iter()
            .fold(text.into(), |text, key| if text.contains(key) { text.replace(key, REPLACEMENT) } else { text })
    }

    pub(crate) fn copy(&self, from: &mut impl Read, to: &mut File) -> io::Result<()> {
        if self.0.is_empty() {
            return io::copy(from, to).map(drop);
        }
        let keys = AhoCorasick::new(&self.0).map_err(io::Error::other)?;
        keys.try_stream_replace_all(from, to, &vec![REPLACEMENT; self.0.len()])
    }
}
