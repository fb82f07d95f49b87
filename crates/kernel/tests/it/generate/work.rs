//! Carrying out the kernel's decisions, with a model and tools that may do anything.

use cairn_kernel::fact::{
    Compaction, CompactionStart, Limits, Note, PermissionReply, Purpose, StepAnswer, Tail, ToolOutcome, ToolStatus,
};
use cairn_kernel::{Fact, Finish, Next, OpenStep, Phase, Seq, UnloggedOutput, Usage, context, next};

use super::{Simulation, facts};

impl Simulation {
    /// Takes one step of the agent's loop. At rest, the user acts.
    pub(crate) fn work(&mut self) {
        match next(&self.state) {
            Next::Idle => self.act_at_rest(),
            Next::Deliver(prompt) => self.deliver(prompt),
            Next::CallDirect => self.call_without_model(Purpose::Direct),
            Next::Check => self.call_without_model(Purpose::Check),
            Next::CallModel { .. } => self.ask_model(),
            Next::Summarise => _ = self.start_step(Purpose::Summary),
            Next::Compact { overflow } => self.make_room(overflow),
            Next::RunTools(_) | Next::WaitForUser | Next::Wait => match self.open_step() {
                step if step.streaming => self.stream(&step),
                step => self.move_a_call(&step),
            },
            Next::End(outcome) => {
                let spare = self.message_id();
                self.commit(|batch| batch.end_turn(outcome, UnloggedOutput::default(), spare));
            }
        }
    }

    fn open_step(&self) -> OpenStep {
        self.state.turn.as_ref().unwrap().step.clone().unwrap()
    }

    fn deliver(&mut self, prompt: Seq) {
        if self.chance(30) {
            self.push(Some(prompt), note(false));
        }
        let (steps, budget) = (self.chance(20).then_some(2), self.chance(50).then_some(1500));
        let compact = !self.chance(20);
        self.push(Some(prompt), Fact::PromptDelivered(Limits { steps, budget, compact }));
    }

    fn start_step(&mut self, purpose: Purpose) -> Option<Seq> {
        let message = self.message_id();
        self.commit(|batch| batch.start_step(message, purpose))
    }

    fn call_without_model(&mut self, purpose: Purpose) {
        let (message, call) = (self.message_id(), facts::call(&mut self.random, 0));
        self.commit(|batch| {
            let step = batch.start_step(message, purpose);
            batch.push(step, call);
            batch.push(step, Fact::Answered(StepAnswer { finish: Finish::Stop, usage: Usage::default(), cost: 0.0 }));
        });
    }

    fn ask_model(&mut self) {
        if self.state.epoch.is_none() || self.chance(3) {
            let system = facts::text(&mut self.random);
            self.push(None, Fact::EpochStarted { hash: self.state.seq.to_string(), system, tools: Vec::new() });
        } else {
            self.start_step(Purpose::Answer);
        }
    }

    /// The index of the step's next block.
    pub(super) fn next_block(&self, step: Seq) -> u32 {
        self.transcript.get(step).unwrap().pieces.len() as u32
    }

    fn stream(&mut self, step: &OpenStep) {
        let index = self.next_block(step.seq);
        let fact = if index == 0 && self.chance(5) {
            let fallback = self.chance(50).then(|| facts::model(&mut self.random));
            Fact::Retried { failure: facts::failure(&mut self.random), fallback }
        } else if self.chance(25) {
            facts::passage(&mut self.random, index)
        } else if step.purpose == Purpose::Answer && self.chance(55) {
            facts::call(&mut self.random, index)
        } else if self.chance(15) {
            Fact::StepFailed(facts::failure(&mut self.random))
        } else {
            return self.answer(step);
        };
        self.push(Some(step.seq), fact);
    }

    fn answer(&mut self, step: &OpenStep) {
        let finish = if self.chance(10) { Finish::Paused } else { Finish::Stop };
        let usage = Usage { input: self.random.u64(..2000), output: self.random.u64(..100), ..Usage::default() };
        let answer = Fact::Answered(StepAnswer { finish, usage, cost: self.random.f64() });
        let compaction = self.state.turn.as_ref().unwrap().compaction.as_ref().map(|(seq, _)| *seq);
        let kept = self.random.choice(context::verbatim(&self.state, &self.transcript));
        let tail = kept.map(|entry| Tail { position: entry.position.unwrap(), message: entry.id.clone() });
        let result = Compaction { tail, carried: "the task".into(), tokens: self.random.u64(..2000) };
        let nudge = self.chance(10).then(|| note(self.random.bool()));
        self.commit(|batch| {
            batch.push(Some(step.seq), answer);
            match compaction {
                Some(_) => Some(batch.push(compaction, Fact::Compacted(result))),
                None => nudge.map(|nudge| batch.push(Some(step.seq), nudge)),
            }
        });
    }

    fn move_a_call(&mut self, step: &OpenStep) {
        // Once the turn is to end, only running calls go on.
        let is_stopping = self.state.turn.as_ref().unwrap().stop.is_some();
        let calls: Vec<_> = step.calls.iter().filter(|call| !is_stopping || call.phase == Phase::Running).collect();
        let call = self.random.choice(calls).unwrap();
        let fact = match call.phase {
            Phase::Waiting if self.chance(10) => {
                Fact::ArgumentsChanged { arguments: self.chance(75).then(|| r#"{"command":"changed"}"#.into()) }
            }
            Phase::Waiting if self.chance(20) => Fact::PermissionAsked { permission: "bash".into(), patterns: vec![] },
            Phase::Waiting if self.chance(10) => self.result(ToolStatus::Failed),
            Phase::Waiting => Fact::ToolStarted {},
            Phase::Asking if self.chance(25) => self.result(ToolStatus::Rejected),
            Phase::Asking => Fact::PermissionAnswered { reply: PermissionReply::Once },
            Phase::Running if self.chance(15) => facts::files_changed(&mut self.random),
            Phase::Running if self.chance(5) => Fact::TodosSet { todos: facts::todos(&mut self.random) },
            Phase::Running if self.chance(3) => Fact::Structured { value: 42.into() },
            Phase::Running => self.result(ToolStatus::Completed),
        };
        self.push(Some(call.seq), fact);
    }

    fn result(&mut self, status: ToolStatus) -> Fact {
        let mut outcome = ToolOutcome::new(status, facts::text(&mut self.random));
        outcome.metadata.extend((!self.chance(50)).then(|| ("exit".to_owned(), 0.into())));
        Fact::ToolFinished(Box::new(outcome))
    }

    fn make_room(&mut self, overflow: bool) {
        if !self.state.turn.as_ref().unwrap().pruned && self.random.bool() {
            let (before, tokens) = (self.random.u64(..self.state.seq), self.random.u64(..2000));
            self.push(None, Fact::Pruned { before, tokens });
        } else {
            self.start_compaction(true, overflow);
        }
    }

    pub(super) fn start_compaction(&mut self, auto: bool, overflow: bool) {
        let (message, model) = (self.message_id(), facts::model(&mut self.random));
        let start = CompactionStart { message, agent: "build".into(), model, auto, overflow };
        self.push(self.state.turn.as_ref().map(|turn| turn.seq), Fact::CompactionStarted(Box::new(start)));
    }
}

fn note(reply: bool) -> Fact {
    Fact::Noted(Note { topic: "date".into(), text: "It is Friday.".into(), reply })
}
