//! Reasoning that a server leaves in the text, between `<think>` tags at its start.

use crate::codec::draft::{Draft, Kind};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// More blank space than this before the tag is taken for text.
const MAX_LEAD: usize = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    Inside,
    JustAfter,
    Text,
}

#[derive(Default)]
pub(super) struct InlineThinking {
    place: Place,
    /// What may turn out to be the start of a tag.
    held: String,
}

impl InlineThinking {
    pub(super) fn write(&mut self, more: &str, draft: &mut Draft) {
        if self.place == Place::Text {
            draft.write(Kind::Text, more);
            return;
        }
        let text = std::mem::take(&mut self.held) + more;
        let mut rest = text.as_str();
        if self.place == Place::Start {
            if let Some(inside) = rest.trim_start().strip_prefix(OPEN) {
                (self.place, rest) = (Place::Inside, inside);
            } else if OPEN.starts_with(rest.trim_start()) && rest.len() <= MAX_LEAD {
                self.held = text;
                return;
            }
        }
        if self.place == Place::Inside {
            let Some((thought, after)) = rest.split_once(CLOSE) else {
                let sure = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..])).unwrap_or(rest.len());
                think(&rest[..sure], draft);
                self.held = rest[sure..].to_owned();
                return;
            };
            think(thought, draft);
            (self.place, rest) = (Place::JustAfter, after);
        }
        if self.place == Place::JustAfter {
            rest = rest.trim_start();
        }
        if draft.write(Kind::Text, rest).is_some() {
            self.place = Place::Text;
        }
    }

    pub(super) fn flush(&mut self, draft: &mut Draft) {
        let held = std::mem::take(&mut self.held);
        if !held.trim().is_empty() {
            draft.write(if self.place == Place::Inside { Kind::Reasoning } else { Kind::Text }, &held);
        }
    }
}

/// Models that do not think still write the tags, around blank lines.
fn think(thought: &str, draft: &mut Draft) {
    let started = draft.last(Kind::Reasoning).is_some();
    draft.write(Kind::Reasoning, if started { thought } else { thought.trim_start() });
}
