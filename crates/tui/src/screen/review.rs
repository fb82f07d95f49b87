//! The diff view: a list of files beside their changes.

use std::collections::BTreeSet;

use cairn_render::figures::counted;
use cairn_render::text::relative;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

use super::changes::status_letter;
use super::{Changes, tabs, totals};
use crate::action::Action;
use crate::dialog::{after, below, draw_lines, row};
use crate::effect::DiffSource;
use crate::state::{Hit, Scene};
use crate::text::{bold, fit, gap, span, spread, tail, total_width};

const TITLE: &str = "Changes  ";
const LIST_WIDTH: u16 = 34;
/// A narrower window starts without the list of files.
const NARROWEST_WITH_LIST: u16 = 110;

pub(crate) struct Review {
    pub sources: Vec<DiffSource>,
    pub changes: Changes,
    reviewed: BTreeSet<String>,
    wants_list: Option<bool>,
    shows_list: bool,
}

impl Review {
    pub(crate) fn new(sources: Vec<DiffSource>, first: DiffSource) -> Self {
        Self { sources, changes: Changes::new(first), reviewed: BTreeSet::new(), wants_list: None, shows_list: false }
    }

    /// False if the action is not one of this view.
    pub(crate) fn act(&mut self, action: Action) -> bool {
        let changes = &mut self.changes;
        let page = changes.height.saturating_sub(2).max(1) as isize;
        match action {
            Action::ReviewUp => changes.scroll(-1),
            Action::ReviewDown => changes.scroll(1),
            Action::PreviousPage => changes.scroll(-page),
            Action::NextPage => changes.scroll(page),
            Action::NextFile => changes.show_file(changes.file() + 1),
            Action::PreviousFile => changes.show_file(changes.file().saturating_sub(1)),
            Action::NextHunk | Action::PreviousHunk => changes.step_hunk(action == Action::NextHunk),
            Action::Split => changes.toggle_split(),
            Action::FileList => self.wants_list = Some(!self.shows_list),
            Action::Reviewed if let Some(file) = changes.list().get(changes.file()) => {
                if !self.reviewed.remove(&file.file) {
                    self.reviewed.insert(file.file.clone());
                    changes.show_file(changes.file() + 1);
                }
            }
            _ => return false,
        }
        true
    }

    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let area = area.inner(Margin::new(1, 0));
        let (theme, width, files) = (&scene.theme, usize::from(area.width), self.changes.list());
        let labels = self.sources.iter().map(|source| (label(source), *source == self.changes.source));
        let title = [vec![bold(TITLE, theme.text)], tabs(labels, after(area, TITLE.len()), scene)].concat();
        let sum = [vec![span(counted(files.len(), "file"), theme.muted), gap(2)], totals(files, theme)].concat();
        draw_lines([&spread(title, sum, width).into()], area, buffer);
        let hints = scene.hints(&[
            (Action::CloseReview, "close"),
            (Action::Source, "source"),
            (Action::NextFile, "next file"),
            (Action::NextHunk, "next hunk"),
            (Action::Split, "split"),
            (Action::FileList, "files"),
            (Action::Reviewed, "reviewed"),
        ]);
        draw_lines([&fit(hints, width).into()], row(area, usize::from(area.height.saturating_sub(1))), buffer);

        let body = below(Rect { height: area.height.saturating_sub(2), ..area }, 2);
        self.shows_list = self.wants_list.unwrap_or(area.width >= NARROWEST_WITH_LIST) && !files.is_empty();
        let list_width = if self.shows_list { LIST_WIDTH.min(area.width / 2) } else { 0 };
        self.changes.draw(after(body, list_width.into()), buffer, scene);
        self.draw_list(Rect { width: list_width.saturating_sub(2), ..body }, buffer, scene);
    }

    fn draw_list(&self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        let (theme, width, height) = (&scene.theme, usize::from(area.width), usize::from(area.height));
        let files = self.changes.list();
        let first = self.changes.file().saturating_sub(height / 2).min(files.len().saturating_sub(height));
        for (index, file) in files.iter().enumerate().skip(first).take(height) {
            let is_reviewed = self.reviewed.contains(&file.file);
            let mark = if is_reviewed { span("✓ ", theme.success) } else { status_letter(file.status, theme) };
            let counts = totals([file], theme);
            let name =
                tail(relative(&file.file, scene.setup.directory()), width.saturating_sub(total_width(&counts) + 3));
            let name = span(name, if is_reviewed { theme.muted } else { theme.text });
            let area = row(area, index - first);
            draw_lines([&spread([mark, name], counts, width).into()], area, buffer);
            scene.on_click(area, Hit::Choice(index));
            if index == self.changes.file() {
                buffer.set_style(area, theme.selected());
            }
        }
    }
}

fn label(source: &DiffSource) -> &'static str {
    match source {
        DiffSource::Turn(..) => "Last turn",
        DiffSource::Step(..) => "Step",
        DiffSource::Session(_) | DiffSource::UpTo(..) => "Session",
        DiffSource::WorkingTree => "Working tree",
        DiffSource::Branch => "Branch",
    }
}
