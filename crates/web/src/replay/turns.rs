//! Tracks the file changes of each turn during a replay.

use std::cell::OnceCell;
use std::collections::HashSet;

use cairn_kernel::conversation::reported_diffs;
use cairn_kernel::fact::{Certainty, Input, LeftAlone, Revert};
use cairn_kernel::{Event, Fact, PartContent, Seq, State, Transcript};
use cairn_protocol::FileDiff;
use cairn_render::text::one_line;
use cairn_share::Record;
use maud::html;

use crate::html::blocks::Block;
use crate::html::changes;

const LONGEST_TITLE: usize = 200;

pub(super) struct Turns<'a> {
    record: &'a Record,
    turns: Vec<TurnChanges<'a>>,
    undos: Vec<UndoneFiles>,
    /// How many of the undos can no longer be redone.
    final_undos: usize,
    /// The undos that a redo is taking back, until its files are written.
    redone: Vec<UndoneFiles>,
}

#[derive(Default)]
struct TurnChanges<'a> {
    position: Seq,
    title: String,
    /// Each diff with the event that recorded it: per call while the turn runs, and for the whole turn afterwards.
    files: Vec<(Seq, &'a FileDiff)>,
    is_imported: bool,
    /// For an imported turn, the diffs that its messages report. They are worked out when they are first drawn.
    reported: OnceCell<Vec<FileDiff>>,
}

/// The files that an undo restored, and the positions of the turns whose changes to them it reversed.
struct UndoneFiles {
    turns: std::ops::Range<Seq>,
    files: HashSet<String>,
}

impl<'a> Turns<'a> {
    pub(super) fn new(record: &'a Record) -> Self {
        Self { record, turns: Vec::new(), undos: Vec::new(), final_undos: 0, redone: Vec::new() }
    }

    pub(super) fn apply(&mut self, event: &'a Event, transcript: &Transcript) {
        let files = || self.record.diffs(event).iter().map(|file| (event.seq, file));
        self.turns.last_mut().and_then(|turn| turn.reported.take());
        match (&event.fact, self.turns.last_mut()) {
            (Fact::PromptDelivered(_), _) => {
                let title =
                    event.parent.and_then(|prompt| typed_text(transcript, prompt)).map(title).unwrap_or_default();
                self.turns.push(TurnChanges { position: event.seq, title, ..TurnChanges::default() });
            }
            (Fact::MessageImported(message), _) if message.info.get("role").is_some_and(|role| role == "user") => {
                self.turns.push(TurnChanges { position: event.seq, is_imported: true, ..TurnChanges::default() });
            }
            (Fact::PartImported(_), Some(turn)) if event.parent == Some(turn.position) && turn.title.is_empty() => {
                turn.title = event.fact.searchable_text().map(title).unwrap_or_default();
            }
            (Fact::FilesChanged { certainty, changes, .. }, Some(turn)) if *certainty != Certainty::Unattributed => {
                turn.is_imported |= changes.iter().any(|change| change.imported);
                turn.files.extend(files());
            }
            (Fact::TurnCounted { .. }, Some(turn)) if files().next().is_some() => turn.files = files().collect(),
            (Fact::Reverted(revert), _) => self.undo(revert, event.seq),
            (Fact::Unreverted { left, .. }, _) => {
                self.redone = self.undos.split_off(self.final_undos);
                self.keep_undone(left);
            }
            (Fact::FilesRestored { left, .. }, _) if !self.redone.is_empty() => {
                self.keep_undone(left);
                self.redone.clear();
            }
            (Fact::FilesRestored { left, .. }, _) if let Some(undo) = self.undos[self.final_undos..].last_mut() => {
                undo.files = &undo.files - &paths(left);
            }
            (Fact::Dropped { .. }, _) => {
                self.final_undos = self.undos.len();
                self.turns.iter_mut().for_each(|turn| drop(turn.reported.take()));
            }
            _ => {}
        }
    }

    fn undo(&mut self, revert: &Revert, seq: Seq) {
        let turns = revert.files_from.unwrap_or(revert.from)..seq;
        let mut files: HashSet<_> = revert.plan.iter().map(|change| change.path.to_string()).collect();
        // A file that the undo neither wrote nor skipped already had its earlier content. A share omits the undo's diff
        // and its list of skipped files, so there only the written files are known to be restored.
        if revert.diff.is_some() {
            let undone = self.turns.iter().filter(|turn| turns.contains(&turn.position) && !turn.is_imported);
            files.extend(undone.flat_map(|turn| &turn.files).map(|(_, diff)| diff.file.clone()));
        }
        self.undos.push(UndoneFiles { turns, files: &files - &paths(&revert.left) });
    }

    /// The files that a redo skipped (`left`) stay undone permanently.
    fn keep_undone(&mut self, left: &[LeftAlone]) {
        let left = paths(left);
        let kept = self.redone.iter().map(|undo| UndoneFiles { turns: undo.turns.clone(), files: &undo.files & &left });
        self.undos.extend(kept.filter(|undo| !undo.files.is_empty()));
        self.final_undos = self.undos.len();
    }

    /// The latest turn first.
    pub(super) fn blocks(&self, state: &State, transcript: &Transcript, most_files: usize) -> Vec<Block<'_>> {
        let (mut blocks, mut count, mut next) = (Vec::new(), 0, Seq::MAX);
        for turn in self.turns.iter().rev() {
            let mut files = turn.files.clone();
            if turn.is_imported {
                let is_whole = next != Seq::MAX || !self.imports_more(state);
                let report = || reported_diffs(state, &transcript.within(turn.position..next), is_whole);
                files = turn.reported.get_or_init(report).iter().map(|file| (turn.position, file)).collect();
            }
            next = turn.position;
            let undos = || self.undos.iter().filter(|undo| undo.turns.contains(&turn.position));
            files.retain(|(_, diff)| !undos().any(|undo| undo.files.contains(&diff.file)));
            let room = most_files.saturating_sub(count);
            if room > 0 && !files.is_empty() {
                blocks.push(html! { h2.turn data-turn=(turn.position) { (turn.title) } }.into());
                blocks.extend(files.iter().take(room).map(|(event, file)| changes::file(event, file)));
            }
            count += files.len();
        }
        blocks.extend(changes::note(count, most_files).map(Block::from));
        blocks
    }

    /// Whether the session's next event is part of an imported message.
    fn imports_more(&self, state: &State) -> bool {
        let next = self.record.events().iter().find(|event| event.seq > state.seq && event.session == state.info.id);
        next.is_some_and(|event| matches!(event.fact, Fact::MessageImported(_) | Fact::PartImported(_)))
    }
}

fn paths(left: &[LeftAlone]) -> HashSet<String> {
    left.iter().map(|file| file.path.to_string()).collect()
}

fn typed_text(transcript: &Transcript, prompt: Seq) -> Option<&str> {
    transcript.get(prompt)?.pieces.iter().find_map(|piece| match &piece.body {
        PartContent::Input(input) if let Input::Text { text, synthetic: false, .. } = &**input => Some(&**text),
        _ => None,
    })
}

fn title(prompt: &str) -> String {
    one_line(&prompt[..prompt.floor_char_boundary(LONGEST_TITLE)])
}
