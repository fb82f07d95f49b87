//! The plugin hooks around a tool call. If a hook that can deny a call fails, that counts as a denial.

use std::collections::BTreeMap;
use std::path::Path;

use cairn_protocol::PermissionAction;
use cairn_tools::{Status, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::hooks::{Blocked, HookCall, HookSession, PermissionQuery};
use crate::plugin::{Plugins, hook};

#[derive(Serialize, Deserialize)]
struct ToolArguments {
    args: Value,
}

#[derive(Default, Serialize, Deserialize)]
struct Variables {
    env: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct PermissionStatus {
    status: PermissionAction,
}

pub(super) async fn before(plugins: &Plugins, session: &HookSession<'_>, call: &mut HookCall) -> Result<(), Blocked> {
    let input = json!({ "tool": call.tool, "sessionID": session.id, "callID": call.id });
    let output = ToolArguments { args: call.arguments.clone() };
    call.arguments = plugins.guard(hook::BEFORE_TOOL, &input, output).await?.args;
    Ok(())
}

pub(super) async fn shell_variables(
    plugins: &Plugins,
    session: &HookSession<'_>,
    call: &HookCall,
    directory: &Path,
) -> BTreeMap<String, String> {
    let input = json!({ "cwd": directory.to_string_lossy(), "sessionID": session.id, "callID": call.id });
    let variables = plugins.change(hook::SHELL_ENV, &input, Variables::default()).await.env;
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    variables.into_iter().map(|(name, value)| (name, text(value))).collect()
}

pub(super) async fn permission(
    plugins: &Plugins,
    session: &HookSession<'_>,
    query: &PermissionQuery<'_>,
) -> Result<PermissionAction, Blocked> {
    let (call, need) = (query.call, query.need);
    let input = json!({
        "id": call.id, "type": need.permission, "permission": need.permission,
        "pattern": need.patterns, "patterns": need.patterns, "title": need.patterns.join(", "),
        "sessionID": session.id, "messageID": query.message, "callID": call.id,
        "metadata": need.metadata, "time": { "created": session.time },
    });
    match plugins.guard(hook::PERMISSION, &input, PermissionStatus { status: PermissionAction::Ask }).await?.status {
        PermissionAction::Deny => Err(Blocked("a plugin refused permission for it.".to_owned())),
        action => Ok(action),
    }
}

/// A plugin may remove secrets from results, so a result is withheld if the hook fails.
pub(super) async fn after(
    plugins: &Plugins,
    session: &HookSession<'_>,
    call: &HookCall,
    result: &mut ToolResult,
) -> Result<(), Blocked> {
    if result.status != Status::Completed {
        return Ok(());
    }
    for call in call.as_command().iter().chain([call]) {
        let input = json!({ "tool": call.tool, "sessionID": session.id, "callID": call.id, "args": call.arguments });
        plugins.after_tool(&input, result).await?;
    }
    Ok(())
}
