//! Asks a model to summarise the history.
//!
//! If the provider has the conversation in its cache, the request is that conversation with one more message. Otherwise,
//! or if that gives no summary, the history is sent as plain text, in several requests if one cannot hold it.

use std::sync::Arc;

use cairn_kernel::fact::{Compaction, Purpose, StepAnswer, Tail, TurnOutcome};
use cairn_kernel::model::{Block, Content, Message};
use cairn_kernel::{Fact, Failure, FailureKind, Finish, MessageRecord, Role, Seq, context, estimate};
use cairn_protocol::{JobStatus, MessageId};
use cairn_provider::ResolvedModel;
use cairn_store::MessageSelection;

use super::compact::{is_from_user, tokens};
use super::request::{ModelReply, ModelRequest};
use super::step::{block_facts, record_failure};
use super::{RunningTurn, bug, notes};
use crate::Result;
use crate::session::SessionLog;

const PROMPT: &str = include_str!("../prompts/summary.md");
/// The tokens that must be left in the model's window for a summary to be asked for at the end of the conversation.
const ROOM_FOR_SUMMARY: u64 = 4096;
/// Of a running job's command, this many bytes are kept beside the summary.
const LONGEST_COMMAND: usize = 2000;
/// For a model whose context is not known.
const USUAL_BUDGET: u64 = 100_000;
/// Leaves room for the summary so far, and for text that takes more tokens than most.
const BYTES_PER_BUDGET_TOKEN: usize = 2;
const SHORTEST_PIECE: usize = 2000;

/// The history to summarise, and what is kept beside the summary.
struct SummaryInput {
    history: String,
    tail: Option<Tail>,
    tail_tokens: u64,
    carried: String,
}

impl RunningTurn<'_> {
    /// Returns the turn's outcome if a hook ends the turn after the summary.
    pub(super) async fn summarise_and_ask_hooks(&self) -> Result<Option<TurnOutcome>> {
        let summaries = || self.claim.log().state().summaries.len();
        let (before, overflow) = (summaries(), is_after_overflow(&self.claim.log()));
        self.summarise().await?;
        Ok((summaries() > before && self.ends_after_summary(overflow).await).then_some(TurnOutcome::Finished))
    }

    /// If summarising fails, the old history is still used.
    async fn summarise(&self) -> Result<()> {
        let agent = self.config.setup.agents.get("compaction").map(|it| &it.agent);
        let model = match agent.and_then(|agent| Some((agent.model.as_ref()?, &agent.options))) {
            Some((own, options)) => Arc::new(self.config.setup.registry.resolve_for_agent(own, options).await?),
            None => self.config.model()?,
        };
        let (input, step) = {
            let mut log = self.claim.log();
            let input = self.summary_input(&log)?;
            let message = self.engine.shared.message_id();
            let step =
                log.commit(|batch| batch.start_step_with(message, Purpose::Summary, model.target.model.clone()))?;
            (input, step.ok_or_else(|| bug("a summary has no turn"))?)
        };
        let prompt = &self.summary_prompt(agent.and_then(|agent| agent.prompt.as_deref()).unwrap_or(PROMPT)).await;
        let mut spent = StepAnswer { finish: Finish::Stop, usage: Default::default(), cost: 0.0 };
        let summarised = match self.summarise_from_cache(&model, step, prompt, &mut spent).await? {
            Some(summarised) => summarised,
            None => self.summarise_in_pieces(model, step, prompt, &input.history, &mut spent).await?,
        };
        match summarised {
            Ok(reply) => {
                let carried = [vec![input.carried], self.context_after_summary().await].concat().join("\n\n");
                self.record_summary(step, SummaryInput { carried, ..input }, reply, spent)
            }
            Err(failure) => {
                let mut log = self.claim.log();
                let cause = failure.cause.clone();
                record_failure(&mut log, step, failure)?;
                if log.state().turn.as_ref().is_some_and(|turn| turn.stop.is_none()) {
                    log.notify(format!("The history could not be summarised, and stays as it is: {cause}"));
                }
                Ok(())
            }
        }
    }

    /// Sends the last request again, with what has happened since and then `prompt`. Returns `None` if the cache would
    /// not serve that, or if the history should be tried as plain text instead.
    async fn summarise_from_cache(
        &self,
        model: &Arc<ResolvedModel>,
        step: Seq,
        prompt: &str,
        spent: &mut StepAnswer,
    ) -> Result<Option<Result<ModelReply, Failure>>> {
        let tokens = self.claim.log().state().context_tokens + estimate::text(prompt);
        let window = model.limits().input.or(model.limits().context).unwrap_or(u64::MAX);
        if tokens.saturating_add(ROOM_FOR_SUMMARY) > window || !is_cached(&self.claim.log(), model) {
            return Ok(None);
        }
        let prepared = self.abort.run_until_cancelled(self.prepare_request(model)).await;
        let Some((history, tool_set)) = prepared.transpose()? else { return Ok(None) };
        if self.claim.log().state().epoch.as_ref().is_none_or(|epoch| epoch.hash != tool_set.hash) {
            return Ok(None);
        }
        let instruction = Arc::new(Message::user_text(format!("<system-reminder>{}</system-reminder>", prompt.trim())));
        let messages = |log: &SessionLog| {
            let mut messages = self.messages(&history, log);
            messages.push(instruction.clone());
            messages
        };
        let request = ModelRequest {
            step,
            system: self.config.system(),
            tools: &tool_set.definitions,
            messages: &messages,
            tokens,
            temperature: self.config.agent.agent.temperature,
            top_p: self.config.agent.agent.top_p,
            is_shown: true,
        };
        match self.ask(model.clone(), request).await? {
            Ok(reply) => {
                add_spending(spent, &reply);
                // The tools are still offered, so the model may have gone on with its work instead.
                let has_call = reply.answer.blocks.iter().any(|block| matches!(block, Block::Call { .. }));
                if reply.answer.finish == Finish::Stop && !has_call && !words_of(&reply).trim().is_empty() {
                    return Ok(Some(Ok(reply)));
                }
            }
            Err(failure) if matches!(failure.kind, FailureKind::ContextOverflow | FailureKind::Refused) => {}
            Err(failure) => return Ok(Some(Err(failure))),
        }
        self.claim.log().end_drafts(0);
        Ok(None)
    }

    /// Sends each piece with the summary of the earlier pieces. Returns the last reply.
    async fn summarise_in_pieces(
        &self,
        model: Arc<ResolvedModel>,
        step: Seq,
        system: &str,
        mut history: &str,
        spent: &mut StepAnswer,
    ) -> Result<Result<ModelReply, Failure>> {
        let budget = self.config.budget(&model).unwrap_or(USUAL_BUDGET);
        let mut size = (budget as usize).saturating_mul(BYTES_PER_BUDGET_TOKEN).max(SHORTEST_PIECE);
        let mut so_far = String::new();
        loop {
            let (piece, rest) = history.split_at(history.floor_char_boundary(size));
            let text: Arc<str> = format!("<history>\n{so_far}{piece}\n</history>\n\nWrite the summary now.").into();
            let request = ModelRequest {
                step,
                system,
                tools: &[],
                messages: &|_| vec![Message::user_text(text.clone()).into()],
                tokens: estimate::text(system) + estimate::text(&text),
                temperature: None,
                top_p: None,
                is_shown: rest.is_empty(),
            };
            let reply = match self.ask(model.clone(), request).await? {
                Ok(reply) => reply,
                Err(failure) if failure.kind == FailureKind::ContextOverflow && piece.len() / 2 >= SHORTEST_PIECE => {
                    size = piece.len() / 2;
                    continue;
                }
                Err(failure) => return Ok(Err(failure)),
            };
            add_spending(spent, &reply);
            let words = words_of(&reply);
            if words.trim().is_empty() || reply.answer.finish == Finish::Filtered {
                return Ok(Err(Failure::new(FailureKind::Refused, "The model gave no summary.")));
            }
            if rest.is_empty() {
                return Ok(Ok(reply));
            }
            (so_far, history) = (format!("[Summary of what came before]\n{words}\n\n"), rest);
        }
    }

    fn record_summary(&self, step: Seq, input: SummaryInput, mut reply: ModelReply, answer: StepAnswer) -> Result<()> {
        let tokens = estimate::text(&words_of(&reply)) + estimate::text(&input.carried) + input.tail_tokens;
        let compaction = Compaction { tail: input.tail, carried: input.carried.into(), tokens };
        // No tool was offered, so a call would never get a result.
        let first_call = reply.answer.blocks.iter().position(|block| matches!(block, Block::Call { .. }));
        reply.answer.blocks.truncate(first_call.unwrap_or(usize::MAX));

        let mut log = self.claim.log();
        let request = log.state().turn.as_ref().and_then(|turn| Some(turn.compaction.as_ref()?.0));
        let facts = block_facts(&log, reply.answer.blocks);
        log.end_drafts(facts.len() as u32);
        log.commit(|batch| {
            batch.push_all(Some(step), facts.into_iter().chain([Fact::Answered(answer)]));
            batch.push(request, Fact::Compacted(compaction));
        })?;
        log.unload_old();
        Ok(())
    }

    fn summary_input(&self, log: &SessionLog) -> Result<SummaryInput> {
        let state = log.state();
        let entries = context::verbatim(state, log.transcript());
        let (head, tail) = entries.split_at(self.head_length(state, &entries));
        let summary = context::summary(state, log.transcript());
        let messages = summary.into_iter().chain(head.iter().flat_map(|entry| context::of_entry(state, entry)));

        let mut carried: Vec<_> =
            notes::current(state, &self.config).into_iter().map(|note| note.text.to_string()).collect();
        let open =
            state.todos.iter().filter(|todo| todo.is_open()).map(|it| format!("\n- [{}] {}", it.status, it.content));
        carried.extend(Some(open.collect::<String>()).filter(|it| !it.is_empty()).map(|it| format!("Open todos:{it}")));
        let mut jobs = self.config.instance.jobs.list();
        jobs.retain(|job| job.session_id == *log.id() && job.status == JobStatus::Running);
        for job in &jobs {
            let command = &job.command[..job.command.floor_char_boundary(LONGEST_COMMAND)];
            let cut = if command.len() < job.command.len() { " […]" } else { "" };
            carried.push(format!("The job {} is running: {command}{cut}", job.id));
        }
        if !tail.iter().any(|entry| is_from_user(entry))
            && let Some(words) = self.latest_instruction(log, head)?
        {
            carried.push(format!("The user's latest message, word for word:\n\n{words}"));
        }
        Ok(SummaryInput {
            history: messages.map(|message| written_out(&message)).collect(),
            tail: tail.first().and_then(|first| Some(Tail { position: first.position?, message: first.id.clone() })),
            tail_tokens: tail.iter().map(|entry| tokens(state, entry)).sum(),
            carried: carried.join("\n\n"),
        })
    }

    fn latest_instruction(&self, log: &SessionLog, head: &[&MessageRecord]) -> Result<Option<String>> {
        let spoken = |entry: &MessageRecord| Some(context::words(entry)).filter(|words| !words.trim().is_empty());
        if let Some(words) = head.iter().rev().filter(|entry| is_from_user(entry)).find_map(|entry| spoken(entry)) {
            return Ok(Some(words));
        }
        // An earlier summary has taken the prompt out of the context.
        let served = head.iter().rev().find_map(|entry| entry.step()).map(|step| &step.start.prompt);
        let prompt: &MessageId = served.unwrap_or(&self.config.prompt.message);
        let found = self.engine.shared.store()?.transcript(log.id(), MessageSelection::One(prompt.clone()))?;
        Ok(found.find(prompt).and_then(spoken))
    }
}

/// Whether the compaction under way began because the provider refused the conversation as too long.
fn is_after_overflow(log: &SessionLog) -> bool {
    let compaction = log.state().turn.as_ref().and_then(|turn| log.transcript().get(turn.compaction.as_ref()?.0));
    compaction.is_some_and(|entry| matches!(&entry.role, Role::Compaction { start, .. } if start.overflow))
}

/// Whether `model` gave the last answer, and its provider reported that it caches the conversation. A conversation that
/// the provider has just refused as too long does not count.
fn is_cached(log: &SessionLog, model: &ResolvedModel) -> bool {
    if is_after_overflow(log) {
        return false;
    }
    let entries = context::verbatim(log.state(), log.transcript());
    let mut answers = entries.iter().filter_map(|entry| entry.step()).filter(|it| it.start.purpose == Purpose::Answer);
    answers.rfind(|step| step.answer.is_some()).is_some_and(|step| {
        let usage = step.answer.map(|answer| answer.usage).unwrap_or_default();
        step.start.model == model.target.model && (usage.cache_read > 0 || usage.cache_write > 0)
    })
}

fn add_spending(spent: &mut StepAnswer, reply: &ModelReply) {
    let answer = reply.fact();
    spent.usage.add(&answer.usage);
    spent.cost += answer.cost;
}

fn words_of(reply: &ModelReply) -> String {
    let blocks = reply.answer.blocks.iter().take_while(|block| !matches!(block, Block::Call { .. }));
    blocks.filter_map(|block| if let Block::Text { text, .. } = block { Some(&**text) } else { None }).collect()
}

/// Formats a message as plain text, so that no provider's rules for calls and results apply.
fn written_out(message: &Message) -> String {
    let mut out = String::new();
    let mut add = |label: &str, text: &str| out.extend(["[", label, "]\n", text, "\n\n"]);
    match message {
        Message::User { content } => content.iter().for_each(|content| match content {
            Content::Text { text } => add("User", text),
            Content::Media(file) => add("User attached", file.filename.as_deref().unwrap_or(&file.mime)),
        }),
        Message::Assistant { blocks, .. } => blocks.iter().for_each(|block| match block {
            Block::Text { text, .. } => add("Assistant", text),
            Block::Call { name, arguments, .. } => add(&format!("Assistant called {name}"), arguments),
            Block::Reasoning { .. } => {}
        }),
        Message::Tool { results } => {
            results.iter().for_each(|result| add(&format!("Result of {}", result.name), &result.output));
        }
    }
    out
}
