//! Tool calls as lines.

use cairn_protocol::{Part, Todo, ToolPart};
use cairn_render::figures::{counted, duration};
use cairn_render::fold::describe;
use cairn_render::text::exact;
use cairn_render::tool::{self, Body, Kind, Status, Summary};
use ratatui::style::{Color, Stylize};

use super::MARGIN;
use super::diff::{diff, splits};
use super::message::{more, shorten};
use crate::action::Action;
use crate::state::{LoadedMessage, UiState};
use crate::text::{Line, Span, bold, fit, gap, hang, indent, span, wrap, wrap_code};
use crate::theme::Theme;

const DIFF_LINES: usize = 24;
const OUTPUT_LINES: usize = 6;
const COMMAND_LINES: usize = 4;
const ERROR_LINES: usize = 3;
/// The most output lines shown for an expanded call.
const MOST_OUTPUT_LINES: usize = 2000;
/// The duration of a faster call is not shown.
const NOTABLE_MILLIS: u64 = 500;

pub(super) fn call(call: &ToolPart, entry: &LoadedMessage, is_open: bool, width: usize, ui: &UiState) -> Vec<Line> {
    let theme = &ui.theme;
    let mut summary = tool::summarize(call, ui.setup.directory());
    // An intent that was taken from the text just above would only repeat it.
    if tool::input(call).get("description").is_none() && !entry.text().trim().is_empty() {
        summary.intent = None;
    }
    let (room, gutter) = (width.saturating_sub(MARGIN + 2), span("  │ ", theme.border));
    let mut lines = Vec::new();
    let mut body = Vec::new();
    if summary.kind == Kind::Shell && !summary.subject.is_empty() {
        let command = tool::input(call)["command"].as_str().unwrap_or_default();
        let command = wrap_code([span(exact(command.trim_end()), theme.text)], room.saturating_sub(2));
        // The heading has the command itself only if there is no intent, and all of it fits.
        let needed = summary.subject.len() + summary.note.map_or(0, str::len) + 24;
        if summary.intent.is_some() || command.len() > 1 || needed > width {
            body = hang(command, span("$ ", theme.muted), &gap(2));
            shorten(&mut body, COMMAND_LINES, is_open, ui);
            summary.subject = String::new();
        }
    }
    lines.push(heading(&summary, width, theme));
    match tool::body(call) {
        Body::Diff(files) => {
            let mut rows = Vec::new();
            for file in &files {
                if files.len() > 1 {
                    rows.push(fit([bold(file.name(ui.setup.directory()), theme.text)], room).into());
                }
                let room = width.saturating_sub(MARGIN);
                rows.extend(diff(file, splits(file, room, ui), room, ui).lines);
            }
            shorten(&mut rows, DIFF_LINES, is_open, ui);
            lines.extend(indent(rows, &gap(MARGIN)));
        }
        Body::Output(text) if is_open => body.extend(output(&text, MOST_OUTPUT_LINES, true, room, ui)),
        Body::Output(text) if tool::shows_command_output(call) => {
            body.extend(output(&text, OUTPUT_LINES, false, room, ui))
        }
        Body::Todos(todos) => lines.extend(indent(todo_lines(&todos, room, theme), &gap(MARGIN))),
        Body::Answers(answers) => {
            for (question, answer) in answers {
                body.extend(wrap([span(format!("{question}  "), theme.muted), span(answer, theme.text)], room));
            }
        }
        Body::Output(_) | Body::None => {}
    }
    body.extend(subagent(&summary, room, ui));
    match tool::error(call) {
        Some(error) if summary.status == Status::Failed || is_open => {
            let mut rows = wrap([span(error, theme.error)], room);
            shorten(&mut rows, ERROR_LINES, is_open, ui);
            body.extend(rows);
        }
        // The error of an interrupted command is one line of explanation, followed by its output so far.
        Some(error) if summary.kind == Kind::Shell && summary.status == Status::Interrupted => {
            body.extend(output(error.split_once('\n').unwrap_or_default().1, OUTPUT_LINES, false, room, ui));
        }
        _ => {}
    }
    lines.extend(indent(body, &gutter));
    lines
}

pub(super) fn lookups(parts: &[&Part], is_open: bool, width: usize, ui: &UiState) -> Vec<Line> {
    let theme = &ui.theme;
    let calls = parts.iter().filter_map(|part| tool::as_call(part));
    let summaries: Vec<Summary> = calls.clone().map(|call| tool::summarize(call, ui.setup.directory())).collect();
    let is_done = summaries.iter().all(|summary| summary.status == Status::Done);
    let color = if is_done { theme.success } else { theme.primary };
    let mut title = vec![span(if is_open { "▾ " } else { "▸ " }, color), span(describe(calls), theme.text)];
    if !is_open {
        let subjects: Vec<&str> = summaries.iter().map(|summary| &summary.subject[..]).collect();
        title.push(span(format!("  {}", subjects.join(", ")), theme.muted));
        return vec![fit(title, width).into()];
    }
    let row = |summary: Summary| heading(&Summary { intent: None, ..summary }, width.saturating_sub(MARGIN), theme);
    [vec![fit(title, width).into()], indent(summaries.into_iter().map(row).collect(), &gap(MARGIN))].concat()
}

pub(crate) fn todo_lines(todos: &[Todo], width: usize, theme: &Theme) -> Vec<Line> {
    let lines = |todo: &Todo| {
        let (mark, content) = match todo.status.as_str() {
            "completed" => (span("✓ ", theme.success), span(&todo.content, theme.muted)),
            "in_progress" => (span("◐ ", theme.primary), span(&todo.content, theme.text)),
            "cancelled" => (span("✗ ", theme.muted), span(&todo.content, theme.muted).crossed_out()),
            _ => (span("○ ", theme.muted), span(&todo.content, theme.muted)),
        };
        hang(wrap([content], width.saturating_sub(2)), mark, &gap(2))
    };
    todos.iter().flat_map(lines).collect()
}

/// Each state has a shape of its own, for terminals without colour.
pub(crate) fn status_mark(status: Status, theme: &Theme) -> Span {
    match status {
        Status::Pending => span("○ ", theme.muted),
        Status::Running => span("◐ ", theme.primary),
        Status::InBackground => span("◌ ", theme.primary),
        Status::Done => span("● ", theme.success),
        Status::Failed => bold("✗ ", theme.error),
        Status::Stopped => span("⊘ ", theme.muted),
        Status::Rejected | Status::Interrupted => span("⊘ ", theme.warning),
    }
}

fn heading(summary: &Summary, width: usize, theme: &Theme) -> Line {
    let mut spans = vec![status_mark(summary.status, theme)];
    let mut intent = summary.intent.as_deref();
    match intent.take_if(|_| summary.kind == Kind::Shell) {
        Some(intent) => spans.push(bold(intent, theme.text)),
        None => spans.push(bold(&summary.verb, theme.text)),
    }
    if !summary.subject.is_empty() {
        spans.push(span(format!(" {}", summary.subject), theme.text));
    }
    let mut note = |text: &str, color: Color| spans.push(span(format!("  {text}"), color));
    if let Some(text) = summary.note {
        note(text, theme.warning);
    }
    if let Some(outcome) = &summary.outcome {
        note(outcome, if summary.status == Status::Failed { theme.error } else { theme.muted });
    }
    if let Some(millis) = summary.duration.filter(|millis| *millis >= NOTABLE_MILLIS && summary.kind != Kind::Question)
    {
        note(&duration(millis), theme.muted);
    }
    spans.extend(intent.map(|intent| span(format!("  {intent}"), theme.muted).italic()));
    fit(spans, width).into()
}

/// Shows the last lines of the output, since that is where a command's result is.
fn output(text: &str, keep: usize, wraps: bool, width: usize, ui: &UiState) -> Vec<Line> {
    let total = text.lines().count();
    let hidden = if total > keep + 1 { total - keep } else { 0 };
    let mut lines = match hidden {
        0 => Vec::new(),
        _ if wraps => vec![span(format!("… {}", counted(hidden, "earlier line")), ui.theme.muted).into()],
        _ => vec![more(hidden, "earlier line", ui)],
    };
    for line in text.lines().skip(hidden).map(|line| [span(line, ui.theme.muted)]) {
        lines.extend(if wraps { wrap_code(line, width) } else { vec![fit(line, width).into()] });
    }
    lines
}

fn subagent(summary: &Summary, width: usize, ui: &UiState) -> Option<Line> {
    let activity = ui.sessions.activity.get(summary.child.as_ref()?);
    let progress = match activity {
        Some(it) if summary.status == Status::Running => format!("{} · {} · ", counted(it.calls, "call"), it.latest),
        Some(it) => format!("{} · ", counted(it.calls, "call")),
        None => String::new(),
    };
    let text = format!("{progress}{} to enter", ui.keymap.label(Action::EnterChild));
    Some(fit([span(text, ui.theme.muted)], width).into())
}
