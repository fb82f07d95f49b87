//! Groups consecutive read and search calls, so that a client can show them as one line.

use std::collections::BTreeSet;

use cairn_protocol::{AssistantMessage, Part, PartBody, ToolPart};

use crate::figures::counted;
use crate::tool::{self, Kind, Status};

#[derive(Clone, Debug, PartialEq)]
pub enum Folded<'a> {
    Part(&'a Part),
    /// Two or more reads and searches with no visible part between them.
    Lookups(Vec<&'a Part>),
}

/// Also drops invisible parts. Pass the parts of a whole turn, because a group often spans several steps.
pub fn fold<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Vec<Folded<'a>> {
    let mut folded: Vec<Folded> = Vec::new();
    for part in parts.into_iter().filter(|part| is_shown(part)) {
        match folded.last_mut() {
            Some(Folded::Lookups(run)) if is_lookup(part) => run.push(part),
            Some(last @ &mut Folded::Part(first)) if is_lookup(first) && is_lookup(part) => {
                *last = Folded::Lookups(vec![first, part]);
            }
            _ => folded.push(Folded::Part(part)),
        }
    }
    folded
}

/// Whether the part is visible in the conversation.
pub fn is_shown(part: &Part) -> bool {
    match &part.body {
        PartBody::Text(text) => !text.synthetic && !text.text.trim().is_empty(),
        PartBody::Reasoning(reasoning) => !reasoning.text.trim().is_empty(),
        PartBody::Tool(_) | PartBody::File(_) | PartBody::Subtask(_) | PartBody::Compaction { .. } => true,
        _ => false,
    }
}

/// A warning for a turn's last answer if it is cut off or empty, although it has no error.
pub fn incomplete_note(answer: &AssistantMessage, parts: &[Part]) -> Option<&'static str> {
    let is_content = |part: &Part| is_shown(part) && !matches!(part.body, PartBody::Reasoning(_));
    match answer.finish.as_deref() {
        _ if answer.error.is_some() => None,
        Some("length") => Some("cut off at the output limit"),
        _ => (!parts.iter().any(is_content)).then_some("empty answer"),
    }
}

/// Whether the part is a read or search that can be grouped. A call that went wrong, or that a hook changed, is always
/// shown alone.
pub fn is_lookup(part: &Part) -> bool {
    let PartBody::Tool(call) = &part.body else { return false };
    matches!(tool::kind(call), Kind::Read | Kind::Search)
        && matches!(tool::status(call), Status::Pending | Status::Running | Status::Done)
        && call.state.changed_input().is_none()
}

/// `Read 3 files, 2 searches`.
pub fn describe<'a>(calls: impl IntoIterator<Item = &'a ToolPart>) -> String {
    let mut files = BTreeSet::new();
    let mut searches = 0;
    for call in calls {
        match tool::kind(call) {
            Kind::Read => _ = files.insert(tool::input(call)["filePath"].as_str().unwrap_or(&call.call_id)),
            _ => searches += 1,
        }
    }
    match (files.len(), searches) {
        (files, 0) => format!("Read {}", counted(files, "file")),
        (0, searches) => format!("Ran {}", counted(searches, "search")),
        (files, searches) => format!("Read {}, ran {}", counted(files, "file"), counted(searches, "search")),
    }
}
