//! The user's comments on lines of a diff, until they are sent.

use cairn_protocol::{LineComment, SessionId};
use cairn_render::diff::Row;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Comment {
    pub session: SessionId,
    pub file: String,
    /// Its number in the new version, or in the old one if it was removed.
    pub line: u32,
    pub removed: bool,
    /// The line's text, by which it is found again after the file has changed.
    pub code: String,
    /// The diff no longer has that line.
    pub is_outdated: bool,
    pub text: String,
}

impl Comment {
    pub(crate) fn new(session: SessionId, file: String, row: &Row) -> Self {
        let (line, removed, code) = (number(row), row.new_number.is_none(), row.text.clone());
        Self { session, file, line, removed, code, is_outdated: false, text: String::new() }
    }

    pub(crate) fn is_on(&self, row: &Row) -> bool {
        self.has_code_of(row) && self.line == number(row)
    }

    /// Moves to the nearest of these rows that has the comment's line.
    pub(crate) fn follow<'a>(&mut self, rows: impl Iterator<Item = &'a Row>) {
        let nearest = rows.filter(|row| self.has_code_of(row)).map(number).min_by_key(|it| it.abs_diff(self.line));
        (self.line, self.is_outdated) = (nearest.unwrap_or(self.line), nearest.is_none());
    }

    /// The text, which quotes its line if that is gone.
    pub(crate) fn message(&self) -> String {
        match self.is_outdated {
            true => format!("On a line that has changed since, and was `{}`: {}", self.code.trim(), self.text),
            false => self.text.clone(),
        }
    }

    pub(crate) fn for_sending(&self) -> LineComment {
        LineComment { file: self.file.clone(), line: self.line, removed: self.removed, text: self.message() }
    }

    fn has_code_of(&self, row: &Row) -> bool {
        self.removed == row.new_number.is_none() && self.code == row.text
    }
}

fn number(row: &Row) -> u32 {
    row.new_number.or(row.old_number).unwrap_or_default()
}

/// The comments of all sessions, in the order in which they were written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comments(pub Vec<Comment>);

impl Comments {
    /// One prompt takes this many.
    pub(crate) const MOST_IN_A_SESSION: usize = 200;

    pub(crate) fn of<'a>(&'a self, session: &'a SessionId) -> impl Iterator<Item = &'a Comment> {
        self.0.iter().filter(move |comment| comment.session == *session)
    }

    /// A three-way merge. `base` is what this interface last read or saved, and `saved` is what is on disk now, with the
    /// changes of other interfaces. A comment that either side added is kept, and one that either removed is dropped.
    pub(crate) fn merged(&self, base: &Self, saved: &Self) -> Self {
        let (mut base, mut saved) = (base.clone(), saved.clone());
        let mut own = self.0.clone();
        own.retain(|comment| !base.take(comment) || saved.take(comment));
        // What is left of `base` was removed here.
        base.0.iter().for_each(|removed| _ = saved.take(removed));
        Self([own, saved.0].concat())
    }

    /// Removes this comment, and returns whether it was there.
    pub(crate) fn take(&mut self, comment: &Comment) -> bool {
        self.position(comment).map(|at| self.0.remove(at)).is_some()
    }

    /// The position of this comment, even if its line has moved since it was copied.
    pub(crate) fn position(&self, copy: &Comment) -> Option<usize> {
        let is_same = |it: &Comment| *it == Comment { line: it.line, is_outdated: it.is_outdated, ..copy.clone() };
        (0..self.0.len()).filter(|at| is_same(&self.0[*at])).min_by_key(|at| self.0[*at].line.abs_diff(copy.line))
    }
}
