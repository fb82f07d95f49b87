//! The words with which a permission is asked for.

use cairn_protocol::PermissionRequest;

use crate::text::{exact, visible};

pub const NONE_SAVED: &str = "Nothing has been allowed with \"always\" in this project.";

pub fn question(request: &PermissionRequest) -> String {
    let question = match request.permission.as_str() {
        "bash" => "Run this command?",
        "edit" => "Make this change?",
        "read" => "Read this file?",
        "webfetch" => "Fetch this address?",
        "task" => "Start this subagent?",
        "external_directory" => "Reach outside the project?",
        "doom_loop" => "Repeat the same call again?",
        "irreversible" => "Make a change that cannot be undone?",
        "protected" => "Change what runs outside the sandbox?",
        "publish" => "Publish, deploy or delete for good?",
        "sandbox" if request.patterns == ["none"] => "Run commands without the full sandbox?",
        "sandbox" => "Open this in the sandbox?",
        "unsandboxed" => "Run this outside the sandbox?",
        other => return format!("Allow {}?", exact(other)),
    };
    question.to_owned()
}

/// Why Cairn asks, unless it is only because a rule says so.
pub fn reason(request: &PermissionRequest) -> Option<String> {
    request.metadata.get("reason")?.as_str().map(|reason| visible(reason).into_owned())
}
