//! `cairn session undo`, `redo`, `diff` and `saved`

use std::io::{self, IsTerminal};

use cairn_client::Client;
use cairn_protocol::{
    ListMessages, ListSessions, Message, MessageId, MessageWithParts, PartBody, RestoreOutcome, RestoreReport,
    RevertScope, RevertSession, Session, SessionDiffQuery, SessionId,
};
use clap::{Subcommand, ValueEnum};
use jiff::tz::TimeZone;

use super::Format;
use super::session::local_time;
use crate::failure::{Failure, Result};
use crate::output;
use crate::table::table;
use crate::text::harmless;

const MESSAGES_PER_PAGE: u32 = 50;

#[derive(Subcommand)]
pub(crate) enum Changes {
    /// Take back the last turn, with its changes to files
    Undo {
        /// The session [default: the latest one here]
        id: Option<SessionId>,
        /// Go back to before the turn of this message
        #[arg(long, value_name = "MESSAGE")]
        to: Option<MessageId>,
        /// Take back only this
        #[arg(long, value_enum)]
        only: Option<Only>,
        /// Also overwrite edits that conflict, and reverse changes that may not be the agent's
        #[arg(long)]
        force: bool,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Bring back all that was undone since the last prompt
    Redo {
        /// The session [default: the latest one here]
        id: Option<SessionId>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Show what a session changed in files
    Diff {
        /// The session [default: the latest one here]
        id: Option<SessionId>,
        /// Only the turn of this message
        #[arg(long, value_name = "MESSAGE")]
        turn: Option<MessageId>,
        /// Only up to this event of the log
        #[arg(long, value_name = "SEQ")]
        to: Option<u64>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// List the copies of what undo and redo replaced
    Saved {
        /// The session [default: the latest one here]
        id: Option<SessionId>,
        /// Write this copy's bytes to standard output
        #[arg(long, value_name = "COPY", conflicts_with = "format")]
        print: Option<String>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Only {
    Conversation,
    Files,
}

impl Changes {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let (Self::Undo { id, .. } | Self::Redo { id, .. } | Self::Diff { id, .. } | Self::Saved { id, .. }) = &self;
        let session = chosen(client, id.as_ref()).await?;
        let id = &session.id;
        match self {
            Self::Undo { to, only, force, format, .. } => {
                let message = match to {
                    Some(message) => message,
                    None => last_prompt(client, &session).await?,
                };
                let scope = match only {
                    Some(Only::Conversation) => RevertScope::Conversation,
                    Some(Only::Files) => RevertScope::Files,
                    None => RevertScope::Both,
                };
                let request = RevertSession { scope, force, ..RevertSession::to(message.clone()) };
                let report = client.revert(id, &request).await?.restored;
                output::remark(&match scope == RevertScope::Files && report.files.is_empty() {
                    true => format!("There was no file to restore from {message} on. For an earlier turn, add --to.\n"),
                    false => format!("Went back to before {message}. `cairn session redo {id}` reverses this.\n"),
                });
                if scope != RevertScope::Conversation && !force && has(&report, RestoreOutcome::Left) {
                    output::remark(&format!(
                        "To overwrite what was left: `cairn session undo {id} --to {message} --force`.\n"
                    ));
                }
                show(&report, format)
            }
            Self::Redo { format, .. } => {
                let report = client.unrevert(id).await?.restored;
                if session.revert.is_none() && report.files.is_empty() {
                    return Err(Failure::new("There is nothing to redo.").hint("A new prompt makes an undo final."));
                }
                output::remark("Brought back what was undone.\n");
                show(&report, format)
            }
            Self::Diff { turn, to, format, .. } => {
                diff(client, id, &SessionDiffQuery { message_id: turn, all: Some(true), from: None, to }, format).await
            }
            Self::Saved { print: Some(copy), .. } => output::print_bytes(&client.saved_file(id, &copy).await?),
            Self::Saved { format, .. } => saved(client, id, format).await,
        }
    }
}

async fn chosen(client: &Client, id: Option<&SessionId>) -> Result<Session> {
    if let Some(id) = id {
        return Ok(client.session(id).await?);
    }
    let latest =
        client.sessions(&ListSessions { roots: Some(true), limit: Some(1), ..ListSessions::default() }).await?;
    let none = || Failure::new("There is no session in this folder.").hint("Name one that `cairn session list` shows.");
    latest.into_iter().next().ok_or_else(none)
}

/// The newest prompt that no undo has hidden.
async fn last_prompt(client: &Client, session: &Session) -> Result<MessageId> {
    let mut hidden_from = session.revert.as_ref().map(|revert| &revert.message_id);
    let mut range = ListMessages { limit: Some(MESSAGES_PER_PAGE), before: None };
    loop {
        let page = client.messages(&session.id, &range).await?;
        for message in page.messages.iter().rev() {
            if hidden_from.is_none() && is_prompt(message) {
                return Ok(message.info.id().clone());
            }
            hidden_from.take_if(|first| *first == message.info.id());
        }
        range.before = Some(page.older.ok_or_else(|| Failure::new("There is no turn left to undo."))?);
    }
}

/// An automatic compaction is a user message too, in the middle of a turn.
fn is_prompt(message: &MessageWithParts) -> bool {
    matches!(message.info, Message::User(_))
        && !message.parts.iter().any(|part| matches!(part.body, PartBody::Compaction { auto: true, .. }))
}

fn has(report: &RestoreReport, outcome: RestoreOutcome) -> bool {
    report.files.iter().any(|file| file.outcome == outcome)
}

fn show(report: &RestoreReport, format: Format) -> Result<()> {
    if format == Format::Json {
        return output::print_json(report);
    }
    report.warnings.iter().for_each(output::warn);
    let mut lines = String::new();
    for file in &report.files {
        let outcome = match file.outcome {
            RestoreOutcome::Restored => "restored",
            RestoreOutcome::Removed => "removed",
            RestoreOutcome::Merged => "merged",
            RestoreOutcome::Overwritten => "overwritten",
            RestoreOutcome::Left => "left",
        };
        let inferred = (file.inferred && file.reason.is_none()).then(|| "changed while a command ran".to_owned());
        let notes: Vec<_> = [file.reason.clone(), inferred, file.saved.as_ref().map(|copy| format!("saved as {copy}"))]
            .into_iter()
            .flatten()
            .collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        lines += &format!("{outcome:<11} {}\n", harmless(&(file.file.clone() + &notes)).replace('\n', "␊"));
    }
    output::print(&lines)?;
    if report.files.iter().any(|file| file.saved.is_some()) {
        output::remark("`cairn session saved --print COPY` gives back what a file held.\n");
    }
    Ok(())
}

async fn diff(client: &Client, id: &SessionId, query: &SessionDiffQuery, format: Format) -> Result<()> {
    let files = client.session_diff(id, query).await?;
    if format == Format::Json {
        return output::print_json(&files);
    }
    for file in files.iter().filter(|file| file.patch.is_empty()) {
        output::warn(format!(
            "{} changed, but has no patch: it is binary, empty or too large, or only its mode changed.",
            file.file
        ));
    }
    let patch: String = files.into_iter().map(|file| file.patch).collect();
    // A pipe gets the exact text, so that the patch applies.
    output::print(&if io::stdout().is_terminal() { harmless(&patch) } else { patch })
}

async fn saved(client: &Client, id: &SessionId, format: Format) -> Result<()> {
    let copies = client.saved_files(id).await?;
    if format == Format::Json {
        return output::print_json(&copies);
    }
    if copies.is_empty() {
        output::remark("No undo or redo has replaced a file in this session.\n");
        return Ok(());
    }
    let zone = TimeZone::system();
    let rows =
        copies.into_iter().map(|copy| vec![copy.id, copy.file, local_time(copy.time, &zone), copy.size.to_string()]);
    output::print(&table(&["Copy", "File", "Replaced", "Bytes"], 3, rows))
}
