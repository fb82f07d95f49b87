//! What each turn has changed in files so far.

use cairn_kernel::fact::{Certainty, Input};
use cairn_kernel::{Event, Fact, PieceBody, Seq, Transcript};
use cairn_protocol::FileDiff;
use cairn_render::text::one_line;
use cairn_share::Record;
use maud::html;

use crate::html::blocks::Block;
use crate::html::changes;

const LONGEST_TITLE: usize = 200;

pub(crate) struct Turns<'a> {
    record: &'a Record,
    turns: Vec<Turn<'a>>,
    /// The files of the turns from this position on were put back, and may yet be redone.
    undone_from: Option<Seq>,
}

struct Turn<'a> {
    position: Seq,
    title: String,
    /// Call by call while it runs, and then as a whole. Each comes with the event that told of it.
    files: Vec<(Seq, &'a FileDiff)>,
}

impl<'a> Turns<'a> {
    pub(super) fn new(record: &'a Record) -> Self {
        Self { record, turns: Vec::new(), undone_from: None }
    }

    pub(super) fn apply(&mut self, event: &'a Event, transcript: &Transcript) {
        let files = || self.record.diffs(event).iter().map(|file| (event.seq, file));
        match (&event.fact, self.turns.last_mut()) {
            (Fact::PromptDelivered(_), _) => {
                let title = event.parent.and_then(|prompt| title(transcript, prompt)).unwrap_or_default();
                self.turns.push(Turn { position: event.seq, title, files: Vec::new() });
            }
            (Fact::FilesChanged { certainty, .. }, Some(turn)) if *certainty != Certainty::Unattributed => {
                turn.files.extend(files());
            }
            (Fact::TurnCounted { .. }, Some(turn)) if files().next().is_some() => turn.files = files().collect(),
            (Fact::Reverted(revert), _) if !revert.plan.is_empty() => {
                self.undone_from = Some(revert.files_from.unwrap_or(revert.from))
            }
            (Fact::Unreverted { .. }, _) => self.undone_from = None,
            (Fact::Dropped { .. }, _) if let Some(from) = self.undone_from.take() => {
                self.turns.retain(|turn| turn.position < from);
            }
            _ => {}
        }
    }

    /// The latest turn first.
    pub(crate) fn blocks(&self, most_files: usize) -> Vec<Block<'a>> {
        let stands = |turn: &&Turn| self.undone_from.is_none_or(|from| turn.position < from);
        let (mut blocks, mut files) = (Vec::new(), 0);
        for turn in self.turns.iter().rev().filter(stands).filter(|turn| !turn.files.is_empty()) {
            let room = most_files.saturating_sub(files);
            if room > 0 {
                blocks.push(html! { h2.turn data-turn=(turn.position) { (turn.title) } }.into());
                blocks.extend(turn.files.iter().take(room).map(|(event, file)| changes::file(event, file)));
            }
            files += turn.files.len();
        }
        blocks.extend(changes::note(files, most_files).map(Block::from));
        blocks
    }
}

fn title(transcript: &Transcript, prompt: Seq) -> Option<String> {
    transcript.get(prompt)?.pieces.iter().find_map(|piece| match &piece.body {
        PieceBody::Input(input) if let Input::Text { text, synthetic: false, .. } = &**input => {
            Some(one_line(&text[..text.floor_char_boundary(LONGEST_TITLE)]))
        }
        _ => None,
    })
}
