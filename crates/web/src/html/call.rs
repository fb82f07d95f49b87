//! Renders tool calls.

use cairn_protocol::{FilePart, Part, PartBody, PartId, Todo, ToolPart, ToolState};
use cairn_render::figures::{counted, duration};
use cairn_render::fold;
use cairn_render::text::{one_line, visible};
use cairn_render::tool::{self, Body, Kind, Status, Summary};
use cairn_share::WITHHELD;
use maud::{Markup, html};

use super::{RenderOptions, code, diff, prose};

/// A longer diff or output starts folded.
const MOST_OPEN_ROWS: usize = 60;
const MOST_OPEN_LINES: usize = 12;
const MOST_READ_LINES: usize = 100;
const MOST_OUTPUT_LINES: usize = 2500;
/// A longer command may not fit its line, and is repeated in full.
const LONGEST_INLINE_COMMAND: usize = 32;

pub(super) fn call(id: &PartId, call: &ToolPart, options: RenderOptions) -> Markup {
    let (summary, body, error) = (tool::summarize(call, options.directory), tool::body(call), tool::error(call));
    if is_withheld(call) {
        let note = "The text of this call is withheld, because it names a credential file.";
        let subject = if summary.subject.contains(WITHHELD) { String::new() } else { summary.subject.clone() };
        return html! { div.call { div.line { (line(&Summary { subject, outcome: None, ..summary })) } p.cut { (note) } } };
    }
    let is_open = summary.status == Status::Failed
        || match &body {
            Body::Diff(files) => files.iter().flat_map(|file| file.rows()).count() <= MOST_OPEN_ROWS,
            Body::Output(text) if tool::shows_command_output(call) => {
                summary.status == Status::Running || text.lines().count() <= MOST_OPEN_LINES
            }
            Body::Todos(_) | Body::Answers(_) => true,
            Body::Output(_) | Body::None => false,
        };
    let command = tool::input(call)["command"].as_str().filter(|_| summary.kind == Kind::Shell);
    let command = command.filter(|command| command.len() > LONGEST_INLINE_COMMAND || command.contains('\n'));
    let inside = html! {
        @if let Some(command) = command { (code::block("bash", &visible(command))) }
        (self::body(&body, &summary, options))
        @if let Some(error) = error { pre.output.failure { (error) } }
        @if let ToolState::Completed { attachments, .. } = &call.state {
            @for part in attachments { @if let PartBody::File(file) = &part.body { (attachment(file)) } }
        }
    };
    html! {
        @if inside.0.is_empty() {
            div.call { div.line { (line(&summary)) } }
        } @else {
            details.call data-fold=(id) open[is_open] { summary.line { (line(&summary)) } div.inside { (inside) } }
        }
        @if let Some(child) = &summary.child { a.subagent href=(options.link_to(child)) { "Open the subagent" } }
        @if let Some(job) = tool::job(call).filter(|_| options.opens_jobs) {
            button.open-job type="button" data-job=(job) { "Open the job" }
        }
    }
}

/// Whether a share or an export withheld the call's text. The files that it changed are still listed.
fn is_withheld(call: &ToolPart) -> bool {
    match &call.state {
        ToolState::Completed { metadata, .. } | ToolState::Error { metadata, .. } => metadata.contains_key("withheld"),
        _ => false,
    }
}

/// A run of reads and searches, as one line.
pub(super) fn lookups(parts: &[&Part], options: RenderOptions) -> Markup {
    let calls = || parts.iter().filter_map(|part| Some((&part.id, tool::as_call(part)?)));
    let is_done = calls().all(|(_, call)| tool::status(call) == Status::Done);
    html! {
        details.call.lookups data-fold=[parts.first().map(|first| format!("run-{}", first.id))] {
            summary.line {
                (mark(if is_done { Status::Done } else { Status::Running }))
                span.verb { (fold::describe(calls().map(|(_, call)| call))) }
            }
            @for (id, it) in calls() { (call(id, it, options)) }
        }
    }
}

fn line(summary: &Summary) -> Markup {
    html! {
        (mark(summary.status))
        span.verb { (summary.verb) }
        span.subject title=[&summary.intent] {
            @if matches!(summary.kind, Kind::Read | Kind::Edit) { (super::path(&summary.subject)) } @else { (summary.subject) }
        }
        @if let Some(note) = summary.note { span.outcome { (note) } }
        @if let Some(outcome) = &summary.outcome { span.outcome { (outcome) } }
        @if let Some(millis) = summary.duration.filter(|millis| *millis >= 1000) { span.outcome { (duration(millis)) } }
    }
}

fn mark(status: Status) -> Markup {
    let word = match status {
        Status::Pending => "waiting",
        Status::Running => "running",
        Status::InBackground => "background",
        Status::Done => "done",
        Status::Failed => "failed",
        Status::Stopped => "stopped",
        Status::Rejected => "refused",
        Status::Interrupted => "interrupted",
    };
    html! { span.mark data-status=(word) role="img" aria-label=(word) {} }
}

fn body(body: &Body, summary: &Summary, options: RenderOptions) -> Markup {
    html! {
        @match body {
            Body::None => {},
            Body::Diff(files) => @for file in files {
                @if files.len() > 1 { p.path { (file.name(options.directory)) } }
                (diff::diff(file, diff::MOST_ROWS))
            },
            Body::Output(text) if summary.kind == Kind::Task => (prose::prose(text)),
            Body::Output(text) => (output(text, summary)),
            Body::Todos(items) => (todos(items)),
            Body::Answers(answers) => dl.answers { @for (asked, answer) in answers { dt { (asked) } dd { (answer) } } },
        }
    }
}

fn output(text: &str, summary: &Summary) -> Markup {
    let lines: Vec<&str> = text.lines().collect();
    let (shown, hidden) = match (summary.status, summary.kind) {
        (Status::Running, _) => (&lines[lines.len().saturating_sub(MOST_OPEN_LINES)..], &[][..]),
        (_, Kind::Read) => lines.split_at(lines.len().min(MOST_READ_LINES)),
        _ => lines.split_at(lines.len().min(MOST_OUTPUT_LINES)),
    };
    html! {
        pre.output { (shown.join("\n")) }
        @if !hidden.is_empty() { p.cut { (counted(hidden.len(), "more line")) " not shown" } }
    }
}

fn todos(todos: &[Todo]) -> Markup {
    html! {
        ul.todos {
            @for todo in todos {
                li data-todo=(todo.status) { span.unseen { (todo.status) ": " } (one_line(&todo.content)) }
            }
        }
    }
}

/// Shows an image only if it is embedded in the log, and in a format that cannot hold a script.
pub(super) fn attachment(file: &FilePart) -> Markup {
    let name = one_line(file.filename.as_ref().unwrap_or(&file.mime));
    let kind = file.url.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,")).map(|it| it.0);
    html! {
        @if matches!(kind, Some("png" | "jpeg" | "gif" | "webp")) { img.picture src=(&*file.url) alt=(name); }
        @else { span.badge { (name) } }
    }
}
