//! Shell hooks in Claude Code's form: commands that get an event as JSON, and answer with an exit code or with JSON.
//!
//! A hook runs outside the sandbox. One that fails or passes its time limit is reported, and the work goes on.

mod answer;
mod call;
mod names;
mod process;
mod runner;

use std::sync::Arc;

use async_trait::async_trait;
use cairn_config::{HookEvent, ShellHook};
use cairn_protocol::{PartInputBody, PermissionAction, TextPart};
use cairn_tools::ToolResult;
use serde_json::{Value, json};

pub use runner::ShellHookOptions;

use crate::hooks::{
    Blocked, Compaction, EndCause, Finish, HookAdapter, HookCall, HookPoint, HookSession, PermissionQuery, PromptDraft,
    StartCause,
};
use answer::Answer;
use call::{from_hook, refuse_if_blocked};
use runner::Runner;

pub struct ShellHooks(Arc<Runner>);

impl ShellHooks {
    /// Blocks, to read the project's scripts.
    pub fn new(hooks: impl IntoIterator<Item = ShellHook>, options: ShellHookOptions) -> Self {
        Self(Arc::new(Runner::new(hooks.into_iter().map(Arc::new).collect(), options)))
    }

    /// Raises an event for the hooks whose matcher takes `name`.
    async fn raise(&self, event: HookEvent, session: &HookSession<'_>, name: &str, fields: Value) -> Vec<Answer> {
        self.0.raise(event, session, fields, |hook| hook.matcher.matches(name)).await
    }
}

fn point_of(event: HookEvent) -> HookPoint {
    match event {
        HookEvent::SessionStart => HookPoint::SessionStart,
        HookEvent::UserPromptSubmit => HookPoint::Prompt,
        HookEvent::PreToolUse => HookPoint::BeforeCall,
        HookEvent::PermissionRequest => HookPoint::Permission,
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure => HookPoint::AfterCall,
        HookEvent::Notification => HookPoint::Waiting,
        HookEvent::Stop | HookEvent::SubagentStop => HookPoint::Stop,
        HookEvent::PreCompact => HookPoint::Compaction,
        HookEvent::SessionEnd => HookPoint::SessionEnd,
    }
}

fn contexts(answers: Vec<Answer>) -> impl Iterator<Item = String> {
    answers.into_iter().filter_map(|answer| answer.context).map(|text| from_hook(&text))
}

#[async_trait]
impl HookAdapter for ShellHooks {
    fn handles(&self, point: HookPoint) -> bool {
        self.0.hooks.iter().any(|hook| point_of(hook.event) == point)
    }

    async fn session_start(&self, session: &HookSession<'_>, cause: StartCause) -> Vec<String> {
        let source = match cause {
            StartCause::New => "startup",
            StartCause::Resumed => "resume",
            StartCause::Compacted => "compact",
        };
        contexts(self.raise(HookEvent::SessionStart, session, source, json!({ "source": source })).await).collect()
    }

    async fn prompt(&self, session: &HookSession<'_>, draft: &mut PromptDraft) -> Result<(), Blocked> {
        if session.parent.is_some() || draft.prompt.no_reply {
            return Ok(());
        }
        let texts = draft.prompt.parts.iter().filter_map(|part| match &part.body {
            PartInputBody::Text(text) if !text.synthetic => Some(&*text.text),
            PartInputBody::Subtask(task) => Some(&*task.prompt),
            _ => None,
        });
        let fields = json!({ "prompt": texts.collect::<Vec<_>>().join("\n") });
        let answers = self.raise(HookEvent::UserPromptSubmit, session, "", fields).await;
        refuse_if_blocked(&answers)?;
        let part =
            |text: String| PartInputBody::Text(TextPart { text: text.into(), synthetic: true, ..TextPart::default() });
        draft.prompt.parts.extend(contexts(answers).map(|text| part(text).into()));
        Ok(())
    }

    async fn before_call(&self, session: &HookSession<'_>, call: &mut HookCall) -> Result<(), Blocked> {
        call::before(&self.0, session, call).await
    }

    async fn permission(
        &self,
        session: &HookSession<'_>,
        query: &PermissionQuery<'_>,
    ) -> Result<PermissionAction, Blocked> {
        call::permission(&self.0, session, query).await
    }

    fn may_change_result(&self, session: &HookSession<'_>, call: &HookCall) -> bool {
        call::may_change_result(&self.0, session, call)
    }

    async fn after_call(
        &self,
        session: &HookSession<'_>,
        call: &HookCall,
        result: &mut ToolResult,
    ) -> Result<Vec<String>, Blocked> {
        Ok(call::after(&self.0, session, call, result).await)
    }

    async fn waiting(&self, session: &HookSession<'_>, message: &str) {
        let kind = HookEvent::NOTIFICATION_TYPE;
        let fields = json!({ "message": message, "title": "Cairn", "notification_type": kind });
        self.raise(HookEvent::Notification, session, kind, fields).await;
    }

    async fn compaction(&self, session: &HookSession<'_>, compaction: &mut Compaction) {
        let trigger = if compaction.is_automatic { "auto" } else { "manual" };
        let fields = json!({ "trigger": trigger, "custom_instructions": null });
        self.raise(HookEvent::PreCompact, session, trigger, fields).await;
    }

    async fn stop(&self, session: &HookSession<'_>, finish: &Finish) -> Vec<String> {
        let event = if session.parent.is_some() { HookEvent::SubagentStop } else { HookEvent::Stop };
        let fields = json!({ "stop_hook_active": finish.was_continued, "last_assistant_message": finish.last_message });
        let answers = self.raise(event, session, &session.agent, fields).await;
        answers.into_iter().filter_map(|answer| answer.block).map(|reason| from_hook(&reason)).collect()
    }

    async fn session_end(&self, session: &HookSession<'_>, cause: EndCause) {
        let reason = match cause {
            EndCause::Deleted => "clear",
            EndCause::Closed => "other",
        };
        self.raise(HookEvent::SessionEnd, session, reason, json!({ "reason": reason })).await;
    }
}
