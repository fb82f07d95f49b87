//! Carries out `websearch`, by a request to the model's provider that is not part of the conversation.

use cairn_kernel::model::Block;
use cairn_kernel::{Fact, Finish};
use cairn_tools::{ToolFailure, WebAnswer};

use super::host::CallHost;
use super::request::ModelReply;

const PROMPT: &str = include_str!("../prompts/search.md");

impl CallHost {
    pub(super) async fn search_with_provider(&self, query: &str) -> Result<WebAnswer, ToolFailure> {
        let model = self.model.clone().ok_or_else(|| ToolFailure::new("There is no model to search with."))?;
        let question = format!("Today is {}. Search for: {query}", crate::clock::today());
        let found = self.engine.shared.transport.search_web(&model.target, PROMPT.trim(), &question).await;
        let found = found.map_err(|error| {
            ToolFailure::new(format!("The search failed: {}", error.to_failure().cause))
                .with_hint("If you know the address of a page, use webfetch.")
        })?;

        let reply = ModelReply { answer: found.answer, model };
        reply.log_side_request(&mut self.claim.log());
        let cost = reply.fact().cost;
        if cost > 0.0 {
            self.budget.iter().for_each(|budget| _ = budget.add_cost(cost));
            let logged = self.claim.log().push(None, Fact::SubagentSpent { cost });
            logged.map_err(|error| ToolFailure::new(error.to_string()))?;
        }
        let texts = reply.answer.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(&**text),
            _ => None,
        });
        Ok(WebAnswer {
            text: texts.collect(),
            sources: found.sources.into_iter().map(|source| (source.title, source.url)).collect(),
            is_cut: matches!(reply.answer.finish, Finish::Length | Finish::Paused | Finish::Filtered),
        })
    }
}
