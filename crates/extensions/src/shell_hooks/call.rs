//! The events around a tool call.

use std::sync::Arc;

use cairn_config::{HookEvent, ShellHook};
use cairn_protocol::{PermissionAction, PermissionRule};
use cairn_tools::inspect::simple_commands;
use cairn_tools::permission::decide;
use cairn_tools::{Status, ToolResult};
use cairn_workspace::path;
use serde_json::{Value, json};

use super::answer::Answer;
use super::names::{ClaudeCall, claude_calls, output_of};
use super::runner::Runner;
use crate::hooks::{Blocked, CallPermission, HookCall, HookSession, PermissionQuery};

const NOT_CHANGEABLE: &str = "a hook has changed its input, which this tool does not allow. Use another tool.";

pub(super) async fn before(
    runner: &Arc<Runner>,
    session: &HookSession<'_>,
    call: &mut HookCall,
) -> Result<(), Blocked> {
    let mut is_allowed = true;
    for part in claude_calls(call, &session.directory, runner.options.environment.home()) {
        let answers = raise(runner, HookEvent::PreToolUse, session, call, &part, json!({})).await;
        refuse_if_blocked(&answers)?;
        let changes = |answer: &&Answer| answer.new_input.as_ref().is_some_and(|input| part.is_changed_by(input));
        let changer = answers.iter().rfind(changes);
        if changer.and_then(|it| it.new_input.as_ref()).is_some_and(|input| !part.apply(input, &mut call.arguments)) {
            return Err(Blocked(NOT_CHANGEABLE.to_owned()));
        }
        // An approval does not cover an input that another hook has made.
        let allows = |answer: &Answer| answer.permission == Some(CallPermission::Allow);
        is_allowed &= changer.map_or_else(|| answers.iter().any(allows), allows);
        for answer in answers {
            call.context.extend(answer.context.map(|text| from_hook(&text)));
            call.permission = answer.permission.filter(|it| *it != CallPermission::Allow).or(call.permission.take());
        }
    }
    call.permission = call.permission.take().or(is_allowed.then_some(CallPermission::Allow));
    Ok(())
}

pub(super) async fn permission(
    runner: &Arc<Runner>,
    session: &HookSession<'_>,
    query: &PermissionQuery<'_>,
) -> Result<PermissionAction, Blocked> {
    let mut is_allowed = query.is_ordinary;
    for part in claude_calls(query.call, &session.directory, runner.options.environment.home()) {
        let fields = json!({ "permission": query.need.permission, "patterns": query.need.patterns });
        let answers = raise(runner, HookEvent::PermissionRequest, session, query.call, &part, fields).await;
        refuse_if_blocked(&answers)?;
        // The call is prepared already, so an approval of another input cannot be used.
        let is_changed = answers.iter().flat_map(|it| &it.new_input).any(|input| part.is_changed_by(input));
        is_allowed &= !is_changed && answers.iter().any(|answer| answer.permission == Some(CallPermission::Allow));
    }
    Ok(if is_allowed { PermissionAction::Allow } else { PermissionAction::Ask })
}

pub(super) async fn after(
    runner: &Arc<Runner>,
    session: &HookSession<'_>,
    call: &HookCall,
    result: &mut ToolResult,
) -> Vec<String> {
    let has_bad_exit = call.tool == "bash" && result.metadata.get("exit").is_some_and(|code| *code != 0);
    let has_failed = result.status != Status::Completed || has_bad_exit;
    let mut remarks = Vec::new();
    for part in parts_after(runner, session, call) {
        let (event, fields) = match has_failed {
            // A hook such as a formatter would fail on a file that is gone.
            false if part.is_deletion => continue,
            false => (HookEvent::PostToolUse, json!({ "tool_response": part.response(&result.output) })),
            true => (HookEvent::PostToolUseFailure, json!({ "error": result.output, "is_interrupt": false })),
        };
        for answer in raise(runner, event, session, call, &part, fields).await {
            if let Some(response) = &answer.new_output {
                result.output = output_of(response);
            }
            remarks.extend([answer.block, answer.context].into_iter().flatten().map(|text| from_hook(&text)));
        }
    }
    remarks
}

pub(super) fn may_change_result(runner: &Runner, session: &HookSession<'_>, call: &HookCall) -> bool {
    let parts = parts_after(runner, session, call);
    runner.hooks.iter().any(|hook| {
        matches!(hook.event, HookEvent::PostToolUse | HookEvent::PostToolUseFailure)
            && !hook.is_async
            && parts.iter().any(|part| is_chosen(runner, session, call, part, hook))
    })
}

/// The call as the hooks after it see it. For a job, a hook that does not match the call itself may match the job's
/// command.
fn parts_after(runner: &Runner, session: &HookSession<'_>, call: &HookCall) -> Vec<ClaudeCall> {
    let parts = |call: &HookCall| claude_calls(call, &session.directory, runner.options.environment.home());
    let own = parts(call);
    let mut commands = call.as_command().map(|command| parts(&command)).unwrap_or_default();
    commands.iter_mut().for_each(|command| command.other_form = own.first().cloned().map(Box::new));
    [commands, own].concat()
}

/// Marks a hook's text for the model, which would otherwise take it for the user's or a tool's.
pub(super) fn from_hook(text: &str) -> String {
    format!("{}{text}", cairn_kernel::fact::HOOK_TEXT_START)
}

pub(super) fn refuse_if_blocked(answers: &[Answer]) -> Result<(), Blocked> {
    let reasons: Vec<_> = answers.iter().filter_map(Answer::refusal).collect();
    if reasons.is_empty() {
        Ok(())
    } else {
        Err(Blocked(format!("{}{}", cairn_kernel::fact::HOOK_REFUSAL_START, reasons.join("\n"))))
    }
}

async fn raise(
    runner: &Arc<Runner>,
    event: HookEvent,
    session: &HookSession<'_>,
    call: &HookCall,
    part: &ClaudeCall,
    mut fields: Value,
) -> Vec<Answer> {
    (fields["tool_name"], fields["tool_input"]) = (json!(part.name), json!(part.input));
    fields["tool_use_id"] = json!(call.id);
    if let Some(folder) = call.arguments["workdir"].as_str().filter(|_| call.tool == "bash") {
        let folder = path::absolute(folder, &session.directory, runner.options.environment.home());
        fields["cwd"] = json!(folder.to_string_lossy());
    }
    runner.raise(event, session, fields, |hook| is_chosen(runner, session, call, part, hook)).await
}

fn is_chosen(runner: &Runner, session: &HookSession<'_>, call: &HookCall, part: &ClaudeCall, hook: &ShellHook) -> bool {
    if part.other_form.as_ref().is_some_and(|other| is_chosen(runner, session, call, other, hook)) {
        return false;
    }
    let (matcher, condition) = (&hook.matcher, hook.condition.as_ref());
    // A part that has another form is a job's command, which a matcher may list as `bash`.
    let tool = if part.other_form.is_some() { "bash" } else { &call.tool };
    // `Task` is the former name of `Agent`.
    let is_listed = matcher.lists(tool) || (part.name == "Agent" && matcher.lists("Task"));
    (is_listed || matcher.matches(&part.name)) && condition.is_none_or(|(_, it)| meets(runner, session, part, it))
}

/// Whether one of the rules of a hook's `if` matches the call. A command that cannot be analysed matches any.
fn meets(runner: &Runner, session: &HookSession<'_>, part: &ClaudeCall, rules: &[PermissionRule]) -> bool {
    let given = |key: &str| part.input.get(key).and_then(Value::as_str).unwrap_or_default();
    let values = match part.permission.as_str() {
        "bash" => match simple_commands(given("command"), &session.directory, &runner.options.environment) {
            Some(commands) => commands,
            None => return rules.iter().any(|rule| matches!(rule.permission.as_str(), "bash" | "*")),
        },
        "read" | "edit" => {
            let named = std::path::Path::new(given("file_path"));
            let paths = path::real(named).into_iter().chain([named.to_owned()]);
            paths.map(|file| path::relative(&file, &session.worktree).to_string_lossy().into_owned()).collect()
        }
        "webfetch" => Vec::from_iter(url::Url::parse(given("url")).map(String::from)),
        "task" => vec![given("subagent_type").to_owned()],
        "skill" => vec![given("skill").to_owned()],
        _ => vec![String::new()],
    };
    values.iter().any(|value| decide(rules, &part.permission, value) == PermissionAction::Deny)
}
