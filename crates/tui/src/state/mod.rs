//! The interface's cached copies of the worker's data, and the user's preferences.

mod comments;
mod conversation;
mod highlights;
mod jobs;
mod prefs;
mod races;
mod sessions;
mod setup;

use std::cell::RefCell;

use cairn_protocol::{MessageId, Millis, PartId};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::layout::Rect;
use ratatui::style::Color;

pub(crate) use comments::{Comment, Comments};
pub(crate) use conversation::{Conversation, LoadedMessage};
pub(crate) use highlights::{Code, Highlights, Tokens};
pub(crate) use jobs::Jobs;
pub(crate) use prefs::{History, Prefs};
pub(crate) use races::{KnownRace, Races};
pub(crate) use sessions::Sessions;
pub(crate) use setup::ProjectInfo;

use crate::action::Action;
use crate::keys::Keymap;
use crate::text::{Span, span};
use crate::theme::Theme;

const ARROWS: [(&str, &str); 4] = [("up", "↑"), ("down", "↓"), ("left", "←"), ("right", "→")];

/// A stable identifier for an item of the transcript.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ItemKey {
    Prompt(MessageId),
    Part(PartId),
    End(MessageId),
}

/// A row of a diff, as the indexes of a file, of one of its hunks, and of a row in that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub file: usize,
    pub hunk: usize,
    pub row: usize,
}

/// What a click on part of the screen means.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ClickTarget {
    Item(ItemKey),
    /// A row or button of the component that has the focus.
    Choice(usize),
    Tab(usize),
    Row(Spot),
    Action(Action),
    /// The inside of a dialog, where a click does nothing.
    Nothing,
}

/// The state that every component can read while it draws.
pub(crate) struct UiState {
    pub theme: Theme,
    pub keymap: Keymap,
    pub prefs: Prefs,
    pub setup: ProjectInfo,
    pub sessions: Sessions,
    pub jobs: Jobs,
    pub races: Races,
    pub comments: Comments,
    pub now: Millis,
    /// Called only when a time is shown, since finding the system's zone is slow.
    pub zone: fn() -> TimeZone,
    /// Diffs may be drawn side by side.
    pub split_diffs: bool,
    /// Increases when cached layouts become invalid, as after a change of theme.
    pub revision: u64,
    pub highlights: RefCell<Highlights>,
    /// The clickable areas of the last frame, with the topmost last.
    pub hits: RefCell<Vec<(Rect, ClickTarget)>>,
}

impl UiState {
    pub(crate) fn on_click(&self, area: Rect, hit: ClickTarget) {
        self.hits.borrow_mut().push((area, hit));
    }

    /// `format` is that of `strftime`.
    pub(crate) fn time(&self, time: Millis, format: &str) -> String {
        let time = Timestamp::from_millisecond(time.try_into().unwrap_or_default()).unwrap_or_default();
        time.to_zoned((self.zone)()).strftime(format).to_string()
    }

    pub(crate) fn agent_color(&self, name: &str) -> Color {
        let theme = &self.theme;
        let chosen = self.setup.agent(name).and_then(|agent| theme.named(agent.color.as_deref()?));
        let others = [theme.success, theme.info, theme.warning];
        chosen.unwrap_or(match name {
            "build" | "" => theme.secondary,
            "plan" => theme.accent,
            _ => others[name.bytes().map(usize::from).sum::<usize>() % others.len()],
        })
    }

    /// Keys with what they do, for the foot of a panel. An action without a key is left out.
    pub(crate) fn hints(&self, hints: &[(Action, &str)]) -> Vec<Span> {
        let mut spans = Vec::new();
        for (action, meaning) in hints {
            let key = self.keymap.label(*action);
            let key = ARROWS.iter().find(|(name, _)| *name == key).map_or(&key[..], |(_, arrow)| arrow);
            if !key.is_empty() {
                let lead = if spans.is_empty() { "" } else { "  " };
                spans.push(span(format!("{lead}{key}"), self.theme.text));
                spans.push(span(format!(" {meaning}"), self.theme.muted));
            }
        }
        spans
    }
}
