//! Tool calls as editors show them.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    self as acp, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use cairn_protocol::{MessageId, ToolPart};
use cairn_render::diff::{FilePatch, Hunk, RowKind};
use cairn_render::document::backticks;
use cairn_render::tool::{self, Body, Kind, Status};

use super::folder::EditorFolder;

/// The editor's id for a call. It includes the message, since some providers reuse call ids in every answer.
pub(super) fn id(message: &MessageId, call: &str) -> acp::ToolCallId {
    acp::ToolCallId::new(format!("{message}/{call}"))
}

pub(super) fn describe(id: acp::ToolCallId, call: &ToolPart, folder: &EditorFolder) -> acp::ToolCall {
    let summary = tool::summarize(call, &folder.directory().to_string_lossy());
    let title = match (summary.kind, &summary.outcome) {
        // Editors show the title of such a call as its command line.
        (Kind::Shell, _) if !summary.subject.is_empty() => summary.subject.clone(),
        (Kind::Read | Kind::Search, Some(outcome)) => format!("{} {} ({outcome})", summary.verb, summary.subject),
        _ => format!("{} {}", summary.verb, summary.subject).trim_end().to_owned(),
    };
    let kind = match summary.kind {
        Kind::Read => ToolKind::Read,
        Kind::Search => ToolKind::Search,
        Kind::Edit => ToolKind::Edit,
        Kind::Shell => ToolKind::Execute,
        Kind::Web => ToolKind::Fetch,
        Kind::Task | Kind::Todo => ToolKind::Think,
        Kind::Question | Kind::Other => ToolKind::Other,
    };
    // A question is put in the conversation and then dismissed, which is no failure.
    let was_asked = summary.kind == Kind::Question && summary.status == Status::Rejected;
    let status = match summary.status {
        Status::Pending => ToolCallStatus::Pending,
        Status::Running => ToolCallStatus::InProgress,
        Status::Done | Status::InBackground | Status::Stopped => ToolCallStatus::Completed,
        _ if was_asked => ToolCallStatus::Completed,
        _ => ToolCallStatus::Failed,
    };

    let input = tool::input(call);
    let named = input["filePath"].as_str().map(|path| folder.directory().join(path));
    let line = input["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
    let mut locations = Vec::from_iter(named.clone().map(|path| ToolCallLocation::new(path).line(line)));
    let mut content = Vec::new();
    match tool::body(call) {
        Body::Diff(patches) => (content, locations) = changes(&patches, named.as_deref(), folder),
        Body::Output(text) if summary.kind == Kind::Task => content.push(text.into()),
        Body::Output(text) => content.push(fenced(&text).into()),
        Body::Answers(answers) => {
            content.extend(answers.into_iter().map(|(question, answer)| format!("{question} {answer}").into()));
        }
        Body::None | Body::Todos(_) => {}
    }
    content.extend(summary.note.map(|note| format!("This call was {note}.").into()));
    content.extend(tool::error(call).filter(|_| !was_asked).map(|error| fenced(&error).into()));
    let raw_input = input.is_object().then(|| input.clone());
    acp::ToolCall::new(id, title).kind(kind).status(status).content(content).locations(locations).raw_input(raw_input)
}

/// A diff for each hunk, and each file's first changed line. `named` is the file of a call that can change only one.
pub(super) fn changes(
    patches: &[FilePatch],
    named: Option<&Path>,
    folder: &EditorFolder,
) -> (Vec<ToolCallContent>, Vec<ToolCallLocation>) {
    let (mut diffs, mut locations) = (Vec::new(), Vec::new());
    for patch in patches {
        let path = named.map_or_else(|| folder.worktree.join(&patch.path), Path::to_owned);
        for hunk in &patch.hunks {
            let old = Some(side(hunk, RowKind::Added)).filter(|old| !old.is_empty());
            diffs.push(acp::Diff::new(path.clone(), side(hunk, RowKind::Removed)).old_text(old).into());
        }
        let rows = patch.hunks.iter().flat_map(|hunk| &hunk.rows);
        let line = rows.skip_while(|row| row.kind == RowKind::Context).find_map(|row| row.new_number);
        locations.push(ToolCallLocation::new(path).line(line));
    }
    (diffs, locations)
}

fn side(hunk: &Hunk, without: RowKind) -> String {
    hunk.rows.iter().filter(|row| row.kind != without).flat_map(|row| [row.text.as_str(), "\n"]).collect()
}

/// Puts `text` in a code fence that it cannot close, since editors render content as Markdown.
pub(super) fn fenced(text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}\n{text}\n{fence}")
}

/// The fields that changed. Only those are sent, since a running command is reported again whenever it prints.
pub(super) fn difference(before: &acp::ToolCall, now: &acp::ToolCall) -> Option<ToolCallUpdateFields> {
    fn changed<T: Clone + PartialEq>(before: &T, now: &T) -> Option<T> {
        (before != now).then(|| now.clone())
    }
    (before != now).then(|| {
        ToolCallUpdateFields::new()
            .status(now.status)
            .title(changed(&before.title, &now.title))
            .content(changed(&before.content, &now.content))
            .locations(changed(&before.locations, &now.locations))
            .raw_input(changed(&before.raw_input, &now.raw_input).flatten())
    })
}
