//! `{env:NAME}` and `{file:path}`. They are filled in after parsing, so that no value can change a file's structure.

use std::borrow::Cow;
use std::path::Path;

use cairn_protocol::Object;
use cairn_workspace::Environment;
use serde_json::Value;

use crate::ConfigError;
use crate::document::Document;
use crate::files::{self, BOM, LARGEST_FILE};

/// Starts the string that stands in for a placeholder written without quotes.
const BARE: char = '\0';
const BARE_OPENING: &str = "\"\\u0000";

/// The placeholder that `text` starts with.
fn leading(text: &str) -> Option<&str> {
    if !text.starts_with("{env:") && !text.starts_with("{file:") {
        return None;
    }
    let end = text[1..].find(['{', '}', '\n'])? + 1;
    text[end..].starts_with('}').then(|| &text[..=end])
}

pub(crate) fn occurs_in(text: &str) -> bool {
    text.contains("{env:") || text.contains("{file:")
}

/// Turns `"port": {env:PORT}` into JSON, without moving any line.
pub(crate) fn quote_bare(text: &str) -> Cow<'_, str> {
    if !occurs_in(text) {
        return text.into();
    }
    let mut quoted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if let Some(bare) = leading(rest).filter(|bare| !bare.contains(['"', '\\'])) {
            quoted.extend([BARE_OPENING, bare, "\""]);
            rest = &rest[bare.len()..];
            continue;
        }
        let length = match rest.as_bytes() {
            [b'/', b'/', ..] => rest.find('\n'),
            [b'/', b'*', ..] => rest[2..].find("*/").map(|end| end + 4),
            [b'"', ..] => string_length(rest),
            _ => Some(first.len_utf8()),
        };
        let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
        quoted.push_str(token);
        rest = after;
    }
    quoted.into()
}

fn string_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let closes = |byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    text.bytes().skip(1).position(closes).map(|end| end + 2)
}

/// Undoes [`quote_bare`].
pub(crate) fn unquote_bare(text: &str) -> String {
    let mut pieces = text.split(BARE_OPENING);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match leading(piece).and_then(|bare| Some([bare, piece[bare.len()..].strip_prefix('"')?])) {
            Some(parts) => plain.extend(parts),
            None => plain.extend([BARE_OPENING, piece]),
        }
    }
    plain
}

/// A string as it was written, and what it became.
#[derive(Clone)]
pub(crate) struct Filled {
    pub(crate) written: String,
    pub(crate) value: String,
}

pub(crate) struct Filler<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) document: &'a Document,
    /// What relative paths start from.
    pub(crate) base: &'a Path,
    pub(crate) filled: &'a mut Vec<Filled>,
}

impl Filler<'_> {
    pub(crate) fn fill(&mut self, object: &mut Object) -> Result<(), ConfigError> {
        if occurs_in(&self.document.text) { self.object(object, &mut Vec::new()) } else { Ok(()) }
    }

    fn object(&mut self, object: &mut Object, path: &mut Vec<String>) -> Result<(), ConfigError> {
        for (key, mut value) in std::mem::take(object) {
            path.push(key.clone());
            self.value(&mut value, path)?;
            object.insert(self.text(&key, path)?, value);
            path.pop();
        }
        Ok(())
    }

    fn value(&mut self, value: &mut Value, path: &mut Vec<String>) -> Result<(), ConfigError> {
        match value {
            Value::Object(object) => self.object(object, path)?,
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    path.push(index.to_string());
                    self.value(item, path)?;
                    path.pop();
                }
            }
            Value::String(written) if occurs_in(written) => {
                let bare = written.strip_prefix(BARE);
                let text = self.text(bare.unwrap_or(written), path)?;
                self.filled.push(Filled { written: bare.unwrap_or(written).to_owned(), value: text.clone() });
                *value = match bare {
                    Some(_) if text.is_empty() => Value::Null,
                    Some(_) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
                    None => Value::String(text),
                };
            }
            _ => {}
        }
        Ok(())
    }

    /// What is filled in is not searched again.
    fn text(&self, written: &str, path: &[String]) -> Result<String, ConfigError> {
        let mut text = String::new();
        let mut rest = written;
        while let Some(start) = rest.find('{') {
            text.push_str(&rest[..start]);
            rest = &rest[start..];
            let length = if let Some(name) = leading(rest).and_then(|found| found.strip_prefix("{env:")) {
                text.push_str(self.env.var(&name[..name.len() - 1]).unwrap_or_default());
                "{env:".len() + name.len()
            } else if let Some(name) = file_name(rest) {
                text.push_str(self.file(name, path)?.trim_start_matches(BOM).trim());
                "{file:}".len() + name.len()
            } else {
                text.push('{');
                1
            };
            rest = &rest[length..];
        }
        Ok(text + rest)
    }

    fn file(&self, name: &str, path: &[String]) -> Result<String, ConfigError> {
        let file = files::resolve(&self.text(name, path)?, self.base, self.env.home());
        files::read_raw(&file, LARGEST_FILE).map_err(|cause| ConfigError::Reference {
            origin: self.document.origin_of(path),
            file: name.into(),
            cause,
        })
    }
}

/// The path of the `{file:…}` that `text` starts with, which may itself use variables.
fn file_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix("{file:")?;
    let mut end = 0;
    loop {
        end += name[end..].find(['{', '}'])?;
        if name[end..].starts_with('}') {
            return Some(&name[..end]);
        }
        end += leading(&name[end..]).filter(|inner| inner.starts_with("{env:"))?.len();
    }
}
