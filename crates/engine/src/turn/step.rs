//! One step: a request to the model, or the user's own calls, and the events that record it.

use cairn_kernel::fact::{DirectCall, Purpose, StepAnswer, TextBlock, ToolCall, intent_of};
use cairn_kernel::model::Block;
use cairn_kernel::{Fact, Failure, FailureKind, Finish, Seq, Usage, estimate};

use super::request::{ModelReply, ModelRequest};
use super::{RunningTurn, bug, check, notes};
use crate::Result;
use crate::session::SessionLog;

impl RunningTurn<'_> {
    pub(super) async fn call_model(&mut self, is_last: bool) -> Result<()> {
        let model = self.config.model()?;
        let Some(prepared) = self.abort.run_until_cancelled(self.prepare_request(&model)).await else { return Ok(()) };
        let (history, tool_set) = prepared?;
        let changed_files = self.changed_files_note().await?;
        let (step, tokens) = {
            let mut log = self.claim.log();
            let is_new_epoch = log.state().epoch.as_ref().is_none_or(|epoch| epoch.hash != tool_set.hash);
            let mut notes = notes::ended_jobs(&log);
            notes.extend(changed_files.into_iter().chain(is_last.then(notes::last_step)));
            let place = if notes.is_empty() { None } else { notes::place(&log) };
            let step = log.commit(|batch| {
                if is_new_epoch {
                    let (hash, system, tools) =
                        (tool_set.hash.clone(), self.config.system().clone(), tool_set.definitions.clone());
                    batch.push(None, Fact::EpochStarted { hash, system, tools });
                }
                if place.is_some() {
                    batch.push_all(place, notes.into_iter().map(Fact::Noted));
                }
                batch.start_step(self.engine.shared.message_id(), Purpose::Answer)
            })?;
            // Until the provider has counted a request, the count leaves out the system prompt and the tools.
            let fixed = if is_new_epoch { estimate::fixed(self.config.system(), &tool_set.definitions) } else { 0 };
            (step.ok_or_else(|| bug("a step has no turn"))?, log.state().context_tokens + fixed)
        };
        let request = ModelRequest {
            step,
            system: self.config.system(),
            tools: &tool_set.definitions,
            messages: &|log| self.messages(&history, log),
            tokens,
            temperature: self.config.agent.agent.temperature,
            top_p: self.config.agent.agent.top_p,
            is_shown: true,
        };
        match self.ask(model, request).await? {
            Ok(mut reply) => {
                self.complete_texts(step, &mut reply.answer.blocks).await;
                self.config.switch_model(reply.model.clone());
                self.config.instance.refresh_catalog_once(&self.config.setup);
                record_answer(&mut self.claim.log(), step, reply)
            }
            Err(failure) => record_failure(&mut self.claim.log(), step, failure),
        }
    }

    pub(super) fn start_check(&self) -> Result<()> {
        let prompt = &self.config.prompt;
        self.budget.iter().filter(|_| !prompt.checks_once).for_each(|budget| budget.count_check());
        let arguments = check::arguments(prompt.until.as_deref().unwrap_or_default()).into();
        self.call_without_model(Purpose::Check, &[DirectCall { tool: "bash".into(), arguments }])
    }

    pub(super) fn call_without_model(&self, purpose: Purpose, calls: &[DirectCall]) -> Result<()> {
        let message = self.engine.shared.message_id();
        let call_id = |index| format!("call_{}_{index}", message.as_str().trim_start_matches("msg_"));
        self.claim.log().commit(|batch| {
            let step = batch.start_step(message.clone(), purpose);
            for (call, index) in calls.iter().zip(0..) {
                let (tool, arguments, intent) =
                    (call.tool.clone(), call.arguments.clone(), intent_of(&call.arguments, None));
                let id = call_id(index).into();
                batch.push(step, Fact::ToolCalled(ToolCall { index, id, tool, arguments, intent, opaque: None }));
            }
            batch.push(step, Fact::Answered(StepAnswer { finish: Finish::Stop, usage: Usage::default(), cost: 0.0 }));
        })
    }
}

fn record_answer(log: &mut SessionLog, step: Seq, reply: ModelReply) -> Result<()> {
    let answer = reply.fact();
    let has_calls = reply.answer.blocks.iter().any(|block| matches!(block, Block::Call { .. }));
    let has_words =
        reply.answer.blocks.iter().any(|it| matches!(it, Block::Text { text, .. } if !text.trim().is_empty()));
    let mut facts = block_facts(log, reply.answer.blocks);
    log.end_drafts(facts.len() as u32);
    facts.push(Fact::Answered(answer));
    if answer.finish == Finish::Filtered {
        let failure = Failure::new(FailureKind::Filtered, "The provider's filter stopped the answer.");
        facts.push(Fact::StepFailed(failure.with_hint("Reword the prompt, or choose another model.")));
    }
    log.commit(|batch| batch.push_all(Some(step), facts))?;

    let has_warned = !reply.answer.warnings.is_empty();
    reply.answer.warnings.into_iter().for_each(|warning| log.notify(warning));
    match answer.finish {
        Finish::Length if !has_calls => {
            log.notify("The answer was cut off at the model's output limit. Ask it to go on.")
        }
        Finish::Stop if !has_calls && !has_words && !has_warned => {
            log.notify("The model ended without saying anything.")
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn block_facts(log: &SessionLog, blocks: Vec<Block>) -> Vec<Fact> {
    let mut text_before = None;
    let fact = |(block, index)| match block {
        Block::Text { text, opaque } => {
            text_before = Some(text.clone());
            Fact::Said(TextBlock { index, text, span: log.offsets(index), opaque })
        }
        Block::Reasoning { text, opaque } => Fact::Thought(TextBlock { index, text, span: log.offsets(index), opaque }),
        Block::Call { id, name, arguments, opaque } => {
            let intent = intent_of(&arguments, text_before.as_deref());
            Fact::ToolCalled(ToolCall { index, id, tool: name, arguments, intent, opaque })
        }
    };
    blocks.into_iter().zip(0..).map(fact).collect()
}

/// Keeps what had streamed.
pub(super) fn record_failure(log: &mut SessionLog, step: Seq, failure: Failure) -> Result<()> {
    let passages = log.take_unlogged().passages;
    let may_be_removed = passages.is_empty() && failure.kind == FailureKind::ContextOverflow;
    log.commit(|batch| {
        batch.push_all(Some(step), passages);
        batch.push(Some(step), Fact::StepFailed(failure));
        // An overflow that a compaction will mend is no error for the user to see.
        if may_be_removed && matches!(cairn_kernel::next(batch.state()), cairn_kernel::Next::Compact { .. }) {
            batch.push(Some(step), Fact::MessageRemoved {});
        }
    })
}
