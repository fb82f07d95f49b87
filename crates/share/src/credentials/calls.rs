//! Finds the calls that name a credential file, and withholds their arguments and results.

use cairn_kernel::Text;
use cairn_protocol::{Object, ToolState};
use serde_json::Value;

use super::WITHHELD;
use super::names::{holds_credentials, names_credentials};

/// The keys of a result's metadata that are not withheld.
const KEPT_METADATA: [&str; 5] = ["exit", "job", "stopped", "filepath", "exists"];

/// Whether an argument's name suggests a path. Any tool may have one, including an MCP server's or a plugin's.
fn is_path(argument: &str) -> bool {
    let argument = argument.to_ascii_lowercase();
    let argument = argument.trim_end_matches('s');
    ["path", "file", "filename", "file_name", "uri", "url", "include", "glob"].iter().any(|it| argument.ends_with(it))
}

/// `is_copy` recognises the job ids and file paths that may hold what an earlier such call read.
pub(super) fn touches_credentials(arguments: &Value, is_copy: &impl Fn(&str) -> bool) -> bool {
    touches("", arguments, is_copy)
}

fn touches(argument: &str, value: &Value, is_copy: &impl Fn(&str) -> bool) -> bool {
    match (argument, value) {
        (_, Value::Object(fields)) => fields.iter().any(|(name, value)| touches(name, value, is_copy)),
        (_, Value::Array(items)) => items.iter().any(|item| touches(argument, item, is_copy)),
        ("patchText", Value::String(patch)) => {
            let headers = patch.lines().filter_map(|line| line.trim_start().strip_prefix("*** ")?.split_once(':'));
            headers.map(|(_, path)| path.trim()).any(holds_credentials)
        }
        ("id", Value::String(job)) => is_copy(job),
        ("" | "command" | "cmd" | "script" | "args", Value::String(command)) => {
            names_credentials(command) || command.split([' ', '"', '\'', ';', '\n']).any(is_copy)
        }
        (_, Value::String(path)) if is_path(argument) => {
            holds_credentials(path) || is_copy(path) || (path.contains(['*', '{']) && names_credentials(path))
        }
        // These may hold code instead of a path, so `is_path` does not list them.
        ("source" | "src" | "from" | "destination" | "dest" | "to" | "target", Value::String(path)) => {
            holds_credentials(path) || is_copy(path)
        }
        _ => false,
    }
}

/// Arguments that were cut off, or are not valid JSON for another reason, are read as one string.
pub(super) fn parse(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_else(|_| arguments.replace("\\n", "\n").into())
}

pub(super) fn withheld_arguments(arguments: &str) -> Text {
    let mut arguments = Some(parse(arguments)).filter(Value::is_object).unwrap_or_else(|| Object::new().into());
    withhold_arguments("", &mut arguments);
    arguments.to_string().into()
}

/// Keeps paths, ids and the call's description. A command is withheld, since it may contain the lines that it writes.
fn withhold_arguments(argument: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| withhold_arguments(name, value)),
        Value::Array(items) => items.iter_mut().for_each(|item| withhold_arguments(argument, item)),
        Value::String(text) if !is_path(argument) && !matches!(argument, "description" | "id") => {
            WITHHELD.clone_into(text);
        }
        _ => {}
    }
}

pub(super) fn withhold_metadata(metadata: &mut Object) {
    metadata.retain(|key, _| KEPT_METADATA.contains(&key.as_str()));
    metadata.insert("withheld".to_owned(), true.into());
}

/// The model's arguments in the state of a tool's part, and those that a hook put in their place. Either may be null.
pub(super) fn inputs(state: &Value) -> [&Value; 2] {
    [&state["input"], &state["metadata"][ToolState::CHANGED_INPUT]]
}

/// `state` is that of a tool's part in opencode's shape, which holds the arguments and the result together.
pub(crate) fn withhold_imported_call(state: &mut Value) {
    if !inputs(state).into_iter().any(|input| touches_credentials(input, &|_| false)) {
        return;
    }
    let Value::Object(state) = state else { return };
    state.remove("attachments");
    state.entry("metadata").or_insert_with(|| Object::new().into());
    for (field, value) in state {
        match (field.as_str(), value) {
            ("input", input) => withhold_arguments("", input),
            ("metadata", Value::Object(metadata)) => withhold_metadata(metadata),
            ("title", Value::String(title)) => title.clear(),
            ("output" | "error" | "raw", Value::String(text)) => WITHHELD.clone_into(text),
            _ => {}
        }
    }
}
