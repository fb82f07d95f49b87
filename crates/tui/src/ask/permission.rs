//! The panel for a permission request.

use cairn_protocol::{PermissionReply, PermissionRequest, Reply};
use cairn_render::figures::counted;
use cairn_render::permission::{self, ALLOW_ALWAYS, ALLOW_ONCE, ALWAYS_COVERS, Card, REJECT};
use cairn_render::text::exact;
use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::title;
use crate::action::Action;
use crate::dialog::{Frame, after, below, draw_lines, row, take_foot};
use crate::editor::Editor;
use crate::effect::Request;
use crate::keys::{Key, Keymap};
use crate::state::{ClickTarget, UiState};
use crate::text::{Line, bold, button, fit, gap, hang, span, width, wrap, wrap_code};
use crate::transcript::{diff as diff_lines, splits};

const BUTTONS: [&str; 4] = [ALLOW_ONCE, ALLOW_ALWAYS, REJECT, "Reject and say why"];
const ALWAYS: usize = 1;
/// The rows below the request: a note on what is scrolled out of view, and the buttons.
const FOOT_ROWS: usize = 2;

pub(super) struct PermissionPanel {
    request: PermissionRequest,
    card: Card,
    button: usize,
    reason: Option<Editor>,
    is_enlarged: bool,
    offset: usize,
    /// The numbers of visible and hidden rows in the last frame.
    height: usize,
    overflow: usize,
    pub reply: Option<Request>,
}

impl PermissionPanel {
    pub(super) fn new(request: PermissionRequest) -> Self {
        let card = permission::card(&request);
        Self {
            request,
            card,
            button: 0,
            reason: None,
            is_enlarged: false,
            offset: 0,
            height: 0,
            overflow: 0,
            reply: None,
        }
    }

    pub(super) fn field(&mut self) -> Option<&mut Editor> {
        self.reason.as_mut()
    }

    pub(super) fn open_field(&mut self) -> &mut Editor {
        self.reason.get_or_insert_default()
    }

    pub(super) fn press(&mut self, key: Key, keymap: &Keymap) -> bool {
        let action = keymap.dialog_action(key);
        if let Some(reason) = &mut self.reason {
            match action {
                Some(Action::Accept) => self.answer(Reply::Reject),
                Some(Action::Close) => self.reason = None,
                _ => return reason.press(key, keymap),
            }
            return true;
        }
        match (action, key.code) {
            (Some(Action::Accept), _) => self.choose(self.button),
            (Some(Action::Close), _) => self.answer(Reply::Reject),
            (Some(Action::NextTab), _) | (None, KeyCode::Right) => self.button = (self.button + 1) % BUTTONS.len(),
            (Some(Action::PreviousTab), _) | (None, KeyCode::Left) => {
                self.button = (self.button + BUTTONS.len() - 1) % BUTTONS.len();
            }
            (Some(Action::Favorite), _) => self.is_enlarged ^= true,
            (Some(Action::Previous), _) => return self.scroll(-1),
            (Some(Action::Next), _) => return self.scroll(1),
            (Some(Action::PreviousPage), _) => return self.scroll(-(self.height as isize)),
            (Some(Action::NextPage), _) => return self.scroll(self.height as isize),
            // Typing starts a reason for rejecting, so a user who has not seen the request cannot approve it by enter.
            _ if let Some(character) = key.typed() => self.reason = Some(Editor::with(&character.to_string())),
            _ => return false,
        }
        true
    }

    pub(super) fn scroll(&mut self, lines: isize) -> bool {
        self.offset = self.offset.saturating_add_signed(lines).min(self.overflow);
        self.overflow > 0
    }

    pub(super) fn choose(&mut self, button: usize) {
        match button {
            0 => self.answer(Reply::Once),
            // A first click only selects, so that the user sees what it would cover.
            ALWAYS if self.button != ALWAYS => self.button = ALWAYS,
            ALWAYS => self.answer(Reply::Always),
            2 => self.answer(Reply::Reject),
            _ => self.reason = Some(Editor::default()),
        }
    }

    fn answer(&mut self, reply: Reply) {
        let message = self.reason.as_ref().map(|reason| reason.draft.expanded()).filter(|it| !it.trim().is_empty());
        self.reply = Some(Request::Permit(self.request.id.clone(), PermissionReply { reply, message }));
    }

    pub(super) fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, ui: &UiState) -> (u16, Option<Position>) {
        let theme = &ui.theme;
        let room = usize::from(area.width.saturating_sub(4));
        let body = self.body(room, ui);
        let scope = if self.button == ALWAYS && self.reason.is_none() { self.scope(room, ui) } else { Vec::new() };
        let most = usize::from(if self.is_enlarged { area.height } else { area.height * 2 / 3 });
        let foot_rows = FOOT_ROWS + scope.len();
        self.height = body.len().min(most.saturating_sub(foot_rows + 2).max(1));
        self.overflow = body.len().saturating_sub(self.height);
        self.offset = self.offset.min(self.overflow);

        let area = take_foot(&mut area, self.height + foot_rows + 2);
        let hints = match self.reason {
            Some(_) => ui.hints(&[(Action::Accept, "send"), (Action::Close, "back")]),
            None => {
                let keys = ui.hints(&[(Action::Accept, "confirm"), (Action::Close, "reject")]);
                [vec![span("←→", theme.text), span(" choose  ", theme.muted)], keys].concat()
            }
        };
        let title = title(&self.card.question, &self.request.session_id, ui);
        let inside = Frame { title: &title, hints, color: theme.warning }.draw(area, buffer, ui);
        draw_lines(body.iter().skip(self.offset).take(self.height), inside, buffer);
        if self.overflow > 0 {
            let note = format!(
                "{} above, {} below. Scroll with ↑↓, or enlarge with {}.",
                counted(self.offset, "line"),
                self.overflow - self.offset,
                ui.keymap.label(Action::Favorite)
            );
            draw_lines([&fit([bold(note, theme.warning)], room).into()], row(inside, self.height), buffer);
        }
        draw_lines(&scope, below(inside, self.height + FOOT_ROWS), buffer);
        let buttons = row(inside, self.height + 1);
        let Some(reason) = &mut self.reason else {
            self.draw_buttons(buttons, buffer, ui);
            return (area.height, None);
        };
        const LABEL: &str = "Tell the agent why: ";
        draw_lines([&span(LABEL, theme.muted).into()], buttons, buffer);
        (area.height, reason.draw(after(buttons, LABEL.len()), buffer, theme))
    }

    fn draw_buttons(&self, mut area: Rect, buffer: &mut Buffer, ui: &UiState) {
        // In a narrow window the first buttons are hidden, so that the selected one is visible.
        let end = |first: usize| BUTTONS[first..=self.button].iter().map(|label| label.len() + 3).sum::<usize>();
        let first = (0..self.button).find(|first| end(*first) <= area.width.into()).unwrap_or(self.button);
        for (index, label) in BUTTONS.iter().enumerate().skip(first) {
            let button = button(label, index == self.button, ui.theme.warning, ui.theme.text);
            let cells = width(&button.content);
            draw_lines([&button.into()], area, buffer);
            ui.on_click(Rect { width: area.width.min(cells as u16), ..area }, ClickTarget::Choice(index));
            area = after(area, cells + 1);
        }
    }

    fn body(&self, room: usize, ui: &UiState) -> Vec<Line> {
        let (card, theme) = (&self.card, &ui.theme);
        let literal = |text: &str, lead: &str| {
            hang(wrap_code([span(text, theme.text)], room.saturating_sub(2)), span(lead, theme.muted), &gap(2))
        };
        let mut lines: Vec<_> = card.notes.iter().flat_map(|note| wrap([span(note, theme.warning)], room)).collect();
        lines.extend(card.subjects.iter().flat_map(|subject| literal(subject, "• ")));
        for file in &card.files {
            lines.extend(wrap_code([bold(exact(&file.name(ui.setup.directory())), theme.text)], room));
            lines.extend(diff_lines(file, splits(file, room, ui), room, ui).lines);
        }
        lines.extend(card.command.iter().flat_map(|command| literal(command, "$ ")));
        lines
    }

    fn scope(&self, room: usize, ui: &UiState) -> Vec<Line> {
        let theme = &ui.theme;
        match &self.card.always {
            Some(covered) => wrap([span(ALWAYS_COVERS, theme.muted), span(covered, theme.text)], room),
            None => wrap([span("This request is too unusual to remember: it is allowed once.", theme.muted)], room),
        }
    }
}
