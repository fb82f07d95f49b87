//! Converts each hook point to the JSON that opencode's plugins expect, and their changes back.

mod call;
mod history;
mod prompt;
mod request;

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use cairn_kernel::context::JsonMessage;
use cairn_kernel::model::ToolDefinition;
use cairn_protocol::{MessageId, Model, PermissionAction};
use cairn_tools::ToolResult;

use super::{HookError, Plugins, hook};
use crate::hooks::{
    AnswerText, Blocked, Compaction, HookAdapter, HookCall, HookPoint, HookSession, PermissionQuery, PromptDraft,
    RequestInfo, RequestSettings, SlashCommand,
};

impl From<HookError> for Blocked {
    fn from(error: HookError) -> Self {
        Self(error.to_string())
    }
}

fn removed_prompt(plugin: &str, hook: &str) -> Blocked {
    Blocked(format!("the plugin `{plugin}` removed your prompt in {hook}. Update the plugin, or turn it off."))
}

#[async_trait]
impl HookAdapter for Plugins {
    fn handles(&self, point: HookPoint) -> bool {
        let names = [
            (HookPoint::Command, hook::COMMAND),
            (HookPoint::Prompt, hook::MESSAGE),
            (HookPoint::SystemPrompt, hook::SYSTEM),
            (HookPoint::ToolDefinition, hook::DEFINITION),
            (HookPoint::History, hook::MESSAGES),
            (HookPoint::AfterCompaction, hook::AUTOCONTINUE),
            (HookPoint::Request, hook::PARAMS),
            (HookPoint::Request, hook::HEADERS),
            (HookPoint::AnswerText, hook::TEXT),
            (HookPoint::BeforeCall, hook::BEFORE_TOOL),
            (HookPoint::ShellVariables, hook::SHELL_ENV),
            (HookPoint::Permission, hook::PERMISSION),
            (HookPoint::AfterCall, hook::AFTER_TOOL),
            (HookPoint::Compaction, hook::COMPACTING),
        ];
        names.iter().any(|(known, name)| *known == point && self.has(name))
    }

    async fn command(
        &self,
        session: &HookSession<'_>,
        command: &SlashCommand<'_>,
        draft: &mut PromptDraft,
    ) -> Result<(), Blocked> {
        prompt::command(self, session, command, draft).await
    }

    async fn prompt(&self, session: &HookSession<'_>, draft: &mut PromptDraft) -> Result<(), Blocked> {
        prompt::message(self, session, draft).await
    }

    async fn system_prompt(&self, session: &HookSession<'_>, model: &Model, system: &mut String) {
        request::system_prompt(self, session, model, system).await;
    }

    async fn tool_definition(&self, tool: &mut ToolDefinition) {
        request::tool_definition(self, tool).await;
    }

    async fn history(&self, prompt: &MessageId, messages: &mut Vec<JsonMessage>) -> Result<(), Blocked> {
        history::transform(self, prompt, messages).await
    }

    async fn after_compaction(&self, session: &HookSession<'_>, info: &RequestInfo<'_>, overflow: bool) -> bool {
        request::after_compaction(self, session, info, overflow).await
    }

    async fn request(&self, session: &HookSession<'_>, info: &RequestInfo<'_>, settings: &mut RequestSettings) {
        request::settings(self, session, info, settings).await;
    }

    async fn answer_text(&self, session: &HookSession<'_>, text: &mut AnswerText) {
        request::answer_text(self, session, text).await;
    }

    async fn before_call(&self, session: &HookSession<'_>, call: &mut HookCall) -> Result<(), Blocked> {
        call::before(self, session, call).await
    }

    async fn shell_variables(
        &self,
        session: &HookSession<'_>,
        call: &HookCall,
        directory: &Path,
    ) -> BTreeMap<String, String> {
        call::shell_variables(self, session, call, directory).await
    }

    async fn permission(
        &self,
        session: &HookSession<'_>,
        query: &PermissionQuery<'_>,
    ) -> Result<PermissionAction, Blocked> {
        call::permission(self, session, query).await
    }

    async fn after_call(
        &self,
        session: &HookSession<'_>,
        call: &HookCall,
        result: &mut ToolResult,
    ) -> Result<Vec<String>, Blocked> {
        call::after(self, session, call, result).await.map(|()| Vec::new())
    }

    async fn compaction(&self, session: &HookSession<'_>, compaction: &mut Compaction) {
        request::compaction(self, session, compaction).await;
    }
}
