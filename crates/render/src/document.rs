//! A conversation as a Markdown document.

use cairn_protocol::{Message, MessageWithParts, PartBody, Session, ToolPart, ToolState};

use crate::fold::is_shown;
use crate::text::{one_line, visible};
use crate::tool::{self, Body, Kind};

/// What the document includes besides prompts, answers and a line for each tool call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub reasoning: bool,
    /// Commands with their output, and diffs.
    pub tools: bool,
}

pub fn markdown(session: &Session, messages: &[MessageWithParts], detail: Detail) -> String {
    let mut blocks = vec![format!("# {}", one_line(&session.title))];
    let mut speaker = String::new();
    for message in messages {
        let heading = match &message.info {
            Message::User(prompt) if prompt.queued => "User (queued)".to_owned(),
            Message::User(_) => "User".to_owned(),
            Message::Assistant(answer) => format!("{} ({}/{})", answer.agent, answer.provider_id, answer.model_id),
        };
        if heading != speaker && message.parts.iter().any(is_shown) {
            blocks.push(format!("## {heading}"));
            speaker = heading;
        }
        for part in message.parts.iter().filter(|part| is_shown(part)) {
            match &part.body {
                PartBody::Text(part) => blocks.push(part.text.trim().to_owned()),
                PartBody::Reasoning(part) if detail.reasoning => blocks.push(quoted(&part.text)),
                PartBody::File(file) => {
                    blocks.push(format!("Attached: {}", code(file.filename.as_ref().unwrap_or(&file.mime))))
                }
                PartBody::Subtask(task) => blocks.push(format!("@{} {}", task.agent, task.prompt.trim())),
                PartBody::Compaction { .. } => blocks.push("*The conversation was compacted here.*".to_owned()),
                PartBody::Tool(call) => blocks.extend(call_blocks(call, &session.directory, detail)),
                _ => {}
            }
        }
        let error = message.info.as_assistant().and_then(|answer| answer.error.as_ref());
        blocks.extend(error.map(|error| quoted(error.message())));
    }
    visible(&blocks.join("\n\n")).into_owned() + "\n"
}

fn call_blocks(call: &ToolPart, directory: &str, detail: Detail) -> Vec<String> {
    let summary = tool::summarize(call, directory);
    let remarks = summary.remarks(None);
    let mut blocks = vec![format!("**{}** {}{remarks}", summary.verb, code(&summary.subject)).trim_end().to_owned()];
    if !detail.tools {
        return blocks;
    }
    let diff = if let ToolState::Completed { metadata, .. } = &call.state { metadata.get("diff") } else { None };
    match tool::body(call) {
        Body::Diff(_) if let Some(diff) = diff.and_then(|diff| diff.as_str()) => blocks.push(fenced("diff", diff)),
        Body::Diff(_) => blocks.extend(tool::input(call)["content"].as_str().map(|content| fenced("", content))),
        Body::Output(output) if summary.kind != Kind::Read => blocks.push(fenced("", &output)),
        Body::Todos(todos) => {
            let item = |done: bool, text: &str| format!("- [{}] {text}", if done { 'x' } else { ' ' });
            let items: Vec<_> = todos.iter().map(|it| item(it.status == "completed", &it.content)).collect();
            blocks.push(items.join("\n"));
        }
        Body::Answers(answers) => blocks.extend(answers.iter().map(|(asked, answer)| format!("{asked} {answer}"))),
        Body::Output(_) | Body::None => {}
    }
    blocks.extend(tool::error(call).map(|error| fenced("", &error)));
    blocks
}

fn quoted(text: &str) -> String {
    format!("> {}", text.trim().replace('\n', "\n> "))
}

fn code(text: &str) -> String {
    match backticks(text, 1) {
        _ if text.is_empty() => String::new(),
        mark if mark.len() == 1 => format!("`{text}`"),
        mark => format!("{mark} {text} {mark}"),
    }
}

fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// A run of backticks longer than any in `text`, so that the text cannot close its own fence.
pub fn backticks(text: &str, at_least: usize) -> String {
    "`".repeat(text.split(|it| it != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(at_least))
}
