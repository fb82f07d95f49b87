//! Reads what a hook decided from its exit code and its output.

use cairn_config::HookEvent;
use cairn_protocol::Object;
use serde::Deserialize;
use serde_json::Value;

use super::process::{Exited, LARGEST_OUTPUT};
use crate::hooks::CallPermission;

const BLOCKING_CODE: i32 = 2;
/// Of each text that is passed on to the model or the user, in bytes.
const LONGEST_TEXT: usize = 10_000;
/// Follows a colon in a sentence about the hook.
const NO_REASON: &str = "it gave no reason";
/// Stands by itself, beside a permission request.
const NO_REASON_TO_ASK: &str = "A hook asks about this call, and gave no reason.";

#[derive(Default)]
pub(super) struct Answer {
    /// Why it blocks. For `Stop`, why the agent must go on.
    pub(super) block: Option<String>,
    pub(super) failure: Option<String>,
    /// Why the turn must end.
    pub(super) end_turn: Option<String>,
    pub(super) permission: Option<CallPermission>,
    pub(super) new_input: Option<Object>,
    pub(super) new_output: Option<Value>,
    /// For the model.
    pub(super) context: Option<String>,
    /// For the user.
    pub(super) message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Object>,
    updated_tool_output: Option<Value>,
    #[serde(rename = "updatedMCPToolOutput")]
    updated_mcp_tool_output: Option<Value>,
    decision: Option<PermissionAnswer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PermissionAnswer {
    behavior: Decision,
    message: Option<String>,
    interrupt: Option<bool>,
    updated_input: Option<Object>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

impl Answer {
    pub(super) fn failed(cause: &str) -> Self {
        Self { failure: text(cause), ..Self::default() }
    }

    pub(super) fn read(event: HookEvent, exited: &Exited) -> Self {
        let Exited { code, stdout, stderr, is_cut } = exited;
        let answer = match serde_json::from_str::<Printed>(stdout) {
            _ if *is_cut => Self::failed(&format!("it printed more than {} MB", LARGEST_OUTPUT >> 20)),
            Ok(printed) if stdout.starts_with('{') => Self::from_json(event, printed),
            Err(error) if stdout.starts_with('{') && stdout.ends_with('}') => {
                Self::failed(&format!("its output is not the JSON of a hook: {error}"))
            }
            _ if matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit) => {
                Self { context: text(stdout), ..Self::default() }
            }
            _ => Self::default(),
        };
        // A hook that does not exit with 0 can still refuse something, but it cannot allow or change anything.
        let refusal = Self { block: answer.block.clone(), end_turn: answer.end_turn.clone(), ..Self::default() };
        match *code {
            0 => answer,
            BLOCKING_CODE if can_block(event) && event != HookEvent::PermissionRequest => {
                Self { block: refusal.block.clone().or(text(stderr)).or(text(NO_REASON)), ..refusal }
            }
            code => {
                let words = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
                Self { failure: text(&format!("it exited with status {code}{words}")), ..refusal }
            }
        }
    }

    fn from_json(event: HookEvent, printed: Printed) -> Self {
        let specific = printed.hook_specific_output.unwrap_or_default();
        let mut end_turn = (printed.r#continue == Some(false)).then_some(printed.stop_reason);
        let (decision, reason, new_input) = match (event, specific.decision) {
            (HookEvent::PreToolUse, _) => (
                specific.permission_decision.or(printed.decision),
                specific.permission_decision_reason.or(printed.reason),
                specific.updated_input,
            ),
            (HookEvent::PermissionRequest, Some(answer)) => {
                if answer.behavior == Decision::Deny && answer.interrupt == Some(true) {
                    end_turn = Some(answer.message.clone());
                }
                (Some(answer.behavior), answer.message, answer.updated_input)
            }
            _ => (printed.decision.filter(|decision| *decision == Decision::Deny), printed.reason, None),
        };
        let or_no_reason = |reason: Option<String>| reason.as_deref().and_then(text).unwrap_or(NO_REASON.to_owned());
        Self {
            block: (decision == Some(Decision::Deny) && can_block(event)).then(|| or_no_reason(reason.clone())),
            failure: None,
            end_turn: end_turn.filter(|_| can_block(event)).map(or_no_reason),
            permission: match decision {
                Some(Decision::Allow) => Some(CallPermission::Allow),
                Some(Decision::Ask) => {
                    let reason = reason.as_deref().and_then(text).unwrap_or(NO_REASON_TO_ASK.to_owned());
                    Some(CallPermission::Ask { reason })
                }
                Some(Decision::Deny) | None => None,
            },
            new_input,
            new_output: specific.updated_tool_output.or(specific.updated_mcp_tool_output),
            context: specific.additional_context.as_deref().and_then(text),
            message: printed.system_message.as_deref().and_then(text),
        }
    }

    /// Why the prompt or call must not go ahead.
    pub(super) fn refusal(&self) -> Option<&str> {
        self.block.as_deref().or(self.end_turn.as_deref())
    }
}

fn can_block(event: HookEvent) -> bool {
    !matches!(event, HookEvent::SessionStart | HookEvent::Notification | HookEvent::PreCompact | HookEvent::SessionEnd)
}

/// `None` if it is blank.
fn text(whole: &str) -> Option<String> {
    let whole = whole.trim();
    let kept = &whole[..whole.floor_char_boundary(LONGEST_TEXT)];
    (!kept.is_empty()).then(|| if kept.len() < whole.len() { format!("{kept} [cut]") } else { kept.to_owned() })
}
