//! Boxes that lie over the screen and take the keyboard.

mod context;
mod field;
mod menu;
mod page;
mod picker;
mod restored;
mod trust;
mod undo_question;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

pub(crate) use field::{Field, Purpose};
pub(crate) use menu::{Choice, Entry, Menu};
pub(crate) use page::{Page, Topic, mcp_state};
pub(crate) use picker::{List, Picker};
pub(crate) use undo_question::UndoQuestion;

use crate::action::Action;
use crate::state::{Hit, Scene};
use crate::text::{Line, Span, bold, fit, gap};

pub(crate) enum Dialog {
    Picker(Picker),
    Field(Field),
    Page(Page),
}

impl Dialog {
    /// Returns the cursor's place, if the dialog has one.
    pub(crate) fn draw(&mut self, screen: Rect, buffer: &mut Buffer, scene: &Scene) -> Option<Position> {
        // A theme is judged by what lies behind its list.
        if !matches!(self, Self::Picker(Picker { list: List::Themes, .. })) {
            buffer.set_style(screen, Style::new().fg(scene.theme.border));
        }
        scene.on_click(screen, Hit::Action(Action::Close));
        match self {
            Self::Picker(picker) => picker.draw(screen, buffer, scene),
            Self::Field(field) => field.draw(screen, buffer, scene),
            Self::Page(page) => {
                page.draw(screen, buffer, scene);
                None
            }
        }
    }
}

/// A border with a title at its top and hints at its foot.
pub(crate) struct Frame<'a> {
    pub title: &'a str,
    pub hints: Vec<Span>,
    pub color: Color,
}

impl Frame<'_> {
    /// Returns the room inside.
    pub(crate) fn draw(self, area: Rect, buffer: &mut Buffer, scene: &Scene) -> Rect {
        let label = |spans: Vec<Span>| match fit(spans, usize::from(area.width.saturating_sub(6))) {
            spans if spans.iter().all(|span| span.content.is_empty()) => Line::default(),
            spans => [vec![gap(1)], spans, vec![gap(1)]].concat().into(),
        };
        let title_color = if self.color == scene.theme.border { scene.theme.text } else { self.color };
        Clear.render(area, buffer);
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.color)
            .style(Style::new().fg(scene.theme.text).bg(scene.theme.background))
            .title_top(label(vec![bold(self.title, title_color)]))
            .title_bottom(label(self.hints).right_aligned())
            .render(area, buffer);
        area.inner(Margin::new(2, 1))
    }
}

/// A box for so many rows of content. Its top stays put while its height changes.
fn place(screen: Rect, width: u16, rows: usize, scene: &Scene) -> Rect {
    let top = screen.height / 8;
    let height = u16::try_from(rows + 2).unwrap_or(u16::MAX).min(screen.height - 2 * top);
    let area = Rect { y: screen.y + top, height, ..screen }.centered_horizontally(Constraint::Length(width));
    scene.on_click(area, Hit::Nothing);
    area
}

/// Draws lines from the top of `area`, as many as fit.
pub(crate) fn draw_lines<'a>(lines: impl IntoIterator<Item = &'a Line>, area: Rect, buffer: &mut Buffer) {
    for (y, line) in (area.top()..area.bottom()).zip(lines).filter(|_| !area.is_empty()) {
        buffer.set_line(area.x, y, line, area.width);
    }
}

/// The row of `area` with this index, or an empty area if it has none.
pub(crate) fn row(area: Rect, index: usize) -> Rect {
    Rect { height: 1, ..below(area, index) }.intersection(area)
}

/// `area` without its first rows.
pub(crate) fn below(area: Rect, rows: usize) -> Rect {
    let rows = u16::try_from(rows).unwrap_or(u16::MAX).min(area.height);
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// `area` without its first columns.
pub(crate) fn after(area: Rect, columns: usize) -> Rect {
    let columns = u16::try_from(columns).unwrap_or(u16::MAX).min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}
