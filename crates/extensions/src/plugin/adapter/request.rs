//! The plugin hooks around a request to the model.

use std::collections::BTreeMap;

use cairn_kernel::model::ToolDefinition;
use cairn_protocol::{Model, Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::hooks::{AnswerText, Compaction, HookSession, RequestInfo, RequestSettings};
use crate::plugin::{Plugins, hook};

#[derive(Serialize, Deserialize)]
struct System {
    system: Vec<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<u64>,
    max_output_tokens: Option<u64>,
    options: Object,
}

#[derive(Serialize, Deserialize)]
struct Headers {
    headers: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct PluginToolDefinition {
    description: String,
    parameters: Object,
}

#[derive(Serialize, Deserialize)]
struct Words {
    text: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Compacting {
    context: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Continuation {
    enabled: bool,
}

fn request_input(session: &HookSession<'_>, info: &RequestInfo<'_>) -> Value {
    // opencode passes the provider itself, while its types describe an object that has the provider under `info`.
    let mut provider = json!(info.provider);
    provider["models"][&info.model.id] = json!(info.model);
    provider["info"] = provider.clone();
    json!({
        "sessionID": session.id, "agent": if info.is_summary { "compaction" } else { session.agent.as_str() },
        "model": info.model, "provider": provider, "message": info.prompt,
    })
}

pub(super) async fn after_compaction(
    plugins: &Plugins,
    session: &HookSession<'_>,
    info: &RequestInfo<'_>,
    overflow: bool,
) -> bool {
    let mut input = request_input(session, info);
    input["overflow"] = overflow.into();
    plugins.change(hook::AUTOCONTINUE, &input, Continuation { enabled: true }).await.enabled
}

pub(super) async fn system_prompt(plugins: &Plugins, session: &HookSession<'_>, model: &Model, system: &mut String) {
    let input = json!({ "sessionID": session.id, "model": model });
    *system = plugins.change(hook::SYSTEM, &input, System { system: vec![system.clone()] }).await.system.join("\n\n");
}

pub(super) async fn settings(
    plugins: &Plugins,
    session: &HookSession<'_>,
    info: &RequestInfo<'_>,
    settings: &mut RequestSettings,
) {
    let input = request_input(session, info);
    let RequestSettings { temperature, top_p, top_k, max_output, options, headers } = std::mem::take(settings);
    let params = Params { temperature, top_p, top_k, max_output_tokens: max_output, options };
    let Params { temperature, top_p, top_k, max_output_tokens, options } =
        plugins.change(hook::PARAMS, &input, params).await;
    let Headers { headers } = plugins.change(hook::HEADERS, &input, Headers { headers }).await;
    *settings = RequestSettings { temperature, top_p, top_k, max_output: max_output_tokens, options, headers };
}

pub(super) async fn tool_definition(plugins: &Plugins, tool: &mut ToolDefinition) {
    let parameters = tool.parameters.as_object().cloned().unwrap_or_default();
    let definition = PluginToolDefinition { description: tool.description.clone(), parameters };
    let changed = plugins.change(hook::DEFINITION, &json!({ "toolID": tool.name }), definition).await;
    (tool.description, tool.parameters) = (changed.description, Value::from(changed.parameters).into());
}

pub(super) async fn answer_text(plugins: &Plugins, session: &HookSession<'_>, answer: &mut AnswerText) {
    let input = json!({ "sessionID": session.id, "messageID": answer.message, "partID": answer.part });
    answer.text = plugins.change(hook::TEXT, &input, Words { text: answer.text.clone() }).await.text;
}

pub(super) async fn compaction(plugins: &Plugins, session: &HookSession<'_>, compaction: &mut Compaction) {
    let input = json!({ "sessionID": session.id });
    let Compacting { context, prompt } = plugins.change(hook::COMPACTING, &input, Compacting::default()).await;
    compaction.prompt = prompt.unwrap_or_else(|| [vec![compaction.prompt.clone()], context].concat().join("\n\n"));
}
