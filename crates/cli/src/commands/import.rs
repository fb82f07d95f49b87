//! `cairn import`

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use cairn_engine::{Engine, EngineError, ErrorKind};
use cairn_render::figures::counted;
use cairn_transfer::{HistoryCounts, HistoryStep, ImportOutcome, ImportedSession, Program, Unread};
use clap::Args;

use crate::backend;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure};
use crate::history::{HISTORIES, History};
use crate::output;

const LARGEST_FILE: u64 = 1 << 30;
const BAR_COLUMNS: usize = 30;
const CLEAR_LINE: &str = "\r\x1b[K";
const FILE_HINT: &str =
    "Nothing was imported. The file must come from `cairn export`, `opencode export` or `cairn log --jsonl`.";

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct ImportArgs {
    /// A share's link, an export of Cairn or opencode, or a log from `cairn log --jsonl`. With -, standard input
    #[arg(value_name = "FILE|URL")]
    file: Option<PathBuf>,
    /// Bring over every session of opencode's database, which is only read [default: where opencode keeps it]
    #[arg(long, value_name = "PATH")]
    opencode_db: Option<Option<PathBuf>>,
    /// Bring over Claude Code's sessions from a folder or a file, which is only read [default: ~/.claude]
    #[arg(long, value_name = "PATH")]
    claude_code: Option<Option<PathBuf>>,
    /// Bring over Codex's sessions from a folder or a file, which is only read [default: ~/.codex]
    #[arg(long, value_name = "PATH")]
    codex: Option<Option<PathBuf>>,
}

impl ImportArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let chosen = HISTORIES.iter().find_map(|history| {
            let given = match history.program {
                Program::Opencode => &self.opencode_db,
                Program::ClaudeCode => &self.claude_code,
                Program::Codex => &self.codex,
            };
            Some((history, given.clone()?.unwrap_or_else(|| history.path(&context.environment))))
        });
        backend::with_engine(&context, async |engine| match chosen {
            Some((history, path)) => import_history(engine, history, path).await,
            None => import_file(&context, engine, &self.file.unwrap_or_default()).await,
        })
        .await
    }
}

async fn import_file(context: &Context, engine: &Engine, path: &Path) -> ExitResult {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let is_link = ["http://", "https://"].iter().any(|scheme| name.to_ascii_lowercase().starts_with(scheme));
    let content: Box<dyn Read + Send> = if is_link {
        let fetched =
            backend::with_shares(context, context.options(), async |_, shares| shares.fetch(&name).await).await;
        let log = fetched.map_err(|error| cannot_import(&name, &error).maybe_hint(error.hint()))?;
        if log.is_empty() {
            return Err(cannot_import(&name, "nothing of the session has arrived there yet").hint("Try again later."));
        }
        Box::new(io::Cursor::new(log))
    } else {
        Box::new(Input::open(path, is_stdin).map_err(|error| cannot_import(&name, error).hint(FILE_HINT))?)
    };
    let instance = engine.instance(engine.environment().cwd())?;
    let report =
        cairn_transfer::import(engine, &instance, content).await.map_err(|error| refusal(&name, error, FILE_HINT))?;
    if let Some(line) = report.torn_line {
        output::warn(format!("Line {line} of {name} is cut off, so the log ends before it."));
    }
    let is_listed = |id| report.sessions.iter().any(|imported| imported.session.id == id);
    let roots = report.sessions.iter().filter(|it| !it.session.parent_id.clone().is_some_and(is_listed));
    for ImportedSession { session, outcome } in roots {
        // Scripts written for opencode read the id from this line.
        output::print(&format!("Imported session: {}\n", session.id))?;
        if let Some(effect) = describe(*outcome) {
            output::eprint(&format!("The session was already here, and {effect}.\n"));
        }
        if matches!(outcome, ImportOutcome::UndoIgnored { .. }) {
            output::warn(format!(
                "The file's undo was not applied, since its turns ran here or you have redone them. To take them \
                 back, run `cairn undo {}`.",
                session.id
            ));
        }
        if Path::new(&session.directory) != instance.directory() {
            output::warn(format!("It stays in {}, where it has changed files.", session.directory));
        }
    }
    Ok(Exit::Finished)
}

/// What the import did to a session that was already here.
fn describe(outcome: ImportOutcome) -> Option<&'static str> {
    Some(match outcome {
        ImportOutcome::New => return None,
        ImportOutcome::Grown | ImportOutcome::UndoIgnored { has_grown: true } => "its newer events were added",
        ImportOutcome::Undone => "a later undo was applied to its conversation. No files were changed",
        ImportOutcome::Redone => "a later redo was applied to its conversation. No files were changed",
        ImportOutcome::UndoIgnored { has_grown: false } => "the file holds no new messages",
        ImportOutcome::Unchanged => "the file holds nothing new",
    })
}

/// A file or a pipe, as in `cairn import <(gunzip < session.json.gz)`. Reading fails beyond the size limit.
struct Input {
    content: Box<dyn Read + Send>,
    length: u64,
}

impl Input {
    fn open(path: &Path, is_stdin: bool) -> io::Result<Self> {
        if is_stdin {
            return Ok(Self { content: Box::new(io::stdin()), length: 0 });
        }
        check_length(path.metadata()?.len())?;
        Ok(Self { content: Box::new(File::open(path)?), length: 0 })
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        self.length += length as u64;
        check_length(self.length).map(|()| length)
    }
}

fn check_length(length: u64) -> io::Result<()> {
    if length > LARGEST_FILE { Err(io::Error::other("it is larger than 1 GiB")) } else { Ok(()) }
}

async fn import_history(engine: &Engine, history: &History, mut path: PathBuf) -> ExitResult {
    if history.program == Program::Opencode && path.is_dir() {
        path.push("opencode.db");
    }
    let name = path.display().to_string();
    if !path.is_dir() {
        cairn_workspace::file::open(&path).map_err(|error| cannot_import(&name, error).hint(history.hint))?;
    }

    let has_bar = io::stderr().is_terminal() && engine.environment().var("TERM") != Some("dumb");
    let clear = move || output::eprint(if has_bar { CLEAR_LINE } else { "" });
    let on_step = move |step: HistoryStep<'_>| {
        if let Some(error) = step.failure {
            clear();
            let message = format!("Skipped {}: {}.", step.session, error.to_string().trim_end_matches('.'));
            output::warn(cairn_protocol::with_hint(&message, error.hint()));
        }
        if has_bar {
            let (done, total) = (step.so_far.done(), step.so_far.total);
            let filled = "#".repeat(BAR_COLUMNS * done / total.max(1));
            output::eprint(&format!("\r[{filled:<BAR_COLUMNS$}] {done}/{total} sessions"));
        }
    };
    let outcome = cairn_transfer::import_history(engine, history.program, path, on_step).await;
    clear();
    let report = outcome.map_err(|error| refusal(&name, error, history.hint))?;
    history.mark_offered(engine.environment());
    warn_of_unread(&report.unread, if history.program == Program::Opencode { "row" } else { "line" });
    let HistoryCounts { total, new, grown, unchanged, failed } = report.counts;
    let total = counted(total, "session");
    output::print(&format!("{total}: {new} imported, {grown} updated, {unchanged} unchanged, {failed} skipped\n"))?;
    Ok(if failed == 0 { Exit::Finished } else { Exit::Failed })
}

fn warn_of_unread(unread: &Unread, unit: &str) {
    if unread.total == 0 {
        return;
    }
    let mut lines =
        vec![format!("Cairn did not understand {}, and left out what it could not read:", counted(unread.total, unit))];
    for kind in &unread.kinds {
        lines.push(format!("  {}: {}; the first is {}", counted(kind.count, unit), kind.description, kind.first));
    }
    let others = unread.total - unread.kinds.iter().map(|kind| kind.count).sum::<usize>();
    lines.extend((others > 0).then(|| format!("  {}: other causes", counted(others, unit))));
    output::warn(lines.join("\n"));
}

fn cannot_import(name: &str, cause: impl Display) -> Failure {
    Failure::new(format!("Cannot import {name}: {}.", cause.to_string().trim_end_matches('.')))
}

fn refusal(name: &str, error: EngineError, hint: &str) -> Failure {
    match error.kind() {
        ErrorKind::Invalid => cannot_import(name, &error).hint(error.hint().unwrap_or(hint)),
        _ => error.into(),
    }
}
