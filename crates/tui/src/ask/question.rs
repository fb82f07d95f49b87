//! The panel for the agent's questions: a tab for each, and one to review the answers.

use cairn_protocol::{Question, QuestionReply, QuestionRequest};
use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::title;
use crate::action::Action;
use crate::dialog::{Frame, after, draw_lines, row, take_foot};
use crate::editor::Editor;
use crate::effect::Request;
use crate::keys::{Key, Keymap};
use crate::state::{ClickTarget, UiState};
use crate::text::{Line, bold, button, fit, gap, hang, span, width, wrap};

#[derive(Default)]
struct AnswerDraft {
    chosen: Vec<usize>,
    own: Editor,
}

pub(super) struct QuestionPanel {
    request: QuestionRequest,
    answers: Vec<AnswerDraft>,
    /// The index of the open question. One past the last question is the review tab.
    tab: usize,
    /// The index of the selected option. One past the last option is the user's own answer.
    cursor: usize,
    pub reply: Option<Request>,
}

impl QuestionPanel {
    pub(super) fn new(request: QuestionRequest) -> Self {
        let answers = request.questions.iter().map(|_| AnswerDraft::default()).collect();
        Self { request, answers, tab: 0, cursor: 0, reply: None }
    }

    fn question(&self) -> Option<&Question> {
        self.request.questions.get(self.tab)
    }

    pub(super) fn field(&mut self) -> Option<&mut Editor> {
        (self.cursor == self.question()?.options.len()).then(|| &mut self.answers[self.tab].own)
    }

    pub(super) fn open_field(&mut self) -> Option<&mut Editor> {
        self.cursor = self.question()?.options.len();
        self.field()
    }

    pub(super) fn press(&mut self, key: Key, keymap: &Keymap) -> bool {
        let rows = self.question().map_or(1, |question| question.options.len() + 1);
        let is_multiple = self.question().is_some_and(|question| question.multiple);
        match keymap.dialog_action(key) {
            Some(Action::Close) => self.reply = Some(Request::Reply(self.request.id.clone(), None)),
            Some(Action::Accept) => self.choose(self.cursor),
            Some(Action::Previous) => self.cursor = (self.cursor + rows - 1) % rows,
            Some(Action::Next) => self.cursor = (self.cursor + 1) % rows,
            Some(Action::NextTab) => self.turn(1),
            Some(Action::PreviousTab) => self.turn(-1),
            _ if self.field().is_some_and(|field| field.press(key, keymap)) => {}
            _ if key.code == KeyCode::Right => self.turn(1),
            _ if key.code == KeyCode::Left => self.turn(-1),
            _ if key.typed() == Some(' ') && is_multiple => self.choose(self.cursor),
            _ => match key.typed().and_then(|digit| (digit.to_digit(10)? as usize).checked_sub(1)) {
                Some(index) if index < rows && self.question().is_some() => self.choose(index),
                _ => return false,
            },
        }
        true
    }

    pub(super) fn choose(&mut self, index: usize) {
        let Some(question) = self.request.questions.get(self.tab) else { return self.submit() };
        let answer = &mut self.answers[self.tab];
        let was_selected = std::mem::replace(&mut self.cursor, index) == index;
        match (index < question.options.len(), question.multiple) {
            (true, true) if answer.chosen.contains(&index) => return answer.chosen.retain(|chosen| *chosen != index),
            (true, true) => return answer.chosen.push(index),
            (true, false) => *answer = AnswerDraft { chosen: vec![index], own: Editor::default() },
            (false, multiple) if !was_selected || (answer.own.is_empty() && !multiple) => return,
            (false, true) => {}
            (false, false) => answer.chosen.clear(),
        }
        if self.answers.len() == 1 && !question.multiple { self.submit() } else { self.turn(1) }
    }

    fn turn(&mut self, by: isize) {
        self.tab = (self.tab as isize + by).rem_euclid(self.answers.len() as isize + 1) as usize;
        self.cursor = 0;
    }

    fn labels(&self, tab: usize) -> Vec<String> {
        let (question, answer) = (&self.request.questions[tab], &self.answers[tab]);
        let own = Some(answer.own.draft.expanded()).filter(|own| !own.trim().is_empty());
        let chosen = answer.chosen.iter().filter(|_| question.multiple || own.is_none());
        chosen.map(|index| question.options[*index].label.clone()).chain(own.clone()).collect()
    }

    fn submit(&mut self) {
        let answers = (0..self.answers.len()).map(|tab| self.labels(tab)).collect();
        self.reply = Some(Request::Reply(self.request.id.clone(), Some(QuestionReply { answers })));
    }

    pub(super) fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, ui: &UiState) -> (u16, Option<Position>) {
        let theme = &ui.theme;
        let room = usize::from(area.width.saturating_sub(4));
        let is_multiple = self.question().is_some_and(|question| question.multiple);
        let has_tabs = self.answers.len() > 1 || is_multiple;
        let mut lines = if has_tabs { vec![self.tabs(room, ui), Line::default()] } else { Vec::new() };
        // The first line of each option.
        let mut starts = Vec::new();
        let mut lead_width = 0;
        match self.question() {
            None => lines.extend(self.review(room, ui)),
            Some(question) => {
                lines.extend(wrap([bold(&question.question, theme.text)], room));
                let answer = &self.answers[self.tab];
                for index in 0..=question.options.len() {
                    let option = question.options.get(index);
                    let is_chosen =
                        if option.is_some() { answer.chosen.contains(&index) } else { !answer.own.is_empty() };
                    let pointer = if index == self.cursor { '›' } else { ' ' };
                    let tick = if is_chosen { "[✓] " } else { "[ ] " };
                    let check = if is_multiple { tick } else { "" };
                    let lead = format!("{pointer} {}. {check}", index + 1);
                    let color = if index == self.cursor || is_chosen { theme.primary } else { theme.text };
                    let text = match option {
                        Some(it) => vec![span(&it.label, color), span(format!("  {}", it.description), theme.muted)],
                        None if answer.own.is_empty() => vec![span("Type your own answer", theme.muted)],
                        None => Vec::new(),
                    };
                    lead_width = width(&lead);
                    starts.push(lines.len());
                    lines.extend(hang(
                        wrap(text, room.saturating_sub(lead_width)),
                        span(lead, color),
                        &gap(lead_width),
                    ));
                }
            }
        }
        let area = take_foot(&mut area, lines.len() + 2);
        let verb = self.question().map_or("send", |question| if question.multiple { "tick" } else { "choose" });
        let hints = [(Action::NextTab, "next"), (Action::Accept, verb), (Action::Close, "dismiss")];
        let title = title("Question", &self.request.session_id, ui);
        let frame = Frame { title: &title, hints: ui.hints(&hints[usize::from(!has_tabs)..]), color: theme.accent };
        let inside = frame.draw(area, buffer, ui);
        let offset = starts.get(self.cursor).map_or(0, |start| (start + 1).saturating_sub(inside.height.into()));
        draw_lines(&lines[offset..], inside, buffer);
        let rows = starts.iter().map(|start| start.checked_sub(offset).map_or(Rect::ZERO, |start| row(inside, start)));
        let rows: Vec<Rect> = rows.collect();
        rows.iter().enumerate().for_each(|(index, row)| ui.on_click(*row, ClickTarget::Choice(index)));
        let own_row = rows.last().zip(self.answers.get_mut(self.tab));
        let cursor = own_row.and_then(|(row, answer)| answer.own.draw(after(*row, lead_width), buffer, theme));
        (area.height, cursor.filter(|_| self.cursor + 1 == rows.len()))
    }

    fn tabs(&self, room: usize, ui: &UiState) -> Line {
        let headers = self.request.questions.iter().map(|question| &question.header[..]).chain(["Review"]);
        let tabs = headers.enumerate().flat_map(|(tab, header)| {
            let tick = if tab < self.answers.len() && !self.labels(tab).is_empty() { " ✓" } else { "" };
            [button(&format!("{header}{tick}"), tab == self.tab, ui.theme.accent, ui.theme.muted), gap(1)]
        });
        fit(tabs, room).into()
    }

    fn review(&self, room: usize, ui: &UiState) -> Vec<Line> {
        let theme = &ui.theme;
        let lines = self.request.questions.iter().enumerate().flat_map(|(tab, question)| {
            let answer = match self.labels(tab).join(", ") {
                labels if labels.is_empty() => span("not answered", theme.warning),
                labels => span(labels, theme.text),
            };
            wrap([span(format!("{}: ", question.header), theme.muted), answer], room)
        });
        lines.collect()
    }
}
