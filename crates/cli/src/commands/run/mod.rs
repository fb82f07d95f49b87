//! `cairn run`

mod files;
mod follow;
mod requests;
mod schema;
mod share;
mod stdin;
mod task;
mod view;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cairn_client::{Client, if_found};
use cairn_engine::Options;
use cairn_protocol::{ModelRef, SessionId};
use cairn_render::figures::counted;
use cairn_server::{Listen, Worker};
use clap::{ArgGroup, Args, ValueEnum};
use futures_util::FutureExt;
use futures_util::future::join;
use tokio_util::sync::CancellationToken;

use self::files::FileFlags;
use self::follow::TurnFollower;
use self::task::{RunTask, choose_session};
use self::view::TurnPrinter;
use super::limits::LimitFlags;
use super::on_heap;
use super::worktree::WorktreeFlag;
use crate::backend::{self, LocalWorker, ServerLogin};
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Result};
use crate::output;
use crate::signals::Stop;

/// How long a stopped turn gets to finish. Shutting the worker down ends whatever is left.
const ABORT_GRACE: Duration = Duration::from_secs(3);
const ABORT_AGAIN_AFTER: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(group(ArgGroup::new("earlier").args(["continue_", "session"]).multiple(true)))]
pub(crate) struct Run {
    /// What to do, or a slash command. Piped input is added after it
    message: Vec<String>,
    /// Run this slash command, with the message as its arguments
    #[arg(long, value_name = "NAME")]
    command: Option<String>,
    /// Go on with this folder's latest session. Without a message, resume its interrupted turn
    #[arg(short, long = "continue")]
    continue_: bool,
    /// Go on with this session. If it is in a turn, the message steers that turn
    #[arg(short, long, value_name = "ID")]
    session: Option<String>,
    /// Go on in a copy of that session
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// If the session is in a turn, send the message only when that has ended
    #[arg(long, requires = "earlier")]
    queue: bool,
    /// Print the session's id, and do the work in the background
    #[arg(long, conflicts_with = "attach")]
    pub(super) detach: bool,
    /// The model, as provider/model
    #[arg(short, long, value_parser = parse_model)]
    model: Option<ModelRef>,
    /// A variant of the model, such as its reasoning effort: low, high, max
    #[arg(long)]
    variant: Option<String>,
    /// The agent, such as build or plan
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    files: FileFlags,
    /// The title of a new session
    #[arg(long, num_args = 0..=1, default_missing_value = "")]
    title: Option<String>,
    /// Share the session, and print its link
    #[arg(long)]
    share: bool,
    /// With json, each finished part is a line of JSON. With answer, only the final answer is printed
    #[arg(long, value_enum, default_value_t)]
    format: RunFormat,
    /// Have the answer given as JSON that fits this JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    /// Also print the model's reasoning
    #[arg(long)]
    thinking: bool,
    /// Allow whatever would ask for permission. What is denied stays denied
    #[arg(long, alias = "dangerously-skip-permissions")]
    auto: bool,
    /// Work in this folder, which with --attach is on the server
    #[arg(long)]
    dir: Option<String>,
    #[command(flatten)]
    worktree: WorktreeFlag,
    /// When the model stops, run this check, and have the model go on until it passes
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    until: Option<String>,
    /// Wait for standard input, however long it takes
    #[arg(long)]
    stdin: bool,
    /// Do not read standard input
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
    /// Save each request to a model and its answer in this folder, without credentials
    #[arg(long, value_name = "DIR", conflicts_with = "attach")]
    record: Option<PathBuf>,
    /// Also serve the HTTP API on this port of 127.0.0.1 meanwhile
    #[arg(long, conflicts_with = "attach")]
    port: Option<u16>,
    /// Do the work on the server at this address
    #[arg(long, value_name = "URL", conflicts_with = "worktree")]
    attach: Option<String>,
    #[command(flatten)]
    login: ServerLogin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum RunFormat {
    #[default]
    Default,
    Json,
    Answer,
}

pub(super) fn parse_model(text: &str) -> Result<ModelRef, &'static str> {
    ModelRef::parse(text).ok_or("write it as provider/model; `cairn models` lists them")
}

impl Run {
    pub(crate) async fn run(mut self, mut context: Context) -> ExitResult {
        self.schema = self.schema.map(|file| context.environment.cwd().join(file));
        if self.schema.is_some() && self.format == RunFormat::Default {
            self.format = RunFormat::Answer;
        }
        let record = self.record.as_ref().map(|folder| context.environment.cwd().join(folder));
        if let (Some(directory), None) = (&self.dir, &self.attach) {
            context = context.enter(Path::new(directory))?;
        }
        let task = RunTask::read(&self, &context)?;
        let context = self.worktree.enter(context, true).await?;
        let mut stop = Stop::listen()?;
        if let Some(address) = &self.attach {
            let client = backend::attach(&context, address, &self.login, self.dir.as_deref())?;
            return self.perform(&context, &client, None, &task, &mut stop).await;
        }
        let local = LocalWorker::start_with(&context, Options { record, waits_for_mcp: true, ..context.options() })?;
        local.worker.expect_prompt(!self.has_session());
        let work = async {
            if let Some(port) = self.port {
                let listening = local.listen(Listen { port: Some(port), ..Listen::default() }).await?;
                output::eprint(&format!("Listening on {}\n", listening.url));
            }
            self.perform(&context, &local.client, Some(&local.worker), &task, &mut stop).await
        };
        let (began, outcome) = (Instant::now(), work.await);
        let is_working = local.worker.engine().active_sessions().iter().any(|active| active.is_working);
        if is_working && !matches!(outcome, Ok(Exit::Interrupted)) {
            output::eprint(
                "Answering the prompts that were queued from elsewhere. `cairn ps` shows how far that is.\n",
            );
            // The time limit is for this process too. Prompts that it cuts off wait for a resume.
            let limit = self.limits.time().unwrap_or(Duration::MAX);
            tokio::time::timeout(limit.saturating_sub(began.elapsed()), local.finish_turns(&mut stop)).await.ok();
        }
        let jobs: u32 = local.worker.engine().active_sessions().iter().map(|active| active.jobs).sum();
        if jobs > 0 {
            output::eprint(&format!("Stopping {} that the turn left running.\n", counted(jobs as usize, "job")));
        }
        if outcome.is_err() {
            self.worktree.remove_if_unused(&context, local.worker.engine()).await;
        }
        local.shut_down().await;
        outcome
    }

    fn has_session(&self) -> bool {
        self.continue_ || self.session.is_some()
    }

    async fn perform(
        &self,
        context: &Context,
        client: &Client,
        worker: Option<&Worker>,
        task: &RunTask,
        stop: &mut Stop,
    ) -> ExitResult {
        // Subscribe to events first, since the first request can already cause warnings about the config.
        let prepare = async {
            let (events, chosen) =
                (client.global_events().await?, choose_session(context, client, worker, self, task).await?);
            let share_failure =
                if self.share { share::begin(client, &chosen.session.id, worker.is_none()).await } else { None };
            Ok((events, chosen, share_failure))
        };
        let prepared: Result<_> = tokio::select! {
            prepared = prepare => prepared,
            () = stop.requested() => return Ok(Exit::Interrupted),
        };
        let (events, chosen, share_failure) = prepared?;
        let client = client.in_directory(chosen.session.directory.as_str());
        let (id, has_joined) = (chosen.session.id.clone(), chosen.session.busy_elsewhere);
        let view = TurnPrinter::new(&chosen.session, self.format, self.thinking);
        let mut turn = on_heap(|| TurnFollower::new(&client, chosen, view, self).follow(task, events));
        tokio::select! {
            outcome = &mut turn => {
                tokio::select! {
                    () = share::finish(&client, worker, id, share_failure) => {}
                    () = stop.requested() => {}
                }
                return outcome;
            }
            () = stop.requested() => {}
        }
        if has_joined {
            output::eprint(&format!("The turn goes on. `cairn -s {id}` opens it.\n"));
            return Ok(Exit::Interrupted);
        }
        let ended = CancellationToken::new();
        let follow = turn.map(|_| ended.cancel());
        tokio::select! {
            _ = tokio::time::timeout(ABORT_GRACE, join(follow, keep_stopping(&client, &id, &ended))) => {}
            () = stop.requested() => {}
        }
        Ok(Exit::Interrupted)
    }
}

/// Repeats the stop request until the turn has `ended`, since one could arrive before the prompt and stop nothing.
async fn keep_stopping(client: &Client, id: &SessionId, ended: &CancellationToken) {
    while !ended.is_cancelled() {
        if let Err(error) = if_found(client.stop_and_keep_queue(id).await) {
            return output::warn(format!("The turn may still be running. {error}"));
        }
        ended.run_until_cancelled(tokio::time::sleep(ABORT_AGAIN_AFTER)).await;
    }
}
