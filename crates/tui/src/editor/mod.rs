//! A text being edited: the prompt, and the fields of dialogs.

mod draft;
mod layout;
pub(crate) mod mention;

use std::collections::VecDeque;
use std::ops::Range;

use crossterm::event::KeyModifiers;
use unicode_segmentation::UnicodeSegmentation;

pub(crate) use draft::{Chip, Draft};

use crate::action::{Action, Group};
use crate::keys::{Key, Keymap};

const UNDO_STEPS: usize = 200;

#[derive(Clone, Debug, Default)]
pub(crate) struct Editor {
    pub draft: Draft,
    /// A byte offset.
    cursor: usize,
    /// The other end of the selection.
    anchor: Option<usize>,
    undo: VecDeque<(String, usize)>,
    redo: Vec<(String, usize)>,
    /// Whether the last change typed a character of a word. The next typed character joins the same undo step.
    in_word: bool,
    killed: String,
    /// The width in the last frame, which moving up and down needs.
    width: usize,
    /// Increases with each change.
    pub revision: u64,
}

impl Editor {
    pub(crate) fn with(text: &str) -> Self {
        let mut editor = Self::default();
        editor.insert(text);
        editor
    }

    pub(crate) fn text(&self) -> &str {
        &self.draft.text
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.draft.text.is_empty()
    }

    pub(crate) fn cursor(&self) -> usize {
        self.cursor
    }

    /// Leaves the editor empty, with nothing to undo.
    pub(crate) fn take(&mut self) -> Draft {
        let fresh = Self { width: self.width, revision: self.revision + 1, ..Self::default() };
        std::mem::replace(self, fresh).draft
    }

    /// Replaces everything, in a step that can be undone.
    pub(crate) fn set(&mut self, draft: &Draft) {
        let text = self.draft.adopt(draft);
        self.replace(0..self.draft.text.len(), &text);
        self.draft.shell = draft.shell;
    }

    /// Puts `draft` before whatever has been written, so that neither is lost. The two are a shell command only if both
    /// were.
    pub(crate) fn restore(&mut self, draft: &Draft) {
        if self.is_empty() {
            return self.set(draft);
        }
        let text = self.draft.adopt(draft) + "\n";
        self.replace(0..0, &text);
        self.draft.shell &= draft.shell;
        self.cursor = self.draft.text.len();
    }

    pub(crate) fn insert(&mut self, text: &str) {
        self.insert_over(self.selection(), text);
    }

    pub(crate) fn insert_over(&mut self, range: Range<usize>, text: &str) {
        let text = self.draft.escape(text);
        self.replace(range, &text);
    }

    pub(crate) fn insert_chip(&mut self, over: Option<Range<usize>>, chip: Chip) {
        let mark = self.draft.mark(chip);
        self.replace(over.unwrap_or_else(|| self.selection()), &mark);
    }

    pub(crate) fn type_char(&mut self, character: char) {
        let joins = self.in_word && self.anchor.is_none();
        self.insert(character.encode_utf8(&mut [0; 4]));
        if joins {
            self.undo.pop_back();
        }
        self.in_word = !character.is_whitespace();
    }

    /// Turns folded pastes into text. False if there are none.
    pub(crate) fn expand_pastes(&mut self) -> bool {
        let mut text = String::new();
        for character in self.draft.text.clone().chars() {
            match self.draft.chip(character).cloned() {
                Some(Chip::Paste { text: pasted }) => text += &self.draft.escape(&pasted),
                _ => text.push(character),
            }
        }
        let any = text != self.draft.text;
        if any {
            self.replace(0..self.draft.text.len(), &text);
        }
        any
    }

    /// Types or edits in a field that has the focus. Returns false if the key is not an editing key.
    pub(crate) fn press(&mut self, key: Key, keymap: &Keymap) -> bool {
        if let Some(character) = key.typed() {
            self.type_char(character);
            return true;
        }
        keymap.actions(key, false, &[Group::Editing]).into_iter().any(|action| self.act(action))
            || self.select_with(key, keymap)
    }

    /// Extends the selection if the key is a motion with shift.
    pub(crate) fn select_with(&mut self, key: Key, keymap: &Keymap) -> bool {
        let unshifted = Key { modifiers: key.modifiers - KeyModifiers::SHIFT, ..key };
        let motions = keymap.actions(unshifted, false, &[Group::Editing]);
        let target = motions.into_iter().find_map(|motion| self.target(motion));
        let Some(target) = target.filter(|_| key.modifiers.contains(KeyModifiers::SHIFT)) else { return false };
        self.anchor.get_or_insert(self.cursor);
        self.cursor = target;
        true
    }

    /// Returns false if the action does not apply, so that another action can handle the key.
    pub(crate) fn act(&mut self, action: Action) -> bool {
        match action {
            _ if let Some(target) = self.target(action) => {
                (self.cursor, self.anchor, self.in_word) = (target, None, false);
                !self.is_empty()
            }
            Action::Backspace | Action::Delete if !self.selection().is_empty() => self.delete(self.selection(), false),
            Action::Backspace => self.delete_to(Action::Left, false),
            Action::Delete => self.delete_to(Action::Right, false),
            Action::DeleteWordLeft => self.delete_to(Action::WordLeft, true),
            Action::DeleteWordRight => self.delete_to(Action::WordRight, true),
            // At the start or end of a line, these delete the line break.
            Action::DeleteToLineStart if self.line().start == self.cursor => self.delete_to(Action::Left, false),
            Action::DeleteToLineStart => self.delete_to(Action::LineStart, true),
            Action::DeleteToLineEnd if self.line().end == self.cursor => self.delete_to(Action::Right, false),
            Action::DeleteToLineEnd => self.delete_to(Action::LineEnd, true),
            Action::DeleteLine => self.delete(self.line().start..(self.line().end + 1).min(self.text().len()), true),
            Action::Yank => {
                self.replace(self.selection(), &self.killed.clone());
                true
            }
            Action::UndoEdit if let Some(earlier) = self.undo.pop_back() => {
                let present = self.swap(earlier);
                self.redo.push(present);
                true
            }
            Action::RedoEdit if let Some(later) = self.redo.pop() => {
                let present = self.swap(later);
                self.undo.push_back(present);
                true
            }
            _ => false,
        }
    }

    fn selection(&self) -> Range<usize> {
        let anchor = self.anchor.unwrap_or(self.cursor);
        anchor.min(self.cursor)..anchor.max(self.cursor)
    }

    fn line(&self) -> Range<usize> {
        let (before, after) = self.text().split_at(self.cursor);
        before.rfind('\n').map_or(0, |at| at + 1)..self.cursor + after.find('\n').unwrap_or(after.len())
    }

    /// Where a motion leads. `None` for other actions, and for up on the first row and down on the last.
    fn target(&self, motion: Action) -> Option<usize> {
        let (before, after) = self.text().split_at(self.cursor);
        let is_word = |(_, word): &(usize, &str)| word.chars().any(|it| it.is_alphanumeric() || self.is_chip(it));
        Some(match motion {
            Action::Left => before.grapheme_indices(true).next_back().map_or(0, |(at, _)| at),
            Action::Right => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            Action::WordLeft => before.split_word_bound_indices().rfind(is_word).map_or(0, |(at, _)| at),
            Action::WordRight => {
                self.cursor + after.split_word_bound_indices().find(is_word).map_or(after.len(), |(at, w)| at + w.len())
            }
            Action::LineStart => self.line().start,
            Action::LineEnd => self.line().end,
            Action::TextStart => 0,
            Action::TextEnd => self.text().len(),
            Action::Up => self.offset_in_row(-1)?,
            Action::Down => self.offset_in_row(1)?,
            _ => return None,
        })
    }

    fn is_chip(&self, character: char) -> bool {
        self.draft.chip(character).is_some()
    }

    fn delete_to(&mut self, motion: Action, keep: bool) -> bool {
        let target = self.target(motion).unwrap_or(self.cursor);
        self.delete(target.min(self.cursor)..target.max(self.cursor), keep)
    }

    fn delete(&mut self, range: Range<usize>, keep: bool) -> bool {
        if range.is_empty() {
            return !self.is_empty();
        }
        if keep {
            self.killed = self.text()[range.clone()].to_owned();
        }
        self.replace(range, "");
        true
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.undo.len() > UNDO_STEPS {
            self.undo.pop_front();
        }
        let mut changed = self.draft.text.clone();
        changed.replace_range(range.clone(), text);
        let before = self.swap((changed, range.start + text.len()));
        self.undo.push_back(before);
        self.redo.clear();
    }

    fn swap(&mut self, (text, cursor): (String, usize)) -> (String, usize) {
        (self.anchor, self.in_word) = (None, false);
        self.revision += 1;
        (std::mem::replace(&mut self.draft.text, text), std::mem::replace(&mut self.cursor, cursor))
    }
}
