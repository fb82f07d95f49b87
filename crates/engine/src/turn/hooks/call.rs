//! The hook points around a tool call.

use std::path::PathBuf;
use std::sync::Arc;

use cairn_extensions::hooks::{CallPermission, HookCall, HookPoint, HookSession, PermissionQuery};
use cairn_kernel::fact::{ToolOutcome, ToolStatus};
use cairn_kernel::{Fact, Seq, Text};
use cairn_protocol::PermissionAction;
use cairn_tools::permission::{Need, Policy, RuleScope, is_asked_by_name, is_ordinary};
use cairn_tools::{ParsedCall, Status, ToolFailure, ToolResult, Truncation, truncate_after_hooks};
use cairn_workspace::record::Recording;
use serde_json::json;

use crate::Result;
use crate::session::UNSEEN_OUTPUT;
use crate::shared::blocking;
use crate::turn::RunningTurn;
use crate::turn::scheduled::{PermissionDecision, ScheduledCall};

const CALL_POINTS: [HookPoint; 4] =
    [HookPoint::BeforeCall, HookPoint::ShellVariables, HookPoint::Permission, HookPoint::AfterCall];

impl ScheduledCall {
    /// The call as the model made it, to the tool named `tool`.
    fn as_made(&self, tool: &str) -> HookCall {
        let arguments = serde_json::from_str(&self.made.arguments).unwrap_or_else(|_| json!({}));
        let (id, tool) = (self.made.id.to_string(), tool.to_owned());
        HookCall { id, tool, arguments, mcp: None, job_command: None, permission: None, context: Vec::new() }
    }

    /// The question for the user, if a hook before the call wants one.
    pub(in crate::turn) fn need_of_hook(&self) -> Option<Need> {
        let call = self.hooked.as_ref()?;
        let Some(CallPermission::Ask { reason }) = &call.permission else { return None };
        let command = call.arguments["command"].as_str().filter(|_| call.tool == "bash");
        let subject = command.map_or_else(|| format!("{} {}", call.tool, call.arguments), |_| call.tool.clone());
        let need = Need { always: Vec::new(), scope: RuleScope::Always, ..Need::new("hook", subject) };
        Some(command.into_iter().fold(need, |need, it| need.with("command", it)).with("reason", reason.as_str()))
    }

    /// Whether a hook before the call has allowed it, and `need` is one that such a hook can grant.
    pub(in crate::turn) fn is_granted_by_hook(&self, policy: &Policy, need: &Need) -> bool {
        let is_allowed = self.hooked.as_ref().is_some_and(|call| call.permission == Some(CallPermission::Allow));
        is_allowed && is_ordinary(policy, need) && !is_asked_by_name(policy, need)
    }
}

impl RunningTurn<'_> {
    fn call_session(&self, scheduled: &ScheduledCall) -> HookSession<'_> {
        HookSession { call: Some(scheduled.seq), ..self.hook_session() }
    }

    /// Runs before the call is prepared, so that the rules judge what will really be done.
    pub(in crate::turn) async fn before_call(
        &self,
        scheduled: &mut ScheduledCall,
        mut call: ParsedCall,
    ) -> Result<ParsedCall, ToolFailure> {
        // A change from before a resume no longer counts. The hooks run again, and may have been edited or removed.
        if self.claim.log().transcript().call(scheduled.seq).is_some_and(|it| it.changed_arguments.is_some()) {
            self.log_arguments(scheduled.seq, None)?;
        }
        if !CALL_POINTS.into_iter().any(|point| self.hooks().handles(point)) {
            return Ok(call);
        }
        let session = self.call_session(scheduled);
        // Hooks must see the arguments as the tool reads them, or a call could pass a guard by its form alone.
        let arguments = scheduled.toolbox.arguments(call.name(), &scheduled.made.arguments)?;
        let mut hooked = HookCall { mcp: call.mcp_name(), arguments, ..scheduled.as_made(call.name()) };
        let is_shell = hooked.tool == "bash";
        let is_users_command = scheduled.is_direct && is_shell;
        if !is_users_command {
            let written = hooked.arguments.clone();
            for adapter in self.hooks().at(HookPoint::BeforeCall) {
                let done = adapter.before_call(&session, &mut hooked).await;
                done.map_err(|cause| ToolFailure::new(format!("This call was not run: {cause}")))?;
            }
            if hooked.arguments != written {
                scheduled.arguments = hooked.arguments.to_string().into();
                self.log_arguments(scheduled.seq, Some(scheduled.arguments.clone()))?;
                call = scheduled.toolbox.call(&hooked.tool, &scheduled.arguments)?.rewritten_from(call);
                scheduled.footprint = call.footprint(&scheduled.context);
            }
        }
        if is_shell {
            let directory = scheduled.context.absolute(hooked.arguments["workdir"].as_str().unwrap_or("."));
            for adapter in self.hooks().at(HookPoint::ShellVariables) {
                for (name, value) in adapter.shell_variables(&session, &hooked, &directory).await {
                    scheduled.context.environment = scheduled.context.environment.clone().with_var(name, value);
                }
            }
        }
        if hooked.tool == "job" {
            hooked.job_command = hooked.arguments["id"].as_str().and_then(|id| scheduled.context.jobs.command_of(id));
        }
        scheduled.hooked = (!is_users_command).then_some(hooked);
        if self.may_hooks_change_result(scheduled) {
            scheduled.context.truncation = Truncation::AfterHooks;
            self.claim.log().withhold_live_output(scheduled.seq);
        }
        Ok(call)
    }

    /// Such a hook may remove secrets, so output that it has not seen must not be logged or saved.
    fn may_hooks_change_result(&self, scheduled: &ScheduledCall) -> bool {
        scheduled.hooked.as_ref().is_some_and(|call| {
            let adapters = self.hooks().at(HookPoint::AfterCall);
            adapters.into_iter().any(|adapter| adapter.may_change_result(&self.call_session(scheduled), call))
        })
    }

    /// A share decides from these arguments what to withhold, so the call must not go on unless they are logged.
    fn log_arguments(&self, call: Seq, arguments: Option<Text>) -> Result<(), ToolFailure> {
        let logged = self.claim.log().push(Some(call), Fact::ArgumentsChanged { arguments });
        logged.map(drop).map_err(|error| ToolFailure::new(format!("This call was not run: {error}")))
    }

    /// A hook may format the files that the call has `written`. That is recorded with the call, so that undo covers it.
    pub(in crate::turn) async fn after_call(
        &self,
        scheduled: &ScheduledCall,
        result: ToolResult,
        recording: Option<Arc<Recording>>,
        written: &[PathBuf],
    ) -> Result<ToolResult> {
        let is_raised = self.hooks().handles(HookPoint::AfterCall);
        let Some(call) = scheduled.hooked.as_ref().filter(|_| is_raised) else { return Ok(result) };
        // A stop must not wait for hooks. A stopped subagent has no report, and its result says how to continue it.
        if result.status == Status::Cancelled {
            let is_withheld = call.tool != "task" && scheduled.context.truncation == Truncation::AfterHooks;
            return Ok(if is_withheld { without_output(result) } else { result });
        }
        let Some(recording) = recording.filter(|_| result.status == Status::Completed && !written.is_empty()) else {
            return Ok(self.raise_after_call(scheduled, call, result).await);
        };
        let (keeper, written) = (recording.clone(), written.to_vec());
        let kept = blocking(move || Ok(keeper.before_write(&written))).await?;
        let result = self.raise_after_call(scheduled, call, result).await;
        let recorded = blocking(move || Ok(recording.after_write(&[]))).await?;
        if let Err(error) = kept.and(recorded) {
            self.claim.log().notify(format!("Undo may not cover what hooks did to the files of this call: {error}."));
        }
        Ok(result)
    }

    async fn raise_after_call(&self, scheduled: &ScheduledCall, call: &HookCall, mut result: ToolResult) -> ToolResult {
        let (length, duration) = (result.output.len(), result.duration);
        let (was_within_limits, mut remarks) = (result.metadata.contains_key("truncated"), Vec::new());
        for adapter in self.hooks().at(HookPoint::AfterCall) {
            let session = self.call_session(scheduled);
            let failure = match self.abort.run_until_cancelled(adapter.after_call(&session, call, &mut result)).await {
                Some(Ok(more)) => {
                    remarks.extend(more);
                    continue;
                }
                Some(Err(cause)) => ToolFailure::new(format!("The call ran, but its result is withheld: {cause}")),
                None => ToolFailure::cancelled(),
            };
            return ToolResult { duration, ..failure.into() };
        }
        // An output that was within the limits may grow by as much again, so that a plugin's addition does not truncate it.
        if result.output.len() > length + scheduled.context.limits.max_bytes || !was_within_limits {
            result.metadata.shift_remove("truncated");
        }
        let is_of_command = matches!(call.tool.as_str(), "bash" | "job");
        let mut result = truncate_after_hooks(result, is_of_command, &scheduled.context).await;
        remarks.iter().for_each(|remark| result.output.extend(["\n\n", remark]));
        ToolResult { duration, ..result }
    }

    /// Lets hooks answer a permission request before the user is asked. `None` leaves it to the user.
    pub(in crate::turn) async fn permission_hook(
        &self,
        scheduled: &ScheduledCall,
        need: &Need,
    ) -> Option<PermissionDecision> {
        let mut is_allowed = false;
        for adapter in self.hooks().at(HookPoint::Permission) {
            let call = scheduled.hooked.clone().unwrap_or_else(|| scheduled.as_made(&scheduled.made.tool));
            let (message, is_ordinary) = (&scheduled.host.reference.message_id, is_ordinary(&self.policy(), need));
            let (session, query) =
                (self.call_session(scheduled), PermissionQuery { message, call: &call, need, is_ordinary });
            match self.abort.run_until_cancelled(adapter.permission(&session, &query)).await {
                None => return Some(PermissionDecision::Withdrawn),
                Some(Ok(action)) => is_allowed |= action == PermissionAction::Allow,
                Some(Err(cause)) => {
                    let outcome = ToolOutcome::new(ToolStatus::Failed, format!("This call was not run: {cause}"));
                    return Some(PermissionDecision::Deny(outcome));
                }
            }
        }
        (is_allowed && !matches!(need.scope, RuleScope::Always)).then_some(PermissionDecision::Allow)
    }
}

fn without_output(mut result: ToolResult) -> ToolResult {
    result.metadata.retain(|key, _| matches!(key.as_str(), "exit" | "interrupted"));
    ToolResult { output: UNSEEN_OUTPUT.to_owned(), attachments: Vec::new(), ..result }
}
