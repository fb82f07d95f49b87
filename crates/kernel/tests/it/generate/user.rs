//! What comes from outside the loop: the user, and the death of the process.

use cairn_kernel::fact::{Change, DirectCall, Input, Prompt, TurnOutcome};
use cairn_kernel::{Fact, Failure, Phase, UnloggedOutput};
use serde_json::json;

use super::{Simulation, facts};

impl Simulation {
    /// What can happen at any moment.
    pub(super) fn act_as_user(&mut self) {
        match self.random.u8(..8) {
            0 => self.abort(),
            1 | 2 => self.crash(),
            3 => {
                let title = Some(facts::text(&mut self.random).to_string());
                self.push(None, Fact::SessionChanged(Box::new(Change { title, ..Change::default() })));
            }
            4 => {
                let withdrawn = self.state.queue.last().map(|queued| queued.seq);
                self.commit(|batch| withdrawn.map(|seq| batch.push(Some(seq), Fact::MessageRemoved {})));
            }
            _ => self.prompt(),
        }
    }

    pub(super) fn act_at_rest(&mut self) {
        if self.state.info.interrupted {
            return if self.chance(20) { self.abort() } else { self.commit(|batch| batch.resume()) };
        }
        let entries = self.transcript.ordered();
        let Some(entry) = self.random.choice(entries).cloned() else { return self.prompt() };
        let index = entry.pieces.first().map(|piece| piece.index);
        let part = facts::object(json!({ "type": "text", "text": "other words" }));
        match (self.random.u8(..16), self.state.info.revert.is_some(), index) {
            (0..4, true, _) => self.restore(facts::redo()),
            (4 | 5, ..) => {
                let (message, from, conversation) = (entry.id, entry.position.unwrap(), !self.chance(20));
                let todos = facts::todos(&mut self.random);
                let revert = json!({ "message": message, "from": from, "conversation": conversation, "plan": [], "todos": todos });
                self.restore(facts::stored("reverted", revert));
            }
            (0, false, _) => self.start_compaction(false, false),
            (1, false, _) => _ = self.push(Some(entry.seq), Fact::MessageRemoved {}),
            (2, false, Some(index)) => _ = self.push(Some(entry.seq), Fact::PartRemoved { index }),
            (3, false, Some(index)) => _ = self.push(Some(entry.seq), Fact::PartReplaced { index, part }),
            (6, false, _) => {
                let message = self.message_id();
                let seq = self.push(None, facts::imported(message));
                self.push(Some(seq), Fact::PartImported(part));
            }
            _ => self.prompt(),
        }
    }

    fn restore(&mut self, fact: Fact) {
        let seq = self.push(None, fact);
        let unreported = self.chance(20);
        self.push(Some(seq), Fact::FilesRestored { left: Vec::new(), unreported });
    }

    fn prompt(&mut self) {
        let mut prompt = Prompt::new(self.message_id(), "build".into(), facts::model(&mut self.random));
        prompt.reply = !self.chance(15);
        prompt.steers = prompt.reply && self.state.turn.is_some() && self.chance(50);
        prompt.until = (prompt.reply && self.chance(15)).then(|| "make test".to_owned());
        prompt.checks_once = prompt.until.is_some() && self.chance(50);
        prompt.direct.extend(self.chance(15).then(|| DirectCall { tool: "bash".into(), arguments: "{}".into() }));
        let input = Input::text(facts::text(&mut self.random));
        self.commit(|batch| {
            if let Some(revert) = &batch.state().info.revert {
                let from = if revert.conversation { revert.from } else { batch.state().seq + 1 };
                batch.push(None, Fact::Dropped { from });
            }
            let seq = batch.push(None, Fact::PromptQueued(Box::new(prompt)));
            batch.push(Some(seq), Fact::PromptPart(Box::new(input)));
        });
    }

    /// Ends the turn, and withdraws the prompts that wait.
    pub(crate) fn abort(&mut self) {
        let (unlogged, spare) = (self.unlogged(), self.message_id());
        self.commit(|batch| {
            batch.end_turn(TurnOutcome::Failed(Failure::aborted()), unlogged, spare);
            for queued in batch.state().queue.clone() {
                batch.push(Some(queued.seq), Fact::MessageRemoved {});
            }
        });
    }

    /// The process dies, and the next one finds the turn open.
    pub(crate) fn crash(&mut self) {
        let unlogged = self.unlogged();
        self.commit(|batch| batch.interrupt(unlogged));
    }

    fn unlogged(&mut self) -> UnloggedOutput {
        let Some(step) = self.state.turn.as_ref().and_then(|turn| turn.step.as_ref()) else {
            return UnloggedOutput::default();
        };
        let running = step.calls.iter().filter(|call| call.phase == Phase::Running);
        let output = running.map(|call| (call.seq, "so far".to_owned())).collect();
        let index = self.next_block(step.seq);
        UnloggedOutput { passages: vec![facts::passage(&mut self.random, index)], output }
    }
}
