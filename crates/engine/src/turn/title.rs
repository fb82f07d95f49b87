//! Titles a session: at once with its first line, and then with a small model, without delaying the answer.

use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::fact::Change;
use cairn_kernel::model::{Block, Message};
use cairn_kernel::{Fact, context};
use cairn_protocol::{ModelRef, SessionId};
use cairn_provider::{Chunk, ProviderRequest};

use super::RunningTurn;
use crate::{Engine, EngineError, InstanceSetup, Result};

const PROMPT: &str = include_str!("../prompts/title.md");
const LONGEST_TITLE: usize = 80;
const LONGEST_EXCERPT: usize = 2000;
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long a pending title request may delay the program's exit.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Title {
    engine: Engine,
    setup: Arc<InstanceSetup>,
    session: SessionId,
    model: ModelRef,
    words: String,
    provisional: String,
}

impl RunningTurn<'_> {
    /// Sets a provisional title and requests a better one. Returns the request if it must wait until the turn ends.
    pub(super) fn begin_title(&self) -> Result<Option<Title>> {
        let (words, provisional) = {
            let mut log = self.claim.log();
            let info = &log.state().info;
            let wants_title = info.untitled && info.parent.is_none() && self.config.prompt.reply;
            let prompt = log.transcript().find(&self.config.prompt.message).filter(|_| wants_title);
            let words = prompt.map(context::words).unwrap_or_default();
            let Some(provisional) = first_line(&words) else { return Ok(None) };
            log.push(None, retitled(provisional.clone()))?;
            (words.trim().chars().take(LONGEST_EXCERPT).collect(), provisional)
        };
        let (setup, main) = (self.config.setup.clone(), ModelRef::from(&self.config.prompt.model));
        let Some(agent) = setup.agents.get("title") else { return Ok(None) };
        let model = match agent.agent.model.clone().map_or_else(|| setup.registry.small_model(&main), Ok) {
            Ok(model) => model,
            Err(error) => {
                self.claim.log().notify(format!("The session keeps its first line as its title: {error}."));
                return Ok(None);
            }
        };
        // A server may handle one request at a time, so a second would have to wait or would evict the prompt's cache.
        let competes = model.to_string() == main.to_string();
        let title =
            Title { engine: self.engine.clone(), setup, session: self.claim.id().clone(), model, words, provisional };
        if competes {
            return Ok(Some(title));
        }
        title.start();
        Ok(None)
    }
}

impl Title {
    pub(super) fn start(self) {
        let shared = self.engine.shared.clone();
        let shutdown = shared.shutdown.clone();
        shared.tasks.spawn(async move {
            let too_late = async {
                if shutdown.run_until_cancelled(tokio::time::sleep(TIMEOUT)).await.is_none() {
                    tokio::time::sleep(EXIT_GRACE).await;
                }
            };
            let named = tokio::select! {
                named = self.name() => named,
                () = too_late => Err(EngineError::internal("the model took too long")),
            };
            if let Err(error) = named {
                tracing::info!(session = %self.session, %error, "the session keeps its first line as its title");
            }
        });
    }

    async fn name(&self) -> Result<()> {
        let Some(title) = self.ask().await? else { return Ok(()) };
        let claim = self.engine.sessions.claim(&self.session).await?;
        let mut log = claim.log();
        // The user may have renamed the session in the meantime.
        if log.state().info.title == self.provisional {
            log.push(None, retitled(title))?;
        }
        Ok(())
    }

    async fn ask(&self) -> Result<Option<String>> {
        let failed = |error: cairn_provider::ProviderError| EngineError::internal(error.to_string());
        let agent = &self.setup.agent(Some("title"))?.agent;
        let model = self.setup.registry.resolve_for_agent(&self.model, &agent.options).await?;
        let text = format!("Name the session that begins with this message:\n\n{}", self.words);
        let request = ProviderRequest {
            system: agent.prompt.as_deref().unwrap_or(PROMPT),
            tools: &[],
            messages: vec![Message::user_text(text).into()],
            session_id: self.session.as_str(),
            max_output: Some(if model.target.abilities.reasoning { 2048 } else { 64 }),
            temperature: agent.temperature,
            top_p: agent.top_p,
        };
        let mut stream = self.engine.shared.transport.stream(&model.target, request).await.map_err(failed)?;
        while let Some(chunks) = stream.next().await.map_err(failed)? {
            if let Some(Chunk::Done(answer)) = chunks.last() {
                let title = answer.blocks.iter().find_map(|block| match block {
                    Block::Text { text, .. } => {
                        first_line(text.trim_matches(|it: char| it.is_whitespace() || "\"'`*#".contains(it)))
                    }
                    _ => None,
                });
                return Ok(title);
            }
        }
        Ok(None)
    }
}

fn retitled(title: String) -> Fact {
    Fact::SessionChanged(Box::new(Change { title: Some(title), ..Change::default() }))
}

fn first_line(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
    let mut letters = line.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let mut title: String = letters.by_ref().take(LONGEST_TITLE).collect();
    if letters.next().is_some() {
        title.pop();
        title.push('…');
    }
    Some(title)
}
