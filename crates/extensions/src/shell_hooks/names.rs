//! Converts a call to Claude Code's names for tools and arguments, and a changed input back.

use std::path::Path;

use cairn_protocol::Object;
use cairn_tools::McpName;
use cairn_tools::inspect::{PatchedFile, patched_files};
use cairn_workspace::path::absolute;
use serde_json::{Value, json};

use crate::hooks::HookCall;

/// Pairs of Cairn's name and Claude Code's.
type Renames = &'static [(&'static str, &'static str)];

const FILE: Renames = &[
    ("filePath", "file_path"),
    ("oldString", "old_string"),
    ("newString", "new_string"),
    ("replaceAll", "replace_all"),
];
const TOOLS: [(&str, &str, Renames); 12] = [
    ("bash", "Bash", &[("background", "run_in_background"), ("unsandboxed", "dangerouslyDisableSandbox")]),
    ("read", "Read", FILE),
    ("write", "Write", FILE),
    ("edit", "Edit", FILE),
    ("glob", "Glob", &[]),
    ("grep", "Grep", &[("include", "glob"), ("ignoreCase", "-i"), ("limit", "head_limit")]),
    ("webfetch", "WebFetch", &[]),
    ("websearch", "WebSearch", &[]),
    ("task", "Agent", &[]),
    ("todowrite", "TodoWrite", &[]),
    ("question", "AskUserQuestion", &[]),
    ("skill", "Skill", &[("name", "skill")]),
];
/// The tool that runs an MCP tool which the model had to search for. It has that tool's input under `arguments`.
const MCP_RELAY: &str = "mcp_call";

/// A call, or a part of one, as it would be made in Claude Code.
#[derive(Clone)]
pub(super) struct ClaudeCall {
    pub(super) name: String,
    pub(super) input: Object,
    /// The permission that Cairn's rules know it by.
    pub(super) permission: String,
    /// It stands for a file that a patch deletes.
    pub(super) is_deletion: bool,
    /// Another form of the same call. A hook that matches that form does not get this one too.
    pub(super) other_form: Option<Box<ClaudeCall>>,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Builtin(Renames),
    /// A tool of an MCP server or a plugin, whose arguments are not renamed.
    Foreign,
    Relayed,
    /// One file of a patch, or text that is typed into a job.
    Part,
}

/// Hooks know neither `apply_patch` nor `job`, and must not be bypassed by them. So a patch becomes a `Write` or an
/// `Edit` for each file, and text that is typed into a job becomes a `Bash` call.
pub(super) fn claude_calls(call: &HookCall, directory: &Path, home: &Path) -> Vec<ClaudeCall> {
    let (tool, arguments) = (call.tool.as_str(), &call.arguments);
    let new = |name: &str, permission: &str, input: Value, origin| {
        let mut input = if let Value::Object(input) = input { input } else { Object::new() };
        if let Some(Value::String(path)) = input.get_mut("file_path").filter(|_| matches!(permission, "read" | "edit"))
        {
            *path = absolute(&path, directory, home).to_string_lossy().into_owned();
        }
        ClaudeCall {
            name: name.to_owned(),
            input,
            permission: permission.to_owned(),
            is_deletion: false,
            other_form: None,
            origin,
        }
    };
    let of_file = |file| match file {
        PatchedFile::Written { path, content } => {
            new("Write", "edit", json!({ "file_path": path, "content": content }), Origin::Part)
        }
        PatchedFile::Edited { path, old, new: text } => {
            new("Edit", "edit", json!({ "file_path": path, "old_string": old, "new_string": text }), Origin::Part)
        }
        PatchedFile::Deleted { path } => ClaudeCall {
            is_deletion: true,
            ..new("Write", "edit", json!({ "file_path": path, "content": "" }), Origin::Part)
        },
    };
    if let Some(McpName { server, tool: own }) = &call.mcp {
        let plain = |name: &str| name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
        let (server, own) = (plain(server), plain(own));
        let (input, origin) = match &arguments["arguments"] {
            _ if tool != MCP_RELAY => (arguments.clone(), Origin::Foreign),
            Value::String(json) => (serde_json::from_str(json).unwrap_or_default(), Origin::Relayed),
            input => (input.clone(), Origin::Relayed),
        };
        return vec![new(&format!("mcp__{server}__{own}"), &format!("{server}_{own}"), input, origin)];
    }
    let parts: Vec<_> = match (tool, arguments["patchText"].as_str(), arguments["input"].as_str()) {
        ("apply_patch", Some(patch), _) => patched_files(patch).into_iter().map(of_file).collect(),
        ("job", _, Some(typed)) if !typed.trim().is_empty() => {
            vec![new("Bash", "bash", json!({ "command": typed.trim() }), Origin::Part)]
        }
        _ => Vec::new(),
    };
    match TOOLS.iter().find(|(own, ..)| *own == tool) {
        _ if !parts.is_empty() => parts,
        Some((_, name, renames)) => {
            let fields = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            // An argument that already has Claude Code's name must not hide the one that the tool uses.
            let is_hidden = |key: &str| renames.iter().any(|(own, other)| *other == key && !arguments[*own].is_null());
            let renamed = fields.filter(|(key, _)| !is_hidden(key)).map(|(key, value)| {
                let other = renames.iter().find(|(own, _)| own == key).map(|(_, other)| *other);
                (other.unwrap_or(key).to_owned(), value.clone())
            });
            let permission = if tool == "write" { "edit" } else { tool };
            vec![new(name, permission, renamed.collect(), Origin::Builtin(renames))]
        }
        None => vec![new(tool, tool, arguments.clone(), Origin::Foreign)],
    }
}

impl ClaudeCall {
    /// Whether a hook that gives this input asks for another call.
    pub(super) fn is_changed_by(&self, input: &Object) -> bool {
        match self.origin {
            Origin::Foreign | Origin::Relayed => *input != self.input,
            Origin::Builtin(_) | Origin::Part => input.iter().any(|(key, value)| self.input.get(key) != Some(value)),
        }
    }

    /// Puts a hook's input into Cairn's `arguments`. Returns false if the call cannot be changed in that way.
    ///
    /// A built-in tool keeps the arguments that the hook leaves out, since a hook does not know some, such as `workdir`.
    pub(super) fn apply(&self, input: &Object, arguments: &mut Value) -> bool {
        match (self.origin, arguments.as_object_mut()) {
            (Origin::Builtin(renames), Some(arguments)) => {
                for (key, value) in input.iter().filter(|(key, value)| self.input.get(*key) != Some(value)) {
                    let own = renames.iter().find(|(_, other)| other == key).map(|(own, _)| *own);
                    arguments.insert(own.unwrap_or(key).to_owned(), value.clone());
                }
            }
            (Origin::Foreign, Some(arguments)) => arguments.clone_from(input),
            (Origin::Relayed, Some(arguments)) => drop(arguments.insert("arguments".to_owned(), input.clone().into())),
            (Origin::Part, _) | (_, None) => return false,
        }
        true
    }

    /// The `tool_response` of a call that gave `output`.
    pub(super) fn response(&self, output: &str) -> Value {
        match (self.name.as_str(), self.input.get("file_path")) {
            ("Bash", _) => json!({ "stdout": output, "stderr": "", "interrupted": false }),
            (name, _) if name.starts_with("mcp__") => json!([{ "type": "text", "text": output }]),
            (_, Some(path)) => json!({ "filePath": path, "success": true, "output": output }),
            (_, None) => json!({ "output": output }),
        }
    }
}

/// The text of a `tool_response` that a hook has changed.
pub(super) fn output_of(response: &Value) -> String {
    match response {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(output_of).collect::<Vec<_>>().join("\n"),
        _ => match ["stdout", "stderr", "output", "text"].map(|key| response[key].as_str()) {
            [None, None, None, None] => response.to_string(),
            texts => texts.into_iter().flatten().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"),
        },
    }
}
