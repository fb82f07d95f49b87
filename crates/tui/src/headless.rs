//! The interface without a terminal or a worker, for this crate's tests and benchmark.

use std::sync::Arc;

use cairn_client::{MessagePage, Update};
use cairn_config::{LoadedTui, TuiConfig};
use cairn_protocol::{Event, EventId, EventKind, IdSeed, MessageWithParts, Millis, Session};
use cairn_render::highlight::Highlighter;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::app::{App, Saved};
use crate::effect::{ApiReply, Effect, Input};
use crate::keys::Key;
use crate::{ColorDepth, Start, view};

/// 9:30 on 14 March 2026, UTC.
const START: Millis = 1_773_480_600_000;
/// The process that the interface takes for its own.
pub(crate) const PID: u32 = 100;

pub struct Headless {
    pub(crate) app: App,
    pub(crate) now: Millis,
    /// All effects so far, except those for highlighting.
    pub(crate) effects: Vec<Effect>,
    pub(crate) cursor: Option<Position>,
    highlighter: Highlighter,
}

impl Headless {
    pub fn new(config: TuiConfig) -> Self {
        let settings = LoadedTui { config, ..LoadedTui::default() };
        let start = Start { worker_pid: Some(PID), ..Start::default() };
        let app = App::new(start, settings, Saved::default(), ColorDepth::True, START, || TimeZone::UTC);
        Self { app, now: START, effects: Vec::new(), cursor: None, highlighter: Highlighter::default() }
    }

    pub fn open(&mut self, session: Session, messages: Vec<MessageWithParts>) {
        let id = session.id.clone();
        self.input(ApiReply::Sessions(vec![session]).into());
        self.event(EventKind::TuiSessionSelect(cairn_protocol::SelectSession { session_id: id.clone() }));
        self.input(
            ApiReply::Messages { session: id, before: None, page: MessagePage { messages, older: None } }.into(),
        );
    }

    pub fn event(&mut self, kind: EventKind) {
        let id = EventId::new(IdSeed { tick: 0, random: 0 });
        self.input(Input::Server(Box::new(Update::Event(Event { id, kind }))));
    }

    /// Presses keys, written as in `tui.json` and separated by spaces.
    pub fn press(&mut self, keys: &str) {
        keys.split(' ').filter_map(Key::parse).for_each(|key| self.input(Input::Key(key)));
    }

    /// Draws a frame. Its code is highlighted at once, and so appears highlighted in the next frame.
    pub fn frame(&mut self, width: u16, height: u16) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.cursor = view::draw(&mut self.app, &mut buffer);
        for effect in self.app.after_frame() {
            let Effect::Highlight(batch) = effect else {
                self.effects.push(effect);
                continue;
            };
            let tokens = batch.iter().map(|code| Arc::new(self.highlighter.highlight(&code.language, &code.text)));
            let batch = batch.iter().cloned().zip(tokens).collect();
            self.input(Input::Highlighted(batch));
        }
        buffer
    }

    pub(crate) fn input(&mut self, input: Input) {
        self.effects.extend(self.app.update(input, self.now));
    }
}
