//! Puts a marker in place of likely secrets.

mod credential_files;
mod instructions;
mod known;
mod private_key;
mod shapes;

use std::collections::BTreeSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_kernel::{Event, Fact, line};
use serde_json::{Value, json};

use self::credential_files::{holds_credentials, leave_out_diffs};
use self::instructions::leave_out_instructions;
use self::known::Known;
use crate::Diffs;

/// It needs no escaping, so JSON inside a string stays valid.
pub const MARKER: &str = "[masked]";

/// Further secrets are masked all the same.
pub const MOST_COUNTED: usize = 1000;

/// Fields whose value, if it is a plain word, steers a replay. A password may be the same word.
const STEERING: [&str; 13] = [
    "type",
    "kind",
    "outcome",
    "status",
    "finish",
    "reply",
    "certainty",
    "effect",
    "purpose",
    "action",
    "role",
    "provider",
    "tool",
];

/// A stretch of text to mask, and the whole secret that it shows all or part of.
struct Find<'a> {
    span: Range<usize>,
    secret: &'a str,
}

pub struct Masker {
    known: Known,
    found: BTreeSet<u64>,
    shown: BTreeSet<String>,
}

impl Masker {
    /// `secrets` are masked wherever they stand, besides all that looks like one.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Result<Self, regex::Error> {
        Ok(Self { known: Known::new(secrets)?, found: BTreeSet::new(), shown: BTreeSet::new() })
    }

    /// A short hash of each different secret that was masked.
    pub fn found(&self) -> &BTreeSet<u64> {
        &self.found
    }

    /// As much of the given secrets as stood in what was masked. With these, another masker hides the same.
    pub fn into_shown(self) -> BTreeSet<String> {
        self.shown
    }

    /// The line of an event, as it may leave the machine. It keeps its number, so the log still replays.
    pub fn event(&mut self, mut event: Event) -> Value {
        match &mut event.fact {
            // It holds the user's private instructions, and whoever goes on starts an epoch of their own.
            Fact::EpochStarted { hash, system, tools } => (*hash, *system, *tools) = Default::default(),
            // It may be encrypted text, which cannot be masked, or sign text that is.
            Fact::Said(passage) | Fact::Thought(passage) => passage.opaque = None,
            Fact::ToolCalled(call) => call.opaque = None,
            Fact::SessionChanged(change) => change.share = None,
            _ => {}
        }
        let mut line = json!(line::of(&event));
        let result = match event.fact {
            Fact::ToolFinished(_) => line.pointer_mut("/data"),
            Fact::PartImported(_) => line.pointer_mut("/data/state"),
            Fact::PartReplaced { .. } => line.pointer_mut("/data/part/state"),
            _ => None,
        };
        result.into_iter().for_each(leave_out_instructions);
        // A structured answer may use any field for anything.
        if !matches!(event.fact, Fact::Structured { .. }) {
            leave_out_diffs(&mut line["data"]);
        }
        self.value("", &mut line["data"]);
        line
    }

    /// A command can change a file that nobody in the session has read.
    pub fn diffs(&mut self, diffs: &mut Diffs) {
        for file in &mut diffs.files {
            if holds_credentials(&file.file) {
                file.patch.clear();
            }
            self.text(&mut file.file);
            self.text(&mut file.patch);
        }
    }

    /// Says whether it masked anything.
    pub fn text(&mut self, text: &mut String) -> bool {
        let mut finds = self.known.find(text);
        self.shown.extend(finds.iter().map(|find| self.known.shown(text, find).to_owned()));
        for find in private_key::find(text).into_iter().chain(shapes::find(text)) {
            // A secret that is found in two ways counts once.
            let earlier = finds.iter().find(|it| it.span.start < find.span.end && find.span.start < it.span.end);
            finds.push(Find { secret: earlier.map_or(find.secret, |it| it.secret), ..find });
        }
        if finds.is_empty() {
            return false;
        }
        finds.sort_by_key(|find| find.span.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for Find { span, secret } in finds {
            if self.found.len() < MOST_COUNTED {
                self.found
                    .extend(blake3::hash(secret.as_bytes()).as_bytes().first_chunk().copied().map(u64::from_le_bytes));
            }
            if span.start >= done {
                masked.extend([&text[done..span.start], MARKER]);
            }
            done = done.max(span.end);
        }
        *text = masked + &text[done..];
        true
    }

    fn value(&mut self, field: &str, value: &mut Value) -> bool {
        match value {
            Value::String(word) if STEERING.contains(&field) && is_word(word) => false,
            Value::String(text) if field == "arguments" => self.json_text(text),
            Value::String(text) if field == "base64" => self.encoded(text, 0),
            Value::String(text) => match data_url_payload(text) {
                Some(start) => self.encoded(text, start),
                None => self.text(text),
            },
            Value::Array(items) => items.iter_mut().fold(false, |changed, item| self.value("", item) | changed),
            Value::Object(object) => {
                let mut changed = false;
                for (mut key, mut value) in std::mem::take(object) {
                    changed |= self.value(&key, &mut value) | (!is_word(&key) && self.text(&mut key));
                    object.insert(key, value);
                }
                changed
            }
            _ => false,
        }
    }

    /// JSON can spell a secret in any number of ways, so it is masked as it reads too. Its spacing is kept if it can be.
    fn json_text(&mut self, text: &mut String) -> bool {
        let Ok(mut read) = serde_json::from_str::<Value>(text) else { return self.text(text) };
        let changed = self.value("", &mut read) | self.text(text);
        if changed && serde_json::from_str::<Value>(text).ok().as_ref() != Some(&read) {
            *text = read.to_string();
            self.text(text);
        }
        changed
    }

    /// An attachment that is text is masked as such. An image cannot be.
    fn encoded(&mut self, text: &mut String, start: usize) -> bool {
        let Ok(bytes) = BASE64_STANDARD.decode(&text[start..]) else { return self.text(text) };
        let Ok(mut content) = String::from_utf8(bytes) else { return false };
        let changed = self.text(&mut content);
        if changed {
            text.replace_range(start.., &BASE64_STANDARD.encode(content));
        }
        changed
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 20 && text.bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'_' | b'-'))
}

fn data_url_payload(text: &str) -> Option<usize> {
    let (head, _) = text.starts_with("data:").then(|| text.split_once(','))??;
    head.ends_with(";base64").then_some(head.len() + 1)
}
