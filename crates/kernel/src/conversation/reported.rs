//! Reads file diffs from a turn's messages. An imported turn has no other source of diffs, because the saved contents
//! of its files stayed on the machine where it ran.

use cairn_protocol::{FileDiff, FileStatus, Message, PartBody, ToolPart, ToolState};
use serde_json::Value;

use crate::{MessageRecord, Role, State};

/// The diffs of `turn`, which is all the messages of a turn or some of them, with one diff for each file.
///
/// The prompt's summary is preferred to the calls, because it also covers what commands changed. In an export the
/// summary comes before the calls that it describes, so there it is used only if the turn `is_whole`.
pub fn reported_diffs(state: &State, turn: &[&MessageRecord], is_whole: bool) -> Vec<FileDiff> {
    let (mut summary, mut edits) = (Vec::new(), Vec::new());
    for entry in turn {
        let Some(message) = super::message(state, entry) else { continue };
        match message.info {
            Message::User(prompt) if is_whole || !matches!(entry.role, Role::Imported { .. }) => {
                summary.extend(prompt.summary.unwrap_or_default().diffs);
            }
            Message::User(_) => {}
            Message::Assistant(answer) => {
                for part in &message.parts {
                    let PartBody::Tool(call) = &part.body else { continue };
                    edits.extend(call_diffs(call, &answer.path.root));
                }
            }
        }
    }
    let edits = join_diffs(edits);
    if summary.is_empty() {
        return edits;
    }
    for file in summary.iter_mut().filter(|file| file.patch.is_empty()) {
        file.patch.extend(edits.iter().find(|edit| edit.file == file.file).map(|edit| edit.patch.as_str()));
    }
    summary
}

/// Returns one diff for each file, sorted by path. A file's patches follow each other in the order in which they came.
pub fn join_diffs(mut diffs: Vec<FileDiff>) -> Vec<FileDiff> {
    diffs.sort_by(|one, other| one.file.cmp(&other.file));
    diffs.dedup_by(|later, first| {
        let is_same_file = later.file == first.file;
        if is_same_file {
            first.patch += &later.patch;
            first.additions = first.additions.saturating_add(later.additions);
            first.deletions = first.deletions.saturating_add(later.deletions);
            if later.status == FileStatus::Deleted || first.status == FileStatus::Deleted {
                first.status = later.status;
            }
        }
        is_same_file
    });
    diffs
}

fn call_diffs(call: &ToolPart, worktree: &str) -> Vec<FileDiff> {
    let ToolState::Completed { input, title, metadata, .. } = &call.state else { return Vec::new() };
    let input = call.state.changed_input().unwrap_or(input);
    let noted = |key: &str| metadata.get(key).unwrap_or(&Value::Null);
    match call.tool.as_str() {
        "edit" | "multiedit" | "write" => {
            let given = input["filePath"].as_str().unwrap_or_default();
            let relative = given.strip_prefix(worktree).and_then(|rest| rest.strip_prefix('/')).unwrap_or(given);
            // A write may have no diff, since that would only repeat its argument.
            let patch = noted("diff").as_str().map(str::to_owned).or_else(|| input["content"].as_str().map(all_added));
            let status = if noted("exists") == false { FileStatus::Added } else { FileStatus::Modified };
            vec![diff(if title.is_empty() { relative } else { title }, &patch.unwrap_or_default(), status)]
        }
        "apply_patch" | "patch" => {
            let files = noted("files").as_array().into_iter().flatten().filter_map(|file| {
                let status = match file["type"].as_str() {
                    Some("add") => FileStatus::Added,
                    Some("delete") => FileStatus::Deleted,
                    _ => FileStatus::Modified,
                };
                let patch = file["patch"].as_str().or(file["diff"].as_str()).unwrap_or_default();
                Some(diff(file["relativePath"].as_str()?, patch, status))
            });
            files.collect()
        }
        _ => Vec::new(),
    }
}

fn all_added(content: &str) -> String {
    let lines: String = content.lines().flat_map(|line| ["+", line, "\n"]).collect();
    format!("@@ -0,0 +1,{} @@\n{lines}", content.lines().count())
}

/// The patch gets a new header, because its own has the path on the other machine.
fn diff(file: &str, patch: &str, status: FileStatus) -> FileDiff {
    let hunks: Vec<_> = patch.split_terminator('\n').skip_while(|line| !line.starts_with("@@")).collect();
    let count = |sign| hunks.iter().filter(|line| line.starts_with(sign)).count() as u64;
    let side = |prefix, absent| if status == absent { "/dev/null".to_owned() } else { format!("{prefix}/{file}") };
    let (old, new) = (side("a", FileStatus::Added), side("b", FileStatus::Deleted));
    let patch = if hunks.is_empty() { String::new() } else { format!("--- {old}\n+++ {new}\n{}\n", hunks.join("\n")) };
    FileDiff { file: file.to_owned(), patch, additions: count('+'), deletions: count('-'), status }
}
