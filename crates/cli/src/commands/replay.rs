//! `cairn replay`

use std::collections::HashMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use cairn_engine::{Engine, LoadedLog, ReplayedSession, TurnName};
use cairn_protocol::{Message, MessageId, MessageWithParts, PartBody, ReplayView};
use cairn_render::text::visible;
use cairn_render::tool;
use clap::{Args, ValueEnum};
use similar::TextDiff;

use super::log::turn_label;
use crate::backend;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::output;
use crate::text::one_line;

const OUTCOME_COLUMNS: usize = 120;
const LARGEST_INJECTION: u64 = 64 << 20;
const LONGEST_COMPARISON: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// A session's id, or a file from `cairn log --jsonl`
    #[arg(value_name = "ID|FILE")]
    source: String,
    /// With json, the conversation has the shape of an export
    #[arg(long, value_enum, default_value_t)]
    format: ReplayFormat,
    /// Print the kernel's state, as JSON
    #[arg(long, conflicts_with = "context")]
    state: bool,
    /// Print what the model would be sent, as JSON
    #[arg(long)]
    context: bool,
    /// Stop after this event
    #[arg(long, value_name = "SEQ")]
    to: Option<u64>,
    /// Print how this point differs from the one after that event
    #[arg(long, value_name = "SEQ")]
    diff: Option<u64>,
    /// Apply the events in this file at the point, such as {"type": …, "data": …, "parent": SEQ}
    #[arg(long, value_name = "FILE")]
    inject: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum ReplayFormat {
    #[default]
    #[value(alias = "default")]
    Text,
    Json,
}

impl ReplayArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let recording = self.recording(&context).await?;
        let mut point = recording.at(self.to)?;
        if let Some(file) = &self.inject {
            let bytes =
                cairn_workspace::file::read(file, LARGEST_INJECTION).map_err(|error| unreadable(file, &error))?;
            let bytes = bytes.ok_or_else(|| unreadable(file, &"there is no such file"))?;
            let json = String::from_utf8(bytes).map_err(|error| unreadable(file, &error))?;
            point.inject(&json).map_err(|error| unreadable(file, &error))?;
        }
        let turns = recording.turn_names();
        let shown = self.shown(&point, &turns);
        let Some(other) = self.diff else { return output::print(&shown).map(|()| Exit::Finished) };

        let before = self.shown(&recording.at(Some(other))?, &turns);
        let here = self.to.map_or_else(|| "the end".to_owned(), |seq| format!("#{seq}"));
        let diff = TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(&before, &shown);
        output::print(&diff.unified_diff().header(&format!("#{other}"), &here).to_string())?;
        Ok(Exit::Finished)
    }

    async fn recording(&self, context: &Context) -> Result<LoadedLog> {
        let path = Path::new(&self.source);
        if !path.exists() && !self.source.contains(['/', '.']) {
            let stored =
                async |engine: &Engine| Ok(engine.recording(&engine.find_session(&self.source).await?).await?);
            return backend::with_engine(context, stored).await;
        }
        let file = std::fs::File::open(path).map_err(|error| unreadable(path, &error))?;
        let recording = LoadedLog::read(BufReader::new(file))
            .map_err(|error| unreadable(path, &error).hint("`cairn log --jsonl` writes a log that can be replayed."))?;
        if let Some(line) = recording.torn_line {
            output::warn(format!("Line {line} of {} is cut off, so the log ends before it.", path.display()));
        }
        Ok(recording)
    }

    fn shown(&self, point: &ReplayedSession, turns: &HashMap<MessageId, TurnName>) -> String {
        let view = match (self.state, self.context, self.format) {
            (true, ..) => ReplayView::State,
            (_, true, _) => ReplayView::Context,
            (.., ReplayFormat::Json) => ReplayView::Conversation,
            (.., ReplayFormat::Text) => {
                let directory = point.session().directory;
                let text = |message: &MessageWithParts| {
                    let heading = turns.get(message.info.id()).map(|turn| format!("[{}]\n", turn_label(turn)));
                    heading.unwrap_or_default() + &written_out(message, &directory)
                };
                return visible(&point.messages().iter().map(text).collect::<String>()).into_owned();
            }
        };
        format!("{:#}\n", point.view(view))
    }
}

fn written_out(message: &MessageWithParts, directory: &str) -> String {
    let is_prompt = matches!(message.info, Message::User(_));
    let paragraph = |body: &PartBody| match body {
        PartBody::Text(text) if text.synthetic || text.text.trim().is_empty() => None,
        PartBody::Text(text) if is_prompt => Some(format!("> {}", text.text.trim().replace('\n', "\n> "))),
        PartBody::Text(text) => Some(text.text.trim().to_owned()),
        PartBody::File(file) => Some(format!("> [{}]", file.filename.as_deref().unwrap_or(&file.mime))),
        PartBody::Subtask(subtask) => Some(format!("> [{}]", subtask.description)),
        PartBody::Compaction { .. } => Some("[Compaction]".to_owned()),
        PartBody::Tool(call) => {
            let summary = tool::summarize(call, directory);
            let failure = tool::error(call).map(|error| one_line(&error, OUTCOME_COLUMNS));
            Some(format!("• {} {}{}", summary.verb, summary.subject, summary.remarks(failure.as_deref())))
        }
        _ => None,
    };
    let error =
        message.info.as_assistant().and_then(|answer| answer.error.as_ref()).map(|it| format!("[{}]", it.message()));
    message.parts.iter().filter_map(|part| paragraph(&part.body)).chain(error).map(|it| it + "\n\n").collect()
}

fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> Failure {
    Failure::new(format!("Cannot use {}: {cause}", path.display()))
}
