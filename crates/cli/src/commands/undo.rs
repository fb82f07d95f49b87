//! `cairn undo`, `redo` and `diff`, which are also subcommands of `cairn session`, and `cairn session saved`

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::Path;

use cairn_client::Client;
use cairn_protocol::{
    ResolveNames, ResolvedNames, RestoreOutcome, RestoreReport, RestoredFile, RevertScope, RevertSession,
    SessionDiffQuery, SessionId, UndoTarget, UnrevertSession, is_turn_number,
};
use cairn_render::text::visible;
use cairn_render::undo::{Direction, force_warning, headline, rows};
use clap::{Args, Subcommand, ValueEnum};
use jiff::tz::TimeZone;

use super::Format;
use crate::backend::with_worker;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::output;
use crate::table::{local_time, table};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum ChangesCommand {
    /// Take back the last turn, with its changes to files
    Undo(UndoArgs),
    /// Bring back one turn that was undone
    Redo(RedoArgs),
    /// Show what a session changed in files
    Diff(DiffArgs),
}

impl ChangesCommand {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        with_worker(&context, async |client| match self {
            Self::Undo(command) => command.run(client).await,
            Self::Redo(command) => command.run(client).await,
            Self::Diff(command) => command.run(client).await.map(|()| Exit::Finished),
        })
        .await
    }
}

#[derive(Args)]
pub(crate) struct UndoArgs {
    /// The session, or a turn of the latest one here [default: the latest one here]
    #[arg(value_name = "SESSION|TURN")]
    first: Option<String>,
    /// The same as --to
    #[arg(value_name = "TURN", conflicts_with = "to")]
    second: Option<String>,
    /// Go back to before this turn: its number, or the id of one of its messages
    #[arg(long, value_name = "TURN")]
    to: Option<String>,
    /// Take back only this
    #[arg(long, value_enum)]
    only: Option<Only>,
    /// Also overwrite edits that conflict, and reverse changes that may not be the agent's
    #[arg(long)]
    force: bool,
    /// Report what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    Conversation,
    Files,
}

#[derive(Args)]
pub(crate) struct RedoArgs {
    /// The session [default: the latest one here]
    session: Option<String>,
    /// Bring back all that was undone since the last prompt
    #[arg(long)]
    all: bool,
    /// Report what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    /// The session, or a turn of the latest one here [default: the latest one here]
    #[arg(value_name = "SESSION|TURN")]
    first: Option<String>,
    /// The same as --turn
    #[arg(value_name = "TURN", conflicts_with = "turn")]
    second: Option<String>,
    /// Only this turn: its number, or the id of one of its messages
    #[arg(long, value_name = "TURN")]
    turn: Option<String>,
    /// Only up to this event of the log
    #[arg(long, value_name = "SEQ")]
    to: Option<u64>,
    /// Also show what commands did to ignored files and outside the project
    #[arg(long)]
    ignored: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct SavedArgs {
    /// The session [default: the latest one here]
    session: Option<String>,
    /// Write this copy's bytes to standard output
    #[arg(long, value_name = "COPY", conflicts_with = "format")]
    print: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl UndoArgs {
    async fn run(self, client: &Client) -> ExitResult {
        let Self { force, dry_run, .. } = self;
        let ResolvedNames { session_id: id, message_id } = resolve(client, self.first, self.second.or(self.to)).await?;
        let scope = match self.only {
            Some(Only::Conversation) => RevertScope::Conversation,
            Some(Only::Files) => RevertScope::Files,
            None => RevertScope::Both,
        };
        let request = RevertSession { message_id, scope, force, dry_run, ..RevertSession::default() };
        let done = client.revert(&id, &request).await?;
        let mut remarks = vec![headline(Direction::Undo, &done, dry_run)];
        let report = done.restored;
        let target = done.target.ok_or_else(|| Failure::new("The worker did not say which turn it undid."))?;
        if !dry_run && (report.has_writes() || target.scope != RevertScope::Files) {
            remarks.push(format!("`cairn redo {id}` brings it back."));
        }
        let forcible = if force { Vec::new() } else { forcible(client, &id, &target, &report).await? };
        let only = if target.scope == RevertScope::Files { " --only files" } else { "" };
        let again = format!("cairn undo {id} --to {}{only}", target.turn);
        if !dry_run && !report.locks.is_empty() {
            let (locks, force) = (report.locks.join(" and "), if force { " --force" } else { "" });
            remarks.push(format!("To finish the undo once git no longer holds {}: `{again}{force}`.", visible(&locks)));
        }
        if !forcible.is_empty() {
            remarks.push(format!("To overwrite what is left: `{again} --force`."));
            remarks.extend(force_warning(forcible));
        }
        show(&remarks, &report, self.format)
    }
}

/// The files that `report` left and a forced undo would write. Force cannot restore a file without a copy, for example.
async fn forcible<'a>(
    client: &Client,
    id: &SessionId,
    target: &UndoTarget,
    report: &'a RestoreReport,
) -> Result<Vec<&'a RestoredFile>> {
    let is_left = |file: &&RestoredFile| file.outcome == RestoreOutcome::Left;
    let mut left: Vec<_> = report.files.iter().filter(is_left).collect();
    if !left.is_empty() {
        let (scope, turn) = (target.scope, RevertSession::to(target.message_id.clone()));
        let forced = client.revert(id, &RevertSession { scope, force: true, dry_run: true, ..turn }).await?.restored;
        let (still_left, written): (Vec<_>, Vec<_>) = forced.files.iter().partition(is_left);
        let still_left: HashSet<_> = still_left.iter().map(|file| &file.file).collect();
        // One report may name a whole git folder where the other names its parts.
        let written: HashSet<_> = written.iter().map(|file| Path::new(&file.file)).collect();
        let above: HashSet<_> = written.iter().flat_map(|path| path.ancestors()).collect();
        let is_written = |path: &Path| above.contains(path) || path.ancestors().any(|it| written.contains(it));
        left.retain(|file| !still_left.contains(&file.file) && is_written(Path::new(&file.file)));
    }
    Ok(left)
}

impl RedoArgs {
    async fn run(self, client: &Client) -> ExitResult {
        if let Some(turn) = self.session.as_ref().filter(|name| names_turn(name)) {
            return Err(Failure::usage("A redo takes no turn: it brings back the next one, or with --all every one.")
                .hint(format!("`cairn undo {turn}` goes to just before that turn, backwards or forwards.")));
        }
        let id = resolve(client, self.session, None).await?.session_id;
        let hides_messages = client.session(&id).await?.revert.is_some();
        let mut request = UnrevertSession { dry_run: self.dry_run, one_turn: true };
        if self.all {
            // Try one turn as a dry run first: unlike a redo of all turns, it fails when there is nothing to redo.
            client.unrevert(&id, &UnrevertSession { dry_run: true, ..request }).await?;
            request.one_turn = false;
        }
        let done = client.unrevert(&id, &request).await?;
        let mut remarks = vec![headline(Direction::Redo, &done, self.dry_run)];
        if done.target.is_some() {
            remarks.push(format!("Later turns stay undone. `cairn redo {id} --all` brings back every one."));
        }
        let report = done.restored;
        if report.left_everything() && !self.dry_run {
            remarks.extend(hides_messages.then(|| "Only the conversation came back.".to_owned()));
            remarks.push(format!("`cairn session saved {id}` lists the copies of what the undo replaced."));
        }
        show(&remarks, &report, self.format)
    }
}

impl DiffArgs {
    async fn run(self, client: &Client) -> Result<()> {
        let ResolvedNames { session_id, message_id } = resolve(client, self.first, self.second.or(self.turn)).await?;
        let query =
            SessionDiffQuery { message_id, all: Some(true), from: None, to: self.to, ignored: Some(self.ignored) };
        print_diff(client.session_diff(&session_id, &query).await?, self.format)
    }
}

pub(super) fn print_diff(files: Vec<cairn_protocol::FileDiff>, format: Format) -> Result<()> {
    if format == Format::Json {
        return output::print_json(&files);
    }
    for file in files.iter().filter(|file| file.patch.is_empty()) {
        let causes = "it is binary, empty or too large, only its mode changed, or its saved content has expired";
        output::warn(format!("{} changed, but has no patch: {causes}.", file.file));
    }
    let patch: String = files.into_iter().map(|file| file.patch).collect();
    // A pipe gets the exact text, so that the patch applies.
    output::print(&if io::stdout().is_terminal() { visible(&patch).into_owned() } else { patch })
}

impl SavedArgs {
    pub(crate) async fn run(self, client: &Client) -> Result<()> {
        let id = client.resolve_names(&ResolveNames { session: self.session, message: None }).await?.session_id;
        if let Some(copy) = self.print {
            return output::print_bytes(&client.saved_file(&id, &copy).await?);
        }
        let copies = client.saved_files(&id).await?;
        if self.format == Format::Json {
            return output::print_json(&copies);
        }
        if copies.is_empty() {
            output::eprint("No undo or redo has replaced a file in this session.\n");
            return Ok(());
        }
        let zone = TimeZone::system();
        let rows = copies
            .into_iter()
            .map(|copy| vec![copy.id, copy.file, local_time(copy.time, &zone), copy.size.to_string()]);
        output::print(&table(&["Copy", "File", "Replaced", "Bytes"], 3, rows))
    }
}

fn names_turn(name: &str) -> bool {
    is_turn_number(name) || name.starts_with("msg")
}

/// `first` is the first argument, which may name a session or a turn.
async fn resolve(client: &Client, first: Option<String>, turn: Option<String>) -> Result<ResolvedNames> {
    let names = match (first, turn) {
        (Some(first), None) if names_turn(&first) => ResolveNames { session: None, message: Some(first) },
        (Some(first), Some(turn)) if names_turn(&first) => {
            return Err(Failure::usage(format!("Both {first} and {turn} name a turn."))
                .hint("Name one turn. If the first is meant as a session, begin it with `ses_`."));
        }
        (session, message) => ResolveNames { session, message },
    };
    Ok(client.resolve_names(&names).await?)
}

/// Prints the report, and gives a failing exit code if no file could be written.
pub(super) fn show(remarks: &[String], report: &RestoreReport, format: Format) -> ExitResult {
    remarks.iter().for_each(|remark| output::eprint(&format!("{remark}\n")));
    if format == Format::Json {
        output::print_json(report)?;
    } else {
        report.warnings.iter().for_each(output::warn);
        let lines = rows(&report.files).into_iter().map(|row| format!("{:<11} {}\n", row.verb(), row.text()));
        output::print(&lines.collect::<String>())?;
        if report.files.iter().any(|file| file.saved.is_some()) {
            output::eprint("`cairn session saved --print COPY` gives back what a file held.\n");
        }
    }
    Ok(if report.left_everything() { Exit::Failed } else { Exit::Finished })
}
