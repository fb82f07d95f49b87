//! Converts a session's messages to the steps of a trajectory.

use cairn_kernel::fact::{Compaction, Purpose};
use cairn_kernel::{MessageRecord, Role, conversation};
use cairn_protocol::{AssistantMessage, Message, Millis, Object, Part, PartBody, ToolPart, ToolState};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::format::{CallResult, Metrics, Observation, Source, Step, StepExtra, SubagentRef, ToolCall, Trajectory};
use super::log::SessionLog;
use crate::sanitize::{marker, sanitized};

/// `subagents` are the trajectories that calls may refer to.
pub(super) fn of(log: &SessionLog, subagents: &[Trajectory], sanitize: bool) -> serde_json::Result<Vec<Step>> {
    let converter = Converter { log, subagents, sanitize };
    let mut steps = Vec::new();
    let mut system_prompt = None;
    // A turn's system prompt is logged after the user's message, but the model reads it first. So each group is an
    // answer with the messages that lead up to it.
    for group in log.messages().split_inclusive(|entry| entry.step().is_some() || is_imported(entry)) {
        let request = group.last().and_then(|entry| entry.step());
        let request = request.filter(|step| step.start.purpose == Purpose::Answer);
        let sent = request.and_then(|step| log.system_prompt_at(step.attempted));
        let mut new_prompt = sent.filter(|_| sent != system_prompt);
        system_prompt = sent.or(system_prompt);
        for entry in group {
            let first = new_prompt.take().map(|text| converter.system_step(text));
            let is_copied_context = log.is_copied(entry);
            for step in first.into_iter().chain(converter.steps(entry)?) {
                steps.push(Step { step_id: steps.len() + 1, is_copied_context, ..step });
            }
        }
    }
    Ok(steps)
}

fn is_imported(entry: &MessageRecord) -> bool {
    matches!(entry.role, Role::Imported { .. })
}

struct Converter<'a> {
    log: &'a SessionLog,
    subagents: &'a [Trajectory],
    sanitize: bool,
}

impl Converter<'_> {
    fn system_step(&self, text: &str) -> Step {
        let message = if self.sanitize { marker("system", self.log.state.info.id.as_str()) } else { text.to_owned() };
        Step { message, ..Step::default() }
    }

    /// A message's own step, and one for each note that Cairn added for the model.
    fn steps(&self, entry: &MessageRecord) -> serde_json::Result<Vec<Step>> {
        let Some(mut message) = conversation::message(&self.log.state, entry) else { return Ok(Vec::new()) };
        if self.sanitize {
            message = sanitized(message, entry.id.as_str())?;
        }
        let notes = entry.notes.iter().map(|note| self.system_step(&note.text));
        let parts = &message.parts;
        Ok(match &message.info {
            // The step that marks a compaction follows its summary.
            Message::User(_) if parts.iter().any(|it| matches!(it.body, PartBody::Compaction { .. })) => Vec::new(),
            Message::User(prompt) => {
                let step = Step {
                    timestamp: timestamp(prompt.time.created),
                    source: Source::User,
                    message: text_in(parts),
                    extra: Some(StepExtra { message_id: Some(prompt.id.clone()), ..StepExtra::default() }),
                    ..Step::default()
                };
                notes.chain([step]).collect()
            }
            Message::Assistant(answer) => {
                let compaction = self.compaction_by(answer).map(compaction_step);
                [self.agent_step(entry, answer, parts)].into_iter().chain(compaction).chain(notes).collect()
            }
        })
    }

    fn agent_step(&self, entry: &MessageRecord, answer: &AssistantMessage, parts: &[Part]) -> Step {
        let calls = parts.iter().filter_map(|part| match &part.body {
            PartBody::Tool(call) => Some(call),
            _ => None,
        });
        let reasoning = parts.iter().filter_map(|part| match &part.body {
            PartBody::Reasoning(reasoning) if !reasoning.text.is_empty() => Some(&*reasoning.text),
            _ => None,
        });
        let results: Vec<_> = calls.clone().filter_map(|call| self.result(call)).collect();
        let step = Step {
            timestamp: timestamp(answer.time.created),
            source: Source::Agent,
            message: text_in(parts),
            tool_calls: calls.map(|call| self.call(entry, call)).collect(),
            observation: (!results.is_empty()).then_some(Observation { results }),
            extra: Some(StepExtra {
                message_id: Some(answer.id.clone()),
                agent: Some(answer.agent.clone()),
                finish: answer.finish.clone(),
                error: answer.error.clone(),
                structured: answer.structured.clone(),
                ..StepExtra::default()
            }),
            ..Step::default()
        };
        if entry.step().is_some_and(|step| step.start.purpose == Purpose::Direct) {
            return Step { llm_call_count: Some(0), ..step };
        }
        Step {
            model_name: Some(format!("{}/{}", answer.provider_id, answer.model_id)),
            reasoning_effort: answer.variant.clone(),
            reasoning_content: reasoning.collect::<Vec<_>>().join("\n\n"),
            // A request that failed or was stopped has no counts.
            metrics: (answer.finish.is_some() || answer.tokens.input > 0).then(|| metrics(answer)),
            // An imported message does not say whether a model was asked.
            llm_call_count: entry.step().map(|_| 1),
            ..step
        }
    }

    fn call(&self, entry: &MessageRecord, call: &ToolPart) -> ToolCall {
        // ATIF's arguments are an object. If the model wrote something else, that text is kept beside them.
        let written = entry.calls().find(|it| *it.made.id == *call.call_id).map(|it| &*it.made.arguments);
        let invalid = written.filter(|text| !self.sanitize && serde_json::from_str::<Object>(text).is_err());
        let raw = invalid.map(|text| ("raw_arguments".to_owned(), text.into()));
        let changed = call.state.changed_input().map(|input| ("changed_arguments".to_owned(), input.clone()));
        let extra: Object = raw.into_iter().chain(changed).collect();
        ToolCall {
            tool_call_id: call.call_id.clone(),
            function_name: call.tool.clone(),
            arguments: call.state.input().as_object().cloned().unwrap_or_default(),
            extra: (!extra.is_empty()).then(|| extra.into()),
        }
    }

    /// `None` while the call has not ended.
    fn result(&self, call: &ToolPart) -> Option<CallResult> {
        let (content, metadata, extra) = match &call.state {
            ToolState::Completed { output, attachments, metadata, .. } => {
                let texts = [output.to_string()].into_iter().chain(attachments.iter().filter_map(text_of));
                (texts.collect::<Vec<_>>().join("\n\n"), metadata, None)
            }
            ToolState::Error { error, metadata, .. } => {
                (error.to_string(), metadata, Some(json!({ "is_error": true })))
            }
            ToolState::Pending { .. } | ToolState::Running { .. } => return None,
        };
        let child = metadata.get("sessionId").and_then(Value::as_str);
        let started = self.subagents.iter().filter(|it| Some(it.trajectory_id.as_str()) == child);
        let references = started.map(|it| SubagentRef { trajectory_id: it.trajectory_id.clone() });
        let source_call_id = call.call_id.clone();
        Some(CallResult { source_call_id, content, subagent_trajectory_ref: references.collect(), extra })
    }

    /// The compaction for which this answer is the summary, if it took effect.
    fn compaction_by(&self, answer: &AssistantMessage) -> Option<&Compaction> {
        if !answer.summary || answer.error.is_some() {
            return None;
        }
        match &self.log.transcript.find(&answer.parent_id)?.role {
            Role::Compaction { result, .. } | Role::Imported { result, .. } => result.as_ref(),
            Role::Prompt(_) | Role::Step(_) => None,
        }
    }
}

fn compaction_step(compaction: &Compaction) -> Step {
    let extra = StepExtra {
        context_management: Some(json!({ "type": "compaction", "boundary": "replace" })),
        first_kept_message_id: compaction.tail.as_ref().map(|tail| tail.message.clone()),
        ..StepExtra::default()
    };
    let message = "The summary in the previous step replaced the earlier history.".to_owned();
    Step { message, extra: Some(extra), ..Step::default() }
}

fn metrics(answer: &AssistantMessage) -> Metrics {
    let tokens = answer.tokens;
    Metrics {
        prompt_tokens: tokens.input.saturating_add(tokens.cache.read).saturating_add(tokens.cache.write),
        completion_tokens: tokens.output.saturating_add(tokens.reasoning),
        cached_tokens: tokens.cache.read,
        // The log has a cost of 0 for a model whose price is unknown, which must not be reported as free.
        cost_usd: (answer.cost > 0.0).then_some(answer.cost),
        extra: json!({ "reasoning_tokens": tokens.reasoning, "cache_creation_input_tokens": tokens.cache.write }),
    }
}

fn text_in(parts: &[Part]) -> String {
    parts.iter().filter_map(text_of).collect::<Vec<_>>().join("\n\n")
}

/// ATIF can only refer to media in other files, so an attachment is named instead. The content of a mentioned text
/// file is in a text part.
fn text_of(part: &Part) -> Option<String> {
    match &part.body {
        PartBody::Text(text) if !text.ignored => Some(text.text.to_string()),
        PartBody::File(file) if !file.mime.starts_with("text/") && file.mime != "application/x-directory" => {
            let name = file.filename.as_deref().map(|name| format!(" {name}")).unwrap_or_default();
            Some(format!("[attachment{name}: {}]", file.mime))
        }
        PartBody::Subtask(subtask) => Some(subtask.prompt.clone()),
        _ => None,
    }
}

/// `None` for a time after the year 9999, which only an imported file can hold.
fn timestamp(time: Millis) -> Option<String> {
    Some(format!("{:.3}", Timestamp::from_millisecond(time.try_into().ok()?).ok()?))
}
