//! A dialog with text to read.

use cairn_protocol::{ContextUsage, LspState, McpStatus, MergeSession, RestoreReport, SessionId, Trust, VERSION};
use cairn_render::permission::TRUST_QUESTION;
use cairn_render::undo::QUESTION;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::undo_question::{ANSWERS, UndoQuestion};
use super::{Dialog, Frame, QuitQuestion, Report, context, draw_lines, place, restored, trust};
use crate::action::Action;
use crate::state::UiState;
use crate::text::{Line, bold, button, gap, hang, span, wrap};

const WIDTH: u16 = 84;

pub(crate) enum Topic {
    Status,
    Context(ContextUsage),
    /// The flag says whether the "Trust" button is selected.
    Trust(Trust, bool),
    /// The headline and the report of an undo or redo.
    Restored(String, RestoreReport),
    UndoQuestion(UndoQuestion),
    QuitQuestion(QuitQuestion),
    Report(Report),
    /// What merging this session's worktree would do, with the request that does exactly that. The flag says whether
    /// the "Merge" button is selected.
    Merge(SessionId, MergeSession, Report, bool),
}

pub(crate) struct Page {
    pub topic: Topic,
    offset: usize,
    height: usize,
}

impl From<Topic> for Dialog {
    fn from(topic: Topic) -> Self {
        Self::Page(Page { topic, offset: 0, height: 0 })
    }
}

impl Page {
    pub(crate) fn act(&mut self, action: Action) {
        let next = |selected, count| (selected + if action == Action::NextTab { 1 } else { count - 1 }) % count;
        match (&mut self.topic, action) {
            (Topic::Trust(_, agrees) | Topic::Merge(.., agrees), Action::NextTab | Action::PreviousTab) => {
                *agrees ^= true;
            }
            (Topic::UndoQuestion(question), Action::NextTab | Action::PreviousTab) => {
                question.selected = next(question.selected, ANSWERS.len());
            }
            (Topic::QuitQuestion(question), Action::NextTab | Action::PreviousTab) => {
                question.selected = next(question.selected, question.answers().len());
            }
            _ => {}
        }
        self.offset = match action {
            Action::Previous => self.offset.saturating_sub(1),
            Action::Next => self.offset.saturating_add(1),
            Action::PreviousPage => self.offset.saturating_sub(self.height),
            Action::NextPage => self.offset.saturating_add(self.height),
            _ => self.offset,
        };
    }

    pub(super) fn draw(&mut self, screen: Rect, buffer: &mut Buffer, ui: &UiState) {
        let width = usize::from(WIDTH.min(screen.width).saturating_sub(4));
        let mut hints = vec![(Action::Close, "close")];
        let (title, lines) = match &self.topic {
            Topic::Restored(headline, report) => ("Files", restored::lines(headline, report, width, &ui.theme)),
            Topic::UndoQuestion(question) => (QUESTION, question.lines(width, &ui.theme)),
            Topic::QuitQuestion(question) => ("Quit?", question.lines(width, &ui.theme)),
            Topic::Trust(trust, _) => (TRUST_QUESTION, trust::lines(trust, width, ui)),
            Topic::Context(usage) => ("Context", context::lines(usage, width, &ui.theme)),
            Topic::Report(report) | Topic::Merge(.., report, _) => (&report.title[..], report.lines(width, &ui.theme)),
            Topic::Status => ("Status", status(width, ui)),
        };
        let choice = match &self.topic {
            Topic::Trust(_, trusts) => Some((&["Do not trust", "Trust"][..], usize::from(*trusts), "decide later")),
            Topic::UndoQuestion(question) => Some((&ANSWERS[..], question.selected, "cancel")),
            Topic::QuitQuestion(question) => Some((question.answers(), question.selected, "stay")),
            Topic::Merge(.., merges) => Some((&["Merge", "Cancel"][..], usize::from(!*merges), "cancel")),
            _ => None,
        };
        let mut foot = Vec::new();
        if let Some((labels, selected, on_close)) = choice {
            foot = vec![Line::default()];
            foot.extend(buttons(labels, selected, width, ui));
            hints = vec![(Action::NextTab, "choose"), (Action::Accept, "confirm"), (Action::Close, on_close)];
        }
        let area = place(screen, WIDTH, lines.len() + foot.len(), ui);
        self.height = usize::from(area.height).saturating_sub(2 + foot.len());
        self.offset = self.offset.min(lines.len().saturating_sub(self.height));
        if self.offset + self.height < lines.len() {
            hints.insert(0, (Action::Next, "for more"));
        }
        let inside = Frame { title, hints: ui.hints(&hints), color: ui.theme.border }.draw(area, buffer, ui);
        draw_lines(lines.iter().skip(self.offset).take(self.height).chain(&foot), inside, buffer);
    }
}

/// Lays out buttons in one row, or one below the other if they do not fit.
fn buttons(labels: &[&str], selected: usize, width: usize, ui: &UiState) -> Vec<Line> {
    let buttons = (0..).zip(labels).map(|(at, label)| button(label, at == selected, ui.theme.warning, ui.theme.text));
    let row: Line = buttons.clone().flat_map(|button| [gap(1), button]).skip(1).collect::<Vec<_>>().into();
    if row.width() <= width { vec![row] } else { buttons.map(Into::into).collect() }
}

fn status(width: usize, ui: &UiState) -> Vec<Line> {
    let (setup, theme) = (&ui.setup, &ui.theme);
    let mut lines = wrap([bold(format!("Cairn {VERSION}  "), theme.text), span(setup.place(), theme.muted)], width);
    let mut section = |title: &str, rows: Vec<(bool, &str, String)>| {
        lines.extend([Line::default(), bold(title, theme.accent).into()]);
        if rows.is_empty() {
            lines.push(span("None", theme.muted).into());
        }
        for (is_healthy, name, detail) in rows {
            let mark = if is_healthy { span("● ", theme.success) } else { span("○ ", theme.warning) };
            let text =
                wrap([span(name, theme.text), span(format!("  {detail}"), theme.muted)], width.saturating_sub(2));
            lines.extend(hang(text, mark, &gap(2)));
        }
    };
    let models = |count| cairn_render::figures::counted(count, "model");
    section("Providers", setup.connected().iter().map(|it| (true, &it.name[..], models(it.models.len()))).collect());
    let servers =
        setup.mcp.iter().map(|(name, status)| (*status == McpStatus::Connected, &name[..], mcp_state(status)));
    section("MCP servers", servers.collect());
    let servers = setup.lsp.iter().map(|it| (it.status == LspState::Connected, &it.name[..], it.root.clone()));
    section("Language servers", servers.collect());
    let formatters = setup.formatters.iter().filter(|formatter| formatter.enabled);
    section("Formatters", formatters.map(|it| (true, &it.name[..], it.extensions.join(" "))).collect());
    lines
}

pub(crate) fn mcp_state(status: &McpStatus) -> String {
    match status {
        McpStatus::Connected => "connected".into(),
        McpStatus::Disabled => "off".into(),
        McpStatus::NeedsAuth => "needs a sign-in: run `cairn mcp auth`".into(),
        McpStatus::Failed { error } | McpStatus::NeedsClientRegistration { error } => format!("failed: {error}"),
    }
}
