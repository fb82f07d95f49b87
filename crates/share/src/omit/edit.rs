//! Removes from an event the content that a share must not hold.

use cairn_kernel::Fact;
use cairn_kernel::fact::{Input, TextBlock, ToolCall};
use serde_json::Value;

const PLAIN_TITLE: &str = "Session";

pub(super) fn blank(fact: &mut Fact) {
    match fact {
        Fact::PromptPart(input) => {
            **input = Input::Text { text: "".into(), synthetic: true, ignored: true, metadata: None };
        }
        Fact::PartImported(part) => {
            let fields = [("type", Value::from("text")), ("text", "".into()), ("ignored", true.into())];
            *part = fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        }
        Fact::Said(TextBlock { index, .. })
        | Fact::Thought(TextBlock { index, .. })
        | Fact::ToolCalled(ToolCall { index, .. }) => {
            *fact = Fact::Said(TextBlock { index: *index, text: "".into(), span: [0, 0], opaque: None });
        }
        _ => {}
    }
}

pub(super) fn trim(fact: &mut Fact) {
    match fact {
        Fact::SessionCreated(creation) => {
            PLAIN_TITLE.clone_into(&mut creation.title);
            creation.imported.iter_mut().for_each(|imported| drop(imported.remove("title")));
        }
        Fact::SessionChanged(change) => change.title = None,
        Fact::PromptQueued(prompt) => {
            prompt.direct.iter_mut().for_each(|call| call.arguments = "{}".into());
            prompt.command = None;
            prompt.until.iter_mut().for_each(String::clear);
        }
        // opencode keeps a turn's title and diffs with its prompt.
        Fact::MessageImported(imported) => {
            imported.info.retain(|key, value| key != "command" && (key != "summary" || !value.is_object()));
        }
        Fact::ToolCalled(call) => call.intent = None,
        Fact::Reverted(revert) => revert.todos.clear(),
        _ => {}
    }
}

/// Applies to every event. These fields describe several turns at once, and any of those may be left out.
pub(super) fn remove_undo_details(fact: &mut Fact) {
    match fact {
        Fact::SessionCreated(creation) => {
            for imported in creation.imported.iter_mut() {
                imported.retain(|key, _| !matches!(key.as_str(), "revert" | "summary" | "share"));
            }
        }
        Fact::Reverted(revert) => (revert.diff, revert.left, revert.found_back) = Default::default(),
        Fact::Unreverted { plan, left } => (*plan, *left) = Default::default(),
        Fact::FilesRestored { left, .. } => left.clear(),
        _ => {}
    }
}
