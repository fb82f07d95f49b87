//! Asks before an undo reverses changes that were only inferred.

use cairn_protocol::{MessageId, RestoredFile, RevertSession};
use cairn_render::undo::{CANCEL, EXPLANATION, KEEP_THESE, Row, UNDO_ALL, question_rows};

use super::restored::row_lines;
use crate::text::{Line, span, wrap};
use crate::theme::Theme;

pub(super) const ANSWERS: [&str; 3] = [UNDO_ALL, KEEP_THESE, CANCEL];

pub(crate) struct UndoQuestion {
    undo: RevertSession,
    files: Vec<String>,
    rows: Vec<Row>,
    /// The session's newest answer when the question was asked.
    pub last_answer: Option<MessageId>,
    /// An index into [`ANSWERS`].
    pub(super) selected: usize,
}

impl UndoQuestion {
    pub(crate) fn new(undo: RevertSession, inferred: Vec<RestoredFile>, last_answer: Option<MessageId>) -> Self {
        let rows = question_rows(&inferred);
        Self { undo, files: inferred.into_iter().map(|file| file.file).collect(), rows, last_answer, selected: 0 }
    }

    /// The undo that the selected answer asks for. Nothing if it is to cancel.
    pub(crate) fn chosen(&self) -> Option<RevertSession> {
        let mut undo = self.undo.clone();
        match ANSWERS[self.selected] {
            UNDO_ALL => {}
            KEEP_THESE => undo.keep.extend(self.files.iter().cloned()),
            _ => return None,
        }
        Some(undo)
    }

    pub(super) fn lines(&self, width: usize, theme: &Theme) -> Vec<Line> {
        let mut lines = wrap([span(EXPLANATION, theme.text)], width);
        lines.push(Line::default());
        lines.extend(self.rows.iter().flat_map(|row| row_lines(row.planned_verb(), row, width, theme)));
        lines
    }
}
