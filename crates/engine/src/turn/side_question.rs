//! Answers a question from a session's context, and logs neither the question nor the answer.

use cairn_kernel::Model;
use cairn_kernel::fact::Prompt;
use cairn_kernel::model::{Block, Message};

use super::request::{ModelReply, ModelRequest};
use super::{RunningTurn, TurnConfig};
use crate::session::{Claim, SessionLog};
use crate::{Engine, EngineError, Result};

const INSTRUCTION: &str = "<system-reminder>The user asks this on the side, apart from your work. Answer briefly, from \
    what you have seen so far. Call no tool: it would not be run.</system-reminder>";

/// The request has the system prompt and the tools of the session's turns, so that the provider's cache serves it.
pub(crate) async fn answer_side_question(
    engine: &Engine,
    claim: &Claim,
    agent: String,
    model: Model,
    question: &str,
) -> Result<String> {
    let running = claim.log().state().turn.as_ref().map(|turn| turn.prompt.clone()).filter(|prompt| prompt.reply);
    let prompt = running.unwrap_or_else(|| Prompt::new(engine.shared.message_id(), agent, model));
    let config = Box::pin(TurnConfig::new(engine, claim, &prompt)).await?;
    let turn = RunningTurn::new(engine, claim, config, engine.shared.shutdown.child_token(), None);
    let model = turn.config.model()?;
    let (history, tool_set) = turn.prepare_request(&model).await?;

    let messages = |log: &SessionLog| {
        let mut messages = turn.messages(&history, log);
        messages.push(Message::user_text(format!("{INSTRUCTION}\n\n{question}")).into());
        messages
    };
    let request = ModelRequest {
        step: 0,
        system: turn.config.system(),
        tools: &tool_set.definitions,
        messages: &messages,
        tokens: claim.log().state().context_tokens,
        temperature: turn.config.agent.agent.temperature,
        top_p: turn.config.agent.agent.top_p,
        is_shown: false,
    };
    let answer = turn.abort.run_until_cancelled(turn.attempt(&model, &request)).await;
    let answer = answer.ok_or_else(EngineError::shutting_down)?.map_err(|error| {
        let failure = error.to_failure();
        EngineError::invalid(failure.cause).with_hint(failure.hint)
    })?;
    let reply = ModelReply { answer, model };
    reply.log_side_request(&mut claim.log());
    let texts = reply.answer.blocks.iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(text.trim()).filter(|text| !text.is_empty()),
        _ => None,
    });
    let no_answer = || {
        EngineError::invalid("The model could not answer without using a tool.")
            .with_hint("Send the question as a prompt.".to_owned())
    };
    Some(texts.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty()).ok_or_else(no_answer)
}
