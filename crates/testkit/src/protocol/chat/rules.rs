//! What servers of Chat Completions refuse.

use serde_json::Value;

use crate::json::{joined, list, text};
use crate::protocol::Dialect;
use crate::protocol::rules::{self, Checked, OpenCalls, ensure};
use crate::request::Request;

pub(crate) fn check(request: &Request) -> Checked {
    let (body, dialect) = (&request.body, request.dialect);
    ensure!(body["stream"] == true, "this server only streams");
    tools(request)?;
    rules::unique("tool call ids", request.calls().iter().map(|call| &call.id))?;
    let messages = list(&body["messages"]);
    ensure!(!messages.is_empty(), "messages must not be empty");
    let mut open = OpenCalls::default();
    for message in messages {
        match text(&message["role"]) {
            "tool" => {
                open.answer(text(&message["tool_call_id"]))?;
                let content = &message["content"];
                let is_text = content.is_string()
                    || content.is_array() && list(content).iter().all(|part| part["type"] == "text");
                ensure!(is_text, "a tool message can hold only text");
            }
            "assistant" => {
                open.settled()?;
                assistant(message, &mut open)?;
            }
            role @ ("system" | "developer" | "user") => {
                open.settled()?;
                ensure!(role != "developer" || dialect == Dialect::OpenAi, "unknown role \"developer\"");
                let content = &message["content"];
                let has_media = list(content).iter().any(|part| part["type"] != "text");
                ensure!(has_media || !joined(content).trim().is_empty(), "a {role} message must not be empty");
            }
            role => ensure!(false, "unknown role {role:?}"),
        }
    }
    open.settled()
}

fn tools(request: &Request) -> Checked {
    let Some(tools) = request.body.get("tools").map(list) else { return Ok(()) };
    ensure!(!tools.is_empty(), "tools must not be an empty array");
    rules::unique("tool names", request.tools())?;
    for tool in tools {
        ensure!(tool["type"] == "function", "a tool's type must be function");
        rules::name(text(&tool["function"]["name"]))?;
        rules::schema_root(&tool["function"]["parameters"])?;
        rules::arrays_have_items(&tool["function"]["parameters"])?;
    }
    Ok(())
}

fn assistant<'a>(message: &'a Value, open: &mut OpenCalls<'a>) -> Checked {
    let calls = list(&message["tool_calls"]);
    ensure!(message.get("tool_calls").is_none() || !calls.is_empty(), "tool_calls must not be an empty array");
    let speaks = !joined(&message["content"]).trim().is_empty();
    ensure!(speaks || !calls.is_empty(), "an assistant message must have either content or tool_calls");
    for call in calls {
        ensure!(!text(&call["id"]).is_empty(), "a tool call must have an id");
        rules::name(text(&call["function"]["name"]))?;
        let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
        ensure!(arguments.is_ok_and(|value| value.is_object()), "a call's arguments must be a JSON object in a string");
        open.open(text(&call["id"]));
    }
    Ok(())
}
