//! Views that take the whole screen.

mod changes;
mod execution;
mod points;
mod review;
mod timeline;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;

pub(crate) use changes::{Changes, totals};
pub(crate) use execution::Execution;
pub(crate) use review::Review;
pub(crate) use timeline::{Pane, Timeline};

use crate::dialog::{after, row};
use crate::state::{Conversation, Hit, ItemKey, Scene};
use crate::text::{Span, bold, span};

pub(crate) enum Screen {
    Timeline(Box<Timeline>),
    Review(Box<Review>),
}

impl Screen {
    pub(crate) fn draw(&mut self, conversation: Option<&Conversation>, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        match (self, conversation) {
            (Self::Timeline(timeline), Some(conversation)) => timeline.draw(conversation, area, buffer, scene),
            (Self::Timeline(_), None) => {}
            (Self::Review(review), _) => review.draw(area, buffer, scene),
        }
    }

    pub(crate) fn scroll(&mut self, lines: isize) {
        match self {
            Self::Timeline(timeline) => timeline.scroll(lines),
            Self::Review(review) => review.changes.scroll(lines),
        }
    }

    /// A row of the list at the left was clicked.
    pub(crate) fn select(&mut self, index: usize) {
        match self {
            Self::Timeline(timeline) => timeline.select(index),
            Self::Review(review) => review.changes.show_file(index),
        }
    }

    pub(crate) fn toggle(&mut self, key: ItemKey) {
        if let Self::Timeline(timeline) = self {
            timeline.transcript.toggle(key);
        }
    }

    pub(crate) fn changes(&mut self) -> Option<&mut Changes> {
        match self {
            Self::Timeline(timeline) => timeline.changes.as_mut(),
            Self::Review(review) => Some(&mut review.changes),
        }
    }
}

/// A row of tabs for the top of `area`, the chosen one in reverse.
fn tabs<'a>(labels: impl Iterator<Item = (&'a str, bool)>, mut area: Rect, scene: &Scene) -> Vec<Span> {
    let tab = |(label, is_chosen)| match is_chosen {
        true => bold(format!(" {label} "), scene.theme.primary).reversed(),
        false => span(format!(" {label} "), scene.theme.muted),
    };
    let tabs: Vec<Span> = labels.map(tab).collect();
    for (index, tab) in tabs.iter().enumerate() {
        let rest = after(area, tab.width());
        scene.on_click(Rect { width: area.width - rest.width, ..row(area, 0) }, Hit::Tab(index));
        area = rest;
    }
    tabs
}
