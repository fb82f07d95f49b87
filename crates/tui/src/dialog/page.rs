//! A dialog with text to read.

use cairn_protocol::{ContextUsage, LspState, McpStatus, RestoreReport, Trust, VERSION};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::{Dialog, Frame, context, draw_lines, place, restored, trust};
use crate::action::Action;
use crate::state::Scene;
use crate::text::{Line, bold, gap, hang, span, wrap};

const WIDTH: u16 = 84;

pub(crate) enum Topic {
    Status,
    Context(ContextUsage),
    /// With whether the button that trusts is the chosen one.
    Trust(Trust, bool),
    Restored(RestoreReport),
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
        if let (Topic::Trust(_, trusts), Action::NextTab | Action::PreviousTab) = (&mut self.topic, action) {
            *trusts ^= true;
        }
        self.offset = match action {
            Action::Previous => self.offset.saturating_sub(1),
            Action::Next => self.offset.saturating_add(1),
            Action::PreviousPage => self.offset.saturating_sub(self.height),
            Action::NextPage => self.offset.saturating_add(self.height),
            _ => self.offset,
        };
    }

    pub(super) fn draw(&mut self, screen: Rect, buffer: &mut Buffer, scene: &Scene) {
        let width = usize::from(WIDTH.min(screen.width).saturating_sub(4));
        let mut hints = vec![(Action::Close, "close")];
        let (title, lines) = match &self.topic {
            Topic::Restored(report) => ("Files", restored::lines(report, width, &scene.theme)),
            Topic::Trust(trust, _) => ("Trust this project?", trust::lines(trust, width, scene)),
            Topic::Context(usage) => ("Context", context::lines(usage, width, &scene.theme)),
            Topic::Status => ("Status", status(width, scene)),
        };
        let mut foot = Vec::new();
        if let Topic::Trust(_, trusts) = self.topic {
            let button = |label: &str, is_chosen| match is_chosen {
                true => bold(label, scene.theme.warning).reversed(),
                false => span(label, scene.theme.text),
            };
            foot = vec![
                Line::default(),
                vec![button(" Do not trust ", !trusts), gap(1), button(" Trust ", trusts)].into(),
            ];
            hints = vec![(Action::NextTab, "choose"), (Action::Accept, "confirm"), (Action::Close, "decide later")];
        }
        let area = place(screen, WIDTH, lines.len() + foot.len(), scene);
        self.height = usize::from(area.height).saturating_sub(2 + foot.len());
        self.offset = self.offset.min(lines.len().saturating_sub(self.height));
        if self.offset + self.height < lines.len() {
            hints.insert(0, (Action::Next, "for more"));
        }
        let inside = Frame { title, hints: scene.hints(&hints), color: scene.theme.border }.draw(area, buffer, scene);
        draw_lines(lines.iter().skip(self.offset).take(self.height).chain(&foot), inside, buffer);
    }
}

fn status(width: usize, scene: &Scene) -> Vec<Line> {
    let (setup, theme) = (&scene.setup, &scene.theme);
    let mut lines = wrap([bold(format!("Cairn {VERSION}  "), theme.text), span(setup.place(), theme.muted)], width);
    let mut section = |title: &str, rows: Vec<(bool, &str, String)>| {
        lines.extend([Line::default(), bold(title, theme.accent).into()]);
        if rows.is_empty() {
            lines.push(span("None", theme.muted).into());
        }
        for (is_well, name, detail) in rows {
            let mark = if is_well { span("● ", theme.success) } else { span("○ ", theme.warning) };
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
