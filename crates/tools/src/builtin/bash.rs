use std::path::{Path, PathBuf};
use std::time::Duration;

use cairn_workspace::process::{Command, Exit, Outcome, ProcessError};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::capture::Capture;
use crate::shell::Analysis;
use crate::{Context, Footprint, Prepared, Status, Tool, ToolFailure, ToolResult};

const DEFAULT_LIMIT: Duration = Duration::from_secs(2 * 60);
const LONGEST_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Linux takes no argument over 128 KiB.
const LONGEST_COMMAND: usize = 120 * 1024;
const REPORT_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Bash;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The command line.
    command: String,
    /// The time limit in milliseconds.
    timeout: Option<u64>,
    /// The folder to run in.
    workdir: Option<String>,
    /// What the command is for, in a few words.
    description: Option<String>,
}

impl Tool for Bash {
    type Args = Args;

    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> &str {
        include_str!("bash.md")
    }

    fn footprint(&self, args: &Args, context: &Context) -> Footprint {
        match args.analyse(context) {
            Ok((analysis, _)) if analysis.is_read_only() => Footprint::Reads(vec!["/".into()]),
            _ => Footprint::Anything,
        }
    }

    async fn prepare(&self, args: Args, context: &Context) -> Result<Prepared, ToolFailure> {
        let prepare = |context: &Context| {
            let (analysis, directory) = args.analyse(context)?;
            let work = |context| async move { run(args, &directory, &context).await };
            let mut prepared = Prepared::new(analysis.needs(context), work);
            prepared.is_read_only = analysis.is_read_only();
            Ok(prepared)
        };
        context.blocking(prepare).await
    }
}

impl Args {
    fn analyse(&self, context: &Context) -> Result<(Analysis, PathBuf), ToolFailure> {
        if self.command.trim().is_empty() {
            return Err(ToolFailure::new("The command is empty."));
        }
        if self.command.len() > LONGEST_COMMAND {
            let cause = format!("The command has {} bytes, and the limit is {LONGEST_COMMAND}.", self.command.len());
            return Err(ToolFailure::new(cause).with_hint("Write long text to a file with a file tool."));
        }
        if self.command.contains('\0') {
            return Err(ToolFailure::new("A command cannot hold a NUL character.").with_hint("Use `printf '\\0'`."));
        }
        let directory = match self.workdir.as_deref() {
            None | Some("") => context.directory.clone(),
            Some(given) => context.resolve(given)?,
        };
        Ok((Analysis::of(&self.command, context.shell.name(), &directory, &context.environment), directory))
    }

    fn limit(&self, context: &Context) -> Duration {
        let configured = || context.environment.setting("EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS")?.parse().ok();
        let positive = |milliseconds: &u64| *milliseconds > 0;
        let given = self.timeout.filter(positive).or_else(|| configured().filter(positive));
        given.map_or(DEFAULT_LIMIT, Duration::from_millis).min(LONGEST_LIMIT)
    }
}

async fn run(args: Args, directory: &Path, context: &Context) -> Result<ToolResult, ToolFailure> {
    let program = context.shell.program(&args.command, directory, &context.environment);
    let command = Command::start(&program, &context.children).map_err(failure)?;
    context.host.process_started(command.id().pid, command.id().started);
    context.host.progress(Some(&args.command), "");

    let limit = args.limit(context);
    let capture = Mutex::new(Capture::new(context.limits, &context.tool_output));
    let report = async {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            let news = capture.lock().take_news();
            if !news.is_empty() {
                context.host.progress(None, &news);
            }
        }
    };
    let outcome = tokio::select! {
        outcome = command.finish(limit, &context.cancel, |bytes| capture.lock().push(bytes)) => outcome.map_err(failure)?,
        never = report => never,
    };

    let mut result = capture.into_inner().finish(&args.command);
    if let Some(note) = note(outcome, limit) {
        let gap = if result.output.is_empty() || result.output.ends_with('\n') { "" } else { "\n" };
        result.output += &format!("{gap}[{note}]");
    }
    if let Some(description) = args.description {
        result = result.with("description", description);
    }
    Ok(match outcome {
        Outcome::Exited(exit) => result.with("exit", exit.code()),
        Outcome::TimedOut => result.with("exit", ()),
        Outcome::Cancelled => {
            ToolResult { status: Status::Cancelled, ..result.with("exit", ()).with("interrupted", true) }
        }
    })
}

fn note(outcome: Outcome, limit: Duration) -> Option<String> {
    Some(match outcome {
        Outcome::Exited(Exit::Code(0)) => return None,
        Outcome::Exited(Exit::Code(code)) => format!("Exit code {code}"),
        Outcome::Exited(Exit::Signal(signal)) => format!("Killed by signal {signal}"),
        Outcome::Cancelled => "Cancelled before it finished".to_owned(),
        Outcome::TimedOut => format!(
            "Ended at its time limit of {} ms. If it needs longer, set `timeout`, up to {}, or run it in the background.",
            limit.as_millis(),
            LONGEST_LIMIT.as_millis()
        ),
    })
}

fn failure(error: ProcessError) -> ToolFailure {
    let failure = ToolFailure::new(format!("The command failed to run: {error}."));
    match error.hint() {
        Some(hint) => failure.with_hint(hint),
        None => failure,
    }
}
