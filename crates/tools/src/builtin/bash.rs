use std::path::PathBuf;
use std::time::Duration;

use cairn_workspace::process::{CommandOutcome, Exit};
use cairn_workspace::record::CallKind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::jobs::{CommandSpec, Reporter, RunningCommand};
use crate::launch::{Launch, add_recording_notes, announce_refusals, failure};
use crate::sandbox::{self, CommandRequest};
use crate::shell::Analysis;
use crate::{Context, Footprint, Prepared, Status, Tool, ToolFailure, ToolResult};

const DEFAULT_LIMIT: Duration = Duration::from_secs(2 * 60);
const LONGEST_LIMIT: Duration = Duration::from_secs(30 * 60);
const JOB_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);
/// Long enough for a job that cannot start to say so in the call's own result.
const FIRST_LOOK: Duration = Duration::from_millis(250);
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
    #[serde(default)]
    background: bool,
    #[serde(default)]
    tty: bool,
    /// Paths, or variables as `$NAME`, that the sandbox refused and the task needs.
    #[serde(default)]
    allow: Vec<String>,
    /// Only if `allow` cannot help, as with sudo.
    #[serde(default)]
    unsandboxed: bool,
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
            Ok((analysis, _)) if args.is_read_only(&analysis, context) => Footprint::Reads(vec!["/".into()]),
            _ => Footprint::Anything,
        }
    }

    async fn prepare(&self, args: Args, context: &Context) -> Result<Prepared, ToolFailure> {
        let prepare = move |context: &Context| {
            let (analysis, directory) = args.analyse(context)?;
            let (mut needs, is_read_only, limit) =
                (analysis.needs(context), args.is_read_only(&analysis, context), args.limit(context));
            let Args { command, description, background, tty, allow, unsandboxed: wants_unsandboxed, .. } = args;
            let request = CommandRequest { command: &command, analysis: &analysis, allow: &allow, wants_unsandboxed };
            let confined = sandbox::decide(&request, &mut needs, context)?;
            let is_privileged = analysis.raises_privileges && confined.is_none();
            let has_usual_rights = !context.is_users_own && !wants_unsandboxed && allow.is_empty();
            let confinement = has_usual_rights.then(|| context.confinement.clone());
            let has_terminal = tty || context.is_users_own;
            if background || tty {
                context.jobs.check_room()?;
            }
            let spec = CommandSpec { line: command, directory, has_terminal, confinement };
            let launch = Launch { spec, description, limit, confined };
            let mut prepared = Prepared::new(needs, async move |context| {
                if background { start_job(launch, &context).await } else { run(launch, &context).await }
            });
            prepared.is_read_only = is_read_only;
            prepared.work = if is_privileged { CallKind::PrivilegedCommand } else { CallKind::Command };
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

    /// The text of a command does not tell what is typed into it, nor what the user's aliases do.
    fn is_read_only(&self, analysis: &Analysis, context: &Context) -> bool {
        analysis.is_read_only() && !self.tty && !context.is_users_own
    }

    fn limit(&self, context: &Context) -> Duration {
        let configured = || context.environment.setting("EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS")?.parse().ok();
        let positive = |milliseconds: &u64| *milliseconds > 0;
        if self.background {
            return self.timeout.filter(positive).map_or(JOB_LIMIT, Duration::from_millis).min(JOB_LIMIT);
        }
        let given = self.timeout.filter(positive).or_else(|| configured().filter(positive));
        given.map_or(DEFAULT_LIMIT, Duration::from_millis).min(LONGEST_LIMIT)
    }
}

/// How a call's wait for its command has ended.
enum Waited {
    Ended(CommandOutcome),
    ForInput,
    SentToBackground,
    /// A command with a terminal is not ended at its time limit.
    StillRunning,
}

async fn start_job(launch: Launch, context: &Context) -> Result<ToolResult, ToolFailure> {
    let (command, launch) = context.blocking(|context| Ok((launch.start(launch.limit, context)?, launch))).await?;
    let job = launch.into_job(command, context);
    tokio::time::timeout(FIRST_LOOK, job.ended.cancelled()).await.ok();
    Ok(announce_refusals(job.read(false, context.truncation), &*context.host))
}

async fn run(launch: Launch, context: &Context) -> Result<ToolResult, ToolFailure> {
    let (mut command, launch) = context.blocking(|context| Ok((launch.start(JOB_LIMIT, context)?, launch))).await?;
    context.host.process_started(command.process.pid, command.process.started);
    let waited = wait(&mut command, &launch, context).await?;
    if let Waited::Ended(outcome) = waited {
        return Ok(report(command, &launch, outcome, context).await);
    }
    let mut result = launch.into_job(command, context).read(matches!(waited, Waited::ForInput), context.truncation);
    if let Waited::SentToBackground = waited {
        result.add_note("The user has sent it to the background. You are told when it ends");
    }
    Ok(announce_refusals(result, &*context.host))
}

async fn wait(command: &mut RunningCommand, launch: &Launch, context: &Context) -> Result<Waited, ToolFailure> {
    let RunningCommand { output, outcome, stop, .. } = command;
    let sent_to_background = context.jobs.sent_to_background();
    context.host.progress(Some(&launch.spec.line), "");
    let show_progress = async {
        let mut shown = 0;
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            if std::mem::replace(&mut shown, output.version()) != shown {
                let (new_output, screen) = output.progress();
                context.host.show_screen(screen);
                context.host.progress(None, &new_output);
            }
        }
    };
    let cut_short = tokio::select! {
        biased;
        outcome = &mut *outcome => return Ok(Waited::Ended(outcome.map_err(failure)?)),
        () = context.cancel.cancelled() => CommandOutcome::Cancelled,
        Ok(()) = sent_to_background => return Ok(Waited::SentToBackground),
        () = tokio::time::sleep(launch.limit) => CommandOutcome::TimedOut,
        () = output.waits_for_input() => return Ok(Waited::ForInput),
        never = show_progress => never,
    };
    if launch.spec.has_terminal && cut_short == CommandOutcome::TimedOut {
        return Ok(Waited::StillRunning);
    }
    stop.cancel();
    Ok(Waited::Ended(match outcome.await.map_err(failure)? {
        exited @ CommandOutcome::Exited(_) => exited,
        _ => cut_short,
    }))
}

async fn report(command: RunningCommand, launch: &Launch, outcome: CommandOutcome, context: &Context) -> ToolResult {
    let mut result = announce_refusals(launch.report(command.output.read(false), context.truncation), &*context.host);
    for note in (command.clean_up)(context.cancel.clone()).await {
        context.host.notify(&note);
        result.add_note(&note);
    }
    if let Some(recording) = context.host.recording() {
        add_recording_notes(&mut result, &recording, outcome != CommandOutcome::Exited(Exit::Code(0)));
    }
    if let Some(note) = note(outcome, launch.limit) {
        result.add_note(&note);
    }
    match outcome {
        CommandOutcome::Exited(exit) => result.with("exit", exit.code()),
        CommandOutcome::TimedOut => result.with("exit", ()),
        CommandOutcome::Cancelled => {
            ToolResult { status: Status::Cancelled, ..result.with("exit", ()).with("interrupted", true) }
        }
    }
}

fn note(outcome: CommandOutcome, limit: Duration) -> Option<String> {
    Some(match outcome {
        CommandOutcome::Exited(Exit::Code(0)) => return None,
        CommandOutcome::Exited(Exit::Code(code)) => format!("Exit code {code}"),
        CommandOutcome::Exited(Exit::Signal(signal)) => format!("Killed by signal {signal}"),
        CommandOutcome::Cancelled => "Cancelled before it finished".to_owned(),
        CommandOutcome::TimedOut => format!(
            "Ended at its time limit of {} ms. If it needs longer, set `timeout`, up to {}, or `background`.",
            limit.as_millis(),
            LONGEST_LIMIT.as_millis()
        ),
    })
}
