//! Builds what clients show from the log: sessions, messages and parts in opencode's shapes.

mod announce;
mod lost;
mod part;
mod reported;

use std::path::Path;

use cairn_protocol::{
    AssistantMessage, ForkOrigin, Message, MessageError, MessagePath, MessageTime, MessageWithParts, Object, Revert,
    Session, SessionTime, Share, Tokens, TurnSummary, UserMessage, with_hint,
};
use serde_json::Value;

pub use announce::announce;
pub(crate) use part::{closing, opening};
pub use part::{part, parts, raw_part};
pub use reported::{join_diffs, reported_diffs};

use crate::fact::{Purpose, StepAnswer};
use crate::{Failure, FailureKind, Finish, Info, MessageRecord, Model, Role, State, StepRecord};

pub fn session(info: &Info) -> Session {
    let path = Path::new(&info.place.directory).strip_prefix(&info.place.worktree).unwrap_or(Path::new(""));
    Session {
        id: info.id.clone(),
        slug: info.slug.clone(),
        project_id: info.place.project.clone(),
        directory: info.place.directory.clone(),
        path: path.to_string_lossy().into_owned(),
        parent_id: info.parent.clone(),
        forked_from: (info.forked_from.clone()).map(|it| ForkOrigin { session_id: it.session, message_id: it.before }),
        share: info.share.clone().map(|url| Share { url }),
        title: info.title.clone(),
        agent: info.agent.clone(),
        model: info.model.as_ref().map(Into::into),
        version: info.version.clone(),
        summary: info.changed.map(Into::into),
        cost: info.cost,
        tokens: info.usage.into(),
        metadata: info.metadata.clone(),
        time: SessionTime { created: info.created, updated: info.updated, compacting: None, archived: info.archived },
        permission: info.rules.iter().map(Into::into).collect(),
        revert: (info.revert.clone().filter(|revert| revert.conversation)).map(|revert| Revert {
            message_id: revert.message,
            part_id: revert.part,
            diff: revert.diff,
        }),
        interrupted: info.interrupted,
        limit_reached: info.limit_reached,
        plan_ready: info.has_plan && info.revert.is_none(),
        busy_elsewhere: false,
    }
}

/// `None` for an imported message whose JSON has no shape that clients know.
pub fn message(state: &State, entry: &MessageRecord) -> Option<MessageWithParts> {
    let mut message = MessageWithParts { info: info(state, entry)?, parts: parts(state, entry) };
    lost::end_if_lost(state, entry, &mut message);
    Some(message)
}

/// A message without its parts.
pub fn info(state: &State, entry: &MessageRecord) -> Option<Message> {
    let user = |agent: &str, model: &Model| UserMessage {
        id: entry.id.clone(),
        session_id: state.info.id.clone(),
        time: MessageTime { created: entry.created, completed: None },
        agent: agent.to_owned(),
        model: model.into(),
        system: None,
        tools: Default::default(),
        summary: (!entry.changed.is_empty())
            .then(|| TurnSummary { diffs: entry.changed.iter().map(Into::into).collect() }),
        queued: state.is_waiting(entry.seq),
        steers: state.is_waiting(entry.seq) && state.queue.iter().any(|it| it.seq == entry.seq && it.steers()),
        command: None,
    };
    Some(match &entry.role {
        Role::Prompt(prompt) => Message::User(UserMessage {
            system: prompt.system.clone(),
            tools: prompt.tools.clone(),
            command: prompt.command.clone(),
            ..user(&prompt.agent, &prompt.model)
        }),
        Role::Compaction { start, .. } => Message::User(user(&start.agent, &start.model)),
        Role::Step(step) => Message::Assistant(Box::new(assistant(&state.info, entry, step))),
        Role::Imported { info, .. } => {
            let mut info = raw_info(state, entry, info);
            // An error of a kind that this version does not know must not hide the message.
            if info.get("error").is_some_and(|error| serde_json::from_value::<MessageError>(error.clone()).is_err()) {
                let message = info.get("error").map(Value::to_string).unwrap_or_default();
                info.insert("error".into(), serde_json::to_value(MessageError::Unknown { message }).ok()?);
            }
            // An invalid count, such as a negative one, must not hide the message either.
            info.retain(|key, value| match key.as_str() {
                "tokens" => serde_json::from_value::<Tokens>(value.clone()).is_ok(),
                "queued" | "steers" => false,
                _ => !value.is_null(),
            });
            serde_json::from_value(Value::Object(info)).ok()?
        }
    })
}

/// An imported message's JSON, with its ids put back.
pub fn raw_info(state: &State, entry: &MessageRecord, info: &Object) -> Object {
    let mut info = info.clone();
    info.insert("id".into(), entry.id.as_str().into());
    info.insert("sessionID".into(), state.info.id.as_str().into());
    info
}

fn assistant(info: &Info, entry: &MessageRecord, step: &StepRecord) -> AssistantMessage {
    let model = &step.start.model;
    AssistantMessage {
        id: entry.id.clone(),
        session_id: info.id.clone(),
        parent_id: step.start.prompt.clone(),
        time: MessageTime { created: entry.created, completed: step.completed.or(step.interrupted) },
        provider_id: model.provider.clone(),
        model_id: model.id.clone(),
        variant: model.variant.clone(),
        mode: step.start.agent.clone(),
        agent: step.start.agent.clone(),
        path: MessagePath { cwd: info.place.directory.clone(), root: info.place.worktree.clone() },
        summary: step.start.purpose == Purpose::Summary,
        cost: step.answer.map_or(0.0, |answer| answer.cost),
        tokens: step.answer.as_ref().map(tokens).unwrap_or_default(),
        finish: step.answer.as_ref().map(|answer| finish(entry, answer).to_owned()),
        structured: step.structured.clone(),
        error: step.failure.as_ref().map(|failure| error(failure, model)),
    }
}

fn tokens(answer: &StepAnswer) -> Tokens {
    Tokens { total: Some(answer.usage.total()), ..answer.usage.into() }
}

fn finish(entry: &MessageRecord, answer: &StepAnswer) -> &'static str {
    match answer.finish {
        Finish::Length => "length",
        Finish::Filtered => "content-filter",
        _ if entry.calls().next().is_some() => "tool-calls",
        Finish::Stop => "stop",
        Finish::Paused => "unknown",
    }
}

pub fn error(failure: &Failure, model: &Model) -> MessageError {
    let message = with_hint(&failure.cause, failure.hint.as_deref());
    match failure.kind {
        FailureKind::Aborted | FailureKind::Interrupted => MessageError::Aborted { message },
        FailureKind::Auth if failure.status.is_none() => {
            MessageError::Auth { provider_id: model.provider.clone(), message }
        }
        FailureKind::Auth | FailureKind::Unavailable | FailureKind::Refused => MessageError::Api {
            message,
            status_code: failure.status,
            is_retryable: failure.kind == FailureKind::Unavailable,
            response_body: None,
            metadata: Default::default(),
        },
        FailureKind::ContextOverflow => MessageError::ContextOverflow { message },
        FailureKind::Filtered => MessageError::ContentFilter { message },
        FailureKind::Format => MessageError::StructuredOutput { message, retries: 0 },
        FailureKind::Internal => MessageError::Unknown { message },
    }
}
