//! The hook points that change what the model reads: the history and the system prompt.

use std::sync::Arc;

use cairn_extensions::hooks::HookPoint;
use cairn_kernel::context::{self, JsonMessage};
use cairn_kernel::model::{Message, Text};
use cairn_provider::ResolvedModel;

use crate::session::SessionLog;
use crate::turn::RunningTurn;
use crate::turn::config::ToolSet;
use crate::{EngineError, Result};

/// What hooks have made of the history for one step. It holds `None` if there are no such hooks.
pub(in crate::turn) struct History(Option<Vec<JsonMessage>>);

impl RunningTurn<'_> {
    /// The messages for one attempt. A retry may leave out signatures or attachments, without asking the hooks again.
    pub(in crate::turn) fn messages(&self, history: &History, log: &SessionLog) -> Vec<Arc<Message>> {
        match &history.0 {
            Some(changed) => {
                context::rewritten(log.state(), log.transcript(), changed).into_iter().map(Arc::new).collect()
            }
            None => self.history_cache.lock().messages(log.state(), log.transcript()),
        }
    }

    /// The history comes first, since plugins learn from it which session the system prompt is for.
    pub(in crate::turn) async fn prepare_request(&self, model: &ResolvedModel) -> Result<(History, Arc<ToolSet>)> {
        let history = self.history().await?;
        self.config.hooked_system.get_or_init(|| self.system_prompt(model)).await;
        Ok((history, self.tool_set(model).await))
    }

    async fn history(&self) -> Result<History> {
        if !self.hooks().handles(HookPoint::History) {
            return Ok(History(None));
        }
        let mut messages = {
            let log = self.claim.log();
            context::as_json(log.state(), log.transcript())
        };
        for adapter in self.hooks().at(HookPoint::History) {
            let done = adapter.history(&self.config.prompt.message, &mut messages).await;
            done.map_err(|cause| EngineError::invalid(format!("The model was not asked: {cause}")))?;
        }
        Ok(History(Some(messages)))
    }

    /// Runs once per turn. The result is logged, so that the prompt cache stays valid and a replay sees the same text.
    async fn system_prompt(&self, model: &ResolvedModel) -> Text {
        if !self.hooks().handles(HookPoint::SystemPrompt) {
            return self.config.own_system.clone();
        }
        let (mut system, (shown, _)) = (self.config.own_system.to_string(), &*model.shown);
        for adapter in self.hooks().at(HookPoint::SystemPrompt) {
            adapter.system_prompt(&self.hook_session(), shown, &mut system).await;
        }
        system.into()
    }
}
