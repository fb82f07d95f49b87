//! Describes a tool call: a one-line summary, and the body to show beneath it.

use cairn_protocol::{EventKind, Millis, Object, Part, PartBody, SessionId, Todo, ToolPart, ToolState};
use serde_json::Value;

use crate::diff::{self, FilePatch, RowKind};
use crate::figures::counted;
use crate::text::{one_line, program_output, relative};

pub const CHANGED_BY_HOOK: &str = "changed by a hook";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Search,
    Edit,
    Shell,
    Web,
    Task,
    Todo,
    Question,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The model is still writing the call, or the call is waiting to run.
    Pending,
    Running,
    /// The call has returned, and its command goes on as a job.
    InBackground,
    Done,
    /// This includes a command whose exit code is not 0, or that did not finish.
    Failed,
    /// Its job was stopped on purpose, by the user or the model.
    Stopped,
    /// The user refused it.
    Rejected,
    Interrupted,
}

/// Reads as `verb subject (outcome)`: `Read src/lib.rs (lines 1-40)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub kind: Kind,
    pub status: Status,
    pub verb: String,
    pub subject: String,
    pub outcome: Option<String>,
    /// Says that the call is not the one that the model made. It is shown whatever the outcome.
    pub note: Option<&'static str>,
    /// Why the model made the call, in its own words.
    pub intent: Option<String>,
    /// How long it ran, without its wait for permission.
    pub duration: Option<Millis>,
    /// The session of the subagent that the call started.
    pub child: Option<SessionId>,
}

impl Summary {
    /// The note and the outcome in brackets after a space, or nothing. `failure` takes the place of the outcome.
    pub fn remarks(&self, failure: Option<&str>) -> String {
        let remarks: Vec<_> = self.note.into_iter().chain(failure.or(self.outcome.as_deref())).collect();
        if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    None,
    Diff(Vec<FilePatch>),
    Output(String),
    Todos(Vec<Todo>),
    /// Each question with its answer.
    Answers(Vec<(String, String)>),
}

pub fn as_call(part: &Part) -> Option<&ToolPart> {
    if let PartBody::Tool(call) = &part.body { Some(call) } else { None }
}

/// The arguments to show: those that the call really had, which a hook may have changed.
pub fn input(call: &ToolPart) -> &Value {
    call.state.changed_input().unwrap_or(call.state.input())
}

pub fn kind(call: &ToolPart) -> Kind {
    match call.tool.as_str() {
        "read" | "list" => Kind::Read,
        "grep" | "glob" => Kind::Search,
        "edit" | "multiedit" | "write" | "apply_patch" | "patch" => Kind::Edit,
        "bash" => Kind::Shell,
        "webfetch" | "websearch" => Kind::Web,
        "task" => Kind::Task,
        "todowrite" => Kind::Todo,
        "question" => Kind::Question,
        _ => Kind::Other,
    }
}

/// Whether the call's result is a command's output, which clients show without being asked.
pub fn shows_command_output(call: &ToolPart) -> bool {
    matches!(call.tool.as_str(), "bash" | "job")
}

/// Whether an execution tree may be out of date after `event`, which may be a subagent's. More output of a command that
/// is still running does not count.
pub fn changes_tree(event: &EventKind) -> bool {
    match event {
        EventKind::MessageUpdated { .. } => true,
        EventKind::PartUpdated { part, .. } => matches!(&part.body, PartBody::Tool(call)
            if status(call) != Status::Running || metadata_value(call, "output").as_str().is_none_or(str::is_empty)),
        _ => false,
    }
}

pub fn status(call: &ToolPart) -> Status {
    match call.state {
        ToolState::Pending { .. } => Status::Pending,
        ToolState::Running { .. } => Status::Running,
        _ if metadata_value(call, "rejected") == true => Status::Rejected,
        _ if metadata_value(call, "interrupted") == true => Status::Interrupted,
        ToolState::Completed { ref metadata, .. } if shows_command_output(call) => match metadata.get("exit") {
            _ if metadata_value(call, "stopped") == true => Status::Stopped,
            Some(exit) if exit != 0 => Status::Failed,
            // Only the call that started a job learns of its end.
            None if call.tool == "bash" && metadata.contains_key("job") => Status::InBackground,
            _ => Status::Done,
        },
        ToolState::Completed { .. } => Status::Done,
        ToolState::Error { .. } => Status::Failed,
    }
}

/// Paths inside `directory` are given relative to it.
pub fn summarize(call: &ToolPart, directory: &str) -> Summary {
    let input = input(call);
    let given = |key: &str| input[key].as_str().unwrap_or_default();
    let file = || relative(given("filePath"), directory).to_owned();
    let search = || match relative(given("path"), directory) {
        "" | "." => given("pattern").to_owned(),
        folder => format!("{} in {folder}", given("pattern")),
    };
    let (verb, subject) = match call.tool.as_str() {
        "read" => ("Read", file()),
        "grep" => ("Search", search()),
        "glob" => ("Find", search()),
        "edit" | "multiedit" => ("Edit", file()),
        "write" => ("Write", file()),
        "apply_patch" | "patch" => {
            let files = patches(call);
            ("Patch", files.iter().map(|file| file.name(directory)).collect::<Vec<_>>().join(", "))
        }
        "bash" => ("Run", given("command").to_owned()),
        "webfetch" => ("Fetch", given("url").to_owned()),
        "websearch" => ("Search the web", given("query").to_owned()),
        "job" => {
            let verb = match input["wait"].as_u64() {
                _ if input["stop"] == true => "Stop job",
                _ if !given("input").is_empty() => "Type into job",
                _ if !given("until").is_empty() => "Wait for job",
                Some(1..) => "Wait for job",
                _ => "Check job",
            };
            // The title is the job's command.
            let job = match &call.state {
                ToolState::Completed { title, .. } | ToolState::Running { title: Some(title), .. }
                    if !title.is_empty() =>
                {
                    title
                }
                _ => given("id"),
            };
            (verb, if given("input").is_empty() { job.to_owned() } else { format!("{job}: {}", input["input"]) })
        }
        "task" => {
            let known: Vec<_> =
                ["subagent_type", "description"].map(given).into_iter().filter(|it| !it.is_empty()).collect();
            ("Delegate", known.join(": "))
        }
        "todowrite" => ("Plan", String::new()),
        // Answered questions are shown in the body instead.
        "question" if status(call) == Status::Done => ("Ask", String::new()),
        "question" => {
            let questions: Vec<_> = items(&input["questions"]).filter_map(|it| it["question"].as_str()).collect();
            ("Ask", questions.join(" "))
        }
        "skill" => ("Load skill", given("name").to_owned()),
        name => (name, arguments(input)),
    };
    let stated = call.metadata.as_ref().and_then(|metadata| metadata.get("cairn")?["intent"].as_str());
    let intent = stated.or(input["description"].as_str()).filter(|_| kind(call) != Kind::Task);
    Summary {
        kind: kind(call),
        status: status(call),
        verb: one_line(verb),
        subject: one_line(&subject),
        outcome: outcome(call),
        note: call.state.changed_input().map(|_| CHANGED_BY_HOOK),
        intent: intent.map(one_line).filter(|intent| !intent.is_empty()),
        duration: match &call.state {
            ToolState::Completed { time, .. } | ToolState::Error { time, .. } => {
                let waited = metadata_value(call, "permissionWait").as_u64().unwrap_or(0);
                time.end.map(|end| end.saturating_sub(time.start).saturating_sub(waited))
            }
            _ => None,
        },
        child: child(call),
    }
}

/// The id of the job that the call started or used.
pub fn job(call: &ToolPart) -> Option<&str> {
    metadata_value(call, "job").as_str()
}

pub fn child(call: &ToolPart) -> Option<SessionId> {
    metadata_value(call, "sessionId").as_str()?.parse().ok()
}

pub fn body(call: &ToolPart) -> Body {
    let input = input(call);
    // The note that ends a job's result tells the model of the job's state at that time, which is soon out of date.
    let note = job(call).map(|job| format!("[Job {job} "));
    let before_note = |text: &str| note.as_ref().and_then(|note| text.rfind(note)).unwrap_or(text.len());
    let output = |text: &str| match program_output(&text[..before_note(text)]).trim_end() {
        "" => Body::None,
        text => Body::Output(text.to_owned()),
    };
    match (kind(call), &call.state) {
        (Kind::Task, ToolState::Completed { output: text, .. })
            if let Some((_, rest)) = text.split_once("<task_result>\n")
                && let Some((report, _)) = rest.rsplit_once("</task_result>") =>
        {
            output(report)
        }
        (Kind::Shell, _) if metadata_value(call, "output").is_string() => {
            output(metadata_value(call, "output").as_str().unwrap_or(""))
        }
        (Kind::Edit, ToolState::Completed { .. }) => Body::Diff(patches(call)),
        (Kind::Todo, ToolState::Completed { .. }) => {
            let todo = |todo: &Value| {
                let field = |key: &str| one_line(todo[key].as_str().unwrap_or_default());
                Todo { content: field("content"), status: field("status"), priority: field("priority") }
            };
            Body::Todos(items(&input["todos"]).map(todo).collect())
        }
        (Kind::Question, ToolState::Completed { .. }) => {
            let pair = |(question, answer): (&Value, &Value)| {
                let labels: Vec<_> = items(answer).filter_map(Value::as_str).collect();
                (one_line(question["question"].as_str().unwrap_or_default()), one_line(&labels.join(", ")))
            };
            Body::Answers(items(&input["questions"]).zip(items(metadata_value(call, "answers"))).map(pair).collect())
        }
        (_, ToolState::Completed { output: text, .. }) => output(text),
        _ => Body::None,
    }
}

pub fn error(call: &ToolPart) -> Option<String> {
    match &call.state {
        ToolState::Error { error, .. } => Some(program_output(error)),
        _ => None,
    }
}

fn outcome(call: &ToolPart) -> Option<String> {
    match status(call) {
        Status::Done => {}
        Status::Stopped => return Some("stopped".to_owned()),
        Status::Rejected => return Some("rejected".to_owned()),
        Status::Interrupted => return Some("interrupted".to_owned()),
        Status::InBackground => return Some("in the background".to_owned()),
        Status::Failed if shows_command_output(call) => {}
        Status::Pending | Status::Running | Status::Failed => return None,
    }
    let number = |key: &str| metadata_value(call, key).as_u64().map(|number| number as usize);
    match kind(call) {
        Kind::Search if call.tool == "glob" => Some(counted(number("count")?, "file")),
        Kind::Search => Some(counted(number("matches")?, "match")),
        Kind::Read => {
            let display = metadata_value(call, "display");
            Some(format!("lines {}-{}", display["lineStart"].as_u64()?, display["lineEnd"].as_u64()?))
        }
        _ if shows_command_output(call) => match metadata(call)?.get("exit")?.as_i64() {
            Some(0) => None,
            Some(code) => Some(format!("exit {code}")),
            None => Some("did not finish".to_owned()),
        },
        Kind::Edit => {
            let files = patches(call);
            let total = |kind| files.iter().map(|file| file.count(kind)).sum::<usize>();
            (!files.is_empty()).then(|| format!("+{} -{}", total(RowKind::Added), total(RowKind::Removed)))
        }
        _ => None,
    }
}

fn patches(call: &ToolPart) -> Vec<FilePatch> {
    let input = input(call);
    match (metadata_value(call, "diff").as_str(), input["filePath"].as_str(), input["content"].as_str()) {
        (Some(diff), ..) => diff::parse(diff),
        (None, Some(path), Some(content)) => vec![FilePatch::added(path, content)],
        _ => Vec::new(),
    }
}

/// The value of `key` in the result's metadata, or null.
fn metadata_value<'a>(call: &'a ToolPart, key: &str) -> &'a Value {
    metadata(call).and_then(|metadata| metadata.get(key)).unwrap_or(&Value::Null)
}

fn metadata(call: &ToolPart) -> Option<&Object> {
    match &call.state {
        ToolState::Pending { .. } => None,
        ToolState::Running { metadata, .. }
        | ToolState::Completed { metadata, .. }
        | ToolState::Error { metadata, .. } => Some(metadata),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The string, number and boolean arguments of an unknown tool, as `key=value`.
fn arguments(input: &Value) -> String {
    const LONGEST_VALUE: usize = 80;
    let shown = input.as_object().into_iter().flatten().filter_map(|(key, value)| match value {
        _ if key == "description" => None,
        Value::String(text) => Some(format!("{key}={}", text.chars().take(LONGEST_VALUE).collect::<String>())),
        Value::Bool(_) | Value::Number(_) => Some(format!("{key}={value}")),
        _ => None,
    });
    shown.collect::<Vec<_>>().join(" ")
}
