//! A finished tool call, told in one line.

use cairn_protocol::{Object, ToolPart, ToolState};
use serde_json::Value;

use crate::output::Style;
use crate::text::one_line;

/// The argument that says most about a call, in order of preference.
const SUBJECTS: [&str; 7] = ["command", "pattern", "url", "query", "filePath", "description", "name"];
const WIDEST_SUBJECT: usize = 120;
const WIDEST_ERROR: usize = 200;

pub(super) fn tool_line(call: &ToolPart) -> Option<String> {
    let name = one_line(&call.tool, WIDEST_SUBJECT);
    let argument = SUBJECTS.iter().find_map(|&key| Some((key, call.state.input().get(key)?.as_str()?)));
    let (mark, subject, result) = match &call.state {
        ToolState::Pending { .. } | ToolState::Running { .. } => return None,
        ToolState::Completed { title, metadata, .. } => {
            // The title has a file's path in its short form.
            let argument = argument.filter(|(key, _)| *key != "filePath" || title.is_empty());
            (Style::Cyan.paint("•"), argument.map_or(title.as_str(), |(_, value)| value), summary(metadata))
        }
        ToolState::Error { error, .. } => {
            let first_line = error.trim_start().lines().next().unwrap_or_default();
            (Style::Red.paint("✗"), argument.map_or("", |(_, value)| value), Some(one_line(first_line, WIDEST_ERROR)))
        }
    };
    let mut words = vec![mark, name];
    words.extend((!subject.is_empty()).then(|| one_line(subject, WIDEST_SUBJECT)));
    words.extend(result.map(|result| Style::Dim.paint(&format!("({result})"))));
    Some(words.join(" ") + "\n")
}

fn summary(metadata: &Object) -> Option<String> {
    let number = |key: &str| metadata.get(key).and_then(Value::as_i64);
    if let Some(code) = number("exit").filter(|&code| code != 0) {
        return Some(format!("exit {code}"));
    }
    if metadata.get("exit").is_some_and(Value::is_null) {
        return Some("did not finish".to_owned());
    }
    if let Some(count) = number("matches").or_else(|| number("count")) {
        return Some(format!("{count} found"));
    }
    let changed = |key: &str| metadata.get("filediff")?.get(key)?.as_u64();
    Some(format!("+{} -{}", changed("additions")?, changed("deletions")?))
}
